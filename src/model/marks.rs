//! The facts about a table's past that outlive its rows and its journal.

use std::collections::BTreeSet;

use crate::{Time, UserId};

/// A table's high-water marks. Each only ever moves in one direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks {
    /// The highest id ever held, or 0.
    pub highest_id: UserId,
    /// The earliest login that the journal has ever held.
    pub first_login: Option<Time>,
    pub pruned_before: Option<Time>,
    /// The time of the latest erasure. No tombstone can concern anything later.
    pub last_erasure: Option<Time>,
    /// The key of the tombstones' digests. It is set before the first erasure, and never changes.
    pub digest_key: Option<u128>,
    /// The names of extra columns, so that CSV can have its header before its first row.
    pub columns: BTreeSet<String>,
}

impl Marks {
    /// From when the journal is complete.
    pub fn journal_since(&self) -> Option<Time> {
        self.first_login.map(|first| self.pruned_before.map_or(first, |cut_off| cut_off.max(first)))
    }
}
