//! The Lua scripts, put together from their parts, and calls to them.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use redis::{Arg, Cmd, RedisWrite, ToRedisArgs};

use super::codec;
use super::connection::Request;
use crate::Time;

pub(in crate::store) struct Script {
    source: &'static str,
    /// Worked out on first use: a command that runs for a millisecond uses few of the scripts.
    sha: LazyLock<String>,
}

/// Redis refuses a script up front if its flags do not suit the node: one that `writes` when memory
/// is full, and any but one that `reads` on a replica. One that `frees` runs however full memory is.
macro_rules! script {
    (reads: $($part:literal),+) => { script!("flags=no-writes", $($part),+) };
    (writes: $($part:literal),+) => { script!("", $($part),+) };
    (frees: $($part:literal),+) => { script!("flags=allow-oom", $($part),+) };
    ($flags:literal, $($part:literal),+) => {{
        const SOURCE: &str = concat!("#!lua ", $flags, "\n", include_str!("prelude.lua"), $(include_str!($part)),+);
        Script { source: SOURCE, sha: LazyLock::new(|| redis::Script::new(SOURCE).get_hash().into()) }
    }};
}

/// A script that writes rows and attempts. It starts with the parts that `write::begin` declares.
macro_rules! writing_script {
    ($kind:ident: $($part:literal),+) => {
        script!($kind: "shard.lua", "write/marker.lua", "journal/append.lua", "journal/events.lua", $($part),+)
    };
}

/// The scripts that are the same for both layouts but for the parts that say where things are.
pub(in crate::store) struct Scripts {
    pub record: Script,
    pub commit: Script,
    /// `commit`, for changes that only take away.
    pub commit_removals: Script,
    pub fetch: Script,
    pub point: Script,
    /// `point`, for pointers that are all removed.
    pub unpoint: Script,
    pub trim: Script,
    pub verify: Script,
}

macro_rules! scripts {
    (rows: $rows:literal, pointers: $pointers:literal, index: $($index:literal),+) => {
        Scripts {
            record: writing_script!(writes: $rows, $($index,)+ "codec.lua", "write/record.lua"),
            commit: writing_script!(writes: $rows, $($index,)+ $pointers, "write/commit.lua"),
            commit_removals: writing_script!(frees: $rows, $($index,)+ $pointers, "write/commit.lua"),
            fetch: script!(reads: "shard.lua", $rows, "fetch.lua"),
            point: script!(writes: "shard.lua", $pointers, "write/point.lua"),
            unpoint: script!(frees: "shard.lua", $pointers, "write/point.lua"),
            trim: script!(frees: "shard.lua", $rows, "codec.lua", "journal/trim.lua"),
            verify: script!(reads: "shard.lua", $rows, $($index,)+ "check/verify.lua"),
        }
    };
}

pub(super) static CLASSIC: Scripts = scripts! {
    rows: "layout/classic/rows.lua",
    pointers: "layout/classic/pointers.lua",
    index: "layout/classic/index.lua"
};
pub(super) static MEND: Script = script!(
    writes: "shard.lua", "layout/classic/rows.lua", "layout/classic/index.lua", "check/verify.lua"
);
pub(super) static TIDY: Script = script!(writes: "shard.lua", "layout/classic/tidy.lua");

pub(super) static PACKED: Scripts = scripts! {
    rows: "layout/packed/rows.lua",
    pointers: "layout/packed/pointers.lua",
    index: "layout/packed/leaders.lua", "layout/packed/index.lua"
};
pub(super) static RECORD_BY_KEY: Script = writing_script!(
    writes: "layout/packed/active.lua", "layout/packed/leaders.lua", "layout/packed/index.lua",
    "codec.lua", "write/record.lua"
);
pub(super) static UNLISTED: Script = script!(reads: "shard.lua", "layout/packed/relist.lua");
pub(super) static RELIST: Script = script!(writes: "shard.lua", "layout/packed/relist.lua");
pub(super) static REBUILD: Script =
    script!(writes: "shard.lua", "layout/packed/leaders.lua", "layout/packed/rebuild.lua");

pub(super) static CREATE: Script = script!(writes: "create.lua");
pub(super) static META: Script = script!(frees: "meta.lua");
pub(super) static PROBE: Script = script!(writes: "shard.lua", "probe.lua");
pub(super) static PAGE: Script = script!(reads: "shard.lua", "page.lua");
pub(super) static REWRITE: Script = script!(frees: "shard.lua", "journal/rewrite.lua");
pub(super) static DROP_TEXTS: Script = script!(frees: "shard.lua", "journal/drop_texts.lua");
pub(super) static DROP_DAY: Script = script!(frees: "shard.lua", "journal/drop_day.lua");

/// A list that a script gets through `take_texts`.
#[derive(Default)]
pub(in crate::store) struct Texts {
    count: usize,
    bytes: Vec<u8>,
}

impl Texts {
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.count += 1;
        codec::put(&mut self.bytes, 4, text);
    }

    pub fn spelling(values: &[impl Display]) -> Self {
        let mut bytes = Vec::with_capacity(12 * values.len());
        for value in values {
            codec::put_with(&mut bytes, 4, |out| _ = write!(out, "{value}"));
        }
        Self { count: values.len(), bytes }
    }
}

/// A call that is being put together. Keys and arguments go in the order that the parts take them.
pub(in crate::store) struct Call {
    script: &'static Script,
    slot: u16,
    keys: Cmd,
    arguments: Cmd,
}

impl Call {
    pub fn new(script: &'static Script, slot: u16) -> Self {
        Self {
            script,
            slot,
            keys: Cmd::with_capacity(24, 512),
            arguments: Cmd::with_capacity(16, 256),
        }
    }

    pub fn key(&mut self, key: impl Display) -> &mut Self {
        self.keys.write_arg_fmt(key);
        self
    }

    pub fn arg(&mut self, argument: impl ToRedisArgs) -> &mut Self {
        self.arguments.arg(argument);
        self
    }

    pub fn texts(&mut self, texts: &Texts) -> &mut Self {
        self.arg(texts.count).arg(&texts.bytes)
    }

    /// Adds our time as the last argument, for `now_ms` in the prelude.
    pub fn finish(&self) -> Request {
        let parts = || self.keys.args_iter().chain(self.arguments.args_iter());
        let bytes = parts()
            .filter_map(|part| if let Arg::Simple(bytes) = part { Some(bytes) } else { None });
        let mut command = Cmd::with_capacity(
            parts().count() + 4,
            bytes.clone().map(<[u8]>::len).sum::<usize>() + 80,
        );
        command.arg("EVALSHA").arg(&*self.script.sha).arg(self.keys.args_iter().len());
        bytes.for_each(|bytes| command.write_arg(bytes));
        command.arg(Time::now().millis());
        Request { slot: self.slot, command, source: Some(self.script.source) }
    }
}
