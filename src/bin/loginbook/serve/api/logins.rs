//! `POST /v1/logins`: one login, or an array of them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use loginbook::{Details, Dropped, Fate, Login, MAX_BATCH, Name, Recorded, TimeZone};
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::openapi::schema::{AnyOfBuilder, SchemaType};
use utoipa::openapi::{ArrayBuilder, ObjectBuilder, OneOfBuilder, Ref, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::Json;
use crate::serve::input::{self, GivenExternalId, NoParameters, Query, Received};
use crate::serve::tokens::MayRecord;
use crate::serve::{App, Code, Problem};

/// One login or failed attempt. A name, an id or an external id is enough.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Login)]
struct Reported {
    /// A name that is new creates the user.
    #[schema(min_length = 1, examples("ann"))]
    name: Option<String>,
    /// With a name, both must be new or belong to one user.
    user_id: Option<i64>,
    /// Where it is given, it says who the user is, and the name follows it.
    external_id: Option<GivenExternalId>,
    /// When it happened; now if absent. A time without an offset is read in the service's `--tz`.
    #[schema(examples("2024-03-01T09:30:00Z"))]
    at: Option<String>,
    /// Lets a retry be recognised, for this user: for 24 hours, and after that if it has the same `at`.
    #[schema(min_length = 1, max_length = 255)]
    event_id: Option<String>,
    /// The client's address.
    #[schema(max_length = 255)]
    ip: Option<String>,
    /// The browser or client. Its first 1,024 bytes are kept.
    agent: Option<String>,
    /// How the user authenticated.
    #[schema(max_length = 255)]
    method: Option<String>,
    /// The machine that they logged in to.
    #[schema(max_length = 255)]
    host: Option<String>,
    /// A failed attempt counts as no login.
    failed: Option<bool>,
    /// Extra cells, written if this is the user's latest login. Null or an empty text removes one.
    columns: Option<BTreeMap<String, Option<String>>>,
}

/// What is said of a login that was accepted.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Reply {
    Full(Recorded),
    Receipt(Receipt),
}

/// All that the record token is told.
#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Receipt {
    /// The `event_id` had been seen, so nothing changed.
    duplicate: bool,
    /// Why the attempt was not stored, if it was too old for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<Dropped>,
}

/// What is said of each login of an array. Only a problem has a `status`.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Outcome {
    Accepted(Reply),
    Refused(Problem),
}

/// One reply for one login; for an array, an outcome for each, in the same order.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Replies {
    One(Reply),
    Many(Vec<Outcome>),
}

/// The schema of the body. No type is read from it whole, so there is none to derive this from.
struct Logins;

impl PartialSchema for Logins {
    fn schema() -> RefOr<Schema> {
        let login = Ref::from_schema_name(Reported::name());
        let other = ObjectBuilder::new()
            .schema_type(SchemaType::AnyValue)
            .description(Some("Anything else is refused by itself, and spoils no other item."));
        let item = AnyOfBuilder::new().item(login.clone()).item(other);
        let array = ArrayBuilder::new().items(item).max_items(Some(MAX_BATCH));
        OneOfBuilder::new().item(login).item(array).into()
    }
}

impl ToSchema for Logins {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((Reported::name().into(), Reported::schema()));
    }
}

/// Record logins
///
/// The logins of an array succeed or fail one by one, so look at each outcome. If the store took
/// none of them because it is down, the whole request fails instead.
#[utoipa::path(
    post,
    path = "/v1/logins",
    tag = "logins",
    request_body(
        content = Logins,
        example = json!({"name": "ann", "event_id": "session-81f3", "ip": "192.0.2.1"}),
    ),
    responses(
        (status = OK, description = "Stored, or recognised as a retry", body = Replies),
        (status = NOT_FOUND, description = "Only an id was given, and nobody has it"),
        (status = CONFLICT, description = "The id is another user's than the name or the external id"),
    ),
)]
pub async fn record(
    State(app): State<Arc<App>>,
    caller: MayRecord,
    _: Query<NoParameters>,
    body: Received,
) -> Result<Response, Problem> {
    if body.bytes.trim_ascii_start().starts_with(b"[") {
        return Ok(record_array(&app, caller, &body.bytes).await?.into_response());
    }
    let login = read_login(&body.bytes, &app.zone)?;
    let failed = login.failed;
    let reply = reply(&app, caller, failed, app.book.record(login).await)?;
    Ok(Json::from(Replies::One(reply)).into_response())
}

async fn record_array(app: &App, caller: MayRecord, json: &[u8]) -> Result<Json<Replies>, Problem> {
    // Room comes before reading: in a flood, reading what is then refused would starve the rest.
    let mut room = app.capacity.logins(MAX_BATCH.min(json.len() / "0,".len()))?;
    let items = split_array(json)?;
    room.shrink_to(items.len());
    let mut logins = Vec::with_capacity(items.len());
    let read = |item: &RawValue| {
        let login = read_login(item.get().as_bytes(), &app.zone)?;
        let failed = login.failed;
        logins.push(login);
        Ok(failed)
    };
    let read: Vec<Result<bool, Problem>> = items.into_iter().map(read).collect();

    let mut results = app.book.record_many(logins).await?.into_iter();
    let mut next = || results.next().expect("every login has a result");
    let replies: Vec<_> =
        read.into_iter().map(|failed| reply(app, caller, failed?, next())).collect();
    if let Some(outage) = outage(&replies) {
        return Err(outage.clone());
    }
    let outcome = |reply: Result<Reply, Problem>| match reply {
        Ok(reply) => Outcome::Accepted(reply),
        Err(problem) => {
            app.metrics.failed(&problem);
            Outcome::Refused(problem.of_write())
        }
    };
    Ok(Json(Replies::Many(replies.into_iter().map(outcome).collect()), room))
}

/// The store's gravest failure, if it accepted nothing: a 200 would hide that from retry logic.
fn outage(replies: &[Result<Reply, Problem>]) -> Option<&Problem> {
    if replies.iter().any(Result::is_ok) {
        return None;
    }
    replies
        .iter()
        .filter_map(|reply| reply.as_ref().err())
        .filter(|problem| problem.code.status().is_server_error())
        .max_by_key(|problem| problem.fate == Some(Fate::Uncertain))
}

fn read_login(json: &[u8], zone: &TimeZone) -> Result<Login, Problem> {
    let Reported {
        name,
        user_id,
        external_id,
        at,
        event_id,
        ip,
        agent,
        method,
        host,
        failed,
        columns,
    } = input::object(json)?;
    Ok(Login {
        name: input::optional("name", name, Name::new)?,
        user_id,
        external_id: input::external_id(external_id)?,
        at: input::time("at", at, zone)?,
        event_id,
        failed: failed.unwrap_or(false),
        details: Details { ip, agent, method, host },
        columns: input::columns(columns.unwrap_or_default()),
    })
}

/// Counts what became of a login, and tells `caller` as much of it as they may know.
fn reply(
    app: &App,
    caller: MayRecord,
    failed: bool,
    result: loginbook::Result<Recorded>,
) -> Result<Reply, Problem> {
    match result {
        Ok(recorded) => {
            app.metrics.recorded(&recorded, failed);
            Ok(match caller.sees_users {
                true => Reply::Full(recorded),
                false => Reply::Receipt(Receipt {
                    duplicate: recorded.duplicate,
                    dropped: recorded.dropped,
                }),
            })
        }
        Err(error) if caller.sees_users => Err(error.into()),
        Err(error) => Err(without_users(error.into())),
    }
}

/// The details of these problems can say whose a name or an id is.
fn without_users(mut problem: Problem) -> Problem {
    problem.detail = match problem.code {
        Code::Conflict => {
            "user_id must be new, or belong to the same user as the name or the external id".into()
        }
        Code::StoreDamaged => "the store is damaged; run `loginbook check`".into(),
        _ => problem.detail,
    };
    problem
}

/// The items of an array, still as text, so that a bad one spoils no other.
fn split_array(json: &[u8]) -> Result<Vec<&RawValue>, Problem> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let items = reader.deserialize_seq(UpToMaxBatch).and_then(|items| reader.end().map(|()| items));
    items.map_err(|why| Problem::invalid("malformed JSON", why))?.ok_or_else(|| {
        let detail = format!("an array holds at most {MAX_BATCH} logins; send it in parts");
        Problem::new(Code::Invalid, detail)
    })
}

/// Gives `None` for a longer array, without keeping its millions of items.
struct UpToMaxBatch;

impl<'de> Visitor<'de> for UpToMaxBatch {
    type Value = Option<Vec<&'de RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of logins")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            if items.len() == MAX_BATCH {
                return IgnoredAny.visit_seq(array).map(|_| None);
            }
            items.push(item);
        }
        Ok(Some(items))
    }
}
