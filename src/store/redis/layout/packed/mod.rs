//! The packed layout: rows and pointers as fields of small hashes, spread over shards.
//!
//! A sorted set costs about 100 bytes a member, more than a whole row. So each shard keeps only its
//! leaders in order, and a histogram from which ranks and counts are read; deeper pages scan.

mod check;
mod histogram;
mod keys;
mod scan;

use async_trait::async_trait;
use foldhash::HashSet;
use keys::{Active, LONGEST_IN_BUCKET};
pub(in crate::store) use keys::{DEFAULT_CAPACITY, MAX_CAPACITY, Packed, Shape};

use super::{Layout, List, RowsByKey};
use crate::model::{Key, Order};
use crate::rules::Row;
use crate::store::Bookmark;
use crate::store::redis::check::Auditor;
use crate::store::redis::connection::Request;
use crate::store::redis::keys::Shard;
use crate::store::redis::lookup::Pointer;
use crate::store::redis::script::{Call, PACKED, RECORD_BY_KEY, Script, Scripts, Texts};
use crate::store::redis::{Redis, codec, cursor};
use crate::{Result, Stored, Time, UserId};

/// How many leaders the whole table keeps in order, by last login and by count.
const LEADERS: [usize; 2] = [2048, 10_240];
const FEWEST_LEADERS_A_SHARD: usize = 256;

#[async_trait]
impl Layout for Packed {
    fn shards(&self) -> &[Shard] {
        &self.shards
    }

    fn scripts(&self) -> &'static Scripts {
        &PACKED
    }

    fn shard_of_user(&self, id: UserId) -> usize {
        self.shard_of(self.row_bucket(id))
    }

    fn shard_of_pointer(&self, key: &Key) -> usize {
        self.shard_of(self.pointer_bucket(key))
    }

    fn pointer_key(&self, key: &Key) -> String {
        self.bucket(keys::POINTERS, self.pointer_bucket(key)).to_string()
    }

    fn read_pointer(&self, key: &Key) -> Request {
        Request::on("HGET", &self.pointer_key(key), key.as_str())
    }

    fn declare_rows(&self, call: &mut Call, ids: &[UserId]) {
        match &self.active {
            Some(active) => call.key(&active.rows).key(&active.pointers).arg(LONGEST_IN_BUCKET),
            None => call.arg(""),
        };
        ids.iter().for_each(|&id| _ = call.key(self.rows(self.row_bucket(id))));
        call.texts(&Texts::spelling(ids));
    }

    fn declare_index(&self, call: &mut Call, shard: usize) {
        let prefix = &self.shards[shard].prefix;
        keys::INDEX.iter().for_each(|part| _ = call.key(format_args!("{prefix}{part}")));
        keys::INDEX.iter().for_each(|part| _ = call.key(format_args!("{prefix}next:{part}")));
        call.arg(&LEADERS.map(|leaders| (leaders / self.shards.len()).max(FEWEST_LEADERS_A_SHARD)));
    }

    fn by_key(&self) -> Option<&dyn RowsByKey> {
        self.active.as_ref().map(|active| active as _)
    }

    fn list(&self, shard: usize, order: Order) -> Option<List> {
        let (set, floor) = match order {
            Order::Recent => (keys::RECENT, "recent_floor"),
            Order::Top => (keys::TOP, "top_floor"),
            Order::Idle => return None,
        };
        let floor = Some((self.index(shard, keys::HISTOGRAM), floor));
        Some(List { key: self.index(shard, set), floor })
    }

    async fn scan(&self, store: &Redis, from: Bookmark) -> Result<(Vec<Row>, Option<Bookmark>)> {
        scan::rows(self, store, from).await
    }

    async fn scan_ids(
        &self,
        store: &Redis,
        from: Bookmark,
    ) -> Result<(Vec<UserId>, Option<Bookmark>)> {
        scan::ids(self, store, from).await
    }

    async fn user_count(&self, store: &Redis) -> Result<u64> {
        let request = |shard| Request::on("HGET", &self.index(shard, keys::HISTOGRAM), "users");
        let requests: Vec<_> = (0..self.shards.len()).map(request).collect();
        let users = store.server.read_all::<Option<i64>>(&requests).await?;
        Ok(users.into_iter().flatten().sum::<i64>().max(0).cast_unsigned())
    }

    async fn users_above(&self, store: &Redis, counts: &[u64]) -> Result<Vec<u64>> {
        let histograms = histogram::read_all(self, store).await?;
        Ok(counts
            .iter()
            .map(|&count| histograms.iter().map(|it| it.users_above(count)).sum())
            .collect())
    }

    async fn users_since(&self, store: &Redis, times: &[Time]) -> Result<Option<Vec<u64>>> {
        let histograms = histogram::read_all(self, store).await?;
        let since =
            |&time: &Time| histograms.iter().map(|it| it.users_since(time)).sum::<Option<u64>>();
        Ok(times.iter().map(since).collect())
    }

    fn describe(&self, row: &Row) -> Vec<Stored> {
        let bucket = self.rows(self.row_bucket(row.id)).to_string();
        let place = match &self.active {
            Some(active) => format!("{bucket}, or {} once the user is active", active.rows),
            None => bucket,
        };
        let length = codec::encode(row, false).len();
        let pointers = row.keys().map(|key| Stored {
            place: self.pointer_key(&key),
            holds: format!("for {key}: the id {}", row.id),
        });
        let holds = format!("field {}: the row in {length} bytes, and its latest attempts", row.id);
        [Stored { place, holds }].into_iter().chain(pointers).collect()
    }

    /// On Cluster a client that died can have left the pointer of an earlier name, or a claim.
    async fn remove_leftovers(&self, store: &Redis, erased: &[UserId], _: &[UserId]) -> Result<()> {
        if store.is_local() {
            return Ok(());
        }
        let ids: HashSet<_> = erased.iter().collect();
        let is_theirs =
            |pointer: &[u8]| Pointer::parse(pointer).is_some_and(|it| ids.contains(&it.id));
        for some in scan::keys(self, store, is_theirs).await?.chunks(cursor::STEP) {
            store.release(some).await?;
        }
        Ok(())
    }

    async fn check(&self, auditor: &mut Auditor<'_>) -> Result<()> {
        check::run(auditor, self).await
    }

    fn has_private_key(&self, name: &str) -> bool {
        keys::is_private(name)
    }
}

impl RowsByKey for Active {
    fn record_script(&self) -> &'static Script {
        &RECORD_BY_KEY
    }

    fn declare_rows(&self, call: &mut Call, keys: &[&Key]) {
        let mut texts = Texts::default();
        keys.iter().for_each(|key| texts.push(key.as_str()));
        call.key(&self.rows).key(&self.pointers).texts(&texts);
    }
}
