//! `GET /v1/attempts`: all of a user's logins and failed attempts.

use std::sync::Arc;

use axum::extract::State;
use loginbook::{AttemptFilter, AttemptPage};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Json;
use crate::serve::input::{self, Query};
use crate::serve::limits::SMALL_READ;
use crate::serve::tokens::MayRead;
use crate::serve::{App, Code, Problem};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AttemptsQuery {
    /// The user's name.
    #[param(example = "ann")]
    name: Option<String>,
    /// The user's id.
    #[param(value_type = Option<i64>)]
    id: Option<String>,
    /// The user's external id.
    external_id: Option<String>,
    /// From this date or time on, or for this long, such as `30d`.
    since: Option<String>,
    /// Up to, and not including, this date or time.
    before: Option<String>,
    /// Only failed attempts, or only logins.
    #[param(value_type = Option<bool>)]
    failed: Option<String>,
    /// How many attempts.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 10_000, default = 10)]
    n: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// The zone of dates and times without an offset, such as `Europe/Paris`.
    tz: Option<String>,
}

/// A user's attempts
///
/// Every login and failed attempt that the journal has, newest first. Give one of `name`, `id` and
/// `external_id`.
#[utoipa::path(
    get,
    path = "/v1/attempts",
    tag = "users",
    params(AttemptsQuery),
    responses(
        (status = OK, description = "A page of attempts", body = AttemptPage),
        (status = NOT_FOUND, description = "There is no such user"),
    ),
)]
pub async fn list(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(query): Query<AttemptsQuery>,
) -> Result<Json<AttemptPage>, Problem> {
    let AttemptsQuery { name, id, external_id, since, before, failed, n, after, tz } = query;
    let given = [("name", name), ("id", id), ("external_id", external_id)];
    let mut given =
        given.iter().filter_map(|(parameter, value)| Some((parameter, value.as_ref()?)));
    let (Some((parameter, value)), None) = (given.next(), given.next()) else {
        return Err(Problem::new(
            Code::Invalid,
            "give exactly one of `name`, `id` and `external_id`",
        ));
    };
    let who = input::who(parameter, value)?;
    let filter = AttemptFilter {
        period: input::period(since, before, &app.zone(tz)?)?,
        failed: input::optional("failed", failed, str::parse)?,
    };
    let (n, after) = (input::page_size(n)?, input::optional("after", after, str::parse)?);
    let room = app.capacity.report_if(n > SMALL_READ).await?;
    Ok(Json(app.book.attempts(who, filter, n, after).await?, room))
}
