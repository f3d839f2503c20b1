//! Signing a browser in and out.
//!
//! The cookie holds a random id and never the token, since a browser also sends it to other
//! programs on the same host. Only the pages accept it, and they change nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use askama::Template;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use constant_time_eq::constant_time_eq;
use cookie::{Cookie, SameSite};
use serde::Deserialize;

use super::{frame::address, render};
use crate::serve::input::{self, Query, Received};
use crate::serve::limits::SMALL_BODY_BYTES;
use crate::serve::tokens::{Access, secret};
use crate::serve::{App, Code, Problem};

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// One more signs the oldest out.
const MAX_SESSIONS: usize = 1024;

/// The browsers that are signed in, oldest first.
pub struct Sessions {
    cookie_name: String,
    open: Mutex<VecDeque<(String, Instant)>>,
}

impl Sessions {
    /// Cookies know nothing of ports, so without `port` two services would sign each other out.
    pub fn new(port: u16) -> Self {
        Self { cookie_name: format!("loginbook_{port}"), open: Mutex::default() }
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<(String, Instant)>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a session, and sends the browser on to `next` with its cookie.
    fn begin(&self, headers: &HeaderMap, next: &str) -> Response {
        let (id, mut open) = (secret(), self.open());
        if open.len() == MAX_SESSIONS {
            open.pop_front();
        }
        open.push_back((id.clone(), Instant::now()));
        redirect(local(next), &self.cookie(id, headers))
    }

    fn end(&self, headers: &HeaderMap) -> Response {
        let presented = self.presented(headers);
        self.open().retain(|(id, _)| !presented(id));
        let mut cookie = self.cookie(String::new(), headers);
        cookie.make_removal();
        redirect("/sign-in", &cookie)
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let presented = self.presented(headers);
        self.open().iter().any(|(id, began)| presented(id) && began.elapsed() < LIFETIME)
    }

    /// A test of whether an id is among a request's cookies.
    fn presented(&self, headers: &HeaderMap) -> impl Fn(&str) -> bool {
        let lines = headers.get_all(header::COOKIE).iter();
        let cookies =
            lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())));
        let ours = cookies.flatten().find(|cookie| cookie.name() == self.cookie_name);
        move |id| {
            ours.as_ref()
                .is_some_and(|ours| constant_time_eq(ours.value().as_bytes(), id.as_bytes()))
        }
    }

    fn cookie(&self, id: String, headers: &HeaderMap) -> Cookie<'_> {
        // The service speaks plain HTTP, so only these tell of a proxy that adds TLS.
        let tls = ["origin", "x-forwarded-proto"]
            .into_iter()
            .any(|name| text(headers, name).is_some_and(|value| value.starts_with("https")));
        let cookie = Cookie::build((&self.cookie_name, id)).path("/");
        cookie.http_only(true).same_site(SameSite::Strict).secure(tls).build()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    token: String,
    /// The page that was wanted.
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    next: &'a str,
    demo: bool,
    refusal: Option<&'a str>,
}

/// Lets through a browser that is signed in, and a program with a token that may read.
pub async fn require(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if app.sessions.admits(headers) {
        return next.run(request).await;
    }
    // The password that a proxy asked the browser for is not meant as a token.
    if text(headers, "authorization").is_none_or(|value| value.starts_with("Basic ")) {
        let wanted = request.uri().path_and_query().map(|wanted| wanted.as_str());
        let wanted = wanted.filter(|&wanted| wanted != "/").map(|wanted| ("next", wanted));
        return Redirect::to(&address("/sign-in", wanted)).into_response();
    }
    match app.tokens.bearer(headers).and_then(|access| access.require(Access::Read)) {
        Ok(_) => next.run(request).await,
        Err(problem) => problem.into_response(),
    }
}

/// The form, or with `?token=` the link that `serve` prints.
pub async fn form(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(Credentials { token, next }): Query<Credentials>,
) -> Response {
    if token.is_empty() {
        return render(&SignInPage { next: &next, demo: app.demo, refusal: None }).into_response();
    }
    // Addresses end up in histories and logs, which is no place for a token that lasts.
    if app.tokens.generated().is_some() && app.tokens.access(token.as_bytes()).is_ok() {
        return app.sessions.begin(&headers, &next);
    }
    let detail = "this link has expired; enter a token";
    refuse(&app, &next, Problem::new(Code::Unauthorized, detail))
}

pub async fn sign_in(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    same_origin(&headers)?;
    // Anyone can send this, so it must not take the room that arrays of logins need.
    let body = Received::up_to(SMALL_BODY_BYTES, body, &app).await?;
    let Credentials { token, next } = input::form(&body.bytes)?;
    let access = app.tokens.access(token.trim().as_bytes());
    Ok(match access.and_then(|access| access.require(Access::Read)) {
        Ok(_) => app.sessions.begin(&headers, &next),
        Err(problem) => refuse(&app, &next, problem),
    })
}

pub async fn sign_out(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    same_origin(&headers)?;
    Ok(app.sessions.end(&headers))
}

fn refuse(app: &App, next: &str, problem: Problem) -> Response {
    let page = render(&SignInPage { next, demo: app.demo, refusal: Some(&problem.detail) });
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (problem.code.status(), challenge, axum::Extension(problem), page).into_response()
}

fn redirect(to: &str, cookie: &Cookie) -> Response {
    ([(header::SET_COOKIE, cookie.to_string())], Redirect::to(to)).into_response()
}

/// `next` if it is a page of this service, so that no link can bounce a reader to another site.
fn local(next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

/// Refuses a form from any other origin. `SameSite` would pass one from another port of this host.
fn same_origin(headers: &HeaderMap) -> Result<(), Problem> {
    let same = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
        }
        // Not a browser.
        (None, None) => true,
    };
    same.then_some(())
        .ok_or_else(|| Problem::new(Code::Forbidden, "the form came from another site"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
