//! What a column's cells look like, gathered in bounded memory as they pass.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{DateOrder, Field, cell};
use crate::model::spelling::{Fault, Written};

/// Counting stops at so many different values: such a column is no list of kinds or outcomes.
const MAX_VALUES: usize = 256;
const MAX_VALUE_BYTES: usize = 100;

/// No-break and zero-width spaces, and the mark of bytes that some earlier program could not decode.
const UNTYPABLE: [char; 5] = ['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}', '\u{fffd}'];

#[derive(Default)]
pub(super) struct Survey {
    /// How many cells have a value.
    pub filled: u64,
    values: HashMap<String, u64>,
    /// Among names and ids: how many start with an apostrophe, are numbers, and have a space.
    pub apostrophes: u64,
    pub numbers: u64,
    pub spaced: u64,
    /// The first line with one of [`UNTYPABLE`] in a name, and which.
    pub untypable: Option<(u64, char)>,
    pub dates: Dates,
}

/// The first lines with a date that must be day first, must be month first, or could be either.
#[derive(Clone, Copy, Default)]
pub(super) struct Dates {
    pub day_first: Option<u64>,
    pub month_first: Option<u64>,
    pub ambiguous: Option<u64>,
}

impl Survey {
    pub fn note(&mut self, candidate: Option<Field>, line: u64, text: &str) {
        let text = text.trim();
        if cell::is_null(text) {
            return;
        }
        self.filled += 1;
        if self.values.len() < MAX_VALUES {
            let value = &text[..text.floor_char_boundary(MAX_VALUE_BYTES)];
            match self.values.get_mut(value) {
                Some(count) => *count += 1,
                None => drop(self.values.insert(value.to_owned(), 1)),
            }
        }
        match candidate {
            Some(Field::Name) => self.note_name(line, text),
            Some(Field::UserId | Field::ExternalId) => {
                self.numbers += u64::from(cell::is_numeral(text));
                self.note_name(line, text);
            }
            Some(field) if field.is_time() => self.dates.note(line, text),
            _ => {}
        }
    }

    fn note_name(&mut self, line: u64, text: &str) {
        if self.untypable.is_none() && !text.is_ascii() {
            self.untypable = text.chars().find(|c| UNTYPABLE.contains(c)).map(|c| (line, c));
        }
        self.apostrophes += u64::from(text.starts_with('\''));
        self.spaced += u64::from(text.contains(' '));
    }

    /// The different values, in no order. Of a column with very many, these are the first.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.values.keys().map(String::as_str)
    }

    /// The same with their counts, the commonest first.
    pub fn commonest(&self) -> Vec<(&str, u64)> {
        let mut values: Vec<_> =
            self.values.iter().map(|(value, &n)| (value.as_str(), n)).collect();
        values.sort_unstable_by_key(|&(value, count)| (Reverse(count), value));
        values
    }

    /// Whether the values come back again and again, as codes do.
    pub fn repeats(&self) -> bool {
        self.values.len() as u64 * 2 <= self.values.values().sum()
    }

    /// Whether there are enough rows to tell that most have a value of its own.
    pub fn is_varied(&self) -> bool {
        self.values.len() > 16 && !self.repeats()
    }
}

impl Dates {
    pub fn note(&mut self, line: u64, text: &str) {
        let may_end_in_year = text.bytes().take(3).any(|byte| !byte.is_ascii_digit());
        if may_end_in_year && let Ok(written) = Written::parse(text) {
            let first = match written.proven_order() {
                Some(DateOrder::DayFirst) => &mut self.day_first,
                Some(DateOrder::MonthFirst) => &mut self.month_first,
                None if written.resolve(None, None) == Err(Fault::Ambiguous) => &mut self.ambiguous,
                None => return,
            };
            first.get_or_insert(line);
        }
    }

    /// The order that the dates of all these columns show, or why they show none.
    pub fn order(columns: &[Self]) -> Result<Option<DateOrder>, String> {
        let first = |kind: fn(&Self) -> Option<u64>| columns.iter().filter_map(kind).min();
        match (first(|it| it.day_first), first(|it| it.month_first), first(|it| it.ambiguous)) {
            (None, None, None) => Ok(None),
            (Some(_), None, _) => Ok(Some(DateOrder::DayFirst)),
            (None, Some(_), _) => Ok(Some(DateOrder::MonthFirst)),
            (Some(day), Some(month), _) => Err(format!(
                "line {day} has a date with the day first, and line {month} one with the month first"
            )),
            (None, None, Some(line)) => Err(format!(
                "the date on line {line} could start with the day or the month, and no other date settles it"
            )),
        }
    }
}
