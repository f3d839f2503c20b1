//! Long operations take turns: import, prune, erase, copy, repair and upgrade, from any process.
//!
//! Each reads the journal or the rows in many steps and acts on what it has read, so none may run
//! while another changes them. Logins never wait for a turn.
//!
//! A turn is a lease in the store, which its holder renews. If the holder dies, it runs out.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::Book;
use crate::store::{LEASE_MS, LeaseStep, Store, unique};
use crate::{Error, Result};

const RENEWAL: Duration = Duration::from_secs(1);

/// A step is begun only with this much of the lease left, or after renewing it.
const SAFE_TERM: Duration = Duration::from_millis(LEASE_MS as u64 / 2);

/// How often whoever waits for a turn asks again.
pub(super) const RETRY: Duration = Duration::from_millis(50);
pub(crate) const WAITING: &str =
    "waiting for another import, prune, erase, copy, repair or upgrade";

/// Dropping it gives the lease back too, but without waiting for that.
pub(crate) struct Turn {
    store: Arc<dyn Store>,
    pub holder: u64,
    renewed: watch::Receiver<Instant>,
    stop: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

impl Turn {
    /// Waits for the turn, for as long as `still_wanted` succeeds.
    pub async fn take(
        store: Arc<dyn Store>,
        still_wanted: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let (holder, mut asked) = (unique(), Instant::now());
        while !store.lease(holder, LeaseStep::Take).await.map_err(Error::before_any_write)? {
            still_wanted()?;
            sleep(RETRY).await;
            asked = Instant::now();
        }
        let (note_renewal, renewed) = watch::channel(asked);
        let (stop, mut stopped) = oneshot::channel();
        let leased = store.clone();
        let keeper = tokio::spawn(async move {
            while timeout(RENEWAL, &mut stopped).await.is_err() {
                let asked = Instant::now();
                if leased.lease(holder, LeaseStep::Renew).await == Ok(true) {
                    note_renewal.send_replace(asked);
                }
            }
            // If this fails, the lease runs out by itself.
            let _ = leased.lease(holder, LeaseStep::Release).await;
        });
        Ok(Self { store, holder, renewed, stop, keeper })
    }

    /// Succeeds if nobody else has had a turn since this one began. It comes before each write.
    pub async fn confirm(&self) -> Result<()> {
        let is_fresh = self.renewed.borrow().elapsed() < SAFE_TERM;
        if is_fresh || self.store.lease(self.holder, LeaseStep::Renew).await? {
            return Ok(());
        }
        Err(Error::unavailable("the work stalled for so long that other work has taken its turn"))
    }

    pub async fn end(self) {
        drop(self.stop);
        let _ = self.keeper.await;
    }
}

impl Book {
    /// Waits for the turn at this table.
    pub(super) async fn turn(&self) -> Result<Turn> {
        self.upgrade_if_old().await?;
        self.table.watch(self.turn_at(self.store().await?).await)
    }

    pub(super) async fn turn_at(&self, store: Arc<dyn Store>) -> Result<Turn> {
        let report = || {
            self.progress.report(WAITING, 0, None);
            Ok(())
        };
        Turn::take(store, report).await
    }
}
