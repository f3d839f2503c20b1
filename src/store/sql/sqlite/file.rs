//! Connections to the file, and the threads that they are used on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::identity::{Identity, Paths};
use super::log;
use crate::store::vanished;
use crate::sync::lock;
use crate::{Error, ErrorKind, Fate, Result};

/// Marks a file as loginbook's: "LgBk".
pub(super) const APPLICATION_ID: i32 = 0x4c67_426b;

const READERS: u32 = 4;

/// A batch touches pages all over four B-trees. Small pages mean less to write for each.
const PRAGMAS: &str = "
    PRAGMA page_size = 2048;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -131072;
";

pub(in crate::store) struct File {
    pub path: PathBuf,
    pub timeout: Duration,
    writer: Pool,
    readers: Pool,
    /// The files that the pools' connections have open.
    open: Mutex<Option<(Paths, Identity)>>,
    long_log: log::LongLog,
    pub(super) checkpointer: Arc<tokio::sync::Mutex<()>>,
}

struct Pool {
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    fn new(size: u32) -> Self {
        Self { turns: Arc::new(Semaphore::new(size as usize)), idle: Mutex::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Reading,
    Writing,
}

/// Why the file could not be opened.
enum Refusal {
    /// It, or its directory, may not be written to.
    ReadOnly(Error),
    Other(Error),
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Self::ReadOnly(error.into()),
            _ => Self::Other(error.into()),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// A transaction, which is rolled back unless it has been ended. rusqlite's own lends the connection
/// only immutably, and a future that holds it so cannot be sent between threads.
struct Open<'a>(&'a mut Connection);

impl<'a> Open<'a> {
    fn begin(connection: &'a mut Connection, statement: &str) -> Result<Self> {
        connection.prepare_cached(statement)?.execute([])?;
        Ok(Self(connection))
    }

    fn end(&self, statement: &str) -> rusqlite::Result<()> {
        self.0.prepare_cached(statement)?.execute([]).map(drop)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            let _ = self.end("ROLLBACK");
        }
    }
}

impl File {
    pub fn new(path: PathBuf, timeout: Duration) -> Self {
        let (writer, readers) = (Pool::new(1), Pool::new(READERS));
        Self {
            path,
            timeout,
            writer,
            readers,
            open: Mutex::default(),
            long_log: Default::default(),
            checkpointer: Arc::default(),
        }
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Runs `work` on one snapshot of the file.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.beside_writes(|connection| work(Open::begin(connection, "BEGIN")?.0)).await
    }

    /// Runs `work` on a connection other than the writing one.
    pub async fn beside_writes<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(Purpose::Reading, self.deadline(), work).await
    }

    /// Runs `work` in a transaction that is on disk when this returns.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        deadline: Instant,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.clone();
        let written = self.maintain(deadline, move |connection| {
            // Taking the lock first means waiting for it; upgrading a read could only fail.
            let transaction = Open::begin(connection, "BEGIN IMMEDIATE")?;
            let done = work(transaction.0)?;
            file.confirm_identity()?;
            transaction.end("COMMIT").map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull | ErrorCode::DatabaseBusy) => Error::from(error),
                _ => Error::from(error).with_fate(Fate::Uncertain),
            })?;
            Ok((done, file.long_log.is_reached(transaction.0).unwrap_or(false)))
        });
        let (done, log_is_long) = written.await?;
        if log_is_long {
            self.shorten_log();
        }
        Ok(done)
    }

    /// Runs `work` on the writing connection, outside any transaction.
    pub async fn maintain<T: Send + 'static>(
        self: &Arc<Self>,
        deadline: Instant,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(Purpose::Writing, deadline, work).await
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        purpose: Purpose,
        deadline: Instant,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turns = self.pool(purpose).turns.clone();
        let turn = timeout_at(deadline, turns.acquire_owned()).await.map_err(|_| self.busy())?;
        let file = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            file.confirm_identity()?;
            let idle = lock(&file.pool(purpose).idle).pop();
            let mut connection = match idle.map_or_else(|| file.connect(purpose, deadline), Ok) {
                Ok(connection) => connection,
                Err(Refusal::ReadOnly(error)) => {
                    return work(&mut file.connect_unchanging(purpose).ok_or(error)?);
                }
                Err(Refusal::Other(error)) => return Err(error),
            };
            connection.busy_timeout(deadline - Instant::now())?;
            let done = work(&mut connection);
            lock(&file.pool(purpose).idle).push(connection);
            done
        });
        let done = task.await.map_err(|_| self.busy().with_fate(Fate::Uncertain))?;
        if done.as_ref().is_err_and(|error| error.kind() == ErrorKind::NoTable) {
            self.let_go_if_moved().await?;
        }
        done.map_err(|error| match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Damaged => {
                Error::new(error.kind(), format!("{}: {error}", self.path.display()))
                    .with_fate(error.fate())
            }
            _ => error,
        })
    }

    fn pool(&self, purpose: Purpose) -> &Pool {
        if purpose == Purpose::Writing { &self.writer } else { &self.readers }
    }

    fn busy(&self) -> Error {
        Error::unavailable(format!("{} is busy; try again", self.path.display()))
    }

    fn connect(&self, purpose: Purpose, deadline: Instant) -> Result<Connection, Refusal> {
        let paths = Paths::of(&self.path);
        let file = paths.identity().file.ok_or_else(vanished)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(deadline - Instant::now())?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(PRAGMAS)?;
        log::set_first_limits(&connection)?;
        // A copy that `VACUUM INTO` has made is not in WAL mode.
        let owner: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
        if purpose == Purpose::Writing && owner == APPLICATION_ID {
            enable_wal(&connection, deadline)?;
        }
        lock(&self.open).get_or_insert((paths, Identity { file: Some(file), log: None }));
        self.confirm_identity()?;
        Ok(connection)
    }

    /// A connection for work that already has the writing one, and needs another beside it.
    pub(super) fn second_connection(&self) -> Result<Connection> {
        self.connect(Purpose::Reading, self.deadline()).map_err(|refusal| match refusal {
            Refusal::ReadOnly(error) | Refusal::Other(error) => error,
        })
    }

    /// Reading in WAL mode creates two files beside the database, which a read-only directory does
    /// not allow. If they are not there, nobody has the file open, so it can be read without them.
    /// That can change, so such a connection serves only one call.
    fn connect_unchanging(&self, purpose: Purpose) -> Option<Connection> {
        let has_log = Paths::of(&self.path).log.metadata().is_ok_and(|log| log.len() > 0);
        if purpose == Purpose::Writing || has_log {
            return None;
        }
        let uri = format!("{}?immutable=1", url::Url::from_file_path(&self.path).ok()?);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Connection::open_with_flags(uri, flags).ok()
    }

    /// Fails if the path has come to name other files than those that are open.
    pub(super) fn confirm_identity(&self) -> Result<()> {
        let mut open = lock(&self.open);
        let Some((paths, identity)) = open.as_mut() else { return Ok(()) };
        let found = paths.identity();
        // The log appears with the first use of WAL mode, and stays while any connection is open.
        if found.file == identity.file && identity.log.is_none() {
            identity.log = found.log;
        }
        if found == *identity { Ok(()) } else { Err(vanished()) }
    }

    /// Closes every connection if the files have moved, so that the path can be opened afresh.
    pub async fn let_go_if_moved(self: &Arc<Self>) -> Result<()> {
        if self.confirm_identity().is_ok() {
            return Ok(());
        }
        let all_turns = async {
            let writer = self.writer.turns.clone().acquire_owned().await;
            (writer, self.readers.turns.clone().acquire_many_owned(READERS).await)
        };
        let turns = timeout_at(self.deadline(), all_turns).await.map_err(|_| self.busy())?;
        let file = self.clone();
        let closed = tokio::task::spawn_blocking(move || {
            let _turns = turns;
            let moved = lock(&file.open).take_if(|(paths, identity)| paths.identity() != *identity);
            let Some((paths, identity)) = moved else { return };
            let pools = [&file.writer, &file.readers];
            let connections = pools.map(|pool| std::mem::take(&mut *lock(&pool.idle)));
            // The latest logins are only in the log. Unless others have begun a new log for the
            // same file, they can still be put into it, wherever it is now.
            let found = paths.identity();
            if found.file != identity.file || found.log.is_none() {
                connections.iter().flatten().take(1).for_each(log::empty_now);
                if found.log.is_none() || found.log == identity.log {
                    paths.remove_log();
                }
            }
        });
        closed.await.map_err(|_| self.busy())
    }

    /// Makes an empty file, which only its owner can read: it will hold personal data.
    pub fn create(&self) -> Result<()> {
        let directory = self.path.parent().unwrap_or(Path::new("/"));
        let create = || {
            std::fs::create_dir_all(directory)?;
            // Creators take turns, so that none removes the log of a file that another has just made.
            let turn = std::fs::File::open(directory).and_then(|it| it.lock().map(|()| it));
            if turn.is_ok() && !self.path.try_exists()? {
                Paths::of(&self.path).remove_log();
            }
            let mut options = std::fs::OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            // Never open a file that exists: closing it would drop the locks that SQLite holds on it.
            options.write(true).create_new(true).open(&self.path)
        };
        match create() {
            Err(error) if !self.path.is_file() => {
                Err(Error::unavailable(format!("cannot create {}: {error}", self.path.display())))
            }
            _ => Ok(()),
        }
    }
}

/// Sizes the cache to the pages that so many writes touch. A larger one is slower: after a page split,
/// SQLite's commit walks all of it.
pub(super) fn fit_cache(connection: &Connection, writes: usize) -> Result<()> {
    let kibibytes = writes.saturating_mul(16).clamp(6 << 10, 128 << 10) as i64;
    Ok(connection.pragma_update(None, "cache_size", -kibibytes)?)
}

/// Runs statements that go through whole tables.
pub(super) fn run_long(connection: &Connection, statements: &str) -> Result<()> {
    fit_cache(connection, usize::MAX)?;
    Ok(connection.execute_batch(statements)?)
}

/// Puts the file into WAL mode. SQLite does not wait for the lock that this needs, so we do.
pub(super) fn enable_wal(connection: &Connection, deadline: Instant) -> Result<()> {
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
            }
            done => return Ok(done?),
        }
    }
}
