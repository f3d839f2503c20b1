//! A batch of writes, worked out in memory.
//!
//! `needs` says what must be loaded first, `roster` keeps the users and their keys, and this file
//! has what each op does.

mod needs;
mod roster;

use foldhash::{HashMap, HashSet};
pub(crate) use needs::EVENT_LIFE_MS;
use roster::Roster;

use super::identity::Match;
use super::{Change, Event, Identity, Op, Outcome, Row, Tombstones, Totals};
use crate::model::{DAY_MS, Entry, EventKey, Marks};
use crate::{Dropped, Edit, Error, Name, Recorded, Result, Settings, Time, UserId, Who};

pub(crate) struct Draft {
    settings: Settings,
    now: Time,
    pruned_before: Option<Time>,
    roster: Roster,
    pub tombstones: Tombstones,
    /// The event ids that arrived lately.
    recent_events: HashSet<(UserId, EventKey)>,
    /// The times at which the journal holds an event id.
    journal_events: HashMap<(UserId, EventKey), Vec<Time>>,
    /// The times of users' latest failed attempts.
    failures: HashMap<UserId, Vec<Time>>,
    /// An op has made what was loaded insufficient for those after it.
    is_outdated: bool,
}

impl Draft {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Time::now(),
            pruned_before: None,
            roster: Roster::new(settings),
            tombstones: Tombstones::new(settings, &Marks::default()),
            recent_events: HashSet::default(),
            journal_events: HashMap::default(),
            failures: HashMap::default(),
            is_outdated: false,
        }
    }

    /// Runs ops in order, and gives each one's user and outcome.
    ///
    /// This stops before an op that mentions a key which an earlier one gave up, or gave to a stored
    /// user; that op goes into the next draft. Changes must be storable one without another, and an
    /// op's event id was looked up for whoever had the key when the draft was loaded.
    pub fn run(&mut self, ops: &[&Op]) -> Vec<(Option<UserId>, Result<Outcome>)> {
        let mut outcomes = Vec::with_capacity(ops.len());
        for op in ops {
            if self.is_outdated || self.roster.has_moved_any(|| op.keys(self.settings.names)) {
                break;
            }
            let outcome = self.apply(op);
            outcomes.push((self.roster.take_subject(), outcome));
        }
        outcomes
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.roster.into_changes()
    }

    fn apply(&mut self, op: &Op) -> Result<Outcome> {
        match op {
            Op::Record(event) => self.record(event).map(Outcome::Recorded),
            Op::Merge(totals) => self.merge(totals),
            Op::Add { identity, at } => self.add(identity, *at),
            Op::Set(who, edit) => self.set(who, edit),
            Op::Erase { who, at } => self.erase(who, *at),
            Op::RestoreRow(row) => {
                let user = match self.roster.find(&Who::Id(row.id)) {
                    Ok(user) => user,
                    Err(_) => self.roster.create(&row.name, Some(row.id), None)?,
                };
                self.roster.replace(user, Row::clone(row))?;
                Ok(Outcome::Done { created: true, changed: true })
            }
            Op::RestoreEntry(entry) => {
                let user = self.roster.find(&Who::Id(entry.user))?;
                // A live login relies on the journal's recent events being among those that arrived lately.
                if let Some(key) = entry.event.filter(|_| entry.at > self.now.plus(-EVENT_LIFE_MS))
                {
                    self.remember_event(user, key);
                }
                self.roster.change(user).entries.push(entry.clone());
                Ok(Outcome::Done { created: false, changed: true })
            }
            Op::RestoreEvent(id, key) => {
                let user = self.roster.find(&Who::Id(*id))?;
                self.remember_event(user, *key);
                Ok(Outcome::Done { created: false, changed: true })
            }
        }
    }

    fn record(&mut self, event: &Event) -> Result<Recorded> {
        let Event { identity, at, .. } = event;
        if self.tombstones.block(identity, Some(*at)) {
            return Ok(Recorded { dropped: Some(Dropped::Erased), ..Recorded::default() });
        }
        let (user, new_name, created) = match self.roster.identify(identity)? {
            Match::Known(user, new_name) => (user, new_name, false),
            Match::New(_) if event.failed => return Ok(Recorded::default()),
            Match::New(name) => (self.create(identity, &name, Some(*at))?, None, true),
        };
        let row = self.roster.row(user).clone();
        let mut recorded = Recorded {
            previous_login_time: row.last,
            previous_failed_attempts: row.failed,
            created,
            duplicate: self.is_duplicate(row.id, event),
            ..Recorded::default()
        };
        if !recorded.duplicate && self.may_have_been_pruned(&row, event) {
            recorded.dropped = Some(Dropped::Pruned);
        } else if !recorded.duplicate {
            let entry = event.entry(row.id, &self.settings);
            let row = self.counted(row, event, new_name)?;
            self.roster.replace(user, row)?;
            self.add_entry(user, entry);
        }
        Ok(Recorded { user: Some(self.roster.row(user).to_user()), ..recorded })
    }

    /// The row after an attempt. A failed one proves nothing about who the user is, so it only counts.
    fn counted(&self, mut row: Row, event: &Event, new_name: Option<Name>) -> Result<Row> {
        if event.failed {
            row.count_failure(event.at);
            return Ok(row);
        }
        let is_latest = Some(event.at) >= row.last;
        // A log holds whatever was typed, which is no reason to rename a user who is known otherwise.
        let is_typed = event.is_imported && event.identity.external_id.is_some();
        self.take_identity(&mut row, &event.identity, new_name, is_latest && !is_typed);
        if is_latest {
            row.write_columns(&event.columns)?;
        }
        row.count_login(event.at, self.failures_of(row.id));
        Ok(row)
    }

    /// A user without a name takes any. Others are renamed only by what `is_current`.
    fn take_identity(
        &self,
        row: &mut Row,
        identity: &Identity,
        name: Option<Name>,
        is_current: bool,
    ) {
        if row.external_id.is_none() {
            row.external_id.clone_from(&identity.external_id);
        }
        if let Some(name) = name.filter(|_| is_current || row.is_unnamed()) {
            (row.key, row.name) = (name.key(self.settings.names), name);
        }
    }

    fn is_duplicate(&self, user: UserId, event: &Event) -> bool {
        let Some(key) = event.key else { return false };
        let is_near = |&at: &Time| event.at.plus(-DAY_MS) <= at && at <= event.at;
        self.recent_events.contains(&(user, key))
            || self.journal_events.get(&(user, key)).is_some_and(|times| times.iter().any(is_near))
    }

    /// Before the cut-off the journal cannot say what has been counted, so only what is later than all
    /// that the row knows of is certain to be new.
    fn may_have_been_pruned(&self, row: &Row, event: &Event) -> bool {
        let latest = row.last.max(row.last_failed.filter(|_| event.failed));
        !event.is_imported && Some(event.at) < self.pruned_before && Some(event.at) <= latest
    }

    fn add_entry(&mut self, user: usize, entry: Entry) {
        if let Some(key) = entry.event {
            self.remember_event(user, key);
        }
        if entry.failed {
            self.failures.entry(entry.user).or_default().push(entry.at);
        }
        self.roster.change(user).entries.push(entry);
    }

    fn remember_event(&mut self, user: usize, key: EventKey) {
        let change = self.roster.change(user);
        if self.recent_events.insert((change.id, key)) {
            change.events.push(key);
        }
    }

    fn failures_of(&self, user: UserId) -> &[Time] {
        self.failures.get(&user).map_or(&[], Vec::as_slice)
    }

    fn merge(&mut self, totals: &Totals) -> Result<Outcome> {
        if self.tombstones.block(&totals.identity, totals.date()) {
            return Ok(Outcome::Done { created: false, changed: false });
        }
        let (user, new_name, created) = match self.roster.identify(&totals.identity)? {
            Match::Known(user, new_name) => (user, new_name, false),
            Match::New(name) => (self.create(&totals.identity, &name, None)?, None, true),
        };
        let mut row = self.roster.row(user).clone();
        let is_current = row.is_described_by(totals);
        self.take_identity(&mut row, &totals.identity, new_name, is_current);
        row.merge(totals, self.failures_of(row.id))?;
        let changed = created || row != *self.roster.row(user);
        self.roster.replace(user, row)?;
        Ok(Outcome::Done { created, changed })
    }

    fn add(&mut self, identity: &Identity, at: Time) -> Result<Outcome> {
        let name = identity.name.as_ref().ok_or_else(|| Error::invalid("a name is needed"))?;
        self.roster.check_ids_agree(identity)?;
        let user = self.create(identity, name, Some(at))?;
        let row = self.roster.row(user).clone();
        let mut lifted = self.tombstones.of(&row);
        lifted.extend(self.tombstones.against(identity, None));
        self.is_outdated = !lifted.is_empty();
        self.roster.change(user).tombstones = lifted;
        Ok(Outcome::User(row.into_user()))
    }

    fn create(&mut self, identity: &Identity, name: &Name, at: Option<Time>) -> Result<usize> {
        let id = identity.id_under(self.settings.ids);
        let user = self.roster.create(name, id, identity.external_id.as_ref())?;
        self.roster.row(user).created = at;
        Ok(user)
    }

    fn set(&mut self, who: &Who, edit: &Edit) -> Result<Outcome> {
        let user = self.roster.find(who)?;
        let mut row = self.roster.row(user).clone();
        row.correct(edit)?;
        if let Some(name) = &edit.name {
            (row.name, row.key) = (name.clone(), name.key(self.settings.names));
        }
        if let Some(external_id) = &edit.external_id {
            let identity =
                Identity { name: None, id: Some(row.id), external_id: external_id.clone() };
            self.roster.check_ids_agree(&identity)?;
            row.external_id = identity.external_id;
        }
        self.roster.replace(user, row.clone())?;
        // Which failed attempts a login needs to see depends on the last login.
        self.is_outdated = edit.last_login_time.is_some();
        Ok(Outcome::User(row.into_user()))
    }

    fn erase(&mut self, who: &Who, at: Time) -> Result<Outcome> {
        let user = self.roster.find(who)?;
        let row = self.roster.remove(user);
        let change = self.roster.change(user);
        (change.erased_at, change.tombstones) = (Some(at), self.tombstones.of(&row));
        Ok(Outcome::User(row.into_user()))
    }
}
