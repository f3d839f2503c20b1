//! loginbook inside an application: one `Book`, cloned into each request's task.
//!
//! `cargo run --example embed -- STORE`, where STORE is a path or a Redis URL.
#![allow(clippy::print_stdout, reason = "printing stands in for the application's pages")]

use loginbook::{Book, Fate, Login, Result, Time};

/// Call this once the user has authenticated.
async fn after_sign_in(book: &Book, name: &str, session: &str, address: &str) -> Result<()> {
    // With the time and the event id fixed here, sending the login again cannot count it twice.
    let mut login = Login::named(name)?.at(Time::now()).event_id(session);
    login.details.ip = Some(address.into());
    let recorded = match book.record(login.clone()).await {
        Err(error) if error.fate() == Fate::Uncertain => book.record(login).await?,
        other => other?,
    };
    match recorded.previous_login_time {
        Some(previous) => println!("Welcome back, {name}. You last logged in at {previous}."),
        None => println!("Welcome, {name}."),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let book = Book::open(&std::env::args().nth(1).unwrap_or("logins.db".into())).await?;

    let mut requests = tokio::task::JoinSet::new();
    for (i, name) in ["ann", "bob", "ann"].into_iter().enumerate() {
        let (book, session) = (book.clone(), format!("{}-{i}", Time::now()));
        requests.spawn(async move { after_sign_in(&book, name, &session, "192.0.2.1").await });
    }
    requests.join_all().await.into_iter().collect::<Result<()>>()?;

    for listed in book.top(3, None).await?.users {
        println!("{}: {}", listed.user.name, listed.user.login_times);
    }
    Ok(())
}
