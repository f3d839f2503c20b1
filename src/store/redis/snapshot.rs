//! Reading what a round of ops depends on.

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use super::Redis;
use super::connection::Request;
use super::ledger::event_member;
use super::lookup::{Fetched, Pointer};
use crate::model::NameKey;
use crate::rules::{Draft, Op, Tally};
use crate::{Result, UserId};

/// What was read, byte for byte: the conditions on which the round's changes are stored.
pub(super) struct Snapshot {
    pub highest_id: UserId,
    owners: HashMap<NameKey, Vec<u8>>,
    rows: HashMap<UserId, Fetched>,
}

impl Snapshot {
    /// Empty if there was no row.
    pub fn bytes(&self, id: UserId) -> &[u8] {
        self.rows.get(&id).and_then(|row| row.bytes.as_deref()).unwrap_or_default()
    }

    /// Empty if the name had no key.
    pub fn owner(&self, name: &str) -> &[u8] {
        self.owners.get(name).map_or(&[], Vec::as_slice)
    }

    /// The pointer of a name that no row has, if a row could still take the name through it.
    pub fn pending_claim(&self, name: &str) -> Option<Pointer> {
        Pointer::parse(self.owner(name)).filter(|pointer| {
            self.rows.get(&pointer.id).is_some_and(|row| row.epoch <= pointer.epoch)
        })
    }
}

impl Redis {
    /// With `hopeful`, a row that is expected to be new is not looked for. Storing it checks both its
    /// id and its name, so a load into an empty table reads nothing.
    pub(super) async fn snapshot(
        &self,
        ops: &[&Op],
        unowned: &HashSet<NameKey>,
        hopeful: bool,
        deadline: Instant,
    ) -> Result<(Snapshot, Draft)> {
        let highest = [Request::on("HGET", &self.meta, "highest_id")];
        let highest_id =
            self.server.read_by::<Option<UserId>>(&highest, deadline).await.remove(0)?.unwrap_or(0);
        let is_new = |op: &Op| {
            hopeful
                && matches!(
                    op,
                    Op::Merge(Tally { is_new: true, name: Some(_), .. }) | Op::Restore(_)
                )
        };
        let needs: Vec<_> =
            ops.iter().filter(|op| !is_new(op)).map(|op| op.needs(&self.settings)).collect();

        let names: HashSet<_> =
            needs.iter().flat_map(|needs| needs.names.iter().flatten().cloned()).collect();
        let names: Vec<_> = names.into_iter().filter(|name| !unowned.contains(name)).collect();
        let found = self.owners(&names, deadline).await?;
        let owners: HashMap<_, _> =
            names.into_iter().zip(found).filter_map(|(name, owner)| Some((name, owner?))).collect();

        let pointed_at = owners.values().filter_map(|owner| Some(Pointer::parse(owner)?.id));
        let mut ids: Vec<_> = needs.iter().filter_map(|needs| needs.id).chain(pointed_at).collect();
        ids.sort_unstable();
        ids.dedup();
        let rows = self.fetch(&ids, deadline).await?;
        let mut draft = Draft::new(self.settings, highest_id);
        for (&id, fetched) in ids.iter().zip(&rows) {
            fetched.row(id)?.into_iter().for_each(|row| draft.load(row));
        }

        // After the rows: an event that arrives from now on changes its row too, and so is noticed.
        let events: Vec<_> =
            needs.iter().filter_map(|needs| draft.user_for(needs).zip(needs.event)).collect();
        let ask = |(user, key): &(UserId, _)| {
            Request::on(
                "ZSCORE",
                &self.keys.shards()[self.keys.shard_of_user(*user)].events,
                event_member(*user, key),
            )
        };
        let seen = self
            .server
            .read_by::<Option<f64>>(&events.iter().map(ask).collect::<Vec<_>>(), deadline)
            .await;
        for ((user, key), seen) in events.into_iter().zip(seen) {
            seen?.into_iter().for_each(|_| draft.load_event(user, key));
        }
        Ok((Snapshot { highest_id, owners, rows: ids.into_iter().zip(rows).collect() }, draft))
    }
}
