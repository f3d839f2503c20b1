//! What is left to remove once a user's row has gone, and the notes that say whose it is.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut};
use foldhash::{HashMap, HashSet};

use super::connection::{NO_ARGUMENTS, Request};
use super::cursor::{self, STEP, Scan};
use super::ledger::event_member;
use super::lookup::Pointer;
use super::{Keys, Redis, script::FORGET};
use crate::rules::codec;
use crate::store::{Erasure, SeenEvent};
use crate::{Error, Result, Time, UserId};

pub(super) fn note(name_digest: u32, at: Time) -> Vec<u8> {
    let mut note = Vec::new();
    codec::put_time(&mut note, Some(at));
    note.put_u32(name_digest);
    note
}

impl Redis {
    pub(super) async fn unfinished_erasures(&self) -> Result<Vec<Erasure>> {
        let erasure = |[id, note]: &[Vec<u8>; 2]| {
            let mut note = note.as_slice();
            let (at, name_digest) = (codec::take_time(&mut note)??, note.try_get_u32().ok()?);
            Some(Erasure { id: cursor::number(id)?, name_digest, at, id_reused: false })
        };
        let lengths =
            self.on_each_shard(|shard| Request::on("HLEN", &shard.erasures, &NO_ARGUMENTS));
        let (lengths, mut erasures) = (self.server.read_all::<u64>(&lengths).await?, Vec::new());
        for (shard, _) in self.keys.shards().iter().zip(lengths).filter(|(_, length)| *length > 0) {
            let mut scan = Scan::pairs("HSCAN", &shard.erasures);
            while let Some(pairs) = scan.next(&self.server).await? {
                let found = pairs.as_chunks().0.iter().map(erasure).collect::<Option<Vec<_>>>();
                erasures.extend(
                    found.ok_or_else(|| {
                        Error::damaged(format!("{} is unreadable", shard.erasures))
                    })?,
                );
            }
        }
        self.note_reuse(&mut erasures).await?;
        Ok(erasures)
    }

    async fn note_reuse(&self, erasures: &mut [Erasure]) -> Result<()> {
        for some in erasures.chunks_mut(STEP) {
            let ids: Vec<_> = some.iter().map(|erasure| erasure.id).collect();
            let rows = self.fetch(&ids, self.server.deadline()).await?;
            some.iter_mut()
                .zip(rows)
                .for_each(|(erasure, row)| erasure.id_reused = row.bytes.is_some());
        }
        Ok(())
    }

    pub(super) async fn finish(&self, mut erasures: Vec<Erasure>) -> Result<()> {
        let ids: HashSet<_> = erasures.iter().map(|erasure| erasure.id).collect();
        let shards: BTreeSet<_> = ids.iter().map(|&id| self.keys.shard_of_user(id)).collect();
        let mut events = Vec::new();
        for shard in shards {
            events.extend(
                self.events_of(&self.keys.shards()[shard], |event| ids.contains(&event.user))
                    .await?,
            );
        }
        // After the events were read: any that a returning user added are then known to be theirs.
        self.note_reuse(&mut erasures).await?;
        self.remove_events(events, &erasures).await?;
        match &self.keys {
            Keys::Classic(keys) => keys.remove_strays(self, &erasures).await?,
            Keys::Packed(_) if self.is_local() => {}
            // Not only the last name: a client that died can have left an earlier one, or a claim.
            Keys::Packed(keys) => {
                let is_theirs = |pointer: &[u8]| {
                    Pointer::parse(pointer).is_some_and(|pointer| ids.contains(&pointer.id))
                };
                for some in keys.all_names(self, is_theirs).await?.chunks(STEP) {
                    self.release(some).await?;
                }
            }
        }
        let forget = |erasure: &Erasure| {
            let shard = self.keys.shard_of_user(erasure.id);
            let mut call = self.call(&FORGET, shard);
            call.key(&self.keys.shards()[shard].erasures)
                .arg(erasure.id)
                .arg(note(erasure.name_digest, erasure.at))
                .finish()
        };
        self.write_in_steps(erasures.iter().map(forget).collect()).await
    }

    async fn remove_events(&self, events: Vec<SeenEvent>, erasures: &[Erasure]) -> Result<()> {
        let by_id: HashMap<UserId, _> =
            erasures.iter().map(|erasure| (erasure.id, erasure)).collect();
        let remove = |event: &SeenEvent| {
            let shard = &self.keys.shards()[self.keys.shard_of_user(event.user)];
            Request::on("ZREM", &shard.events, event_member(event.user, &event.key))
        };
        let theirs: Vec<_> = events
            .iter()
            .filter(|event| by_id[&event.user].covers(event.arrived))
            .map(remove)
            .collect();
        self.write_in_steps(theirs).await
    }

    pub(super) async fn write_in_steps(&self, requests: Vec<Request>) -> Result<()> {
        for some in requests.chunks(STEP) {
            self.server.write_all::<()>(some).await?;
        }
        Ok(())
    }
}
