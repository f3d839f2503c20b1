//! What supervisors and monitors ask. They need no token, so they are told nothing of the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::{extract::State, http::header, response::IntoResponse};
use loginbook::Book;
use tokio::{sync::Mutex, time::timeout};

use crate::serve::{App, Code, Problem};

/// A store that takes longer over one write is not ready.
const PROBE_TIME: Duration = Duration::from_secs(2);

/// The latest probe of the store: when it began, and whether it succeeded.
///
/// A probe is a write that anyone can ask for. Those who wait together share one, so that a flood
/// of them does not crowd out logins; nobody is given one that began before they asked.
#[derive(Default)]
pub struct Readiness(Mutex<Option<(Instant, bool)>>);

impl Readiness {
    async fn check(&self, book: &Book) -> bool {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        if let Some((_, ready)) = latest.filter(|&(began, _)| began > asked) {
            return ready;
        }
        let (began, was_ready) = (Instant::now(), latest.is_none_or(|(_, ready)| ready));
        let probe = match timeout(PROBE_TIME, book.writable()).await {
            Ok(answer) => answer.map_err(|error| error.to_string()),
            Err(_) => Err(format!("no answer within {PROBE_TIME:?}")),
        };
        match &probe {
            Ok(()) if !was_ready => tracing::info!("the store accepts writes again"),
            Err(cause) if was_ready => tracing::error!(cause, "the store does not accept writes"),
            _ => {}
        }
        latest.insert((began, probe.is_ok())).1
    }
}

/// Is the process alive?
#[utoipa::path(
    get,
    path = "/healthz",
    tag = "operations",
    security(()),
    responses((status = OK, description = "It is", body = str)),
)]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Would the store accept a write?
#[utoipa::path(
    get,
    path = "/readyz",
    tag = "operations",
    security(()),
    responses((status = OK, description = "It would", body = str)),
)]
pub async fn readyz(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    match app.readiness.check(&app.book).await {
        true => Ok("ok\n"),
        false => Err(Problem::new(
            Code::StoreUnavailable,
            "the store does not accept writes; the service's log says why",
        )),
    }
}

/// Prometheus metrics
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "operations",
    security(()),
    responses((status = OK, description = "Rates, latency, batch sizes and errors", body = str)),
)]
pub async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Problem> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.metrics.text()?))
}
