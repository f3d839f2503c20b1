//! Who a login belongs to, where it has an external id.

use loginbook::{Book, Edit, ErrorKind, ExternalId, Ids, Login, Settings, User, Who};
use tokio::task::JoinSet;

use crate::support::*;

each_store!(
    a_name_follows_its_external_id,
    a_user_without_an_external_id_takes_one,
    a_clash_of_names_loses_no_login,
    a_failed_attempt_changes_nobody_s_identity,
    an_id_and_an_external_id_must_agree,
    columns_come_from_the_latest_login,
    a_crowd_with_one_new_external_id_makes_one_user,
);

fn external(id: &str, name: &str, at: &str) -> Login {
    login(name, at).with_external_id(id).unwrap()
}

async fn user(book: &Book, external_id: &str) -> User {
    book.show(Who::external(external_id).unwrap()).await.unwrap().user
}

async fn summary(book: &Book, external_id: &str) -> String {
    let user = user(book, external_id).await;
    format!("{} {} {}", user.user_id, user.name, user.login_times)
}

async fn a_name_follows_its_external_id(place: Place) {
    let book = place.book().await;
    for login in [
        external("u1", "a@x.org", "2024-03-01"),
        external("u1", "b@x.org", "2024-03-02"),
        external("u2", "a@x.org", "2024-03-03"),
        external("u1", "long ago", "2024-02-01"),
    ] {
        book.record(login).await.unwrap();
    }
    assert_eq!(
        [summary(&book, "u1").await, summary(&book, "u2").await],
        ["1 b@x.org 3", "2 a@x.org 1"]
    );
    assert_eq!(book.history(who("a@x.org")).await.unwrap().len(), 1);
    assert_eq!(
        book.show(Who::external("U1").unwrap()).await.unwrap_err().kind(),
        ErrorKind::NoSuchUser
    );

    book.record(Login::by_external_id("u3").unwrap()).await.unwrap();
    assert_eq!(summary(&book, "u3").await, "3 u3 1");
    book.record(external("u3", "cy", "2024-01-01")).await.unwrap();
    assert_eq!(summary(&book, "u3").await, "3 cy 2");
    assert_sound(&book).await;
}

async fn a_user_without_an_external_id_takes_one(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01"), login("u2", "2024-03-01")]).await;
    record_all(&book, [external("u1", "ann", "2024-03-02"), external("u2", "bob", "2024-03-02")])
        .await;
    assert_eq!([summary(&book, "u1").await, summary(&book, "u2").await], ["1 ann 2", "2 bob 2"]);

    let without = Edit { external_id: Some(None), ..Edit::default() };
    assert_eq!(book.set(1, without).await.unwrap().external_id, None);
    let taken = Edit { external_id: Some(ExternalId::new("u2").ok()), ..Edit::default() };
    assert_eq!(book.set(1, taken).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(book.record(external("u1", "cy", "2024-03-03")).await.unwrap().created);
    assert_sound(&book).await;
}

async fn a_clash_of_names_loses_no_login(place: Place) {
    let book = place.book().await;
    let (long_name, long_id) = ("n".repeat(255), "é".repeat(127));
    book.add(name("ann (u4)"), None).await.unwrap();
    let logins = [
        external("u1", "ann", "2024-03-01"),
        external("u2", "ann", "2024-03-01"),
        external("u3", "bob", "2024-03-01"),
        external("u3", "ann", "2024-03-02"),
        external("u4", "ann", "2024-03-02"),
        external("u5", &long_name, "2024-03-02"),
        external(&long_id, &long_name, "2024-03-02"),
    ];
    record_all(&book, logins).await;
    assert_eq!(
        [summary(&book, "u2").await, summary(&book, "u3").await],
        ["3 ann (u2) 1", "4 ann (u3) 2"]
    );
    assert_eq!(
        (user(&book, "u4").await.login_times, user(&book, &long_id).await.login_times),
        (1, 1)
    );
    assert!(book.record(login("bob", "2024-03-03")).await.unwrap().created);
    assert_sound(&book).await;
}

async fn a_failed_attempt_changes_nobody_s_identity(place: Place) {
    let book = place.book().await;
    record_all(&book, [external("u1", "ann", "2024-03-01"), login("bob", "2024-03-01")]).await;
    let mut failures = [("u1", "Ann"), ("u2", "bob"), ("u3", "ann"), ("u4", "cy")]
        .map(|(id, name)| external(id, name, "2024-03-02").failed());
    failures[0].columns.insert("team".into(), "unix".into());
    record_all(&book, failures).await;
    let users = book.all_users().await.unwrap().next().await.unwrap().unwrap();
    let users = users.iter().map(|it| {
        (it.name.as_str(), it.external_id.is_some(), it.failed_attempts, it.columns.len())
    });
    assert_eq!(Vec::from_iter(users), [("ann", true, 1, 0), ("bob", false, 1, 0)]);
}

async fn an_id_and_an_external_id_must_agree(place: Place) {
    let book = place.book_with(Settings { ids: Ids::Given, ..Settings::default() }).await;
    record_all(
        &book,
        [external("42", "ann", "2024-03-01"), external("u7", "bob", "2024-03-01").with_id(7)],
    )
    .await;
    assert_eq!(summary(&book, "42").await, "42 ann 1");
    for (external_id, id) in [("42", 7), ("u7", 42), ("u7", 8), ("u8", 7), ("43", 44)] {
        let refused = book.record(Login::by_external_id(external_id).unwrap().with_id(id)).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Conflict, "{external_id} {id}");
    }
    for bad in ["", " ", "a\nb", &"x".repeat(256)] {
        assert_eq!(ExternalId::new(bad).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

async fn columns_come_from_the_latest_login(place: Place) {
    let book = place.book().await;
    for (at, team) in [("2024-03-02", "unix"), ("2024-03-03", "plan9"), ("2024-03-01", "multics")] {
        let columns = [("team".into(), team.into())].into();
        book.record(Login { columns, ..external("u1", "ann", at) }).await.unwrap();
    }
    assert_eq!(user(&book, "u1").await.columns["team"], "plan9");
    assert_eq!(book.columns().await.unwrap(), ["team"]);
}

async fn a_crowd_with_one_new_external_id_makes_one_user(place: Place) {
    let (book, mut tasks) = (place.book().await, JoinSet::new());
    for i in 0..30 {
        let (book, login) =
            (place.open().await, external(["u1", "u2"][i % 2], "ann", "2024-03-01"));
        tasks.spawn(async move { book.record(login).await.unwrap() });
    }
    assert_eq!(tasks.join_all().await.iter().filter(|reply| reply.created).count(), 2);
    assert_eq!(
        [user(&book, "u1").await.login_times, user(&book, "u2").await.login_times],
        [15, 15]
    );
    assert_sound(&book).await;
}
