//! The packed layout's keys, and which bucket and shard each row and pointer belongs to.

use std::fmt::{self, Display};

use xxhash_rust::xxh3::xxh3_64;

use crate::UserId;
use crate::model::Key;
use crate::store::meta::Meta;
use crate::store::redis::connection::{SLOTS, slot_of};
use crate::store::redis::keys::{Shard, is_numbered};

/// The kinds of bucket: hashes of rows by id, and of pointers by name or external id.
pub(super) const ROWS: &str = "users";
pub(super) const POINTERS: &str = "names";

/// The parts of a shard's index, in the order in which `leaders.lua` takes them.
pub(super) const INDEX: [&str; 3] = [RECENT, TOP, HISTOGRAM];
pub(super) const RECENT: &str = "leaders:recent";
pub(super) const TOP: &str = "leaders:top";
pub(super) const HISTOGRAM: &str = "histogram";

const ACTIVE: [&str; 2] = ["active:users", "active:names"];

pub(in crate::store) const DEFAULT_CAPACITY: u64 = 10_000_000;
pub(in crate::store) const MAX_CAPACITY: u64 = 10_000_000_000;

/// At capacity, this leaves room for uneven luck below the 512 fields up to which a hash is compact.
const USERS_A_BUCKET: u64 = 320;

/// The longest value with which a hash stays compact, under Redis's default settings.
pub(super) const LONGEST_IN_BUCKET: usize = 64;

/// Consecutive ids share a bucket in runs this long, so that a small table needs few keys.
const RUN: u64 = 16;

/// The numbers that are fixed when a table is created. Both are powers of two.
#[derive(Clone, Copy)]
pub(in crate::store) struct Shape {
    pub shards: usize,
    pub buckets: u64,
}

impl Shape {
    pub fn recorded(meta: &Meta) -> Option<Self> {
        let number = |field| meta.get::<u64>(field).filter(|number| number.is_power_of_two());
        let shards = number("shards").filter(|&shards| shards <= SLOTS as u64 / 4)?;
        Some(Self { shards: shards as usize, buckets: number("buckets")? })
    }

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

pub(in crate::store) struct Packed {
    pub shards: Vec<Shard>,
    pub buckets: u64,
    /// Cluster has none: it moves a key in one piece, and has a user's pointers in other shards.
    pub(super) active: Option<Active>,
}

/// Two large hashes for the users who log in, so that a batch reaches them all with a few commands.
pub(super) struct Active {
    /// The rows that have left their buckets, by id.
    pub rows: String,
    /// A copy of the pointers that logins have used.
    pub pointers: String,
}

impl Packed {
    pub fn new(table: &str, shape: Shape) -> Self {
        let shards = match shape.shards {
            1 => vec![Shard::new(table, None)],
            count => {
                spread_tags(count).into_iter().map(|tag| Shard::new(table, Some(tag))).collect()
            }
        };
        let [rows, pointers] = ACTIVE.map(|name| format!("{}{name}", shards[0].prefix));
        let active = (shape.shards == 1).then_some(Active { rows, pointers });
        Self { shards, buckets: shape.buckets, active }
    }

    /// Dense ids fill the buckets evenly, round by round; hashing the round scatters sparse ones.
    pub fn row_bucket(&self, id: UserId) -> u64 {
        let run = id.cast_unsigned() / RUN;
        run.wrapping_add(xxh3_64(&(run / self.buckets).to_le_bytes())) % self.buckets
    }

    pub fn pointer_bucket(&self, key: &Key) -> u64 {
        xxh3_64(key.as_str().as_bytes()) % self.buckets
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
        self.bucket(ROWS, bucket)
    }

    pub fn bucket(&self, kind: &'static str, bucket: u64) -> impl Display {
        let prefix = &self.shards[self.shard_of(bucket)].prefix;
        fmt::from_fn(move |f| write!(f, "{prefix}{kind}:{bucket}"))
    }

    /// One of the parts in [`INDEX`].
    pub fn index(&self, shard: usize, part: &str) -> String {
        format!("{}{part}", self.shards[shard].prefix)
    }
}

/// Whether one of these keys has this name after its shard's prefix.
pub(super) fn is_private(name: &str) -> bool {
    ACTIVE.contains(&name)
        || INDEX.contains(&name.trim_start_matches("next:"))
        || is_numbered(name, ROWS)
        || is_numbered(name, POINTERS)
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
