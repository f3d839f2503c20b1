//! Erasing is final for whatever came before it. So an erasure leaves *tombstones*: keyed digests of
//! what the user was known by, each with the time. An attempt or an imported row that matches one, and
//! is dated no later, is dropped.

use foldhash::HashMap;
use ring::hmac;

use super::{Identity, Row};
use crate::model::Marks;
use crate::{Ids, Name, Settings, Time};

pub(crate) type Digest = [u8; 16];

/// What a digest is of. Where both sides have an external id only that is compared, so the name of a
/// user who had none leaves a second tombstone.
#[derive(Clone, Copy)]
enum Kind {
    Name = 1,
    NameWithoutExternalId = 2,
    ExternalId = 3,
    Id = 4,
}

/// Makes a table's digests, and holds those of its tombstones that have been loaded.
pub(crate) struct Tombstones {
    settings: Settings,
    /// Absent until the first erasure.
    key: Option<hmac::Key>,
    last_erasure: Option<Time>,
    loaded: HashMap<Digest, Time>,
}

impl Tombstones {
    pub fn new(settings: Settings, marks: &Marks) -> Self {
        let key = marks.digest_key.map(|it| hmac::Key::new(hmac::HMAC_SHA256, &it.to_be_bytes()));
        Self { settings, key, last_erasure: marks.last_erasure, loaded: HashMap::default() }
    }

    pub fn load(&mut self, tombstones: impl IntoIterator<Item = (Digest, Time)>) {
        self.loaded.extend(tombstones);
    }

    /// The tombstones that erasing this user leaves, and that adding them again removes.
    pub fn of(&self, row: &Row) -> Vec<Digest> {
        let second = match &row.external_id {
            Some(external_id) => self.digest(Kind::ExternalId, external_id.as_str()),
            None => self.digest(Kind::NameWithoutExternalId, row.key.as_str()),
        };
        let id = self.digest(Kind::Id, &row.id.to_string());
        [self.digest(Kind::Name, row.key.as_str()), second, id].into_iter().flatten().collect()
    }

    /// The tombstones that would drop a write with this identity and date, if they exist.
    pub fn against(&self, identity: &Identity, date: Option<Time>) -> Vec<Digest> {
        if self.last_erasure.is_none() || date > self.last_erasure {
            return Vec::new();
        }
        let of_name = |kind, name: &Name| self.digest(kind, name.key(self.settings.names).as_str());
        let mut digests = match &identity.external_id {
            Some(external_id) => vec![
                self.digest(Kind::ExternalId, external_id.as_str()),
                of_name(Kind::NameWithoutExternalId, &Name::of_external_id(external_id)),
                identity.name.as_ref().and_then(|it| of_name(Kind::NameWithoutExternalId, it)),
            ],
            None => vec![identity.name.as_ref().and_then(|name| of_name(Kind::Name, name))],
        };
        // An id that the table assigned may be somebody else's in another system, so it counts only
        // where there is nothing else to go by.
        if let Some(id) = identity.id_under(self.settings.ids) {
            let is_all_there_is = identity.external_id.is_none()
                && identity.name.as_ref().is_none_or(|name| *name == Name::of_id(id));
            if is_all_there_is || self.settings.ids == Ids::Given {
                digests.push(self.digest(Kind::Id, &id.to_string()));
            }
        }
        digests.into_iter().flatten().collect()
    }

    /// Whether a loaded tombstone drops such a write.
    pub fn block(&self, identity: &Identity, date: Option<Time>) -> bool {
        let is_later = |digest| self.loaded.get(digest).is_some_and(|&at| date <= Some(at));
        !self.loaded.is_empty() && self.against(identity, date).iter().any(is_later)
    }

    fn digest(&self, kind: Kind, text: &str) -> Option<Digest> {
        let tag = hmac::sign(self.key.as_ref()?, &[&[kind as u8], text.as_bytes()].concat());
        tag.as_ref().first_chunk().copied()
    }
}
