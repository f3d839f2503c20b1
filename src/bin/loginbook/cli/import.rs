//! `import`, and the account that it gives of itself.

use std::path::PathBuf;

use clap::Args;
use loginbook::import::{
    self, Condition, Contents, Counts, DateOrder, Events, Field, Source, Summary,
};

use super::failure::note;
use super::output::{Cell, Format, counted, terminal_text};
use super::{Context, Failure, Outcome};

/// Load a table of users or a log of logins; running it twice does no harm
#[derive(Args)]
#[command(after_help = "\
Reads CSV, TSV, xlsx, JSON, JSON Lines, system logs, and the output of mysql, psql, last and lastlog,
gzipped or not, and tables of MySQL, MariaDB, PostgreSQL and SQLite. It knows the exports of Entra ID,
Okta, Google Workspace, AWS, Windows, Active Directory, Keycloak, Auth0, AuthTrail, Laravel and
django-axes. It never guesses that a row is a login: where nothing says so, it asks.

Fields of a user:  user_id, name, login_times, last_login_time, created_time, failed_attempts
Fields of a login: user_id, name, at, event_id, ip, agent, method, host, failed

Examples:
  loginbook import users.csv --dry-run
  loginbook import staff.xlsx --map name=Badge --keep department
  loginbook import postgres://app@db/shop --source-table auth_user
  loginbook import audit.csv --where action=open --login result=0 --failed 'result!=0'
  loginbook import /var/log/auth.log* --tz Europe/Paris")]
pub struct Import {
    /// A file, - for standard input, or a mysql:// or postgres:// URL. Several can come in any order
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Read a field from this column; FIELD= leaves it out. Can be repeated
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = field_and_column)]
    map: Vec<(Field, String)>,
    /// Store this column too; NAME=COLUMN renames it. Can be repeated
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// Read only these rows; COLUMN!=VALUE leaves rows out. Can be repeated
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    only: Vec<Condition>,
    /// These rows are logins. Can be repeated
    #[arg(long, value_name = "COLUMN=VALUE", conflicts_with = "all_logins")]
    login: Vec<Condition>,
    /// These rows are failed attempts. Can be repeated
    #[arg(long, value_name = "COLUMN=VALUE")]
    failed: Vec<Condition>,
    /// Every row is a login, unless its kind or outcome is understood and says otherwise
    #[arg(long)]
    all_logins: bool,
    /// The key of the JSON array that holds the records; outer.inner for a nested one
    #[arg(long, value_name = "KEY")]
    records: Option<String>,
    /// The source only lists accounts, and has no column about logins
    #[arg(long)]
    roster: bool,
    /// The table of a database, or the sheet of a workbook
    #[arg(long, value_name = "NAME", conflicts_with = "query")]
    source_table: Option<String>,
    /// The query to run on a database
    #[arg(long, value_name = "SQL")]
    query: Option<String>,
    /// dmy or mdy, if no date in the source shows whether 01/02/2024 is in February
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The year of a syslog's earliest line [default: the latest that puts no line in the future]
    #[arg(long, value_parser = clap::value_parser!(i16).range(1970..=9999))]
    year: Option<i16>,
    /// Such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Show how the source is read and what would be added; write nothing
    #[arg(long)]
    dry_run: bool,
    /// Import the good rows even if there are bad ones
    #[arg(long)]
    skip_bad_rows: bool,
}

fn field_and_column(text: &str) -> Result<(Field, String), String> {
    let (field, column) = text.split_once('=').ok_or("write it as FIELD=COLUMN")?;
    Ok((field.trim().parse().map_err(|error| format!("{error}"))?, column.trim().to_owned()))
}

impl Import {
    pub async fn run(self, context: &Context) -> Outcome {
        let source = |path: PathBuf| match path.to_str() {
            Some("-") => Source::reader(std::io::stdin()),
            Some(url) if url.contains("://") => Source::database(url),
            _ => Source::file(path),
        };
        let options = import::Import {
            map: self.map,
            keep: self.keep,
            only: self.only,
            login: self.login,
            failed: self.failed,
            all_logins: self.all_logins,
            records: self.records,
            roster: self.roster,
            zone: context.given_zone().cloned(),
            date_order: self.date_order,
            year: self.year,
            encoding: self.encoding,
            source_table: self.source_table,
            query: self.query,
            dry_run: self.dry_run,
            skip_bad_rows: self.skip_bad_rows,
            command: command_as_typed(),
        };
        let book = context.book().await?;
        let summary = book.import(self.sources.into_iter().map(source).collect(), options).await?;

        let mut output = context.output();
        if output.format != Format::Json {
            summary.problems.iter().for_each(|problem| note(terminal_text(&problem.to_string())));
            summary.warnings.iter().for_each(|it| note(terminal_text(&format!("warning: {it}"))));
        }
        let mut lines = match &summary.sources[..] {
            [] => how_read(&summary),
            sources => sources.iter().flat_map(how_read).collect(),
        };
        if let Some(store) = &summary.created_in {
            lines.push(format!("Created the table {} in {store}.", book.table()));
        }
        lines.push(what_happened(&summary));
        let lines: Vec<_> = lines.iter().map(|line| terminal_text(line)).collect();
        output.summary(&summary, &cells(&summary.counts), &lines.join("\n"))?;
        if summary.counts.bad_rows > 0 && !self.skip_bad_rows {
            return Err(Failure::usage(
                "the import would be refused; correct the bad rows, or give --skip-bad-rows",
            ));
        }
        Ok(())
    }
}

/// The arguments of this process as a shell would take them, without the password of any URL.
fn command_as_typed() -> Option<String> {
    let without_password = |argument: String| {
        let Some((scheme, rest)) = argument.split_once("://") else { return argument };
        let rest = match rest.rsplit_once('@') {
            Some((account, host)) if let Some((user, _)) = account.split_once(':') => {
                format!("{user}:PASSWORD@{host}")
            }
            _ => rest.to_owned(),
        };
        match rest.split_once("password=") {
            Some((before, after)) => {
                let after = after.find('&').map_or("", |end| &after[end..]);
                format!("{scheme}://{before}password=PASSWORD{after}")
            }
            None => format!("{scheme}://{rest}"),
        }
    };
    let arguments =
        std::env::args_os().skip(1).map(|it| without_password(it.to_string_lossy().into()));
    let arguments: Vec<_> = arguments.collect();
    Some(format!("loginbook {}", shlex::try_join(arguments.iter().map(String::as_str)).ok()?))
}

fn how_read(summary: &Summary) -> Vec<String> {
    let Summary { format, contents, zone, .. } = summary;
    let from = summary.source.as_ref().map(|name| format!(" from {name}")).unwrap_or_default();
    let holding = match contents {
        _ if let Some(product) = summary.product => product,
        Contents::Users => "a table of users",
        Contents::Logins => "a list of logins",
        Contents::Nothing => return vec![format!("Read {format}{from}.")],
    };
    let rows = counted(summary.counts.rows, "row");
    let mut lines = vec![format!("Read {rows} of {format}{from} as {holding}.")];
    let mut row = |label: &str, text: &str| lines.push(format!("  {label:<16} {text}"));
    for (field, column) in &summary.mapping {
        row(&field.to_string(), &format!("from {column}"));
    }
    for (name, column) in &summary.kept {
        row(name, &format!("kept from {column}"));
    }
    if !summary.ignored.is_empty() {
        row("not stored", &summary.ignored.join(", "));
    }
    row("zone", &format!("{zone}, for times that have none"));
    match summary.date_order {
        Some(DateOrder::DayFirst) => row("date order", "day, month, year"),
        Some(DateOrder::MonthFirst) => row("date order", "month, day, year"),
        None => {}
    }
    if let Some(year) = summary.year {
        row("year", &format!("{year} on the first line"));
    }
    if let Some(events) = &summary.events {
        row("rows", &verdicts(events));
        let reasons =
            events.left_out.iter().map(|it| format!("{}={} ({})", it.column, it.value, it.rows));
        let reasons: Vec<_> = reasons.collect();
        if !reasons.is_empty() {
            row("neither", &reasons.join(", "));
        }
    }
    lines
}

/// `2 logins, 1 failure and 4 neither, by event and status`
fn verdicts(Events { logins, failures, neither, by, .. }: &Events) -> String {
    let (logins, failures) = (counted(*logins, "login"), counted(*failures, "failure"));
    let by = match &by[..] {
        [] => "with no column for a kind or an outcome".into(),
        [only] => format!("by {only}"),
        [others @ .., last] => format!("by {} and {last}", others.join(", ")),
    };
    format!("{logins}, {failures} and {neither} neither, {by}")
}

fn what_happened(summary: &Summary) -> String {
    let counts = &summary.counts;
    let listed = |parts: &[(u64, &str, &str)]| {
        let parts = parts.iter().filter(|(count, ..)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, noun, rest)| counted(*count, noun) + rest).collect();
        Some(parts.join(", ")).filter(|text| !text.is_empty())
    };
    let added = listed(&[
        (counts.new_users, "user", ""),
        (counts.logins, "login", ""),
        (counts.failed_attempts, "failed attempt", ""),
    ]);
    let updated = listed(&[(counts.updated_users, "user", "")]);
    let left_out = listed(&[
        (counts.duplicates, "row", " already known"),
        (counts.skipped, "row", " skipped as older than the prune cut-off"),
        (counts.erased, "row", " from before the erasure of their user"),
        (counts.unknown_users, "failed attempt", " on unknown names"),
        (counts.other_events, "row", " not about logins"),
        (counts.bad_rows, "bad row", ""),
    ]);
    let verb = if summary.dry_run { "Dry run: would add" } else { "Added" };
    let sentences = [
        Some(format!("{verb} {}.", added.as_deref().unwrap_or("nothing"))),
        updated.map(|users| format!("Updated {users}.")),
        left_out.map(|rows| format!("Left out: {rows}.")),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn cells(counts: &Counts) -> [(&'static str, Cell<'static>); 12] {
    [
        ("rows", counts.rows),
        ("users", counts.users),
        ("new_users", counts.new_users),
        ("updated_users", counts.updated_users),
        ("logins", counts.logins),
        ("failed_attempts", counts.failed_attempts),
        ("duplicates", counts.duplicates),
        ("skipped", counts.skipped),
        ("unknown_users", counts.unknown_users),
        ("other_events", counts.other_events),
        ("bad_rows", counts.bad_rows),
        ("erased", counts.erased),
    ]
    .map(|(name, count)| (name, Cell::number(count)))
}
