//! One table's SQL tables, within one transaction.

use async_trait::async_trait;

use super::database::{Transaction, Value, values};
use super::rows::{read_entry, read_event, read_row, read_tombstone};
use super::statements::Statements;
use crate::model::{Entry, EntryQuery, EventKey, Key, Marks, Numbered, Sequence};
use crate::rules::{Digest, Row};
use crate::store::load::Reader;
use crate::store::meta::{Meta, Way};
use crate::{Names, Result, Settings, Time, UserId};

pub(super) struct Tables<'a> {
    pub transaction: &'a mut dyn Transaction,
    pub sql: &'a Statements,
    pub settings: Settings,
}

impl Tables<'_> {
    /// See [`Transaction::run`].
    pub async fn query(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Vec<Value>>> {
        self.transaction.run(statement, values).await
    }

    /// Runs a statement that has parameters once for each group of `values`, and so perhaps never.
    pub async fn each(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Vec<Value>>> {
        if values.is_empty() { Ok(Vec::new()) } else { self.query(statement, values).await }
    }

    /// The last value of the last row, or `NULL`.
    pub async fn value(&mut self, statement: &str, values: &[Value]) -> Result<Value> {
        Ok(self
            .query(statement, values)
            .await?
            .pop()
            .and_then(|mut row| row.pop())
            .unwrap_or_default())
    }

    /// For a statement that gives a count for each run.
    pub async fn counts(&mut self, statement: &str, values: &[Value]) -> Result<Vec<u64>> {
        let rows = self.query(statement, values).await?;
        Ok(rows.iter().map(|row| row[0].integer().unwrap_or(0).cast_unsigned()).collect())
    }

    pub async fn last_sequence(&mut self) -> Result<Sequence> {
        Ok(self.counts(&self.sql.last_sequence, &[]).await?[0])
    }

    pub async fn meta(&mut self) -> Result<Meta> {
        let rows = self.query(&self.sql.all_meta, &[]).await?;
        let field = |row: &Vec<Value>| Some((row[0].text()?.into(), row[1].text()?.into()));
        Ok(Meta(rows.iter().filter_map(field).collect()))
    }

    pub async fn set_meta(&mut self, field: &str, value: impl ToString) -> Result<()> {
        let values = values![field, value.to_string().as_str()];
        self.query(&self.sql.set_meta, &values).await.map(drop)
    }

    pub async fn advance(&mut self, marks: Marks) -> Result<()> {
        for (way, field, value) in Meta::advances(&marks) {
            let statement = match way {
                Way::Raise => &self.sql.raise_meta,
                Way::Lower => &self.sql.lower_meta,
                Way::Once => &self.sql.set_meta_once,
            };
            self.query(statement, &values![field.as_str(), value.as_str()]).await?;
        }
        Ok(())
    }

    /// The entries that answer each query, one query after another.
    pub async fn numbered(&mut self, queries: &[EntryQuery]) -> Result<Vec<Numbered>> {
        let values = queries.iter().flat_map(|query| {
            let EntryQuery { user, failed, since, before, limit } = *query;
            let limit = i64::try_from(limit).unwrap_or(i64::MAX);
            values![user, u32::from(failed), since, before.at, before.sequence, limit]
        });
        let rows = self.each(&self.sql.entries_of_user, &Vec::from_iter(values)).await?;
        rows.iter().map(|row| read_entry(row)).collect()
    }
}

#[async_trait]
impl Reader for Tables<'_> {
    async fn rows(&mut self, ids: &[UserId], keys: &[Key]) -> Result<Vec<Row>> {
        let ids: Vec<_> = ids.iter().map(|&id| Value::from(id)).collect();
        let external_ids: Vec<_> =
            keys.iter().filter_map(Key::external_id).map(Value::from).collect();
        let names = keys.iter().filter(|key| key.external_id().is_none());
        let names: Vec<_> = names.map(|key| Value::from(key.as_str())).collect();
        let mut found = self.each(&self.sql.row_by_id, &ids).await?;
        found.extend(self.each(&self.sql.row_by_external_id, &external_ids).await?);
        found.extend(self.each(&self.sql.row_by_name, &names).await?);
        if self.settings.names == Names::IgnoreCase {
            found.extend(self.each(&self.sql.row_by_name_key, &names).await?);
        }
        found.iter().map(|row| read_row(row)).collect()
    }

    async fn marks(&mut self) -> Result<Marks> {
        let marks = self.meta().await?.marks();
        // Rows that someone inserted with plain SQL have held their ids too.
        let held = self.value(&self.sql.highest_held, &[]).await?.integer().unwrap_or(0);
        Ok(Marks { highest_id: marks.highest_id.max(held), ..marks })
    }

    async fn tombstones(&mut self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>> {
        let digests: Vec<_> = digests.iter().map(|digest| Value::Bytes(digest.into())).collect();
        let found = self.each(&self.sql.find_tombstone, &digests).await?;
        Ok(found.into_iter().filter_map(read_tombstone).collect())
    }

    async fn events(&mut self, events: &[(UserId, EventKey)]) -> Result<Vec<(UserId, EventKey)>> {
        let values: Vec<_> = events.iter().flat_map(|&(user, key)| values![user, key]).collect();
        let found = self.each(&self.sql.find_event, &values).await?;
        Ok(found.into_iter().filter_map(read_event).collect())
    }

    async fn entries(&mut self, queries: &[EntryQuery]) -> Result<Vec<Entry>> {
        Ok(self.numbered(queries).await?.into_iter().map(|it| it.entry).collect())
    }
}
