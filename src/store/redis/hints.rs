//! Which id a name had when it was last seen, to spare a login the look-up.

use std::hash::BuildHasher;

use foldhash::HashMap;

use crate::UserId;

/// As many as fit in a table of 2²¹ entries, which is 36 MB.
const MOST_HINTS: usize = 1_800_000;

/// `record.lua` checks the name against the row, so a hint that is out of date, or that belongs to
/// another name with the same hash, costs time and nothing else. No name is kept.
#[derive(Default)]
pub(super) struct Hints(HashMap<u64, UserId>);

impl Hints {
    fn hash(&self, name: &str) -> u64 {
        self.0.hasher().hash_one(name)
    }

    pub fn get(&self, name: &str) -> Option<UserId> {
        self.0.get(&self.hash(name)).copied()
    }

    pub fn put(&mut self, name: &str, id: UserId) {
        if self.0.len() >= MOST_HINTS {
            self.0.clear();
        }
        self.0.insert(self.hash(name), id);
    }

    pub fn forget(&mut self, name: &str) {
        self.0.remove(&self.hash(name));
    }
}
