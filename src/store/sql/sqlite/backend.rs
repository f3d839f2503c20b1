//! Finding, creating and dropping a table in an SQLite file.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use rusqlite::Connection;

use super::file::{APPLICATION_ID, File, enable_wal, run_long};
use super::{Schema, Sql, Sqlite, Statements};
use crate::store::meta::Meta;
use crate::store::{Backend, Found, Status, Store, migrate, vanished};
use crate::{Error, Result, Settings};

#[derive(Clone)]
pub(in crate::store) struct SqliteBackend {
    address: String,
    pub file: Arc<File>,
    statements: Arc<Statements>,
}

impl SqliteBackend {
    pub fn new(path: &str, table: &str, timeout: Duration) -> Result<Self> {
        if table.starts_with("sqlite_") {
            return Err(Error::invalid("SQLite reserves table names that start with sqlite_"));
        }
        // An absolute path is never taken for `:memory:` or a URI, and survives a change of directory.
        let path =
            std::path::absolute(path).map_err(|_| Error::invalid("the store's path is empty"))?;
        Ok(Self {
            address: path.display().to_string(),
            file: Arc::new(File::new(path, timeout)),
            statements: Arc::new(Statements::new(table)),
        })
    }

    pub fn table(&self) -> &str {
        &self.statements.table
    }

    /// The table's settings and marks, if it exists.
    pub async fn meta(&self) -> Result<Option<Meta>> {
        let statements = self.statements.clone();
        self.file.read(move |db| read_meta(db, &statements)).await
    }

    pub fn store(&self, meta: &Meta) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(Sql {
            database: Arc::new(Sqlite(self.file.clone())),
            statements: self.statements.clone(),
            settings: meta.settings()?.0,
            instance: meta.instance().into(),
        }))
    }
}

#[async_trait]
impl Backend for SqliteBackend {
    fn address(&self) -> &str {
        &self.address
    }

    fn lanes(&self) -> usize {
        1
    }

    fn is_sharded(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn check_durable(&self) -> Result<()> {
        Ok(())
    }

    fn sibling(&self, table: &str) -> Box<dyn Backend> {
        Box::new(Self { statements: Arc::new(Statements::new(table)), ..self.clone() })
    }

    async fn open(&self) -> Result<Found> {
        self.file.let_go_if_moved().await?;
        if matches!(self.file.path.try_exists(), Ok(false)) {
            return Ok(Found::Nothing);
        }
        let Some(meta) = self.meta().await? else { return Ok(Found::Nothing) };
        let (_, status) = meta.settings()?;
        if meta.needs_upgrade() {
            return Ok(Found::Old(migrate::in_sqlite(self.clone()), status));
        }
        Ok(Found::Table(self.store(&meta)?, status))
    }

    async fn create(&self, settings: Settings, status: Status) -> Result<Found> {
        if settings.layout.is_some() || settings.capacity.is_some() {
            return Err(Error::invalid(
                "layout and capacity are settings of Redis tables; leave them out for an SQLite file",
            ));
        }
        self.file.create()?;
        let (sql, deadline) = (self.statements.clone(), self.file.deadline());
        self.file.maintain(deadline, move |db| enable_wal(db, deadline)).await?;
        let create = move |db: &mut Connection| {
            let schema = Schema { db, table: &sql.table };
            if read_meta(db, &sql)?.is_some() {
                return Ok(());
            }
            if schema.definition(&sql.table)?.is_some() {
                return Err(Error::conflict(format!(
                    "the file already has a table or a view named {}; choose another with --table",
                    sql.table
                )));
            }
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            schema.create_tables()?;
            schema.create_views()?;
            for field in Meta::fields(&settings, status) {
                db.execute(&sql.set_meta, field)?;
            }
            Ok(())
        };
        self.file.write(deadline, create).await?;
        self.open().await
    }

    async fn discard(&self) -> Result<()> {
        let table = self.table().to_owned();
        let discard = move |db: &mut Connection| {
            let schema = Schema { db, table: &table };
            schema.drop_views()?;
            schema.drop_all("TABLE", schema.names("TABLE"))
        };
        self.file.write(self.file.deadline(), discard).await
    }

    async fn replace_with(&self, staged: &str) -> Result<bool> {
        let (sql, staged) = (self.statements.clone(), Statements::new(staged));
        let replace = move |db: &mut Connection| {
            if read_meta(db, &staged)?.and_then(|meta| meta.get("status")) != Some(Status::Staged) {
                return Err(vanished());
            }
            let (old, new) =
                (Schema { db, table: &sql.table }, Schema { db, table: &staged.table });
            // Otherwise, views of the table would follow it, or fail the renaming.
            db.pragma_update(None, "legacy_alter_table", true)?;
            old.drop_all("TABLE", old.names("TABLE"))?;
            new.drop_views()?;
            // An index cannot be renamed.
            new.drop_all("INDEX", new.names("INDEX"))?;
            for (from, to) in new.names("TABLE").into_iter().zip(old.names("TABLE")) {
                run_long(db, &format!(r#"ALTER TABLE "{from}" RENAME TO "{to}""#))?;
            }
            old.create_tables()?;
            db.execute(&sql.set_meta, ("status", Status::Ready.to_string()))?;
            Ok(true)
        };
        self.file.write(self.file.deadline(), replace).await
    }
}

/// A file that some other program made is an error.
fn read_meta(db: &Connection, sql: &Statements) -> Result<Option<Meta>> {
    let owner: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
    if owner != APPLICATION_ID && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
        return Err(Error::damaged(
            "this SQLite file is not a loginbook store; to load a table from it, use `loginbook import FILE --source-table NAME`",
        ));
    }
    if (Schema { db, table: &sql.table }).definition(&sql.for_table("_{t}_meta"))?.is_none() {
        return Ok(None);
    }
    let mut statement = db.prepare(&sql.all_meta)?;
    let fields = statement.query_map([], |row| row.try_into())?;
    Ok(Some(Meta(fields.collect::<Result<_, _>>()?)))
}
