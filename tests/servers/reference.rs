//! The reference design, read with the tools that its users have.

use loginbook::{Book, Edit, Login, Time};

use crate::support::*;

pub async fn fill(book: &Book) {
    for (user, count, last) in [
        ("ken thompson", 5, "2011-01-01"),
        ("dennis ritchie", 1, "2011-02-01"),
        ("Joe Armstrong", 2, "2011-03-01"),
    ] {
        book.add(name(user), None).await.unwrap();
        book.set(
            who(user),
            Edit {
                login_times: Some(count),
                last_login_time: Some(Some(time(last))),
                ..Edit::default()
            },
        )
        .await
        .unwrap();
    }
}

#[tokio::test]
async fn the_classic_keys_are_the_reference_keys() {
    let redis = Redis::start(&[]);
    redis.say("SET logins:1:name untouched");
    let book = Book::open(&redis.url()).await.unwrap();
    fill(&book).await;
    let get = |key: &str| redis.run::<String>(("GET", key));
    let lists = || {
        (
            redis.run::<Vec<i64>>(("LRANGE", "login:last_login_times", 0, -1)),
            redis.run::<Vec<i64>>(("ZREVRANGE", "login:login_times", 0, -1)),
        )
    };
    let keys = [
        "login:1:name",
        "login:1:login_times",
        "login:1:last_login_time",
        "login:Joe Armstrong:id",
    ];
    assert_eq!(keys.map(get), ["ken thompson", "5", "2011-01-01 00:00:00", "3"]);
    assert_eq!(lists(), (vec![3, 2, 1], vec![1, 3, 2]));

    for _ in 0..3 {
        book.record(login("dennis ritchie", "2012-02-29T23:59:59.07Z")).await.unwrap();
    }
    book.set(
        2,
        Edit { columns: [("email".into(), "dmr@example.org".into())].into(), ..Edit::default() },
    )
    .await
    .unwrap();
    assert_eq!(
        ["login:2:last_login_time", "login:2:email"].map(get),
        ["2012-02-29 23:59:59.070", "dmr@example.org"]
    );
    assert_eq!(lists(), (vec![2, 3, 1], vec![1, 2, 3]));

    record_all(&book, (0..150).map(|i| Login::named(&format!("user {i}")).unwrap())).await;
    assert_eq!(lists().0, ids(&book.recent(100, None).await.unwrap()));
    assert!(redis.info("db0").contains("expires=0"));
    assert_eq!(
        redis
            .run::<Vec<String>>(("KEYS", "*"))
            .iter()
            .filter(|key| !key.starts_with("login:"))
            .count(),
        1
    );
}

/// The classic scripts have a calendar of their own, since Lua in Redis has none.
#[tokio::test]
async fn the_scripts_calendar_agrees_with_jiff() {
    let place = Place::new(Kind::Classic);
    let book = place.book().await;
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [
        "1970-01-01",
        "1999-12-31T23:59:59.999Z",
        "2000-02-29",
        "2000-03-01",
        "2023-02-28",
        "2023-03-01",
    ]
    .map(time);
    let times: Vec<_> = edges
        .into_iter()
        .chain((0..2000).map(|_| Time::from_millis(random.i64(0..Time::now().millis())).unwrap()))
        .collect();
    record_all(
        &book,
        times.iter().zip(1..).map(|(&at, id)| Login::named(&format!("user {id}")).unwrap().at(at)),
    )
    .await;
    let keys: Vec<_> =
        (1..=times.len()).map(|id| format!("{}:{id}:last_login_time", place.table)).collect();
    let cells: Vec<_> =
        times.iter().map(|at| at.to_string().replace('T', " ").replace('Z', "")).collect();
    assert_eq!(place.nodes()[0].run::<Vec<String>>(("MGET", keys)), cells);
    let users =
        book.users(&(1..=times.len() as i64).map(Into::into).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(
        users.into_iter().map(|user| user.unwrap().last_login_time.unwrap()).collect::<Vec<_>>(),
        times
    );
}

#[tokio::test]
async fn the_reference_queries_run_on_the_file_by_their_indexes() {
    let place = Place::new(Kind::Sqlite);
    fill(&place.book().await).await;
    let file = rusqlite::Connection::open(&place.store).unwrap();
    for (column, first) in [
        ("last_login_time", (3, "Joe Armstrong", 2, "2011-03-01 00:00:00")),
        ("login_times", (1, "ken thompson", 5, "2011-01-01 00:00:00")),
    ] {
        let query = format!("select * from login order by {column} desc limit 1");
        let row: (i64, String, i64, String) =
            file.query_row(&query, [], |row| row.try_into()).unwrap();
        assert_eq!((row.0, row.1.as_str(), row.2, row.3.as_str()), first);
        assert_eq!(file.prepare(&query).unwrap().column_count(), 4);
        let plan: String =
            file.query_row(&format!("explain query plan {query}"), [], |row| row.get(3)).unwrap();
        assert!(plan.contains("USING INDEX"), "{plan}");
    }
}
