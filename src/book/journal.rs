//! Reading and sweeping the journal, a day at a time.

use foldhash::HashMap;
use serde::Serialize;

use super::{Book, walk::STEP};
use crate::journal::Entry;
use crate::model::Day;
use crate::{Error, Name, Period, Result, Time, UserId};

/// A login as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct JournalLogin {
    /// Who logged in.
    pub user_id: UserId,
    /// Their name today.
    pub name: Name,
    /// When.
    pub at: Time,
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
            let mut entries = self.book.journal_day(day).await?;
            entries.retain(|entry| !entry.failed);
            entries.sort_unstable();
            self.entries = entries.into_iter();
        }
        let entries: Vec<_> = self.entries.by_ref().take(STEP).collect();
        let ids: foldhash::HashSet<_> = entries.iter().map(|entry| entry.user).collect();
        let names: HashMap<_, _> =
            self.book.existing_rows(ids).await?.into_iter().map(|row| (row.id, row.name)).collect();
        let named = |entry: &Entry| {
            Some(JournalLogin {
                user_id: entry.user,
                name: names.get(&entry.user)?.clone(),
                at: entry.at,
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
        let first = period.since.map_or(0, Time::day);
        let last =
            period.before.map_or(i32::MAX.into(), |before| Time::stored(before.millis() - 1).day());
        self.table.watch(self.store().await?.journal_days(first..=last).await)
    }

    pub(crate) async fn journal_day(&self, day: Day) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for chunk in self.store().await?.read_journal(day).await? {
            chunk.for_each(|entry| entries.push(entry))?;
        }
        Ok(entries)
    }

    /// Shows `visit` every entry in `period`, failed attempts too: UTC day after UTC day, but in no
    /// order within one. It runs on a blocking thread, so that a long report holds up no login.
    pub(crate) async fn fold_journal<S: Send + 'static>(
        &self,
        period: Period,
        mut state: S,
        visit: impl Fn(&mut S, Entry) + Copy + Send + 'static,
    ) -> Result<S> {
        let (store, days) = (self.store().await?, self.journal_days(period).await?);
        let mut chunks = Vec::<crate::journal::Chunk>::new();
        // Each turn reads a day while the day before is being visited.
        for (done, day) in days.iter().map(Some).chain([None]).enumerate() {
            let visiting = tokio::task::spawn_blocking(move || {
                for chunk in chunks {
                    chunk.for_each(|entry| {
                        if period.contains(entry.at) {
                            visit(&mut state, entry);
                        }
                    })?;
                }
                Ok::<_, Error>(state)
            });
            chunks = match day {
                Some(&day) => store.read_journal(day).await?,
                None => Vec::new(),
            };
            state =
                visiting.await.map_err(|_| Error::unavailable("the report was interrupted"))??;
            self.progress.report("reading the journal", done, Some(days.len()));
        }
        Ok(state)
    }

    /// Removes the entries of `day` that are unwanted, and counts the logins among them. `judge` is
    /// asked for the test after the day has been read, so the test can be newer than any entry.
    pub(super) async fn sweep_journal<J, T>(&self, day: Day, judge: impl Fn() -> J) -> Result<u64>
    where
        J: Future<Output = Result<T>>,
        T: Fn(&Entry) -> bool,
    {
        let store = self.store().await?;
        let mut logins = None;
        loop {
            let (mut rewrites, mut removed) = (Vec::new(), 0);
            let (chunks, unwanted) = (store.read_journal(day).await?, judge().await?);
            for chunk in chunks {
                let mut kept = Vec::with_capacity(chunk.bytes.len());
                chunk.for_each(|entry| match unwanted(&entry) {
                    true => removed += u64::from(!entry.failed),
                    false => entry.encode(&mut kept),
                })?;
                if kept.len() < chunk.bytes.len() {
                    rewrites.push((chunk, kept));
                }
            }
            let logins = *logins.get_or_insert(removed);
            if rewrites.is_empty() || store.rewrite_journal(rewrites).await? {
                return Ok(logins);
            }
        }
    }
}
