//! Group commit's counterpart for reading: callers who wait together share one fetch.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Mutex;

/// A value that many ask for at once. Nobody is given the result of a fetch that began before they
/// asked, so this is never stale, as a cache would be.
pub(super) struct SharedRead<T> {
    begun: AtomicU64,
    latest: Mutex<Option<(u64, T)>>,
}

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        Self { begun: AtomicU64::new(0), latest: Mutex::new(None) }
    }
}

impl<T: Clone> SharedRead<T> {
    pub async fn get(&self, fetch: impl Future<Output = T>) -> T {
        let begun_before_asking = self.begun.load(SeqCst);
        let mut latest = self.latest.lock().await;
        if let Some((number, value)) = &*latest
            && *number > begun_before_asking
        {
            return value.clone();
        }
        let number = self.begun.fetch_add(1, SeqCst) + 1;
        latest.insert((number, fetch.await)).1.clone()
    }
}
