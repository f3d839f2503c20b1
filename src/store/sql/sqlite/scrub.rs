//! Overwriting what the file still holds of deleted rows, while logins go on.
//!
//! `secure_delete` zeroes a row when it is deleted. But whenever SQLite moved that row between pages
//! before, it left a copy in the unused middle of the old page. `VACUUM` would remove those, and would
//! hold up every login for as long as it takes to rewrite the file. So this zeroes the unused bytes of
//! each page directly, a few megabytes at a time.
//!
//! A step holds the write lock and has the whole log copied into the file, so nobody else writes to the
//! file meanwhile. It changes only bytes to which the file format gives no meaning, so readers notice
//! nothing, and a crash at any point leaves the database as it was.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use rusqlite::Connection;
use tokio::time::{Instant, sleep};

use super::file::{APPLICATION_ID, File, run_long};
use super::{identity, log};
use crate::model::Reporter;
use crate::{Error, Result};

const STEP_BYTES: usize = 16 << 20;

/// Other processes wait for the lock by sleeping and trying again, so they need a gap to find.
const PAUSE: Duration = Duration::from_millis(20);

/// A page of a B-tree starts with one of these types. Any other page starts with the number of a page,
/// whose first byte is below the lowest type as long as the file has fewer pages than this.
const INTERIOR_PAGES: [u8; 2] = [2, 5];
const LEAF_PAGES: [u8; 2] = [10, 13];
const MOST_PAGES: usize = 2 << 24;

enum Step {
    /// The page to go on from, and the number of pages.
    Done(usize, usize),
    /// A reader keeps part of the log from being copied.
    Blocked,
    /// The kinds of page cannot be told apart in this file.
    Impossible,
}

impl File {
    pub(super) async fn scrub(self: &Arc<Self>, progress: &Reporter) -> Result<()> {
        // Page 1 has the file's header and the schema, and nothing of any user.
        let (mut page, mut deadline) = (2, self.deadline());
        loop {
            let file = self.clone();
            match self.maintain(self.deadline(), move |db| file.scrub_step(db, page)).await? {
                Step::Done(next, pages) if next > pages => break,
                Step::Done(next, pages) => {
                    progress.report("overwriting free space", next, Some(pages));
                    (page, deadline) = (next, self.deadline());
                }
                Step::Blocked if Instant::now() >= deadline => return Err(log::held_by_reader()),
                Step::Blocked => {}
                Step::Impossible => {
                    self.maintain(self.deadline(), |db| run_long(db, "VACUUM")).await?;
                    break;
                }
            }
            sleep(PAUSE).await;
        }
        self.empty_log().await
    }

    fn scrub_step(&self, db: &mut Connection, first: usize) -> Result<Step> {
        let checkpointer = self.second_connection()?;
        let transaction = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let number = |name| transaction.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        let (size, pages) = (number("page_size")? as usize, number("page_count")? as usize);
        // `auto_vacuum` adds a kind of page, and Windows does not let the locked bytes be read.
        if pages >= MOST_PAGES || number("auto_vacuum")? != 0 || !cfg!(unix) {
            return Ok(Step::Impossible);
        }
        if !log::copy_whole(&checkpointer)? {
            return Ok(Step::Blocked);
        }
        let end = (first + STEP_BYTES / size).min(pages + 1);
        self.confirm_identity()?;
        identity::with_handle(&self.path, |file| Pages { file, size }.zero_unused(first..end))
            .map_err(|error| Error::unavailable(format!("cannot overwrite free space: {error}")))?;
        // A page that a connection has cached would bring the old bytes back when it is next written.
        // Any commit makes the other connections drop their caches, and this one is told to.
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.commit()?;
        db.execute_batch("PRAGMA shrink_memory")?;
        Ok(Step::Done(end, pages))
    }
}

/// The file as pages, which are numbered from 1.
struct Pages<'a> {
    file: &'a fs::File,
    size: usize,
}

impl Pages<'_> {
    fn read(&mut self, pages: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; pages.len() * self.size];
        self.file.seek(SeekFrom::Start(((pages.start - 1) * self.size) as u64))?;
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn zero_unused(&mut self, pages: Range<usize>) -> io::Result<()> {
        let (free, bytes) = (self.free_leaves(&pages)?, self.read(pages.clone())?);
        for (number, page) in pages.zip(bytes.chunks(self.size)) {
            let unused = match free.contains(&number) {
                true => Vec::from_iter(Some(0..page.len())),
                false => unused_parts(page).ok_or_else(|| damaged(number))?,
            };
            for part in
                unused.into_iter().filter(|it| page[it.clone()].iter().any(|&byte| byte != 0))
            {
                self.file.seek(SeekFrom::Start(((number - 1) * self.size + part.start) as u64))?;
                self.file.write_all(&vec![0; part.len()])?;
            }
        }
        self.file.sync_data()
    }

    /// Those of `wanted` that are free. A program without `secure_delete` leaves rows in such pages.
    fn free_leaves(&mut self, wanted: &Range<usize>) -> io::Result<HashSet<usize>> {
        let words = |page: Vec<u8>| -> Vec<usize> {
            page.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word) as usize).collect()
        };
        // The header names the first trunk page at byte 32. A trunk names the next, counts its leaves,
        // and lists them.
        let (mut trunk, mut seen, mut leaves) =
            (words(self.read(1..2)?)[8], HashSet::default(), HashSet::default());
        while trunk != 0 && seen.insert(trunk) {
            let page = words(self.read(trunk..trunk + 1)?);
            let listed = page[2..].get(..page[1]).ok_or_else(|| damaged(trunk))?;
            leaves.extend(listed.iter().filter(|leaf| wanted.contains(leaf)));
            trunk = page[0];
        }
        Ok(leaves)
    }
}

/// The gap between a B-tree page's cell pointers and its cells, and the insides of its free blocks.
/// `None` if its header makes no sense.
fn unused_parts(page: &[u8]) -> Option<Vec<Range<usize>>> {
    let number = |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    let header = match page[0] {
        kind if INTERIOR_PAGES.contains(&kind) => 12,
        kind if LEAF_PAGES.contains(&kind) => 8,
        _ => return Some(Vec::new()),
    };
    let cells_start = number(5).filter(|&start| start != 0).unwrap_or(1 << 16);
    let mut parts = Vec::from_iter(Some(header + 2 * number(3)?..cells_start));
    // A free block starts with the offset of the next, which is higher, and its own length.
    let mut block = number(1)?;
    while block != 0 {
        if block < parts.last()?.end {
            return None;
        }
        parts.push(block + 4..block + number(block + 2)?.max(4));
        block = number(block)?;
    }
    parts.iter().all(|part| page.get(part.clone()).is_some()).then_some(parts)
}

fn damaged(page: usize) -> io::Error {
    io::Error::other(format!("page {page} is damaged; run `loginbook check`"))
}
