//! What a batch of writes does to one user.

use std::collections::BTreeSet;

use super::{Digest, Row};
use crate::model::{Entry, EventKey, Key};
use crate::{Time, UserId};

#[derive(Debug, Default)]
pub(crate) struct Change {
    pub id: UserId,
    pub before: Option<Row>,
    pub after: Option<Row>,
    /// The id was counted up, so it must still be above every id ever held when this is stored.
    pub assigned: bool,
    /// In the order in which they were reported.
    pub entries: Vec<Entry>,
    pub events: Vec<EventKey>,
    pub erased_at: Option<Time>,
    /// The tombstones to leave if the user is erased, and otherwise those to remove.
    pub tombstones: Vec<Digest>,
}

impl Change {
    /// The columns in which these changes give some user their first cell.
    pub fn new_columns(changes: &[Self]) -> BTreeSet<String> {
        let mut new = BTreeSet::new();
        for Self { before, after, .. } in changes {
            let columns = after.iter().flat_map(|row| row.columns.keys());
            new.extend(columns.filter(|&column| {
                before.as_ref().is_none_or(|row| !row.columns.contains_key(column))
            }));
        }
        new.into_iter().cloned().collect()
    }

    pub fn keys_taken(&self) -> impl Iterator<Item = Key> {
        keys_only_in(&self.after, &self.before)
    }

    pub fn keys_freed(&self) -> impl Iterator<Item = Key> {
        keys_only_in(&self.before, &self.after)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.before == self.after && self.entries.is_empty() && self.events.is_empty()
    }
}

fn keys_only_in<'a>(row: &'a Option<Row>, other: &'a Option<Row>) -> impl Iterator<Item = Key> {
    row.iter().flat_map(Row::keys).filter(|key| other.as_ref().is_none_or(|it| !it.has_key(key)))
}
