//! The global options, and what every command gets from them.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use loginbook::{Book, Options, Progress, Time, TimeZone};

use super::failure::{note, note_findings};
use super::output::{Format, Output};
use super::{Failure, Outcome};

/// Work that is over sooner gets no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// An SQLite file, or a redis://, rediss://, redis+unix:// or redis+sentinel:// URL
    /// [default: a file in your data directory]
    #[arg(long, global = true, env = "LOGINBOOK_STORE", hide_env_values = true)]
    store: Option<String>,
    /// The SQL table, or the prefix of the Redis keys
    #[arg(long, global = true, env = "LOGINBOOK_TABLE", default_value = "login")]
    table: String,
    /// The zone of times that have none, and of days in reports [default: UTC]
    #[arg(long, global = true, value_name = "ZONE", value_parser = loginbook::parse_zone, allow_hyphen_values = true)]
    tz: Option<TimeZone>,
    /// How to print results [default: table]
    #[arg(long, global = true, value_enum)]
    format: Option<Format>,
}

pub struct Context {
    globals: Globals,
    bar: Arc<OnceLock<ProgressBar>>,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self { globals, bar: Arc::default() }
    }

    /// The chosen table, reporting its long work on a progress bar.
    pub async fn book(&self) -> Outcome<Book> {
        self.open(self.options(), &self.store()?).await
    }

    /// Any table, reporting its long work on a progress bar.
    pub async fn open(&self, options: Options, store: &str) -> Outcome<Book> {
        let book = options.open(store).await?;
        if !io::stderr().is_terminal() {
            return Ok(book);
        }
        let (bar, began) = (self.bar.clone(), Instant::now());
        Ok(book.with_progress(move |progress| {
            if began.elapsed() > BAR_DELAY {
                draw(bar.get_or_init(ProgressBar::no_length), progress);
            }
        }))
    }

    pub fn options(&self) -> Options {
        let bar = self.bar.clone();
        Options::default().table(&self.globals.table).on_upgrade(move |upgraded| {
            let tell = || {
                note(format_args!(
                    "The table had an older format, and was upgraded to format {}.",
                    upgraded.format
                ));
                note_findings(&upgraded.findings);
            };
            bar.get().map_or_else(tell, |bar| bar.suspend(tell));
        })
    }

    pub fn store(&self) -> Outcome<String> {
        let default = || {
            let directories = directories::ProjectDirs::from("", "", "loginbook")?;
            directories.data_dir().join("loginbook.db").into_os_string().into_string().ok()
        };
        self.globals
            .store
            .clone()
            .or_else(default)
            .ok_or_else(|| Failure::usage("there is no data directory; give --store"))
    }

    /// `--tz`, if it was given.
    pub fn given_zone(&self) -> Option<&TimeZone> {
        self.globals.tz.as_ref()
    }

    pub fn zone(&self) -> TimeZone {
        self.given_zone().cloned().unwrap_or(TimeZone::UTC)
    }

    /// Reads the value of a time option.
    pub fn time(&self, option: &str, text: Option<&str>) -> Outcome<Option<Time>> {
        let read = |text| {
            Time::parse(text, &self.zone())
                .map_err(|error| Failure::usage(format!("{option}: {error}")))
        };
        text.map(read).transpose()
    }

    /// `--format`, if it was given.
    pub fn given_format(&self) -> Option<Format> {
        self.globals.format
    }

    /// Standard output, with the progress bar out of its way.
    pub fn output(&self) -> Output {
        self.clear_progress();
        Output::new(self.given_format().unwrap_or(Format::Table), self.zone())
    }

    pub fn clear_progress(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }

    /// Has the user agree to something that cannot be undone, unless `--yes` already says so.
    pub fn confirm(&self, yes: bool, question: &str) -> Outcome {
        if yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Failure::usage("this cannot be undone; add --yes to go ahead"));
        }
        write!(io::stderr(), "{question} This cannot be undone. [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::usage("not confirmed; nothing was changed")),
        }
    }
}

fn draw(bar: &ProgressBar, progress: Progress) {
    if bar.message() != progress.stage {
        let template = match progress.total {
            Some(_) => "{msg} {wide_bar} {percent:>3}% {eta}",
            None => "{spinner} {msg} {human_pos}",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        bar.set_message(progress.stage);
        bar.reset();
    }
    bar.set_length(progress.total.unwrap_or(0));
    bar.set_position(progress.done);
}
