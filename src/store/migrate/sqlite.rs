//! Format 1 in SQLite. The reference table and the meta stay as they are.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Params};

use super::format1::{EXTERNAL_ID, OldRow, event_key, unreadable};
use super::{CONVERTING, OldTable, Stage};
use crate::model::{Day, EventKey};
use crate::store::meta::{FORMAT, Meta, UPGRADE};
use crate::store::sql::sqlite::{Schema, SqliteBackend};
use crate::store::{Store, vanished};
use crate::{Finding, Result, Severity, Time, UserId};

const OLD_TABLES: [&str; 4] = ["extras", "journal", "events", "erasures"];

pub(in crate::store) fn in_sqlite(backend: SqliteBackend) -> Box<dyn OldTable> {
    Box::new(OldFile { backend })
}

struct OldFile {
    backend: SqliteBackend,
}

impl OldFile {
    fn named(&self, statement: &str) -> String {
        statement.replace("{t}", self.backend.table())
    }

    async fn list<T: Send + 'static>(
        &self,
        query: &str,
        params: impl Params + Send + 'static,
        read: fn(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let query = self.named(query);
        let list = move |db: &mut Connection| {
            Ok(db.prepare(&query)?.query_map(params, read)?.collect::<Result<_, _>>()?)
        };
        self.backend.file.read(list).await
    }
}

#[async_trait]
impl OldTable for OldFile {
    async fn state(&self) -> Result<(Stage, Arc<dyn Store>)> {
        let meta = self.backend.meta().await?.ok_or_else(vanished)?;
        Ok((Stage::of(&meta), self.backend.store(&meta)?))
    }

    async fn ids(&self) -> Result<Vec<UserId>> {
        self.list(r#"SELECT user_id FROM "{t}""#, (), |row| row.get(0)).await
    }

    async fn rows(&self, ids: &[UserId]) -> Result<Vec<OldRow>> {
        let query = self.named(
            r#"SELECT name, login_times, last_login_time, extras
            FROM "{t}" LEFT JOIN "_{t}_extras" USING (user_id) WHERE user_id = ?"#,
        );
        let ids = ids.to_vec();
        let read = move |db: &mut Connection| {
            let (mut statement, mut rows) = (db.prepare(&query)?, Vec::new());
            for id in ids {
                let found = statement.query_row([id], |row| Ok(read_row(id, row))).optional()?;
                rows.extend(found.map(|row| row.ok_or_else(|| unreadable(id))).transpose()?);
            }
            Ok(rows)
        };
        self.backend.file.read(read).await
    }

    async fn days(&self) -> Result<Vec<Day>> {
        self.list(r#"SELECT DISTINCT day FROM "_{t}_journal" ORDER BY day"#, (), |row| row.get(0))
            .await
    }

    async fn chunks(&self, day: Day) -> Result<Vec<Vec<u8>>> {
        self.list(
            r#"SELECT entries FROM "_{t}_journal" WHERE day = ? ORDER BY chunk"#,
            [day],
            |row| row.get(0),
        )
        .await
    }

    async fn events(&self) -> Result<Vec<(UserId, EventKey)>> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, event_key(row.get(1)?)));
        self.list(r#"SELECT user_id, digest FROM "_{t}_events""#, (), read).await
    }

    async fn erasures(&self) -> Result<Vec<(UserId, Time)>> {
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, Time::stored(row.get(1)?)));
        self.list(r#"SELECT user_id, at FROM "_{t}_erasures""#, (), read).await
    }

    async fn begin(&self) -> Result<()> {
        let (table, file) = (self.backend.table().to_owned(), &self.backend.file);
        let is_old = self.named(
            r#"SELECT 1 FROM "_{t}_meta" WHERE key = 'format' AND CAST(value AS INTEGER) = 1"#,
        );
        let set =
            self.named(r#"REPLACE INTO "_{t}_meta" VALUES ('format', ?), ('instance', ?), (?, ?)"#);
        let begin = move |db: &mut Connection| {
            if db.prepare(&is_old)?.exists([])? {
                Schema { db, table: &table }.create_tables()?;
                db.execute(&set, (FORMAT, Meta::new_instance(), UPGRADE, CONVERTING))?;
            }
            Ok(())
        };
        file.write(file.deadline(), begin).await
    }

    async fn clean_up(&self, _: &[UserId]) -> Result<Vec<Finding>> {
        let (table, file) = (self.backend.table().to_owned(), &self.backend.file);
        let finish = self.named(r#"DELETE FROM "_{t}_meta" WHERE key IN (?, 'column:' || ?)"#);
        let clean_up = move |db: &mut Connection| {
            let schema = Schema { db, table: &table };
            schema.drop_all("TABLE", OLD_TABLES.map(|name| format!("_{table}_{name}")))?;
            db.execute(&finish, (UPGRADE, EXTERNAL_ID))?;
            schema.create_views()
        };
        let left_out = |name| {
            Finding::new(
                Severity::Warning,
                format!("the view {name} was left out, since something else has that name"),
            )
        };
        Ok(file.write(file.deadline(), clean_up).await?.into_iter().map(left_out).collect())
    }
}

fn read_row(id: UserId, row: &rusqlite::Row) -> Option<OldRow> {
    let count = u64::try_from(row.get::<_, i64>(1).ok()?).ok()?;
    let [name, last, extras] = [0, 2, 3].map(|column| row.get_ref_unwrap(column));
    let extras = extras.as_blob_or_null().ok()?.unwrap_or_default();
    OldRow::from_cells(id, name.as_str().ok()?, count, last.as_str_or_null().ok()?, extras)
}
