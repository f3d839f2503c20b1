//! How a command ends badly: what is said, and with which exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use loginbook::{Error, ErrorKind, Fate, Finding};

use super::output::terminal_text;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Book(Error),
    /// A write failed, so the user must also hear what became of it.
    Write(Error),
    Output(io::Error),
    /// The findings have been printed.
    DamageFound,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Book(Error::new(ErrorKind::Invalid, message))
    }

    pub fn of_write(self) -> Self {
        if let Self::Book(error) = self { Self::Write(error) } else { self }
    }

    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            // The reader has all it wants, as with `| head`.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Output(error) => (3, format!("cannot write the output: {error}")),
            Self::DamageFound => (1, "the check found damage".into()),
            Self::Book(error) => (status(&error), error.to_string()),
            Self::Write(error) => match error.fate() {
                Fate::NotRecorded => (status(&error), format!("{error} (not_recorded)")),
                Fate::Uncertain => {
                    (status(&error), format!("{error} (uncertain: it may have been stored)"))
                }
            },
        };
        let lines: Vec<_> = message.lines().map(terminal_text).collect();
        note(format_args!("error: {}", lines.join("\n")));
        ExitCode::from(status)
    }
}

fn status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::NoSuchUser => 1,
        ErrorKind::Invalid | ErrorKind::Conflict => 2,
        ErrorKind::NoTable | ErrorKind::Unavailable | ErrorKind::Unsafe | ErrorKind::Damaged => 3,
    }
}

/// Says something on standard error, unless that has been closed.
pub fn note(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn note_findings(findings: &[Finding]) {
    for Finding { severity, message } in findings {
        note(format_args!("{severity}: {}", terminal_text(message)));
    }
}

/// Prints help, or a usage error without any URL that it quotes: that may hold a password.
pub fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let urls = arguments.filter_map(|argument| Some(argument.split_once("://")?.1.to_owned()));
    note(
        urls.filter(|url| !url.is_empty())
            .fold(error.to_string(), |text, url| text.replace(&url, "..."))
            .trim_end(),
    );
    ExitCode::from(2)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Book(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
