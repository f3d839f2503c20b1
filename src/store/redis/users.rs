//! The users of a Redis table.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::Instant;

use super::Redis;
use crate::model::{Order, Position, Sequence};
use crate::rules::{Op, Outcome, Row};
use crate::store::{Answer, Bookmark, Summary, Users};
use crate::{Result, Settings, Stored, Time, UserId, Who};

#[async_trait]
impl Users for Redis {
    fn settings(&self) -> Settings {
        self.settings
    }

    async fn apply(&self, ops: Arc<Vec<Op>>, deadline: Instant) -> Vec<Result<Outcome>> {
        self.apply_in_order(&ops, deadline).await
    }

    async fn record_each(&self, ops: Arc<Vec<Op>>, deadline: Instant, answer: &Answer<'_>) {
        self.record_in_any_order(&ops, deadline, answer).await
    }

    async fn rows(&self, who: &[Who]) -> Result<Vec<Option<Row>>> {
        self.find(who).await
    }

    async fn rows_with_sequence(&self, ids: &[UserId]) -> Result<Vec<(Row, Sequence)>> {
        let mut rows = Vec::with_capacity(ids.len());
        for (&id, fetched) in ids.iter().zip(self.fetch(ids, self.server.deadline()).await?) {
            rows.extend(fetched.row(id)?.map(|row| (row, fetched.sequence)));
        }
        Ok(rows)
    }

    async fn ordered(
        &self,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Option<Vec<Position>>> {
        self.page(order, after, limit).await
    }

    async fn scan(&self, from: Bookmark) -> Result<(Vec<Summary>, Option<Bookmark>)> {
        let (rows, next) = self.layout.scan(self, from).await?;
        Ok((rows.iter().map(Summary::from).collect(), next))
    }

    async fn scan_ids(&self, from: Bookmark) -> Result<(Vec<UserId>, Option<Bookmark>)> {
        self.layout.scan_ids(self, from).await
    }

    async fn user_count(&self) -> Result<u64> {
        self.layout.user_count(self).await
    }

    async fn users_above(&self, counts: &[u64]) -> Result<Vec<u64>> {
        self.layout.users_above(self, counts).await
    }

    async fn users_since(&self, times: &[Time]) -> Result<Option<Vec<u64>>> {
        self.layout.users_since(self, times).await
    }

    fn describe(&self, row: &Row) -> Vec<Stored> {
        self.layout.describe(row)
    }
}
