//! Connections: how many there may be, how slow they may be, and how they end.

use std::{convert::Infallible, future::ready, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::limits::HEAD_BYTES;
use super::{App, Code, Problem};

/// Connections past the limit that are taken only to be told so. The rest wait in the kernel.
const TURNED_AWAY: usize = 256;

/// Files that the process needs besides its clients' sockets.
const OTHER_FILES: usize = 256;

/// How long a client that is being turned away, or closed on, is waited for.
const COURTESY: Duration = Duration::from_secs(2);

/// The connections that were open when the service stopped accepting.
pub struct Open(watch::Sender<()>);

impl Open {
    /// Closes the idle ones, and waits for the others to finish the request in hand.
    pub async fn drain(self) {
        self.0.send_replace(());
        self.0.closed().await;
    }
}

/// Serves each connection on a task of its own, until `stop` completes.
pub async fn accept(
    listener: TcpListener,
    router: Router,
    app: &App,
    stop: impl Future<Output = ()>,
) -> Open {
    let most = usize::from(app.limits.max_connections) + TURNED_AWAY;
    allow_files(most + OTHER_FILES);
    let (places, open) = (Arc::new(Semaphore::new(most)), Open(watch::Sender::new(())));
    let mut stop = pin!(stop);
    loop {
        let arrival = async { (places.clone().acquire_owned().await, next(&listener).await) };
        let (place, stream) = tokio::select! {
            arrival = arrival => arrival,
            () = &mut stop => return open,
        };
        let stopping = open.0.subscribe();
        if places.available_permits() >= TURNED_AWAY {
            let service = TowerToHyperService::new(router.clone());
            tokio::spawn(converse(stream, service, app.limits.client_timeout(), stopping, place));
        } else {
            let problem = Problem::new(Code::Busy, "the service has too many connections");
            app.metrics.failed(&problem);
            let service = service_fn(move |_| ready(Ok(last_word(problem.clone()))));
            tokio::spawn(converse(stream, service, COURTESY, stopping, place));
        }
    }
}

/// Many systems start a process with room for 1,024 files, and let it ask for more.
fn allow_files(wanted: usize) {
    match rlimit::increase_nofile_limit(wanted as u64) {
        Ok(allowed) if allowed >= wanted as u64 => {}
        allowed => tracing::warn!(?allowed, wanted, "too few open files for --max-connections"),
    }
}

async fn next(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                // Out of files, most likely: trying again at once would spin.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn last_word(problem: Problem) -> Response {
    ([(header::CONNECTION, HeaderValue::from_static("close"))], problem.of_write()).into_response()
}

/// Answers one client's requests. A client that vanishes or stalls is no error of the service's.
async fn converse(
    mut stream: TcpStream,
    service: impl Service<Request<Incoming>, Response = Response, Error = Infallible>,
    patience: Duration,
    mut stopping: watch::Receiver<()>,
    _place: impl Sized,
) {
    let _ = stream.set_nodelay(true);
    let may_be_sending = {
        let mut io = TimeoutWriter::new(&mut stream);
        io.set_timeout(Some(patience));
        let io = pin!(io);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(HEAD_BYTES)
            .max_header_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(io), service);
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            ended = &mut connection => !ended.is_err_and(|error| error.is_timeout()),
            _ = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
                false
            }
        }
    };
    if may_be_sending {
        // To close on the unread body of a refused request would reset the connection, and the
        // client would never see why it was refused.
        let _ = timeout(COURTESY, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
