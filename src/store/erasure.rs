//! The note that an erased row leaves until everything else of its user has been removed.

use xxhash_rust::xxh3::xxh3_64;

use crate::UserId;
use crate::model::{Key, Numbered, Sequence};
use crate::rules::Row;

#[derive(Clone, Debug)]
pub(crate) struct Erasure {
    pub id: UserId,
    /// The journal's latest sequence number when the row went. A new user may have the id by now, and
    /// the entries after this one are theirs.
    pub sequence: Sequence,
    /// Short digests of the name and the external id, by which a second try recognises the user.
    pub keys: [u32; 2],
}

impl Erasure {
    pub(super) fn keys_of(row: &Row) -> [u32; 2] {
        let external_id = row.external_id.as_ref().map(|id| Self::digest(&id.key()));
        [Self::digest(&row.key), external_id.unwrap_or(0)]
    }

    pub fn digest(key: &Key) -> u32 {
        xxh3_64(key.as_str().as_bytes()) as u32
    }

    pub fn covers(&self, numbered: &Numbered) -> bool {
        numbered.entry.user == self.id && numbered.sequence <= self.sequence
    }
}
