//! Dates and times as people and programs write them.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{Error, Result, Time};

/// Reads one time. Without `zone`, a time that has no offset of its own is refused.
pub(crate) fn read(text: &str, zone: Option<&TimeZone>) -> Result<Time> {
    if let Ok(instant) = text.parse::<Timestamp>() {
        return Ok(instant.into());
    }
    let unreadable = |_| Error::invalid(format!("{text:?} is not a date"));
    let local = text
        .parse::<DateTime>()
        .or_else(|_| jiff::civil::Date::strptime("%Y-%m-%d", text).map(Into::into));
    let local = local.map_err(unreadable)?;
    let zone = zone.ok_or_else(|| Error::invalid(format!("{text:?} has no zone; give --tz")))?;
    Ok(zone.to_timestamp(local).map_err(unreadable)?.into())
}
