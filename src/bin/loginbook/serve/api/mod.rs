//! The JSON routes. Each is registered by its `utoipa::path`, so none can be left undescribed.

mod attempts;
mod description;
mod health;
mod lists;
mod logins;
mod users;

use std::sync::Arc;

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::{Router, body::Body};
use serde::Serialize;
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use health::Readiness;

use super::limits::Room;
use super::{App, Problem};

pub fn routes() -> Router<Arc<App>> {
    let (router, document) = OpenApiRouter::with_openapi(description::Outline::openapi())
        .routes(routes!(logins::record))
        .routes(routes!(lists::recent))
        .routes(routes!(lists::top))
        .routes(routes!(lists::dormant))
        .routes(routes!(lists::activity))
        .routes(routes!(users::find, users::add))
        .routes(routes!(users::show, users::set, users::erase))
        .routes(routes!(users::history))
        .routes(routes!(attempts::list))
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .split_for_parts();
    router.merge(description::routes(document))
}

/// An answer in JSON, and the room that it keeps until it has been sent.
struct Json<T>(T, Room);

impl<T> From<T> for Json<T> {
    fn from(small: T) -> Self {
        Self(small, Room::default())
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        // Enough for the answer to one login.
        let mut json = Vec::with_capacity(512);
        if let Err(error) = serde_json::to_writer(&mut json, &self.0) {
            return Problem::internal(error).into_response();
        }
        let mut response = Response::new(Body::from(self.1.until_sent(json)));
        let media_type = HeaderValue::from_static("application/json");
        response.headers_mut().insert(header::CONTENT_TYPE, media_type);
        response
    }
}
