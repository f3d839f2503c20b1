//! What an import needs of a table, beyond the public calls.

use super::{Book, Turn};
use crate::model::Marks;
use crate::rules::Digest;
use crate::{Result, Time, UserId};

impl Book {
    pub(crate) async fn marks(&self) -> Result<Marks> {
        self.table.watch(self.store().await?.marks().await)
    }

    /// Keeps the ids up to this one from being assigned.
    pub(crate) async fn reserve_ids(&self, highest_id: UserId) -> Result<()> {
        self.store().await?.advance(Marks { highest_id, ..Marks::default() }).await
    }

    /// Puts off ordering the lists while many rows are loaded, or catches up.
    pub(crate) async fn defer_lists(&self, defer: bool) -> Result<()> {
        self.store().await?.defer_lists(defer).await
    }

    /// Those of these tombstones that exist.
    pub(crate) async fn tombstones(&self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>> {
        self.store().await?.tombstones(digests).await
    }

    /// Waits for the turn at this table, for as long as `still_wanted` succeeds.
    pub(crate) async fn turn_while(&self, still_wanted: impl Fn() -> Result<()>) -> Result<Turn> {
        Turn::take(self.store().await?, still_wanted).await
    }
}
