//! The public handle. Everything here is written once, above the stores.

mod activity;
mod attempts;
mod check;
mod copy;
mod erase;
mod journal;
mod lists;
#[cfg(feature = "import")]
mod loading;
mod options;
mod per_user;
mod prune;
mod queue;
mod shared_read;
mod table;
mod turn;
mod upgrade;
mod users;
mod walk;

use std::{fmt, sync::Arc};

pub use activity::{Activity, ActivityPeriod, Census, PeriodPage};
pub use attempts::{AttemptFilter, AttemptPage, UserAttempt};
pub use check::Checked;
pub use copy::Copied;
pub use erase::Erased;
pub use journal::{JournalLogin, Logins};
pub use lists::{Listed, MAX_PAGE, Page};
pub use options::Options;
pub use prune::Pruned;
#[cfg(feature = "import")]
pub(crate) use turn::{Turn, WAITING};
pub use upgrade::Upgraded;
pub use users::Ranked;
pub use walk::Users;

use crate::model::Reporter;
use crate::rules::{Event, Op, Outcome};
use crate::store::Store;
use crate::{Error, Login, Progress, Recorded, Result, Settings, Time};

/// The most logins, or users asked for, in one call.
pub const MAX_BATCH: usize = 10_000;

/// One table of users in one store.
///
/// Clones are cheap and share their connections. Writes that arrive together through any of them
/// share a transaction or a script call, so open one `Book` and pass it around.
#[derive(Clone)]
pub struct Book {
    table: Arc<table::Table>,
    queue: queue::Queue,
    first_pages: Arc<lists::FirstPages>,
    pub(crate) progress: Reporter,
}

impl Book {
    /// Opens the table `login` in an SQLite file (a path or `sqlite://PATH`) or on Redis
    /// (`redis://`, `rediss://`, `redis+unix://`, `redis+sentinel://`). See [`Options`] for more.
    ///
    /// Nothing is created until the first write. If the table later vanishes, the handle does not
    /// create another: calls fail with [`NoTable`](crate::ErrorKind::NoTable) until one is there.
    pub async fn open(store: &str) -> Result<Self> {
        Options::default().open(store).await
    }

    /// The store's address, without any password.
    pub fn address(&self) -> &str {
        self.table.backend.address()
    }

    /// The table's name.
    pub fn table(&self) -> &str {
        &self.table.options.table
    }

    /// Creates the table. One that exists is left as it is, and is an error if its settings differ.
    pub async fn init(&self, settings: Settings) -> Result<Settings> {
        self.upgrade_if_old().await?;
        self.table.init(settings).await
    }

    /// The settings that the table was created with.
    pub async fn settings(&self) -> Result<Settings> {
        Ok(self.store().await?.settings())
    }

    /// Succeeds if the store would accept a write now. Creates the table, unless this handle has
    /// had one before.
    pub async fn writable(&self) -> Result<()> {
        self.upgrade_if_old().await?;
        let store = self.table.open_or_create().await?;
        self.table.watch(store.writable().await)
    }

    /// Records a login or a failed attempt, exactly once.
    ///
    /// An error's [`fate`](Error::fate) says whether the login may have been stored after all.
    /// Dropping the future does not withdraw the login.
    pub async fn record(&self, login: Login) -> Result<Recorded> {
        self.write(Op::Record(Event::live(login, Time::now())?)).await.map(Outcome::into_recorded)
    }

    /// Records up to [`MAX_BATCH`] logins in order. Each succeeds or fails by itself.
    pub async fn record_many(&self, logins: Vec<Login>) -> Result<Vec<Result<Recorded>>> {
        check_batch(logins.len())?;
        let now = Time::now();
        let mut ops = Vec::with_capacity(logins.len());
        let checked: Vec<Result<()>> = logins
            .into_iter()
            .map(|login| Event::live(login, now).map(|event| ops.push(Op::Record(event))))
            .collect();
        let mut outcomes = match self.upgrade_if_old().await {
            Ok(()) => self.queue.submit(ops).await.into_iter(),
            Err(error) => vec![Err(error); ops.len()].into_iter(),
        };
        let mut next =
            || outcomes.next().expect("every op has an outcome").map(Outcome::into_recorded);
        Ok(checked.into_iter().map(|checked| checked.and_then(|()| next())).collect())
    }

    /// A handle that reports on its long work (scans, imports, erasure, copy, check, upgrade) to `observer`.
    #[must_use]
    pub fn with_progress(&self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Reporter::new(observer), ..self.clone() }
    }

    /// The store of a table that exists and is ready.
    async fn store(&self) -> Result<Arc<dyn Store>> {
        match self.table.open().await {
            Err(_) if self.table.may_be_old() && !self.table.backend.is_shared() => {
                self.upgrade_if_old().await?;
                self.table.open().await
            }
            opened => opened,
        }
    }

    /// Applies `ops` in order, beside the queue: bulk work is a full batch already. Creates the table
    /// if an op could add a user.
    pub(crate) async fn apply(&self, ops: Vec<Op>) -> Vec<Result<Outcome>> {
        self.table.apply(ops, tokio::time::Instant::now() + self.table.options.timeout).await
    }

    async fn write(&self, op: Op) -> Result<Outcome> {
        self.upgrade_if_old().await?;
        self.queue.submit(vec![op]).await.pop().expect("every op has an outcome")
    }
}

impl fmt::Debug for Book {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Book")
            .field("store", &self.address())
            .field("table", &self.table())
            .finish()
    }
}

impl Outcome {
    fn into_recorded(self) -> Recorded {
        let Self::Recorded(recorded) = self else { unreachable!("a login is answered as a login") };
        recorded
    }

    fn into_user(self) -> crate::User {
        let Self::User(user) = self else {
            unreachable!("add, set and erase are answered with the user")
        };
        user
    }
}

fn check_batch(length: usize) -> Result<()> {
    if length > MAX_BATCH {
        return Err(Error::invalid(format!(
            "{length} items in one call is past the limit of {MAX_BATCH}"
        )));
    }
    Ok(())
}
