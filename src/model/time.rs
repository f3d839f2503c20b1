//! Instants, to the millisecond.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, tz::TimeZone};
use serde::{Serialize, Serializer};

use super::spelling;
use crate::{Error, Result};

pub(crate) const DAY_MS: i64 = 86_400_000;

/// A UTC day, counted from 1970-01-01. The journal is filed by it.
pub(crate) type Day = i64;

/// An instant with millisecond precision. It prints and serialises as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
pub struct Time(i64);

impl Time {
    /// The start of the year 9999, which is later than any time that can be stored.
    pub(crate) const END: Self = Self(253_370_764_800_000);

    /// This instant.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// The instant that many milliseconds after 1970-01-01T00:00:00Z.
    pub fn from_millis(millis: i64) -> Result<Self> {
        Timestamp::from_millisecond(millis)
            .map(|_| Self(millis))
            .map_err(|_| Error::invalid(format!("{millis} ms since 1970 is past the calendar")))
    }

    /// Reads a date, a time, or a span such as `90d` for that long ago. A time without an offset is
    /// taken to be in `zone`.
    ///
    /// `01/02/2024` is refused, since it could be in January or in February.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        spelling::read(text, Some(zone)).or_else(|error| {
            let span = text.trim().trim_end_matches("ago");
            // `10:00:00` is a valid span too, but whoever writes it means a time of day.
            let is_span = span.starts_with(|c: char| c.is_ascii_digit())
                && !span.contains(':')
                && span.parse::<jiff::Span>().is_ok();
            if is_span { super::idle_since(span, Self::now(), zone) } else { Err(error) }
        })
    }

    /// Milliseconds since 1970-01-01T00:00:00Z.
    pub fn millis(self) -> i64 {
        self.0
    }

    /// The same instant for calendar arithmetic.
    pub fn timestamp(self) -> Timestamp {
        let nearest = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_millisecond(self.0).unwrap_or(nearest)
    }

    /// A time read back from a store, or worked out from one that was validated.
    pub(crate) fn stored(millis: i64) -> Self {
        Self(millis)
    }

    pub(crate) fn plus(self, millis: i64) -> Self {
        Self(self.0 + millis)
    }

    pub(crate) fn start_of(day: Day) -> Self {
        Self(day * DAY_MS)
    }

    pub(crate) fn day(self) -> Day {
        self.0.div_euclid(DAY_MS)
    }

    /// Refuses what cannot be the time of something that happened to an account.
    pub(crate) fn check_past(self, what: &str, now: Self) -> Result<()> {
        if self.0 < 0 {
            Err(Error::invalid(format!("{what} {self} is before 1970")))
        } else if self.0 > now.0 + DAY_MS {
            Err(Error::invalid(format!(
                "{what} {self} is more than a day in the future; check the clock and the time zone"
            )))
        } else {
            Ok(())
        }
    }

    /// The text of a `last_login_time` cell, which sorts as the times do.
    pub(crate) fn cell(self) -> String {
        let mut cell = self.to_string().replace('T', " ");
        cell.pop();
        cell
    }

    pub(crate) fn from_cell(cell: &str) -> Option<Self> {
        let time = Self::from(jiff::tz::Offset::UTC.to_timestamp(cell.parse().ok()?).ok()?);
        (time.0 >= 0).then_some(time)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

/// Reads as [`Time::parse`] does in UTC.
impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &TimeZone::UTC)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.0 % 1000 == 0 { 0 } else { 3 };
        write!(f, "{:.digits$}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Finds a time zone by its IANA name (`Europe/Paris`) or its offset (`+05:30`).
pub fn parse_zone(name: &str) -> Result<TimeZone> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    zone.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Error::invalid(format!(
            "{name:?} is not a time zone; use an IANA name such as Europe/Paris, or UTC"
        ))
    })
}
