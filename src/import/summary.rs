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
    /// The file's path, if it is one of several sources.
    pub source: Option<String>,
    /// The kind of source, in words.
    pub format: String,
    /// The product whose export it is, in words, if that is a known one.
    pub product: Option<&'static str>,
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
    /// What the rows of a list of logins were.
    pub events: Option<Events>,
    /// How each source was read, if there were several. The fields above then describe the first.
    pub sources: Vec<Summary>,
    /// The address of the store, if this import created the table in it.
    pub created_in: Option<String>,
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

/// How many rows were logins, failed attempts and neither, before any was compared with the store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Events {
    /// Rows that are logins.
    pub logins: u64,
    /// Rows that are failed attempts.
    pub failures: u64,
    /// The other rows.
    pub neither: u64,
    /// The columns that told them apart.
    pub by: Vec<String>,
    /// The commonest reasons why a row was neither.
    pub left_out: Vec<LeftOut>,
}

/// A value that made rows neither logins nor failed attempts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The column.
    pub column: String,
    /// The value.
    pub value: String,
    /// How many rows had it.
    pub rows: u64,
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
    /// Rows that were left out because they are dated before the erasure of their user.
    pub erased: u64,
    /// Failed attempts on names that are no user's.
    pub unknown_users: u64,
    /// Lines or events that are not about logging in.
    pub other_events: u64,
    /// Rows that cannot be read, or that clash.
    pub bad_rows: u64,
}

/// Something that is wrong with a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file's path, if it is one of several sources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The line of a file on which it starts, or its number in a sheet or a query's result.
    pub line: u64,
    /// What is wrong with it.
    pub reason: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(source) = &self.source {
            write!(f, "{source}, ")?;
        }
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

/// A line of one of an import's sources.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub source: usize,
    pub number: u64,
}

impl Summary {
    pub(super) fn new(source: Option<String>, zone: String, dry_run: bool) -> Self {
        Self {
            source,
            format: String::new(),
            product: None,
            contents: Contents::Nothing,
            mapping: BTreeMap::new(),
            kept: BTreeMap::new(),
            ignored: Vec::new(),
            zone,
            date_order: None,
            year: None,
            events: None,
            sources: Vec::new(),
            created_in: None,
            dry_run,
            counts: Counts::default(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Joins the summaries of sources that have been read, and not yet checked.
    pub(super) fn of_all(mut sources: Vec<Self>) -> Self {
        if sources.len() == 1 {
            return sources.remove(0);
        }
        let mut all = Self { source: None, events: None, ..sources[0].clone() };
        (all.counts, all.problems, all.warnings) = Default::default();
        for source in &mut sources {
            all.counts.rows += source.counts.rows;
            all.counts.other_events += source.counts.other_events;
            all.counts.bad_rows += source.counts.bad_rows;
            all.problems.append(&mut source.problems);
            all.problems.truncate(MAX_PROBLEMS);
            all.warnings.append(&mut source.warnings);
        }
        Self { sources, ..all }
    }

    pub(super) fn problem(&self, line: Line, reason: impl fmt::Display) -> Problem {
        let source = self.sources.get(line.source).unwrap_or(self).source.clone();
        Problem { source, line: line.number, reason: reason.to_string() }
    }

    pub(super) fn bad_row(&mut self, line: Line, reason: impl fmt::Display) {
        self.counts.bad_rows += 1;
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(self.problem(line, reason));
        }
    }

    /// `line 4`, or among several sources `line 4 of users.csv`.
    pub(super) fn locate(&self, line: Line) -> String {
        match self.problem(line, "").source {
            Some(source) => format!("line {} of {source}", line.number),
            None => format!("line {}", line.number),
        }
    }

    pub(super) fn refusal(&self) -> Error {
        let Counts { bad_rows, rows, .. } = self.counts;
        let listed = self.problems.iter().take(PROBLEMS_IN_AN_ERROR);
        let listed: String = listed.map(|problem| format!("\n  {problem}")).collect();
        let more = if bad_rows > PROBLEMS_IN_AN_ERROR as u64 { "\n  ..." } else { "" };
        Error::invalid(format!(
            "{bad_rows} of {rows} rows cannot be imported, so nothing was written:{listed}{more}\n\
             --dry-run shows how the source is read; --skip-bad-rows leaves these rows uncounted, and imports the others"
        ))
    }
}
