//! SQLite as a [`Database`]. `schema.sql` shows the tables.

mod audit;
mod backend;
mod error;
mod file;
mod identity;
mod log;
mod schema;
mod scrub;

use std::sync::Arc;

use async_trait::async_trait;
pub(in crate::store) use backend::SqliteBackend;
pub(in crate::store) use file::File;
use futures_util::FutureExt;
use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
pub(in crate::store) use schema::Schema;
use tokio::time::Instant;

use super::database::{Database, Transaction, Value, Work};
use super::{Sql, Statements};
use crate::model::Reporter;
use crate::store::Audit;
use crate::{Finding, Result};

struct Sqlite(Arc<File>);

#[async_trait]
impl Database for Sqlite {
    fn deadline(&self) -> Instant {
        self.0.deadline()
    }

    async fn read<T: Send + 'static>(&self, work: Work<T>) -> Result<T> {
        self.0.read(|connection| carry_out(work, connection)).await
    }

    async fn write<T: Send + 'static>(
        &self,
        deadline: Instant,
        rows: usize,
        work: Work<T>,
    ) -> Result<T> {
        let sized = move |connection: &mut Connection| {
            file::fit_cache(connection, rows)?;
            carry_out(work, connection)
        };
        self.0.write(deadline, sized).await
    }

    /// Each transaction of a load would rewrite most pages of the two indexes; sorting once does not.
    async fn defer_lists(&self, statements: &Statements, defer: bool) -> Result<()> {
        let table = statements.table.clone();
        let change = move |db: &mut Connection| match (Schema { db, table: &table }, defer) {
            (schema, true) => {
                schema.drop_all("INDEX", ["top", "recent"].map(|it| format!("_{table}:{it}")))
            }
            (schema, false) => schema.create_tables(),
        };
        self.0.write(self.deadline(), change).await
    }

    async fn scrub(&self, progress: &Reporter) -> Result<()> {
        self.0.scrub(progress).await
    }

    async fn audit(store: &Sql<Self>, audit: &Audit) -> Result<Vec<Finding>> {
        audit::run(store, audit).await
    }
}

/// This runs on a blocking thread, where each statement finishes before it returns.
fn carry_out<T>(work: Work<T>, connection: &mut Connection) -> Result<T> {
    work(connection).now_or_never().expect("work waits for nothing but its statements")
}

#[async_trait]
impl Transaction for Connection {
    async fn run(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut statement = self.prepare_cached(statement)?;
        let (parameters, columns) = (statement.parameter_count(), statement.column_count());
        let mut found = Vec::new();
        for run in 0..values.len().checked_div(parameters).unwrap_or(1) {
            let mut rows =
                statement.query(params_from_iter(&values[run * parameters..][..parameters]))?;
            while let Some(row) = rows.next()? {
                found.push((0..columns).map(|i| read_value(row.get_ref_unwrap(i))).collect());
            }
        }
        Ok(found)
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(parameter),
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.as_str().to_sql(parameter),
            Self::Bytes(bytes) => bytes.to_sql(parameter),
            Self::Time(time) => time.cell().to_sql(parameter),
        }
    }
}

/// What only plain SQL can have stored comes out as bytes, which no cell accepts.
fn read_value(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => {
            str::from_utf8(text).map_or_else(|_| Value::Bytes(text.into()), Value::from)
        }
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
        ValueRef::Real(number) => Value::Bytes(number.to_be_bytes().into()),
    }
}
