//! Moving the write-ahead log into the file: beside the writes as a rule, and at once for an erasure.

use std::{sync::Arc, time::Duration};

use rusqlite::Connection;
use tokio::time::{Instant, sleep};

use super::file::File;
use crate::{Error, Result};

/// 128 MB. With rare checkpoints a page is written back once, and not once for every batch.
const LONG_LOG_PAGES: i64 = 65_536;

/// Each pass copies what was written during the one before, so they shrink quickly. SQLite syncs the
/// file only after a pass that no write has overtaken, and that sync should not be left to the last.
const PASSES: usize = 8;

/// Gives whether another connection was in the way, and how many pages the log has.
fn checkpoint(connection: &Connection, mode: &str) -> Result<(bool, i64)> {
    let mut pragma = connection.prepare_cached(&format!("PRAGMA wal_checkpoint({mode})"))?;
    Ok(pragma.query_row([], |row| Ok((row.get(0)?, row.get(1)?)))?)
}

pub(super) fn is_long(connection: &Connection) -> bool {
    checkpoint(connection, "NOOP").is_ok_and(|(_, pages)| pages >= LONG_LOG_PAGES)
}

impl File {
    /// SQLite's own checkpoint would hold every login up for a fifth of a second. If this one fails,
    /// SQLite's follows when the log is twice as long.
    pub(super) fn shorten_log(self: &Arc<Self>) {
        let (file, Ok(turn)) = (self.clone(), self.checkpointer.clone().try_lock_owned()) else {
            return;
        };
        let pass = |connection: &mut Connection| checkpoint(connection, "PASSIVE").map(drop);
        tokio::spawn(async move {
            let _turn = turn;
            file.beside_writes(move |connection| (0..PASSES).try_for_each(|_| pass(connection)))
                .await?;
            // The log starts over only if it has all been copied, so writes wait for the last of it.
            file.maintain(file.deadline(), pass).await
        });
    }

    pub async fn empty_log(&self) -> Result<()> {
        let deadline = self.deadline();
        // SQLite waits for readers, but not for another checkpoint.
        while self.maintain(deadline, |connection| checkpoint(connection, "TRUNCATE")).await?.0 {
            sleep(Duration::from_millis(10)).await;
            if Instant::now() >= deadline {
                return Err(Error::unavailable(
                    "a reader keeps erased data in the write-ahead log; run the erasure again when it has gone",
                ));
            }
        }
        Ok(())
    }
}
