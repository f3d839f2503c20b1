//! The packed layout's keys, and which bucket and shard each user and name belongs to.

use std::fmt::{self, Display};

use xxhash_rust::xxh3::xxh3_64;

use crate::UserId;
use crate::store::redis::connection::{SLOTS, slot_of};
use crate::store::redis::{keys::Shard, script::Call};

pub(in crate::store::redis) const DEFAULT_CAPACITY: u64 = 10_000_000;
pub(in crate::store::redis) const MAX_CAPACITY: u64 = 10_000_000_000;

/// At capacity, this leaves room for uneven luck below the 512 fields up to which a hash is compact.
const USERS_A_BUCKET: u64 = 320;

/// The longest value with which a hash stays compact, under Redis's default settings.
const LONGEST_IN_BUCKET: usize = 64;

/// Consecutive ids share a bucket in runs this long, so that a small table needs few keys.
const RUN: u64 = 16;

/// How many leaders the whole table keeps in order, by last login and by count.
const LEADERS: [usize; 2] = [2048, 10_240];
const FEWEST_LEADERS_A_SHARD: usize = 256;

/// The numbers that are fixed when a table is created. Both are powers of two.
#[derive(Clone, Copy)]
pub(in crate::store::redis) struct Shape {
    pub shards: usize,
    pub buckets: u64,
}

impl Shape {
    /// On Cluster, enough shards to spread evenly over several times today's primaries, and to keep
    /// each small enough to move. More would only cut batches into smaller pieces.
    pub fn new(capacity: u64, cluster_primaries: Option<usize>) -> Self {
        let shards = cluster_primaries.map_or(1, |primaries| {
            (8 * primaries)
                .max((capacity / 2_000_000) as usize)
                .clamp(32, SLOTS / 4)
                .next_power_of_two()
        });
        Self {
            shards,
            buckets: capacity.div_ceil(USERS_A_BUCKET).next_power_of_two().max(shards as u64),
        }
    }
}

pub(in crate::store::redis) struct Keys {
    pub shards: Vec<Shard>,
    pub buckets: u64,
    /// A hash of the rows that are too long for their buckets. Cluster has none: it moves a key in one
    /// piece, and gains nothing, since a batch brings each shard only a few logins.
    pub long_rows: Option<String>,
}

impl Keys {
    pub fn new(table: &str, shape: Shape) -> Self {
        let shards = match shape.shards {
            1 => vec![Shard::new(table, None)],
            count => {
                spread_tags(count).into_iter().map(|tag| Shard::new(table, Some(tag))).collect()
            }
        };
        let long_rows = (shape.shards == 1).then(|| format!("{}long_rows", shards[0].prefix));
        Self { shards, buckets: shape.buckets, long_rows }
    }

    /// Dense ids fill the buckets evenly, round by round; hashing the round scatters sparse ones.
    pub fn row_bucket(&self, id: UserId) -> u64 {
        let run = id.cast_unsigned() / RUN;
        run.wrapping_add(xxh3_64(&(run / self.buckets).to_le_bytes())) % self.buckets
    }

    pub fn name_bucket(&self, name: &str) -> u64 {
        xxh3_64(name.as_bytes()) % self.buckets
    }

    pub fn shard_of(&self, bucket: u64) -> usize {
        bucket as usize % self.shards.len()
    }

    /// A shard's buckets from `first` on, ascending.
    pub fn buckets_of(&self, shard: usize, first: u64) -> impl Iterator<Item = u64> {
        let shards = self.shards.len();
        ((first.saturating_sub(shard as u64)).next_multiple_of(shards as u64) + shard as u64
            ..self.buckets)
            .step_by(shards)
    }

    /// A hash of rows, by id.
    pub fn rows(&self, bucket: u64) -> impl Display {
        self.bucket("rows", bucket)
    }

    /// The hash of long rows, if a row of this length is kept there.
    pub fn apart(&self, length: usize) -> Option<&str> {
        self.long_rows.as_deref().filter(|_| length > LONGEST_IN_BUCKET)
    }

    pub fn declare_long_rows(&self, call: &mut Call) {
        match &self.long_rows {
            Some(key) => call.key(key).arg(LONGEST_IN_BUCKET),
            None => call.arg(""),
        };
    }

    /// A hash of pointers, by name.
    pub fn names(&self, bucket: u64) -> impl Display {
        self.bucket("names", bucket)
    }

    pub fn bucket(&self, kind: &'static str, bucket: u64) -> impl Display {
        let prefix = &self.shards[self.shard_of(bucket)].prefix;
        fmt::from_fn(move |f| write!(f, "{prefix}{kind}:{bucket}"))
    }

    /// `recent` or `top`, a sorted set of leaders; or `tally`. See `leaders.lua`.
    pub fn index(&self, shard: usize, part: &str) -> String {
        format!("{}{part}", self.shards[shard].prefix)
    }

    pub fn declare_index(&self, call: &mut Call, shard: usize) {
        let prefix = &self.shards[shard].prefix;
        for part in ["recent", "top", "tally", "next_recent", "next_top", "next_tally"] {
            call.key(format_args!("{prefix}{part}"));
        }
        call.arg(&LEADERS.map(|leaders| (leaders / self.shards.len()).max(FEWEST_LEADERS_A_SHARD)));
    }
}

/// For each of `count` equal ranges of slots, the lowest number that hashes near its middle. Nodes hold ranges
/// of slots, so this spreads shards evenly, which hashing the shard's number would leave to luck.
fn spread_tags(count: usize) -> Vec<u32> {
    let (mut tags, mut missing) = (vec![None; count], count);
    for tag in 0u32.. {
        let eighth = usize::from(slot_of(tag.to_string().as_bytes())) * count * 8 / SLOTS;
        if matches!(eighth % 8, 3 | 4) && tags[eighth / 8].is_none() {
            tags[eighth / 8] = Some(tag);
            missing -= 1;
        }
        if missing == 0 {
            break;
        }
    }
    // Neighbouring buckets have neighbouring ids, which tend to be busy together: put them far apart.
    (0..count)
        .filter_map(|shard| tags[shard.reverse_bits() >> (usize::BITS - count.ilog2())])
        .collect()
}
