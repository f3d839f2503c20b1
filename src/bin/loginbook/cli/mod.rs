//! The command line: what can be typed, and where each command is carried out.

mod attempts;
mod context;
mod export;
mod failure;
mod forget;
mod import;
mod lists;
mod manual;
pub mod output;
#[cfg(feature = "server")]
mod serve;
mod upkeep;
mod user;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
pub use context::Context;
pub use failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  loginbook record ann --ip 192.0.2.1
  loginbook import users.csv
  loginbook top -n 5
  loginbook --store redis://localhost dormant --for 90d --format csv

Exit status: 0 done; 1 no such user, or check found damage; 2 bad usage or input, nothing written;
3 the store is missing, unreachable, unsafe or damaged.";

/// The record of who logs in: how often, when last, and who has gone quiet
#[derive(Parser)]
#[command(name = "loginbook", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: context::Globals,
}

#[derive(Subcommand)]
enum Command {
    Record(user::Record),
    Show(user::Show),
    Recent(lists::Recent),
    Top(lists::Top),
    Dormant(lists::Dormant),
    Activity(lists::Activity),
    History(attempts::History),
    Attempts(attempts::Attempts),
    Add(user::Add),
    Set(user::Set),
    Erase(forget::Erase),
    Prune(forget::Prune),
    Import(import::Import),
    Export(export::Export),
    Copy(upkeep::Copy),
    Init(upkeep::Init),
    Check(upkeep::Check),
    Upgrade(upkeep::Upgrade),
    #[cfg(feature = "server")]
    Serve(serve::Serve),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Record(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,
            Self::Recent(command) => command.run(context).await,
            Self::Top(command) => command.run(context).await,
            Self::Dormant(command) => command.run(context).await,
            Self::Activity(command) => command.run(context).await,
            Self::History(command) => command.run(context).await,
            Self::Attempts(command) => command.run(context).await,
            Self::Add(command) => command.run(context).await,
            Self::Set(command) => command.run(context).await,
            Self::Erase(command) => command.run(context).await,
            Self::Prune(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Export(command) => command.run(context).await,
            Self::Copy(command) => command.run(context).await,
            Self::Init(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::Upgrade(command) => command.run(context).await,
            #[cfg(feature = "server")]
            Self::Serve(command) => command.run(context).await,
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }

    /// Most commands are over in milliseconds, of which starting worker threads would be a part.
    fn runtime(&self) -> tokio::runtime::Builder {
        match self {
            #[cfg(feature = "server")]
            Self::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
            _ => tokio::runtime::Builder::new_current_thread(),
        }
    }
}

pub fn main() -> ExitCode {
    let Cli { command, globals } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return failure::usage(&error),
    };
    let context = Context::new(globals);
    let runtime = command.runtime().enable_all().build();
    let outcome =
        runtime.map_err(Failure::from).and_then(|runtime| runtime.block_on(command.run(&context)));
    context.clear_progress();
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
