//! Pruning every hour, so that nothing is kept for longer than the operator has said.

use std::time::Duration;

use clap::Args;
use loginbook::{Book, Result, Time, TimeZone, idle_since};
use tokio::time::{MissedTickBehavior, interval};

const EVERY: Duration = Duration::from_secs(3600);

#[derive(Args)]
pub struct Retention {
    /// Every hour, drop the addresses, agents, methods and hosts that are older than this, such as 90d
    #[arg(long, value_name = "SPAN", value_parser = span)]
    keep_details: Option<String>,
    /// Every hour, drop the attempts that are older than this, such as 2y; counts and last logins stay
    #[arg(long, value_name = "SPAN", value_parser = span)]
    keep_journal: Option<String>,
}

fn span(text: &str) -> Result<String> {
    idle_since(text, Time::now(), &TimeZone::UTC).map(|_| text.into())
}

impl Retention {
    /// Prunes at once, and then every hour for ever. After a failure the next hour tries again.
    pub async fn enforce(self, book: Book, zone: TimeZone) {
        let mut hours = interval(EVERY);
        hours.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            hours.tick().await;
            if let Err(error) = self.prune(&book, &zone).await {
                tracing::error!(cause = %error, "pruning failed");
            }
        }
    }

    async fn prune(&self, book: &Book, zone: &TimeZone) -> Result<()> {
        if let Some(span) = &self.keep_journal {
            let before = idle_since(span, Time::now(), zone)?;
            let logins = book.prune(before).await?.logins;
            tracing::info!(%before, logins, "pruned the journal");
        }
        if let Some(span) = &self.keep_details {
            let before = idle_since(span, Time::now(), zone)?;
            let attempts = book.prune_details(before).await?;
            tracing::info!(%before, attempts, "pruned details");
        }
        Ok(())
    }
}
