//! One node that fails in various ways.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Once};
use std::time::Duration;

use loginbook::{ErrorKind, Fate, Login, Options};

use crate::load::{Load, rounds};
use crate::proxy::Proxy;
use crate::support::*;

const LAYOUTS: [Kind; 2] = [Kind::Classic, Kind::Packed];

#[tokio::test]
async fn a_lost_reply_is_answered_as_it_would_have_been() {
    for kind in LAYOUTS {
        let redis = Redis::start(&[]);
        let proxy = Proxy::start(redis.port).await;
        let book = Place::on(kind, proxy.url.clone()).book().await;
        for (count, previous) in [(1, None), (2, Some(time("2024-03-01")))] {
            proxy.cuts.store(2, SeqCst);
            let recorded = book
                .record(login("ann", &format!("2024-03-0{count}")).event_id(count.to_string()))
                .await
                .unwrap();
            assert_eq!(
                (
                    recorded.user.unwrap().login_times,
                    recorded.previous_login_time,
                    recorded.duplicate
                ),
                (count, previous, false)
            );
            assert_eq!(proxy.cuts.load(SeqCst), 0);
        }

        proxy.cuts.store(i64::MAX, SeqCst);
        let impatient =
            Options::default().timeout(Duration::from_secs(1)).open(&proxy.url).await.unwrap();
        assert_eq!(impatient.record(Login::by_id(1)).await.unwrap_err().fate(), Fate::Uncertain);
        assert_eq!(book.show(1).await.unwrap().user.login_times, 3);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_hold_through_cut_connections_and_a_flushed_script_cache() {
    for kind in LAYOUTS {
        let redis = Redis::start(&[]);
        let proxy = Proxy::start(redis.port).await;
        proxy.cuts.store(10, SeqCst);
        let load = Load::start(&Place::on(kind, proxy.url.clone())).await;
        for _ in 0..3 * rounds() {
            proxy.cuts.store(10, SeqCst);
            redis.say("SCRIPT FLUSH");
            load.flows().await;
        }
        load.finish().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_hold_through_a_restart_from_the_append_only_file() {
    for kind in LAYOUTS {
        let redis = Redis::start(&["appendfsync always"]);
        let load = Load::start(&Place::on(kind, redis.url())).await;
        for _ in 0..rounds() {
            redis.restart();
            load.flows().await;
        }
        load.finish().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_hold_when_memory_fills_and_erasure_still_works() {
    for kind in LAYOUTS {
        let redis = Redis::start(&[]);
        let place = Place::on(kind, redis.url());
        let (load, book) = (Load::start(&place).await, place.book().await);
        for _ in 0..rounds() {
            book.record(login("leaver", "2020-01-01")).await.unwrap();
            redis.run::<()>((
                "CONFIG",
                "SET",
                "maxmemory",
                redis.info("used_memory").parse::<u64>().unwrap() + 100_000,
            ));
            load.is_refused().await;
            redis.say("CONFIG SET maxmemory 1");
            assert!(book.writable().await.unwrap_err().to_string().contains("maxmemory"));
            assert_eq!(book.erase(&[who("leaver")]).await.unwrap().erased.len(), 1);
            book.prune(time("2021-01-01")).await.unwrap();
            redis.say("CONFIG SET maxmemory 0");
        }
        load.finish().await;
    }
}

#[tokio::test]
async fn a_store_that_is_down_gives_an_error_and_service_resumes_with_it() {
    let redis = Redis::start(&[]);
    let book = Place::on(Kind::Packed, redis.url()).book().await;
    let ann = Login::named("ann").unwrap();
    redis.kill();
    assert_eq!(book.top(1, None).await.unwrap_err().kind(), ErrorKind::Unavailable);
    let error = book.record(ann.clone()).await.unwrap_err();
    assert_eq!((error.kind(), error.fate()), (ErrorKind::Unavailable, Fate::NotRecorded));

    redis.restart();
    assert!(book.record(ann).await.unwrap().created);
}

#[tokio::test]
async fn a_store_that_hangs_meets_the_deadline() {
    let redis = Redis::start(&[]);
    let book = Options::default().timeout(Duration::from_secs(1)).open(&redis.url()).await.unwrap();
    book.record(login("ann", "2024-01-01")).await.unwrap();
    redis.say("CLIENT PAUSE 600000 ALL");
    assert_eq!(book.record(Login::by_id(1)).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(book.recent(1, None).await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_login_waits_for_a_replica_unless_told_not_to() {
    let primary = Redis::start(&[]);
    let replica = Redis::start(&[&format!("replicaof 127.0.0.1 {}", primary.port)]);
    eventually("the replica is in step", || primary.has_replica());
    let book = Options::default().open(&primary.url()).await.unwrap();
    book.record(Login::named("ann").unwrap()).await.unwrap();
    assert_eq!(replica.run::<u64>(("GET", "login:1:login_times")), 1);

    replica.say("CLIENT PAUSE 600000 ALL");
    assert_eq!(book.record(Login::by_id(1)).await.unwrap_err().fate(), Fate::Uncertain);
    let hasty = Options::default().open(&format!("{}?wait=off", primary.url())).await.unwrap();
    assert_eq!(hasty.record(Login::by_id(1)).await.unwrap().user.unwrap().login_times, 3);
}

/// Makes everything that has arrived so many hours older.
fn let_hours_pass(place: &Place, redis: &Redis, hours: i64) {
    let millis = hours * 3_600_000;
    if place.kind == Kind::Sqlite {
        let file = rusqlite::Connection::open(&place.store).unwrap();
        file.execute("update _login_arrivals set arrived = arrived - ?", [millis]).unwrap();
        return;
    }
    redis.run::<()>(("HINCRBY", "login:_state", "events_since", -millis));
    for writer in redis.run::<Vec<String>>(("ZRANGE", "login:_writers", 0, -1)) {
        redis.run::<()>(("ZINCRBY", "login:_writers", -millis, writer));
    }
}

#[tokio::test]
async fn an_event_id_is_known_for_a_day_and_then_by_its_time() {
    for kind in [Kind::Sqlite, Kind::Classic, Kind::Packed] {
        let redis = Redis::start(&[]);
        let place =
            if kind == Kind::Sqlite { Place::new(kind) } else { Place::on(kind, redis.url()) };
        let is_duplicate = async |at: &str| {
            place.book().await.record(login("ann", at).event_id("e1")).await.unwrap().duplicate
        };
        assert!(!is_duplicate("2024-01-02").await);
        for hours in [24, 2, 26] {
            let_hours_pass(&place, &redis, hours);
            place.open().await.record(login("bob", "2024-01-01")).await.unwrap();
            assert!(hours != 24 || is_duplicate("2024-06-01").await, "{kind:?}");
            assert!(kind == Kind::Sqlite || redis.run::<u64>(("HLEN", "login:_markers")) == 1);
        }
        assert!(is_duplicate("2024-01-02").await && is_duplicate("2024-01-03").await, "{kind:?}");
        assert!(!is_duplicate("2024-01-03 00:00:01").await, "{kind:?}");
    }
}

#[tokio::test]
async fn a_returning_user_takes_one_round_trip_on_a_packed_node() {
    let redis = Redis::start(&[]);
    let place = Place::on(Kind::Packed, redis.url());
    let named = Login::named("ann").unwrap();
    let both = named.clone().with_external_id("u1").unwrap();
    place.book().await.record(both.clone()).await.unwrap();
    let book = place.open().await;
    record_all(&book, [named.clone()]).await;
    record_all(&book, [Login::by_id(1)]).await;
    for login in
        [named, both.event_id("e1"), Login::by_external_id("u1").unwrap().failed(), Login::by_id(1)]
    {
        redis.say("CONFIG RESETSTAT");
        book.record(login).await.unwrap();
        assert!(redis.info("cmdstat_evalsha").starts_with("calls=1,"));
    }
}

#[tokio::test]
async fn a_backup_whose_event_ids_have_expired_can_be_restored() {
    let (file, keys) = (Place::new(Kind::Sqlite), Place::new(Kind::Classic));
    let backup = file.book().await;
    record_all(&backup, (0..600).map(|i| login("ann", "2024-01-01").event_id(i.to_string()))).await;
    rusqlite::Connection::open(&file.store)
        .unwrap()
        .execute_batch("update _login_arrivals set arrived = 1")
        .unwrap();
    assert_eq!(backup.copy_to(&keys.open().await, None).await.unwrap().logins, 600);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_misses_nobody_when_another_process_takes_over() {
    let (redis, file) = (Arc::new(Redis::start(&[])), Place::new(Kind::Sqlite));
    let book = Place::on(Kind::Classic, redis.url()).book().await;
    record_all(&book, (0..20_000).map(|i| login(&format!("user {i}"), "2024-01-01"))).await;
    // Like a replica that takes over, the new process orders its hash tables differently.
    let restarted = Arc::new(Once::new());
    let (server, restart) = (redis.clone(), restarted.clone());
    let interrupted = book.with_progress(move |progress| {
        if progress.stage == "scanning users" && progress.done > 0 {
            restart.call_once(|| server.restart());
        }
    });
    assert_eq!(interrupted.copy_to(&file.open().await, None).await.unwrap().users, 20_000);
    assert!(restarted.is_completed());
}
