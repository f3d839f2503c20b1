//! Going on with what most nodes have answered, while one of them has stalled.

use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, join, select_all};
use tokio::time::{Instant, timeout_at};

/// How long the first answer waits for the others. Healthy nodes answer much closer together.
const LAG: Duration = Duration::from_millis(50);

/// Whether work waits for every node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// It does, so that it keeps its order.
    Together,
    Apart,
}

/// Gives `next` the results of `steps`, one for each node. Those that come together are given together,
/// since a larger batch costs less for each login; late ones are given in a call of their own.
pub(super) fn in_waves<'a, T: Send + 'a>(
    mut steps: Vec<BoxFuture<'a, Vec<T>>>,
    pace: Pace,
    next: &'a (dyn Fn(Vec<T>) -> BoxFuture<'a, ()> + Sync),
) -> BoxFuture<'a, ()> {
    async move {
        let (mut wave, mut ends) = (Vec::new(), None);
        while !steps.is_empty() {
            let first = select_all(&mut steps).map(|(results, index, _)| (results, index));
            let (results, index) = match ends {
                None => first.await,
                Some(ends) => match timeout_at(ends, first).await {
                    Ok(first) => first,
                    Err(_) => return join(next(wave), in_waves(steps, pace, next)).await.0,
                },
            };
            drop(steps.swap_remove(index));
            wave.extend(results);
            ends = ends.or((pace == Pace::Apart).then(|| Instant::now() + LAG));
        }
        next(wave).await
    }
    .boxed()
}
