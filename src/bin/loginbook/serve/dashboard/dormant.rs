//! The dormant report, as a page and as a CSV file.

use std::io;

use askama::Template;
use axum::response::IntoResponse;
use axum::{BoxError, Extension, body::Body, http::header};
use futures_util::{StreamExt, stream};
use loginbook::{Time, User, Users, idle_since};

use super::frame::{Choice, Frame};
use super::lists::{Listing, PAGE, cursor};
use super::wording::Moment;
use super::{Rendered, render};
use crate::cli::output::{Csv, dormant_cells, dormant_header};
use crate::serve::{Problem, input, limits::Room};

const DEFAULT_SPAN: &str = "90d";

#[derive(Template)]
#[template(path = "dormant.html")]
struct DormantPage<'a> {
    frame: &'a Frame,
    span: &'a str,
    spans: [Choice; 4],
    cut_off: Moment,
    listing: Listing,
    download: String,
}

fn span(frame: &Frame) -> &str {
    frame.parameter("for").unwrap_or(DEFAULT_SPAN)
}

fn as_of(frame: &Frame) -> Result<Time, Problem> {
    Ok(input::time("as_of", frame.parameter("as_of"), &frame.zone)?.unwrap_or(frame.now))
}

fn cut_off(frame: &Frame) -> Result<Time, Problem> {
    idle_since(span(frame), as_of(frame)?, &frame.zone).map_err(|why| Problem::invalid("for", why))
}

pub async fn page(Extension(frame): Extension<Frame>) -> Rendered {
    let (cut_off, after) = (cut_off(&frame)?, cursor(&frame)?);
    let _turn = frame.app.capacity.report().await?;
    let page = frame.app.book.dormant(cut_off, PAGE, after).await?;
    let choice = |(label, value)| Choice {
        chosen: span(&frame) == value,
        ..frame.choice(label, &[("for", Some(value))])
    };
    render(&DormantPage {
        frame: &frame,
        span: span(&frame),
        spans: [("30 days", "30d"), ("90 days", "90d"), ("6 months", "6mo"), ("1 year", "1y")]
            .map(choice),
        cut_off: frame.moment(cut_off),
        listing: Listing::new(page, &frame),
        download: frame.link_with("/dormant.csv", &["for", "as_of"]),
    })
}

/// Sends the whole report, a few thousand users at a time, at the pace of the browser.
///
/// A failure after the first part breaks the connection, so half a file never passes for a whole.
pub async fn download(Extension(frame): Extension<Frame>) -> Result<impl IntoResponse, Problem> {
    let (book, as_of, cut_off) = (&frame.app.book, as_of(&frame)?, cut_off(&frame)?);
    let _turn = frame.app.capacity.download().await?;
    let columns = book.columns().await?;
    let mut report = Report { users: book.all_dormant(cut_off), columns, as_of, _turn };
    let users = report.users.next().await?.unwrap_or_default();
    let first = report.csv(true, &users).map_err(Problem::internal)?;
    let rest = stream::try_unfold(report, async |mut report| {
        let Some(users) = report.users.next().await? else { return Ok::<_, BoxError>(None) };
        Ok(Some((report.csv(false, &users)?, report)))
    });

    let date = frame.zone.to_datetime(cut_off.timestamp()).date();
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"dormant-since-{date}.csv\"")),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

/// A download that is under way.
struct Report {
    users: Users,
    columns: Vec<String>,
    as_of: Time,
    _turn: Room,
}

impl Report {
    fn csv(&self, with_header: bool, users: &[User]) -> io::Result<Vec<u8>> {
        let mut csv = Csv::new(Vec::new());
        if with_header {
            csv.header(&dormant_header(&self.columns))?;
        }
        users
            .iter()
            .try_for_each(|user| csv.row(&dormant_cells(user, &self.columns, self.as_of)))?;
        csv.finish()
    }
}
