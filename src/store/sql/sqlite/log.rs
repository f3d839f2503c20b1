//! Moving the write-ahead log into the file: beside the writes as a rule, and at once for an erasure.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

use rusqlite::Connection;
use tokio::time::{Instant, sleep};

use super::file::File;
use crate::{Error, Result};

/// The log is long at this many times the size of the file, within these bounds: 4 MB and 128 MB. With
/// rare checkpoints a page is written back once, and not once for every batch: a log only as long as
/// the file costs a fifth of the logins a second.
const LONG_LOG_FILES: i64 = 4;
const LONG_LOG_PAGES: [i64; 2] = [2048, 65_536];
const PAGE_BYTES: i64 = 2048;

/// Each pass copies what was written during the one before, so they shrink quickly. SQLite syncs the
/// file only after a pass that no write has overtaken, and that sync should not be left to the last.
const PASSES: usize = 8;

/// What a checkpoint reports. The numbers are of pages.
struct Log {
    /// Another connection was in the way.
    busy: bool,
    length: i64,
    copied: i64,
}

fn checkpoint(connection: &Connection, mode: &str) -> Result<Log> {
    let mut pragma = connection.prepare_cached(&format!("PRAGMA wal_checkpoint({mode})"))?;
    Ok(pragma.query_row([], |row| {
        Ok(Log { busy: row.get(0)?, length: row.get(1)?, copied: row.get(2)? })
    })?)
}

/// The length in pages from which a file's log is long.
pub(super) struct LongLog(AtomicI64);

impl Default for LongLog {
    fn default() -> Self {
        Self(LONG_LOG_PAGES[0].into())
    }
}

impl LongLog {
    /// The file's size is looked at only when the answer could be yes, since this follows every write.
    /// SQLite's own limits are then set to twice the length.
    pub fn is_reached(&self, connection: &Connection) -> Result<bool> {
        let length = checkpoint(connection, "NOOP")?.length;
        if length < self.0.load(Relaxed) {
            return Ok(false);
        }
        let pages: i64 = connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
        let long = (pages * LONG_LOG_FILES).clamp(LONG_LOG_PAGES[0], LONG_LOG_PAGES[1]);
        self.0.store(long, Relaxed);
        set_limits(connection, long)?;
        Ok(length >= long)
    }
}

/// For a new connection, which has not yet looked at the file's size.
pub(super) fn set_first_limits(connection: &Connection) -> Result<()> {
    set_limits(connection, LONG_LOG_PAGES[1])
}

fn set_limits(connection: &Connection, long: i64) -> Result<()> {
    connection.pragma_update(None, "wal_autocheckpoint", 2 * long)?;
    Ok(connection.pragma_update(None, "journal_size_limit", 2 * long * PAGE_BYTES)?)
}

/// For a connection that is about to be closed, so there is nobody to tell if it fails.
pub(super) fn empty_now(connection: &Connection) {
    let _ = checkpoint(connection, "TRUNCATE");
}

/// Says whether all of the log is in the file now.
pub(super) fn copy_whole(connection: &Connection) -> Result<bool> {
    let log = checkpoint(connection, "PASSIVE")?;
    Ok(!log.busy && log.copied == log.length)
}

pub(super) fn held_by_reader() -> Error {
    Error::unavailable(
        "a reader keeps erased data in the write-ahead log; run the erasure again when it has gone",
    )
}

/// Copies nearly all of the log. False if a reader or another process's checkpoint holds that up.
fn catch_up(connection: &mut Connection) -> Result<bool> {
    let mut copied = checkpoint(connection, "NOOP")?.copied;
    for _ in 0..PASSES {
        let log = checkpoint(connection, "PASSIVE")?;
        if log.busy || log.copied == copied && copied < log.length {
            return Ok(false);
        }
        copied = log.copied;
    }
    Ok(true)
}

impl File {
    /// SQLite's own checkpoint would hold every login up for a fifth of a second. If this one fails,
    /// SQLite's follows when the log is twice as long.
    pub(super) fn shorten_log(self: &Arc<Self>) {
        let (file, Ok(turn)) = (self.clone(), self.checkpointer.clone().try_lock_owned()) else {
            return;
        };
        tokio::spawn(async move {
            let _turn = turn;
            if file.beside_writes(catch_up).await.unwrap_or(false) {
                // The log starts over only if it has all been copied, so our writes wait for the last of it.
                let _ = file.maintain(file.deadline(), |db| checkpoint(db, "PASSIVE")).await;
            }
        });
    }

    pub async fn empty_log(self: &Arc<Self>) -> Result<()> {
        let deadline = self.deadline();
        // SQLite waits for readers, but not for another checkpoint.
        while self.maintain(deadline, |connection| checkpoint(connection, "TRUNCATE")).await?.busy {
            sleep(Duration::from_millis(10)).await;
            if Instant::now() >= deadline {
                return Err(held_by_reader());
            }
        }
        Ok(())
    }
}
