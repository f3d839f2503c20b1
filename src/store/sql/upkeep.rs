//! The marks, lease, tombstones and unfinished erasures of an SQL table.

use async_trait::async_trait;
use futures_util::FutureExt;

use super::database::{Database, Value, values};
use super::rows::read_tombstone;
use super::{Sql, Tables};
use crate::model::{Marks, Reporter};
use crate::rules::Digest;
use crate::store::load::Reader;
use crate::store::{Audit, Erasure, LEASE_MS, Lease, LeaseStep, Status, Upkeep};
use crate::{Finding, Result, Time};

#[async_trait]
impl<D: Database> Upkeep for Sql<D> {
    async fn writable(&self) -> Result<()> {
        self.write(|t| t.set_meta("probed", Time::now().millis()).boxed()).await
    }

    async fn marks(&self) -> Result<Marks> {
        Ok(self.read(|t| t.meta().boxed()).await?.marks())
    }

    async fn advance(&self, marks: Marks) -> Result<()> {
        self.write(move |t| t.advance(marks).boxed()).await
    }

    async fn set_status(&self, status: Status) -> Result<()> {
        self.write(move |t| t.set_meta("status", status).boxed()).await
    }

    async fn defer_lists(&self, defer: bool) -> Result<()> {
        self.read(|_| async { Ok(()) }.boxed()).await?;
        self.database.defer_lists(&self.statements, defer).await
    }

    async fn lease(&self, holder: u64, step: LeaseStep) -> Result<bool> {
        self.write(move |t| t.change_lease(holder, step).boxed()).await
    }

    async fn current_lease(&self) -> Result<Lease> {
        self.read(|t| t.lease().boxed()).await
    }

    async fn tombstones(&self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>> {
        let digests = digests.to_vec();
        self.read(move |t| async move { t.tombstones(&digests).await }.boxed()).await
    }

    async fn all_tombstones(&self) -> Result<Vec<(Digest, Time)>> {
        let rows = self.read(|t| t.query(&t.sql.all_tombstones, &[]).boxed()).await?;
        Ok(rows.into_iter().filter_map(read_tombstone).collect())
    }

    async fn restore_tombstones(&self, tombstones: &[(Digest, Time)]) -> Result<()> {
        let rows =
            tombstones.iter().flat_map(|&(digest, at)| values![Value::Bytes(digest.into()), at]);
        let rows: Vec<_> = rows.collect();
        self.write(move |t| {
            async move { t.each(&t.sql.put_tombstone, &rows).await.map(drop) }.boxed()
        })
        .await
    }

    async fn erasures(&self) -> Result<Vec<Erasure>> {
        let rows = self.read(|t| t.query(&t.sql.all_erasures, &[]).boxed()).await?;
        let erasure = |row: &Vec<Value>| {
            let [id, sequence, name, external_id] =
                [0, 1, 2, 3].map(|i| row[i].integer().unwrap_or(0));
            Erasure {
                id,
                sequence: sequence.cast_unsigned(),
                keys: [name as u32, external_id as u32],
            }
        };
        Ok(rows.iter().map(erasure).collect())
    }

    async fn finish_erasures(&self, erasures: &[Erasure], progress: &Reporter) -> Result<()> {
        self.database.scrub(progress).await?;
        let notes: Vec<_> = erasures.iter().flat_map(|it| values![it.id, it.sequence]).collect();
        self.write(move |t| {
            async move { t.each(&t.sql.delete_erasure, &notes).await.map(drop) }.boxed()
        })
        .await
    }

    async fn audit(&self, audit: &Audit) -> Result<Vec<Finding>> {
        D::audit(self, audit).await
    }
}

impl Tables<'_> {
    async fn lease(&mut self) -> Result<Lease> {
        let meta = self.meta().await?;
        let holder = meta.get::<i64>("lease_holder").unwrap_or(0).cast_unsigned();
        Ok(Lease { holder, until: meta.get("lease_until").unwrap_or(0) })
    }

    async fn change_lease(&mut self, holder: u64, step: LeaseStep) -> Result<bool> {
        let lease = self.lease().await?;
        if lease.holder != holder && (lease.is_held() || step != LeaseStep::Take) {
            return Ok(false);
        }
        let until = if step == LeaseStep::Release { 0 } else { Time::now().millis() + LEASE_MS };
        self.set_meta("lease_holder", holder.cast_signed()).await?;
        self.set_meta("lease_until", until).await?;
        Ok(true)
    }
}
