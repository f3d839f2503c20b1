//! Everyone whom a source mentions, in a few dozen bytes each: names are held only as digests.

use std::{hash::BuildHasher, num::NonZeroU64};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::Contents;
use super::record::Claim;
use super::records::Records;
use super::spool::Place;
use crate::rules::{Clash, Directory, Identity, Match, Row};
use crate::{Edit, ExternalId, Ids, Name, Result, Settings, UserId};

/// A person's number among the [`People`].
pub(super) type Index = u32;

/// 96 bits: among a billion names, the odds that two share one are 1 in 10^11.
type Digest = [u32; 3];

#[derive(Default)]
pub(super) struct Person {
    name: Digest,
    id: UserId,
    has_id: bool,
    /// The table had this user before the import.
    pub stored: bool,
    /// The table has their id or their external id in place of a name.
    is_unnamed: bool,
    /// They are new, and the name in their first row is another's.
    has_rival: bool,
    has_external_id: bool,
    /// Some row has found them without their external id.
    pub is_found_by_name: bool,
    mentioned: bool,
    place: Place,
}

impl Person {
    pub fn id(&self) -> Option<UserId> {
        self.has_id.then_some(self.id)
    }

    /// The first good row about them. For someone new, it has their name.
    pub fn place(&self) -> Option<Place> {
        self.mentioned.then_some(self.place)
    }
}

/// Whom a [`Claim`] is about.
pub(super) struct Found {
    pub person: Index,
    /// The first row about them, unless this is it.
    pub earlier: Option<Place>,
    /// The name or the external id that they lacked, and that this row has.
    pub gains: Edit,
}

pub(super) struct People {
    settings: Settings,
    all: Vec<Person>,
    by_name: HashTable<Index>,
    by_id: HashTable<Index>,
    /// Each person's, as far as the last who has one.
    external_ids: Vec<Option<NonZeroU64>>,
    by_external_id: HashTable<Index>,
    /// The row that gave a new person their external id, where that is not their first.
    external_id_places: HashMap<Index, Place>,
    /// Names that the source gives to known users, where that renames them.
    by_new_name: HashMap<Digest, Index>,
    hasher: RandomState,
}

impl People {
    /// Room is made for `rows` at once: growing would hold the old tables beside the new.
    pub fn new(settings: Settings, rows: usize) -> Self {
        Self {
            settings,
            all: Vec::with_capacity(rows),
            by_name: HashTable::with_capacity(rows),
            by_id: HashTable::new(),
            external_ids: Vec::new(),
            by_external_id: HashTable::new(),
            external_id_places: HashMap::default(),
            by_new_name: HashMap::default(),
            hasher: RandomState::default(),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Person> {
        self.all.iter()
    }

    pub fn highest_id(&self) -> UserId {
        self.iter().filter_map(Person::id).max().unwrap_or(0).max(0)
    }

    pub fn add_stored(&mut self, row: &Row) {
        if self.with_id(row.id).is_none() {
            let is_unnamed = row.is_unnamed();
            let person = self.add(Person {
                name: self.digest(&row.name),
                stored: true,
                is_unnamed,
                ..Person::default()
            });
            self.give_id(person, row.id);
            row.external_id.iter().for_each(|id| self.give_external_id(person, id));
        }
    }

    /// Finds or adds the person whom a row is about, as the store will when the row is written.
    ///
    /// `None` if it is nobody, which a later row may change. So a row without a name creates nobody
    /// until it `is_last_chance`.
    pub fn identify(
        &mut self,
        claim: &Claim,
        (place, contents): (Place, Contents),
        is_last_chance: bool,
    ) -> Result<Option<Found>, Clash<Index>> {
        let (identity, mut gains) = (&claim.identity, Edit::default());
        let id = identity.id_under(self.settings.ids);
        let may_create = !claim.failed
            && (identity.name.is_some() || is_last_chance)
            && (id.is_some() || self.settings.ids == Ids::Assigned);
        let (person, new_name) = match identity.find(self) {
            Ok(Match::Known(person, new_name)) => (person, new_name),
            Ok(Match::New(name)) if may_create => {
                let has_rival = identity.name.as_ref().is_some_and(|given| *given != name);
                (
                    self.add(Person { name: self.digest(&name), has_rival, ..Person::default() }),
                    None,
                )
            }
            Ok(Match::New(_)) | Err(Clash::UnknownId) => return Ok(None),
            Err(clash) => return Err(clash),
        };
        let earlier = self[person].place();
        let first = &mut self.all[person as usize];
        (first.mentioned, first.place) = (true, earlier.unwrap_or(place));
        first.is_found_by_name |= identity.external_id.is_none();
        if claim.failed {
            return Ok(Some(Found { person, earlier, gains }));
        }

        if let Some(id) = id.filter(|_| !self[person].has_id) {
            self.give_id(person, id);
        }
        if let Some(external_id) =
            identity.external_id.as_ref().filter(|_| !self[person].has_external_id)
        {
            self.give_external_id(person, external_id);
            let named_by_it = self.digest(&Name::of_external_id(external_id));
            let found = &mut self.all[person as usize];
            found.is_unnamed |= found.stored && found.name == named_by_it;
            if earlier.is_some() && !found.stored {
                self.external_id_places.insert(person, place);
            }
            gains.external_id = Some(Some(external_id.clone()));
        }
        // A log holds whatever was typed, so there a user who has an external id keeps their name.
        let renames = contents == Contents::Users || identity.external_id.is_none();
        if let Some(name) = new_name.filter(|_| renames || self[person].is_unnamed) {
            self.by_new_name.insert(self.digest(&name), person);
            gains.name = std::mem::take(&mut self.all[person as usize].is_unnamed).then_some(name);
        }
        Ok(Some(Found { person, earlier, gains }))
    }

    /// What makes the store create a new person as they have been found here, given the identity in
    /// their first row.
    pub fn complete(
        &self,
        person: Index,
        first: Identity,
        records: &mut Records,
    ) -> Result<Identity> {
        let mut identity = Identity { id: self[person].id(), ..first };
        if let Some(&place) = self.external_id_places.get(&person) {
            identity.external_id = records.at(place)?.identity(false)?.external_id;
        }
        if let (true, Some(name), Some(id)) =
            (self[person].has_rival, &identity.name, &identity.external_id)
        {
            identity.name = Some(name.distinguished(id.as_str()));
        }
        Ok(identity.or_named_by_id())
    }

    /// Makes room for the store's work, after which nobody can be looked up.
    pub fn drop_indexes(&mut self) {
        let (all, external_id_places) =
            (std::mem::take(&mut self.all), std::mem::take(&mut self.external_id_places));
        *self = Self { all, external_id_places, ..Self::new(self.settings, 0) };
    }

    fn digest(&self, name: &Name) -> Digest {
        let digest = xxh3_128(name.key(self.settings.names).as_str().as_bytes());
        [0, 32, 64].map(|shift| (digest >> shift) as u32)
    }

    fn add(&mut self, new: Person) -> Index {
        let Self { all, by_name, hasher, .. } = self;
        let person = all.len() as Index;
        all.push(new);
        let rehash = |&person: &Index| hasher.hash_one(all[person as usize].name);
        by_name.insert_unique(rehash(&person), person, rehash);
        person
    }

    fn give_id(&mut self, person: Index, id: UserId) {
        let Self { all, by_id, hasher, .. } = self;
        (all[person as usize].id, all[person as usize].has_id) = (id, true);
        let rehash = |&person: &Index| hasher.hash_one(all[person as usize].id);
        by_id.reserve(all.capacity() - by_id.len(), rehash);
        by_id.insert_unique(rehash(&person), person, rehash);
    }

    fn give_external_id(&mut self, person: Index, id: &ExternalId) {
        let Self { all, external_ids, by_external_id, hasher, .. } = self;
        external_ids.reserve_exact(all.capacity() - external_ids.len());
        external_ids.resize(all.len(), None);
        (external_ids[person as usize], all[person as usize].has_external_id) =
            (external_digest(id), true);
        let rehash = |&person: &Index| hasher.hash_one(external_ids[person as usize]);
        by_external_id.reserve(all.capacity() - by_external_id.len(), rehash);
        by_external_id.insert_unique(rehash(&person), person, rehash);
    }
}

impl Directory for People {
    type User = Index;

    fn ids(&self) -> Ids {
        self.settings.ids
    }

    fn with_id(&self, id: UserId) -> Option<Index> {
        self.by_id.find(self.hasher.hash_one(id), |&person| self[person].id == id).copied()
    }

    fn with_name(&self, name: &Name) -> Option<Index> {
        let name = self.digest(name);
        let found =
            self.by_name.find(self.hasher.hash_one(name), |&person| self[person].name == name);
        found.or_else(|| self.by_new_name.get(&name)).copied()
    }

    fn with_external_id(&self, external_id: &ExternalId) -> Option<Index> {
        let digest = external_digest(external_id);
        let has_it = |&person: &Index| self.external_ids[person as usize] == digest;
        self.by_external_id.find(self.hasher.hash_one(digest), has_it).copied()
    }

    fn has_id(&self, person: Index) -> bool {
        self[person].has_id
    }

    fn has_external_id(&self, person: Index) -> bool {
        self[person].has_external_id
    }

    fn is_unnamed(&self, person: Index) -> bool {
        self[person].is_unnamed
    }
}

fn external_digest(id: &ExternalId) -> Option<NonZeroU64> {
    NonZeroU64::new(xxh3_64(id.as_str().as_bytes()).max(1))
}

impl std::ops::Index<Index> for People {
    type Output = Person;

    fn index(&self, person: Index) -> &Person {
        &self.all[person as usize]
    }
}
