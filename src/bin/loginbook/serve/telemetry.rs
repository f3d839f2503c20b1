//! Metrics and logs. Neither holds a name, an id, an address or a token.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{Method, StatusCode};
use loginbook::Recorded;
use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prometheus_client::registry::Registry;
use tracing::level_filters::LevelFilter;

use super::{Code, Problem};

/// In an outage every request fails alike. The log takes one a second; the metrics count all.
const LOG_PAUSE: Duration = Duration::from_secs(1);

/// Sends the log to standard error, one JSON object a line.
pub fn start_logging(level: LevelFilter) {
    let log = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
    log.with_max_level(level).with_writer(std::io::stderr).log_internal_errors(false).init();
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    method: &'static str,
    route: String,
    status: u16,
}

/// What the service has done since it started.
pub struct Metrics {
    registry: Registry,
    requests: Family<Answer, Counter>,
    durations: Family<Answer, Histogram, fn() -> Histogram>,
    errors: Family<[(&'static str, &'static str); 1], Counter>,
    attempts: Attempts,
    batches: Histogram,
    last_logged: Mutex<Option<Instant>>,
}

struct Attempts {
    logins: Counter,
    failed: Counter,
    duplicates: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds: fn() -> _ = || Histogram::new(exponential_buckets(0.000_25, 2.0, 17));
        let (requests, errors) = (Family::default(), Family::default());
        let durations = Family::new_with_constructor(seconds);
        let batches = Histogram::new(exponential_buckets(1.0, 2.0, 15));
        let outcomes = Family::<_, Counter>::default();
        let outcome = |outcome: &'static str| outcomes.get_or_create_owned(&[("outcome", outcome)]);
        let attempts = Attempts {
            logins: outcome("login"),
            failed: outcome("failed"),
            duplicates: outcome("duplicate"),
        };

        let mut registry = Registry::with_prefix("loginbook");
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register("http_request_duration_seconds", "Time to answer", durations.clone());
        registry.register("attempts", "Logins and failed attempts accepted", outcomes);
        registry.register("batch_size", "Writes sent to the store together", batches.clone());
        registry.register("errors", "Requests, and logins of arrays, that failed", errors.clone());
        let last_logged = Mutex::default();
        Self { registry, requests, durations, errors, attempts, batches, last_logged }
    }
}

impl Metrics {
    /// For [`loginbook::Options::on_batch`].
    pub fn batch_observer(&self) -> impl Fn(usize) + Send + Sync + use<> {
        let batches = self.batches.clone();
        move |size| batches.observe(size as f64)
    }

    pub(super) fn answered(
        &self,
        method: &Method,
        route: &str,
        status: StatusCode,
        took: Duration,
    ) {
        // A client can make up methods without end, and each would start a series.
        let known = ["POST", "GET", "HEAD", "PATCH", "DELETE"];
        let method = known.into_iter().find(|known| method == known).unwrap_or("other");
        let (status, seconds) = (status.as_u16(), took.as_secs_f64());
        tracing::debug!(method, route, status, seconds, "answered");
        let answer = Answer { method, route: route.into(), status };
        self.requests.get_or_create(&answer).inc();
        self.durations.get_or_create(&answer).observe(seconds);
    }

    pub(super) fn recorded(&self, recorded: &Recorded, failed: bool) {
        match (recorded.duplicate, failed) {
            (true, _) => self.attempts.duplicates.inc(),
            (false, true) => self.attempts.failed.inc(),
            (false, false) => self.attempts.logins.inc(),
        };
    }

    pub(super) fn failed(&self, problem: &Problem) {
        let code: &str = problem.code.into();
        self.errors.get_or_create(&[("code", code)]).inc();
        let cause = match problem.code {
            Code::StoreUnavailable | Code::Busy | Code::Internal => &problem.detail,
            // Its detail may name the key of a user.
            Code::StoreDamaged => "the store is damaged; run `loginbook check`",
            // The client's own mistake, whose detail quotes what it sent.
            _ => return,
        };
        let mut last = self.last_logged.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= LOG_PAUSE) {
            *last = Some(Instant::now());
            tracing::error!(code, cause, "a request failed");
        }
    }

    /// Everything, in Prometheus's text format.
    pub(super) fn text(&self) -> Result<String, Problem> {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).map_err(Problem::internal)?;
        Ok(text)
    }
}

pub fn log_upgrade(upgraded: &loginbook::Upgraded) {
    tracing::info!(format = upgraded.format, "upgraded the table");
    upgraded.findings.iter().for_each(|finding| tracing::warn!(finding.message));
}

/// An observer that logs each stage of long work, and each tenth of it.
pub fn log_progress() -> impl Fn(loginbook::Progress) + Send + Sync {
    let logged = std::sync::Mutex::new(None);
    move |loginbook::Progress { stage, done, total }| {
        let step = Some((stage, total.map(|total| 10 * done / total.max(1))));
        if logged.lock().is_ok_and(|mut logged| std::mem::replace(&mut *logged, step) != step) {
            tracing::info!(done, total, "{stage}");
        }
    }
}
