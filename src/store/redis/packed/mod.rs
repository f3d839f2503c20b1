//! The packed layout: rows and names as fields of small hashes, spread over shards.
//!
//! A sorted set costs about 100 bytes a member, more than a whole row. So each shard keeps only its
//! leaders in order, and a tally from which ranks and counts are read; deeper pages scan.

pub(super) mod audit;
mod keys;
mod tally;

pub(super) use keys::{DEFAULT_CAPACITY, Keys, MAX_CAPACITY, Shape};

use super::{Redis, cursor, lookup::decode, script::SCAN};
use crate::model::NameKey;
use crate::rules::{Row, codec};
use crate::{Error, Result, Stored};

/// How many buckets a call declares. It reads fewer if they are full.
const BUCKETS_A_CALL: usize = 128;

impl Keys {
    /// Some rows, without their activity. `from` is a bucket; shards are read one after another.
    pub async fn scan(&self, store: &Redis, from: u64) -> Result<(Vec<Row>, Option<u64>)> {
        let (pairs, next) = self.read_buckets(store, "rows", from).await?;
        let row = |(id, bytes)| {
            decode(
                cursor::number(id)
                    .ok_or_else(|| Error::damaged("a bucket of rows has a field that is no id"))?,
                bytes,
            )
        };
        Ok((fields(&pairs).map(row).collect::<Result<_>>()?, next))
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
        self.buckets_of(shard, from)
            .take(BUCKETS_A_CALL)
            .for_each(|bucket| _ = call.key(self.bucket(kind, bucket)));
        let (read, pairs): (usize, _) = store.server.read(call.arg(kind).finish()).await?;
        let next_shard = (shard + 1 < self.shards.len()).then_some(shard as u64 + 1);
        Ok((pairs, self.buckets_of(shard, from).nth(read).or(next_shard)))
    }

    pub fn describe(&self, row: &Row) -> Vec<Stored> {
        let holds = format!("field {}: the whole row in {} bytes", row.id, row.encode().len());
        vec![
            Stored { place: self.rows(self.row_bucket(row.id)).to_string(), holds },
            Stored {
                place: self.names(self.name_bucket(&row.key)).to_string(),
                holds: format!("field {}: the id {}", row.key, row.id),
            },
        ]
    }
}

/// The fields and values in a reply of `scan.lua`.
fn fields(mut pairs: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || codec::take(&mut pairs, 2).zip(codec::take(&mut pairs, 2)))
}
