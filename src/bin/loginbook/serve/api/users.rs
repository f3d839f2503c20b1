//! Single users: adding, finding, correcting and erasing them.

use std::{collections::BTreeMap, sync::Arc};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use loginbook::{Attempt, Edit, Name, Ranked, User, Who};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::Json;
use crate::serve::input::{self, GivenExternalId, NoParameters, PathId, Query, Received};
use crate::serve::limits::SMALL_READ;
use crate::serve::tokens::{MayEdit, MayRead};
use crate::serve::{App, Problem};

/// A user who has not logged in.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewUser {
    /// A name that nobody has.
    #[schema(min_length = 1, examples("bob"))]
    name: String,
    /// Assigned if absent, unless the table was created with `--ids given`.
    user_id: Option<i64>,
    /// One that nobody has.
    external_id: Option<GivenExternalId>,
}

/// Corrections to a user. What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Corrections {
    /// A name that nobody else has.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1)]
    name: Option<String>,
    /// An external id that nobody else has; null removes it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<GivenExternalId>)]
    external_id: Option<Option<GivenExternalId>>,
    /// The count, higher or lower.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, maximum = 1_000_000_000_000_i64)]
    login_times: Option<u64>,
    /// The last login, earlier or later; null means never.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, examples("2024-03-01T09:30:00Z"))]
    last_login_time: Option<Option<String>>,
    /// Extra cells to write. Null or an empty text removes one.
    #[serde(default)]
    columns: BTreeMap<String, Option<String>>,
}

/// Keeps a field that is null apart from one that is absent.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// The users that were asked for.
#[derive(Serialize, ToSchema)]
pub struct Found {
    /// In the order asked; null for the unknown.
    users: Vec<Option<User>>,
}

/// A user's latest logins and failed attempts.
#[derive(Serialize, ToSchema)]
pub struct History {
    /// Newest first.
    attempts: Vec<Attempt>,
}

/// Find users by name, id or external id
///
/// Repeat `name`, `id` and `external_id` in any order: one call fills an admin page.
#[utoipa::path(
    get,
    path = "/v1/users",
    tag = "users",
    params(
        ("name" = Option<Vec<String>>, Query, nullable = false, description = "A name"),
        ("id" = Option<Vec<i64>>, Query, nullable = false, description = "An id"),
        ("external_id" = Option<Vec<String>>, Query, nullable = false, description = "An external id"),
    ),
    responses((status = OK, description = "The users, without ranks", body = Found)),
)]
pub async fn find(
    State(app): State<Arc<App>>,
    _: MayRead,
    Query(asked): Query<Vec<(String, String)>>,
) -> Result<Json<Found>, Problem> {
    let who = asked.iter().map(|(parameter, value)| input::who(parameter, value));
    let who = who.collect::<Result<Vec<_>, _>>()?;
    let room = app.capacity.report_if(who.len() > SMALL_READ).await?;
    Ok(Json(Found { users: app.book.users(&who).await? }, room))
}

/// Add a user
#[utoipa::path(
    post,
    path = "/v1/users",
    tag = "users",
    request_body(content = NewUser, example = json!({"name": "bob"})),
    responses(
        (status = CREATED, description = "The new user", body = User,
            headers(("Location" = String, description = "The user's route"))),
        (status = CONFLICT, description = "The name, the id or the external id is taken"),
    ),
)]
pub async fn add(
    State(app): State<Arc<App>>,
    _: MayEdit,
    _: Query<NoParameters>,
    body: Received,
) -> Result<impl IntoResponse, Problem> {
    let NewUser { name, user_id, external_id } = input::object(&body.bytes)?;
    let name = Name::new(&name).map_err(|why| Problem::invalid("name", why))?;
    let user =
        app.book.add_with_external_id(name, user_id, input::external_id(external_id)?).await?;
    let location = [(header::LOCATION, format!("/v1/users/{}", user.user_id))];
    Ok((StatusCode::CREATED, location, Json::from(user)))
}

/// Show a user
#[utoipa::path(
    get,
    path = "/v1/users/{id}",
    tag = "users",
    params(("id" = i64, Path, description = "The user's id", example = 1)),
    responses(
        (status = OK, description = "The user, with their rank", body = Ranked),
        (status = NOT_FOUND, description = "Nobody has that id"),
    ),
)]
pub async fn show(
    State(app): State<Arc<App>>,
    _: MayRead,
    PathId(id): PathId,
    _: Query<NoParameters>,
) -> Result<Json<Ranked>, Problem> {
    Ok(app.book.show(id).await?.into())
}

/// Correct a user
///
/// The lists follow; the journal stays as it is.
#[utoipa::path(
    patch,
    path = "/v1/users/{id}",
    tag = "users",
    params(("id" = i64, Path, description = "The user's id", example = 1)),
    request_body(content = Corrections, example = json!({"columns": {"team": "unix"}})),
    responses(
        (status = OK, description = "The user afterwards", body = User),
        (status = NOT_FOUND, description = "Nobody has that id"),
        (status = CONFLICT, description = "The name or the external id is taken"),
    ),
)]
pub async fn set(
    State(app): State<Arc<App>>,
    _: MayEdit,
    PathId(id): PathId,
    _: Query<NoParameters>,
    body: Received,
) -> Result<Json<User>, Problem> {
    let Corrections { name, external_id, login_times, last_login_time, columns } =
        input::object(&body.bytes)?;
    let read_time = |time| input::time("last_login_time", time, &app.zone);
    let edit = Edit {
        name: input::optional("name", name, Name::new)?,
        external_id: external_id.map(input::external_id).transpose()?,
        login_times,
        last_login_time: last_login_time.map(read_time).transpose()?,
        columns: input::columns(columns),
    };
    Ok(app.book.set(id, edit).await?.into())
}

/// Erase a user
///
/// Removes the row, name, external id, columns, attempts, event ids and every list place. Attempts of
/// theirs that are dated earlier are dropped from then on. If it fails, send it again: that finishes the work.
#[utoipa::path(
    delete,
    path = "/v1/users/{id}",
    tag = "users",
    params(("id" = i64, Path, description = "The user's id")),
    responses(
        (status = NO_CONTENT, description = "The user is gone"),
        (status = NOT_FOUND, description = "Nobody has that id"),
    ),
)]
pub async fn erase(
    State(app): State<Arc<App>>,
    _: MayEdit,
    PathId(id): PathId,
    _: Query<NoParameters>,
) -> Result<StatusCode, Problem> {
    let room = app.capacity.report().await?;
    // On its own task, so that a client that gives up leaves no user half erased.
    let erasure = tokio::spawn(async move {
        let _room = room;
        app.book.erase(&[Who::Id(id)]).await
    });
    let result = erasure.await.map_err(|error| Problem::internal(error).uncertain())?;
    let result = result.map_err(|error| Problem::from(error).of_write())?;
    match result.unknown.first() {
        Some(who) => Err(who.not_found().into()),
        None => Ok(StatusCode::NO_CONTENT),
    }
}

/// A user's history
#[utoipa::path(
    get,
    path = "/v1/users/{id}/history",
    tag = "users",
    params(("id" = i64, Path, description = "The user's id", example = 1)),
    responses(
        (status = OK, description = "The latest attempts", body = History),
        (status = NOT_FOUND, description = "Nobody has that id"),
    ),
)]
pub async fn history(
    State(app): State<Arc<App>>,
    _: MayRead,
    PathId(id): PathId,
    _: Query<NoParameters>,
) -> Result<Json<History>, Problem> {
    Ok(History { attempts: app.book.history(id).await? }.into())
}
