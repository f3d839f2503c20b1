//! Connections to the file, and the threads that they are used on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::log;
use crate::{Error, Fate, Result};

/// Marks a file as loginbook's: "LgBk".
pub(super) const APPLICATION_ID: i32 = 0x4c67_426b;

const READERS: usize = 4;

/// A batch touches pages all over four B-trees. Small pages mean less to write for each. Checkpoints
/// are mostly left to `log.rs`.
const PRAGMAS: &str = "
    PRAGMA page_size = 2048;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 131072;
    PRAGMA journal_size_limit = 268435456;
    PRAGMA cache_size = -131072;
";

pub(super) struct File {
    pub path: PathBuf,
    pub timeout: Duration,
    writer: Arc<Pool>,
    readers: Arc<Pool>,
    pub(super) checkpointer: Arc<tokio::sync::Mutex<()>>,
}

struct Pool {
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { turns: Arc::new(Semaphore::new(size)), idle: Mutex::default() })
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl File {
    pub fn new(path: PathBuf, timeout: Duration) -> Self {
        Self {
            path,
            timeout,
            writer: Pool::new(1),
            readers: Pool::new(READERS),
            checkpointer: Arc::default(),
        }
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Runs `work` on one snapshot of the file.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.beside_writes(|connection| work(&connection.transaction()?)).await
    }

    /// Runs `work` on a connection other than the writing one.
    pub async fn beside_writes<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.readers, self.deadline(), work).await
    }

    /// Runs `work` in a transaction that is on disk when this returns.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        deadline: Instant,
        work: impl FnOnce(&Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let written = self.maintain(deadline, |connection| {
            // Taking the lock first means waiting for it; upgrading a read could only fail.
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = work(&transaction)?;
            transaction.commit().map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull | ErrorCode::DatabaseBusy) => Error::from(error),
                _ => Error::from(error).with_fate(Fate::Uncertain),
            })?;
            Ok((done, log::is_long(connection)))
        });
        let (done, log_is_long) = written.await?;
        if log_is_long {
            self.shorten_log();
        }
        Ok(done)
    }

    /// Runs `work` on the writing connection, outside any transaction.
    pub async fn maintain<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.writer, deadline, work).await
    }

    async fn run<T: Send + 'static>(
        &self,
        pool: &Arc<Pool>,
        deadline: Instant,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let busy = || Error::unavailable(format!("{} is busy; try again", self.path.display()));
        let turn =
            timeout_at(deadline, pool.turns.clone().acquire_owned()).await.map_err(|_| busy())?;
        let (pool, path) = (pool.clone(), self.path.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let idle = pool.idle().pop();
            let mut connection = idle.map_or_else(|| connect(&path, deadline), Ok)?;
            connection.busy_timeout(deadline - Instant::now())?;
            let done = work(&mut connection);
            pool.idle().push(connection);
            done
        });
        let done = task.await.map_err(|_| busy().with_fate(Fate::Uncertain))?;
        done.map_err(|error| match error.kind() {
            crate::ErrorKind::Unavailable | crate::ErrorKind::Damaged => {
                Error::new(error.kind(), format!("{}: {error}", self.path.display()))
                    .with_fate(error.fate())
            }
            _ => error,
        })
    }

    /// Makes an empty file, which only its owner can read: it will hold personal data.
    pub fn create(&self) -> Result<()> {
        let mut options = std::fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Never open a file that exists: closing it would drop the locks that SQLite holds on it.
        let made = self.path.parent().map_or(Ok(()), std::fs::create_dir_all);
        match made.and_then(|()| options.write(true).create_new(true).open(&self.path)) {
            Err(error) if !self.path.is_file() => {
                Err(Error::unavailable(format!("cannot create {}: {error}", self.path.display())))
            }
            _ => Ok(()),
        }
    }
}

fn connect(path: &Path, deadline: Instant) -> Result<Connection> {
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(deadline - Instant::now())?;
    connection.set_prepared_statement_cache_capacity(48);
    connection.execute_batch(PRAGMAS)?;
    Ok(connection)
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

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => {
                Self::damaged("this is not a loginbook store; to load it, use `loginbook import`")
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Self::unavailable("another process kept the file locked for too long; try again")
            }
            Some(
                ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown,
            )
            | None => Self::damaged(format!("{error}; run `loginbook check`")),
            Some(_) => Self::unavailable(error.to_string()),
        }
    }
}
