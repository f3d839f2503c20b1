//! News of long work, for whoever wants to draw a bar.

use std::sync::Arc;

/// How far a stage of long work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, such as `copying users`.
    pub stage: &'static str,
    /// Units done so far.
    pub done: u64,
    /// Units in all, if known.
    pub total: Option<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Reporter(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Reporter {
    pub fn new(observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(observer)))
    }

    pub fn report(&self, stage: &'static str, done: usize, total: Option<usize>) {
        if let Some(observer) = &self.0 {
            observer(Progress { stage, done: done as u64, total: total.map(|total| total as u64) });
        }
    }
}
