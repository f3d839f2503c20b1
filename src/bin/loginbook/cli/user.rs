//! Commands about one user.

use clap::{ArgGroup, Args};
use loginbook::{Details, Dropped, Edit, ExternalId, Login, Name, Recorded, User, UserId, Who};
use serde::Serialize;

use super::output::{Cell, Output, counted, terminal_text, user_cells, user_header};
use super::{Context, Failure, Outcome};

/// The USER of a command.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Chosen {
    /// The user's name
    user: Option<Name>,
    /// The user's id
    #[arg(long, allow_negative_numbers = true)]
    id: Option<UserId>,
    /// The application's own key for the user
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    external_id: Option<ExternalId>,
}

impl Chosen {
    pub fn who(self) -> Who {
        let who = self.user.map(Who::Name).or(self.id.map(Who::Id));
        who.or(self.external_id.map(Who::ExternalId)).expect("clap requires one of the three")
    }
}

/// Record a login, or a failed attempt
#[derive(Args)]
#[command(group(ArgGroup::new("who").args(["user", "id", "external_id"]).required(true).multiple(true)), after_help = "\
Examples:
  loginbook record ann
  loginbook record ann@example.org --external-id 'auth0|a1' --column team=unix
  loginbook record ann --id 7 --at '2024-03-01 09:30' --tz Europe/Paris --event-id session-81f3
  loginbook record ann --failed --ip 198.51.100.4")]
pub struct Record {
    /// The user's name; a new one creates the user
    user: Option<Name>,
    /// The user's id, with the name or in its place
    #[arg(long, allow_negative_numbers = true)]
    id: Option<UserId>,
    /// The application's own key for the user; it says who they are, and the name follows it
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    external_id: Option<ExternalId>,
    /// When it happened [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Makes a retry harmless: this user's login with this id counts once
    #[arg(long)]
    event_id: Option<String>,
    /// The client's address
    #[arg(long)]
    ip: Option<String>,
    /// The browser or client
    #[arg(long)]
    agent: Option<String>,
    /// How the user authenticated
    #[arg(long)]
    method: Option<String>,
    /// The machine that they logged in to
    #[arg(long)]
    host: Option<String>,
    /// The attempt failed: it counts as no login
    #[arg(long)]
    failed: bool,
    /// An extra cell, written if this is the user's latest login. Can be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = cell)]
    column: Vec<(String, String)>,
}

impl Record {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self {
            user: name,
            id: user_id,
            external_id,
            at,
            event_id,
            ip,
            agent,
            method,
            host,
            failed,
            column,
        } = self;
        let (at, details) =
            (context.time("--at", at.as_deref())?, Details { ip, agent, method, host });
        let columns = column.into_iter().collect();
        let login = Login { name, user_id, external_id, at, event_id, failed, details, columns };
        let book = context.book().await.map_err(Failure::of_write)?;
        let recorded = book.record(login).await.map_err(Failure::Write)?;

        let mut output = context.output();
        let user = recorded.user.as_ref().map(|user| user_cells(user, &[])).unwrap_or_default();
        let user = user.into_iter().chain(std::iter::repeat(Cell::text("")));
        let mut fields: Vec<_> = user_header(&[]).into_iter().zip(user).collect();
        fields.extend([
            ("previous_login_time", Cell::Time(recorded.previous_login_time)),
            ("previous_failed_attempts", Cell::number(recorded.previous_failed_attempts)),
            ("created", Cell::text(recorded.created.to_string())),
            ("duplicate", Cell::text(recorded.duplicate.to_string())),
            (
                "dropped",
                Cell::text(recorded.dropped.map(|why| why.to_string()).unwrap_or_default()),
            ),
        ]);
        let greeting = greeting(&recorded, failed, &output);
        Ok(output.summary(&recorded, &fields, &greeting)?)
    }
}

fn greeting(recorded: &Recorded, failed: bool, output: &Output) -> String {
    match recorded.dropped {
        Some(Dropped::Erased) => {
            return "Not stored: it is dated before the erasure of this user.".into();
        }
        Some(Dropped::Pruned) => {
            return "Not stored: it is from before the prune cut-off, and may have been counted already.".into();
        }
        None => {}
    }
    let Some(user) = &recorded.user else {
        return "There is no such user, so the failed attempt was not stored.".into();
    };
    let (name, count) = (terminal_text(user.name.as_str()), user.login_times);
    let failures =
        |count: u32| format!("{} since the last login.", counted(count.into(), "failed attempt"));
    if recorded.duplicate {
        return format!("Already recorded: {name} still has {}.", counted(count, "login"));
    }
    if failed {
        return format!("{name}: {}", failures(user.failed_attempts));
    }
    let mut greeting = match recorded.previous_login_time {
        Some(previous) => {
            format!("Login {count} for {name}. Last login: {}.", output.time(previous))
        }
        None if recorded.created => {
            format!("Login {count} for {name}, a new user with id {}.", user.user_id)
        }
        None => format!("Login {count} for {name}. No earlier login is known."),
    };
    if recorded.previous_failed_attempts > 0 {
        greeting = format!("{greeting}\n{}", failures(recorded.previous_failed_attempts));
    }
    greeting
}

/// Show one user, with their rank
#[derive(Args)]
#[command(after_help = "Examples:\n  loginbook show ann\n  loginbook show --id 7 --format json")]
pub struct Show {
    #[command(flatten)]
    user: Chosen,
}

impl Show {
    pub async fn run(self, context: &Context) -> Outcome {
        let ranked = context.book().await?.show(self.user.who()).await?;
        print_user(context, &ranked, &ranked.user, Some(("rank", Cell::count(ranked.rank))))
    }
}

/// Add a user who has not logged in
#[derive(Args)]
#[command(after_help = "Example:\n  loginbook add 'ken thompson' --id 1")]
pub struct Add {
    /// A name that nobody has
    name: Name,
    /// The id [default: one above the highest ever held]
    #[arg(long, allow_negative_numbers = true)]
    id: Option<UserId>,
    /// The application's own key for the user
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    external_id: Option<ExternalId>,
}

impl Add {
    pub async fn run(self, context: &Context) -> Outcome {
        let user = context
            .book()
            .await?
            .add_with_external_id(self.name, self.id, self.external_id)
            .await
            .map_err(Failure::Write)?;
        print_user(context, &user, &user, None)
    }
}

/// Correct a user's cells, up or down; the lists follow
#[derive(Args)]
#[command(group(ArgGroup::new("who").args(["user", "id", "external_id"]).required(true).multiple(true)), after_help = "\
Examples:
  loginbook set ann --login-times 5 --last-login-time 2011-01-01
  loginbook set --id 7 --name anne --column email=anne@example.org
  loginbook set anne --external-id 'auth0|a1'")]
pub struct Set {
    /// The user's name
    #[arg(conflicts_with = "id")]
    user: Option<Name>,
    /// The user's id
    #[arg(long, allow_negative_numbers = true)]
    id: Option<UserId>,
    /// The user's external id; beside a name or --id, a new one for them, or '' to remove theirs
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    external_id: Option<String>,
    /// A new name
    #[arg(long)]
    name: Option<Name>,
    /// A new count
    #[arg(long, value_name = "N")]
    login_times: Option<u64>,
    /// A new last login, or `never`
    #[arg(long, value_name = "TIME")]
    last_login_time: Option<String>,
    /// An extra cell; an empty value removes it. Can be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = cell)]
    column: Vec<(String, String)>,
}

fn cell(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(column, value)| (column.into(), value.into()))
        .ok_or("write it as COLUMN=VALUE")
}

impl Set {
    pub async fn run(self, context: &Context) -> Outcome {
        let last_login_time = match self.last_login_time.as_deref() {
            Some("never") => Some(None),
            text => context.time("--last-login-time", text)?.map(Some),
        };
        let columns = self.column.into_iter().collect();
        let (who, external_id) = match (
            self.user.map(Who::Name).or(self.id.map(Who::Id)),
            self.external_id.as_deref(),
        ) {
            (None, chosen) => (Who::external(chosen.unwrap_or_default())?, None),
            (Some(who), Some("")) => (who, Some(None)),
            (Some(who), new) => (who, new.map(ExternalId::new).transpose()?.map(Some)),
        };
        let edit = Edit {
            name: self.name,
            external_id,
            login_times: self.login_times,
            last_login_time,
            columns,
        };
        if edit == Edit::default() {
            return Err(Failure::usage(
                "there is nothing to set; give --name, --login-times, --last-login-time or --column",
            ));
        }
        let user = context.book().await?.set(who, edit).await.map_err(Failure::Write)?;
        print_user(context, &user, &user, None)
    }
}

fn print_user(
    context: &Context,
    value: &impl Serialize,
    user: &User,
    more: Option<(&str, Cell)>,
) -> Outcome {
    let columns: Vec<_> = user.columns.keys().cloned().collect();
    let fields: Vec<_> =
        user_header(&columns).into_iter().zip(user_cells(user, &columns)).chain(more).collect();
    let mut output = context.output();
    let width = fields.iter().map(|(field, _)| field.len()).max().unwrap_or(0);
    let lines: Vec<_> = fields
        .iter()
        .map(|(field, cell)| format!("{field:width$}  {}", output.readable(cell)))
        .collect();
    Ok(output.summary(value, &fields, &lines.join("\n"))?)
}
