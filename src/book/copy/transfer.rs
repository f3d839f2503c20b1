//! Moving a table's contents while logins go on, so that each user's row, attempts and event ids agree.
//!
//! Each row is read together with the journal's sequence number at that instant. The user's entries
//! with higher numbers stay out of the copy, as the row does not count them.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use tokio::time::Instant;

use super::Copied;
use crate::book::{journal::each_entry, walk::STEP};
use crate::model::{Reporter, Sequence};
use crate::rules::Op;
use crate::store::{ALL_DAYS, Bookmark, Store};
use crate::{Error, ErrorKind, Result, UserId, Who};

/// A user who has been copied.
struct User {
    id: UserId,
    sequence: Sequence,
    row_digest: u64,
}

pub(super) struct Transfer<'a> {
    pub source: &'a dyn Store,
    pub target: &'a dyn Store,
    pub progress: &'a Reporter,
    pub timeout: Duration,
}

impl Transfer<'_> {
    /// Fills the target, which is empty, and reads it back. The source's journal must only grow
    /// meanwhile, so nothing may be pruned or erased.
    pub async fn run(self) -> Result<Copied> {
        // Before the rows: an event id whose login the copy lacks would keep that from being sent again.
        let mut events = self.source.recent_events().await?;
        self.target.defer_lists(true).await?;
        let users = self.copy_rows().await?;
        self.target.defer_lists(false).await?;

        events.retain(|&(id, _)| find(&users, id).is_some());
        events.sort_unstable();
        self.write(events.iter().map(|&(user, key)| Op::RestoreEvent(user, key)).collect()).await?;
        let (logins, journal_digest) = self.copy_journal(&users).await?;
        let mut tombstones = self.source.all_tombstones().await?;
        for some in tombstones.chunks(STEP) {
            self.target.restore_tombstones(some).await?;
        }
        let marks = self.source.marks().await?;
        self.target.advance(marks.clone()).await?;

        let mut copied_tombstones = self.target.all_tombstones().await?;
        tombstones.sort_unstable();
        copied_tombstones.sort_unstable();
        let copied_events = HashSet::from_iter(self.target.recent_events().await?);
        let is_same = self.rows_are_same(&users).await?
            && self.digest_of_copied_journal().await? == journal_digest
            && events.iter().all(|event| copied_events.contains(event))
            && copied_tombstones == tombstones
            && self.target.marks().await? == marks;
        if !is_same {
            return Err(Error::damaged("the copy differs from its source; run it again"));
        }
        Ok(Copied {
            users: users.len() as u64,
            logins,
            event_ids: events.len() as u64,
            findings: Vec::new(),
        })
    }

    async fn write(&self, mut ops: Vec<Op>) -> Result<()> {
        while !ops.is_empty() {
            let some = Arc::new(ops.drain(..ops.len().min(5 * STEP)).collect());
            for outcome in self.target.apply(some, Instant::now() + self.timeout).await {
                outcome.map_err(|error| match error.kind() {
                    ErrorKind::Conflict => Error::unavailable(format!(
                        "a name changed hands during the copy ({error}); run it again"
                    )),
                    _ => error,
                })?;
            }
        }
        Ok(())
    }

    async fn ids(&self) -> Result<Vec<UserId>> {
        let (mut ids, mut from) = (Vec::new(), Some(Bookmark::default()));
        while let Some(bookmark) = from {
            self.progress.report("scanning users", ids.len(), None);
            let some;
            (some, from) = self.source.scan_ids(bookmark).await?;
            ids.extend(some);
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// Gives the users by ascending id.
    async fn copy_rows(&self) -> Result<Vec<User>> {
        let (ids, mut users) = (self.ids().await?, Vec::new());
        for some in ids.chunks(5 * STEP) {
            self.progress.report("copying users", users.len(), Some(ids.len()));
            let mut rows = self.source.rows_with_sequence(some).await?;
            rows.sort_unstable_by_key(|(row, _)| row.id);
            users.extend(rows.iter().map(|(row, sequence)| User {
                id: row.id,
                sequence: *sequence,
                row_digest: digest(row),
            }));
            self.write(rows.into_iter().map(|(row, _)| Op::RestoreRow(row.into())).collect())
                .await?;
        }
        Ok(users)
    }

    /// Gives the number of logins, and the digest of all entries.
    async fn copy_journal(&self, users: &[User]) -> Result<(u64, u64)> {
        let erasures = self.source.erasures().await?;
        let erasures: foldhash::HashMap<_, _> = erasures.iter().map(|it| (it.id, it)).collect();
        let (days, mut logins, mut sum) = (self.source.days(ALL_DAYS).await?, 0, 0_u64);
        let mut ops = Vec::new();
        for (done, &day) in days.iter().enumerate() {
            self.progress.report("copying the journal", done, Some(days.len()));
            let mut from = Some(Bookmark::default());
            while let Some(bookmark) = from {
                let entries;
                (entries, from) = self.source.entries(day, bookmark).await?;
                for numbered in entries {
                    let user = numbered.entry.user;
                    let is_counted =
                        find(users, user).is_some_and(|it| numbered.sequence <= it.sequence);
                    if is_counted && !erasures.get(&user).is_some_and(|it| it.covers(&numbered)) {
                        logins += u64::from(!numbered.entry.failed);
                        sum = sum.wrapping_add(digest(&numbered.entry));
                        ops.push(Op::RestoreEntry(numbered.entry));
                    }
                }
                if ops.len() >= 4 * STEP {
                    self.write(std::mem::take(&mut ops)).await?;
                }
            }
        }
        self.write(ops).await?;
        Ok((logins, sum))
    }

    async fn rows_are_same(&self, users: &[User]) -> Result<bool> {
        for (step, some) in users.chunks(STEP).enumerate() {
            self.progress.report("verifying the copy", step * STEP, Some(users.len()));
            let who: Vec<_> = some.iter().map(|user| Who::Id(user.id)).collect();
            let rows = self.target.rows(&who).await?;
            let found = rows.iter().map(|row| row.as_ref().map(digest));
            if !found.eq(some.iter().map(|user| Some(user.row_digest))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn digest_of_copied_journal(&self) -> Result<u64> {
        let mut sum = 0_u64;
        for day in self.target.days(ALL_DAYS).await? {
            each_entry(self.target, day, |numbered| {
                sum = sum.wrapping_add(digest(&numbered.entry))
            })
            .await?;
        }
        Ok(sum)
    }
}

fn find(users: &[User], id: UserId) -> Option<&User> {
    users.binary_search_by_key(&id, |user| user.id).ok().map(|place| &users[place])
}

fn digest(item: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(item)
}
