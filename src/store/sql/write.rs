//! Applying a batch of ops within one transaction: load, run the rules, and store what they changed.

use std::collections::{BTreeMap, BTreeSet};

use super::database::{Value, values};
use super::rows::{entry_values, indexed_extras, plain_extras};
use super::tables::Tables;
use crate::model::{Day, Entry, Marks};
use crate::rules::{Change, EVENT_LIFE_MS, Op, Outcome, Row};
use crate::store::{Erasure, load, stamps};
use crate::{ErrorKind, Result, Time};

/// How many old event ids a write sweeps away, beyond as many as it adds.
const SWEEP: usize = 64;

/// Stamps are stored in chunks of at most this many, so that an erasure rewrites little.
const STAMPS_A_CHUNK: usize = 1000;

impl Tables<'_> {
    pub async fn apply(&mut self, ops: &[Op]) -> Result<Vec<Result<Outcome>>> {
        let ops: Vec<_> = ops.iter().collect();
        let (mut outcomes, mut round) = (Vec::with_capacity(ops.len()), ops.len());
        while outcomes.len() < ops.len() {
            let rest = &ops[outcomes.len()..];
            let some = &rest[..round.min(rest.len())];
            match load::draft(self, self.settings, some).await {
                Ok(mut draft) => {
                    let done = draft.run(some);
                    // A draft that stopped early was mostly loaded in vain, and so may the next be.
                    round = 2 * done.len();
                    outcomes.extend(done.into_iter().map(|(_, outcome)| outcome));
                    self.store(&draft.into_changes()).await?;
                }
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                // Narrow it down, so that an unreadable row fails only the op that needs it.
                Err(_) if some.len() > 1 => round = some.len() / 2,
                Err(error) => outcomes.push(Err(error)),
            }
        }
        Ok(outcomes)
    }

    async fn store(&mut self, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.erase(changes).await?;
        let rows = changes.iter().filter_map(|it| Some((it.before.as_ref(), it.after.as_ref()?)));
        self.put_rows(rows.collect()).await?;
        self.add_entries(changes).await?;
        self.add_events(changes).await?;

        let come_or_go = changes.iter().filter(|it| it.before.is_none() || it.after.is_none());
        let logins = changes.iter().flat_map(|it| &it.entries).filter(|entry| !entry.failed);
        self.advance(Marks {
            highest_id: come_or_go.map(|change| change.id).max().unwrap_or(0),
            first_login: logins.map(|entry| entry.at).min(),
            columns: Change::new_columns(changes),
            ..Marks::default()
        })
        .await
    }

    /// Removes rows, and leaves or lifts tombstones.
    async fn erase(&mut self, changes: &[Change]) -> Result<()> {
        let sql = self.sql;
        for change in
            changes.iter().filter(|it| it.erased_at.is_some() || !it.tombstones.is_empty())
        {
            let digests = change.tombstones.iter().map(|digest| Value::Bytes(digest.into()));
            let Some((row, at)) = change.before.as_ref().zip(change.erased_at) else {
                self.each(&sql.delete_tombstone, &Vec::from_iter(digests)).await?;
                continue;
            };
            let tombstones: Vec<_> = digests.flat_map(|digest| values![digest, at]).collect();
            self.each(&sql.put_tombstone, &tombstones).await?;
            for statement in [&sql.delete_row, &sql.delete_extras, &sql.delete_events_of_user] {
                self.query(statement, &values![row.id]).await?;
            }
            let (sequence, [name, external_id]) =
                (self.last_sequence().await?, Erasure::keys_of(row));
            self.query(&sql.put_erasure, &values![row.id, sequence, name, external_id]).await?;
        }
        Ok(())
    }

    /// Takes each row as it was and as it is to be. Only what differs is written, since every indexed
    /// column that a statement sets costs a page.
    pub async fn put_rows(&mut self, rows: Vec<(Option<&Row>, &Row)>) -> Result<()> {
        let [mut inserts, mut updates, mut renames] = <[Vec<Value>; 3]>::default();
        let [mut old_extras, mut new_extras, mut changed_extras] = <[Vec<Value>; 3]>::default();
        for (before, row) in rows {
            let (cells, name) = (values![row.id, row.count, row.last], row.name.as_str());
            match before {
                None => inserts.extend(cells.into_iter().chain([name.into()])),
                Some(before) if (before.count, before.last) != (row.count, row.last) => {
                    updates.extend(cells)
                }
                Some(_) => {}
            }
            if before.is_some_and(|before| before.name != row.name) {
                renames.extend(values![row.id, name]);
            }
            // A row that reads as bare may or may not have extras stored.
            let stored = before.filter(|before| !before.is_bare());
            if let Some(stored) = stored.filter(|it| indexed_extras(it) == indexed_extras(row)) {
                if plain_extras(stored) != plain_extras(row) {
                    changed_extras.extend(plain_extras(row));
                }
                continue;
            }
            old_extras.extend(before.map(|before| Value::from(before.id)));
            if !row.is_bare() {
                new_extras.extend(plain_extras(row).into_iter().chain(indexed_extras(row)));
            }
        }
        let sql = self.sql;
        for (statement, values) in [
            (&sql.rename_row, renames),
            (&sql.update_row, updates),
            (&sql.insert_row, inserts),
            (&sql.delete_extras, old_extras),
            (&sql.update_extras, changed_extras),
            (&sql.insert_extras, new_extras),
        ] {
            self.each(statement, &values).await?;
        }
        Ok(())
    }

    async fn add_entries(&mut self, changes: &[Change]) -> Result<()> {
        let entries = || changes.iter().flat_map(|change| &change.entries);
        self.each(&self.sql.insert_entry, &Vec::from_iter(entries().flat_map(entry_values)))
            .await?;

        let detailed = entries().filter(|entry| entry.origin.has_details());
        let detailed: BTreeSet<_> = detailed.map(|entry| entry.at.day()).collect();
        self.each(&self.sql.undo_clearing, &Vec::from_iter(detailed.into_iter().map(Value::from)))
            .await?;

        let mut days = BTreeMap::<Day, Vec<&Entry>>::new();
        entries().for_each(|entry| days.entry(entry.at.day()).or_default().push(entry));
        for (day, entries) in days {
            for some in entries.chunks(STAMPS_A_CHUNK) {
                self.add_stamps(day, some).await?;
            }
        }
        Ok(())
    }

    async fn add_stamps(&mut self, day: Day, entries: &[&Entry]) -> Result<()> {
        let last = self.chunks(&self.sql.last_chunk, day).await?.pop();
        let (statement, place, mut chunk) = match last {
            Some((id, open)) if open.len() < stamps::OPEN_CHUNK_BYTES => {
                (&self.sql.update_chunk, id, open)
            }
            _ => (&self.sql.insert_chunk, day, Vec::new()),
        };
        entries.iter().for_each(|entry| stamps::put(&mut chunk, Some(entry.stamp())));
        self.query(statement, &[place.into(), Value::Bytes(chunk)]).await.map(drop)
    }

    async fn add_events(&mut self, changes: &[Change]) -> Result<()> {
        let now = Time::now().millis();
        let events = changes.iter().flat_map(|it| it.events.iter().map(|&key| (it.id, key)));
        let added: Vec<_> = events.flat_map(|(user, key)| values![user, key, now]).collect();
        self.each(&self.sql.insert_event, &added).await?;
        let sweep = values![now - EVENT_LIFE_MS, (added.len() / 3 + SWEEP) as u64];
        let old = self.query(&self.sql.old_events, &sweep).await?;
        self.each(&self.sql.delete_event, &old.concat()).await.map(drop)
    }
}
