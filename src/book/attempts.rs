//! One user's logins and failed attempts.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::{Book, lists::check_page_size};
use crate::model::{EntryQuery, Numbered};
use crate::{Attempt, AttemptCursor, Name, Period, Result, UserId, Who};

/// Which of a user's attempts are wanted. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttemptFilter {
    /// When they were made.
    pub period: Period,
    /// Only the failed attempts, or with `false` only the logins.
    pub failed: Option<bool>,
}

/// Part of a list of attempts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct AttemptPage {
    /// Newest first. Of attempts with one time, the one that was reported later comes first.
    pub attempts: Vec<UserAttempt>,
    /// Where the next page starts; absent on the last.
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub next: Option<AttemptCursor>,
}

/// An attempt, and whose it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct UserAttempt {
    /// The user's id.
    #[cfg_attr(feature = "server", schema(value_type = i64))]
    pub user_id: UserId,
    /// Their name today.
    pub name: Name,
    /// The attempt.
    #[serde(flatten)]
    pub attempt: Attempt,
}

impl Book {
    /// A user's latest logins and failed attempts, newest first: of each, as many as the table's
    /// [`history`](crate::Settings::history) says.
    pub async fn history(&self, who: impl Into<Who>) -> Result<Vec<Attempt>> {
        let (id, limit) = (self.row(who.into()).await?.id, self.settings().await?.history.into());
        let queries =
            [false, true].map(|failed| EntryQuery::new(id, failed, Period::default(), limit));
        let entries = self.entries_of(queries.into_iter().filter(|_| limit > 0)).await?;
        Ok(entries.iter().map(|numbered| numbered.entry.to_attempt()).collect())
    }

    /// `n` of a user's attempts, out of all that the journal has.
    pub async fn attempts(
        &self,
        who: impl Into<Who>,
        filter: AttemptFilter,
        n: usize,
        after: Option<AttemptCursor>,
    ) -> Result<AttemptPage> {
        check_page_size(n)?;
        filter.period.check()?;
        let row = self.row(who.into()).await?;
        let query = |failed| {
            // One more than is shown tells whether there is a next page.
            let query = EntryQuery::new(row.id, failed, filter.period, n + 1);
            EntryQuery {
                before: after.map_or(query.before, |after| after.min(query.before)),
                ..query
            }
        };
        let kinds =
            [false, true].into_iter().filter(|&kind| filter.failed.is_none_or(|it| it == kind));
        let entries = self.entries_of(kinds.map(query)).await?;
        let attempt = |numbered: &Numbered| UserAttempt {
            user_id: row.id,
            name: row.name.clone(),
            attempt: numbered.entry.to_attempt(),
        };
        let next = (entries.len() > n).then(|| entries[n - 1].place());
        Ok(AttemptPage { attempts: entries.iter().take(n).map(attempt).collect(), next })
    }

    /// The answers to some queries together, newest first.
    async fn entries_of(&self, queries: impl Iterator<Item = EntryQuery>) -> Result<Vec<Numbered>> {
        let store = self.store().await?;
        let answers = try_join_all(Vec::from_iter(queries.map(|query| store.entries_of(query))));
        let mut entries = self.table.watch(answers.await)?.concat();
        entries.sort_unstable_by_key(|numbered| Reverse(numbered.place()));
        Ok(entries)
    }
}
