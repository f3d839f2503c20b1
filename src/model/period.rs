//! Stretches of time, and how the calendar divides them.

use jiff::{Span, ToSpan, civil::Date, tz::TimeZone};

use super::settings::worded;
use crate::{Error, Result, Time};

/// From `since` (included) to `before` (excluded). An absent end is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// The first instant inside.
    pub since: Option<Time>,
    /// The first instant after.
    pub before: Option<Time>,
}

impl Period {
    pub(crate) fn check(&self) -> Result<()> {
        match (self.since, self.before) {
            (Some(since), Some(before)) if since >= before => Err(Error::invalid(format!(
                "the period is empty: since ({since}) must be earlier than before ({before})"
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn contains(&self, at: Time) -> bool {
        self.since.is_none_or(|since| since <= at) && self.before.is_none_or(|before| at < before)
    }
}

worded! {
    /// The length of an activity report's periods.
    Interval {
        /// From midnight to midnight.
        Day = "day",
        /// From Monday.
        Week = "week",
        /// From the first.
        Month = "month",
    }
}

impl Interval {
    /// The first days of the period that holds `date` and of those after it.
    pub(crate) fn starts(self, date: Date) -> impl Iterator<Item = Date> {
        match self {
            Self::Day => date.series(1.day()),
            Self::Week => {
                date.saturating_sub(date.weekday().to_monday_zero_offset().days()).series(1.week())
            }
            Self::Month => date.first_of_month().series(1.month()),
        }
    }
}

/// The cut-off for users who, at `as_of`, have been idle for `span`: `90d`, `12w`, `6mo`, `1y`.
///
/// Days and longer units follow the calendar of `zone`.
pub fn idle_since(span: &str, as_of: Time, zone: &TimeZone) -> Result<Time> {
    let refuse =
        || Error::invalid(format!("{span:?} is not a length of time such as 90d, 12w, 6mo or 1y"));
    // Whoever writes `6m` here means months, and minutes would call nearly everyone dormant.
    if span.trim_end().strip_suffix('m').is_some_and(|number| number.trim().parse::<u64>().is_ok())
    {
        return Err(Error::invalid(format!(
            "{span:?} is ambiguous: write mo for months, min for minutes"
        )));
    }
    let length = span
        .trim()
        .parse::<Span>()
        .ok()
        .filter(|length| !length.is_negative())
        .ok_or_else(refuse)?;
    let cut_off = as_of
        .timestamp()
        .to_zoned_datetime(zone.clone())
        .checked_sub(length)
        .map_err(|_| refuse())?;
    Ok(cut_off.timestamp().into())
}
