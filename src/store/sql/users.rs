//! The users of an SQL table.

use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMap;
use futures_util::FutureExt;
use tokio::time::Instant;

use super::database::{Database, Value, values};
use super::rows::{read_row, unreadable_row};
use super::{Sql, Tables};
use crate::model::{Order, Position, Sequence};
use crate::rules::{Op, Outcome, Row};
use crate::store::load::Reader;
use crate::store::{Bookmark, EXTRAS, Summary, Users};
use crate::{Result, Settings, Stored, Time, UserId, Who};

pub(super) const SCAN_ROWS: usize = 10_000;

#[async_trait]
impl<D: Database> Users for Sql<D> {
    fn settings(&self) -> Settings {
        self.settings
    }

    async fn apply(&self, ops: Arc<Vec<Op>>, deadline: Instant) -> Vec<Result<Outcome>> {
        let count = ops.len();
        let work = self.on_this_table(move |t| async move { t.apply(&ops).await }.boxed());
        let outcomes = self.database.write(deadline, count, work).await;
        outcomes.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn rows(&self, who: &[Who]) -> Result<Vec<Option<Row>>> {
        let who = who.to_vec();
        self.read(move |t| t.find(who).boxed()).await
    }

    async fn rows_with_sequence(&self, ids: &[UserId]) -> Result<Vec<(Row, Sequence)>> {
        let ids = ids.to_vec();
        self.read(move |t| {
            async move {
                let sequence = t.last_sequence().await?;
                Ok(t.rows(&ids, &[]).await?.into_iter().map(|row| (row, sequence)).collect())
            }
            .boxed()
        })
        .await
    }

    async fn ordered(
        &self,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Option<Vec<Position>>> {
        self.read(move |t| t.page(order, after, limit).boxed()).await.map(Some)
    }

    async fn scan(&self, from: Bookmark) -> Result<(Vec<Summary>, Option<Bookmark>)> {
        let range = values![i64::MIN.wrapping_add_unsigned(from.at), SCAN_ROWS as u64];
        let rows =
            self.read(move |t| async move { t.query(&t.sql.rows_from, &range).await }.boxed());
        let summary = |row: &Vec<Value>| read_row(row).map(|row| Summary::from(&row));
        let users = rows.await?.iter().map(summary).collect::<Result<Vec<_>>>()?;
        let next =
            users.get(SCAN_ROWS - 1).and_then(|last| last.id.abs_diff(i64::MIN).checked_add(1));
        Ok((users, next.map(Bookmark::at)))
    }

    async fn user_count(&self) -> Result<u64> {
        Ok(self.read(|t| t.counts(&t.sql.user_count, &[]).boxed()).await?[0])
    }

    async fn users_above(&self, counts: &[u64]) -> Result<Vec<u64>> {
        let counts: Vec<_> = counts.iter().map(|&count| Value::from(count)).collect();
        self.read(move |t| async move { t.counts(&t.sql.users_above, &counts).await }.boxed()).await
    }

    async fn users_since(&self, times: &[Time]) -> Result<Option<Vec<u64>>> {
        let times: Vec<_> = times.iter().map(|&time| Value::from(time)).collect();
        let counts =
            self.read(move |t| async move { t.counts(&t.sql.users_since, &times).await }.boxed());
        counts.await.map(Some)
    }

    fn describe(&self, row: &Row) -> Vec<Stored> {
        let stored = |table: &str, holds: String| Stored {
            place: format!("{} where user_id = {}", self.statements.for_table(table), row.id),
            holds,
        };
        let last = row.last.map_or("NULL".into(), Time::cell);
        let cells =
            format!("name = {}, login_times = {}, last_login_time = {last}", row.name, row.count);
        let extras = (!row.is_bare()).then(|| stored("_{t}_users", EXTRAS.into()));
        [stored("{t}", cells)].into_iter().chain(extras).collect()
    }
}

impl Tables<'_> {
    async fn find(&mut self, who: Vec<Who>) -> Result<Vec<Option<Row>>> {
        let names = self.settings.names;
        let id = |who: &Who| if let Who::Id(id) = who { Some(*id) } else { None };
        let ids: Vec<_> = who.iter().filter_map(id).collect();
        let keys: Vec<_> = who.iter().filter_map(|who| who.key(names)).collect();
        let rows = self.rows(&ids, &keys).await?;

        let by_id: HashMap<_, _> = rows.iter().map(|row| (row.id, row)).collect();
        let keyed = rows.iter().filter(|_| !keys.is_empty());
        let by_key: HashMap<_, _> =
            keyed.flat_map(|row| row.keys().map(move |key| (key, row))).collect();
        let row = |who: &Who| match who.key(names) {
            Some(key) => by_key.get(&key),
            None => by_id.get(&id(who)?),
        };
        Ok(who.iter().map(|who| row(who).map(|&row| row.clone())).collect())
    }

    async fn page(
        &mut self,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Position>> {
        let (statement, cell) = match (order, after.map(|after| after.score)) {
            (Order::Top, count) => (&self.sql.top, count.unwrap_or(i64::MAX).into()),
            (Order::Recent, millis) => {
                (&self.sql.recent, millis.map_or(Time::END, Time::stored).into())
            }
            (Order::Idle, None | Some(Position::NEVER)) => (&self.sql.idle, Value::Null),
            (Order::Idle, Some(millis)) => (&self.sql.idle, Time::stored(millis).into()),
        };
        let id = after.map(|after| after.id.to_string()).unwrap_or_default();
        let position = |row: &Vec<Value>| {
            let id = row[1].text().unwrap_or_default();
            let time = || Some(row[0].time()?.map_or(Position::NEVER, Time::millis));
            let position = row[0].integer().or_else(time).zip(id.parse().ok());
            position.map(|(score, id)| Position { score, id }).ok_or_else(|| unreadable_row(id))
        };
        let rows = self.query(statement, &values![cell, id.as_str(), limit as u64]).await?;
        rows.iter().map(position).collect()
    }
}
