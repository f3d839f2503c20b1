//! Looking a user up, and their page.

use askama::Template;
use axum::{Extension, response::Redirect};
use loginbook::{Attempt, Ranked, Stored, User, Who};

use super::frame::Frame;
use super::wording::{Moment, grouped};
use super::{Rendered, render};
use crate::serve::Problem;
use crate::serve::input::{self, PathId};

#[derive(Template)]
#[template(path = "user.html")]
struct UserPage<'a> {
    frame: &'a Frame,
    user: &'a User,
    logins: String,
    rank: Option<String>,
    last_login: Option<Moment>,
    created: Option<Moment>,
    history: Vec<(Moment, Attempt)>,
    storage: Vec<Stored>,
}

/// The search box. The reader says whether it holds a name or an id, since `7` can be either.
pub async fn find(Extension(frame): Extension<Frame>) -> Result<Redirect, Problem> {
    let text = frame.parameter("q").unwrap_or_default().trim();
    let who = match frame.parameter("by") {
        Some("id") => Who::Id(input::user_id(text)?),
        _ => Who::named(text)?,
    };
    let found = frame.app.book.users(std::slice::from_ref(&who)).await?.pop().flatten();
    let user = found.ok_or_else(|| who.not_found())?;
    Ok(Redirect::to(&frame.user_link(user.user_id)))
}

pub async fn page(Extension(frame): Extension<Frame>, PathId(id): PathId) -> Rendered {
    let book = &frame.app.book;
    let (Ranked { user, rank }, history, storage) =
        tokio::try_join!(book.show(id), book.history(id), book.storage(id))?;
    render(&UserPage {
        frame: &frame,
        user: &user,
        logins: grouped(user.login_times),
        rank: rank.map(grouped),
        last_login: user.last_login_time.map(|time| frame.moment(time)),
        created: user.created_time.map(|time| frame.moment(time)),
        history: history.into_iter().map(|attempt| (frame.moment(attempt.at), attempt)).collect(),
        storage,
    })
}
