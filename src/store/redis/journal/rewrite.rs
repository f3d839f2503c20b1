//! Removing attempts, or their details, while more are being appended. Each step can be run again.

use foldhash::HashSet;

use super::chunk::{Chunk, Details, Slot, TextDigest, TextsByDigest};
use super::day::CHUNKS_A_STEP;
use crate::model::{Day, Sequence, Stamp};
use crate::store::redis::Redis;
use crate::store::redis::connection::Request;
use crate::store::redis::cursor::{STEP, Scan};
use crate::store::redis::lookup::{CALL_ITEMS, Group};
use crate::store::redis::script::{DROP_DAY, DROP_TEXTS, META, REWRITE};
use crate::{Result, Time};

/// Picks attempts by their stamps and sequence numbers.
pub(super) type Choice<'a> = dyn Fn(&Stamp, Sequence) -> bool + Sync + 'a;

/// What a pass over a day's chunks in one shard did.
#[derive(Default)]
struct Pass {
    changed: u64,
    /// The chunk that was open when it began.
    open: usize,
    /// The shared texts that are still referred to.
    used: HashSet<TextDigest>,
}

impl Redis {
    /// The details go first: an attempt that is already void could not lead a second try to its text.
    pub(super) async fn remove(
        &self,
        shard: usize,
        day: Day,
        is_chosen: &Choice<'_>,
    ) -> Result<()> {
        self.clear(shard, day, is_chosen).await?;
        let void = |slot: &mut Slot, _: &_| (slot.stamp, slot.details) = (None, Details::default());
        self.rewrite(shard, day, is_chosen, void).await.map(drop)
    }

    /// A day that has been cleared whole is marked with the last attempt that it then had, so that a
    /// prune every hour need not read it again.
    pub(super) async fn clear_day(&self, day: Day, before: Time) -> Result<u64> {
        let marks = self
            .on_each_shard(|shard| Request::on("HMGET", &shard.day(day), ("written", "cleared")));
        let marks = self.server.read_all::<(Option<Sequence>, Option<Sequence>)>(&marks).await?;
        let mut changed = 0;
        for (shard, (written, _)) in
            marks.into_iter().enumerate().filter(|(_, marks)| marks.0 != marks.1)
        {
            changed += self.clear(shard, day, &|stamp, _| stamp.at < before).await?;
            if day < before.day() {
                let mut call = self.call(&META, shard);
                call.key(self.shards()[shard].day(day)).arg(("set", "cleared", written));
                self.server.write::<()>(call.finish()).await?;
            }
        }
        Ok(changed)
    }

    /// Drops the details of the chosen attempts, and the shared texts that no other has.
    async fn clear(&self, shard: usize, day: Day, is_chosen: &Choice<'_>) -> Result<u64> {
        let clear = |slot: &mut Slot, texts: &TextsByDigest| {
            let dropped_host = slot.details.origin(texts).host_digest();
            slot.details =
                Details { event: slot.details.event, dropped_host, ..Details::default() };
        };
        let Pass { changed, open, used } = self.rewrite(shard, day, is_chosen, clear).await?;

        let key = self.shards()[shard].day(day);
        let texts = Scan::pairs("HSCAN", &key).matching("t*").all(&self.server).await?;
        let digests = texts.keys().filter_map(|field| TextDigest::try_from(&field[1..]).ok());
        let unused: Vec<_> =
            digests.filter(|digest| !used.contains(digest)).map(Vec::from).collect();
        let request = |some| self.call(&DROP_TEXTS, shard).key(&key).arg(open).arg(some).finish();
        self.write_in_steps(unused.chunks(CALL_ITEMS).map(request).collect()).await?;
        Ok(changed)
    }

    /// Applies `edit` to each chosen attempt of a day.
    async fn rewrite(
        &self,
        shard: usize,
        day: Day,
        is_chosen: &Choice<'_>,
        edit: impl Fn(&mut Slot, &TextsByDigest) + Sync,
    ) -> Result<Pass> {
        let key = self.shards()[shard].day(day);
        let Some(open) = self.server.read(Request::on("HGET", &key, "open")).await? else {
            return Ok(Pass::default());
        };
        let is_chosen =
            |slot: &Slot| slot.stamp.is_some_and(|stamp| is_chosen(&stamp, slot.sequence));
        let mut pass = Pass { open, ..Pass::default() };
        for numbers in Vec::from_iter(0..=open).chunks(CHUNKS_A_STEP) {
            // A request that was sent twice finds the chunks changed, and they are then read again.
            let mut is_done = false;
            while !is_done {
                let chunks = self.chunks(shard, day, numbers).await?;
                let mut slots =
                    chunks.iter().map(|chunk| chunk.slots(day)).collect::<Result<Vec<_>>>()?;
                let texts = self
                    .texts(shard, day, slots.iter().flatten().filter(|it| is_chosen(it)).collect())
                    .await?;
                let (mut call, changed_before) = (self.call(&REWRITE, shard), pass.changed);
                for ((number, old), slots) in numbers.iter().zip(&chunks).zip(&mut slots) {
                    let changed = edit_all(slots.iter_mut().filter(|it| is_chosen(it)), |it| {
                        edit(it, &texts)
                    });
                    if changed > 0 {
                        let new = Chunk::from_slots(slots);
                        call.arg(number)
                            .arg(&old.stamps)
                            .arg(&old.details)
                            .arg(new.stamps)
                            .arg(new.details);
                    }
                    pass.changed += changed;
                    pass.used.extend(slots.iter().filter_map(|slot| slot.details.text));
                }
                is_done = pass.changed == changed_before
                    || self.server.write(call.key(&key).finish()).await?;
            }
        }
        Ok(pass)
    }

    /// Removes a day's attempts before `before` from their users' trails.
    pub(super) async fn trim_trails(&self, day: Day, before: Time) -> Result<()> {
        let mut ids = Vec::new();
        self.read_stamps(day)
            .await?
            .for_each(|stamp| ids.extend((stamp.at < before).then_some(stamp.user)))?;
        ids.sort_unstable();
        ids.dedup();
        for some in ids.chunks(STEP) {
            let request = |group: &Group| {
                let mut call = self.call(&self.layout.scripts().trim, group.shard);
                self.layout.declare_rows(&mut call, &group.pick(some));
                call.key(&self.shards()[group.shard].pages)
                    .arg(before.min(Time::start_of(day + 1)).millis());
                call.finish()
            };
            self.write_in_steps(self.group_by_user(some).iter().map(request).collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn drop_day(&self, day: Day) -> Result<()> {
        let shards = self.shards().iter().enumerate();
        let requests = shards.map(|(i, it)| {
            self.call(&DROP_DAY, i).key(&it.days).key(it.day(day)).arg(day).finish()
        });
        self.write_in_steps(requests.collect()).await
    }
}

/// Counts the slots that `edit` has changed.
fn edit_all<'a>(slots: impl Iterator<Item = &'a mut Slot>, edit: impl Fn(&mut Slot)) -> u64 {
    let mut changed = 0;
    for slot in slots {
        let before = (slot.stamp, slot.details.clone());
        edit(slot);
        changed += u64::from(slot.stamp != before.0 || slot.details != before.1);
    }
    changed
}
