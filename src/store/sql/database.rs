//! What a database must supply to the SQL core.

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::{Sql, statements::Statements};
use crate::model::Reporter;
use crate::store::Audit;
use crate::{Finding, Result, Time};

#[async_trait]
pub(super) trait Database: Sized + Send + Sync + 'static {
    fn deadline(&self) -> Instant;

    /// Runs `work` on one snapshot.
    async fn read<T: Send + 'static>(&self, work: Work<T>) -> Result<T>;

    /// Runs `work`, which changes about `rows` rows, in a transaction that is durable when this returns.
    async fn write<T: Send + 'static>(
        &self,
        deadline: Instant,
        rows: usize,
        work: Work<T>,
    ) -> Result<T>;

    /// Drops the indexes of the two lists, or makes them again.
    async fn defer_lists(&self, statements: &Statements, defer: bool) -> Result<()>;

    /// Overwrites the copies of deleted rows that the database still has, as far as it can.
    async fn scrub(&self, progress: &Reporter) -> Result<()>;

    async fn audit(store: &Sql<Self>, audit: &Audit) -> Result<Vec<Finding>>;
}

pub(super) type Work<T> =
    Box<dyn for<'a> FnOnce(&'a mut dyn Transaction) -> BoxFuture<'a, Result<T>> + Send>;

#[async_trait]
pub(super) trait Transaction: Send {
    /// Runs a statement once for each group of as many `values` as it has parameters, or just once if
    /// it has none. Gives the rows of all the runs. A database may send the runs together.
    async fn run(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Vec<Value>>>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Value {
    #[default]
    Null,
    Integer(i64),
    Text(SmolStr),
    Bytes(Vec<u8>),
    /// Stored in the database's own type for times.
    Time(Time),
}

impl Value {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn into_bytes(self) -> Option<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// The inner `None` is `NULL`, and the outer is anything else that is no time.
    pub fn time(&self) -> Option<Option<Time>> {
        match self {
            Self::Null => Some(None),
            Self::Time(time) => Some(Some(*time)),
            other => other.text().and_then(Time::from_cell).map(Some),
        }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

/// Keeps all 64 bits, so a digest can come out negative.
impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Integer(number.cast_signed())
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// An array of [`Value`]s, from anything that converts to one.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::store::sql::database::Value::from($value)),*] };
}
pub(super) use values;
