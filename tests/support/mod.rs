//! Real servers on loopback, and a fresh table on each kind of store.
#![allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses a part of this")]

mod cluster;
mod daemon;
mod mariadb;
mod redis;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub use cluster::Cluster;
pub use daemon::{Daemon, eventually, free_port, program};
use loginbook::{
    Attempt, AttemptFilter, Book, Layout, Login, Name, Options, Page, Settings, Time, Who,
};
pub use mariadb::MariaDb;
use tempfile::TempDir;

pub use self::redis::Redis;

static NODE: LazyLock<Redis> = LazyLock::new(|| Redis::start(&[]));
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(3, 0));

/// Few buckets, so that scans are quick and buckets fill up.
const CAPACITY: u64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sqlite,
    Classic,
    Packed,
    Cluster,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Sqlite, Self::Classic, Self::Packed, Self::Cluster];
}

/// Declares, for each `async fn(Place)` named, a test on every kind of store.
macro_rules! each_store {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            $crate::support::each_store!(@ $test: sqlite Sqlite, classic Classic, packed Packed, cluster Cluster);
        })+
    };
    (@ $test:ident: $($name:ident $kind:ident),+) => {
        $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $name() {
            super::$test($crate::support::Place::new($crate::support::Kind::$kind)).await;
        })+
    };
}
pub(crate) use each_store;

/// A table that does not exist yet, and a directory for the test's files.
pub struct Place {
    pub kind: Kind,
    pub store: String,
    pub table: String,
    pub directory: TempDir,
    created: AtomicBool,
}

impl Place {
    pub fn new(kind: Kind) -> Self {
        static TABLES: AtomicUsize = AtomicUsize::new(0);
        let directory = TempDir::new().unwrap();
        let store = match kind {
            Kind::Sqlite => directory.path().join("logins.db").to_str().unwrap().into(),
            Kind::Classic | Kind::Packed => NODE.url(),
            Kind::Cluster => CLUSTER.url(),
        };
        let table = if kind == Kind::Sqlite {
            "login".into()
        } else {
            format!("t{}", TABLES.fetch_add(1, Relaxed))
        };
        Self { kind, store, table, directory, created: AtomicBool::new(false) }
    }

    /// The table `login` on a server of the test's own.
    pub fn on(kind: Kind, store: String) -> Self {
        Self {
            kind,
            store,
            table: "login".into(),
            directory: TempDir::new().unwrap(),
            created: AtomicBool::new(false),
        }
    }

    /// The layout that has to be asked for.
    pub fn layout(&self) -> Option<Layout> {
        (self.kind == Kind::Packed).then_some(Layout::Packed)
    }

    /// A handle that has created nothing.
    pub async fn open(&self) -> Book {
        Options::default().table(&self.table).open(&self.store).await.unwrap()
    }

    /// A handle on a table with the default settings, or with those that it was given before.
    pub async fn book(&self) -> Book {
        if self.created.load(Relaxed) {
            self.open().await
        } else {
            self.book_with(Settings::default()).await
        }
    }

    pub async fn book_with(&self, settings: Settings) -> Book {
        let capacity = matches!(self.kind, Kind::Packed | Kind::Cluster).then_some(CAPACITY);
        let book = self.open().await;
        book.init(Settings { layout: self.layout(), capacity, ..settings }).await.unwrap();
        self.created.store(true, Relaxed);
        book
    }

    /// The binary, aimed at this table. A packed table is created first, since it is no default.
    #[cfg(feature = "cli")]
    pub fn command(&self) -> assert_cmd::Command {
        if self.kind == Kind::Packed && !self.created.swap(true, Relaxed) {
            assert_cmd::Command::from(self.process())
                .args(["init", "--layout", "packed", "--capacity", &CAPACITY.to_string()])
                .assert()
                .success();
        }
        self.process().into()
    }

    /// The binary, aimed at this table, with nothing created.
    #[cfg(feature = "cli")]
    pub fn process(&self) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_loginbook"));
        command
            .env("LOGINBOOK_STORE", &self.store)
            .env("LOGINBOOK_TABLE", &self.table)
            .current_dir(self.directory.path());
        command
    }

    /// The Redis nodes that hold the table.
    pub fn nodes(&self) -> &'static [Redis] {
        match self.kind {
            Kind::Sqlite => &[],
            Kind::Classic | Kind::Packed => std::slice::from_ref(&NODE),
            Kind::Cluster => &CLUSTER.nodes,
        }
    }

    /// Every byte that is stored for the table: its files, or its keys and their contents.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let files = ["", "-wal", "-shm"].map(|suffix| format!("{}{suffix}", self.store));
        // Through another process: closing a file here would drop the locks that SQLite holds on it.
        let files = files
            .iter()
            .filter(|_| self.kind == Kind::Sqlite)
            .map(|file| std::process::Command::new("cat").arg(file).output().unwrap().stdout);
        files
            .chain(self.nodes().iter().map(|node| node.contents(&format!("{}:*", self.table))))
            .collect::<Vec<_>>()
            .concat()
    }
}

pub fn time(text: &str) -> Time {
    text.parse().unwrap()
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn who(text: &str) -> Who {
    name(text).into()
}

pub fn login(name: &str, at: &str) -> Login {
    Login::named(name).unwrap().at(time(at))
}

pub fn names(page: &Page) -> Vec<&str> {
    page.users.iter().map(|listed| listed.user.name.as_str()).collect()
}

pub fn ids(page: &Page) -> Vec<i64> {
    page.users.iter().map(|listed| listed.user.user_id).collect()
}

/// Records logins that must all succeed.
pub async fn record_all(book: &Book, logins: impl IntoIterator<Item = Login>) {
    let logins: Vec<_> = logins.into_iter().collect();
    for some in logins.chunks(1000) {
        book.record_many(some.to_vec())
            .await
            .unwrap()
            .into_iter()
            .for_each(|recorded| _ = recorded.unwrap());
    }
}

/// Goes through a user's attempts in pages of `n`.
pub async fn all_attempts(
    book: &Book,
    who: impl Into<Who>,
    filter: AttemptFilter,
    n: usize,
) -> Vec<Attempt> {
    let (who, mut attempts, mut after) = (who.into(), Vec::new(), None);
    loop {
        let page = book.attempts(who.clone(), filter, n, after).await.unwrap();
        assert!(page.next.is_none() || page.attempts.len() == n);
        attempts.extend(page.attempts.into_iter().map(|listed| listed.attempt));
        after = page.next;
        if after.is_none() {
            return attempts;
        }
    }
}

pub async fn assert_sound(book: &Book) {
    let checked = book.check().await.unwrap();
    assert!(checked.ok, "{checked:#?}");
}

pub fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}
