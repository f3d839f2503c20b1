//! The journal of an SQL table: a row for each attempt, and each day's stamps again in chunks, which
//! reports read many times faster than they could read the rows.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use foldhash::HashMap;
use futures_util::FutureExt;

use super::database::{Database, Value, values};
use super::rows::{read_entry, read_event};
use super::{Sql, Tables};
use crate::model::{Day, EntryQuery, EventKey, Numbered, Stamp};
use crate::store::{Bookmark, Erasure, Journal, Stamps, stamps};
use crate::{Result, Time, UserId};

/// How many entries one transaction reads or changes. Logins wait for no more than that.
const STEP: usize = 5000;

#[async_trait]
impl<D: Database> Journal for Sql<D> {
    async fn entries_of(&self, query: EntryQuery) -> Result<Vec<Numbered>> {
        self.read(move |t| async move { t.numbered(&[query]).await }.boxed()).await
    }

    async fn days(&self, days: RangeInclusive<Day>) -> Result<Vec<Day>> {
        self.read(move |t| t.days(days).boxed()).await
    }

    async fn stamps(&self, day: Day) -> Result<Stamps> {
        let chunks = self.read(move |t| t.chunks(&t.sql.chunks_of_day, day).boxed()).await?;
        Ok(Stamps { day, chunks: chunks.into_iter().map(|(_, chunk)| chunk).collect() })
    }

    async fn entries(&self, day: Day, from: Bookmark) -> Result<(Vec<Numbered>, Option<Bookmark>)> {
        self.read(move |t| t.entries_from(day, from, Time::END).boxed()).await
    }

    async fn recent_events(&self) -> Result<Vec<(UserId, EventKey)>> {
        let rows = self.read(|t| t.query(&t.sql.all_events, &[]).boxed()).await?;
        Ok(rows.into_iter().filter_map(read_event).collect())
    }

    async fn prune(&self, day: Day, before: Time) -> Result<()> {
        while !self.write_step(move |t| t.prune_some(day, before).boxed()).await? {}
        Ok(())
    }

    async fn prune_details(&self, day: Day, before: Time) -> Result<u64> {
        let (mut cleared, mut from) = (0, Some(Bookmark::default()));
        while let Some(bookmark) = from {
            let step =
                self.write_step(move |t| t.clear_some(day, bookmark, before).boxed()).await?;
            (cleared, from) = (cleared + step.0, step.1);
        }
        Ok(cleared)
    }

    async fn erase_entries(&self, day: Day, erasures: &[Erasure]) -> Result<()> {
        for some in erasures.chunks(STEP) {
            let some = some.to_vec();
            self.write_step(move |t| t.erase_entries(day, some).boxed()).await?;
        }
        Ok(())
    }
}

impl<D: Database> Sql<D> {
    async fn write_step<T: Send + 'static>(&self, job: impl super::Job<T>) -> Result<T> {
        self.database.write(self.database.deadline(), STEP, self.on_this_table(job)).await
    }
}

impl Tables<'_> {
    async fn days(&mut self, days: RangeInclusive<Day>) -> Result<Vec<Day>> {
        let (mut found, mut from) = (Vec::new(), *days.start());
        while let Value::Integer(day) =
            self.value(&self.sql.next_day, &values![from, *days.end()]).await?
        {
            found.push(day);
            from = day + 1;
        }
        Ok(found)
    }

    /// The ids and contents of those of a day's chunks that `statement` selects.
    pub async fn chunks(&mut self, statement: &str, day: Day) -> Result<Vec<(i64, Vec<u8>)>> {
        let read = |mut row: Vec<Value>| {
            let chunk = row.pop().and_then(Value::into_bytes);
            row[0].integer().zip(chunk).ok_or_else(|| stamps::unreadable(day))
        };
        self.query(statement, &values![day]).await?.into_iter().map(read).collect()
    }

    /// A bookmark is the sequence number of an entry, within the milliseconds into its day.
    async fn entries_from(
        &mut self,
        day: Day,
        from: Bookmark,
        before: Time,
    ) -> Result<(Vec<Numbered>, Option<Bookmark>)> {
        let (start, end) = (Time::start_of(day), Time::start_of(day + 1).min(before));
        let range = values![start.plus(from.within.cast_signed()), from.at, end, STEP as u64];
        let rows = self.query(&self.sql.entries_after, &range).await?;
        let entries = rows.iter().map(|row| read_entry(row)).collect::<Result<Vec<_>>>()?;
        let next = entries.get(STEP - 1).map(|last| Bookmark {
            at: last.sequence,
            within: last.entry.at.millis().abs_diff(start.millis()),
        });
        Ok((entries, next))
    }

    /// Says whether that was the last step. The stamps go in that one, so that an attempt which arrives
    /// between two steps loses both its row and its stamp, or neither.
    async fn prune_some(&mut self, day: Day, before: Time) -> Result<bool> {
        let range = values![Time::start_of(day), Time::start_of(day + 1).min(before), STEP as u64];
        let is_last = self.query(&self.sql.prune_entries, &range).await?.len() < STEP;
        if is_last {
            self.retain_stamps(day, |stamp| stamp.at >= before).await?;
            self.query(&self.sql.undo_clearing, &values![day]).await?;
        }
        Ok(is_last)
    }

    /// One step of dropping details. A day that has been cleared whole is noted, so that a prune every
    /// hour need not read it again. An attempt with details removes the note, even a note of a
    /// clearing that is under way.
    async fn clear_some(
        &mut self,
        day: Day,
        from: Bookmark,
        before: Time,
    ) -> Result<(u64, Option<Bookmark>)> {
        let sql = self.sql;
        if from.at == 0 {
            if self.value(&sql.is_cleared, &values![day]).await? == Value::Integer(1) {
                return Ok((0, None));
            }
            self.query(&sql.begin_clearing, &values![day]).await?;
        }
        let (mut entries, next) = self.entries_from(day, from, before).await?;
        entries.retain(|it| it.entry.origin.has_details());
        let cleared =
            entries.iter().flat_map(|it| values![it.sequence, it.entry.origin.host_digest()]);
        self.each(&sql.drop_details, &Vec::from_iter(cleared)).await?;
        if next.is_none() && day < before.day() {
            self.query(&sql.end_clearing, &values![day]).await?;
        }
        Ok((entries.len() as u64, next))
    }

    async fn erase_entries(&mut self, day: Day, erasures: Vec<Erasure>) -> Result<()> {
        let (start, end) = (Time::start_of(day), Time::start_of(day + 1));
        let ranges = erasures.iter().flat_map(|it| values![it.id, start, end, it.sequence]);
        let mut removed = HashMap::<Stamp, u32>::default();
        for row in self.each(&self.sql.erase_entries, &Vec::from_iter(ranges)).await? {
            if let (Some(user), Some(Some(at))) = (row[0].integer(), row[1].time()) {
                let failed = row[2] != Value::Integer(0);
                *removed.entry(Stamp { user, at, failed }).or_default() += 1;
            }
        }
        let is_kept = |stamp| match removed.get_mut(&stamp) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        };
        self.retain_stamps(day, is_kept).await
    }

    async fn retain_stamps(
        &mut self,
        day: Day,
        mut is_kept: impl FnMut(Stamp) -> bool + Send,
    ) -> Result<()> {
        for (id, chunk) in self.chunks(&self.sql.chunks_of_day, day).await? {
            let mut kept = Vec::with_capacity(chunk.len());
            stamps::read(day, &chunk, |stamp| {
                if stamp.is_some_and(&mut is_kept) {
                    stamps::put(&mut kept, stamp);
                }
            })?;
            if kept.is_empty() {
                self.query(&self.sql.delete_chunk, &values![id]).await?;
            } else if kept.len() < chunk.len() {
                self.query(&self.sql.update_chunk, &[id.into(), Value::Bytes(kept)]).await?;
            }
        }
        Ok(())
    }
}
