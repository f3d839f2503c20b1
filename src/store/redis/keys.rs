//! The keys that both layouts have. Each layout's own are in its `keys.rs`.
//!
//! Private keys start with `<table>:_` and never end in `:id`, so no name's key can be one of them.

use super::connection::slot_of;
use crate::model::Day;

/// A hash of the table's settings and marks.
pub(in crate::store) fn meta(table: &str) -> String {
    format!("{table}:_meta")
}

/// Some users, and everything that a login by one of them touches. All of it is in one slot.
pub(in crate::store) struct Shard {
    /// What the shard's keys start with.
    pub prefix: String,
    pub slot: u16,
    /// A hash of the fields that `shard.lua` reads.
    pub state: String,
    /// A hash of each writer's latest request and its result.
    pub markers: String,
    /// A sorted set of the writers, by about when they last wrote.
    pub writers: String,
    /// A sorted set of the days that have attempts.
    pub days: String,
    /// A sorted set of the full pages of users' trails.
    pub pages: String,
    /// Two hashes of the event ids that have arrived lately.
    pub events: [String; 2],
    /// A hash of unfinished erasures, by id.
    pub erasures: String,
    /// A hash of times, by digest. The first shard has all of a table's.
    pub tombstones: String,
}

impl Shard {
    pub fn new(table: &str, tag: Option<u32>) -> Self {
        let prefix = tag.map_or_else(|| format!("{table}:_"), |tag| format!("{table}:_{{{tag}}}"));
        let key = |name| format!("{prefix}{name}");
        Self {
            slot: slot_of(prefix.as_bytes()),
            state: key("state"),
            markers: key("markers"),
            writers: key("writers"),
            days: key("attempt_days"),
            pages: key("trails"),
            events: [key("arrivals:0"), key("arrivals:1")],
            erasures: key("erasing"),
            tombstones: key("tombstones"),
            prefix,
        }
    }

    /// A hash of a day's attempts.
    pub fn day(&self, day: Day) -> String {
        format!("{}attempts:{day}", self.prefix)
    }

    /// The keys whose contents a repair could not replace, each with its type.
    pub fn kept_keys(&self) -> [(&String, &'static str); 7] {
        let [even, odd] = &self.events;
        let hash = |key| (key, "hash");
        let (state, erasures, tombstones) = (&self.state, &self.erasures, &self.tombstones);
        [
            hash(state),
            (&self.days, "zset"),
            (&self.pages, "zset"),
            hash(even),
            hash(odd),
            hash(erasures),
            hash(tombstones),
        ]
    }

    /// The keys that can be lost without harm, each with its type.
    pub fn spare_keys(&self) -> [(&String, &'static str); 2] {
        [(&self.markers, "hash"), (&self.writers, "zset")]
    }
}

/// Whether `name` is `kind`, a colon and a number.
pub(in crate::store) fn is_numbered(name: &str, kind: &str) -> bool {
    name.split_once(':')
        .is_some_and(|(start, number)| start == kind && number.parse::<i64>().is_ok())
}
