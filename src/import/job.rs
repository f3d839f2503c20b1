//! One import from start to finish.
//!
//! Most of it is parsing and file access, so it runs on a blocking thread and waits there for the
//! runtime to carry out its calls to the store.

use std::sync::{Arc, Weak};

use tokio::runtime::Handle;

use super::check::{Checked, Naming, Target, check};
use super::records::Records;
use super::writer::Writer;
use super::{Import, Source, Summary};
use crate::book::{Turn, WAITING};
use crate::rules::Op;
use crate::{Book, Error, Result, Who};

pub(super) struct Job {
    pub book: Book,
    pub options: Import,
    pub runtime: Handle,
    /// Gone once the caller has dropped the future.
    caller: Weak<()>,
}

/// From here on, ordering the lists once at the end is quicker than keeping them in order.
const MANY_USERS: usize = 50_000;

pub(super) async fn run(book: Book, source: Source, options: Import) -> Result<Summary> {
    let caller = Arc::new(());
    let job = Job { book, options, runtime: Handle::current(), caller: Arc::downgrade(&caller) };
    let finished = tokio::task::spawn_blocking(move || job.run(source)).await;
    finished.map_err(|_| interrupted())?
}

pub(super) fn interrupted() -> Error {
    Error::unavailable("the import was interrupted")
}

impl Job {
    pub fn wait<T>(&self, call: impl Future<Output = T>) -> T {
        self.runtime.block_on(call)
    }

    /// Reports progress. Fails if nobody is waiting for the import any more.
    pub fn reached(&self, stage: &'static str, done: usize, total: Option<usize>) -> Result<()> {
        self.book.progress.report(stage, done, total);
        self.caller.upgrade().map(drop).ok_or_else(interrupted)
    }

    fn run(&self, source: Source) -> Result<Summary> {
        let (mut records, as_read) = Records::gather(self, source)?;
        let mut turn = None;
        let summary = self.load(&mut records, &as_read, &mut turn);
        turn.into_iter().for_each(|turn| self.wait(turn.end()));
        summary
    }

    /// Leaves in `turn` the one that it has taken, whether it succeeds or not.
    fn load(
        &self,
        records: &mut Records,
        as_read: &Summary,
        turn: &mut Option<Turn>,
    ) -> Result<Summary> {
        if !self.options.dry_run {
            self.wait(self.book.upgrade_if_old())?;
        }
        if !self.options.dry_run && Target::of(self)?.exists {
            // A sweep that was left for later would take an erased id's imported logins with it.
            self.wait(self.book.finish_erasures(turn.insert(self.take_turn()?)))?;
        }
        loop {
            let mut summary = as_read.clone();
            let checked = check(self, records, &mut summary)?;
            if self.options.dry_run {
                return Ok(summary);
            }
            if summary.counts.bad_rows > 0 && !self.options.skip_bad_rows {
                return Err(summary.refusal());
            }
            if checked.table.is_empty() && checked.log.is_empty() && checked.namings.is_empty() {
                // The run before may have been killed with only the lists left to do.
                turn.as_ref().map(|_| self.defer_lists(false)).transpose()?;
                return Ok(summary);
            }
            let turn = match turn {
                Some(turn) => turn,
                // The table is created only now that there is something to put in it.
                None => {
                    self.wait(self.book.writable())?;
                    let first_turn = turn.insert(self.take_turn()?);
                    if !Target::of(self)?.is_as_new() {
                        // Another writer was quicker, so the check is out of date.
                        continue;
                    }
                    summary.created_in = Some(self.book.address().to_owned());
                    first_turn
                }
            };
            // Until the source's ids are in, none of them must be assigned to somebody else.
            self.wait(self.book.reserve_ids(checked.people.highest_id()))?;
            // Catching up holds back other writers, so this is only for a table that has none yet.
            let is_large = checked.people.iter().len() >= MANY_USERS;
            if is_large && self.wait(self.book.census(&[]))?.users == 0 {
                self.defer_lists(true)?;
            }
            let written = self.write(checked, turn, records, &mut summary);
            return written.and(self.defer_lists(false)).map(|()| summary);
        }
    }

    /// Tables come before logs, since they bring the users' ids.
    fn write(
        &self,
        Checked { people, namings, table, log }: Checked,
        turn: &Turn,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()> {
        let mut writer = Writer::new(self, turn, namings.len(), summary)?;
        for Naming { id, place, edit } in namings {
            writer.push(records.at(place)?.line(), Op::Set(Who::Id(id), edit))?;
        }
        writer.finish()?;
        table.write(self, turn, &people, records, summary)?;
        log.write(self, turn, &people, records, summary)
    }

    fn take_turn(&self) -> Result<Turn> {
        self.wait(self.book.turn_while(|| self.reached(WAITING, 0, None)))
    }

    fn defer_lists(&self, defer: bool) -> Result<()> {
        self.wait(self.book.defer_lists(defer))
    }
}
