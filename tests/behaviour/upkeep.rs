//! `copy`, and `check` beside writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use loginbook::{Edit, ErrorKind, Login, Names, Period, Settings, Severity};

use crate::support::*;

each_store!(
    a_copy_to_any_store_is_whole,
    an_unfinished_copy_refuses_use,
    checking_beside_writers_finds_nothing
);

async fn a_copy_to_any_store_is_whole(place: Place) {
    let book = place
        .book_with(Settings { names: Names::IgnoreCase, history: 3, ..Settings::default() })
        .await;
    let mut first = login("Ann", "2024-03-01").event_id("e1");
    first.details.host = Some("web1".into());
    record_all(
        &book,
        [
            login("ann", "2023-01-01"),
            first.clone(),
            login("ann", "2024-03-02").failed(),
            login("gone", "2024-03-01").with_id(40),
        ],
    )
    .await;
    book.set(
        1,
        Edit { columns: [("email".into(), "a@example.org".into())].into(), ..Edit::default() },
    )
    .await
    .unwrap();
    book.erase(&[who("gone")]).await.unwrap();
    book.prune(time("2024-01-01")).await.unwrap();

    for target in Kind::ALL.map(Place::new) {
        let copy = target.open().await;
        let copied = book.copy_to(&copy, target.layout()).await.unwrap();
        assert_eq!((copied.users, copied.logins, copied.event_ids), (1, 1, 1));
        assert_eq!(
            copy.top_in(Period::default(), 10, None).await.unwrap(),
            book.top_in(Period::default(), 10, None).await.unwrap()
        );
        assert_eq!(copy.history(who("ANN")).await.unwrap(), book.history(1).await.unwrap());
        assert_eq!(
            (copy.settings().await.unwrap().history, copy.columns().await.unwrap()),
            (3, vec!["email".into()])
        );
        assert!(copy.record(first.clone()).await.unwrap().duplicate);
        assert_eq!(copy.add(name("next"), None).await.unwrap().user_id, 41);
        assert_eq!(book.copy_to(&copy, None).await.unwrap_err().kind(), ErrorKind::Conflict);
    }
}

async fn an_unfinished_copy_refuses_use(target: Place) {
    let source = Place::new(Kind::Sqlite);
    let (book, copy, layout) = (source.book().await, target.book().await, target.layout());
    book.record(login("ann", "2024-03-01")).await.unwrap();
    let (dying, into) = (
        book.with_progress(|progress| {
            assert_ne!(progress.stage, "verifying the copy", "dies on purpose")
        }),
        target.open().await,
    );
    tokio::spawn(async move { dying.copy_to(&into, layout).await }).await.unwrap_err();

    // The handle from before the copy learns that its table has gone, and then what is there instead.
    assert_eq!(copy.top(1, None).await.unwrap_err().kind(), ErrorKind::NoTable);
    assert_eq!(copy.top(1, None).await.unwrap_err().kind(), ErrorKind::Unsafe);
    assert_eq!(
        copy.record(login("bob", "2024-03-01")).await.unwrap_err().kind(),
        ErrorKind::Unsafe
    );
    assert_eq!(book.copy_to(&copy, layout).await.unwrap().logins, 1);
    assert_eq!(copy.show(who("ann")).await.unwrap().user.login_times, 1);
}

async fn checking_beside_writers_finds_nothing(place: Place) {
    let (book, stop) = (place.book().await, Arc::new(AtomicBool::new(false)));
    let (writer, stopped) = (place.open().await, stop.clone());
    let writing = tokio::spawn(async move {
        let mut rounds = 0;
        while !stopped.load(Relaxed) {
            rounds += 1;
            record_all(
                &writer,
                (0..20).map(|i| {
                    Login::named(&format!("user {}", (rounds * 13 + i * i) % 500)).unwrap()
                }),
            )
            .await;
            let columns = [(format!("c{}", rounds % 3), "x".repeat(rounds % 2))].into();
            writer
                .set(
                    1,
                    Edit {
                        name: Some(name(&format!("renamed {rounds}"))),
                        columns,
                        ..Edit::default()
                    },
                )
                .await
                .unwrap();
        }
        rounds as u64 * 20
    });
    for repair in [false, true].repeat(5) {
        let checked = if repair { book.repair(None).await } else { book.check().await }.unwrap();
        assert!(
            checked
                .findings
                .iter()
                .all(|finding| !matches!(finding.severity, Severity::Damage | Severity::Repaired)),
            "{checked:#?}"
        );
    }
    stop.store(true, Relaxed);
    let logins = writing.await.unwrap();
    assert_eq!(
        book.top(10_000, None)
            .await
            .unwrap()
            .users
            .iter()
            .map(|listed| listed.user.login_times)
            .sum::<u64>(),
        logins
    );
    assert_sound(&book).await;
}
