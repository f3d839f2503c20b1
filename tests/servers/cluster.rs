//! Redis Cluster: spread, resharding, failover, and names under contention.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loginbook::{Book, Edit, ErrorKind, Fate, Layout, Login, Options, Settings};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::load::{Load, rounds};
use crate::support::*;

#[tokio::test]
async fn a_lost_shard_is_not_taken_for_an_empty_one() {
    let (cluster, backup) = (Cluster::start(3, 0), Place::new(Kind::Sqlite));
    let book = Place::on(Kind::Cluster, cluster.url()).book().await;
    let everyone: Vec<_> = (0..100).map(|i| format!("user {i}")).collect();
    record_all(&book, everyone.iter().map(|name| login(name, "2024-01-01"))).await;
    let lacks_meta = |node: &&Redis| node.run::<Vec<String>>(("KEYS", "login:_meta")).is_empty();
    cluster.nodes.iter().find(lacks_meta).unwrap().say("FLUSHALL");

    assert!(book.all_users().await.is_err());
    assert!(book.dormant(time("2025-01-01"), 10, None).await.is_err());
    assert!(book.copy_to(&backup.open().await, None).await.is_err());
    for name in &everyone {
        assert!(!matches!(book.users(&[who(name)]).await.as_deref(), Ok([None])), "{name}");
    }
}

#[tokio::test]
async fn users_spread_evenly_and_a_known_user_needs_one_node() {
    let cluster = Cluster::start(3, 0);
    let book = Book::open(&cluster.url()).await.unwrap();
    let classic = Settings { layout: Some(Layout::Classic), ..Settings::default() };
    assert_eq!(book.init(classic).await.unwrap_err().kind(), ErrorKind::Invalid);
    record_all(&book, (0..6000).map(|i| Login::named(&format!("user {i}")).unwrap())).await;
    assert_eq!(book.settings().await.unwrap().layout, Some(Layout::Packed));
    for node in &cluster.nodes {
        let histograms: Vec<String> = node.run(("KEYS", "login:*histogram"));
        let users: u64 =
            histograms.iter().map(|histogram| node.run::<u64>(("HGET", histogram, "users"))).sum();
        assert!((1800..2200).contains(&users), "{users}");
    }

    assert_eq!(nodes_for_a_login(&cluster, &book, 77).await.len(), 1);
}

/// Records a login, and gives the indexes of the nodes that had work to do for it.
async fn nodes_for_a_login(cluster: &Cluster, book: &Book, id: i64) -> Vec<usize> {
    let calls = |node: &Redis| node.info("cmdstat_evalsha") + &node.info("cmdstat_hget");
    let before: Vec<_> = cluster.nodes.iter().map(calls).collect();
    book.record(Login::by_id(id)).await.unwrap();
    (0..before.len()).filter(|&node| calls(&cluster.nodes[node]) != before[node]).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_shard_holds_up_only_its_own_users() {
    let cluster = Cluster::start(3, 0);
    let book =
        Options::default().timeout(Duration::from_secs(30)).open(&cluster.url()).await.unwrap();
    let ids = || (1..30_000).step_by(1000);
    record_all(&book, ids().map(|id| login(&format!("user {id}"), "2024-01-01").with_id(id))).await;
    let (mut stalled, mut healthy) = (Vec::new(), Vec::new());
    for id in ids() {
        let is_on_first = nodes_for_a_login(&cluster, &book, id).await == [0];
        if is_on_first { &mut stalled } else { &mut healthy }.push(id);
    }

    cluster.nodes[0].say("CLIENT PAUSE 600000 WRITE");
    let mut waiting = JoinSet::new();
    for (&stalled, &healthy) in stalled.iter().zip(&healthy) {
        // Queued together, so that they share a batch.
        let other = book.clone();
        let mut stuck = Box::pin(async move { other.record(Login::by_id(stalled)).await });
        tokio::select! {
            biased;
            _ = &mut stuck => panic!("the node has not stalled"),
            recorded = book.record(Login::by_id(healthy)) => drop(recorded.unwrap()),
        }
        waiting.spawn(stuck);
    }
    assert!(waiting.len() > 2, "too few to fill the lanes");
    assert!(waiting.try_join_next().is_none());
    cluster.nodes[0].say("CLIENT UNPAUSE");
    for recorded in waiting.join_all().await {
        assert_eq!(recorded.unwrap().user.unwrap().login_times, 3);
    }
}

#[tokio::test]
async fn a_script_that_fails_after_it_has_written_is_uncertain() {
    let place = Place::new(Kind::Cluster);
    let book = place.book().await;
    book.record(login("ann", "2024-01-01")).await.unwrap();
    // A rename ends by raising its shard's epoch, which cannot rise from here.
    for node in place.nodes() {
        for state in node.run::<Vec<String>>(("KEYS", format!("{}:*state", place.table))) {
            node.run::<()>(("HSET", state, "epoch", i64::MAX));
        }
    }
    let renamed = book.set(1, Edit { name: Some(name("anne")), ..Edit::default() }).await;
    assert_eq!(renamed.unwrap_err().fate(), Fate::Uncertain);
    assert_eq!(book.show(1).await.unwrap().user.name, name("anne"));
}

#[tokio::test]
async fn the_documented_acl_is_enough() {
    crate::access::works_fully(&Cluster::start(3, 0).nodes, Kind::Cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_hold_through_every_fault() {
    let mut cluster = Cluster::start(3, 3);
    let load = Load::start(&Place::on(Kind::Cluster, cluster.url())).await;
    for round in 0..rounds() {
        // A node joins, takes half of a primary's slots, gives them back and leaves.
        cluster.join(Cluster::node());
        cluster.settle();
        let (newcomer, giver) = (
            &cluster.nodes[6],
            cluster.nodes.iter().filter(|node| node.is_primary()).nth(round % 3).unwrap(),
        );
        let slots: Vec<_> = Cluster::used_slots(giver).into_iter().step_by(2).collect();
        slots.iter().for_each(|&slot| cluster.move_slot(slot, giver, newcomer));
        load.flows().await;
        slots.iter().for_each(|&slot| cluster.move_slot(slot, newcomer, giver));
        cluster.remove_last();
        load.flows().await;

        for fault in ["SCRIPT FLUSH", "CLIENT KILL TYPE normal"].repeat(3) {
            cluster.nodes.iter().for_each(|node| {
                _ = node.try_run::<redis::Value>(fault.split(' ').collect::<Vec<_>>())
            });
            load.flows().await;
        }

        let victim = cluster.nodes.iter().find(|node| node.is_primary()).unwrap();
        victim.say("CONFIG SET maxmemory 1");
        load.is_refused().await;
        victim.say("CONFIG SET maxmemory 0");
        load.flows().await;

        victim.kill();
        eventually("a replica takes over", || {
            cluster.nodes.iter().filter(|node| node.is_primary()).count() == 3
        });
        load.flows().await;
        victim.restart();
        eventually("the old primary is a replica", || {
            cluster.nodes.iter().filter(|node| node.is_primary() && node.has_replica()).count() == 3
        });
        cluster.settle();
        // Writers look for replicas once a second.
        tokio::time::sleep(Duration::from_millis(1100)).await;
    }
    load.finish().await;
}

/// Each client lives on a runtime of its own, which is dropped at a random wait: to the servers,
/// a death between any two steps.
#[tokio::test(flavor = "multi_thread")]
async fn names_stay_unique_and_ids_fresh_whenever_a_client_dies() {
    let place = Place::new(Kind::Cluster);
    let book = place.book().await;
    let created = Arc::new(Mutex::new(HashSet::new()));
    let mut lives = JoinSet::new();
    for seed in 0..4 {
        let (options, store, created) =
            (Options::default().table(&place.table), place.store.clone(), created.clone());
        lives.spawn_blocking(move || {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..40 * rounds() {
                let (death, waits_left) =
                    (Arc::new(Notify::new()), AtomicI64::new(random.i64(3..80)));
                let knell = death.clone();
                let mut runtime = tokio::runtime::Builder::new_current_thread();
                runtime.enable_all().on_thread_park(move || {
                    if waits_left.fetch_sub(1, Relaxed) == 0 {
                        knell.notify_one();
                    }
                });
                runtime.build().unwrap().block_on(async {
                    let book = options.clone().open(&store).await.unwrap();
                    tokio::select! {
                        () = churn(&book, &mut random, &created) => {}
                        () = death.notified() => {}
                    }
                });
            }
        });
    }
    lives.join_all().await;

    for user in 0..5 {
        book.record(Login::named(&format!("user {user}")).unwrap()).await.unwrap();
    }
    book.erase(&[]).await.unwrap();
    let mut users = book.all_users().await.unwrap().next().await.unwrap().unwrap();
    users.sort_by(|a, b| a.name.cmp(&b.name));
    assert_eq!(
        users.iter().map(|user| user.name.as_str()).collect::<Vec<_>>(),
        ["user 0", "user 1", "user 2", "user 3", "user 4"]
    );
    assert!(created.lock().unwrap().len() > 5);
    assert_sound(&book).await;
}

async fn churn(book: &Book, random: &mut fastrand::Rng, created: &Mutex<HashSet<i64>>) {
    loop {
        let [a, b] = [(); 2].map(|()| name(&format!("user {}", random.u8(..5))));
        match random.u8(..4) {
            0 => _ = book.erase(&[a.into()]).await.unwrap(),
            1 => _ = book.set(a, Edit { name: Some(b), ..Edit::default() }).await,
            _ => {
                let recorded =
                    book.record(Login { name: Some(a), ..Login::default() }).await.unwrap();
                assert!(
                    !recorded.created
                        || created.lock().unwrap().insert(recorded.user.unwrap().user_id),
                    "an id was assigned twice"
                );
            }
        }
    }
}
