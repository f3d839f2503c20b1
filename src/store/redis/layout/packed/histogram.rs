//! Reading the shards' histograms, which `leaders.lua` keeps.

use std::collections::BTreeMap;

use super::{Packed, keys::HISTOGRAM};
use crate::model::Position;
use crate::store::redis::connection::{NO_ARGUMENTS, Request};
use crate::store::redis::{Redis, cursor, lists::parse_floor};
use crate::{Result, Time};

pub(super) const QUARTER_MS: i64 = 900_000;

#[derive(Default)]
pub(super) struct Histogram {
    pub users: i64,
    pub moves: i64,
    pub drops: i64,
    pub horizon: i64,
    pub by_count: BTreeMap<i64, i64>,
    pub by_quarter: BTreeMap<i64, i64>,
    pub top_floor: Option<Position>,
    pub recent_floor: Option<Position>,
}

impl Histogram {
    fn parse(pairs: Vec<Vec<u8>>) -> Self {
        let mut histogram = Self::default();
        for [field, value] in pairs.as_chunks().0 {
            let number = cursor::number(value).unwrap_or(0);
            let floor = || Some(parse_floor(&String::from_utf8_lossy(value)));
            match &field[..] {
                b"users" => histogram.users = number,
                b"moves" => histogram.moves = number,
                b"drops" => histogram.drops = number,
                b"horizon" => histogram.horizon = number,
                b"top_floor" => histogram.top_floor = floor(),
                b"recent_floor" => histogram.recent_floor = floor(),
                [b'0'..=b'9', ..] => {
                    histogram.by_count.extend(cursor::number(field).map(|count| (count, number)))
                }
                [b'-', quarter @ ..] => histogram
                    .by_quarter
                    .extend(cursor::number(quarter).map(|quarter| (quarter, number))),
                _ => {}
            }
        }
        histogram
    }

    pub fn users_above(&self, count: u64) -> u64 {
        sum_from(&self.by_count, count.cast_signed() + 1)
    }

    /// Every zone's midnight is on a quarter of an hour, so this knows about any recent one.
    pub fn users_since(&self, time: Time) -> Option<u64> {
        let quarter = time.millis() / QUARTER_MS;
        let is_known = quarter * QUARTER_MS == time.millis() && quarter >= self.horizon;
        is_known.then(|| sum_from(&self.by_quarter, quarter))
    }
}

fn sum_from(users: &BTreeMap<i64, i64>, first: i64) -> u64 {
    users.range(first..).map(|(_, users)| users).sum::<i64>().max(0).cast_unsigned()
}

/// A histogram has a field for each different count, and a shard of L logins has fewer than √(2L).
pub(super) async fn read_all(keys: &Packed, store: &Redis) -> Result<Vec<Histogram>> {
    let request = |shard| Request::on("HGETALL", &keys.index(shard, HISTOGRAM), &NO_ARGUMENTS);
    let requests: Vec<_> = (0..keys.shards.len()).map(request).collect();
    Ok(store.server.read_all(&requests).await?.into_iter().map(Histogram::parse).collect())
}
