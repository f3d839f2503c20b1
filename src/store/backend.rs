//! Finding, creating and removing a table.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::Store;
use super::migrate::OldTable;
use super::{redis::RedisBackend, sql::sqlite::SqliteBackend};
use crate::{Error, Result, Settings};

/// Connects to what `address` names. Nothing is created.
pub(crate) async fn connect(
    address: &str,
    table: &str,
    timeout: Duration,
) -> Result<Box<dyn Backend>> {
    let scheme = address.split_once("://").map(|(scheme, _)| scheme);
    match scheme.map(str::to_ascii_lowercase).as_deref() {
        None => Ok(Box::new(SqliteBackend::new(address, table, timeout)?)),
        Some("sqlite") => {
            Ok(Box::new(SqliteBackend::new(&address["sqlite://".len()..], table, timeout)?))
        }
        Some("redis" | "rediss" | "redis+unix" | "redis+sentinel" | "rediss+sentinel") => {
            Ok(Box::new(RedisBackend::connect(address, table, timeout).await?))
        }
        Some(_) => Err(Error::invalid(
            "the store is neither a path nor a sqlite://, redis://, rediss://, redis+unix:// or redis+sentinel:// URL",
        )),
    }
}

/// The place where one table is, or would be.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The address, fit to be shown: it has no password.
    fn address(&self) -> &str;

    /// How many batches are worth having under way at once.
    fn lanes(&self) -> usize;

    /// Whether the table is spread over servers, of which one can stall while the others work.
    fn is_sharded(&self) -> bool;

    /// Whether other machines may be using the table, so that only a write may upgrade it.
    fn is_shared(&self) -> bool;

    /// Refuses a store that would forget acknowledged logins in a crash, as far as it shows that.
    async fn check_durable(&self) -> Result<()>;

    /// The place of another table in the same store.
    fn sibling(&self, table: &str) -> Box<dyn Backend>;

    /// The table, if anything of it exists.
    async fn open(&self) -> Result<Found>;

    /// Creates the table unless it exists, and opens whichever is then there.
    async fn create(&self, settings: Settings, status: Status) -> Result<Found>;

    /// Removes the table and nothing else. Until the last step, it opens as it did before.
    async fn discard(&self) -> Result<()>;

    /// Puts the sibling `staged` in the table's place, ready, in one step. False if the store cannot.
    async fn replace_with(&self, staged: &str) -> Result<bool>;
}

pub(crate) enum Found {
    Nothing,
    /// Keys of the reference design that loginbook has not taken over.
    Recipe,
    /// A table in an older format, or one whose upgrade has not finished.
    Old(Box<dyn OldTable>, Status),
    Table(Arc<dyn Store>, Status),
}

crate::model::worded! {
    /// Only a table that is ready answers questions, so half of one is never taken for the whole.
    Status {
        Ready = "ready",
        Copying = "copying",
        /// A verified copy, which is about to replace another table.
        Staged = "staged",
        Adopting = "adopting",
    }
}
