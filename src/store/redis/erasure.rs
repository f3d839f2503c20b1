//! What is left to remove once a user's row and attempts have gone, and the notes that say whose it is.

use std::collections::BTreeSet;

use bytes::Buf;
use foldhash::HashSet;

use super::Redis;
use super::connection::{NO_ARGUMENTS, Request};
use super::cursor::{self, Scan};
use crate::model::EntryQuery;
use crate::rules::Row;
use crate::store::{Erasure, Journal};
use crate::{Error, Period, Result, UserId};

/// The start of a note. `commit.lua` adds the sequence number.
pub(super) fn note(row: &Row) -> Vec<u8> {
    Erasure::keys_of(row).map(u32::to_be_bytes).concat()
}

fn read_note(id: &[u8], mut note: &[u8]) -> Option<Erasure> {
    let keys = [note.try_get_u32().ok()?, note.try_get_u32().ok()?];
    Some(Erasure { id: cursor::number(id)?, keys, sequence: note.try_get_uint(6).ok()? })
}

impl Redis {
    pub(super) async fn unfinished_erasures(&self) -> Result<Vec<Erasure>> {
        let lengths =
            self.on_each_shard(|shard| Request::on("HLEN", &shard.erasures, &NO_ARGUMENTS));
        let (lengths, mut erasures) = (self.server.read_all::<u64>(&lengths).await?, Vec::new());
        for (shard, _) in self.shards().iter().zip(lengths).filter(|(_, length)| *length > 0) {
            let unreadable = || Error::damaged(format!("{} is unreadable", shard.erasures));
            for (id, note) in Scan::pairs("HSCAN", &shard.erasures).all(&self.server).await? {
                erasures.push(read_note(&id, &note).ok_or_else(unreadable)?);
            }
        }
        Ok(erasures)
    }

    pub(super) async fn finish(&self, erasures: &[Erasure]) -> Result<()> {
        let ids: Vec<_> = erasures.iter().map(|erasure| erasure.id).collect();
        let is_erased: HashSet<_> = ids.iter().copied().collect();
        let mut events = HashSet::default();
        for shard in BTreeSet::from_iter(ids.iter().map(|&id| self.layout.shard_of_user(id))) {
            events.extend(self.arrived_events(shard, |user| is_erased.contains(&user)).await?);
        }
        // A new user may have one of the ids by now. Any of their event ids that have just been found
        // are in their attempts too, and stay.
        let mut returned = Vec::<UserId>::new();
        for some in ids.chunks(cursor::STEP) {
            returned.extend(self.existing_rows(some).await?.iter().map(|row| row.id));
        }
        for (&id, failed) in returned.iter().flat_map(|id| [(id, false), (id, true)]) {
            let query = EntryQuery::new(id, failed, Period::default(), usize::MAX);
            for key in self.entries_of(query).await?.iter().filter_map(|it| it.entry.event) {
                events.remove(&(id, key));
            }
        }
        self.remove_events(events).await?;
        self.layout.remove_leftovers(self, &ids, &returned).await?;
        let forget = |&id: &UserId| {
            Request::on("HDEL", &self.shards()[self.layout.shard_of_user(id)].erasures, id)
        };
        self.write_in_steps(ids.iter().map(forget).collect()).await
    }
}
