//! Damage done from outside: it is reported, it fails only what it touches, and a repair mends it.

use loginbook::import::{Import, Source};
use loginbook::{Book, ErrorKind, Fate, Login, Period, TimeZone};

use crate::load::Load;
use crate::reference::fill;
use crate::support::*;

async fn answers(book: &Book) -> impl PartialEq + std::fmt::Debug + use<> {
    (
        book.top(9, None).await.unwrap(),
        book.recent(9, None).await.unwrap(),
        book.show(who("Joe Armstrong")).await.unwrap(),
        book.census(&[]).await.unwrap(),
    )
}

async fn assert_mended(book: &Book, damage: &str, harm: impl FnOnce()) {
    let before = answers(book).await;
    harm();
    assert!(!book.check().await.unwrap().ok, "{damage} went unnoticed");
    let repaired = book.repair(None).await.unwrap();
    assert!(repaired.ok, "{damage}: {repaired:#?}");
    assert_eq!(answers(book).await, before, "{damage}");
    assert_sound(book).await;
}

async fn on_own_server(kind: Kind) -> (Redis, Book) {
    let redis = Redis::start(&[]);
    let book = Place::on(kind, redis.url()).book().await;
    fill(&book).await;
    (redis, book)
}

#[tokio::test]
async fn classic_lists_names_and_ids_are_rebuilt_from_the_rows() {
    let (redis, book) = on_own_server(Kind::Classic).await;
    for damage in [
        "ZADD login:login_times 99 2",
        "ZADD login:login_times 99 77",
        "DEL login:_recent",
        "LPUSH login:last_login_times 1",
        "SET login:login_times oops",
        "SET login:nobody:id 1",
        "SET login:3:last_login_time 2011-3-1",
        "SET login:_user:8 left-behind",
        "HSET login:_meta highest_id 1",
        "DEL login:_state",
    ] {
        assert_mended(&book, damage, || redis.say(damage)).await;
    }
    assert_mended(&book, "a lost name key", || redis.run(("DEL", "login:Joe Armstrong:id"))).await;

    redis.say("SET login:2:login_times 9");
    redis.run::<()>(("SET", "login:3:name", "ken thompson"));
    assert!(book.repair(None).await.unwrap().ok);
    assert_eq!(
        names(&book.top(9, None).await.unwrap()),
        ["dennis ritchie", "ken thompson", "ken thompson (3)"]
    );
}

#[tokio::test]
async fn a_packed_index_is_rebuilt_from_the_rows() {
    let (redis, book) = on_own_server(Kind::Packed).await;
    for damage in [
        "ZADD login:_leaders:top 99 2",
        "ZADD login:_leaders:recent 1 77",
        "DEL login:_leaders:top",
        "HINCRBY login:_histogram 5 1",
        "SET login:_histogram oops",
        "HSET login:_meta highest_id 1",
    ] {
        assert_mended(&book, damage, || redis.say(damage)).await;
    }
    assert_mended(&book, "lost names", || {
        redis.run(("DEL", redis.run::<Vec<String>>(("KEYS", "login:_names:*"))))
    })
    .await;
}

#[tokio::test]
async fn active_rows_outlive_their_buckets_and_a_repair_lists_them_again() {
    let (redis, book) = on_own_server(Kind::Packed).await;
    let everyone = ["ken thompson", "dennis ritchie", "Joe Armstrong"];
    record_all(&book, everyone.map(|name| login(name, "2024-01-01"))).await;
    let buckets: Vec<String> = redis.run(("KEYS", "login:_users:*"));
    assert_eq!(redis.run::<u64>(("HLEN", "login:_active:users")), 3);
    assert_eq!(redis.run::<String>(("OBJECT", "ENCODING", &buckets[0])), "listpack");
    assert_mended(&book, "lost buckets", || redis.run(("DEL", &buckets))).await;

    // What has been lost for good leaves nothing in the way.
    redis.say("HDEL login:_active:users 1");
    assert!(!book.check().await.unwrap().ok);
    assert!(book.repair(None).await.unwrap().ok);
    book.add(name("ken thompson"), Some(1)).await.unwrap();
    assert_sound(&book).await;
}

#[tokio::test]
async fn a_load_does_not_build_on_what_another_user_left() {
    for (kind, lost) in [
        (Kind::Classic, ["login:1:*", "login:annabelle:id", "login:_recent"]),
        (Kind::Packed, ["login:_users:*", "login:_names:*", "login:_histogram"]),
    ] {
        let redis = Redis::start(&[]);
        let book = Place::on(kind, redis.url()).book().await;
        book.record(login("annabelle", "2024-01-01")).await.unwrap();
        for pattern in lost {
            redis.run::<()>(("DEL", redis.run::<Vec<String>>(("KEYS", pattern))));
        }
        let table = Source::reader(&b"id,name,logins\n1,bob,5\n"[..]);
        assert!(book.import(table, Import::default()).await.is_err(), "{kind:?}");
        assert_eq!(book.users(&[who("bob")]).await.unwrap(), [None]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lists_are_rebuilt_while_logins_go_on() {
    for (kind, damage) in [
        (Kind::Classic, "DEL login:login_times login:_recent"),
        (Kind::Packed, "DEL login:_leaders:top login:_histogram"),
    ] {
        let redis = Redis::start(&[]);
        let place = Place::on(kind, redis.url());
        let book = place.book().await;
        record_all(&book, (0..5000).map(|i| login(&format!("idle {i}"), "2024-01-01"))).await;
        let load = Load::start(&place).await;
        redis.say(damage);
        assert!(book.repair(None).await.unwrap().ok);
        load.finish().await;
    }
}

#[tokio::test]
async fn a_key_of_the_wrong_type_fails_its_own_login_and_writes_nothing() {
    for key in [
        "login:2:login_times",
        "login:2:last_login_time",
        "login:_user:2",
        "login:dennis ritchie:id",
        "login:login_times",
        "login:last_login_times",
    ] {
        let (redis, _) = on_own_server(Kind::Classic).await;
        redis.run::<()>(("DEL", key));
        redis.run::<()>(("HSET", key, "a", "b"));
        let book = Book::open(&redis.url()).await.unwrap();
        let before = redis.contents("login:[^_]*");
        let error = book.record(Login::named("dennis ritchie").unwrap()).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains(key), "{error}");
        assert_eq!(redis.contents("login:[^_]*"), before);
        assert!(!book.check().await.unwrap().ok, "{key}");

        let both = book
            .record_many(
                ["dennis ritchie", "ken thompson", "new"]
                    .map(|name| Login::named(name).unwrap())
                    .into(),
            )
            .await
            .unwrap();
        let is_shared = key.matches(':').count() == 1;
        assert_eq!(
            both.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [false, !is_shared, !is_shared],
            "{key}"
        );
    }
}

#[tokio::test]
async fn an_unreadable_row_fails_only_its_own_login_and_its_own_erasure() {
    let (redis, book) = on_own_server(Kind::Classic).await;
    redis.say("SET login:_user:1 x");
    let logins = book.record_many(vec![Login::by_id(2), Login::by_id(1), Login::by_id(3)]).await;
    let fates = logins.unwrap().into_iter().map(|it| it.err().map(|error| error.fate()));
    assert_eq!(Vec::from_iter(fates), [None, Some(Fate::NotRecorded), None]);

    let error = book.erase(&[1.into(), 2.into()]).await.unwrap_err();
    assert!(
        error.fate() == Fate::Uncertain && error.to_string().contains("erased 1 of 2"),
        "{error}"
    );
    let activity = book.activity("month".parse().unwrap(), Period::default(), &TimeZone::UTC).await;
    assert_eq!(activity.unwrap().periods.last().unwrap().logins, Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn logins_during_a_check_do_not_hide_a_damaged_histogram() {
    let (redis, book) = on_own_server(Kind::Packed).await;
    let everyone = || (0..100).map(|i| login(&format!("user {i}"), "2024-01-01"));
    record_all(&book, everyone()).await;
    redis.say("HINCRBY login:_histogram 1 -1");
    redis.say("HINCRBY login:_histogram 50 1");
    let (writer, once) = (book.clone(), std::sync::Once::new());
    let busy = book.with_progress(move |progress| {
        let record = || tokio::runtime::Handle::current().block_on(record_all(&writer, everyone()));
        if progress.stage == "checking users" {
            once.call_once(|| tokio::task::block_in_place(record));
        }
    });
    assert!(!busy.check().await.unwrap().ok);
}

#[tokio::test]
async fn what_plain_sql_did_to_the_file_is_mended() {
    let place = Place::new(Kind::Sqlite);
    let book = place.book().await;
    fill(&book).await;
    book.record(login("deleted by hand", "2010-01-01")).await.unwrap();
    let file = rusqlite::Connection::open(&place.store).unwrap();
    file.execute_batch("delete from login where user_id = 4").unwrap();
    for damage in [
        "select 1",
        r#"drop index "_login:top""#,
        "update login set last_login_time = '2011-3-1', name = ' Joe Armstrong' where user_id = 3",
        "update _login_meta set value = 1 where key = 'highest_id'",
    ] {
        assert_mended(&book, damage, || file.execute_batch(damage).unwrap()).await;
    }

    file.execute_batch("update login set login_times = 'many' where user_id = 2").unwrap();
    let both =
        book.record_many(vec![Login::by_id(1), Login::by_id(2), Login::by_id(3)]).await.unwrap();
    assert_eq!(both.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert!(!book.repair(None).await.unwrap().ok);
}
