//! Reading what a round of ops depends on, and remembering it as the conditions of their writes.

use async_trait::async_trait;
use foldhash::{HashMap, HashSet};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use crate::model::{Entry, EntryQuery, EventKey, Key, Marks};
use crate::rules::{Digest, Row};
use crate::store::Upkeep;
use crate::store::load::Reader;
use crate::store::redis::Redis;
use crate::store::redis::lookup::{Fetched, Pointer};
use crate::{Result, Time, UserId};

/// What was read, byte for byte.
pub(super) struct Snapshot<'a> {
    store: &'a Redis,
    deadline: Instant,
    /// Keys that have just been found to have no pointer, and so need not be looked up again.
    free_keys: HashSet<Key>,
    /// No row or pointer is read. Storing a new user checks their id and their keys anyway.
    expects_nobody: bool,
    pub highest_id: UserId,
    pointers: HashMap<Key, Vec<u8>>,
    rows: HashMap<UserId, Fetched>,
}

impl<'a> Snapshot<'a> {
    pub fn new(
        store: &'a Redis,
        free_keys: HashSet<Key>,
        expects_nobody: bool,
        deadline: Instant,
    ) -> Self {
        let (pointers, rows) = Default::default();
        Self { store, deadline, free_keys, expects_nobody, highest_id: 0, pointers, rows }
    }

    /// Empty if there was no row.
    pub fn bytes(&self, id: UserId) -> &[u8] {
        self.rows.get(&id).map_or(&[], |row| &row.bytes)
    }

    pub fn trail(&self, id: UserId) -> &[u8] {
        let decoded = self.rows.get(&id).and_then(|row| row.decode(id).ok().flatten());
        decoded.map_or(&[], |(_, trail)| trail)
    }

    /// Empty if the key had no pointer.
    pub fn pointer(&self, key: &Key) -> &[u8] {
        self.pointers.get(key).map_or(&[], Vec::as_slice)
    }

    /// The pointer of a key that no row has, if a row could still take the key through it.
    pub fn pending_claim(&self, key: &Key) -> Option<Pointer> {
        Pointer::parse(self.pointer(key)).filter(|pointer| {
            self.rows.get(&pointer.id).is_some_and(|row| row.epoch <= pointer.epoch)
        })
    }
}

#[async_trait]
impl Reader for Snapshot<'_> {
    async fn rows(&mut self, ids: &[UserId], keys: &[Key]) -> Result<Vec<Row>> {
        if self.expects_nobody {
            return Ok(Vec::new());
        }
        let keys: Vec<_> =
            keys.iter().filter(|key| !self.free_keys.contains(key)).cloned().collect();
        let values = self.store.pointers(&keys, self.deadline).await?;
        let pointers: Vec<_> =
            keys.into_iter().zip(values).filter_map(|(key, it)| Some((key, it?))).collect();
        let target = |value: &[u8]| Pointer::parse(value).map(|pointer| pointer.id);

        let mut ids: Vec<_> =
            ids.iter().copied().chain(pointers.iter().filter_map(|it| target(&it.1))).collect();
        ids.sort_unstable();
        ids.dedup();
        let (mut rows, mut changed) = (Vec::new(), HashSet::default());
        for (&id, fetched) in ids.iter().zip(self.store.fetch(&ids, self.deadline).await?) {
            if self.rows.get(&id).is_some_and(|earlier| earlier.bytes != fetched.bytes) {
                changed.insert(id);
            } else {
                rows.extend(fetched.row(id)?);
                self.rows.insert(id, fetched);
            }
        }
        // The draft has an older form of these rows, which may lack the key. Expecting no pointer
        // makes sure that nobody takes the key from them.
        let is_usable =
            |(_, value): &(Key, Vec<u8>)| target(value).is_none_or(|id| !changed.contains(&id));
        self.pointers.extend(pointers.into_iter().filter(is_usable));
        Ok(rows)
    }

    async fn marks(&mut self) -> Result<Marks> {
        let marks = self.store.read_meta(self.deadline).await?.marks();
        self.highest_id = marks.highest_id;
        Ok(marks)
    }

    async fn tombstones(&mut self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>> {
        self.store.tombstones(digests).await
    }

    async fn events(&mut self, events: &[(UserId, EventKey)]) -> Result<Vec<(UserId, EventKey)>> {
        self.store.find_events(events, self.deadline).await
    }

    async fn entries(&mut self, queries: &[EntryQuery]) -> Result<Vec<Entry>> {
        let answers =
            queries.iter().map(|&query| self.store.follow_trail(self.trail(query.user), query));
        let answers = try_join_all(Vec::from_iter(answers)).await?;
        Ok(answers.into_iter().flatten().map(|numbered| numbered.entry).collect())
    }
}
