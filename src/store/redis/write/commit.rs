//! The long way, which every write can take: read, apply the rules, and store if nothing has changed
//! in between. Those whose user did change go round again.

use std::{collections::VecDeque, time::Duration};

use bytes::BufMut;
use foldhash::{HashMap, HashSet};
use tokio::time::{Instant, sleep};

use super::snapshot::Snapshot;
use crate::model::{Key, Marks};
use crate::rules::{Change, Op, Outcome, Totals};
use crate::store::redis::connection::{Request, Writer};
use crate::store::redis::journal::Appendix;
use crate::store::redis::lookup::{CALL_ITEMS, Group};
use crate::store::redis::{Redis, codec, erasure};
use crate::store::{Upkeep, load};
use crate::{Error, ErrorKind, Fate, Result, UserId};

/// The most ops in one round. All may be one user's and so share a call, in which Lua can handle 8,000
/// values at once, at up to six for an attempt.
const ROUND_OPS: usize = 4 * CALL_ITEMS;

/// A call is cut off at about this many keys and arguments: some hosts allow only 3,999.
const CALL_WEIGHT: usize = 6 * CALL_ITEMS;

/// For each change that was not stored: `None` if it can be tried again, or else why not.
pub(super) type Setbacks = HashMap<UserId, Option<Error>>;

impl Redis {
    /// `free_keys` have just been found to have no pointer, so the first round need not look them up.
    pub(super) async fn commit(
        &self,
        ops: &[&Op],
        mut free_keys: HashSet<Key>,
        deadline: Instant,
    ) -> Vec<Result<Outcome>> {
        let mut writer = self.server.writer();
        let mut outcomes: Vec<_> = ops.iter().map(|_| None).collect();
        let mut waiting: VecDeque<_> = (0..ops.len()).collect();
        let (mut round_ops, mut retries) = (ROUND_OPS, 0);
        while !waiting.is_empty() && Instant::now() < deadline {
            let places: Vec<_> = waiting.drain(..round_ops.min(waiting.len())).collect();
            let some: Vec<_> = places.iter().map(|&place| ops[place]).collect();
            let free_keys = std::mem::take(&mut free_keys);
            let mut settled =
                match self.round(&mut writer, &some, free_keys, retries, deadline).await {
                    Ok(settled) => settled,
                    // Narrow it down, so that a damaged key fails only the op that needs it.
                    Err(error) if error.kind() == ErrorKind::Damaged && places.len() > 1 => {
                        round_ops = places.len() / 2;
                        places.iter().rev().for_each(|&place| waiting.push_front(place));
                        continue;
                    }
                    Err(error) => vec![Some(Err(error)); places.len()],
                };
            let contended = settled.iter().any(Option::is_none);
            // A draft that stopped early was mostly loaded in vain, and so may the next be.
            round_ops = ROUND_OPS.min(2 * settled.len());
            settled.resize(places.len(), None);
            for (&place, outcome) in places.iter().zip(settled).rev() {
                outcomes[place] = outcome.or_else(|| {
                    waiting.push_front(place);
                    None
                });
            }
            retries = if contended { retries + 1 } else { 0 };
            if retries > 2 {
                sleep(Duration::from_micros(fastrand::u64(..500 << retries.min(6)))).await;
            }
        }
        self.server.put_back(writer);
        let gave_up = || {
            Err(Error::unavailable(
                "other writers kept changing this user; try again, and if that fails run `loginbook check`",
            ))
        };
        outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(gave_up)).collect()
    }

    /// Gives `None` for an op that met contention, and nothing for those that it did not come to.
    /// An error means that no row was written.
    async fn round(
        &self,
        writer: &mut Writer,
        ops: &[&Op],
        free_keys: HashSet<Key>,
        retries: u32,
        deadline: Instant,
    ) -> Result<Vec<Option<Result<Outcome>>>> {
        let is_new =
            |op: &&Op| matches!(op, Op::Merge(Totals { is_new: true, .. }) | Op::RestoreRow(_));
        let expects_nobody = retries == 0 && ops.iter().all(is_new);
        let mut snapshot = Snapshot::new(self, free_keys, expects_nobody, deadline);
        let mut draft = load::draft(&mut snapshot, self.settings, ops).await?;
        let outcomes = draft.run(ops);
        let changes = draft.into_changes();
        self.prepare(&changes).await.map_err(Error::before_any_write)?;

        let (mut setbacks, mut epochs) = (Setbacks::default(), Vec::new());
        if !self.is_local() {
            epochs = self
                .claim(writer, &changes, &snapshot, retries, &mut setbacks, deadline)
                .await
                .map_err(Error::before_any_write)?;
        }
        let groups = self.group_changes(&changes, &setbacks);
        let call =
            |(turn, group)| self.commit_call(writer, turn, group, &changes, &snapshot, &epochs);
        let requests: Vec<_> = groups.iter().enumerate().map(call).collect();
        for (group, reply) in
            groups.iter().zip(self.server.write_by::<Vec<u8>>(writer, &requests, deadline).await)
        {
            for (i, &place) in group.places.iter().enumerate() {
                match &reply {
                    Ok(verdicts) if verdicts.get(i) == Some(&b'1') => None,
                    Ok(_) => setbacks.insert(changes[place].id, None),
                    // The next round reads everything first, and so finds whose key it is.
                    Err(error)
                        if expects_nobody
                            && (error.kind(), error.fate())
                                == (ErrorKind::Damaged, Fate::NotRecorded) =>
                    {
                        setbacks.insert(changes[place].id, None)
                    }
                    Err(error) => setbacks.insert(changes[place].id, Some(error.clone())),
                };
            }
        }
        let renamed =
            changes.iter().filter(|change| !self.is_local() && change.erased_at.is_none());
        // The rename has happened. A pointer that stays behind is dead, and `check --repair` sweeps it.
        let _ = self.release(&Vec::from_iter(renamed.flat_map(Change::keys_freed))).await;

        // An op that found nobody may have been wrong about that, if some other op has to go again.
        let any_again = setbacks.values().any(Option::is_none);
        let settle =
            |(subject, outcome): (Option<UserId>, _)| match subject.map(|id| setbacks.get(&id)) {
                Some(Some(setback)) => setback.clone().map(Err),
                None if any_again => None,
                _ => Some(outcome),
            };
        Ok(outcomes.into_iter().map(settle).collect())
    }

    /// Writes what must be in place before the rows change, and does no harm if they then do not.
    async fn prepare(&self, changes: &[Change]) -> Result<()> {
        let columns = Change::new_columns(changes);
        if !columns.is_empty() {
            self.advance(Marks { columns, ..Marks::default() }).await?;
        }
        let (mut left, mut lifted) = (Vec::new(), Vec::new());
        for Change { erased_at, tombstones, .. } in changes {
            match erased_at {
                Some(at) => left.extend(tombstones.iter().map(|&digest| (digest, *at))),
                None => lifted.extend(tombstones),
            }
        }
        self.restore_tombstones(&left).await?;
        self.lift_tombstones(&lifted).await
    }

    fn group_changes(&self, changes: &[Change], setbacks: &Setbacks) -> Vec<Group> {
        let mut groups = Vec::<Group>::new();
        let mut open = HashMap::<usize, (usize, usize)>::default();
        for (place, change) in
            changes.iter().enumerate().filter(|(_, change)| !setbacks.contains_key(&change.id))
        {
            let columns = change
                .before
                .iter()
                .chain(&change.after)
                .map(|row| row.columns.len())
                .sum::<usize>();
            let weight = 8 + columns + 2 * change.entries.len();
            let shard = self.layout.shard_of_user(change.id);
            match open.get_mut(&shard).filter(|(_, load)| load + weight <= CALL_WEIGHT) {
                Some((group, load)) => {
                    groups[*group].places.push(place);
                    *load += weight;
                }
                None => {
                    open.insert(shard, (groups.len(), weight));
                    groups.push(Group { shard, places: vec![place] });
                }
            }
        }
        groups
    }

    fn commit_call(
        &self,
        writer: &Writer,
        turn: usize,
        group: &Group,
        changes: &[Change],
        snapshot: &Snapshot,
        epochs: &[u64],
    ) -> Request {
        let members = || group.places.iter().map(|&place| &changes[place]);
        let (mut appendix, mut packed, mut keys) = (Appendix::default(), Vec::new(), Vec::new());
        let (epoch, mut only_removes) = (epochs.get(group.shard).map(u64::to_string), true);
        for change in members() {
            let (before, trail) = (snapshot.bytes(change.id), snapshot.trail(change.id));
            let has_trail =
                change.after.is_some() && !(trail.is_empty() && change.entries.is_empty());
            let after =
                change.after.as_ref().map(|row| codec::encode(row, has_trail)).unwrap_or_default();
            let trail = if has_trail { trail } else { &[] };
            only_removes &= after.len() + trail.len() < before.len() && change.entries.is_empty();
            let erased = change.before.as_ref().filter(|_| change.erased_at.is_some());
            let (taken, freed) =
                (Vec::from_iter(change.keys_taken()), Vec::from_iter(change.keys_freed()));
            let cells = self.layout.changed_cells(change);

            packed.put_u8(change.assigned.into());
            codec::put(&mut packed, 4, before);
            codec::put(&mut packed, 4, after);
            codec::put(&mut packed, 2, trail);
            codec::put(&mut packed, 1, erased.map(erasure::note).unwrap_or_default());
            packed.extend([taken.len(), freed.len(), cells.len()].map(|count| count as u8));
            packed.put_u32(change.events.len() as u32);
            packed.put_u32(change.entries.len() as u32);
            for key in &taken {
                codec::put(&mut packed, 2, key.as_str());
                codec::put(
                    &mut packed,
                    4,
                    epoch.as_ref().map_or(snapshot.pointer(key), String::as_bytes),
                );
            }
            freed.iter().for_each(|key| codec::put(&mut packed, 2, key.as_str()));
            cells.iter().for_each(|(_, value)| codec::put(&mut packed, 2, value));
            change.events.iter().for_each(|&key| packed.put_u64(key));
            change.entries.iter().for_each(|entry| appendix.put_attempt(&mut packed, entry));

            let pointers = taken.iter().chain(&freed).filter(|_| self.is_local());
            keys.extend(pointers.map(|key| self.layout.pointer_key(key)));
            keys.extend(cells.into_iter().map(|(key, _)| key));
        }

        let scripts = self.layout.scripts();
        let script = if only_removes { &scripts.commit_removals } else { &scripts.commit };
        let mut call = self.begin(script, group.shard, writer, turn, &appendix);
        self.layout.declare_rows(&mut call, &Vec::from_iter(members().map(|change| change.id)));
        self.layout.declare_index(&mut call, group.shard);
        call.key(&self.shards()[group.shard].erasures);
        if self.is_local() {
            call.key(&self.meta);
        }
        keys.iter().for_each(|key| _ = call.key(key));
        call.arg(if self.is_local() { "local" } else { "cluster" }).arg(packed).finish()
    }
}
