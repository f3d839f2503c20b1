//! The OpenAPI document, and a viewer for it that is compiled in.

use std::sync::Arc;

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Router, extract::Path, routing::get};
use bytes::Bytes;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, RefOr, path::Operation};
use utoipa_swagger_ui::Config;

use crate::serve::{App, Code, Problem, problem};

/// The viewer may talk to this service and to nothing else.
const VIEWER_POLICY: &str = "default-src 'self'; img-src 'self' data:; \
    style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

/// What the routes are added to.
#[derive(OpenApi)]
#[openapi(
    info(
        title = "loginbook",
        description = "The record of who logs in. Times are RFC 3339 in UTC. Ids are 64-bit \
            integers: JavaScript, this viewer included, rounds those past 2^53.",
    ),
    tags(
        (name = "logins", description = "Needs `LOGINBOOK_TOKEN` or `LOGINBOOK_RECORD_TOKEN`"),
        (name = "lists", description = "Needs `LOGINBOOK_TOKEN` or `LOGINBOOK_READ_TOKEN`"),
        (name = "users", description = "Needs `LOGINBOOK_TOKEN`; `LOGINBOOK_READ_TOKEN` can read"),
        (name = "operations", description = "Needs no token"),
    ),
    security(("token" = [])),
    components(schemas(Problem)),
)]
pub struct Outline;

pub fn routes(document: openapi::OpenApi) -> Router<Arc<App>> {
    let json = Bytes::from(complete(document).to_json().expect("the document is plain data"));
    let page = ([(CONTENT_SECURITY_POLICY, VIEWER_POLICY)], Html(include_str!("viewer.html")));
    Router::new()
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], json)))
        .route("/docs", get(page))
        .route("/docs/", get(async || Redirect::permanent("/docs")))
        .route("/docs/{file}", get(viewer_file))
}

async fn viewer_file(Path(name): Path<String>) -> Result<Response, Problem> {
    let config = Config::from("/openapi.json").validator_url("none").use_base_layout();
    let file = utoipa_swagger_ui::serve(&name, Arc::new(config)).map_err(Problem::internal)?;
    let file =
        file.ok_or_else(|| Problem::new(Code::NoSuchRoute, "the viewer has no such file"))?;
    let headers = [
        (CONTENT_TYPE, file.content_type.as_str()),
        (CONTENT_SECURITY_POLICY, VIEWER_POLICY),
        (CACHE_CONTROL, "max-age=3600"),
    ];
    Ok((headers, file.bytes).into_response())
}

/// Adds what all routes have in common, so that each need state only its own answers.
fn complete(mut document: openapi::OpenApi) -> openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for path in document.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete];
        operations.into_iter().flatten().for_each(describe_problems);
    }
    document
}

fn describe_problems(operation: &mut Operation) {
    let (needs_token, has_body) = (operation.security.is_none(), operation.request_body.is_some());
    let common = [
        (needs_token, Code::Invalid, "A field or parameter is unknown, malformed or past a limit"),
        (needs_token, Code::Unauthorized, "The token is missing or unknown"),
        (needs_token, Code::Forbidden, "The token does not allow this"),
        (has_body, Code::TooSlow, "The body took too long to arrive"),
        (has_body, Code::TooLarge, "The body is past 16 MiB"),
        (needs_token, Code::StoreDamaged, "The store is damaged"),
        (true, Code::Busy, "The store is down or the service is busy; see `Retry-After`"),
    ];
    let responses = &mut operation.responses.responses;
    for (_, code, description) in common.into_iter().filter(|&(applies, ..)| applies) {
        responses.insert(code.status().as_str().into(), openapi::Response::new(description).into());
    }
    for (status, response) in responses {
        if let RefOr::T(response) = response
            && !status.starts_with('2')
        {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(problem::MEDIA_TYPE.into(), content.into());
        }
    }
}
