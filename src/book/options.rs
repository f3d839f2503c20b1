//! How a [`Book`] is opened.

use std::{sync::Arc, time::Duration};

use super::{Book, Reporter, queue, table::Table};
use crate::model::check_identifier;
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
    table: String,
    timeout: Duration,
    on_batch: Option<queue::BatchObserver>,
}

impl Default for Options {
    fn default() -> Self {
        Self { table: "login".into(), timeout: Duration::from_secs(10), on_batch: None }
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

    /// Has `observer` called with the number of writes in each batch, for metrics.
    pub fn on_batch(self, observer: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_batch: Some(Arc::new(observer)), ..self }
    }

    /// Opens `store`, as [`Book::open`] does.
    pub async fn open(self, store: &str) -> Result<Book> {
        check_identifier("table", &self.table)?;
        let site = store::connect(store, &self.table, self.timeout).await?;
        let table = Arc::new(Table::new(site, self.table, self.timeout));
        let queue = queue::Queue::start(&table, self.on_batch);
        Ok(Book { table, queue, first_pages: Arc::default(), progress: Reporter::default() })
    }
}
