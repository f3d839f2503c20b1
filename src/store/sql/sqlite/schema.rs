//! Making and dropping one table's SQL tables, indexes and views.

use rusqlite::{Connection, OptionalExtension};

use super::file::run_long;
use crate::Result;

const SCHEMA: &str = include_str!("schema.sql");

/// For joins and for other tools: each view's name, and its query.
const VIEWS: [(&str, &str); 2] = [
    (
        "{t}_users",
        r#"SELECT user_id, external_id, name, login_times, last_login_time, created_time,
    coalesce(failed_attempts, 0) AS failed_attempts, coalesce(columns, '{}') AS columns
    FROM "{t}" LEFT JOIN "_{t}_users" USING (user_id)"#,
    ),
    ("{t}_attempts", r#"SELECT user_id, at, failed, ip, agent, method, host FROM "_{t}_attempts""#),
];

#[derive(Clone, Copy)]
pub(in crate::store) struct Schema<'a> {
    pub db: &'a Connection,
    pub table: &'a str,
}

impl Schema<'_> {
    fn named(self, text: &str) -> String {
        text.replace("{t}", self.table)
    }

    /// The names of the schema's objects of one kind: `TABLE` or `INDEX`.
    pub fn names(self, kind: &str) -> Vec<String> {
        let phrase = format!(" {kind} IF NOT EXISTS");
        let lines = SCHEMA.lines().filter(|line| line.contains(&phrase));
        lines.filter_map(|line| line.split('"').nth(1)).map(|name| self.named(name)).collect()
    }

    /// The statement that made the object with this name, if there is one.
    pub fn definition(self, name: &str) -> Result<Option<String>> {
        let query = "SELECT sql FROM sqlite_schema WHERE name = ? COLLATE NOCASE";
        Ok(self.db.query_row(query, [name], |row| row.get(0)).optional()?)
    }

    /// Makes whichever tables and indexes are missing.
    pub fn create_tables(self) -> Result<()> {
        run_long(self.db, &self.named(SCHEMA))
    }

    fn views(self) -> [(String, String); 2] {
        VIEWS.map(|(name, query)| {
            (self.named(name), self.named(&format!(r#"CREATE VIEW "{name}" AS {query}"#)))
        })
    }

    /// Makes the views whose names are free, and gives the names that something else has.
    pub fn create_views(self) -> Result<Vec<String>> {
        let mut taken = Vec::new();
        for (name, definition) in self.views() {
            match self.definition(&name)? {
                None => self.db.execute_batch(&definition)?,
                Some(found) if found != definition => taken.push(name),
                Some(_) => {}
            }
        }
        Ok(taken)
    }

    pub fn drop_views(self) -> Result<()> {
        for (name, definition) in self.views() {
            if self.definition(&name)? == Some(definition) {
                self.drop_all("VIEW", [name])?;
            }
        }
        Ok(())
    }

    pub fn drop_all(self, kind: &str, names: impl IntoIterator<Item = String>) -> Result<()> {
        names
            .into_iter()
            .try_for_each(|name| run_long(self.db, &format!(r#"DROP {kind} IF EXISTS "{name}""#)))
    }
}
