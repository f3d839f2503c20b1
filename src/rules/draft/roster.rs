//! The users of a draft, and the ids and keys that lead to them. A user is an index into the roster.

use foldhash::{HashMap, HashSet};

use crate::model::Key;
use crate::rules::identity::{Clash, Directory, Match};
use crate::rules::{Change, Identity, Row};
use crate::{Error, ExternalId, Ids, Name, Result, Settings, UserId, Who};

pub(super) struct Roster {
    settings: Settings,
    highest_id: UserId,
    users: Vec<Change>,
    by_id: HashMap<UserId, usize>,
    by_key: HashMap<Key, usize>,
    /// The keys that have been given up, or given to a stored user.
    moved_keys: HashSet<Key>,
    /// The user that the running op is about.
    subject: Option<UserId>,
}

impl Roster {
    pub fn new(settings: Settings) -> Self {
        let (users, by_id, by_key, moved_keys) = Default::default();
        Self { settings, highest_id: 0, users, by_id, by_key, moved_keys, subject: None }
    }

    pub fn load(&mut self, row: Row) {
        if !self.by_id.contains_key(&row.id) {
            self.admit(Change { id: row.id, before: Some(row.clone()), ..Change::default() }, row);
        }
    }

    pub fn raise_highest_id(&mut self, id: UserId) {
        self.highest_id = self.highest_id.max(id);
    }

    pub fn into_changes(mut self) -> Vec<Change> {
        self.users.retain(|change| !change.is_empty());
        self.users
    }

    pub fn has_moved_any(&self, keys: impl FnOnce() -> Vec<Key>) -> bool {
        !self.moved_keys.is_empty() && keys().iter().any(|key| self.moved_keys.contains(key))
    }

    pub fn take_subject(&mut self) -> Option<UserId> {
        self.subject.take()
    }

    pub fn with_key(&self, key: &Key) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn peek(&self, user: usize) -> &Row {
        self.users[user].after.as_ref().expect("nothing leads to an erased user")
    }

    /// Also makes the user the running op's subject, as [`Self::change`] does.
    pub fn row(&mut self, user: usize) -> &mut Row {
        self.change(user).after.as_mut().expect("nothing leads to an erased user")
    }

    pub fn change(&mut self, user: usize) -> &mut Change {
        self.subject = Some(self.users[user].id);
        &mut self.users[user]
    }

    pub fn find(&self, who: &Who) -> Result<usize> {
        match who {
            Who::Name(name) => self.with_name(name),
            Who::Id(id) => self.with_id(*id),
            Who::ExternalId(external_id) => self.with_external_id(external_id),
        }
        .ok_or_else(|| who.not_found())
    }

    pub fn identify(&mut self, identity: &Identity) -> Result<Match<usize>> {
        identity.find(self).map_err(|clash| match clash {
            Clash::UnknownId => Who::Id(identity.id.unwrap_or_default()).not_found(),
            Clash::NameTaken(holder) => self.taken(holder, &self.peek(holder).key.clone()),
            Clash::IdTaken(holder) => self.id_taken(holder),
            Clash::ExternalIdTaken(holder) => {
                let key = identity.main_key(self.settings.names).expect("there is an external id");
                self.taken(holder, &key)
            }
            Clash::TwoIds => two_ids(),
        })
    }

    pub fn check_ids_agree(&self, identity: &Identity) -> Result<()> {
        if identity.has_two_ids(self.settings.ids) { Err(two_ids()) } else { Ok(()) }
    }

    pub fn create(
        &mut self,
        name: &Name,
        given: Option<UserId>,
        external_id: Option<&ExternalId>,
    ) -> Result<usize> {
        let next = self.highest_id.checked_add(1);
        let row = Row {
            key: name.key(self.settings.names),
            external_id: external_id.cloned(),
            ..Row::from_cells(given.or(next).unwrap_or_else(random_id), name.clone(), 0, None)
        };
        self.check_keys(None, &row)?;
        if given.is_none() && self.settings.ids == Ids::Given {
            return Err(Error::invalid(format!(
                "there is no user named {:?}, and this table assigns no ids: give one",
                name.as_str()
            )));
        }
        if let Some(holder) = self.with_id(row.id) {
            return Err(self.id_taken(holder));
        }
        let assigned = given.is_none() && next.is_some();
        Ok(self.admit(Change { id: row.id, assigned, ..Change::default() }, row))
    }

    /// Changes a row, and with it the keys that lead to it, or changes nothing.
    pub fn replace(&mut self, user: usize, row: Row) -> Result<()> {
        let old = self.row(user);
        if (&old.key, &old.external_id) != (&row.key, &row.external_id) {
            let old = old.clone();
            self.check_keys(Some(user), &row)?;
            old.keys().filter(|key| !row.has_key(key)).for_each(|key| self.free(key));
            // Even a name that stays has moved, since who can take it depends on the external id.
            for key in row.keys() {
                self.moved_keys.insert(key.clone());
                self.by_key.insert(key, user);
            }
        }
        *self.row(user) = row;
        Ok(())
    }

    pub fn remove(&mut self, user: usize) -> Row {
        let row = self.row(user).clone();
        self.by_id.remove(&row.id);
        row.keys().for_each(|key| self.free(key));
        self.users[user].after = None;
        row
    }

    fn admit(&mut self, change: Change, row: Row) -> usize {
        let user = self.users.len();
        self.raise_highest_id(row.id);
        self.by_id.insert(row.id, user);
        self.by_key.extend(row.keys().map(|key| (key, user)));
        self.users.push(Change { after: Some(row), ..change });
        user
    }

    fn free(&mut self, key: Key) {
        self.by_key.remove(&key);
        self.moved_keys.insert(key);
    }

    /// Fails if one of the row's keys leads to somebody other than `user`.
    fn check_keys(&mut self, user: Option<usize>, row: &Row) -> Result<()> {
        for key in row.keys() {
            if let Some(holder) = self.with_key(&key).filter(|&holder| Some(holder) != user) {
                return Err(self.taken(holder, &key));
            }
        }
        Ok(())
    }

    fn taken(&mut self, holder: usize, key: &Key) -> Error {
        let Row { id, name, .. } = self.row(holder);
        let shown = if key.external_id().is_some() { key.clone() } else { Key::new(name.as_str()) };
        Error::conflict(format!("{shown} belongs to the user with id {id}"))
    }

    fn id_taken(&mut self, holder: usize) -> Error {
        let Row { id, name, external_id, .. } = self.row(holder);
        let more = external_id.as_ref().map(|it| format!(", who has {}", it.key()));
        let (name, more) = (name.as_str(), more.unwrap_or_default());
        Error::conflict(format!("id {id} belongs to the user named {name:?}{more}"))
    }
}

impl Directory for Roster {
    type User = usize;

    fn ids(&self) -> Ids {
        self.settings.ids
    }

    fn with_id(&self, id: UserId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    fn with_name(&self, name: &Name) -> Option<usize> {
        self.with_key(&name.key(self.settings.names))
    }

    fn with_external_id(&self, external_id: &ExternalId) -> Option<usize> {
        self.with_key(&external_id.key())
    }

    fn has_id(&self, _: usize) -> bool {
        true
    }

    fn has_external_id(&self, user: usize) -> bool {
        self.peek(user).external_id.is_some()
    }

    fn is_unnamed(&self, user: usize) -> bool {
        self.peek(user).is_unnamed()
    }
}

fn two_ids() -> Error {
    Error::conflict("in this table an external id that is an integer must equal the user id")
}

/// An id for when the highest possible one has been held. It is below 2^53, so JavaScript reads it
/// whole, and is one of so many that it is unlikely ever to have been anybody's.
fn random_id() -> UserId {
    let random = getrandom::u64().expect("the operating system provides random numbers");
    1 << 52 | (random >> 12).cast_signed()
}
