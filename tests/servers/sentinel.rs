//! A Sentinel group: a primary, a replica and three sentinels.

use loginbook::{Book, Login};

use crate::load::{Load, rounds};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_primary_is_followed_through_failover() {
    let secured = ["requirepass data", "masterauth data"];
    let first = Redis::start(&secured);
    let second =
        Redis::start(&[secured[0], secured[1], &format!("replicaof 127.0.0.1 {}", first.port)]);
    eventually("the replica is in step", || first.has_replica());
    let watch = format!("sentinel monitor logins 127.0.0.1 {} 2", first.port);
    let settings = [
        "sentinel auth-pass logins data",
        "sentinel down-after-milliseconds logins 1500",
        "sentinel failover-timeout logins 3000",
    ];
    let sentinels = [(); 3]
        .map(|()| Redis::sentinel(&[&["requirepass watch", &watch][..], &settings].concat()));
    let are_ready = || {
        sentinels.iter().all(|sentinel| {
            let replicas =
                format!("{:?}", sentinel.run::<redis::Value>(("SENTINEL", "REPLICAS", "logins")));
            sentinel.info("master0").contains("status=ok")
                && sentinel.info("master0").ends_with("slaves=1,sentinels=3")
                && replicas.contains("\"ok\"")
                && !replicas.contains("s_down")
        })
    };
    eventually("the sentinels know the group", are_ready);

    // The first address is that of a sentinel that is down.
    let hosts = [free_port(), sentinels[0].port, sentinels[1].port]
        .map(|port| format!("127.0.0.1:{port}"))
        .join(",");
    let load = Load::start(&Place::on(
        Kind::Classic,
        format!("redis+sentinel://:data@{hosts}/logins/2?sentinel_password=watch"),
    ))
    .await;
    let (mut primary, mut replica) = (&first, &second);
    for round in 0..rounds() {
        primary.kill();
        eventually("the replica takes over", || replica.is_primary());
        load.flows().await;
        if round + 1 < rounds() {
            primary.restart();
            eventually("the old primary is a replica", || replica.has_replica() && are_ready());
            tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
        }
        (primary, replica) = (replica, primary);
    }
    load.finish().await;
    assert_ne!(primary.info("db2"), "");

    let unknown = Book::open(&format!(
        "redis+sentinel://127.0.0.1:{}/other?sentinel_password=watch",
        sentinels[0].port
    ))
    .await
    .unwrap_err();
    assert!(unknown.to_string().contains("no such service"), "{unknown}");
}

#[tokio::test]
async fn sentinels_and_primary_can_use_tls() {
    let (directory, primary_port, sentinel_port) =
        (tempfile::tempdir().unwrap(), free_port(), free_port());
    let (certificate, configuration) = crate::access::tls(directory.path(), primary_port);
    let primary = Redis::start(&[&configuration]);
    let watch = format!("sentinel monitor logins 127.0.0.1 {primary_port} 1");
    let _sentinel = Redis::sentinel(&[
        &crate::access::tls(directory.path(), sentinel_port).1,
        "tls-replication yes",
        &watch,
    ]);
    let book =
        Book::open(&format!("rediss+sentinel://127.0.0.1:{sentinel_port}/logins?ca={certificate}"))
            .await
            .unwrap();
    book.record(Login::named("ann").unwrap()).await.unwrap();
    assert_eq!(primary.run::<u64>(("GET", "login:1:login_times")), 1);
}
