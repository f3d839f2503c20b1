//! How a [`Book`] is opened.

use std::{sync::Arc, time::Duration};

use super::{Book, Upgraded, queue, table::Table};
use crate::model::{Reporter, check_identifier};
use crate::{Result, store};

/// Opens a [`Book`] with other than the default table or time-out.
///
/// ```no_run
/// # async fn open() -> loginbook::Result<()> {
/// let book = loginbook::Options::default().table("staff").open("redis://localhost").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) table: String,
    pub(super) timeout: Duration,
    pub(super) accept_loss: bool,
    pub(super) on_batch: Option<queue::BatchObserver>,
    pub(super) on_upgrade: Option<UpgradeObserver>,
}

type UpgradeObserver = Arc<dyn Fn(&Upgraded) + Send + Sync>;

impl Default for Options {
    fn default() -> Self {
        Self {
            table: "login".into(),
            timeout: Duration::from_secs(10),
            accept_loss: false,
            on_batch: None,
            on_upgrade: None,
        }
    }
}

impl Options {
    /// The SQL table, or the prefix of the Redis keys. `login` by default.
    pub fn table(self, table: impl Into<String>) -> Self {
        Self { table: table.into(), ..self }
    }

    /// How long a call, or a step of long work, may take. Ten seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Allows a table to be created on a Redis that has neither an append-only file nor a replica,
    /// and so forgets acknowledged logins in a crash.
    pub fn accept_loss(self, accept_loss: bool) -> Self {
        Self { accept_loss, ..self }
    }

    /// Has `observer` called with the number of writes in each batch, for metrics. If it panics, the
    /// writes go on.
    pub fn on_batch(self, observer: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_batch: Some(Arc::new(observer)), ..self }
    }

    /// Has `observer` called when a read or a write has had to [upgrade](Book::upgrade) the table first.
    pub fn on_upgrade(self, observer: impl Fn(&Upgraded) + Send + Sync + 'static) -> Self {
        Self { on_upgrade: Some(Arc::new(observer)), ..self }
    }

    /// Opens `store`, as [`Book::open`] does.
    pub async fn open(self, store: &str) -> Result<Book> {
        check_identifier("table", &self.table)?;
        let backend = store::connect(store, &self.table, self.timeout).await?;
        let table = Arc::new(Table::new(backend, self));
        let queue = queue::Queue::start(&table);
        Ok(Book { table, queue, first_pages: Arc::default(), progress: Reporter::default() })
    }
}
