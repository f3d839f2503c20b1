//! Bringing a table of format 1 into today's. No other code knows that format.
//!
//! Format 2 has its private data under new names, so an upgrade is in three stages:
//!
//! 1. [`OldTable::begin`] changes the recorded format and instance, which shuts 0.1.0 out.
//! 2. [`convert()`] reads the old data, and writes it as ordinary ops beside it.
//! 3. [`OldTable::clean_up`] removes the old data.
//!
//! Each stage can be cut off anywhere and run again. A copy uses only the second, with another table
//! as its target, and so leaves its source as it is.

mod convert;
mod format1;
mod redis;
mod sqlite;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use convert::{Converted, convert};
use format1::OldRow;
pub(super) use sqlite::in_sqlite;

pub(super) use self::redis::in_redis;
use super::Store;
use super::meta::{Meta, UPGRADE};
use crate::model::{Day, EventKey, Reporter};
use crate::{Finding, Result, Time, UserId};

/// The values of the meta's field [`UPGRADE`].
const CONVERTING: &str = "converting";
const CLEANING: &str = "cleaning";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Untouched,
    Converting,
    /// Some of the old data may have been removed.
    Cleaning,
    Done,
}

impl Stage {
    fn of(meta: &Meta) -> Self {
        match meta.0.get(UPGRADE).map(String::as_str) {
            Some(CLEANING) => Self::Cleaning,
            Some(_) => Self::Converting,
            None if meta.needs_upgrade() => Self::Untouched,
            None => Self::Done,
        }
    }
}

#[async_trait]
pub(crate) trait OldTable: Send + Sync {
    /// How far the upgrade has come, and the table as today's code sees it. While it is untouched, that
    /// is good only for reading its marks.
    async fn state(&self) -> Result<(Stage, Arc<dyn Store>)>;

    async fn ids(&self) -> Result<Vec<UserId>>;

    /// The rows of those of `ids` who exist, in the same order.
    async fn rows(&self, ids: &[UserId]) -> Result<Vec<OldRow>>;

    /// Ascending.
    async fn days(&self) -> Result<Vec<Day>>;

    /// Each shard's in the order in which they were written.
    async fn chunks(&self, day: Day) -> Result<Vec<Vec<u8>>>;

    async fn events(&self) -> Result<Vec<(UserId, EventKey)>>;

    /// The ids and times of erasures that have not finished.
    async fn erasures(&self) -> Result<Vec<(UserId, Time)>>;

    /// Does nothing more if it has been done before.
    async fn begin(&self) -> Result<()>;

    /// Ends the upgrade. `demoted` are the users whose column `external_id` has not become their key.
    async fn clean_up(&self, demoted: &[UserId]) -> Result<Vec<Finding>>;
}

/// Reads the whole table, so that damage is found while 0.1.0 can still open the table and repair it.
pub(crate) async fn check_readable(old: &dyn OldTable, progress: &Reporter) -> Result<()> {
    convert::count_entries(old).await?;
    convert::repeated_external_ids(old, &old.ids().await?, progress).await.map(drop)
}
