//! A table on Redis or Valkey: one node, a Sentinel group or a Cluster, in either layout.
//!
//! | module | job |
//! |---|---|
//! | `connection` | gets requests answered, through redirections and failovers |
//! | `script` | puts the Lua scripts together from their parts, and builds calls to them |
//! | `keys`, `layout` | the keys that every table has; where each layout keeps rows, pointers and lists |
//! | `codec` | the bytes of a row |
//! | `lookup`, `lists`, `users` | reading users |
//! | `write` | a login in place; everything else by compare-and-set |
//! | `journal` | the attempts, by day and by user |
//! | `upkeep`, `erasure`, `check`, `discard` | long work |
//! | `backend` | finding and creating a table |
//!
//! A *pointer* is the id under a name or an external id. A *shard* is the part of a table that lives
//! in one slot, and so can be changed by one script; a single node has just one.

mod backend;
mod check;
mod codec;
pub(super) mod connection;
pub(super) mod cursor;
mod discard;
mod erasure;
mod journal;
pub(super) mod keys;
pub(super) mod layout;
mod lists;
mod lookup;
mod script;
mod upkeep;
mod users;
mod write;

use std::sync::Arc;

pub(super) use backend::RedisBackend;
use connection::{Request, Server, slot_of};
use keys::Shard;
use layout::Layout;
use redis::ToRedisArgs;
use script::{Call, META, Script};

use crate::{Result, Settings};

pub(super) struct Redis {
    pub server: Arc<Server>,
    pub layout: Box<dyn Layout>,
    /// The key of the table's meta.
    meta: String,
    /// Every script checks this, so that a handle never writes to a later table of the same name.
    instance: String,
    settings: Settings,
}

impl Redis {
    pub fn shards(&self) -> &[Shard] {
        self.layout.shards()
    }

    /// Whether one script can reach every key of the table.
    fn is_local(&self) -> bool {
        self.shards().len() == 1
    }

    pub fn on_each_shard(&self, request: impl Fn(&Shard) -> Request) -> Vec<Request> {
        self.shards().iter().map(request).collect()
    }

    /// A call that has the keys and arguments of `shard.lua`.
    fn call(&self, script: &'static Script, shard: usize) -> Call {
        let shard = &self.shards()[shard];
        let mut call = Call::new(script, shard.slot);
        call.key(&shard.state).arg(&self.instance);
        call
    }

    /// A call to `meta.lua` on the table's meta.
    pub fn meta_call(&self, changes: impl ToRedisArgs) -> Request {
        Call::new(&META, slot_of(self.meta.as_bytes()))
            .key(&self.meta)
            .arg(&self.instance)
            .arg(changes)
            .finish()
    }

    /// Sends writes that may each be repeated, a pipeline of moderate length at a time.
    pub async fn write_in_steps(&self, requests: Vec<Request>) -> Result<()> {
        for some in requests.chunks(cursor::STEP) {
            self.server.write_all::<()>(some).await?;
        }
        Ok(())
    }

    pub async fn create_shards(&self) -> Result<()> {
        let states = self
            .on_each_shard(|shard| Request::on("HSET", &shard.state, ("instance", &self.instance)));
        self.server.write_all::<()>(&states).await?;
        self.server.write(self.meta_call(("set", "has_shards", 1))).await
    }
}
