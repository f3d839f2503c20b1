//! The marks, lease and tombstones of a Redis table.

use async_trait::async_trait;
use tokio::time::Instant;

use super::connection::{NO_ARGUMENTS, Request};
use super::cursor::{self, Scan};
use super::lookup::CALL_ITEMS;
use super::script::{META, PROBE};
use super::{Redis, check};
use crate::model::{Marks, Reporter};
use crate::rules::Digest;
use crate::store::meta::{Meta, Way};
use crate::store::{Audit, Erasure, LEASE_MS, Lease, LeaseStep, Status, Upkeep, vanished};
use crate::{Finding, Result, Time};

impl Redis {
    pub(super) async fn read_meta(&self, deadline: Instant) -> Result<Meta> {
        let request = [Request::on("HGETALL", &self.meta, &NO_ARGUMENTS)];
        let meta = Meta(self.server.read_by(&request, deadline).await.remove(0)?);
        if meta.instance() == self.instance { Ok(meta) } else { Err(vanished()) }
    }

    pub(super) async fn lift_tombstones(&self, digests: &[Digest]) -> Result<()> {
        let key = &self.shards()[0].tombstones;
        self.write_in_steps(digests.iter().map(|digest| Request::on("HDEL", key, digest)).collect())
            .await
    }
}

#[async_trait]
impl Upkeep for Redis {
    async fn writable(&self) -> Result<()> {
        self.write_in_steps(
            (0..self.shards().len()).map(|it| self.call(&PROBE, it).finish()).collect(),
        )
        .await
    }

    /// Each shard keeps its own first login, since a login cannot reach the meta on Cluster.
    async fn marks(&self) -> Result<Marks> {
        let marks = self.read_meta(self.server.deadline()).await?.marks();
        let requests = self.on_each_shard(|shard| Request::on("HGET", &shard.state, "first_login"));
        let of_shards = self.server.read_all::<Option<i64>>(&requests).await?.into_iter().flatten();
        Ok(Marks {
            first_login: of_shards.map(Time::stored).chain(marks.first_login).min(),
            ..marks
        })
    }

    async fn advance(&self, marks: Marks) -> Result<()> {
        let word = |way| match way {
            Way::Raise => "raise",
            Way::Lower => "lower",
            Way::Once => "once",
        };
        let changes =
            Meta::advances(&marks).into_iter().map(|(way, field, it)| (word(way), field, it));
        let mut requests = vec![self.meta_call(Vec::from_iter(changes))];
        if let Some(settled) = marks.pruned_before.max(marks.last_erasure) {
            let raise = |shard| {
                self.call(&META, shard).arg(("raise", "settled", settled.millis())).finish()
            };
            requests.extend((0..self.shards().len()).map(raise));
        }
        self.write_in_steps(requests).await
    }

    async fn set_status(&self, status: Status) -> Result<()> {
        self.server.write(self.meta_call(("set", "status", status.to_string()))).await
    }

    async fn lease(&self, holder: u64, step: LeaseStep) -> Result<bool> {
        let (way, length) = match step {
            LeaseStep::Take => ("lease", LEASE_MS),
            LeaseStep::Renew => ("renew", LEASE_MS),
            LeaseStep::Release => ("renew", 0),
        };
        self.server.write(self.meta_call((way, "lease", format!("{holder:x}:{length}")))).await
    }

    async fn current_lease(&self) -> Result<Lease> {
        let text: Option<String> =
            self.server.read(Request::on("HGET", &self.meta, "lease")).await?;
        let parse = |text: String| {
            let (holder, until) = text.split_once(':')?;
            Some(Lease {
                holder: u64::from_str_radix(holder, 16).ok()?,
                until: until.parse().ok()?,
            })
        };
        Ok(text.and_then(parse).unwrap_or_default())
    }

    async fn tombstones(&self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>> {
        let request = |some: &[Digest]| {
            Request::on("HMGET", &self.shards()[0].tombstones, Vec::from_iter(some))
        };
        let requests: Vec<_> = digests.chunks(CALL_ITEMS).map(request).collect();
        let times = self.server.read_all::<Vec<Option<i64>>>(&requests).await?.concat();
        Ok(digests
            .iter()
            .zip(times)
            .filter_map(|(&it, at)| Some((it, Time::stored(at?))))
            .collect())
    }

    async fn all_tombstones(&self) -> Result<Vec<(Digest, Time)>> {
        let pairs = Scan::pairs("HSCAN", &self.shards()[0].tombstones).all(&self.server).await?;
        let read = |(digest, at): (Vec<u8>, Vec<u8>)| {
            Some((digest.try_into().ok()?, Time::stored(cursor::number(&at)?)))
        };
        Ok(pairs.into_iter().filter_map(read).collect())
    }

    async fn restore_tombstones(&self, tombstones: &[(Digest, Time)]) -> Result<()> {
        let request = |some: &[(Digest, Time)]| {
            let mut call = self.call(&META, 0);
            call.key(&self.shards()[0].tombstones);
            some.iter().for_each(|(digest, at)| _ = call.arg(("raise", digest, at.millis())));
            call.finish()
        };
        self.write_in_steps(tombstones.chunks(CALL_ITEMS).map(request).collect()).await
    }

    async fn erasures(&self) -> Result<Vec<Erasure>> {
        self.unfinished_erasures().await
    }

    async fn finish_erasures(&self, erasures: &[Erasure], _: &Reporter) -> Result<()> {
        self.finish(erasures).await
    }

    async fn audit(&self, audit: &Audit) -> Result<Vec<Finding>> {
        check::run(self, audit).await
    }
}
