//! Queries, paths and bodies: read within the limits, and refused by the name of what is wrong.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use loginbook::{Columns, ExternalId, MAX_PAGE, Period, Time, TimeZone, UserId, Who};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::ToSchema;

use super::limits::{BODY_BYTES, Room};
use super::{App, Code, Problem};

const DEFAULT_PAGE: usize = 10;

/// The parameters after the `?`.
pub struct Query<T>(pub T);

/// The parameters of a route that has none: any that comes is a mistake worth reporting.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

/// The `{id}` of a route.
pub struct PathId(pub UserId);

/// The application's own key for a user. A whole number stands for its digits.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected text or a whole number")]
pub enum GivenExternalId {
    Text(String),
    Number(i64),
}

/// A whole body. It counts against the service's memory for as long as it is kept.
pub struct Received {
    pub bytes: Vec<u8>,
    _room: Room,
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        form(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<String>::from_request_parts(parts, state).await;
        user_id(&path.map_err(|why| Problem::invalid("id", why))?).map(Self)
    }
}

impl FromRequest<Arc<App>> for Received {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        Self::up_to(BODY_BYTES, request.into_body(), app).await
    }
}

impl Received {
    pub async fn up_to(limit: usize, body: Body, app: &App) -> Result<Self, Problem> {
        let patience = app.limits.client_timeout();
        let too_slow =
            |_| Problem::new(Code::TooSlow, format!("the body did not arrive within {patience:?}"));
        tokio::time::timeout(patience, Self::read(limit, body, app)).await.map_err(too_slow)?
    }

    async fn read(limit: usize, mut body: Body, app: &App) -> Result<Self, Problem> {
        let mut room = Room::default();
        let mut fit = |length: usize| match length <= limit {
            true => app.capacity.fit_body(&mut room, length).map(|()| length),
            false => Err(Problem::new(
                Code::TooLarge,
                format!("the body is past the limit of {limit} bytes; send it in parts"),
            )),
        };
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut bytes = Vec::with_capacity(fit(declared)?);
        while !body.is_end_stream()
            && let Some(frame) = body.frame().await
        {
            if let Some(data) = frame.map_err(|why| Problem::invalid("the body", why))?.data_ref() {
                fit(bytes.len() + data.len())?;
                bytes.extend_from_slice(data);
            }
        }
        Ok(Self { bytes, _room: room })
    }
}

/// Reads a JSON object.
pub fn object<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    // Serde would also take an array, and fill the fields in their order.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::new(Code::Invalid, "expected a JSON object"));
    }
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path allocates for every key, so only a second reading pays for it.
        let again = &mut serde_json::Deserializer::from_slice(json);
        match serde_path_to_error::deserialize::<_, T>(again) {
            Err(located) if error.is_data() => Problem::new(Code::Invalid, located.to_string()),
            Err(located) => Problem::invalid("malformed JSON", located),
            Ok(_) => Problem::invalid("malformed JSON", error),
        }
    })
}

/// Reads a query, or the body that a browser sends for a form.
pub fn form<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(encoded))
        .map_err(|located| Problem::new(Code::Invalid, located.to_string()))
}

/// Parses the field or parameter `name`, if it was given.
pub fn optional<T, E: Display>(
    name: &str,
    text: Option<impl AsRef<str>>,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Problem> {
    text.map(|text| parse(text.as_ref())).transpose().map_err(|why| Problem::invalid(name, why))
}

pub fn time(
    name: &str,
    text: Option<impl AsRef<str>>,
    zone: &TimeZone,
) -> Result<Option<Time>, Problem> {
    optional(name, text, |text| Time::parse(text, zone))
}

pub fn period<S: AsRef<str>>(
    since: Option<S>,
    before: Option<S>,
    zone: &TimeZone,
) -> Result<Period, Problem> {
    Ok(Period { since: time("since", since, zone)?, before: time("before", before, zone)? })
}

pub fn user_id(text: &str) -> Result<UserId, Problem> {
    text.parse().map_err(|_| Problem::invalid("id", format!("{text:?} is not a 64-bit integer")))
}

pub fn external_id(given: Option<GivenExternalId>) -> Result<Option<ExternalId>, Problem> {
    let text = given.map(|given| match given {
        GivenExternalId::Text(text) => text,
        GivenExternalId::Number(number) => number.to_string(),
    });
    optional("external_id", text, ExternalId::new)
}

/// Null removes a cell, as an empty text does.
pub fn columns(cells: BTreeMap<String, Option<String>>) -> Columns {
    cells.into_iter().map(|(column, cell)| (column, cell.unwrap_or_default())).collect()
}

/// The user whom one parameter names.
pub fn who(parameter: &str, value: &str) -> Result<Who, Problem> {
    match parameter {
        "name" => Who::named(value).map_err(|why| Problem::invalid(parameter, why)),
        "id" => user_id(value).map(Who::Id),
        "external_id" => Who::external(value).map_err(|why| Problem::invalid(parameter, why)),
        _ => Err(Problem::invalid(
            parameter,
            "unknown parameter, expected `name`, `id` or `external_id`",
        )),
    }
}

pub fn page_size(n: Option<String>) -> Result<usize, Problem> {
    let size = |n: &str| n.parse().map_err(|_| format!("{n:?} is not from 1 to {MAX_PAGE}"));
    Ok(optional("n", n, size)?.unwrap_or(DEFAULT_PAGE))
}

impl App {
    /// The zone that `tz` names, or else the service's own.
    pub fn zone(&self, tz: Option<impl AsRef<str>>) -> Result<TimeZone, Problem> {
        Ok(optional("tz", tz, loginbook::parse_zone)?.unwrap_or_else(|| self.zone.clone()))
    }
}
