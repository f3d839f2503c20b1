//! Reading a day's chunks and shared texts.

use foldhash::HashSet;
use futures_util::future::try_join_all;

use super::chunk::{Chunk, Slot, TextsByDigest, decode_text, text_field};
use crate::Result;
use crate::model::{Day, Numbered, Stamp};
use crate::store::redis::Redis;
use crate::store::redis::connection::Request;
use crate::store::redis::lookup::CALL_ITEMS;
use crate::store::{Bookmark, Stamps};

/// How many chunks, of a kilobyte or a few, one request reads or rewrites.
pub(super) const CHUNKS_A_STEP: usize = 128;

/// How many such requests are sent together.
const STEPS_A_PIPELINE: usize = 64;

impl Redis {
    /// For each shard, the number of the chunk that takes the day's next attempt, if it has the day.
    /// That chunk may not exist yet.
    async fn open_chunks(&self, day: Day) -> Result<Vec<Option<usize>>> {
        self.server
            .read_all(&self.on_each_shard(|shard| Request::on("HGET", &shard.day(day), "open")))
            .await
    }

    pub(super) async fn read_stamps(&self, day: Day) -> Result<Stamps> {
        let mut requests = Vec::new();
        for (shard, open) in self.shards().iter().zip(self.open_chunks(day).await?) {
            let numbers: Vec<_> = open.into_iter().flat_map(|open| 0..=open).collect();
            let key = shard.day(day);
            requests
                .extend(numbers.chunks(CHUNKS_A_STEP).map(|some| Request::on("HMGET", &key, some)));
        }
        let mut chunks = Vec::new();
        for some in requests.chunks(STEPS_A_PIPELINE) {
            let replies = self.server.read_all::<Vec<Option<Vec<u8>>>>(some).await?;
            chunks.extend(replies.into_iter().flatten().flatten());
        }
        Ok(Stamps { day, chunks })
    }

    /// A bookmark is the number of a chunk, in every shard.
    pub(super) async fn read_entries(
        &self,
        day: Day,
        from: Bookmark,
    ) -> Result<(Vec<Numbered>, Option<Bookmark>)> {
        let (opens, first) = (self.open_chunks(day).await?, from.at as usize);
        let end = first + CHUNKS_A_STEP.div_ceil(opens.len());
        let reads = opens.iter().enumerate().filter_map(|(shard, open)| {
            let numbers = Vec::from_iter(first..end.min((*open)? + 1));
            Some(async move { self.entries_in(shard, day, &numbers, &|_| true).await })
        });
        let entries = try_join_all(Vec::from_iter(reads)).await?.concat();
        Ok((entries, opens.iter().any(|&open| open >= Some(end)).then(|| Bookmark::at(end as u64))))
    }

    /// The wanted entries in some of a day's chunks.
    pub(super) async fn entries_in(
        &self,
        shard: usize,
        day: Day,
        numbers: &[usize],
        is_wanted: &(dyn Fn(&Stamp) -> bool + Sync),
    ) -> Result<Vec<Numbered>> {
        let mut slots = Vec::new();
        for some in numbers.chunks(CHUNKS_A_STEP) {
            for chunk in self.chunks(shard, day, some).await? {
                slots.extend(
                    chunk
                        .slots(day)?
                        .into_iter()
                        .filter(|it| it.stamp.as_ref().is_some_and(is_wanted)),
                );
            }
        }
        let texts = self.texts(shard, day, slots.iter().collect()).await?;
        Ok(slots.iter().filter_map(|slot| slot.entry(&texts)).collect())
    }

    /// A chunk that does not exist is empty.
    pub(super) async fn chunks(
        &self,
        shard: usize,
        day: Day,
        numbers: &[usize],
    ) -> Result<Vec<Chunk>> {
        let fields: Vec<_> = numbers.iter().map(|number| (number, format!("d{number}"))).collect();
        let request = Request::on("HMGET", &self.shards()[shard].day(day), fields);
        let pairs: Vec<_> = self.server.read(request).await?;
        let chunk = |(stamps, details): (Option<Vec<u8>>, Option<Vec<u8>>)| Chunk {
            stamps: stamps.unwrap_or_default(),
            details: details.unwrap_or_default(),
        };
        Ok(pairs.into_iter().map(chunk).collect())
    }

    /// The shared texts that these attempts refer to.
    pub(super) async fn texts(
        &self,
        shard: usize,
        day: Day,
        slots: Vec<&Slot>,
    ) -> Result<TextsByDigest> {
        let digests =
            Vec::from_iter(HashSet::from_iter(slots.iter().filter_map(|slot| slot.details.text)));
        let key = self.shards()[shard].day(day);
        let request =
            |some: &[_]| Request::on("HMGET", &key, Vec::from_iter(some.iter().map(text_field)));
        let requests: Vec<_> = digests.chunks(CALL_ITEMS).map(request).collect();
        let found = self.server.read_all::<Vec<Option<Vec<u8>>>>(&requests).await?.concat();
        Ok(digests
            .into_iter()
            .zip(found)
            .filter_map(|(it, text)| Some((it, decode_text(&text?))))
            .collect())
    }
}
