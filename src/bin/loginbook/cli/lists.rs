//! Commands that list users or periods.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use clap::Args;
use loginbook::{Cursor, Interval, Listed, Page, Period, Time, User};
use serde::Serialize;

use super::failure::note;
use super::output::{
    Cell, Format, Output, counted, dormant_cells, dormant_header, user_cells, user_header,
};
use super::{Context, Failure, Outcome};

/// The reference table's four columns, which are all that a list shows at a terminal.
const BRIEF_FIELDS: usize = 4;
const BAR_WIDTH: u64 = 40;

#[derive(Args)]
struct Paging {
    /// How many users
    #[arg(short, default_value_t = 10)]
    n: usize,
    /// Go on from the page that gave this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
}

#[derive(Args)]
pub struct Between {
    /// From this time or date on, or for this long, such as 30d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to this time or date, which is left out
    #[arg(long, value_name = "TIME")]
    before: Option<String>,
}

impl Between {
    pub fn period(&self, context: &Context) -> Outcome<Period> {
        Ok(Period {
            since: context.time("--since", self.since.as_deref())?,
            before: context.time("--before", self.before.as_deref())?,
        })
    }
}

/// List the users who logged in last
#[derive(Args)]
#[command(after_help = "Example:\n  loginbook recent -n 20")]
pub struct Recent {
    #[command(flatten)]
    paging: Paging,
}

impl Recent {
    pub async fn run(self, context: &Context) -> Outcome {
        let page = context.book().await?.recent(self.paging.n, self.paging.after).await?;
        print_page(&mut context.output(), &page, &page, &[])
    }
}

/// List the users who log in most, ever or in a period
#[derive(Args)]
#[command(
    after_help = "Examples:\n  loginbook top\n  loginbook top --since 2024-03-01 --before 2024-04-01"
)]
pub struct Top {
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    between: Between,
}

impl Top {
    pub async fn run(self, context: &Context) -> Outcome {
        let (period, Paging { n, after }) = (self.between.period(context)?, self.paging);
        let book = context.book().await?;
        if period == Period::default() {
            let page = book.top(n, after).await?;
            return print_page(&mut context.output(), &page, &page, &["rank"]);
        }
        let report = book.top_in(period, n, after).await?;
        let mut output = context.output();
        print_page(&mut output, &report, &report.page, &["rank", "logins"])?;
        note_gap(&output, period, report.journal_since);
        Ok(())
    }
}

/// `leading` names as many of a user's rank and logins as the list has.
fn print_page(
    output: &mut Output,
    value: &impl Serialize,
    page: &Page,
    leading: &[&str],
) -> Outcome {
    let columns: BTreeSet<_> =
        page.users.iter().flat_map(|listed| listed.user.columns.keys().cloned()).collect();
    let columns: Vec<_> = columns.into_iter().collect();
    let shown = if output.format == Format::Table { BRIEF_FIELDS } else { usize::MAX };
    let header: Vec<_> =
        leading.iter().copied().chain(user_header(&columns).into_iter().take(shown)).collect();
    let rows = page.users.iter().map(|Listed { user, rank, logins }| {
        let figures = [*rank, *logins].into_iter().take(leading.len()).map(Cell::count);
        figures.chain(user_cells(user, &columns).into_iter().take(shown)).collect()
    });
    output.list(value, &header, &rows.collect::<Vec<_>>())?;
    if let Some(next) = page.next.filter(|_| output.format != Format::Json) {
        note(format_args!("More with --after {next}"));
    }
    Ok(())
}

/// Missing data must not look like a quiet time.
fn note_gap(output: &Output, period: Period, journal_since: Option<Time>) {
    match journal_since {
        _ if output.format == Format::Json => {}
        None => note("The journal has no logins yet; an imported table of users adds none."),
        Some(since) if period.since.is_none_or(|asked| asked < since) => {
            note(format_args!(
                "The journal begins at {}; nothing earlier is counted.",
                output.time(since)
            ));
        }
        Some(_) => {}
    }
}

/// List every user who has been idle for a time: those who never logged in, then the longest idle
#[derive(Args)]
#[command(after_help = "Example:\n  loginbook dormant --for 90d --format csv > review.csv")]
pub struct Dormant {
    /// How long, such as 90d, 12w, 6mo or 1y
    #[arg(long = "for", value_name = "SPAN")]
    span: String,
    /// Count back from this time [default: now]
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
}

impl Dormant {
    pub async fn run(self, context: &Context) -> Outcome {
        let as_of = context.time("--as-of", self.as_of.as_deref())?.unwrap_or_else(Time::now);
        let cut_off = loginbook::idle_since(&self.span, as_of, &context.zone())
            .map_err(|error| Failure::usage(format!("--for: {error}")))?;
        let book = context.book().await?;
        let (columns, mut dormant) = (book.columns().await?, book.all_dormant(cut_off));
        let mut users = dormant.next().await?.unwrap_or_default();
        let mut output = context.output();
        let mut total = 0;
        if output.format == Format::Json {
            write!(output.out, r#"{{"users":["#)?;
        }
        loop {
            print_dormant(&mut output, &users, &columns, as_of, total)?;
            total += users.len() as u64;
            let Some(more) = dormant.next().await? else { break };
            users = more;
        }
        match output.format {
            Format::Json => output.line(r#"],"next":null}"#)?,
            Format::Table if std::io::stderr().is_terminal() => {
                note(format_args!(
                    "{} with no login since {}.",
                    counted(total, "user"),
                    output.time(cut_off)
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

fn print_dormant(
    output: &mut Output,
    users: &[User],
    columns: &[String],
    as_of: Time,
    printed: u64,
) -> std::io::Result<()> {
    if output.format == Format::Json {
        for (user, place) in users.iter().zip(printed..) {
            output.out.write_all(if place == 0 { b"" } else { b"," })?;
            serde_json::to_writer(&mut output.out, user)?;
        }
        return Ok(());
    }
    let rows: Vec<_> = users.iter().map(|user| dormant_cells(user, columns, as_of)).collect();
    output.rows((printed == 0).then_some(&dormant_header(columns)), &rows)
}

/// Count active users and logins by day, week or month
#[derive(Args)]
#[command(after_help = "\
Without --since and --before, the report runs from the journal's first login to its latest.

Example:
  loginbook activity --by month --since 2024-01-01 --tz Asia/Kolkata")]
pub struct Activity {
    /// day, week (from Monday) or month
    #[arg(long, default_value = "day")]
    by: Interval,
    #[command(flatten)]
    between: Between,
}

impl Activity {
    pub async fn run(self, context: &Context) -> Outcome {
        let period = self.between.period(context)?;
        let report = context.book().await?.activity(self.by, period, &context.zone()).await?;
        let mut output = context.output();
        let for_people = output.format == Format::Table;
        let most = report
            .periods
            .iter()
            .filter_map(|period| period.active_users)
            .max()
            .unwrap_or(0)
            .max(1);
        let bar = |users: Option<u64>| {
            Cell::text("█".repeat((users.unwrap_or(0) * BAR_WIDTH).div_ceil(most) as usize))
        };
        let row = |label: String, users, logins| {
            vec![Cell::text(label), Cell::count(users), Cell::count(logins)]
        };
        let mut rows = Vec::new();
        for period in &report.periods {
            let mut row = row(period.start.to_string(), period.active_users, period.logins);
            row.extend(for_people.then(|| bar(period.active_users)));
            rows.push(row);
        }
        rows.extend(for_people.then(|| row("in all".into(), report.active_users, report.logins)));
        output.list(&report, &["start", "active_users", "logins"], &rows)?;
        note_gap(
            &output,
            Period { since: period.since.or(report.journal_since), ..period },
            report.journal_since,
        );
        Ok(())
    }
}
