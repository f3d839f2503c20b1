//! Dates and times as people and programs write them.
//!
//! Reading takes two steps, because a text may leave things open. [`Written::parse`] takes it apart;
//! [`Written::resolve`] supplies the zone and the order of day and month.

mod grammar;
mod number;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, civil, tz::TimeZone};

use super::{DAY_MS, worded};
use crate::{Error, Result, Time};

worded! {
    /// How to read `01/02/2024`.
    DateOrder {
        /// As 1 February.
        DayFirst = "dmy",
        /// As 2 January.
        MonthFirst = "mdy",
    }
}

/// Reads one time. Without `zone`, a time that has no offset of its own is refused.
pub(crate) fn read(text: &str, zone: Option<&TimeZone>) -> Result<Time> {
    let stretch = Written::parse(text).and_then(|written| written.resolve(zone, None));
    stretch.map(|stretch| stretch.first).map_err(|fault| {
        Error::invalid(match fault {
            Fault::Ambiguous => format!("{text:?} {fault}; write it as year-month-day"),
            _ => format!("{text:?} {fault}"),
        })
    })
}

/// Why a text is no time. Reads on from the text, or from a word that stands for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is not a date such as 2024-03-01, 2024-03-01 10:00 or 2024-03-01T10:00:00Z")]
    Unreadable,
    #[error("is not a date and time that the calendar has")]
    Impossible,
    #[error("does not show which number is the day and which the month")]
    Ambiguous,
    #[error("names a zone that is unknown or not unique; use an offset such as +01:00")]
    UnknownZone,
    #[error("has no zone; give --tz")]
    NoZone,
}

/// The instants that a text stands for: a whole day for a bare date, one alone for milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub first: Time,
    pub last: Time,
}

/// The parts of a written time.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    date: Date,
    clock: Clock,
    zone: Option<TimeZone>,
}

#[derive(Clone, Copy, Debug)]
enum Date {
    Plain(civil::Date),
    /// Day and month in some order, then the year.
    YearLast(i8, i8, i16),
    /// The same with two digits for the year, so that even its place is a guess.
    ShortYearLast(i8, i8, i16),
}

/// A time of day, and the smallest unit that it was written with. Both are in milliseconds.
#[derive(Clone, Copy, Debug)]
struct Clock {
    millis: i64,
    unit: i64,
}

impl Clock {
    const WHOLE_DAY: Self = Self { millis: 0, unit: DAY_MS };
}

impl Written {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.trim();
        number::parse(text).unwrap_or_else(|| grammar::parse(text))
    }

    /// The order of day and month, if only one makes a date of this.
    pub fn proven_order(&self) -> Option<DateOrder> {
        match self.date {
            Date::YearLast(13..=31, 1..=12, _) => Some(DateOrder::DayFirst),
            Date::YearLast(1..=12, 13..=31, _) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// A local time that a change of the clocks repeats is its first occurrence; one that the
    /// change skips is read with the offset from before.
    pub fn resolve(
        &self,
        zone: Option<&TimeZone>,
        order: Option<DateOrder>,
    ) -> Result<Stretch, Fault> {
        let date = self.date(order.or_else(|| self.proven_order()))?;
        let zone = self.zone.as_ref().or(zone).ok_or(Fault::NoZone)?;
        let instant = |millis| {
            let local =
                civil::DateTime::from(date).checked_add(SignedDuration::from_millis(millis));
            let instant = local.and_then(|local| zone.to_timestamp(local));
            instant.map(Time::from).map_err(|_| Fault::Impossible)
        };
        let first = instant(self.clock.millis)?;
        let next = match self.clock.unit {
            DAY_MS => instant(DAY_MS)?.millis(),
            unit => first.millis() + unit,
        };
        Ok(Stretch { first, last: Time::stored(next - 1).max(first) })
    }

    fn date(&self, order: Option<DateOrder>) -> Result<civil::Date, Fault> {
        match (self.date, order) {
            (Date::Plain(date), _) => Ok(date),
            (Date::YearLast(a, b, year) | Date::ShortYearLast(a, b, year), Some(order)) => {
                match order {
                    DateOrder::DayFirst => calendar(year, b, a),
                    DateOrder::MonthFirst => calendar(year, a, b),
                }
            }
            (Date::YearLast(a, b, year), None) => {
                let date = calendar(year, a, b)?;
                if a == b { Ok(date) } else { Err(Fault::Ambiguous) }
            }
            (Date::ShortYearLast(..), None) => Err(Fault::Ambiguous),
        }
    }
}

fn calendar(year: i16, month: i8, day: i8) -> Result<civil::Date, Fault> {
    civil::Date::new(year, month, day).map_err(|_| Fault::Impossible)
}

/// The thousandths in the digits that follow a decimal point.
fn thousandths(digits: &str) -> i64 {
    digits.bytes().chain([b'0'; 3]).take(3).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}
