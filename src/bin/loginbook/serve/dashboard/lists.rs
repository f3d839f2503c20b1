//! The latest and the most frequent users, and the table that every list is shown in.

use askama::Template;
use axum::Extension;
use loginbook::{Cursor, Listed, Page, Period, UserId};

use super::frame::{Choice, Frame};
use super::wording::{Moment, grouped};
use super::{Rendered, render};
use crate::serve::{Problem, input};

pub const PAGE: usize = 50;

/// A page of users, ready to be shown.
pub struct Listing {
    pub rows: Vec<Row>,
    /// The link to the first page, unless this is it.
    pub first: Option<String>,
    pub next: Option<String>,
}

pub struct Row {
    pub link: String,
    pub id: UserId,
    pub name: String,
    pub rank: Option<String>,
    /// For the list's period, if it has one.
    pub logins: String,
    pub last_login: Option<Moment>,
}

/// The most frequent users of the period that a page's parameters give.
pub struct Leaders {
    pub listing: Listing,
    /// Says so if the journal covers less than the period.
    pub caveat: Option<String>,
    pub periods: [Choice; 4],
}

impl Listing {
    pub fn new(page: Page, frame: &Frame) -> Self {
        let row = |Listed { user, rank, logins }| Row {
            link: frame.user_link(user.user_id),
            id: user.user_id,
            name: user.name.to_string(),
            rank: rank.map(grouped),
            logins: grouped(logins.unwrap_or(user.login_times)),
            last_login: user.last_login_time.map(|time| frame.moment(time)),
        };
        Self {
            rows: page.users.into_iter().map(row).collect(),
            first: frame.parameter("after").map(|_| frame.varied(&[])),
            next: page.next.map(|next| frame.varied(&[("after", Some(&next.to_string()))])),
        }
    }
}

impl Leaders {
    pub async fn fetch(frame: &Frame, n: usize, after: Option<Cursor>) -> Result<Self, Problem> {
        let period =
            input::period(frame.parameter("since"), frame.parameter("before"), &frame.zone)?;
        let (page, caveat) = if period == Period::default() {
            (frame.app.book.top(n, after).await?, None)
        } else {
            let found = frame.app.book.top_in(period, n, after).await?;
            let caveat = match found.journal_since {
                None => Some("The journal is empty, so nothing is known about periods.".into()),
                Some(start) if period.since < Some(start) => Some(format!(
                    "Counted from {}, where the journal starts.",
                    frame.moment(start).local
                )),
                Some(_) => None,
            };
            (found.page, caveat)
        };
        Ok(Self { listing: Listing::new(page, frame), caveat, periods: periods(frame) })
    }
}

fn periods(frame: &Frame) -> [Choice; 4] {
    [("All time", None), ("30 days", Some(30)), ("7 days", Some(7)), ("Today", Some(1))].map(
        |(label, days)| {
            let since = days.map(|days| frame.first_of_last(days).to_string());
            frame.choice(label, &[("since", since.as_deref()), ("before", None)])
        },
    )
}

pub fn cursor(frame: &Frame) -> Result<Option<Cursor>, Problem> {
    input::optional("after", frame.parameter("after"), str::parse)
}

#[derive(Template)]
#[template(path = "recent.html")]
struct RecentPage<'a> {
    frame: &'a Frame,
    listing: Listing,
}

#[derive(Template)]
#[template(path = "top.html")]
struct TopPage<'a> {
    frame: &'a Frame,
    leaders: Leaders,
}

pub async fn recent(Extension(frame): Extension<Frame>) -> Rendered {
    let after = cursor(&frame)?;
    let _turn = frame.app.capacity.report_if(after.is_some()).await?;
    let page = frame.app.book.recent(PAGE, after).await?;
    render(&RecentPage { frame: &frame, listing: Listing::new(page, &frame) })
}

pub async fn top(Extension(frame): Extension<Frame>) -> Rendered {
    let _turn = frame.app.capacity.report().await?;
    let leaders = Leaders::fetch(&frame, PAGE, cursor(&frame)?).await?;
    render(&TopPage { frame: &frame, leaders })
}
