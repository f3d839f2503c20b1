//! Sends writes to the store in batches, each while the next is being prepared.

use tokio::task::JoinHandle;

use super::Summary;
use super::job::{Job, interrupted};
use super::lease::Lease;
use crate::rules::{Event, Op, Outcome};
use crate::{Error, ErrorKind, Fate, Recorded, Result};

/// SQLite pays for each transaction; Redis serves nobody else while it runs a batch.
const SQLITE_BATCH: usize = 20_000;
const REDIS_BATCH: usize = 4000;

/// What it takes to report on a write.
struct Ticket {
    line: u64,
    failed: bool,
}

struct Sent {
    tickets: Vec<Ticket>,
    outcomes: JoinHandle<Vec<Result<Outcome>>>,
}

pub(super) struct Writer<'a> {
    job: &'a Job,
    summary: &'a mut Summary,
    lease: Option<&'a Lease>,
    batch: usize,
    ops: Vec<Op>,
    tickets: Vec<Ticket>,
    sent: Option<Sent>,
    done: usize,
    total: usize,
}

impl<'a> Writer<'a> {
    pub fn new(job: &'a Job, total: usize, summary: &'a mut Summary) -> Result<Self> {
        let on_redis = job.wait(job.book.settings())?.layout.is_some();
        let batch = if on_redis { REDIS_BATCH } else { SQLITE_BATCH };
        let (ops, tickets) = Default::default();
        Ok(Self { job, summary, lease: None, batch, ops, tickets, sent: None, done: 0, total })
    }

    /// For writes that would count twice if another import had made them meanwhile.
    pub fn under(mut self, lease: &'a Lease) -> Self {
        self.lease = Some(lease);
        self
    }

    pub fn push(&mut self, line: u64, op: Op) -> Result<()> {
        self.tickets
            .push(Ticket { line, failed: matches!(op, Op::Record(Event { failed: true, .. })) });
        self.ops.push(op);
        if self.ops.len() < self.batch { Ok(()) } else { self.send().map_err(unfinished) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.send().and_then(|()| self.receive()).map_err(unfinished)
    }

    fn send(&mut self) -> Result<()> {
        self.receive()?;
        if self.ops.is_empty() {
            return Ok(());
        }
        self.job.reached("writing", self.done, Some(self.total))?;
        self.lease.map(Lease::unbroken).transpose()?;
        let ops = std::mem::replace(&mut self.ops, Vec::with_capacity(self.batch));
        let book = self.job.book.clone();
        let outcomes = self.job.runtime.spawn(async move { book.apply(ops).await });
        self.sent = Some(Sent { tickets: std::mem::take(&mut self.tickets), outcomes });
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let Some(Sent { tickets, outcomes }) = self.sent.take() else { return Ok(()) };
        let outcomes = self.job.wait(outcomes).map_err(|_| interrupted())?;
        self.done += outcomes.len();
        tickets
            .into_iter()
            .zip(outcomes)
            .try_for_each(|(ticket, outcome)| self.count(&ticket, outcome))
    }

    /// Corrects the counts of the check by what only the store could tell.
    fn count(&mut self, ticket: &Ticket, outcome: Result<Outcome>) -> Result<()> {
        use ErrorKind::{Conflict, Invalid, NoSuchUser};
        match outcome {
            Ok(Outcome::Recorded(Recorded { duplicate: true, .. })) => {
                self.summary.counts.duplicates += 1
            }
            Ok(Outcome::Done { created: false, changed: true }) => {
                self.summary.counts.updated_users += 1;
                return Ok(());
            }
            Ok(_) => return Ok(()),
            // Somebody has taken the name, say, since the check.
            Err(error) if matches!(error.kind(), Conflict | Invalid | NoSuchUser) => {
                if !self.job.options.skip_bad_rows {
                    return Err(Error::unavailable(format!("line {}: {error}", ticket.line)));
                }
                self.summary.bad_row(ticket.line, error);
            }
            Err(error) => return Err(error),
        }
        let counts = &mut self.summary.counts;
        let planned = if ticket.failed { &mut counts.failed_attempts } else { &mut counts.logins };
        *planned = planned.saturating_sub(1);
        Ok(())
    }
}

/// The lease must not be given back while a batch is still on its way.
impl Drop for Writer<'_> {
    fn drop(&mut self) {
        let _ = self.receive();
    }
}

fn unfinished(error: Error) -> Error {
    let message = format!(
        "{error}\nPart of the source may have been written; running the same import again finishes it."
    );
    Error::new(error.kind(), message).with_fate(Fate::Uncertain)
}
