//! The HTTP service: a JSON API and a dashboard over one [`Book`].
//!
//! | module | job |
//! |---|---|
//! | `connections` | accepts connections, drops slow ones, and drains them at the end |
//! | `api` | the JSON routes, and the OpenAPI document that is generated from them |
//! | `dashboard` | the pages |
//! | `tokens` | who may do what |
//! | `input` | reads queries and bodies, and names what is wrong with them |
//! | `limits` | how much is taken on at once |
//! | `retention` | prunes every hour |
//! | `problem` | every way in which a request fails |
//! | `telemetry` | metrics and logs |
//! | `demo` | generated sample data |

mod api;
mod connections;
mod dashboard;
pub mod demo;
mod input;
mod limits;
mod problem;
mod retention;
mod telemetry;
mod tokens;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::{
    Router,
    response::{IntoResponse, Response},
};
use loginbook::{Book, TimeZone};
use tokio::net::TcpListener;

pub use limits::Limits;
pub use retention::Retention;
pub use telemetry::{Metrics, log_progress, log_upgrade, start_logging};
pub use tokens::Tokens;

use limits::Capacity;
use problem::{Code, Problem};

/// How long accepted work may go on after the signal to stop.
const DRAIN_TIME: Duration = Duration::from_secs(60);

/// Everything that a service is made from.
pub struct Service {
    pub book: Book,
    /// For times that come without a zone, and for pages until another is chosen.
    pub zone: TimeZone,
    pub tokens: Tokens,
    pub retention: Retention,
    pub limits: Limits,
    pub metrics: Metrics,
    /// The data is generated, and every page says so.
    pub demo: bool,
}

/// What all requests share.
struct App {
    book: Book,
    zone: TimeZone,
    tokens: Tokens,
    limits: Limits,
    metrics: Metrics,
    demo: bool,
    capacity: Capacity,
    readiness: api::Readiness,
    sessions: dashboard::Sessions,
}

impl Service {
    /// Answers on `listener` until `stop` completes, then finishes what it has accepted.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let Self { book, zone, tokens, retention, limits, metrics, demo } = self;
        let pruning = tokio::spawn(retention.enforce(book.clone(), zone.clone()));
        let port = listener.local_addr().map_or(0, |address| address.port());
        let app = Arc::new(App {
            book,
            zone,
            tokens,
            limits,
            metrics,
            demo,
            capacity: Capacity::new(&limits),
            readiness: api::Readiness::default(),
            sessions: dashboard::Sessions::new(port),
        });

        let open = connections::accept(listener, router(&app), &app, stop).await;
        tracing::info!("stopping");
        // The next prune finishes one that is cut off.
        pruning.abort();
        let finished = async {
            open.drain().await;
            // An erasure goes on when its client has left.
            app.capacity.reports_finished().await;
        };
        match tokio::time::timeout(DRAIN_TIME, finished).await {
            Ok(()) => tracing::info!("stopped"),
            Err(_) => tracing::warn!("stopped with requests unfinished"),
        }
    }
}

fn router(app: &Arc<App>) -> Router {
    Router::new()
        .merge(api::routes())
        .merge(dashboard::routes(app))
        .fallback(async || Problem::new(Code::NoSuchRoute, "there is no such route; see /docs"))
        .method_not_allowed_fallback(async || {
            Problem::new(Code::WrongMethod, "this route takes only the methods in `Allow`")
        })
        .layer(middleware::from_fn_with_state(app.clone(), conclude))
        .with_state(app.clone())
}

/// What every answer goes through. It is one layer, since each costs a login some allocations.
async fn conclude(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    // The pattern and never the path, which may hold an id.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("unmatched", MatchedPath::as_str);

    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        app.metrics.failed(&problem);
        if !method.is_safe() && route.starts_with("/v1/") {
            response = problem.of_write().into_response();
        }
    }
    if method.is_safe() {
        let headers = response.headers_mut();
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    app.metrics.answered(&method, route, response.status(), began.elapsed());
    response
}
