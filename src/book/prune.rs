//! Forgetting the past up to a cut-off: whole attempts, or only where they came from.

use serde::Serialize;

use super::{Book, turn::Turn};
use crate::model::Marks;
use crate::{Error, Period, Result, Time};

/// What [`Book::prune`] did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Pruned {
    /// Logins dropped from the journal.
    pub logins: u64,
    /// Users who lost logins or failed attempts.
    pub histories: u64,
    /// From when the journal is now complete.
    pub journal_since: Option<Time>,
}

impl Book {
    /// Drops the attempts from before `before`, which must not be in the future. Counts, last logins and
    /// the numbers of failed attempts stay.
    pub async fn prune(&self, before: Time) -> Result<Pruned> {
        let turn = self.turn_to_prune(before).await?;
        let pruned = self.drop_attempts(&turn, before).await;
        turn.end().await;
        pruned.map_err(Error::half_done)
    }

    /// Drops the addresses, agents, methods and hosts of the attempts from before `before`, which must
    /// not be in the future. Every count and report stays. Gives the number of attempts that had any.
    pub async fn prune_details(&self, before: Time) -> Result<u64> {
        let turn = self.turn_to_prune(before).await?;
        let cleared = self.drop_details(&turn, before).await;
        turn.end().await;
        cleared.map_err(Error::half_done)
    }

    async fn turn_to_prune(&self, before: Time) -> Result<Turn> {
        if before > Time::now() {
            return Err(Error::invalid(format!(
                "the cut-off {before} is in the future, so it would drop logins as they arrive"
            )));
        }
        self.turn().await
    }

    async fn drop_attempts(&self, turn: &Turn, before: Time) -> Result<Pruned> {
        let store = self.store().await?;
        // First, so that reports never take a half-pruned day for a quiet one.
        let pruned_before = Some(before.max(Time::stored(0)));
        store.advance(Marks { pruned_before, ..Marks::default() }).await?;

        let (mut logins, mut users) = (0, self.per_user::<bool>().await?);
        let days = self.journal_days(Period { since: None, before: Some(before) }).await?;
        for (done, &day) in days.iter().enumerate() {
            self.progress.report("pruning the journal", done, Some(days.len()));
            turn.confirm().await?;
            store.stamps(day).await?.for_each(|stamp| {
                if stamp.at < before {
                    logins += u64::from(!stamp.failed);
                    *users.of(stamp.user) = true;
                }
            })?;
            store.prune(day, before).await?;
        }
        let journal_since = store.marks().await?.journal_since();
        Ok(Pruned { logins, histories: users.changed().count() as u64, journal_since })
    }

    async fn drop_details(&self, turn: &Turn, before: Time) -> Result<u64> {
        let (store, mut cleared) = (self.store().await?, 0);
        let days = self.journal_days(Period { since: None, before: Some(before) }).await?;
        for (done, &day) in days.iter().enumerate() {
            self.progress.report("pruning details", done, Some(days.len()));
            turn.confirm().await?;
            cleared += store.prune_details(day, before).await?;
        }
        Ok(cleared)
    }
}
