//! Keeping names unique and ids fresh on Cluster, where a name's key, its row and the highest id are
//! in three slots, and a client can die between any two steps.
//!
//! Each shard has an *epoch*, which rises whenever a row in it gives up a name. To give a row a name:
//!
//! 1. raise the highest id, if the row is new;
//! 2. *claim* the name, by setting its pointer to the id and the present epoch of the row's shard;
//! 3. write the row, on condition that the epoch is still that.
//!
//! So a pointer is *live* if its row has the name; *pending* if not, but the epoch has not moved; and
//! otherwise *dead*, for ever, since no step 3 can succeed through it. Only a dead pointer is ever
//! replaced or removed. A pending one is given a moment and then *fenced*: raising the epoch kills it.
//! A client that dies leaves at worst an unused id and a pointer that the next comer fences.
//!
//! An external id is claimed in the same way as a name, and before it. Otherwise two clients that create
//! the same user could each get one of the two, and neither could go on.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::commit::Setbacks;
use super::snapshot::Snapshot;
use crate::Result;
use crate::model::Key;
use crate::rules::Change;
use crate::store::redis::Redis;
use crate::store::redis::connection::{Request, Writer};
use crate::store::redis::lookup::{Group, Pointer, group};

/// Rounds for which another client's pending claim is respected: some tens of milliseconds in all.
const ROUNDS_OF_GRACE: u32 = 7;

/// A pointer to set, or with nothing `wanted` to remove, if it still holds what is `expected`.
pub(in crate::store::redis) struct Repoint<'a> {
    pub key: &'a Key,
    pub expected: &'a [u8],
    pub wanted: Option<Pointer>,
}

impl Redis {
    /// Steps 1 and 2. Gives each shard's epoch, and adds those who must try again to `setbacks`.
    pub(super) async fn claim(
        &self,
        writer: &mut Writer,
        changes: &[Change],
        snapshot: &Snapshot<'_>,
        retries: u32,
        setbacks: &mut Setbacks,
        deadline: Instant,
    ) -> Result<Vec<u64>> {
        let mut takers: Vec<_> =
            changes.iter().filter(|it| it.keys_taken().next().is_some()).collect();
        let mut epochs = vec![0; self.shards().len()];
        if takers.is_empty() {
            return Ok(epochs);
        }
        let mut in_the_way = BTreeSet::new();
        for change in &takers {
            let claims = change.keys_taken().filter_map(|key| snapshot.pending_claim(&key));
            for rival in claims.filter(|claim| claim.id != change.id) {
                in_the_way.insert(self.layout.shard_of_user(rival.id));
                setbacks.insert(change.id, None);
            }
        }
        takers.retain(|change| !setbacks.contains_key(&change.id));
        if retries >= ROUNDS_OF_GRACE {
            self.fence(in_the_way).await?;
        }

        let highest =
            takers.iter().map(|change| change.id).max().filter(|&id| id > snapshot.highest_id);
        if let Some(highest) = highest {
            let first_assigned =
                takers.iter().filter(|change| change.assigned).map(|change| change.id).min();
            let guard = first_assigned.map(|id| ("below", "highest_id", id));
            let reserve = [self.meta_call((guard, "raise", "highest_id", highest))];
            if !self.server.write_by::<bool>(writer, &reserve, deadline).await.remove(0)? {
                setbacks.extend(takers.drain(..).map(|change| (change.id, None)));
            }
        }

        // Only the shards that are needed, since any other may be down.
        let shards: BTreeSet<_> =
            takers.iter().map(|it| self.layout.shard_of_user(it.id)).collect();
        let ask = |&shard: &usize| Request::on("HGET", &self.shards()[shard].state, "epoch");
        let found = self
            .server
            .read_by::<Option<u64>>(&Vec::from_iter(shards.iter().map(ask)), deadline)
            .await;
        for (shard, epoch) in shards.into_iter().zip(found) {
            epochs[shard] = epoch?.unwrap_or(0);
        }
        for is_external in [true, false] {
            takers.retain(|change| !setbacks.contains_key(&change.id));
            let wanted =
                takers.iter().flat_map(|change| change.keys_taken().map(|key| (change.id, key)));
            let wanted: Vec<_> =
                wanted.filter(|(_, key)| key.external_id().is_some() == is_external).collect();
            let claims = wanted.iter().map(|&(id, ref key)| {
                let pointer = Pointer { id, epoch: epochs[self.layout.shard_of_user(id)] };
                Repoint { key, expected: snapshot.pointer(key), wanted: Some(pointer) }
            });
            let held = self.repoint(&Vec::from_iter(claims), deadline).await?;
            setbacks.extend(
                wanted.iter().zip(held).filter(|(_, held)| !held).map(|((id, _), _)| (*id, None)),
            );
        }
        Ok(epochs)
    }

    pub(in crate::store::redis) async fn fence(&self, shards: BTreeSet<usize>) -> Result<()> {
        let raise =
            |shard: usize| Request::on("HINCRBY", &self.shards()[shard].state, ("epoch", 1));
        self.server
            .write_all::<()>(&shards.into_iter().map(raise).collect::<Vec<_>>())
            .await
            .map(drop)
    }

    /// Removes those of these keys' pointers that are dead. On one node, a row gives up a key and its
    /// pointer in one step, so there is nothing to do.
    pub(in crate::store::redis) async fn release(&self, keys: &[Key]) -> Result<()> {
        if self.is_local() {
            return Ok(());
        }
        let deadline = self.server.deadline();
        let values = self.pointers(keys, deadline).await?;
        let pointers = keys.iter().zip(&values);
        let pointers: Vec<_> = pointers
            .filter_map(|(key, value)| {
                Some((key, value.as_ref()?, Pointer::parse(value.as_ref()?)?))
            })
            .collect();
        let ids: Vec<_> = pointers.iter().map(|(.., pointer)| pointer.id).collect();
        let mut dead = Vec::new();
        for ((key, expected, pointer), fetched) in
            pointers.into_iter().zip(self.fetch(&ids, deadline).await?)
        {
            if fetched.epoch > pointer.epoch
                && fetched.row(pointer.id)?.is_none_or(|row| !row.has_key(key))
            {
                dead.push(Repoint { key, expected, wanted: None });
            }
        }
        self.repoint(&dead, deadline).await.map(drop)
    }

    /// Gives, for each, whether the pointer is now as wanted.
    pub(in crate::store::redis) async fn repoint(
        &self,
        repoints: &[Repoint<'_>],
        deadline: Instant,
    ) -> Result<Vec<bool>> {
        let groups = group(
            repoints.iter().map(|repoint| self.layout.shard_of_pointer(repoint.key)).enumerate(),
        );
        let (scripts, only_removes) =
            (self.layout.scripts(), repoints.iter().all(|repoint| repoint.wanted.is_none()));
        let request = |group: &Group| {
            let mut call = self
                .call(if only_removes { &scripts.unpoint } else { &scripts.point }, group.shard);
            for Repoint { key, expected, wanted } in
                group.places.iter().map(|&place| &repoints[place])
            {
                call.key(self.layout.pointer_key(key));
                call.arg(key.as_str())
                    .arg(expected)
                    .arg(wanted.map(|pointer| pointer.to_string()).unwrap_or_default());
            }
            call.finish()
        };
        let requests: Vec<_> = groups.iter().map(request).collect();
        let mut held = vec![false; repoints.len()];
        for (group, reply) in
            groups.iter().zip(self.server.write_until::<Vec<bool>>(&requests, deadline).await?)
        {
            group.places.iter().zip(reply).for_each(|(&place, reply)| held[place] = reply);
        }
        Ok(held)
    }
}
