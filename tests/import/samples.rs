//! Each sample file gives its answer on every store, and importing it again changes nothing.

use loginbook::import::{Counts, Source};
use loginbook::{Book, Options, Settings, User};

use crate::support::{Place, assert_sound, contains, each_store, ids, time, who};
use crate::{REFERENCE, in_utc, sample, users};

each_store!(the_reference_table, devise, django, auth0_users, auth0_logs, keycloak, sshd);

async fn twice(book: &Book, name: &str) -> Counts {
    let import =
        async || book.import(Source::file(sample(name)), in_utc(2023)).await.unwrap().counts;
    let (first, before) = (import().await, users(book).await);
    let again = import().await;
    assert_eq!([again.new_users, again.updated_users, again.logins, again.failed_attempts], [0; 4]);
    assert_eq!(users(book).await, before);
    assert_sound(book).await;
    first
}

async fn user(book: &Book, name: &str) -> User {
    book.show(who(name)).await.unwrap().user
}

async fn the_reference_table(place: Place) {
    let settings: Settings = place.book().await.settings().await.unwrap();
    let files = [
        "login.csv",
        "login-mysql.txt",
        "login-mysql.tsv",
        "login-psql.txt",
        "login-spreadsheet.csv",
    ];
    for (number, file) in files.into_iter().enumerate() {
        let table = format!("{}_{number}", place.table);
        let book = Options::default().table(table).open(&place.store).await.unwrap();
        book.init(settings).await.unwrap();
        twice(&book, file).await;
        assert_eq!(users(&book).await, REFERENCE, "{file}");
        assert_eq!(ids(&book.recent(10, None).await.unwrap()), [3, 2, 1]);
        assert_eq!(ids(&book.top(10, None).await.unwrap()), [1, 3, 2]);
    }
}

async fn devise(place: Place) {
    let book = place.book().await;
    twice(&book, "devise.csv").await;
    let expected = ["1 ann@example.org 12 2024-06-01T10:00:00.552Z", "2 bob@example.org 0 never"];
    assert_eq!(users(&book).await, expected);
    assert_eq!(user(&book, "bob@example.org").await.created_time, Some(time("2023-06-01 09:00")));
    assert!(!contains(&place.stored_bytes(), "not-a-real"));
}

async fn django(place: Place) {
    let book = place.book().await;
    twice(&book, "django.csv").await;
    let expected =
        ["1 ann 1 2024-03-01T10:00:00.615Z", "2 bob 0 never", "7 zoë 1 2024-03-01T20:00:00Z"];
    assert_eq!(users(&book).await, expected);
}

async fn auth0_users(place: Place) {
    let book = place.book().await;
    twice(&book, "auth0-users.csv").await;
    let ann = user(&book, "ann@example.org").await;
    assert_eq!((ann.login_times, ann.external_id.unwrap().as_str()), (3, "auth0|a1"));
}

async fn auth0_logs(place: Place) {
    let book = place.book().await;
    twice(&book, "auth0-logs.jsonl").await;
    assert_eq!(users(&book).await, ["1 ann@example.org 2 2024-03-01T10:00:00.706Z"]);
    assert_eq!(user(&book, "ann@example.org").await.failed_attempts, 1);
}

async fn keycloak(place: Place) {
    let book = place.book().await;
    assert_eq!(twice(&book, "keycloak-events.json").await.failed_attempts, 1);
    assert_eq!(users(&book).await, ["1 ann 2 2024-03-01T11:00:00Z"]);
    assert_eq!(user(&book, "ann").await.failed_attempts, 0);
}

async fn sshd(place: Place) {
    let book = place.book().await;
    twice(&book, "sshd-new-year.log").await;
    assert_eq!(
        users(&book).await,
        ["1 ann 1 2023-12-31T23:59:58Z", "2 bob 2 2024-01-01T00:00:03Z"]
    );
    assert_eq!(user(&book, "ann").await.failed_attempts, 3);
    let details = book.history(who("bob")).await.unwrap().remove(0).details;
    let details = [details.ip, details.method, details.host].map(Option::unwrap);
    assert_eq!(details, ["2001:db8::7", "publickey", "host"]);
}
