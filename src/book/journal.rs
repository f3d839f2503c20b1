//! Reading the journal, a day at a time.

use foldhash::HashMap;
use serde::Serialize;

use super::{Book, walk::STEP};
use crate::model::{Day, Entry, Numbered, Stamp};
use crate::store::{ALL_DAYS, Bookmark, Stamps, Store};
use crate::{Details, Error, Name, Period, Result, Time, UserId};

/// A login as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct JournalLogin {
    /// Who logged in.
    pub user_id: UserId,
    /// Their name today.
    pub name: Name,
    /// When.
    pub at: Time,
    /// From where.
    #[serde(flatten)]
    pub details: Details,
}

/// The journal's logins by time, fetched a few thousand at a time.
pub struct Logins {
    book: Book,
    days: std::vec::IntoIter<Day>,
    entries: std::vec::IntoIter<Entry>,
}

impl Logins {
    /// Some more logins, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<JournalLogin>>> {
        while self.entries.len() == 0 {
            let Some(day) = self.days.next() else { return Ok(None) };
            let mut logins = Vec::new();
            self.book
                .each_entry(day, |entry| logins.extend((!entry.failed).then_some(entry)))
                .await?;
            logins.sort_by_key(|entry| (entry.at, entry.user));
            self.entries = logins.into_iter();
        }
        let entries: Vec<_> = self.entries.by_ref().take(STEP).collect();
        let ids: foldhash::HashSet<_> = entries.iter().map(|entry| entry.user).collect();
        let names: HashMap<_, _> =
            self.book.existing_rows(ids).await?.into_iter().map(|row| (row.id, row.name)).collect();
        let named = |entry: &Entry| {
            let name = names.get(&entry.user)?.clone();
            Some(JournalLogin {
                user_id: entry.user,
                name,
                at: entry.at,
                details: entry.to_attempt().details,
            })
        };
        Ok(Some(entries.iter().filter_map(named).collect()))
    }
}

impl Book {
    /// Every login in the journal, oldest first.
    pub async fn all_logins(&self) -> Result<Logins> {
        let days = self.journal_days(Period::default()).await?.into_iter();
        Ok(Logins { book: self.clone(), days, entries: Vec::new().into_iter() })
    }

    pub(crate) async fn journal_days(&self, period: Period) -> Result<Vec<Day>> {
        let first = period.since.map_or(*ALL_DAYS.start(), Time::day);
        let last = period.before.map_or(*ALL_DAYS.end(), |before| before.plus(-1).day());
        self.table.watch(self.store().await?.days(first..=last).await)
    }

    /// Shows `visit` the stamp of each of a day's attempts, in no order.
    pub(crate) async fn each_stamp(&self, day: Day, visit: impl FnMut(Stamp)) -> Result<()> {
        self.store().await?.stamps(day).await?.for_each(visit)
    }

    /// Shows `visit` each of a day's attempts whole, in no order.
    pub(crate) async fn each_entry(&self, day: Day, mut visit: impl FnMut(Entry)) -> Result<()> {
        each_entry(&*self.store().await?, day, |numbered| visit(numbered.entry)).await
    }

    /// Shows `visit` every stamp in `period`, failed attempts too: UTC day after UTC day, but in no
    /// order within one. It runs on a blocking thread, so that a long report holds up no login.
    pub(super) async fn fold_journal<S: Send + 'static>(
        &self,
        period: Period,
        mut state: S,
        visit: impl Fn(&mut S, Stamp) + Copy + Send + 'static,
    ) -> Result<S> {
        let (store, days) = (self.store().await?, self.journal_days(period).await?);
        let mut stamps = Stamps::default();
        // Each turn reads a day while the day before is being visited.
        for (done, day) in days.iter().map(Some).chain([None]).enumerate() {
            let visiting = tokio::task::spawn_blocking(move || {
                let visited = stamps.for_each(|stamp| {
                    if period.contains(stamp.at) {
                        visit(&mut state, stamp);
                    }
                });
                visited.map(|()| state)
            });
            stamps = match day {
                Some(&day) => store.stamps(day).await?,
                None => Stamps::default(),
            };
            state =
                visiting.await.map_err(|_| Error::unavailable("the report was interrupted"))??;
            self.progress.report("reading the journal", done, Some(days.len()));
        }
        Ok(state)
    }
}

pub(super) async fn each_entry(
    store: &dyn Store,
    day: Day,
    mut visit: impl FnMut(Numbered),
) -> Result<()> {
    let mut from = Some(Bookmark::default());
    while let Some(bookmark) = from {
        let entries;
        (entries, from) = store.entries(day, bookmark).await?;
        entries.into_iter().for_each(&mut visit);
    }
    Ok(())
}
