//! Commands that remove data for good.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use loginbook::{Error, ErrorKind, ExternalId, Name, Time, UserId, Who};
use serde_json::json;

use super::output::{Cell, counted};
use super::{Context, Failure, Outcome};

/// Erase users: row, name, external id, columns, attempts, event ids and list places
#[derive(Args)]
#[command(group(ArgGroup::new("who").required(true).multiple(true)), after_help = "\
Logins and imported rows of theirs that are dated earlier are dropped from then on, until
`loginbook add` adds them again.

Examples:
  loginbook erase ann bob --id 7 --yes
  loginbook erase --names-from leavers.txt --yes")]
pub struct Erase {
    /// Their names
    #[arg(group = "who", value_name = "USER")]
    names: Vec<Name>,
    /// An id. Can be repeated
    #[arg(long, group = "who", allow_negative_numbers = true)]
    id: Vec<UserId>,
    /// An external id. Can be repeated
    #[arg(long, group = "who", value_name = "ID", allow_hyphen_values = true)]
    external_id: Vec<ExternalId>,
    /// A UTF-8 file with one name a line
    #[arg(long, group = "who", value_name = "FILE")]
    names_from: Option<PathBuf>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

impl Erase {
    pub async fn run(mut self, context: &Context) -> Outcome {
        if let Some(path) = &self.names_from {
            let refuse = |cause: String| Failure::usage(format!("{}: {cause}", path.display()));
            let text = std::fs::read_to_string(path).map_err(|error| refuse(error.to_string()))?;
            for (line, name) in (1..)
                .zip(text.trim_start_matches('\u{feff}').lines())
                .filter(|(_, name)| !name.trim().is_empty())
            {
                self.names.push(
                    Name::new(name).map_err(|error| refuse(format!("line {line}: {error}")))?,
                );
            }
        }
        let mut who: Vec<_> = self.names.into_iter().map(Who::Name).collect();
        who.extend(self.id.into_iter().map(Who::Id));
        who.extend(self.external_id.into_iter().map(Who::ExternalId));
        let whom = if let [one] = &who[..] {
            format!("the user {one}")
        } else {
            counted(who.len() as u64, "user")
        };
        context.confirm(self.yes, &format!("Erase {whom}?"))?;

        let result = context.book().await?.erase(&who).await.map_err(Failure::Write)?;
        let erased = result.erased.len() as u64;
        let sentence = format!("Erased {}.", counted(erased, "user"));
        if erased > 0 || result.unknown.is_empty() {
            context.output().summary(
                &json!({ "erased": erased }),
                &[("erased", Cell::number(erased))],
                &sentence,
            )?;
        }
        let unknown: Vec<_> =
            result.unknown.iter().map(|who| who.not_found().to_string()).collect();
        if unknown.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::NoSuchUser, unknown.join("\n")).into())
        }
    }
}

/// Drop older attempts, or only where they came from; counts and last logins stay
#[derive(Args)]
#[command(after_help = "\
Examples:
  loginbook prune --before 2024-01-01 --yes
  loginbook prune --details --before 90d --yes")]
pub struct Prune {
    /// The cut-off: a time in the past, or a span such as 90d
    #[arg(long, value_name = "TIME")]
    before: String,
    /// Drop only addresses, agents, methods and hosts; every count and report stays
    #[arg(long)]
    details: bool,
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

impl Prune {
    pub async fn run(self, context: &Context) -> Outcome {
        let before =
            context.time("--before", Some(&self.before))?.expect("a given time is read or refused");
        if self.details {
            return self.drop_details(context, before).await;
        }
        context.confirm(self.yes, &format!("Drop the attempts from before {before}?"))?;
        let pruned = context.book().await?.prune(before).await.map_err(Failure::Write)?;
        let sentence = format!(
            "Dropped {} from the journal; {} lost attempts.",
            counted(pruned.logins, "login"),
            counted(pruned.histories, "user")
        );
        let fields = [
            ("logins", Cell::number(pruned.logins)),
            ("histories", Cell::number(pruned.histories)),
            ("journal_since", Cell::Time(pruned.journal_since)),
        ];
        Ok(context.output().summary(&pruned, &fields, &sentence)?)
    }

    async fn drop_details(self, context: &Context, before: Time) -> Outcome {
        context.confirm(
            self.yes,
            &format!("Drop the addresses, agents, methods and hosts from before {before}?"),
        )?;
        let attempts = context.book().await?.prune_details(before).await.map_err(Failure::Write)?;
        let sentence = format!("Dropped the details of {}.", counted(attempts, "attempt"));
        let fields = [("attempts", Cell::number(attempts))];
        Ok(context.output().summary(&json!({ "attempts": attempts }), &fields, &sentence)?)
    }
}
