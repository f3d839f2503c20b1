//! Group commit. A lane takes whatever is waiting and sends it as one batch, so a lone caller goes
//! at once, and a crowd gathers by itself while the batch before is under way.

use std::{sync::Arc, time::Duration};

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
    let (lanes, mut under_way) = (table.site.lanes(), Vec::new());
    loop {
        let (is_busy, has_room) = (!under_way.is_empty(), under_way.len() < lanes);
        tokio::select! {
            biased;
            (answered, lane) = first_done(&mut under_way), if is_busy => {
                drop(under_way.swap_remove(lane));
                // They may be back at once, and a fuller batch costs less for each.
                if answered > 1 {
                    tokio::task::yield_now().await;
                }
            }
            Some((ops, calls)) = gather(&mut waiting, table.timeout), if has_room => {
                under_way.push(Box::pin(send(&table, ops, calls, observer.as_ref())));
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

/// The next batch, and for each of its calls the number of ops that are that call's.
async fn gather(
    waiting: &mut mpsc::Receiver<Call>,
    timeout: Duration,
) -> Option<(Vec<Op>, Vec<(usize, Call)>)> {
    let mut next = Some(waiting.recv().await?);
    let (mut ops, mut calls, now) = (Vec::new(), Vec::new(), Instant::now());
    while let Some(mut call) = next {
        let count = call.ops.len();
        // A call with little time left would drag its whole batch to an uncertain end.
        if now - call.arrived > timeout / 2 {
            let _ = call.reply.send(vec![Err(overloaded()); count]);
        } else {
            ops.append(&mut call.ops);
            calls.push((count, call));
        }
        next = if ops.len() < BATCH_OPS { waiting.try_recv().ok() } else { None };
    }
    Some((ops, calls))
}

fn overloaded() -> Error {
    Error::unavailable("the store is not keeping up with the writes that are waiting; try again")
}

fn unanswered() -> Error {
    Error::unavailable("the store did not answer in time").with_fate(Fate::Uncertain)
}
