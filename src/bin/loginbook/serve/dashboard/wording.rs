//! Numbers and times as people read them.

use loginbook::{Time, TimeZone};

use crate::cli::output::counted;

/// An instant, three ways.
pub struct Moment {
    pub exact: Time,
    /// In the reader's zone, to the second.
    pub local: String,
    pub ago: String,
}

pub fn moment(time: Time, now: Time, zone: &TimeZone) -> Moment {
    let local = zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M:%S").to_string();
    Moment { exact: time, local, ago: ago((now.millis() - time.millis()) / 1000) }
}

fn ago(seconds: i64) -> String {
    let minutes = seconds.unsigned_abs() / 60;
    let (hours, days) = (minutes / 60, minutes / (24 * 60));
    let length = match (days, hours, minutes) {
        (730.., ..) => counted(days / 365, "year"),
        (1.., ..) => counted(days, "day"),
        (_, 1.., _) => counted(hours, "hour"),
        (.., 1..) => counted(minutes, "minute"),
        _ => return "just now".into(),
    };
    if seconds < 0 { format!("in {length}") } else { format!("{length} ago") }
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1.5M`, for the round numbers of an axis.
pub fn compact(number: u64) -> String {
    match number {
        ..10_000 => grouped(number),
        10_000..1_000_000 => format!("{}k", number as f64 / 1e3),
        _ => format!("{}M", number as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 12_005_007].map(grouped), ["0", "999", "1,000", "12,005,007"]);
        assert_eq!([1500, 25_000, 1_500_000].map(compact), ["1,500", "25k", "1.5M"]);
    }

    #[test]
    fn an_age_is_given_in_its_largest_unit() {
        assert_eq!(
            [59, 60, 7200, 400 * 86_400, 800 * 86_400, -3600].map(ago),
            ["just now", "1 minute ago", "2 hours ago", "400 days ago", "2 years ago", "in 1 hour"]
        );
    }
}
