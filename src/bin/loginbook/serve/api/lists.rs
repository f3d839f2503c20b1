//! The lists and the reports.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use loginbook::{Activity, Cursor, Interval, Page, Period, PeriodPage, Time, idle_since};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Json;
use crate::serve::input::{self, Query};
use crate::serve::limits::SMALL_READ;
use crate::serve::tokens::MayRead;
use crate::serve::{App, Problem};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RecentQuery {
    /// How many users.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 10_000, default = 10)]
    n: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TopQuery {
    /// How many users.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 10_000, default = 10)]
    n: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// Count logins from this date or time on.
    since: Option<String>,
    /// Count logins up to, and not including, this date or time.
    before: Option<String>,
    /// The zone of dates and times without an offset, such as `Europe/Paris`.
    tz: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DormantQuery {
    /// How long without a login: `90d`, `12w`, `6mo`, `1y`.
    #[serde(rename = "for")]
    #[param(example = "90d")]
    idle_for: String,
    /// Count back from this date or time, and not from now.
    as_of: Option<String>,
    /// How many users.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 10_000, default = 10)]
    n: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// The zone whose calendar is followed, such as `Europe/Paris`.
    tz: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ActivityQuery {
    /// `day`, `week` (from Monday) or `month`.
    #[param(pattern = "^(day|week|month)$", default = "day")]
    by: Option<String>,
    /// From this date or time; the start of the journal if absent.
    since: Option<String>,
    /// Up to, and not including, this date or time; through the latest login if absent.
    before: Option<String>,
    /// The zone whose calendar is followed, such as `Europe/Paris`.
    tz: Option<String>,
}

struct Paging {
    n: usize,
    after: Option<Cursor>,
}

impl Paging {
    fn read(n: Option<String>, after: Option<String>) -> Result<Self, Problem> {
        Ok(Self { n: input::page_size(n)?, after: input::optional("after", after, str::parse)? })
    }

    /// Every store has an index for the first page, but a later one may need a scan.
    fn is_heavy(&self) -> bool {
        self.n > SMALL_READ || self.after.is_some()
    }
}

/// The latest users
///
/// Different users who have a last login, latest first.
#[utoipa::path(
    get,
    path = "/v1/recent",
    tag = "lists",
    params(RecentQuery),
    responses((status = OK, description = "A page of users", body = Page)),
)]
pub async fn recent(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(query): Query<RecentQuery>,
) -> Result<Json<Page>, Problem> {
    let page = Paging::read(query.n, query.after)?;
    let room = app.capacity.report_if(page.is_heavy()).await?;
    Ok(Json(app.book.recent(page.n, page.after).await?, room))
}

/// The most frequent users
///
/// For all time, or with `since` or `before` for a period. Only for a period does each user have
/// `logins`, and the page `journal_since`.
#[utoipa::path(
    get,
    path = "/v1/top",
    tag = "lists",
    params(TopQuery),
    responses((status = OK, description = "A page of users, each with a rank", body = PeriodPage)),
)]
pub async fn top(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(query): Query<TopQuery>,
) -> Result<Response, Problem> {
    let page = Paging::read(query.n, query.after)?;
    let period = input::period(query.since, query.before, &app.zone(query.tz)?)?;
    let all_time = period == Period::default();
    let room = app.capacity.report_if(page.is_heavy() || !all_time).await?;
    Ok(match all_time {
        true => Json(app.book.top(page.n, page.after).await?, room).into_response(),
        false => Json(app.book.top_in(period, page.n, page.after).await?, room).into_response(),
    })
}

/// The dormant users
///
/// Those who never logged in come first, then the longest idle.
#[utoipa::path(
    get,
    path = "/v1/dormant",
    tag = "lists",
    params(DormantQuery),
    responses((status = OK, description = "A page of users", body = Page)),
)]
pub async fn dormant(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(query): Query<DormantQuery>,
) -> Result<Json<Page>, Problem> {
    let (page, zone) = (Paging::read(query.n, query.after)?, app.zone(query.tz)?);
    let as_of = input::time("as_of", query.as_of, &zone)?.unwrap_or_else(Time::now);
    let cut_off =
        idle_since(&query.idle_for, as_of, &zone).map_err(|why| Problem::invalid("for", why))?;
    let room = app.capacity.report().await?;
    Ok(Json(app.book.dormant(cut_off, page.n, page.after).await?, room))
}

/// Active users and logins
///
/// For up to 20,000 days, weeks or months. A figure from before `journal_since` is null, not 0.
#[utoipa::path(
    get,
    path = "/v1/activity",
    tag = "lists",
    params(ActivityQuery),
    responses((status = OK, description = "The report", body = Activity)),
)]
pub async fn activity(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(query): Query<ActivityQuery>,
) -> Result<Json<Activity>, Problem> {
    let by = input::optional("by", query.by, str::parse)?.unwrap_or(Interval::Day);
    let zone = app.zone(query.tz)?;
    let period = input::period(query.since, query.before, &zone)?;
    let room = app.capacity.report().await?;
    Ok(Json(app.book.activity(by, period, &zone).await?, room))
}
