//! Reading the buckets one after another, with plain commands: through a script, every row would be
//! copied and hashed on the way.

use super::Packed;
use super::keys::{HISTOGRAM, POINTERS, ROWS};
use crate::model::Key;
use crate::rules::Row;
use crate::store::Bookmark;
use crate::store::redis::connection::{NO_ARGUMENTS, Request};
use crate::store::redis::lookup::CALL_ITEMS;
use crate::store::redis::{Redis, codec, cursor};
use crate::{Error, Result, UserId};

/// A step reads as many buckets as are likely to have this many users, up to a limit.
const USERS_A_STEP: u64 = 4000;
const MOST_BUCKETS_A_STEP: u64 = 512;

/// For a shard without a histogram, which may be empty, or full and under repair.
const BUCKETS_A_BLIND_STEP: u64 = 32;

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

/// A bookmark is a bucket; shards are read one after another.
pub(super) async fn rows(
    keys: &Packed,
    store: &Redis,
    from: Bookmark,
) -> Result<(Vec<Row>, Option<Bookmark>)> {
    let (fields, next) = read_buckets(keys, store, ROWS, from).await?;
    let (mut rows, mut active_ids) = (Vec::with_capacity(fields.len()), Vec::new());
    for (id, bytes) in fields {
        match read_id(&id)? {
            id if bytes.is_empty() => active_ids.push(id),
            id => rows.push(codec::decode(id, &bytes)?.0),
        }
    }
    if let Some(active) = &keys.active {
        let request = |ids| Request::on("HMGET", &active.rows, ids);
        let requests: Vec<_> = active_ids.chunks(CALL_ITEMS).map(request).collect();
        let found = store.server.read_all::<Vec<Option<Vec<u8>>>>(&requests).await?;
        // A row that is missing has been erased just now.
        for (id, bytes) in active_ids.into_iter().zip(found.into_iter().flatten()) {
            rows.extend(bytes.map(|bytes| codec::decode(id, &bytes).map(|it| it.0)).transpose()?);
        }
    }
    Ok((rows, next))
}

pub(super) async fn ids(
    keys: &Packed,
    store: &Redis,
    from: Bookmark,
) -> Result<(Vec<UserId>, Option<Bookmark>)> {
    let (fields, next) = read_buckets(keys, store, ROWS, from).await?;
    Ok((fields.iter().map(|(id, _)| read_id(id)).collect::<Result<_>>()?, next))
}

/// The names and external ids whose pointers `wanted` picks.
pub(super) async fn keys(
    keys: &Packed,
    store: &Redis,
    wanted: impl Fn(&[u8]) -> bool,
) -> Result<Vec<Key>> {
    let (mut found, mut from) = (Vec::new(), Some(Bookmark::default()));
    while let Some(bucket) = from {
        let fields;
        (fields, from) = read_buckets(keys, store, POINTERS, bucket).await?;
        let picked = fields.iter().filter(|(_, pointer)| wanted(pointer));
        found.extend(picked.filter_map(|(key, _)| str::from_utf8(key).ok().map(Key::new)));
    }
    Ok(found)
}

/// The fields of some of a shard's buckets, and the bucket to go on from.
async fn read_buckets(
    keys: &Packed,
    store: &Redis,
    kind: &'static str,
    from: Bookmark,
) -> Result<(Fields, Option<Bookmark>)> {
    let (from, shard) = (from.at, keys.shard_of(from.at));
    let users = Request::on("HGET", &keys.index(shard, HISTOGRAM), "users");
    let users = store.server.read::<Option<Vec<u8>>>(users).await?;
    let buckets_a_shard = keys.buckets / keys.shards.len() as u64;
    let step = match users.and_then(|users| cursor::number::<u64>(&users)) {
        Some(users @ 1..) => (USERS_A_STEP * buckets_a_shard / users).clamp(1, MOST_BUCKETS_A_STEP),
        _ => BUCKETS_A_BLIND_STEP,
    } as usize;

    let read =
        |bucket| Request::on("HGETALL", &keys.bucket(kind, bucket).to_string(), &NO_ARGUMENTS);
    let requests: Vec<_> = keys.buckets_of(shard, from).take(step).map(read).collect();
    let fields = store.server.read_all::<Fields>(&requests).await?;
    store.confirm(shard).await?;
    let next_shard = (shard + 1 < keys.shards.len()).then_some(shard as u64 + 1);
    let next = keys.buckets_of(shard, from).nth(step).or(next_shard);
    Ok((fields.into_iter().flatten().collect(), next.map(Bookmark::at)))
}

fn read_id(field: &[u8]) -> Result<UserId> {
    cursor::number(field)
        .ok_or_else(|| Error::damaged("a bucket of rows has a field that is no id"))
}
