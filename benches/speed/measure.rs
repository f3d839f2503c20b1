//! Driving callers, and setting the results side by side.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use tokio::task::JoinSet;

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

pub fn users() -> usize {
    setting("BENCH_USERS", 1_000_000)
}

pub fn rounds() -> usize {
    setting("BENCH_ROUNDS", 3)
}

/// Who logs in next, as an id from 1.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Uniform,
    /// Zipf's law: the k-th user logs in 1/k as often as the first.
    Skewed,
}

impl Choice {
    pub fn pick(self, users: usize) -> usize {
        match self {
            Self::Uniform => fastrand::usize(1..=users),
            Self::Skewed => (users as f64).powf(fastrand::f64()) as usize * 7919 % users + 1,
        }
    }
}

/// The logins that each user has been acknowledged, to hold the store's counts against.
pub struct Expected(Vec<AtomicU32>);

impl Expected {
    pub fn new(users: usize) -> Arc<Self> {
        Arc::new(Self(
            (1..=users).map(|id| AtomicU32::new(crate::table::first_count(id))).collect(),
        ))
    }

    pub fn add(&self, id: usize) {
        self.0[id - 1].fetch_add(1, Relaxed);
    }

    /// `counts` go by id.
    pub fn verify(&self, counts: &[u32]) {
        assert!(
            self.0.iter().map(|count| count.load(Relaxed)).eq(counts.iter().copied()),
            "a count is wrong"
        );
    }
}

#[derive(Clone, Copy)]
pub struct Sample {
    /// Operations a second.
    pub rate: f64,
    /// p50 and p99 in milliseconds, for operations that are repeated.
    pub latency: Option<[f64; 2]>,
}

/// Has `callers` tasks each repeat `operation` for a round. A caller's state goes from one to the next.
pub async fn drive<S, F>(
    callers: Vec<S>,
    operation: impl Fn(S) -> F + Clone + Send + 'static,
) -> Sample
where
    S: Send + 'static,
    F: Future<Output = S> + Send,
{
    let (began, mut tasks) = (Instant::now(), JoinSet::new());
    let end = began + Duration::from_secs_f64(setting("BENCH_SECONDS", 2.0));
    for mut state in callers {
        let operation = operation.clone();
        tasks.spawn(async move {
            let (mut micros, mut now) = (Vec::new(), Instant::now());
            while now < end {
                state = operation(state).await;
                let before = std::mem::replace(&mut now, Instant::now());
                micros.push((now - before).as_micros() as u64);
            }
            micros
        });
    }
    let (micros, seconds) = (tasks.join_all().await, began.elapsed().as_secs_f64());
    let mut latencies = Histogram::<u64>::new(3).unwrap();
    micros.into_iter().flatten().for_each(|micros| latencies += micros);
    let latency =
        Some([0.5, 0.99].map(|quantile| latencies.value_at_quantile(quantile) as f64 / 1000.0));
    Sample { rate: latencies.len() as f64 / seconds, latency }
}

pub async fn once<T>(work: impl Future<Output = T>) -> (Sample, T) {
    let began = Instant::now();
    let result = work.await;
    (Sample { rate: 1.0 / began.elapsed().as_secs_f64(), latency: None }, result)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1000.0),
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        _ => format!("{seconds:.1} s"),
    }
}

/// Each contender's samples, one a round.
#[derive(Default)]
pub struct Board(BTreeMap<String, Vec<Sample>>);

impl Board {
    pub fn heading() {
        println!(
            "| work | loginbook | baseline | its result | ratio | target |\n|---|---|---|---|---|---|"
        );
    }

    pub fn add(&mut self, contender: &str, sample: Sample) {
        let samples = self.0.entry(contender.into()).or_default();
        samples.push(sample);
        samples.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    }

    pub fn median(&self, contender: &str) -> Sample {
        self.0[contender][self.0[contender].len() / 2]
    }

    /// The median, half the range of the rounds, and the median round's p50 and p99.
    pub fn figure(&self, contender: &str) -> String {
        let (samples, Sample { rate, latency }) = (&self.0[contender], self.median(contender));
        let spread = (samples[samples.len() - 1].rate - samples[0].rate) / rate * 50.0;
        match latency {
            Some([p50, p99]) => {
                format!("{:.1}k/s ±{spread:.0}% ({p50:.2}, {p99:.2} ms)", rate / 1000.0)
            }
            None => format!("{} ±{spread:.0}%", duration(1.0 / rate)),
        }
    }

    /// Prints a row that sets `ours` against the fastest of `baselines`.
    pub fn compare(&self, work: &str, ours: &str, baselines: &[&str], target: Option<f64>) {
        let best = baselines
            .iter()
            .max_by(|a, b| self.median(a).rate.total_cmp(&self.median(b).rate))
            .unwrap();
        let ratio = self.median(ours).rate / self.median(best).rate;
        let verdict = target.map_or("none".into(), |target| {
            format!("{target}x: {}", if ratio >= target { "met" } else { "**missed**" })
        });
        println!(
            "| {work} | {} | {best} | {} | {ratio:.2}x | {verdict} |",
            self.figure(ours),
            self.figure(best)
        );
    }
}
