//! The geometry of the activity chart, in per cent of the plot, so that it fits any width.

use loginbook::{Activity, Interval};

use super::wording::{compact, grouped};

/// The bands between the grid lines.
const BANDS: u64 = 4;

/// About how many dates fit under the plot on a phone.
const DATE_LABELS: usize = 5;

/// The part of its column that each bar fills. One stands before the other; were they equally
/// wide, they would be read as stacked.
const LOGINS_WIDTH: f64 = 0.76;
const USERS_WIDTH: f64 = 0.4;

pub struct Chart {
    pub by: Interval,
    pub columns: Vec<Column>,
    /// The height and the label of each grid line.
    pub grid: Vec<(Percent, String)>,
    /// The place and the text of each label under the plot.
    pub dates: Vec<(Percent, String)>,
    /// How much of the left of the plot is from before the journal.
    pub unknown: Option<Percent>,
    pub active_users: String,
    pub logins: String,
}

/// A period that the journal knows about.
pub struct Column {
    pub date: String,
    pub logins: Bar,
    pub active_users: Bar,
}

pub struct Bar {
    pub value: String,
    pub x: Percent,
    pub y: Percent,
    pub width: Percent,
    pub height: Percent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percent(f64);

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2}%", 100.0 * self.0)
    }
}

impl Chart {
    /// `None` if the journal knows nothing of any period.
    pub fn new(activity: &Activity, by: Interval) -> Option<Self> {
        let periods = &activity.periods;
        let band =
            round_up(periods.iter().filter_map(|period| period.logins).max()?.div_ceil(BANDS));
        let across = |columns: f64| Percent(columns / periods.len() as f64);
        let height = |value: u64| value as f64 / (band * BANDS) as f64;
        let level = |value| Percent(1.0 - height(value));
        let bar = |column: usize, width: f64, value| Bar {
            value: grouped(value),
            x: across(column as f64 + (1.0 - width) / 2.0),
            y: level(value),
            width: across(width),
            height: Percent(height(value)),
        };

        let columns = periods.iter().enumerate().filter_map(|(i, period)| {
            Some(Column {
                date: period.start.strftime("%a %-d %b %Y").to_string(),
                logins: bar(i, LOGINS_WIDTH, period.logins?),
                active_users: bar(i, USERS_WIDTH, period.active_users?),
            })
        });
        let columns: Vec<_> = columns.collect();
        let step = periods.len().div_ceil(DATE_LABELS);
        let dates = periods.iter().enumerate().skip(step / 2).step_by(step);
        let unknown = periods.len() - columns.len();
        Some(Self {
            by,
            columns,
            grid: (0..=BANDS).map(|line| (level(line * band), compact(line * band))).collect(),
            dates: dates
                .map(|(i, period)| {
                    (across(i as f64 + 0.5), period.start.strftime("%-d %b").to_string())
                })
                .collect(),
            unknown: (unknown > 0).then(|| across(unknown as f64)),
            active_users: grouped(activity.active_users?),
            logins: grouped(activity.logins?),
        })
    }
}

/// The least round number that is at least `number`, and at least 1.
fn round_up(number: u64) -> u64 {
    let unit = 10u64.pow(number.max(1).ilog10());
    let round = [10, 15, 20, 25, 30, 40, 50, 60, 80].map(|tenths| tenths * unit / 10);
    round.into_iter().find(|&round| round >= number).unwrap_or(10 * unit)
}

#[cfg(test)]
mod tests {
    use loginbook::ActivityPeriod;

    use super::*;

    #[test]
    fn the_axis_has_round_steps() {
        assert_eq!([0, 1, 7, 9, 11, 26, 81, 1201].map(round_up), [1, 1, 8, 10, 15, 30, 100, 1500]);
    }

    #[test]
    fn unknown_periods_are_not_drawn_as_quiet_ones() {
        let period = |(day, logins)| ActivityPeriod {
            start: jiff::civil::date(2024, 3, day),
            active_users: logins,
            logins,
        };
        let periods = (1..).zip([None, Some(0), Some(4), Some(8)]).map(period).collect();
        let activity =
            Activity { periods, active_users: Some(8), logins: Some(12), journal_since: None };

        let chart = Chart::new(&activity, Interval::Day).unwrap();
        assert_eq!(chart.unknown, Some(Percent(0.25)));
        let heights: Vec<_> = chart.columns.iter().map(|column| column.logins.height).collect();
        assert_eq!(heights, [0.0, 0.5, 1.0].map(Percent));
    }
}
