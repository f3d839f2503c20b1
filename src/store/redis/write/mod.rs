//! The two ways to write.
//!
//! A login by a known user, which changes nothing but their counts, goes through `record`: one script
//! call that reads and writes the row in place. Every other write goes through `commit`, which reads a
//! `snapshot`, applies [`crate::rules`] on the client, and stores the result by compare-and-set. On
//! Cluster, `claims` first secures any new names and ids.

mod claims;
mod commit;
mod record;
mod record_call;
mod snapshot;
mod waves;

pub(super) use claims::Repoint;

use super::Redis;
use super::connection::Writer;
use super::journal::Appendix;
use super::script::{Call, Script};

impl Redis {
    /// A call that has the keys and arguments of `shard.lua`, `marker.lua` and the journal's parts.
    /// Calls that go to one shard in one request need a marker each, and so a `turn` each.
    fn begin(
        &self,
        script: &'static Script,
        shard: usize,
        writer: &Writer,
        turn: usize,
        appendix: &Appendix,
    ) -> Call {
        let mut call = self.call(script, shard);
        let shard = &self.shards()[shard];
        call.key(&shard.markers).key(&shard.writers);
        call.arg(format!("{}.{turn}", writer.name)).arg(writer.sequence);
        appendix.declare(&mut call, shard);
        call
    }
}
