//! Copying a whole table: backup, restore, and moving between stores.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use serde::Serialize;
use tokio::time::Instant;

use super::{Book, walk::STEP};
use crate::rules::Op;
use crate::store::{Found, Marks, SeenEvent, Status, Store};
use crate::{Error, ErrorKind, Layout, Period, Result, Settings, Time, UserId, Who};

/// What [`Book::copy_to`] copied and verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Copied {
    /// Rows, with their columns and history.
    pub users: u64,
    /// Logins in the journal.
    pub logins: u64,
    /// Remembered event ids.
    pub event_ids: u64,
}

/// A digest of a collection that does not depend on its order.
#[derive(Default, PartialEq)]
struct Digest(u64);

impl Digest {
    fn add<T: Hash>(&mut self, items: impl IntoIterator<Item = T>) {
        let hasher = foldhash::quality::FixedState::default();
        self.0 =
            items.into_iter().fold(self.0, |sum, item| sum.wrapping_add(hasher.hash_one(item)));
    }
}

impl Book {
    /// Copies this table into `target`, which must be empty, and verifies the copy by reading it back.
    ///
    /// Until that is done the target refuses all use, and another copy to it starts afresh. Logins
    /// can go on meanwhile: each user is copied as they were at some moment during the call.
    pub async fn copy_to(&self, target: &Book, layout: Option<Layout>) -> Result<Copied> {
        let (source, began) = (self.store().await?, Time::now());
        let copy = target.prepare_copy(source.settings(), layout).await?;
        let mut digest = Digest::default();

        // Before the rows: an event id without its login would make a retry count for nothing.
        let mut events = source.events().await?;
        copy.defer_lists(true).await?;
        let users = self.copy_rows(&*copy, &mut digest).await?;
        copy.defer_lists(false).await?;
        let last_login = |id: UserId| {
            users.binary_search_by_key(&id, |user| user.0).ok().map(|user| users[user].1)
        };
        events.retain(|event| last_login(event.user).is_some());

        let (days, mut logins) = (self.journal_days(Period::default()).await?, 0);
        for (done, &day) in days.iter().enumerate() {
            self.progress.report("copying the journal", done, Some(days.len()));
            let mut entries = self.journal_day(day).await?;
            // What came after a user's row was read is not in its count, so it stays out of here too.
            entries.retain(|entry| {
                last_login(entry.user).is_some_and(|last| Some(entry.at) <= last.max(Some(began)))
            });
            logins += entries.iter().filter(|entry| !entry.failed).count() as u64;
            digest.add(&entries);
            copy.restore(entries, Vec::new()).await?;
        }
        copy.restore(Vec::new(), events.clone()).await?;
        let marks = source.marks().await?;
        copy.advance(marks.clone()).await?;

        let copied = Copied { users: users.len() as u64, logins, event_ids: events.len() as u64 };
        let ids: Vec<_> = users.iter().map(|user| Who::Id(user.0)).collect();
        if self.read_back(&*copy, &ids).await? != digest
            || !same_marks_and_events(&*copy, marks, events).await?
        {
            return Err(Error::damaged(format!(
                "the copy in {} differs from its source; run it again",
                target.address()
            )));
        }
        copy.set_status(Status::Ready).await?;
        Ok(copied)
    }

    async fn prepare_copy(
        &self,
        source: Settings,
        layout: Option<Layout>,
    ) -> Result<Arc<dyn Store>> {
        let occupied = || {
            Error::conflict(format!(
                "table {} in {} is not empty; copy to a new store or table",
                self.table(),
                self.address()
            ))
        };
        let mut settings = Settings { layout, capacity: None, ..source };
        match self.table.site.open().await? {
            Found::Nothing => {}
            Found::Table(store, status)
                if status == Status::Copying || is_unused(&*store, status).await? =>
            {
                let prepared = store.settings();
                if layout.is_none() || layout == prepared.layout {
                    (settings.layout, settings.capacity) = (prepared.layout, prepared.capacity);
                }
                store.set_status(Status::Copying).await?;
                self.table.forget();
                self.table.site.discard().await?;
            }
            _ => return Err(occupied()),
        }
        let (store, status) = self.table.site.create(settings, Status::Copying).await?;
        if status == Status::Copying { Ok(store) } else { Err(occupied()) }
    }

    /// Gives each copied user's id and latest attempt, by id.
    async fn copy_rows(
        &self,
        copy: &dyn Store,
        digest: &mut Digest,
    ) -> Result<Vec<(UserId, Option<Time>)>> {
        let (ids, mut users) = (self.ids().await?, Vec::new());
        for some in ids.chunks(5 * STEP) {
            self.progress.report("copying users", users.len(), Some(ids.len()));
            let rows = self.existing_rows(some.iter().copied()).await?;
            digest.add(&rows);
            users.extend(rows.iter().map(|row| (row.id, row.last.max(row.last_failed))));
            let ops = rows.into_iter().map(|row| Op::Restore(row.into())).collect();
            for outcome in copy.apply(Arc::new(ops), Instant::now() + self.table.timeout).await {
                outcome.map_err(|error| match error.kind() {
                    ErrorKind::Conflict => Error::unavailable(format!(
                        "a name changed hands during the copy ({error}); run it again"
                    )),
                    _ => error,
                })?;
            }
        }
        Ok(users)
    }

    async fn read_back(&self, copy: &dyn Store, users: &[Who]) -> Result<Digest> {
        let mut digest = Digest::default();
        for (step, some) in users.chunks(STEP).enumerate() {
            self.progress.report("verifying the copy", step * STEP, Some(users.len()));
            digest.add(copy.rows(some).await?.iter().flatten());
        }
        for day in copy.journal_days(0..=i32::MAX.into()).await? {
            for chunk in copy.read_journal(day).await? {
                chunk.for_each(|entry| digest.add([entry]))?;
            }
        }
        Ok(digest)
    }
}

async fn is_unused(store: &dyn Store, status: Status) -> Result<bool> {
    Ok(status == Status::Ready
        && store.user_count().await? == 0
        && store.marks().await? == Marks::default())
}

async fn same_marks_and_events(
    copy: &dyn Store,
    marks: Marks,
    mut events: Vec<SeenEvent>,
) -> Result<bool> {
    let mut arrived = copy.events().await?;
    arrived.sort_unstable();
    events.sort_unstable();
    Ok(arrived == events && copy.marks().await? == marks)
}
