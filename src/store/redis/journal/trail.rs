//! Reading one user's attempts through their trail.
//!
//! An *item* is an attempt's time (`i48`) and the number of its chunk (`u24`). In the row, a trail is
//! the number of failures' items (`u8`), those items, and then the items of logins. A page is
//! `<id>:f` or `<id>:l`, its latest time (`i48`), a number that makes it unique (`u48`), and its items.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Buf;
use futures_util::future::try_join_all;

use crate::model::{Day, EntryQuery, Numbered, Stamp};
use crate::store::redis::connection::Request;
use crate::store::redis::{Redis, codec};
use crate::{Result, Time};

const ITEM_BYTES: usize = 9;
const FEWEST_ITEMS_A_PAGE: usize = 12;
const PAGE_HEAD_BYTES: usize = 12;

/// Each request for pages asks for twice as many as the one before, up to this number.
const MOST_PAGES_A_STEP: usize = 2048;

#[derive(Clone, Copy)]
struct Item {
    at: Time,
    chunk: usize,
}

fn read_items(bytes: &[u8]) -> impl Iterator<Item = Item> {
    let read = |mut item: &[u8]| Item {
        at: Time::stored(item.get_int(codec::TIME_BYTES)),
        chunk: item.get_uint(ITEM_BYTES - codec::TIME_BYTES) as usize,
    };
    bytes.chunks_exact(ITEM_BYTES).map(read)
}

impl Redis {
    /// Answers a query, given the part of the trail that was in the user's row. The pages are read
    /// after the row, so an item that moves from one to the other meanwhile is seen twice, never missed.
    pub(in crate::store::redis) async fn follow_trail(
        &self,
        trail: &[u8],
        query: EntryQuery,
    ) -> Result<Vec<Numbered>> {
        let mut wanted = query.limit;
        loop {
            let (items, oldest) = self.latest_items(trail, query, wanted).await?;
            let mut entries = self.entries_at(&items, oldest, query).await?;
            // An item leads to nothing if its attempt has been pruned, or has been seen twice.
            if entries.len() >= query.limit || oldest == query.since {
                entries.sort_unstable_by_key(|numbered| Reverse(numbered.place()));
                entries.truncate(query.limit);
                return Ok(entries);
            }
            wanted = wanted.saturating_mul(2);
        }
    }

    /// Gives a time, and all the items from then to the end of the query's period. Those are at least
    /// `wanted`, unless the time is the start of the period.
    async fn latest_items(
        &self,
        trail: &[u8],
        query: EntryQuery,
        wanted: usize,
    ) -> Result<(Vec<Item>, Time)> {
        let (failures, rest) = trail.split_first().unwrap_or((&0, &[]));
        let (failures, logins) = rest.split_at(rest.len().min(usize::from(*failures) * ITEM_BYTES));
        let mut items = Vec::from_iter(read_items(if query.failed { failures } else { logins }));

        let key = &self.shards()[self.layout.shard_of_user(query.user)].pages;
        let prefix =
            format!("{}:{}", query.user, if query.failed { 'f' } else { 'l' }).into_bytes();
        let mut lowest = [b"[", prefix.as_slice()].concat();
        codec::put_time(&mut lowest, Some(query.since));
        let mut highest = [b"(", prefix.as_slice(), &[u8::MAX]].concat();
        let mut step = (wanted / FEWEST_ITEMS_A_PAGE + 2).min(MOST_PAGES_A_STEP);
        loop {
            let range = (&highest, &lowest, "BYLEX", "REV", "LIMIT", 0, step);
            let pages: Vec<Vec<u8>> = self.server.read(Request::on("ZRANGE", key, range)).await?;
            let bodies = pages.iter().filter_map(|page| page.get(prefix.len() + PAGE_HEAD_BYTES..));
            items.extend(bodies.flat_map(read_items));
            let oldest = keep_latest(&mut items, query, wanted);
            // No page after the last one has anything later than that one's latest time.
            let Some(last) = pages.get(step - 1) else { return Ok((items, oldest)) };
            if codec::take_time(&mut &last[prefix.len()..]).flatten() < Some(oldest) {
                return Ok((items, oldest));
            }
            highest = [b"(", last.as_slice()].concat();
            step = (2 * step).min(MOST_PAGES_A_STEP);
        }
    }

    /// The query's entries from `oldest` on, out of the chunks that the items name.
    async fn entries_at(
        &self,
        items: &[Item],
        oldest: Time,
        query: EntryQuery,
    ) -> Result<Vec<Numbered>> {
        let mut chunks = BTreeMap::<Day, BTreeSet<usize>>::new();
        items
            .iter()
            .for_each(|item| _ = chunks.entry(item.at.day()).or_default().insert(item.chunk));
        let is_wanted =
            |it: &Stamp| (it.user, it.failed) == (query.user, query.failed) && it.at >= oldest;
        let shard = self.layout.shard_of_user(query.user);
        let reads = chunks.into_iter().map(|(day, numbers)| async move {
            self.entries_in(shard, day, &Vec::from_iter(numbers), &is_wanted).await
        });
        let mut entries = try_join_all(Vec::from_iter(reads)).await?.concat();
        entries.retain(|numbered| numbered.place() < query.before);
        Ok(entries)
    }
}

/// Keeps the latest `wanted` items of the query's period and any that tie with the last of them, and
/// gives the time from which all have been kept. Items at the very end of the period do not count
/// towards the number, since only their entries can tell on which side of a cursor they are.
fn keep_latest(items: &mut Vec<Item>, query: EntryQuery, wanted: usize) -> Time {
    items.retain(|item| query.since <= item.at && item.at <= query.before.at);
    items.sort_unstable_by_key(|item| Reverse(item.at));
    let mut earlier = items.iter().filter(|item| item.at < query.before.at);
    let oldest = earlier.nth(wanted.saturating_sub(1)).map_or(query.since, |item| item.at);
    items.retain(|item| item.at >= oldest);
    oldest
}
