//! The keys that both layouts have. Each layout's own are in its `keys.rs`.
//!
//! Private keys start with `<table>:_` and never end in `:id`, so no name's key can be one of them.

use super::connection::slot_of;
use super::script::{self, Call, Scripts, Texts};
use super::{classic, packed};
use crate::UserId;
use crate::model::Day;

/// A hash of the table's settings, its highest id, its prune cut-off and its columns' names.
pub(super) fn meta(table: &str) -> String {
    format!("{table}:_meta")
}

/// Some users, and everything that a login by one of them touches. All of it is in one slot.
pub(super) struct Shard {
    /// What the shard's keys start with.
    pub prefix: String,
    pub slot: u16,
    /// A hash: the table's instance, the shard's epoch and its first login.
    pub state: String,
    /// A hash of each writer's latest request and its result.
    pub markers: String,
    /// A sorted set of the writers, by about when they last wrote.
    pub writers: String,
    /// A sorted set of `<id>:<digest of an event id>`, by when each arrived.
    pub events: String,
    /// A sorted set of the days that have a journal list.
    pub days: String,
    /// A hash of unfinished erasures, by id.
    pub erasures: String,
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
            events: key("events"),
            days: key("days"),
            erasures: key("erasures"),
            prefix,
        }
    }

    /// A list of a day's journal chunks.
    pub fn journal(&self, day: Day) -> String {
        format!("{}journal:{day}", self.prefix)
    }
}

/// Where a table keeps its rows, names and index.
pub(super) enum Keys {
    Classic(Box<classic::Keys>),
    Packed(packed::Keys),
}

impl Keys {
    pub fn shards(&self) -> &[Shard] {
        match self {
            Self::Classic(keys) => std::slice::from_ref(&keys.shard),
            Self::Packed(keys) => &keys.shards,
        }
    }

    pub fn scripts(&self) -> &'static Scripts {
        match self {
            Self::Classic(_) => &script::CLASSIC,
            Self::Packed(_) => &script::PACKED,
        }
    }

    pub fn shard_of_user(&self, id: UserId) -> usize {
        match self {
            Self::Classic(_) => 0,
            Self::Packed(keys) => keys.shard_of(keys.row_bucket(id)),
        }
    }

    pub fn shard_of_name(&self, name: &str) -> usize {
        match self {
            Self::Classic(_) => 0,
            Self::Packed(keys) => keys.shard_of(keys.name_bucket(name)),
        }
    }

    /// Gives the layout's `rows.lua` what it takes.
    pub fn declare_rows(&self, call: &mut Call, ids: &[UserId]) {
        match self {
            Self::Classic(keys) => {
                ids.iter().flat_map(|&id| keys.row(id)).for_each(|key| _ = call.key(key))
            }
            Self::Packed(keys) => {
                keys.declare_long_rows(call);
                ids.iter().for_each(|&id| _ = call.key(keys.rows(keys.row_bucket(id))));
            }
        }
        let mut texts = Texts::default();
        ids.iter().for_each(|id| texts.spell(id));
        call.texts(&texts);
    }

    /// The key that has a name's pointer.
    pub fn name_key(&self, name: &str) -> String {
        match self {
            Self::Classic(keys) => keys.pointer(name).to_string(),
            Self::Packed(keys) => keys.names(keys.name_bucket(name)).to_string(),
        }
    }

    /// Gives the layout's index what it takes.
    pub fn declare_index(&self, call: &mut Call, shard: usize) {
        match self {
            Self::Classic(keys) => _ = call.key(&keys.recent).key(&keys.top).key(&keys.latest),
            Self::Packed(keys) => keys.declare_index(call, shard),
        }
    }
}
