//! The short way for users who are new in every way, as nearly all of a load are: `insert.lua`.

use std::io::Write;

use super::Redis;
use super::connection::{Request, Writer};
use super::keys::Keys;
use super::ledger::Days;
use super::lookup::Group;
use crate::rules::{Change, Row, codec};

impl Change {
    /// The row, if adding it is all that there is to do.
    fn bare_new_row(&self) -> Option<&Row> {
        self.after.as_ref().filter(|_| self.before.is_none() && self.entries.is_empty())
    }
}

impl Redis {
    /// A call that stores all of a group or none, if the group has nothing but new rows.
    pub(super) fn insert_call(
        &self,
        writer: &Writer,
        turn: usize,
        group: &Group,
        changes: &[Change],
        epochs: &[u64],
    ) -> Option<Request> {
        let members = || group.places.iter().map(|&place| &changes[place]);
        let rows: Vec<_> = members().map(Change::bare_new_row).collect::<Option<_>>()?;
        let first_assigned = members().find(|change| change.assigned).map(|change| change.id);
        // On Cluster the ids have been reserved by now, and a refusal would waste them all.
        if first_assigned.is_some() && !self.is_local() {
            return None;
        }
        let mut users = Vec::with_capacity(20 * rows.len());
        for row in &rows {
            codec::put_with(&mut users, 1, |out| _ = write!(out, "{}", row.id));
            codec::put_count(&mut users, row.count);
            codec::put_time(&mut users, row.last);
        }

        let script = &self.keys.scripts().insert;
        let mut call = self.ledger_call(script, group.shard, writer, turn, &Days::default());
        self.keys.declare_index(&mut call, group.shard);
        if self.is_local() {
            // If this group is refused, so are those after it, and ids stay in the order of the source.
            let highest = first_assigned.map(|id| (id - 1).to_string());
            call.key(&self.meta).arg("local").arg(highest.unwrap_or_default());
        } else {
            call.arg("cluster").arg(epochs[group.shard]);
        }
        call.arg(rows.iter().map(|row| row.id).max()).arg(users);
        match &self.keys {
            Keys::Classic(keys) => keys.declare_fill(&mut call, &rows),
            Keys::Packed(keys) => keys.declare_fill(&mut call, &rows),
        }
        Some(call.finish())
    }
}
