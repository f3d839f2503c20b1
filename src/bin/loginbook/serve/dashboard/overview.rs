//! The front page.

use askama::Template;
use axum::Extension;
use jiff::{ToSpan, civil::Date};
use loginbook::{Interval, Period};

use super::chart::Chart;
use super::frame::{Choice, Frame};
use super::lists::{Leaders, Listing};
use super::wording::grouped;
use super::{Rendered, render};
use crate::serve::Problem;

const SHORT_LIST: usize = 8;

const WINDOWS: [(&str, i64); 3] =
    [("Active today", 1), ("Active in 7 days", 7), ("Active in 30 days", 30)];

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    frame: &'a Frame,
    /// Absent if there are no users yet.
    figures: Option<Vec<Figure>>,
    spans: [Choice; 3],
    chart: Option<Chart>,
    latest: Listing,
    leaders: Leaders,
}

struct Figure {
    label: &'static str,
    value: String,
    note: String,
}

pub async fn page(Extension(frame): Extension<Frame>) -> Rendered {
    let _turn = frame.app.capacity.report().await?;
    let latest = async { Ok(Listing::new(frame.app.book.recent(SHORT_LIST, None).await?, &frame)) };
    let leaders = Leaders::fetch(&frame, SHORT_LIST, None);
    let (figures, chart, latest, leaders) =
        tokio::try_join!(figures(&frame), chart(&frame), latest, leaders)?;
    let spans = [("30 days", None), ("90 days", Some("90d")), ("Year", Some("1y"))]
        .map(|(label, span)| frame.choice(label, &[("chart", span)]));
    render(&OverviewPage { frame: &frame, figures, spans, chart, latest, leaders })
}

async fn figures(frame: &Frame) -> Result<Option<Vec<Figure>>, Problem> {
    let firsts = WINDOWS.map(|(_, days)| frame.first_of_last(days));
    let starts: Vec<_> = firsts.iter().map(|&day| frame.start_of(day)).collect::<Result<_, _>>()?;
    let census = frame.app.book.census(&starts).await?;
    if census.users == 0 {
        return Ok(None);
    }
    let note = format!("in table {}", frame.app.book.table());
    let mut figures = vec![Figure { label: "Users", value: grouped(census.users), note }];
    for (((label, _), first), active) in WINDOWS.into_iter().zip(firsts).zip(census.active) {
        let share = 100.0 * active as f64 / census.users as f64;
        let note = format!("{share:.0}% · since {}", first.strftime("%-d %b"));
        figures.push(Figure { label, value: grouped(active), note });
    }
    Ok(Some(figures))
}

async fn chart(frame: &Frame) -> Result<Option<Chart>, Problem> {
    let (by, first) = match frame.parameter("chart") {
        None | Some("30d") => (Interval::Day, frame.first_of_last(30)),
        Some("90d") => (Interval::Day, frame.first_of_last(90)),
        Some("1y") => (Interval::Week, monday_of(frame.first_of_last(365))),
        Some(other) => {
            return Err(Problem::invalid("chart", format!("{other:?} is not 30d, 90d or 1y")));
        }
    };
    let tomorrow = frame.first_of_last(1).saturating_add(1.day());
    let period =
        Period { since: Some(frame.start_of(first)?), before: Some(frame.start_of(tomorrow)?) };
    let activity = frame.app.book.activity(by, period, &frame.zone).await?;
    Ok(Chart::new(&activity, by))
}

fn monday_of(date: Date) -> Date {
    date.saturating_sub(date.weekday().to_monday_zero_offset().days())
}
