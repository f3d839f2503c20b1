//! Group commit. A free lane takes its share of what is waiting as one batch, so a lone caller goes
//! at once, and a crowd gathers by itself while the batch before is under way.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::{iter, time::Duration};

use futures_util::future::{join, select_all};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::table::{Table, found_it_gone};
use crate::rules::{Op, Outcome};
use crate::sync::lock;
use crate::{Error, ErrorKind, Fate, Result};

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

/// On Cluster, a batch that takes this long gives up its lane: it may be waiting for a shard that has
/// stalled, and the others' logins must not wait with it. The time-out bounds how many such there are.
const STALLED: Duration = Duration::from_millis(100);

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
    pub fn start(table: &Arc<Table>) -> Self {
        let (calls, waiting) = mpsc::channel(QUEUE_CALLS);
        tokio::spawn(dispatch(table.clone(), waiting, table.options.on_batch.clone()));
        Self { calls, timeout: table.options.timeout }
    }

    pub async fn submit(&self, ops: Vec<Op>) -> Vec<Result<Outcome>> {
        let (count, arrived) = (ops.len(), Instant::now());
        if count == 0 {
            return Vec::new();
        }
        let (reply, replied) = oneshot::channel();
        match self.calls.try_reserve() {
            Ok(room) => room.send(Call { ops, arrived, reply }),
            Err(TrySendError::Closed(())) => return vec![Err(stopped()); count],
            Err(_)
                if self
                    .calls
                    .send_timeout(Call { ops, arrived, reply }, self.timeout / 2)
                    .await
                    .is_ok() => {}
            Err(_) => return vec![Err(overloaded()); count],
        }
        replied.await.unwrap_or_else(|_| vec![Err(stopped().with_fate(Fate::Uncertain)); count])
    }
}

/// One task drives all lanes. With a task for each, every call would wake a second thread to wait for
/// the next, which costs a lone caller more than all the encoding.
async fn dispatch(
    table: Arc<Table>,
    mut waiting: mpsc::Receiver<Call>,
    observer: Option<BatchObserver>,
) {
    let (lanes, is_sharded) = (table.backend.lanes(), table.backend.is_sharded());
    let (mut batches, mut calls_sent, mut turns) = (Vec::new(), 0, 0);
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
                let calls = gather(iter::once(first).chain(more).take(share), table.options.timeout);
                calls_sent += calls.len();
                observe(observer.as_ref(), &calls);
                batches.push(Box::pin(use_lane(&table, calls, is_sharded)));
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

fn observe(observer: Option<&BatchObserver>, calls: &[Call]) {
    if let Some(observer) = observer.filter(|_| !calls.is_empty()) {
        let size = calls.iter().map(|call| call.ops.len()).sum();
        // The panic has been printed, and a fault in the application's metrics must not cost logins.
        let _ = catch_unwind(AssertUnwindSafe(|| observer(size)));
    }
}

/// Ends when the lane is free for another batch, and gives the number of calls.
async fn use_lane(table: &Arc<Table>, calls: Vec<Call>, is_sharded: bool) -> usize {
    let count = calls.len();
    if table.backend.lanes() == 1 {
        send(table, calls).await;
        return count;
    }
    // Calls are in no order among themselves, so a lone login need not wait for the rest of its batch.
    let (logins, others) =
        calls.into_iter().partition(|call| matches!(call.ops[..], [Op::Record(_)]));
    let table = table.clone();
    let mut work =
        Box::pin(async move { join(send_each(&table, logins), send(&table, others)).await });
    if !is_sharded {
        work.await;
    } else if timeout(STALLED, &mut work).await.is_err() {
        tokio::spawn(work);
    }
    count
}

/// Applies the calls' ops as one batch, and answers them.
async fn send(table: &Table, mut calls: Vec<Call>) {
    let Some(deadline) = deadline(table, &calls) else { return };
    let counts: Vec<_> = calls.iter().map(|call| call.ops.len()).collect();
    let mut ops = Vec::with_capacity(counts.iter().sum());
    calls.iter_mut().for_each(|call| ops.append(&mut call.ops));
    let total = ops.len();
    let outcomes = timeout_at(deadline + GRACE, table.apply(ops, deadline)).await;
    let mut outcomes = outcomes.unwrap_or_else(|_| vec![Err(unanswered()); total]).into_iter();
    for (call, count) in calls.into_iter().zip(counts) {
        let _ = call.reply.send(outcomes.by_ref().take(count).collect());
    }
}

/// Applies calls that each have one login, and answers each as soon as its shard has.
async fn send_each(table: &Table, mut calls: Vec<Call>) {
    let (Some(deadline), Some(store)) = (deadline(table, &calls), table.if_open()) else {
        return send(table, calls).await;
    };
    let ops = Arc::new(calls.iter_mut().filter_map(|call| call.ops.pop()).collect::<Vec<_>>());
    let waiting = Mutex::new(calls.into_iter().map(Some).collect::<Vec<_>>());
    let again = Mutex::new(Vec::new());
    let answer = |index: usize, outcome| {
        let Some(call) = lock(&waiting)[index].take() else { return };
        let outcome = table.watch(outcome);
        if found_it_gone(&outcome) {
            lock(&again).push(Call { ops: vec![ops[index].clone()], ..call });
        } else {
            let _ = call.reply.send(vec![outcome]);
        }
    };
    if timeout_at(deadline + GRACE, store.record_each(ops.clone(), deadline, &answer))
        .await
        .is_err()
    {
        (0..ops.len()).for_each(|index| answer(index, Err(unanswered())));
    }
    // Another table may have taken the place of the one that has gone.
    let again = std::mem::take(&mut *lock(&again));
    send(table, again).await
}

fn deadline(table: &Table, calls: &[Call]) -> Option<Instant> {
    calls.iter().map(|call| call.arrived + table.options.timeout).min()
}

fn gather(waiting: impl Iterator<Item = Call>, timeout: Duration) -> Vec<Call> {
    let (mut calls, mut ops, now) = (Vec::new(), 0, Instant::now());
    for call in waiting {
        // A call with little time left would drag its whole batch to an uncertain end.
        if now - call.arrived > timeout / 2 {
            let _ = call.reply.send(vec![Err(overloaded()); call.ops.len()]);
        } else {
            ops += call.ops.len();
            calls.push(call);
        }
        if ops >= BATCH_OPS {
            break;
        }
    }
    calls
}

fn overloaded() -> Error {
    Error::unavailable("the store is not keeping up with the writes that are waiting; try again")
}

fn stopped() -> Error {
    let message = "this handle can no longer write, because the Tokio runtime in which it was opened has \
                   shut down; open it in a runtime that lasts";
    Error::new(ErrorKind::Unsafe, message)
}

fn unanswered() -> Error {
    Error::unavailable("the store did not answer in time").with_fate(Fate::Uncertain)
}
