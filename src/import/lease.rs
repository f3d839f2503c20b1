//! One import at a time: two at once would each miss the other's logins in the journal.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::job::Job;
use crate::store::{LEASE_MS, unique};
use crate::{Error, Result};

const TERM: Duration = Duration::from_millis(LEASE_MS as u64);
const RENEWAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(100);

/// The table's lease, renewed until this is dropped.
pub(super) struct Lease {
    ends: watch::Receiver<Instant>,
    keeper: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    runtime: Handle,
}

impl Lease {
    /// Waits for its turn.
    pub fn take(job: &Job) -> Result<Self> {
        let (store, holder) = (job.wait(job.book.store())?, unique());
        while !job.wait(store.lease(holder, true))? {
            job.reached("waiting for another import", 0, None)?;
            std::thread::sleep(RETRY);
        }
        let (extend, ends) = watch::channel(Instant::now() + TERM);
        let (stop, mut stopped) = oneshot::channel();
        let keeper = job.runtime.spawn(async move {
            while timeout(RENEWAL, &mut stopped).await.is_err() {
                // After a lapse, another import may have come and gone: a renewal proves nothing.
                if store.lease(holder, true).await == Ok(true) && Instant::now() < *extend.borrow()
                {
                    extend.send_replace(Instant::now() + TERM);
                }
            }
            // If this fails, the lease runs out by itself.
            let _ = store.lease(holder, false).await;
        });
        Ok(Self { ends, keeper: Some((stop, keeper)), runtime: job.runtime.clone() })
    }

    /// Succeeds if no other import can have run since the lease was taken.
    pub fn unbroken(&self) -> Result<()> {
        if Instant::now() < *self.ends.borrow() {
            return Ok(());
        }
        Err(Error::unavailable(
            "the import stalled for so long that another may have run meanwhile",
        ))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, keeper)) = self.keeper.take() {
            drop(stop);
            let _ = self.runtime.block_on(keeper);
        }
    }
}
