//! Where a table keeps its rows, its pointers and its lists. All else is the same in both layouts.
//!
//! Each layout also has three Lua parts that the shared scripts are put together with: `rows.lua`,
//! `pointers.lua` and `index.lua`.

pub(in crate::store) mod classic;
pub(in crate::store) mod packed;

use async_trait::async_trait;

use super::Redis;
use super::check::Auditor;
use super::connection::Request;
use super::keys::Shard;
use super::script::{Call, Script, Scripts};
use crate::model::{Key, Order};
use crate::rules::{Change, Row};
use crate::store::Bookmark;
use crate::{Result, Stored, Time, UserId};

#[async_trait]
pub(in crate::store) trait Layout: Send + Sync {
    fn shards(&self) -> &[Shard];

    fn scripts(&self) -> &'static Scripts;

    fn shard_of_user(&self, id: UserId) -> usize;

    fn shard_of_pointer(&self, key: &Key) -> usize;

    /// The Redis key that has the pointer.
    fn pointer_key(&self, key: &Key) -> String;

    fn read_pointer(&self, key: &Key) -> Request;

    /// Gives `rows.lua` what it takes.
    fn declare_rows(&self, call: &mut Call, ids: &[UserId]);

    /// Gives `index.lua` what it takes.
    fn declare_index(&self, call: &mut Call, shard: usize);

    /// A way to record logins without looking up their ids first, if the layout has one.
    fn by_key(&self) -> Option<&dyn RowsByKey> {
        None
    }

    /// The keys and new values of the cells that a change alters, where those have keys of their own.
    /// An empty value removes one.
    fn changed_cells<'a>(&self, _: &'a Change) -> Vec<(String, &'a str)> {
        Vec::new()
    }

    /// The sorted set that has a shard's users in this order, if there is one.
    fn list(&self, shard: usize, order: Order) -> Option<List>;

    /// See [`Users::scan`](crate::store::Users::scan).
    async fn scan(&self, store: &Redis, from: Bookmark) -> Result<(Vec<Row>, Option<Bookmark>)>;

    async fn scan_ids(
        &self,
        store: &Redis,
        from: Bookmark,
    ) -> Result<(Vec<UserId>, Option<Bookmark>)>;

    async fn user_count(&self, store: &Redis) -> Result<u64>;

    async fn users_above(&self, store: &Redis, counts: &[u64]) -> Result<Vec<u64>>;

    async fn users_since(&self, store: &Redis, times: &[Time]) -> Result<Option<Vec<u64>>>;

    fn describe(&self, row: &Row) -> Vec<Stored>;

    /// Removes what erased users have left outside their rows. Those in `returned` have a row again.
    async fn remove_leftovers(
        &self,
        store: &Redis,
        erased: &[UserId],
        returned: &[UserId],
    ) -> Result<()>;

    async fn check(&self, auditor: &mut Auditor<'_>) -> Result<()>;

    /// Whether the layout has a private key with this name after its shard's prefix.
    fn has_private_key(&self, name: &str) -> bool;

    /// Removes the keys that are not private.
    async fn discard_public_keys(&self, _: &Redis) -> Result<()> {
        Ok(())
    }
}

pub(in crate::store) trait RowsByKey: Sync {
    /// `record.lua`, with a part that finds rows by key in place of `rows.lua`.
    fn record_script(&self) -> &'static Script;

    /// Gives that part what it takes.
    fn declare_rows(&self, call: &mut Call, keys: &[&Key]);
}

pub(in crate::store) struct List {
    pub key: String,
    /// If the set has only the leading users: the hash and the field that say where it stops.
    pub floor: Option<(String, &'static str)>,
}
