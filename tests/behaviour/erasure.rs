//! `erase` and `prune`.

use loginbook::import::{Import, Source};
use loginbook::{Dropped, Edit, ErrorKind, Login, Period, Time, TimeZone, Who, idle_since};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::support::*;

each_store!(
    nothing_of_an_erased_user_is_left,
    an_erased_name_starts_afresh,
    nothing_from_before_an_erasure_comes_back,
    an_interrupted_erasure_finishes_when_run_again,
    a_user_who_returns_during_their_erasure_keeps_the_new_login,
    pruning_keeps_counts_and_last_logins,
    pruning_refuses_a_cut_off_in_the_future,
);

async fn nothing_of_an_erased_user_is_left(place: Place) {
    const ID: i64 = 8_675_309_424_242;
    let book = place.book().await;
    let crowd = |round| {
        (0..300).map(move |i| login(&format!("user {}", i * 7 % 300), round).event_id(round))
    };
    let mut secret = login("user 150 formerly", "2024-03-01").with_id(ID).event_id("e1");
    secret.external_id = Some("hidden-id".parse().unwrap());
    (secret.details.ip, secret.details.agent) =
        (Some("203.0.113.77:1".into()), Some("hidden-agent".into()));
    record_all(&book, crowd("2024-02-01").take(100)).await;
    book.record(secret.clone()).await.unwrap();
    let columns = [("email".to_owned(), "hidden@example.org".to_owned())].into();
    book.set(ID, Edit { name: Some(name("user 150 secret")), columns, ..Edit::default() })
        .await
        .unwrap();
    record_all(&book, vec![Login { name: None, event_id: None, ..secret }.failed(); 40]).await;
    book.record(Login::named("user 150 secret").unwrap()).await.unwrap();
    record_all(
        &book,
        crowd("2024-03-01")
            .zip(1000..)
            .filter(|(_, id)| *id >= 1100)
            .map(|(login, id)| login.with_id(id)),
    )
    .await;

    let traces = [
        "secret",
        "203.0.113.77",
        "hidden@example.org",
        "hidden-id",
        "hidden-agent",
        "8675309424242",
    ];
    assert!(traces.iter().all(|trace| contains(&place.stored_bytes(), trace)));
    let erased = book.erase(&[who("user 150 secret"), who("nobody")]).await.unwrap();
    assert_eq!((erased.erased, erased.unknown), (vec![ID], vec![who("nobody")]));
    // The highest id ever held is kept, so that it is never assigned again; a later one replaces it.
    book.add(name("later"), None).await.unwrap();
    book.erase(&[who("later")]).await.unwrap();
    let stored = place.stored_bytes();
    assert!(!contains(&stored, &ID.to_le_bytes()[..6]));
    for trace in traces.into_iter().chain(["formerly"]) {
        assert!(!contains(&stored, trace), "{trace}");
    }
    assert_eq!(book.top_in(Period::default(), 1000, None).await.unwrap().page.users.len(), 300);
    assert_sound(&book).await;
}

async fn an_erased_name_starts_afresh(place: Place) {
    let book = place.book().await;
    record_all(&book, (0..7).map(|i| login("ann", "2024-03-01").event_id(format!("e{i}")))).await;
    book.erase(&[who("ann")]).await.unwrap();
    let ann = book.record(Login::named("ann").unwrap().event_id("e1")).await.unwrap().user.unwrap();
    assert_eq!((ann.user_id, ann.login_times, book.history(2).await.unwrap().len()), (2, 1, 1));
    assert_eq!(book.show(1).await.unwrap_err().kind(), ErrorKind::NoSuchUser);
    assert_eq!(
        book.activity("day".parse().unwrap(), Period::default(), &TimeZone::UTC)
            .await
            .unwrap()
            .logins,
        Some(1)
    );
}

async fn nothing_from_before_an_erasure_comes_back(place: Place) {
    let book = place.book().await;
    let import = async |csv: &'static str| {
        book.import(Source::reader(csv.as_bytes()), Import::default()).await.unwrap().counts
    };
    let log = "name,external_id,at\nann,u1,2024-03-01\nbob,,2024-03-01\n";
    import(log).await;
    book.erase(&[Who::external("u1").unwrap(), who("bob")]).await.unwrap();
    let copy = Place::new(Kind::Sqlite);
    book.copy_to(&copy.open().await, None).await.unwrap();

    assert_eq!(import(log).await.erased, 2);
    assert_eq!(import("user_id,at\n1,2024-03-01\n").await.erased, 1);
    assert_eq!(
        import("name,logins,last_login,created\nann,5,2024-03-01,\nbob,0,,\n").await.erased,
        2
    );
    let with_id = |name, id| login(name, "2024-03-01").with_external_id(id).unwrap();
    for old in [login("ann", "2024-03-01"), with_id("anne", "u1"), with_id("bob", "u2")] {
        for book in [&book, &copy.open().await] {
            assert_eq!(book.record(old.clone()).await.unwrap().dropped, Some(Dropped::Erased));
        }
    }
    assert_eq!(book.census(&[]).await.unwrap().users, 0);

    // Another external id is another person, whose name does not let the erased one back in.
    assert!(book.record(with_id("ann", "u3")).await.unwrap().created);
    assert_eq!(
        book.record(login("ann", "2024-03-02")).await.unwrap().dropped,
        Some(Dropped::Erased)
    );
    book.add(name("bob"), None).await.unwrap();
    let counts = import(log).await;
    assert_eq!((counts.logins, counts.erased), (1, 1));
}

async fn an_interrupted_erasure_finishes_when_run_again(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann-to-erase", "2024-03-01"), login("bob", "2024-03-01")]).await;
    let dying = book.with_progress(|progress| {
        assert_ne!(progress.stage, "sweeping the journal", "dies on purpose")
    });
    tokio::spawn(async move { dying.erase(&[who("ann-to-erase")]).await }).await.unwrap_err();
    // Until its turn has ended, the erasure could still be under way.
    let is_damaged = || !Handle::current().block_on(book.check()).unwrap().ok;
    block_in_place(|| eventually("the check finds the erasure abandoned", is_damaged));

    let again = book.erase(&[who("ann-to-erase")]).await.unwrap();
    assert_eq!((again.erased, again.unknown), (vec![1], Vec::<Who>::new()));
    assert!(!contains(&place.stored_bytes(), "ann-to-erase"));
    assert_eq!(
        book.activity("day".parse().unwrap(), Period::default(), &TimeZone::UTC)
            .await
            .unwrap()
            .logins,
        Some(1)
    );
    assert_sound(&book).await;
}

async fn a_user_who_returns_during_their_erasure_keeps_the_new_login(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01").with_id(7), Login::by_id(7)]).await;
    let soon = Time::from_millis(Time::now().millis() + 60_000).unwrap();
    let returns = Login::named("ann").unwrap().with_id(7).at(soon).event_id("back");
    let (other, login) = (place.open().await, returns.clone());
    let interrupted = book.with_progress(move |progress| {
        if (progress.stage, progress.done) == ("sweeping the journal", 0) {
            let record = || {
                Handle::current().block_on(async {
                    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
                    other.record(login.clone()).await
                })
            };
            block_in_place(record).unwrap();
        }
    });
    interrupted.erase(&[7.into()]).await.unwrap();
    assert_eq!(
        book.top_in(Period::default(), 1, None).await.unwrap().page.users[0].logins,
        Some(1)
    );
    assert!(book.record(returns).await.unwrap().duplicate);
}

async fn pruning_keeps_counts_and_last_logins(place: Place) {
    let book = place.book().await;
    let ago = |span| idle_since(span, Time::now(), &TimeZone::UTC).unwrap();
    let ann =
        book.record(Login::named("ann").unwrap().at(ago("400d"))).await.unwrap().user.unwrap();
    let pruned = book.prune(ago("90d")).await.unwrap();
    assert_eq!((pruned.logins, pruned.histories), (1, 1));
    assert_eq!(book.dormant(ago("90d"), 10, None).await.unwrap().users[0].user, ann);
    assert_eq!(book.history(1).await.unwrap(), []);
    assert_eq!(book.all_logins().await.unwrap().next().await.unwrap(), None);
}

async fn pruning_refuses_a_cut_off_in_the_future(place: Place) {
    let book = place.book().await;
    book.record(Login::named("ann").unwrap()).await.unwrap();
    let soon = Time::from_millis(Time::now().millis() + 3_600_000).unwrap();
    assert_eq!(book.prune(soon).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(book.history(1).await.unwrap().len(), 1);
}
