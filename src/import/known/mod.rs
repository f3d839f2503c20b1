//! What is known about particular products' exports, as data: their headings, and which events count.
//!
//! A product's table applies however its rows arrive: as CSV, JSON, a workbook or a database table.

mod applications;
mod directories;
mod part;
mod providers;
mod windows;

pub(super) use part::Part;
pub(super) use windows::unnamed_last_column;

use super::events::Verdict;
use super::field::folded;
use super::header::Header;
use super::{Contents, Field};

/// The first of these that fits a source is taken, so a product's log comes before its users.
pub(super) static ALL: [&Known; 15] = [
    &providers::ENTRA,
    &providers::OKTA,
    &providers::GOOGLE,
    &providers::CLOUDTRAIL,
    &providers::KEYCLOAK,
    &providers::AUTH0,
    &windows::EVENTS,
    &applications::AUTHTRAIL,
    &applications::LARAVEL,
    &applications::AXES_FAILURES,
    &applications::AXES_LOGINS,
    &directories::ACTIVE_DIRECTORY,
    &directories::ENTRA,
    &directories::GOOGLE,
    &directories::AWS,
];

/// The names that one column has in a product's various exports. Where a source has several, the
/// first with a value in the row is read.
pub(super) type Headings = &'static [&'static str];

/// One product's export.
pub(super) struct Known {
    /// For the summary; empty if the format says it all.
    pub name: &'static str,
    pub contents: Contents,
    /// A source is this product's if it passes all the tests of one of these lists. Here a test of
    /// values is passed if any row passes it.
    pub signs: &'static [&'static [Test]],
    /// The JSON objects that a record may be wrapped in, as prefixes of its keys.
    pub envelopes: &'static [&'static str],
    /// A table of users falls back on the usual headings for any field that it does not find here.
    pub fields: &'static [(Field, Headings)],
    /// Columns that are cut out of other columns.
    pub parts: &'static [Part],
    /// A row gets the first verdict whose tests it passes, or else [`Verdict::Unknown`].
    pub events: &'static [(Verdict, &'static [Test])],
    /// A column that must have one value throughout, because each value numbers its users anew.
    pub id_scope: Headings,
    /// What to do about an export that lacks the user or the outcome.
    pub remedy: &'static str,
    /// Other columns whose headings start so are stored, under the rest of their name.
    pub keeps: Option<&'static str>,
}

pub(super) const LOG: Known = Known {
    name: "",
    contents: Contents::Logins,
    signs: &[],
    envelopes: &[],
    fields: &[],
    parts: &[],
    events: &[],
    id_scope: &[],
    remedy: "",
    keeps: None,
};

pub(super) const USERS: Known = Known { contents: Contents::Users, ..LOG };

/// What `loginbook export` writes as CSV.
pub(super) static EXPORT_CSV: Known = Known {
    fields: &[
        (Field::UserId, &["user_id"]),
        (Field::Name, &["name"]),
        (Field::LoginTimes, &["login_times"]),
        (Field::LastLoginTime, &["last_login_time"]),
        (Field::CreatedTime, &["created_time"]),
        (Field::FailedAttempts, &["failed_attempts"]),
        (Field::ExternalId, &["external_id", "columns.external_id"]),
    ],
    keeps: Some(""),
    ..USERS
};

/// What `loginbook export` writes as JSON.
pub(super) static EXPORT_JSON: Known = Known { keeps: Some("columns."), ..EXPORT_CSV };

/// A question about one column.
///
/// Values are compared in any letter case. `*` at the start or end of one stands for any text, and
/// alone for any value. An empty value also matches `NULL`, and a column that the source lacks.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Has(Headings),
    Lacks(Headings),
    Is(Headings, &'static [&'static str]),
    IsNot(Headings, &'static [&'static str]),
}

impl Test {
    pub fn headings(self) -> Headings {
        match self {
            Self::Has(headings) | Self::Lacks(headings) => headings,
            Self::Is(headings, _) | Self::IsNot(headings, _) => headings,
        }
    }

    /// `value` is `None` if the source has no such column.
    pub fn passes(self, value: Option<&str>) -> bool {
        let is_any = |patterns: &[&str]| {
            patterns.iter().any(|pattern| matches(pattern, value.unwrap_or_default()))
        };
        match self {
            Self::Has(_) => value.is_some(),
            Self::Lacks(_) => value.is_none(),
            Self::Is(_, patterns) => is_any(patterns),
            Self::IsNot(_, patterns) => !is_any(patterns),
        }
    }
}

fn matches(pattern: &str, value: &str) -> bool {
    // A column of numbers that has been through a data frame has `4624.0` for `4624`.
    let value = value.strip_suffix(".0").unwrap_or(value);
    let (core, value) = (pattern.trim_matches('*').as_bytes(), value.as_bytes());
    let is_core = |part: &[u8]| part.eq_ignore_ascii_case(core);
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (false, false) => is_core(value),
        _ if core.is_empty() => !value.is_empty(),
        (false, true) => value.windows(core.len()).next().is_some_and(is_core),
        (true, false) => value.windows(core.len()).next_back().is_some_and(is_core),
        (true, true) => value.windows(core.len()).any(is_core),
    }
}

/// The product whose export has these columns.
pub(super) fn recognise(header: &Header) -> Option<&'static Known> {
    ALL.into_iter().find(|known| {
        known.signs.iter().any(|sign| sign.iter().all(|&test| known.shows(test, header)))
    })
}

impl Known {
    /// Whether a source's `heading` is the one that this product's table calls `name`.
    pub fn calls(&self, heading: &str, name: &str) -> bool {
        // An export's extra columns can have any name, so only the exact heading is the field's.
        if self.keeps.is_some() {
            return heading == name;
        }
        let bare = self.envelopes.iter().find_map(|envelope| heading.strip_prefix(envelope));
        folded(bare.unwrap_or(heading)).eq(folded(name))
    }

    /// The field that this product has under `heading`.
    pub fn field(&self, heading: &str) -> Option<Field> {
        self.fields.iter().find(|(_, names)| self.lists(names, heading)).map(|(field, _)| *field)
    }

    /// Whether the column under `heading` plays a part in deciding what a row is.
    pub fn tests(&self, heading: &str) -> bool {
        let tests = self.events.iter().flat_map(|(_, tests)| *tests);
        tests.map(|test| test.headings()).chain([self.id_scope]).any(|all| self.lists(all, heading))
    }

    pub fn lists(&self, names: Headings, heading: &str) -> bool {
        names.iter().any(|name| self.calls(heading, name))
    }

    fn shows(&self, test: Test, header: &Header) -> bool {
        header.find(self, test.headings()).into_iter().any(|slot| {
            let column = &header[slot];
            match test {
                // Serial numbers are bound to pass through 4624 one day.
                Test::Is(..) => {
                    let is_serial = column.is_numeric() && column.survey.is_varied();
                    !is_serial && column.survey.values().any(|value| test.passes(Some(value)))
                }
                _ => test.passes(Some("")),
            }
        })
    }
}
