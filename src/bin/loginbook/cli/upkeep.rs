//! Commands that look after a table.

use clap::Args;
use loginbook::{Ids, Layout, Names, Settings};

use super::failure::note_findings;
use super::output::{Cell, Format, counted, terminal_text};
use super::{Context, Failure, Outcome};

/// Create a table; without this, the first write creates one with the defaults
#[derive(Args)]
#[command(after_help = "\
Examples:
  loginbook init --ids given --names ignore-case
  loginbook --store redis://localhost init --layout packed")]
pub struct Init {
    /// On Redis: classic (readable keys) or packed (smaller and faster) [default: classic; packed on Cluster]
    #[arg(long)]
    layout: Option<Layout>,
    /// assigned, or given: the application owns the ids, and a known id with a new name renames
    #[arg(long, default_value_t = Settings::default().ids)]
    ids: Ids,
    /// exact or ignore-case
    #[arg(long, default_value_t = Settings::default().names)]
    names: Names,
    /// How many logins, and how many failed attempts, `history` shows: 0 to 100. With 0, no address, agent,
    /// method or host is stored
    #[arg(long, value_name = "N", default_value_t = Settings::default().history)]
    history: u8,
    /// How many users to size a packed table for [default: 10000000]
    #[arg(long, value_name = "USERS")]
    capacity: Option<u64>,
    /// Make the table even on a Redis that has neither an append-only file nor a replica, and so
    /// loses logins in a crash
    #[arg(long)]
    accept_loss: bool,
}

impl Init {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { layout, ids, names, history, capacity, accept_loss } = self;
        let book =
            context.open(context.options().accept_loss(accept_loss), &context.store()?).await?;
        let settings = book.init(Settings { layout, ids, names, history, capacity }).await?;
        let layout = settings.layout.map_or("sqlite".into(), |layout| layout.to_string());
        let sentence = format!(
            "Table {} is ready in {} ({layout}; ids {ids}; names {names}; history {history}).",
            book.table(),
            book.address()
        );
        let fields = [
            ("layout", Cell::text(layout)),
            ("ids", Cell::text(ids.to_string())),
            ("names", Cell::text(names.to_string())),
            ("history", Cell::number(history)),
        ];
        Ok(context.output().summary(&settings, &fields, &sentence)?)
    }
}

/// Copy the whole table to another: a backup, a restore, or a change of store
#[derive(Args)]
#[command(after_help = "\
Examples:
  loginbook --store redis://localhost copy --to backup.db --replace
  loginbook --store backup.db copy --to redis://localhost --layout packed")]
pub struct Copy {
    /// The store to copy to
    #[arg(long, value_name = "STORE")]
    to: String,
    /// The table to copy to [default: the same name]
    #[arg(long, value_name = "TABLE")]
    to_table: Option<String>,
    /// The copy's layout, on Redis: classic or packed
    #[arg(long)]
    layout: Option<Layout>,
    /// Replace the table that is there, once the copy has been verified
    #[arg(long)]
    replace: bool,
}

impl Copy {
    pub async fn run(self, context: &Context) -> Outcome {
        let book = context.book().await?;
        let target = context
            .options()
            .table(self.to_table.as_deref().unwrap_or(book.table()))
            .open(&self.to)
            .await?;
        let copied = match self.replace {
            true => book.copy_over(&target, self.layout).await?,
            false => book.copy_to(&target, self.layout).await?,
        };
        context.clear_progress();
        note_findings(&copied.findings);
        let (users, logins) = (counted(copied.users, "user"), counted(copied.logins, "login"));
        let sentence =
            format!("Copied {users} and {logins} to {}, and verified them.", target.address());
        let fields =
            [("users", copied.users), ("logins", copied.logins), ("event_ids", copied.event_ids)];
        Ok(context.output().summary(
            &copied,
            &fields.map(|(field, count)| (field, Cell::number(count))),
            &sentence,
        )?)
    }
}

/// Verify that all structures agree, and report unsafe server settings
#[derive(Args)]
#[command(after_help = "\
Examples:
  loginbook check
  loginbook --store redis://localhost check --repair --tz Europe/Paris")]
pub struct Check {
    /// Rebuild from the rows whatever disagrees with them; also takes over the keys of the reference recipe
    #[arg(long)]
    repair: bool,
}

impl Check {
    pub async fn run(self, context: &Context) -> Outcome {
        let book = context.book().await?;
        let checked = if self.repair {
            book.repair(context.given_zone()).await?
        } else {
            book.check().await?
        };
        let mut output = context.output();
        if output.format == Format::Table {
            for finding in &checked.findings {
                output.line(&format!(
                    "{}: {}",
                    finding.severity,
                    terminal_text(&finding.message)
                ))?;
            }
            let verdict = match (checked.ok, self.repair) {
                (true, _) => "all structures agree",
                (false, false) => "run `loginbook check --repair`",
                (false, true) => "the damage above must be mended by hand",
            };
            output.line(&format!("Checked {}: {verdict}.", counted(checked.users, "user")))?;
        } else {
            let rows = checked.findings.iter().map(|found| {
                vec![Cell::text(found.severity.to_string()), Cell::text(&found.message)]
            });
            output.list(&checked, &["severity", "message"], &rows.collect::<Vec<_>>())?;
        }
        if checked.ok { Ok(()) } else { Err(Failure::DamageFound) }
    }
}

/// Migrate a table of an older format; older releases are refused from then on
#[derive(Args)]
#[command(after_help = "\
Any write does the same first, and so does any read of an SQLite file. If it is interrupted,
running it again takes it up where it stopped.

Example:
  loginbook --store redis://localhost upgrade")]
pub struct Upgrade {}

impl Upgrade {
    pub async fn run(self, context: &Context) -> Outcome {
        let book = context.book().await?;
        let upgraded = book.upgrade().await?;
        let sentence = match upgraded.upgraded {
            true => format!("Upgraded table {} to format {}.", book.table(), upgraded.format),
            false => format!("Table {} has format {} already.", book.table(), upgraded.format),
        };
        let fields = [
            ("upgraded", Cell::text(upgraded.upgraded.to_string())),
            ("format", Cell::number(upgraded.format)),
        ];
        context.output().summary(&upgraded, &fields, &sentence)?;
        note_findings(&upgraded.findings);
        Ok(())
    }
}
