//! The packed layout: rows and names as fields of small hashes, spread over shards.
//!
//! A sorted set costs about 100 bytes a member, more than a whole row. So each shard keeps only its
//! leaders in order, and a tally from which ranks and counts are read; deeper pages scan.

pub(super) mod audit;
mod keys;
mod tally;

pub(super) use keys::{DEFAULT_CAPACITY, Keys, MAX_CAPACITY, Shape};

use bytes::BufMut;

use super::connection::{NO_ARGUMENTS, Request};
use super::script::{Call, SCAN, Texts};
use super::{Redis, cursor, lookup::decode};
use crate::model::NameKey;
use crate::rules::{Row, codec};
use crate::{Error, Result, Stored, UserId};

/// How many buckets a call declares. It reads fewer if they are full.
const BUCKETS_A_CALL: usize = 128;

impl Keys {
    /// Some rows, without their activity. `from` is a bucket; shards are read one after another.
    pub async fn scan(&self, store: &Redis, from: u64) -> Result<(Vec<Row>, Option<u64>)> {
        let (pairs, next) = self.read_buckets(store, "rows", from).await?;
        let row = |(id, bytes)| decode(read_id(id)?, bytes);
        Ok((fields(&pairs).map(row).collect::<Result<_>>()?, next))
    }

    pub async fn scan_ids(&self, store: &Redis, from: u64) -> Result<(Vec<UserId>, Option<u64>)> {
        let buckets = self.buckets_of(self.shard_of(from), from).take(BUCKETS_A_CALL);
        let list = |bucket| Request::on("HKEYS", &self.rows(bucket).to_string(), &NO_ARGUMENTS);
        let requests: Vec<_> = buckets.map(list).collect();
        let fields = store.server.read_all::<Vec<Vec<u8>>>(&requests).await?;
        let ids = fields.iter().flatten().map(|id| read_id(id)).collect::<Result<_>>()?;
        Ok((ids, self.bucket_after(from, requests.len())))
    }

    /// The names whose pointers `wanted` picks.
    pub async fn all_names(
        &self,
        store: &Redis,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<NameKey>> {
        let (mut names, mut from) = (Vec::new(), Some(0));
        while let Some(bucket) = from {
            let pairs;
            (pairs, from) = self.read_buckets(store, "names", bucket).await?;
            let picked = fields(&pairs).filter(|(_, pointer)| wanted(pointer));
            names.extend(
                picked.filter_map(|(name, _)| str::from_utf8(name).ok().map(NameKey::from)),
            );
        }
        Ok(names)
    }

    async fn read_buckets(
        &self,
        store: &Redis,
        kind: &'static str,
        from: u64,
    ) -> Result<(Vec<u8>, Option<u64>)> {
        let shard = self.shard_of(from);
        let mut call = store.call(&SCAN, shard);
        self.declare_long_rows(&mut call);
        self.buckets_of(shard, from)
            .take(BUCKETS_A_CALL)
            .for_each(|bucket| _ = call.key(self.bucket(kind, bucket)));
        let (read, pairs): (usize, _) = store.server.read(call.arg(kind).finish()).await?;
        Ok((pairs, self.bucket_after(from, read)))
    }

    /// Where a scan goes on, when it has read so many buckets from `from`.
    fn bucket_after(&self, from: u64, read: usize) -> Option<u64> {
        let shard = self.shard_of(from);
        let next_shard = (shard + 1 < self.shards.len()).then_some(shard as u64 + 1);
        self.buckets_of(shard, from).nth(read).or(next_shard)
    }

    /// Gives `fill.lua` every field of these users, and its value. On Cluster, names are in other slots.
    pub fn declare_fill(&self, call: &mut Call, rows: &[&Row]) {
        let (mut lengths, mut items, mut long) = (Vec::new(), Texts::default(), Vec::new());
        for run in rows.chunk_by(|a, b| self.row_bucket(a.id) == self.row_bucket(b.id)) {
            call.key(self.rows(self.row_bucket(run[0].id)));
            lengths.put_u16(run.len() as u16);
            for row in run {
                let mut bytes = row.encode();
                if self.apart(bytes.len()).is_some() {
                    long.push((row.id, std::mem::take(&mut bytes)));
                }
                items.spell(row.id);
                items.push(bytes);
            }
        }
        if let Some(key) = self.long_rows.as_ref().filter(|_| !long.is_empty()) {
            call.key(key);
            lengths.put_u16(long.len() as u16);
            for (id, bytes) in long {
                items.spell(id);
                items.push(bytes);
            }
        }
        for row in rows.iter().filter(|_| self.shards.len() == 1) {
            call.key(self.names(self.name_bucket(&row.key)));
            lengths.put_u16(1);
            items.push(row.key.as_bytes());
            items.spell(row.id);
        }
        call.arg(lengths).texts(&items);
    }

    pub fn describe(&self, row: &Row) -> Vec<Stored> {
        let (length, bucket) = (row.encode().len(), self.rows(self.row_bucket(row.id)).to_string());
        vec![
            Stored {
                place: self.apart(length).map_or(bucket, String::from),
                holds: format!("field {}: the whole row in {length} bytes", row.id),
            },
            Stored {
                place: self.names(self.name_bucket(&row.key)).to_string(),
                holds: format!("field {}: the id {}", row.key, row.id),
            },
        ]
    }
}

fn read_id(field: &[u8]) -> Result<UserId> {
    cursor::number(field)
        .ok_or_else(|| Error::damaged("a bucket of rows has a field that is no id"))
}

/// The fields and values in a reply of `scan.lua`.
fn fields(mut pairs: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || codec::take(&mut pairs, 2).zip(codec::take(&mut pairs, 2)))
}
