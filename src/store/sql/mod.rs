//! The relational design. Everything here is shared by the SQL databases; a [`Database`] supplies
//! connections, transactions and the little that needs its own dialect.
//!
//! | module | job |
//! |---|---|
//! | `database` | what a database must supply |
//! | `statements` | every statement |
//! | `tables`, `rows` | reading within one transaction |
//! | `write` | applying a batch within one transaction |
//! | `users`, `journal`, `upkeep` | the three parts of a store |
//! | `sqlite` | the database in a file; its `schema.sql` shows the tables |

mod database;
mod journal;
mod rows;
pub(super) mod sqlite;
mod statements;
mod tables;
mod upkeep;
mod users;
mod write;

use std::sync::Arc;

use database::{Database, Work};
use futures_util::future::{BoxFuture, FutureExt};
use statements::Statements;
use tables::Tables;

use super::vanished;
use crate::{Result, Settings};

/// One table in a database.
struct Sql<D> {
    database: Arc<D>,
    statements: Arc<Statements>,
    settings: Settings,
    instance: Arc<str>,
}

/// Something to do within one transaction.
trait Job<T>: for<'a> FnOnce(&'a mut Tables<'_>) -> BoxFuture<'a, Result<T>> + Send + 'static {}

impl<T, F> Job<T> for F where
    F: for<'a> FnOnce(&'a mut Tables<'_>) -> BoxFuture<'a, Result<T>> + Send + 'static
{
}

impl<D: Database> Sql<D> {
    async fn read<T: Send + 'static>(&self, job: impl Job<T>) -> Result<T> {
        self.database.read(self.on_this_table(job)).await
    }

    async fn write<T: Send + 'static>(&self, job: impl Job<T>) -> Result<T> {
        self.database.write(self.database.deadline(), 1, self.on_this_table(job)).await
    }

    /// Runs the job only if the table is still the one that was opened.
    fn on_this_table<T: Send + 'static>(&self, job: impl Job<T>) -> Work<T> {
        let (sql, settings, instance) =
            (self.statements.clone(), self.settings, self.instance.clone());
        Box::new(move |transaction| {
            async move {
                let mut tables = Tables { transaction, sql: &sql, settings };
                let found = tables.value(&sql.get_meta, &["instance".into()]).await?;
                if found.text() != Some(&instance) {
                    return Err(vanished());
                }
                job(&mut tables).await
            }
            .boxed()
        })
    }
}
