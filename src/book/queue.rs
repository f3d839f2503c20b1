//! Group commit. A lane takes whatever is waiting and sends it as one batch, so a lone caller goes
//! at once, and a crowd gathers by itself while the batch before is under way.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, mpsc, oneshot};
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
        let waiting = Arc::new(Mutex::new(waiting));
        for _ in 0..table.site.lanes() {
            tokio::spawn(lane(table.clone(), waiting.clone(), observer.clone()));
        }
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

async fn lane(
    table: Arc<Table>,
    waiting: Arc<Mutex<mpsc::Receiver<Call>>>,
    observer: Option<BatchObserver>,
) {
    while let Some((ops, calls)) = gather(&waiting, table.timeout).await {
        let Some(earliest) = calls.iter().map(|(_, call)| call.arrived).min() else { continue };
        let (count, deadline) = (ops.len(), earliest + table.timeout);
        if let Some(observer) = &observer {
            observer(count);
        }
        let outcomes = timeout_at(deadline + GRACE, table.apply(ops, deadline)).await;
        let mut outcomes = outcomes.unwrap_or_else(|_| vec![Err(unanswered()); count]).into_iter();
        for (count, call) in calls {
            let _ = call.reply.send(outcomes.by_ref().take(count).collect());
        }
        // Those who have just been answered may be back at once, and a fuller batch costs less for each.
        if count > 1 {
            tokio::task::yield_now().await;
        }
    }
}

/// The next batch, and for each of its calls the number of ops that are that call's.
async fn gather(
    waiting: &Mutex<mpsc::Receiver<Call>>,
    timeout: Duration,
) -> Option<(Vec<Op>, Vec<(usize, Call)>)> {
    let mut waiting = waiting.lock().await;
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
