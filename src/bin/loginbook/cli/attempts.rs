//! Commands that list a user's logins and failed attempts.

use clap::Args;
use loginbook::{Attempt, AttemptCursor, AttemptFilter, UserAttempt};
use serde::Serialize;

use super::failure::note;
use super::lists::Between;
use super::output::{Cell, DETAIL_FIELDS, Format, detail_cells};
use super::user::Chosen;
use super::{Context, Outcome};

/// List a user's latest logins and their latest failed attempts, newest first
#[derive(Args)]
#[command(after_help = "Example:\n  loginbook history ann --tz America/New_York")]
pub struct History {
    #[command(flatten)]
    user: Chosen,
}

impl History {
    pub async fn run(self, context: &Context) -> Outcome {
        #[derive(Serialize)]
        struct Attempts<'a> {
            attempts: &'a [Attempt],
        }
        let attempts = &context.book().await?.history(self.user.who()).await?;
        let mut output = context.output();
        let rows: Vec<_> = attempts.iter().map(|attempt| cells(attempt, output.format)).collect();
        Ok(output.list(&Attempts { attempts }, &header(), &rows)?)
    }
}

/// List all of a user's logins and failed attempts, newest first, a page at a time
#[derive(Args)]
#[command(after_help = "\
Examples:
  loginbook attempts ann --since 2024-03-01 --before 2024-04-01
  loginbook attempts --external-id 'auth0|a1' --failed --since 7d -n 100")]
pub struct Attempts {
    #[command(flatten)]
    user: Chosen,
    #[command(flatten)]
    between: Between,
    /// Only failed attempts
    #[arg(long, conflicts_with = "succeeded")]
    failed: bool,
    /// Only logins
    #[arg(long)]
    succeeded: bool,
    /// How many attempts
    #[arg(short, default_value_t = 10)]
    n: usize,
    /// Go on from the page that gave this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<AttemptCursor>,
}

impl Attempts {
    pub async fn run(self, context: &Context) -> Outcome {
        let failed = (self.failed || self.succeeded).then_some(self.failed);
        let filter = AttemptFilter { period: self.between.period(context)?, failed };
        let page =
            context.book().await?.attempts(self.user.who(), filter, self.n, self.after).await?;

        let mut output = context.output();
        let format = output.format;
        let rows = page.attempts.iter().map(|UserAttempt { user_id, name, attempt }| {
            [vec![Cell::number(*user_id), Cell::text(name.as_str())], cells(attempt, format)]
                .concat()
        });
        output.list(&page, &[vec!["user_id", "name"], header()].concat(), &Vec::from_iter(rows))?;
        if let Some(next) = page.next.filter(|_| format != Format::Json) {
            note(format_args!("More with --after {next}"));
        }
        Ok(())
    }
}

fn header() -> Vec<&'static str> {
    ["at", "failed"].into_iter().chain(DETAIL_FIELDS).collect()
}

fn cells(attempt: &Attempt, format: Format) -> Vec<Cell<'_>> {
    let words = if format == Format::Csv { ["false", "true"] } else { ["", "FAILED"] };
    let cells = [Cell::Time(Some(attempt.at)), Cell::text(words[usize::from(attempt.failed)])];
    cells.into_iter().chain(detail_cells(&attempt.details)).collect()
}
