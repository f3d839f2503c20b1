//! Format 1 on Redis. The meta, the shards' states, the names' pointers and all of the classic layout's
//! cells and lists stay as they are.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::format1::{EXTERNAL_ID, OldRow, event_key, take_time, unreadable};
use super::{CLEANING, CONVERTING, OldTable, Stage};
use crate::model::{Day, EventKey};
use crate::store::meta::{FORMAT, Meta, UPGRADE};
use crate::store::redis::connection::{NO_ARGUMENTS, Request};
use crate::store::redis::cursor::{STEP, Scan, number};
use crate::store::redis::keys::{self, is_numbered};
use crate::store::redis::layout::packed::{Packed, Shape};
use crate::store::redis::{Redis, RedisBackend};
use crate::store::{Bookmark, Store, Users, vanished};
use crate::{ErrorKind, Finding, Result, Time, UserId};

/// What follows a shard's prefix in the names of the old keys. The classic layout still has `recent`.
const OLD_KEYS: [&str; 9] = [
    "events",
    "days",
    "erasures",
    "long_rows",
    "top",
    "tally",
    "next_recent",
    "next_top",
    "next_tally",
];
const OLD_NUMBERED_KEYS: [&str; 3] = ["journal", "rows", "extras"];

const CHUNKS_A_STEP: usize = 256;

pub(in crate::store) fn in_redis(
    backend: RedisBackend,
    store: Redis,
    meta: &Meta,
) -> Box<dyn OldTable> {
    let packed = Shape::recorded(meta).map(|shape| Packed::new(&backend.table, shape));
    Box::new(OldKeys { backend, store, packed })
}

struct OldKeys {
    backend: RedisBackend,
    /// For its server and its shards. Its instance is out of date once the upgrade has begun.
    store: Redis,
    packed: Option<Packed>,
}

impl OldKeys {
    async fn current(&self) -> Result<(Stage, Redis)> {
        let meta = self.backend.meta().await?.ok_or_else(vanished)?;
        Ok((Stage::of(&meta), self.backend.store(&meta)?))
    }

    fn of_each_shard(&self, name: &str) -> Vec<String> {
        self.store.shards().iter().map(|shard| format!("{}{name}", shard.prefix)).collect()
    }

    async fn classic_rows(&self, ids: &[UserId]) -> Result<Vec<OldRow>> {
        let table = &self.backend.table;
        let request = |id: &UserId| {
            let cells = ["name", "login_times", "last_login_time"]
                .map(|cell| format!("{table}:{id}:{cell}"));
            Request::at(0, "MGET", (&cells, format!("{table}:_extras:{id}")))
        };
        let found = self.store.server.read_all(&Vec::from_iter(ids.iter().map(request))).await?;
        let row = |id, [name, count, last, extras]: [Option<Vec<u8>>; 4]| {
            let last = last.as_deref().map(str::from_utf8).transpose().ok()?;
            OldRow::from_cells(
                id,
                str::from_utf8(&name?).ok()?,
                number(&count?)?,
                last,
                &extras.unwrap_or_default(),
            )
        };
        let rows = ids.iter().zip(found).filter(|(_, cells)| *cells != [None, None, None, None]);
        rows.map(|(&id, cells)| row(id, cells).ok_or_else(|| unreadable(id))).collect()
    }

    /// An empty value in a bucket stands for a row in `long_rows`.
    async fn packed_rows(&self, keys: &Packed, ids: &[UserId]) -> Result<Vec<OldRow>> {
        let server = &self.store.server;
        let in_bucket = |&id: &UserId| {
            Request::on("HGET", &keys.bucket("rows", keys.row_bucket(id)).to_string(), id)
        };
        let mut found: Vec<Option<Vec<u8>>> =
            server.read_all(&Vec::from_iter(ids.iter().map(in_bucket))).await?;
        let long: Vec<_> =
            (0..ids.len()).filter(|&i| found[i].as_ref().is_some_and(Vec::is_empty)).collect();
        let long_rows = &self.of_each_shard("long_rows")[0];
        let requests: Vec<_> =
            long.iter().map(|&i| Request::on("HGET", long_rows, ids[i])).collect();
        long.into_iter().zip(server.read_all(&requests).await?).for_each(|(i, row)| found[i] = row);
        let rows = ids.iter().zip(found).filter_map(|(&id, bytes)| Some((id, bytes?)));
        rows.map(|(id, bytes)| OldRow::decode(id, &bytes).ok_or_else(|| unreadable(id))).collect()
    }
}

#[async_trait]
impl OldTable for OldKeys {
    async fn state(&self) -> Result<(Stage, Arc<dyn Store>)> {
        self.current().await.map(|(stage, store)| (stage, Arc::new(store) as _))
    }

    async fn ids(&self) -> Result<Vec<UserId>> {
        let ((stage, store), mut ids) = (self.current().await?, Vec::new());
        // A shard that has been lost must not be taken for an empty one.
        for shard in (0..store.shards().len()).filter(|_| stage == Stage::Untouched) {
            store.confirm(shard).await?;
        }
        let Some(keys) = &self.packed else {
            let mut from = Some(Bookmark::default());
            while let Some(bookmark) = from {
                let some;
                (some, from) = store.scan_ids(bookmark).await?;
                ids.extend(some);
            }
            return Ok(ids);
        };
        for buckets in Vec::from_iter(0..keys.buckets).chunks(STEP / 8) {
            let read = |&bucket: &u64| {
                Request::on("HGETALL", &keys.bucket("rows", bucket).to_string(), &NO_ARGUMENTS)
            };
            let found = store
                .server
                .read_all::<Vec<Vec<u8>>>(&Vec::from_iter(buckets.iter().map(read)))
                .await?;
            ids.extend(found.iter().flatten().step_by(2).filter_map(|id| number::<UserId>(id)));
        }
        Ok(ids)
    }

    async fn rows(&self, ids: &[UserId]) -> Result<Vec<OldRow>> {
        match &self.packed {
            Some(keys) => self.packed_rows(keys, ids).await,
            None => self.classic_rows(ids).await,
        }
    }

    async fn days(&self) -> Result<Vec<Day>> {
        let requests: Vec<_> = self
            .of_each_shard("days")
            .iter()
            .map(|key| Request::on("ZRANGE", key, (0, -1)))
            .collect();
        let days = self.store.server.read_all::<Vec<Day>>(&requests).await?.concat();
        Ok(BTreeSet::from_iter(days).into_iter().collect())
    }

    async fn chunks(&self, day: Day) -> Result<Vec<Vec<u8>>> {
        let (mut lists, mut chunks, mut first) =
            (self.of_each_shard(&format!("journal:{day}")), Vec::new(), 0);
        while !lists.is_empty() {
            let request =
                |key: &String| Request::on("LRANGE", key, (first, first + CHUNKS_A_STEP - 1));
            let found = self
                .store
                .server
                .read_all::<Vec<Vec<u8>>>(&Vec::from_iter(lists.iter().map(request)))
                .await?;
            let mut lengths = found.iter().map(Vec::len);
            lists.retain(|_| lengths.next() == Some(CHUNKS_A_STEP));
            chunks.extend(found.into_iter().flatten());
            first += CHUNKS_A_STEP;
        }
        Ok(chunks)
    }

    /// A member is the id, a colon and the digest.
    async fn events(&self) -> Result<Vec<(UserId, EventKey)>> {
        let read = |member: &Vec<u8>| {
            let (user, digest) = member.split_last_chunk()?;
            Some((number(user.strip_suffix(b":")?)?, event_key(*digest)))
        };
        let mut events = Vec::new();
        for key in self.of_each_shard("events") {
            events.extend(
                Scan::pairs("ZSCAN", &key).all(&self.store.server).await?.keys().filter_map(read),
            );
        }
        Ok(events)
    }

    /// A note starts with its time.
    async fn erasures(&self) -> Result<Vec<(UserId, Time)>> {
        let mut erasures = Vec::new();
        for key in self.of_each_shard("erasures") {
            let notes = Scan::pairs("HSCAN", &key).all(&self.store.server).await?;
            erasures.extend(
                notes
                    .iter()
                    .filter_map(|(id, note)| Some((number(id)?, take_time(&mut &note[..])??))),
            );
        }
        Ok(erasures)
    }

    async fn begin(&self) -> Result<()> {
        let (stage, store) = self.current().await?;
        if stage == Stage::Untouched {
            let fields = [
                (UPGRADE, CONVERTING.into()),
                ("format", FORMAT.to_string()),
                ("instance", Meta::new_instance()),
            ];
            let changes = fields.map(|(field, value)| ("set", field, value));
            match store.server.write::<()>(store.meta_call(&changes)).await {
                // Another upgrade has just changed the instance, or this request was sent twice.
                Err(error) if error.kind() == ErrorKind::NoTable => {}
                changed => changed?,
            }
        }
        let (Stage::Converting, store) = self.current().await? else { return Ok(()) };
        store.create_shards().await?;
        // A repair that was cut off was rebuilding the old index.
        store
            .write_in_steps(
                store.on_each_shard(|shard| Request::on("HDEL", &shard.state, "rebuilt")),
            )
            .await
    }

    async fn clean_up(&self, demoted: &[UserId]) -> Result<Vec<Finding>> {
        let ((_, store), table) = (self.current().await?, &self.backend.table);
        if self.packed.is_none() {
            let cells: Vec<_> =
                demoted.iter().map(|id| format!("{table}:{id}:{EXTERNAL_ID}")).collect();
            store.unlink(cells.iter().map(String::as_str)).await?;
        }
        store.server.write::<()>(store.meta_call(("set", UPGRADE, CLEANING))).await?;
        let is_old = |_: &_, name: &str| {
            OLD_KEYS.contains(&name)
                || name == "recent" && self.packed.is_some()
                || OLD_NUMBERED_KEYS.iter().any(|kind| is_numbered(name, kind))
        };
        store.unlink_private_keys(table, is_old).await?;
        let finish =
            Request::on("HDEL", &keys::meta(table), (UPGRADE, format!("column:{EXTERNAL_ID}")));
        store.server.write::<()>(finish).await.map(|()| Vec::new())
    }
}
