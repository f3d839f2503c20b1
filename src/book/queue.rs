//! Group commit. A free lane takes its share of what is waiting as one batch, so a lone caller goes
//! at once, and a crowd gathers by itself while the batch before is under way.

use std::{iter, sync::Arc, time::Duration};

use futures_util::future::select_all;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::table::Table;
use crate::rules::{Op, Outcome};
use crate::{Error, Fate, Result};

/// Calls that can wait for a lane. Further callers wait for room, within their time-out.
const QUEUE_CALLS: usize = 4096;

/// A batch stops growing here, so that those behind it are not kept long.
const BATCH_OPS: usize = 1024;

/// Fewer calls than this are not worth dividing between lanes.
const SMALLEST_SHARE: usize = 8;

/// A crowd that has been answered may be back at once, and a fuller batch costs less for each. So other
/// tasks get up to this many turns before the next is gathered. No timer is involved.
const TURNS_TO_RETURN: usize = 3;

/// What a store gets beyond its deadline to say precisely what happened.
const GRACE: Duration = Duration::from_millis(500);

pub(super) type BatchObserver = Arc<dyn Fn(usize) + Send + Sync>;

struct Call {
    ops: Vec<Op>,
    arrived: Instant,
    reply: oneshot::Sender<Vec<Result<Outcome>>>,
}

#[derive(Clone)]
pub(super) struct Queue {
    calls: mpsc::Sender<Call>,
    timeout: Duration,
}

impl Queue {
    /// The lanes end when the last clone of the queue has gone and they have drained it.
    pub fn start(table: &Arc<Table>, observer: Option<BatchObserver>) -> Self {
        let (calls, waiting) = mpsc::channel(QUEUE_CALLS);
        tokio::spawn(dispatch(table.clone(), waiting, observer));
        Self { calls, timeout: table.timeout }
    }

    pub async fn submit(&self, ops: Vec<Op>) -> Vec<Result<Outcome>> {
        let (count, arrived) = (ops.len(), Instant::now());
        if count == 0 {
            return Vec::new();
        }
        let (reply, replied) = oneshot::channel();
        match self.calls.try_reserve() {
            Ok(room) => room.send(Call { ops, arrived, reply }),
            Err(_)
                if self
                    .calls
                    .send_timeout(Call { ops, arrived, reply }, self.timeout / 2)
                    .await
                    .is_ok() => {}
            Err(_) => return vec![Err(overloaded()); count],
        }
        replied.await.unwrap_or_else(|_| vec![Err(unanswered()); count])
    }
}

/// One task drives all lanes. With a task for each, every call would wake a second thread to wait for
/// the next, which costs a lone caller more than all the encoding.
async fn dispatch(
    table: Arc<Table>,
    mut waiting: mpsc::Receiver<Call>,
    observer: Option<BatchObserver>,
) {
    let (lanes, mut batches, mut calls_sent, mut turns) = (table.site.lanes(), Vec::new(), 0, 0);
    loop {
        let (is_busy, has_room) = (!batches.is_empty(), batches.len() < lanes);
        tokio::select! {
            biased;
            (answered, lane) = first_done(&mut batches), if is_busy => {
                drop(batches.swap_remove(lane));
                calls_sent -= answered;
                turns = TURNS_TO_RETURN.min(answered / 4);
            }
            () = tokio::task::yield_now(), if turns > 0 => turns -= 1,
            Some(first) = waiting.recv(), if has_room && turns == 0 => {
                // With even shares, the store works on one batch while another's callers are answered.
                let share = (calls_sent + 1 + waiting.len()).div_ceil(lanes).max(SMALLEST_SHARE);
                let more = iter::from_fn(|| waiting.try_recv().ok());
                let (ops, calls) = gather(iter::once(first).chain(more).take(share), table.timeout);
                calls_sent += calls.len();
                batches.push(Box::pin(send(&table, ops, calls, observer.as_ref())));
            }
            else => return,
        }
    }
}

/// Not `FuturesUnordered`: it wakes its own task after each poll, and that wakes a second thread too.
async fn first_done<F: Future + Unpin>(futures: &mut [F]) -> (F::Output, usize) {
    let (output, place, _) = select_all(futures).await;
    (output, place)
}

/// Applies a batch, answers its calls, and gives their number.
async fn send(
    table: &Table,
    ops: Vec<Op>,
    calls: Vec<(usize, Call)>,
    observer: Option<&BatchObserver>,
) -> usize {
    let Some(earliest) = calls.iter().map(|(_, call)| call.arrived).min() else { return 0 };
    let (count, deadline, answered) = (ops.len(), earliest + table.timeout, calls.len());
    if let Some(observer) = observer {
        observer(count);
    }
    let outcomes = timeout_at(deadline + GRACE, table.apply(ops, deadline)).await;
    let mut outcomes = outcomes.unwrap_or_else(|_| vec![Err(unanswered()); count]).into_iter();
    for (count, call) in calls {
        let _ = call.reply.send(outcomes.by_ref().take(count).collect());
    }
    answered
}

/// A batch, and for each of its calls the number of ops that are that call's.
fn gather(waiting: impl Iterator<Item = Call>, timeout: Duration) -> (Vec<Op>, Vec<(usize, Call)>) {
    let (mut ops, mut calls, now) = (Vec::new(), Vec::new(), Instant::now());
    for mut call in waiting {
        let count = call.ops.len();
        // A call with little time left would drag its whole batch to an uncertain end.
        if now - call.arrived > timeout / 2 {
            let _ = call.reply.send(vec![Err(overloaded()); count]);
        } else {
            ops.append(&mut call.ops);
            calls.push((count, call));
        }
        if ops.len() >= BATCH_OPS {
            break;
        }
    }
    (ops, calls)
}

fn overloaded() -> Error {
    Error::unavailable("the store is not keeping up with the writes that are waiting; try again")
}

fn unanswered() -> Error {
    Error::unavailable("the store did not answer in time").with_fate(Fate::Uncertain)
}
