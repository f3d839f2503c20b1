//! Shell completions and the manual, from the same definitions as `--help`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, CommandFactory};

use super::{Cli, Outcome};

/// Print a completion script for a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  loginbook completions bash > ~/.local/share/bash-completion/completions/loginbook"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "loginbook", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

/// Print the manual page
#[derive(Args)]
#[command(
    after_help = "Examples:\n  loginbook man | man -l -\n  loginbook man --to ~/.local/share/man/man1"
)]
pub struct Man {
    /// Write a page for each command into this directory instead
    #[arg(long, value_name = "DIRECTORY")]
    to: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Outcome {
        match self.to {
            Some(directory) => std::fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), directory))?,
            None => clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?,
        }
        Ok(())
    }
}
