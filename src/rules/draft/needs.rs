//! What must be loaded into a draft before its ops can run. Each question depends on the answers to
//! those before it; `store/load.rs` asks them in order.

use foldhash::HashMap;

use super::Draft;
use crate::model::{DAY_MS, Entry, EntryQuery, EventKey, Key, Marks};
use crate::rules::identity::Match;
use crate::rules::{Digest, Event, Identity, Op, Row, Tombstones};
use crate::{ExternalId, Names, Period, Time, UserId, Who};

/// How long a store remembers the arrival of an event id: a day, and an hour for clocks that disagree.
pub(crate) const EVENT_LIFE_MS: i64 = DAY_MS + DAY_MS / 24;

/// Whatever the journal holds from the day before an attempt this recent arrived within that time.
const RECENT_MS: i64 = (EVENT_LIFE_MS - DAY_MS) / 2;

impl Event {
    /// Whether its event id could be in the journal without having arrived lately.
    pub fn needs_journal(&self, now: Time) -> bool {
        self.key.is_some() && !self.is_imported && self.at < now.plus(-RECENT_MS)
    }
}

impl Op {
    fn identity(&self) -> Option<&Identity> {
        match self {
            Self::Record(event) => Some(&event.identity),
            Self::Merge(totals) => Some(&totals.identity),
            Self::Add { identity, .. } => Some(identity),
            _ => None,
        }
    }

    /// Every key whose holder could matter.
    pub(super) fn keys(&self, names: Names) -> Vec<Key> {
        match (self, self.identity()) {
            (_, Some(identity)) => {
                let of_names = identity.possible_names().into_iter().map(|name| name.key(names));
                identity.external_id.iter().map(ExternalId::key).chain(of_names).collect()
            }
            (Self::Set(who, edit), _) => {
                let name = edit.name.as_ref().map(|name| name.key(names));
                let external_id = edit.external_id.iter().flatten().map(ExternalId::key);
                who.key(names).into_iter().chain(name).chain(external_id).collect()
            }
            (Self::Erase { who, .. }, _) => Vec::from_iter(who.key(names)),
            (Self::RestoreRow(row), _) => row.keys().collect(),
            _ => Vec::new(),
        }
    }
}

impl Draft {
    /// The ids and keys that find the ops' users in the usual case, in which they exist unchanged.
    pub fn main_lookups(&self, ops: &[&Op]) -> (Vec<UserId>, Vec<Key>) {
        let (mut ids, mut keys) = (Vec::new(), Vec::new());
        for op in ops {
            match (op, op.identity()) {
                (_, Some(identity)) => match identity.id_under(self.settings.ids) {
                    Some(id) => ids.push(id),
                    None => keys.extend(identity.main_key(self.settings.names)),
                },
                (Op::Set(Who::Id(id), _) | Op::Erase { who: Who::Id(id), .. }, _) => ids.push(*id),
                (Op::RestoreRow(row), _) => ids.push(row.id),
                (Op::RestoreEntry(Entry { user, .. }) | Op::RestoreEvent(user, _), _) => {
                    ids.push(*user)
                }
                _ => {}
            }
        }
        (sorted(ids), sorted(keys))
    }

    /// The keys that remain to be looked up, given the rows found so far.
    pub fn other_lookups(&self, ops: &[&Op], asked: &[Key]) -> Vec<Key> {
        let open = ops
            .iter()
            .filter(|op| !op.identity().is_some_and(|it| it.is_unchanged_in(&self.roster)));
        let keys = open.flat_map(|op| op.keys(self.settings.names));
        let is_open =
            |key: &Key| self.roster.with_key(key).is_none() && asked.binary_search(key).is_err();
        sorted(keys.filter(is_open).collect())
    }

    pub fn load_rows(&mut self, rows: Vec<Row>) {
        rows.into_iter().for_each(|row| self.roster.load(row));
    }

    pub fn load_marks(&mut self, marks: &Marks) {
        self.roster.raise_highest_id(marks.highest_id);
        self.pruned_before = marks.pruned_before;
        self.tombstones = Tombstones::new(self.settings, marks);
    }

    pub fn tombstone_lookups(&self, ops: &[&Op]) -> Vec<Digest> {
        let against = |op: &&Op| match op {
            Op::Record(event) => self.tombstones.against(&event.identity, Some(event.at)),
            Op::Merge(totals) => self.tombstones.against(&totals.identity, totals.date()),
            _ => Vec::new(),
        };
        sorted(ops.iter().flat_map(against).collect())
    }

    pub fn event_lookups(&self, ops: &[&Op]) -> Vec<(UserId, EventKey)> {
        let lookup = |op: &&Op| match op {
            Op::Record(Event { identity, key: Some(key), .. }) => {
                Some((self.stored_row(identity)?.id, *key))
            }
            _ => None,
        };
        ops.iter().filter_map(lookup).collect()
    }

    pub fn load_events(&mut self, seen: impl IntoIterator<Item = (UserId, EventKey)>) {
        self.recent_events.extend(seen);
    }

    /// Asks for the failed attempts that could follow a late login.
    pub fn failure_queries(&self, ops: &[&Op]) -> Vec<EntryQuery> {
        let mut queries = HashMap::default();
        for op in ops {
            let (identity, at) = match op {
                Op::Record(event) if !event.failed => (&event.identity, Some(event.at)),
                Op::Merge(totals) => (&totals.identity, totals.last),
                _ => continue,
            };
            let Some((row, at)) = self.stored_row(identity).zip(at) else { continue };
            if row.needs_failures(at) {
                let (since, limit) = (row.last, row.failed as usize + ops.len());
                let query = EntryQuery::new(row.id, true, Period { since, before: None }, limit);
                queries.insert(row.id, query);
            }
        }
        queries.into_values().collect()
    }

    pub fn load_failures(&mut self, failures: impl IntoIterator<Item = Entry>) {
        for entry in failures {
            self.failures.entry(entry.user).or_default().push(entry.at);
        }
    }

    /// Asks for the entries that could hold the event id of an old attempt that is sent again.
    pub fn event_queries(&self, ops: &[&Op]) -> Vec<EntryQuery> {
        let mut times = Vec::new();
        for op in ops {
            if let Op::Record(event) = op
                && event.needs_journal(self.now)
                && let Some(row) = self.stored_row(&event.identity)
            {
                times.push((row.id, event.at));
            }
        }
        let times = sorted(times);
        let overlapping = times.chunk_by(|a, b| a.0 == b.0 && b.1 <= a.1.plus(DAY_MS));
        let queries = overlapping.flat_map(|times| {
            let ((user, first), (_, last)) = (times[0], times[times.len() - 1]);
            let period = Period { since: Some(first.plus(-DAY_MS)), before: Some(last.plus(1)) };
            [false, true].map(|failed| EntryQuery::new(user, failed, period, usize::MAX))
        });
        queries.collect()
    }

    pub fn load_journal_events(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for Entry { user, at, event, .. } in entries {
            if let Some(key) = event {
                self.journal_events.entry((user, key)).or_default().push(at);
            }
        }
    }

    fn stored_row(&self, identity: &Identity) -> Option<&Row> {
        match identity.find(&self.roster) {
            Ok(Match::Known(user, _)) => Some(self.roster.peek(user)),
            _ => None,
        }
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
