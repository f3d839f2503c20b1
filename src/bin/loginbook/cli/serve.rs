//! `serve`: puts the service together from the options, and runs it until a signal comes.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;
use loginbook::{Book, Error, ErrorKind};
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;

use super::{Context, Failure, Outcome};
use crate::serve::{self, Limits, Metrics, Retention, Service, Tokens};

const TOKENS: &str = "\
Tokens come from the environment:
  LOGINBOOK_TOKEN         may do everything
  LOGINBOOK_READ_TOKEN    may only read, and open the dashboard
  LOGINBOOK_RECORD_TOKEN  may only record logins
With none set, one is made up and printed, with a link that signs the browser in.";

/// Run the HTTP service and the dashboard
#[derive(Args)]
#[command(after_help = TOKENS)]
pub struct Serve {
    /// The address to listen on; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8470")]
    listen: String,
    /// Show generated sample data from a temporary store, and leave yours alone
    #[arg(long)]
    demo: bool,
    /// off, error, warn, info, or debug for a line a request
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    limits: Limits,
}

impl Serve {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { listen, demo, log_level, retention, limits } = self;
        serve::start_logging(log_level);
        let stop = stop_signal()?;
        let tokens = Tokens::from_env()?;
        let listener = TcpListener::bind(&listen).await.map_err(|error| {
            Failure::usage(format!("cannot listen on {listen}: {error}; choose another --listen"))
        })?;

        let scratch = demo.then(scratch_directory).transpose()?;
        let store = match &scratch {
            Some(directory) => directory.path().join("demo.db").to_string_lossy().into_owned(),
            None => context.store()?,
        };
        let metrics = Metrics::default();
        let options =
            context.options().on_batch(metrics.batch_observer()).on_upgrade(serve::log_upgrade);
        let book = options.open(&store).await?;
        check(&book.with_progress(serve::log_progress())).await?;
        if demo {
            serve::demo::fill(&book).await?;
        }

        let address = listener.local_addr()?;
        tracing::info!(%address, store = book.address(), table = book.table(), demo, "listening");
        // Nobody need be reading: a supervisor may have closed standard output.
        let _ = announce(address, &book, &tokens, demo);
        let service =
            Service { book, zone: context.zone(), tokens, retention, limits, metrics, demo };
        service.run(listener, stop).await;
        Ok(())
    }
}

/// Creates or upgrades the table, so that a store which is misnamed or unfit is reported before the first login.
async fn check(book: &Book) -> loginbook::Result<()> {
    match book.writable().await {
        // A store that is full or locked can still be read, and may soon take writes again.
        Err(error) if error.kind() == ErrorKind::Unavailable && book.settings().await.is_ok() => {
            tracing::warn!(cause = %error, "the store does not accept writes");
            Ok(())
        }
        checked => checked,
    }
}

fn scratch_directory() -> loginbook::Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix("loginbook-demo-").map_err(|error| {
        Error::new(ErrorKind::Unavailable, format!("cannot make a store for the demo: {error}"))
    })
}

fn announce(mut address: SocketAddr, book: &Book, tokens: &Tokens, demo: bool) -> io::Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let mut out = io::stdout().lock();
    match demo {
        true => writeln!(out, "Serving generated sample data, which is deleted on exit")?,
        false => writeln!(out, "Serving table {} of {}", book.table(), book.address())?,
    }
    writeln!(out, "API:       http://{address}/docs")?;
    match tokens.generated() {
        Some(token) => {
            writeln!(out, "Token:     {token} (for this run; set LOGINBOOK_TOKEN to keep one)")?;
            writeln!(out, "Dashboard: http://{address}/sign-in?token={token}")
        }
        None => writeln!(out, "Dashboard: http://{address}/"),
    }
}

/// Completes on SIGTERM or Ctrl-C. Both are caught from now on, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
