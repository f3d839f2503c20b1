//! Loading a [`Draft`] with what its ops depend on, in the same way on every store.

use async_trait::async_trait;

use crate::model::{Entry, EntryQuery, EventKey, Key, Marks};
use crate::rules::{Digest, Draft, Op, Row};
use crate::{Result, Settings, Time, UserId};

/// The reads that come before a write. Each gives what it finds, in no order.
#[async_trait]
pub(super) trait Reader: Send {
    async fn rows(&mut self, ids: &[UserId], keys: &[Key]) -> Result<Vec<Row>>;
    async fn marks(&mut self) -> Result<Marks>;
    async fn tombstones(&mut self, digests: &[Digest]) -> Result<Vec<(Digest, Time)>>;
    async fn events(&mut self, events: &[(UserId, EventKey)]) -> Result<Vec<(UserId, EventKey)>>;
    async fn entries(&mut self, queries: &[EntryQuery]) -> Result<Vec<Entry>>;
}

/// The rows are read first, for a store that has no transactions. An attempt that arrives later
/// changes its row, which the store notices when it writes. An erasure leaves its tombstones before it
/// removes the row, so whoever finds no row finds those.
pub(super) async fn draft(
    reader: &mut impl Reader,
    settings: Settings,
    ops: &[&Op],
) -> Result<Draft> {
    let mut draft = Draft::new(settings);
    let (ids, keys) = draft.main_lookups(ops);
    draft.load_rows(reader.rows(&ids, &keys).await?);
    draft.load_rows(reader.rows(&[], &draft.other_lookups(ops, &keys)).await?);
    draft.load_marks(&reader.marks().await?);
    draft.tombstones.load(reader.tombstones(&draft.tombstone_lookups(ops)).await?);
    draft.load_events(reader.events(&draft.event_lookups(ops)).await?);
    draft.load_journal_events(reader.entries(&draft.event_queries(ops)).await?);
    draft.load_failures(reader.entries(&draft.failure_queries(ops)).await?);
    Ok(draft)
}
