//! What a store must do: keep and fetch. The rules of a write are in [`crate::rules`].
//!
//! A [`Backend`] finds or creates a table. The table is a [`Store`], which has three parts: its
//! [`Users`], its [`Journal`], and the [`Upkeep`] that long work needs.

mod backend;
mod erasure;
mod lease;
mod load;
mod meta;
pub(crate) mod migrate;
mod redis;
mod sql;
mod stamps;

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
pub(crate) use backend::{Backend, Found, Status, connect};
pub(crate) use erasure::Erasure;
pub(crate) use lease::{LEASE_MS, Lease, LeaseStep};
pub(crate) use meta::FORMAT;
pub(crate) use stamps::Stamps;
use tokio::time::Instant;

use crate::model::{
    Day, EntryQuery, EventKey, Marks, Numbered, Order, Position, Reporter, Sequence,
};
use crate::rules::{Digest, Op, Outcome, Row};
use crate::{
    Error, ErrorKind, Finding, Result, Settings, Severity, Stored, Time, TimeZone, UserId, Who,
};

/// An existing table. Every call ends within the time-out, except those that say that they work in
/// steps, where each step does. A table that has vanished gives [`ErrorKind::NoTable`].
pub(crate) trait Store: Users + Journal + Upkeep + Send + Sync {}

impl<T: Users + Journal + Upkeep + Send + Sync> Store for T {}

#[async_trait]
pub(crate) trait Users: Sync {
    fn settings(&self) -> Settings;

    /// Applies `ops` in order, each atomically and at most once, and gives one result for each.
    async fn apply(&self, ops: Arc<Vec<Op>>, deadline: Instant) -> Vec<Result<Outcome>>;

    /// Applies live logins in any order, and gives `answer` each one's index and result as soon as
    /// that is known.
    async fn record_each(&self, ops: Arc<Vec<Op>>, deadline: Instant, answer: &Answer<'_>) {
        for (index, outcome) in self.apply(ops, deadline).await.into_iter().enumerate() {
            answer(index, outcome);
        }
    }

    async fn rows(&self, who: &[Who]) -> Result<Vec<Option<Row>>>;

    /// The rows of those of `ids` who exist. Each row counts exactly those of its user's entries whose
    /// sequence numbers are no higher than the one beside it.
    async fn rows_with_sequence(&self, ids: &[UserId]) -> Result<Vec<(Row, Sequence)>>;

    /// The `limit` positions that follow `after`, fewer at the end; `None` if no index reaches so far.
    async fn ordered(
        &self,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Option<Vec<Position>>>;

    /// Some more users, in no order, and where to go on from. A user who exists
    /// throughout comes at least once, and just once where [`Self::ordered`] can give `None`.
    async fn scan(&self, from: Bookmark) -> Result<(Vec<Summary>, Option<Bookmark>)>;

    /// As [`Self::scan`], for a store that can find ids sooner than rows. It may give ids that have no row.
    async fn scan_ids(&self, from: Bookmark) -> Result<(Vec<UserId>, Option<Bookmark>)> {
        let (users, next) = self.scan(from).await?;
        Ok((users.iter().map(|user| user.id).collect(), next))
    }

    async fn user_count(&self) -> Result<u64>;

    /// For each count, how many users have a higher one.
    async fn users_above(&self, counts: &[u64]) -> Result<Vec<u64>>;

    /// For each time, how many users last logged in then or later; `None` if no index knows.
    async fn users_since(&self, times: &[Time]) -> Result<Option<Vec<u64>>>;

    /// The keys or rows that hold this user.
    fn describe(&self, row: &Row) -> Vec<Stored>;
}

/// Every attempt, filed by its UTC day and by its user. Only [`Users::apply`] adds to it.
#[async_trait]
pub(crate) trait Journal {
    /// Newest first.
    async fn entries_of(&self, query: EntryQuery) -> Result<Vec<Numbered>>;

    /// The days within `days` that have entries, ascending.
    async fn days(&self, days: RangeInclusive<Day>) -> Result<Vec<Day>>;

    /// Who tried to log in on a day, and when. Works in steps.
    async fn stamps(&self, day: Day) -> Result<Stamps>;

    /// Some more of a day's entries, and where to go on from. Those of one user that have the same
    /// time come in the order in which they were reported.
    async fn entries(&self, day: Day, from: Bookmark) -> Result<(Vec<Numbered>, Option<Bookmark>)>;

    /// The event ids that have arrived lately. Works in steps.
    async fn recent_events(&self) -> Result<Vec<(UserId, EventKey)>>;

    /// Removes a day's entries from before `before`. Works in steps.
    async fn prune(&self, day: Day, before: Time) -> Result<()>;

    /// Removes the details of those entries, and counts the entries that had any. Works in steps.
    async fn prune_details(&self, day: Day, before: Time) -> Result<u64>;

    /// Removes a day's entries that these erasures cover. Works in steps.
    async fn erase_entries(&self, day: Day, erasures: &[Erasure]) -> Result<()>;
}

#[async_trait]
pub(crate) trait Upkeep: Sync {
    /// Succeeds if a write would be accepted now.
    async fn writable(&self) -> Result<()>;

    async fn marks(&self) -> Result<Marks>;

    /// Moves the stored marks on to these values. It never moves one back.
    async fn advance(&self, marks: Marks) -> Result<()>;

    async fn set_status(&self, status: Status) -> Result<()>;

    /// Lets a store put off ordering its lists while many rows are loaded, or has it catch up, which
    /// may outlast the time-out. The lists are right all along, if slow.
    async fn defer_lists(&self, _defer: bool) -> Result<()> {
        Ok(())
    }

    /// Changes the table's one lease. False if it is another holder's.
    async fn lease(&self, holder: u64, step: LeaseStep) -> Result<bool>;

    async fn current_lease(&self) -> Result<Lease>;

    /// Those of these tombstones that exist.
    async fn tombstones(&self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>>;

    /// Works in steps.
    async fn all_tombstones(&self) -> Result<Vec<(Digest, Time)>>;

    async fn restore_tombstones(&self, tombstones: &[(Digest, Time)]) -> Result<()>;

    /// Erasures that have removed a row and not yet finished.
    async fn erasures(&self) -> Result<Vec<Erasure>>;

    /// Removes whatever still refers to these users outside the journal, and then the erasures
    /// themselves. Works in steps.
    async fn finish_erasures(&self, erasures: &[Erasure], progress: &Reporter) -> Result<()>;

    /// Compares everything derived with the rows, and the server's settings with safe ones. Works in steps.
    async fn audit(&self, audit: &Audit) -> Result<Vec<Finding>>;
}

pub(crate) type Answer<'a> = dyn Fn(usize, Result<Outcome>) + Sync + 'a;

/// Every day that a journal can have.
pub(crate) const ALL_DAYS: RangeInclusive<Day> = 0..=i32::MAX as Day;

/// How far a scan has come. The default is its start, and the rest is up to the store.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bookmark {
    at: u64,
    /// What `at` is relative to: a shard, a time, or the server process that gave a cursor.
    within: u64,
}

impl Bookmark {
    fn at(at: u64) -> Self {
        Self { at, within: 0 }
    }
}

/// The cells of a user that orderings depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub id: UserId,
    pub count: u64,
    pub last: Option<Time>,
    pub created: Option<Time>,
}

impl From<&Row> for Summary {
    fn from(row: &Row) -> Self {
        Self { id: row.id, count: row.count, last: row.last, created: row.created }
    }
}

pub(crate) struct Audit {
    pub repair: bool,
    /// The keys are the reference recipe's, so their times are local.
    pub adopting: bool,
    /// The zone of times that loginbook did not write.
    pub zone: Option<TimeZone>,
    pub progress: Reporter,
}

impl Audit {
    /// Damage of a kind that a repair mends.
    pub fn fault(&self, message: impl Into<String>) -> Finding {
        Finding::new(if self.repair { Severity::Repaired } else { Severity::Damage }, message)
    }
}

/// A number that no other process picks, even one forked from this or started in the same instant.
pub(crate) fn unique() -> u64 {
    getrandom::u64().expect("the operating system provides random numbers")
}

fn vanished() -> Error {
    Error::new(
        ErrorKind::NoTable,
        "the table is gone: it has been removed or replaced since it was opened",
    )
}

/// What [`Users::describe`] says of the part of a row that is beyond the four cells.
const EXTRAS: &str = "external id, creation time, failed attempts and columns";
