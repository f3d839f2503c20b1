//! Which user a name, an id and an external id stand for. Logins and imports both decide it here.

use crate::model::Key;
use crate::{ExternalId, Ids, Name, Names, UserId};

/// Who a write says that it is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub name: Option<Name>,
    pub id: Option<UserId>,
    pub external_id: Option<ExternalId>,
}

/// The users among whom an [`Identity`] is looked for.
pub(crate) trait Directory {
    type User: Copy + PartialEq;

    fn ids(&self) -> Ids;
    fn with_id(&self, id: UserId) -> Option<Self::User>;
    fn with_name(&self, name: &Name) -> Option<Self::User>;
    fn with_external_id(&self, external_id: &ExternalId) -> Option<Self::User>;
    /// False for someone whom an import is about to create, and has no id for yet.
    fn has_id(&self, user: Self::User) -> bool;
    fn has_external_id(&self, user: Self::User) -> bool;
    /// Whether the user goes by their id or their external id, for want of a name.
    fn is_unnamed(&self, user: Self::User) -> bool;
}

pub(crate) enum Match<User> {
    /// A user who exists, and the name that they would get if the write may rename them.
    Known(User, Option<Name>),
    /// Nobody, and the name that a new user would get.
    New(Name),
}

/// Why an [`Identity`] can be nobody's.
pub(crate) enum Clash<User> {
    /// There is only an id, and nobody has it.
    UnknownId,
    /// This user has the name, and another id.
    NameTaken(User),
    /// This user has the id, and another name or external id.
    IdTaken(User),
    /// This user has the external id, and another id.
    ExternalIdTaken(User),
    /// The table takes an integer external id for the user id, and the two differ.
    TwoIds,
}

impl Identity {
    /// The user id that is given, or that the external id stands for.
    pub fn id_under(&self, ids: Ids) -> Option<UserId> {
        self.id.or_else(|| self.implied_id(ids))
    }

    /// Whether the external id stands for another user id than the one that is given.
    pub fn has_two_ids(&self, ids: Ids) -> bool {
        self.id.zip(self.implied_id(ids)).is_some_and(|(given, implied)| given != implied)
    }

    fn implied_id(&self, ids: Ids) -> Option<UserId> {
        self.external_id.as_ref().filter(|_| ids == Ids::Given)?.as_integer()
    }

    /// The key that finds the user if they exist and nothing about them has changed.
    pub fn main_key(&self, names: Names) -> Option<Key> {
        match &self.external_id {
            Some(external_id) => Some(external_id.key()),
            None => self.name.as_ref().map(|name| name.key(names)),
        }
    }

    /// Every name that [`Self::find`] could ask about.
    pub fn possible_names(&self) -> Vec<Name> {
        let Some(external_id) = &self.external_id else { return Vec::from_iter(self.name.clone()) };
        let stand_in = Name::of_external_id(external_id);
        let distinguished =
            self.name.as_ref().unwrap_or(&stand_in).distinguished(external_id.as_str());
        self.name.iter().cloned().chain([stand_in, distinguished]).collect()
    }

    /// Whether every part of it leads to one user, so that nobody else's name can matter.
    pub fn is_unchanged_in<D: Directory>(&self, users: &D) -> bool {
        let found = [
            self.id_under(users.ids()).map(|id| users.with_id(id)),
            self.external_id.as_ref().map(|id| users.with_external_id(id)),
            self.name.as_ref().map(|name| users.with_name(name)),
        ];
        let mut found = found.into_iter().flatten();
        let first = found.next().flatten();
        first.is_some() && found.all(|other| other == first)
    }

    pub fn find<D: Directory>(&self, users: &D) -> Result<Match<D::User>, Clash<D::User>> {
        match &self.external_id {
            Some(external_id) => self.find_by_external_id(external_id, users),
            None => self.find_by_name_and_id(users),
        }
    }

    fn find_by_name_and_id<D: Directory>(
        &self,
        users: &D,
    ) -> Result<Match<D::User>, Clash<D::User>> {
        let by_id = self.id.and_then(|id| users.with_id(id));
        let Some(name) = &self.name else {
            return by_id.map(|user| Match::Known(user, None)).ok_or(Clash::UnknownId);
        };
        match (users.with_name(name), by_id) {
            (Some(holder), Some(user)) if holder == user => Ok(Match::Known(user, None)),
            (Some(holder), None) if self.id.is_none() || !users.has_id(holder) => {
                Ok(Match::Known(holder, None))
            }
            (Some(holder), _) => Err(Clash::NameTaken(holder)),
            (None, Some(user)) if users.ids() == Ids::Given || users.is_unnamed(user) => {
                Ok(Match::Known(user, Some(name.clone())))
            }
            (None, Some(user)) => Err(Clash::IdTaken(user)),
            (None, None) => Ok(Match::New(name.clone())),
        }
    }

    /// A clash of names never fails this, and two external ids never lead to one user.
    fn find_by_external_id<D: Directory>(
        &self,
        external_id: &ExternalId,
        users: &D,
    ) -> Result<Match<D::User>, Clash<D::User>> {
        let id = self.id_under(users.ids());
        if self.has_two_ids(users.ids()) {
            return Err(Clash::TwoIds);
        }
        let fits_id = |user| id.is_none() || !users.has_id(user);
        let can_take_it = |&user: &D::User| !users.has_external_id(user) && fits_id(user);
        let user = match (users.with_external_id(external_id), id.and_then(|id| users.with_id(id)))
        {
            (Some(holder), Some(user)) if holder == user => Some(user),
            (Some(holder), None) if fits_id(holder) => Some(holder),
            // Where the external id implies the id, one that was stored under another id still counts.
            (Some(holder), _) if self.id.is_none() => Some(holder),
            (Some(holder), _) => return Err(Clash::ExternalIdTaken(holder)),
            (None, Some(user)) if users.has_external_id(user) => return Err(Clash::IdTaken(user)),
            (None, Some(user)) => Some(user),
            (None, None) => {
                let names = [Some(Name::of_external_id(external_id)), self.name.clone()];
                names.iter().flatten().filter_map(|name| users.with_name(name)).find(can_take_it)
            }
        };

        let is_available = |name: &Name| users.with_name(name).is_none_or(|it| Some(it) == user);
        let available_form = |name: &Name| {
            let distinguished = || name.distinguished(external_id.as_str());
            Some(name.clone())
                .filter(is_available)
                .or_else(|| Some(distinguished()).filter(is_available))
        };
        if let Some(user) = user {
            let name = self.name.as_ref().and_then(available_form);
            return Ok(Match::Known(user, name.filter(|name| users.with_name(name).is_none())));
        }
        let name = self.name.clone().unwrap_or_else(|| Name::of_external_id(external_id));
        // Somebody has even the distinguished name. A random one cannot have been taken on purpose.
        let last_resort = || name.distinguished(&format!("{:x}", fastrand::u64(..)));
        Ok(Match::New(available_form(&name).unwrap_or_else(last_resort)))
    }
}
