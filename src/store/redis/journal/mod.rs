//! The journal of a Redis table. Each shard has the attempts of its own users.
//!
//! **By day.** A day is one hash of numbered *chunks*. A chunk is two fields: the stamps of some
//! attempts, which are all that reports read, and their details in the same order. Agents, methods and
//! hosts repeat, so the day holds each combination once, as a *shared text*. An attempt never moves;
//! one that is removed leaves a void.
//!
//! **By user.** A user's *trail* lists the time and the chunk of each of their attempts. Its latest part
//! is at the end of their row, where a login appends to it for free. A dozen or so logins, or
//! failures, then become a *page*: a member of one sorted set, in the order of user, kind and latest time.
//!
//! | module | job |
//! |---|---|
//! | `chunk` | the bytes of details and shared texts |
//! | `append` | what a write needs to add attempts |
//! | `day`, `trail` | reading by day, and by user |
//! | `rewrite` | pruning and erasing |
//! | `events` | the event ids that have arrived lately |

mod append;
mod chunk;
mod day;
mod events;
mod rewrite;
mod trail;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub(super) use append::Appendix;
use async_trait::async_trait;
use foldhash::HashMap;

use super::Redis;
use super::connection::Request;
use crate::model::{Day, EntryQuery, EventKey, Numbered};
use crate::store::{Bookmark, Erasure, Journal, Stamps};
use crate::{Result, Time, UserId};

#[async_trait]
impl Journal for Redis {
    async fn entries_of(&self, query: EntryQuery) -> Result<Vec<Numbered>> {
        let fetched = self.fetch(&[query.user], self.server.deadline()).await?.remove(0);
        match fetched.decode(query.user)? {
            Some((_, trail)) => self.follow_trail(trail, query).await,
            None => Ok(Vec::new()),
        }
    }

    async fn days(&self, days: RangeInclusive<Day>) -> Result<Vec<Day>> {
        let range = (days.start(), days.end(), "BYSCORE");
        let requests = self.on_each_shard(|shard| Request::on("ZRANGE", &shard.days, range));
        let days = BTreeSet::from_iter(self.server.read_all::<Vec<Day>>(&requests).await?.concat());
        Ok(days.into_iter().collect())
    }

    async fn stamps(&self, day: Day) -> Result<Stamps> {
        self.read_stamps(day).await
    }

    async fn entries(&self, day: Day, from: Bookmark) -> Result<(Vec<Numbered>, Option<Bookmark>)> {
        self.read_entries(day, from).await
    }

    async fn recent_events(&self) -> Result<Vec<(UserId, EventKey)>> {
        let mut events = Vec::new();
        for shard in 0..self.shards().len() {
            events.extend(self.arrived_events(shard, |_| true).await?);
        }
        Ok(events)
    }

    async fn prune(&self, day: Day, before: Time) -> Result<()> {
        // The trails come first, since afterwards nothing says whose they are.
        self.trim_trails(day, before).await?;
        if day < before.day() {
            return self.drop_day(day).await;
        }
        for shard in 0..self.shards().len() {
            self.remove(shard, day, &|stamp, _| stamp.at < before).await?;
        }
        Ok(())
    }

    async fn prune_details(&self, day: Day, before: Time) -> Result<u64> {
        self.clear_day(day, before).await
    }

    async fn erase_entries(&self, day: Day, erasures: &[Erasure]) -> Result<()> {
        let last_of: HashMap<_, _> = erasures.iter().map(|it| (it.id, it.sequence)).collect();
        for shard in BTreeSet::from_iter(last_of.keys().map(|&id| self.layout.shard_of_user(id))) {
            let is_erased = |stamp: &crate::model::Stamp, sequence| {
                last_of.get(&stamp.user).is_some_and(|&last| sequence <= last)
            };
            self.remove(shard, day, &is_erased).await?;
        }
        Ok(())
    }
}
