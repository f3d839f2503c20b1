//! What an import says about itself.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{DateOrder, Field};
use crate::Error;
use crate::model::worded;

const MAX_PROBLEMS: usize = 10_000;
const PROBLEMS_IN_AN_ERROR: usize = 20;

worded! {
    /// What a source turned out to hold.
    Contents {
        /// A row for each user.
        Users = "users",
        /// A row for each login or failed attempt.
        Logins = "logins",
        /// Not even the names of columns.
        Nothing = "nothing",
    }
}

/// How a source was read, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The kind of source, in words.
    pub format: String,
    /// What it holds.
    pub contents: Contents,
    /// The column that each field was read from.
    pub mapping: BTreeMap<Field, String>,
    /// The extra columns that are stored, each with the column that it was read from.
    pub kept: BTreeMap<String, String>,
    /// The source's other columns.
    pub ignored: Vec<String>,
    /// The zone of times that had none.
    pub zone: String,
    /// As given, or as the source showed it; absent if no date needed it.
    pub date_order: Option<DateOrder>,
    /// The year of a syslog's first line, if its lines have none.
    pub year: Option<i16>,
    /// Nothing was written; the counts say what would have been.
    pub dry_run: bool,
    /// What became of the rows.
    #[serde(flatten)]
    pub counts: Counts,
    /// Up to 10,000 of the bad rows, by line.
    pub problems: Vec<Problem>,
    /// What was imported as written, but may not be what was meant.
    pub warnings: Vec<Problem>,
}

/// What became of a source's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// All rows, but for headings and empty ones.
    pub rows: u64,
    /// The different users that the good rows are about.
    pub users: u64,
    /// Those of them whom the table did not have.
    pub new_users: u64,
    /// Those whom it had, and whose cells a table of users changed. A dry run does not count them.
    pub updated_users: u64,
    /// Logins added to the journal.
    pub logins: u64,
    /// Failed attempts added.
    pub failed_attempts: u64,
    /// Rows that the journal, or an earlier row, already had.
    pub duplicates: u64,
    /// Attempts from before the prune cut-off that may have been counted already.
    pub skipped: u64,
    /// Failed attempts on names that are no user's.
    pub unknown_users: u64,
    /// Lines or events that are not about logging in.
    pub other_events: u64,
    /// Rows that cannot be read, or that clash.
    pub bad_rows: u64,
}

/// Something that is wrong with a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The line of a file on which it starts, or its number in a sheet or a query's result.
    pub line: u64,
    /// What is wrong with it.
    pub reason: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

impl Summary {
    pub(super) fn new(zone: String, dry_run: bool) -> Self {
        Self {
            format: String::new(),
            contents: Contents::Nothing,
            mapping: BTreeMap::new(),
            kept: BTreeMap::new(),
            ignored: Vec::new(),
            zone,
            date_order: None,
            year: None,
            dry_run,
            counts: Counts::default(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn bad_row(&mut self, line: u64, reason: impl fmt::Display) {
        self.counts.bad_rows += 1;
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem { line, reason: reason.to_string() });
        }
    }

    pub(super) fn refusal(&self) -> Error {
        let Counts { bad_rows, rows, .. } = self.counts;
        let listed = self.problems.iter().take(PROBLEMS_IN_AN_ERROR);
        let listed: String = listed.map(|problem| format!("\n  {problem}")).collect();
        let more = if bad_rows > PROBLEMS_IN_AN_ERROR as u64 { "\n  ..." } else { "" };
        Error::invalid(format!(
            "{bad_rows} of {rows} rows cannot be imported, so nothing was written:{listed}{more}\n\
             --dry-run shows how the source is read; --skip-bad-rows imports the other rows"
        ))
    }
}
