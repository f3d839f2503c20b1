//! The journal keeps every attempt whole, once, in whatever order they arrive.

use loginbook::import::{Import, Source};
use loginbook::{
    AttemptFilter, Book, Details, Dropped, Interval, Login, Period, Settings, Time, TimeZone,
};

use crate::property::{HOUR, START};
use crate::support::*;

each_store!(
    every_address_stays_until_its_details_are_pruned,
    a_long_trail_is_paged_in_order_however_it_arrived,
    a_table_without_history_stores_no_details,
    a_late_login_leaves_the_failures_that_followed_it,
    the_order_of_arrival_changes_nothing,
    before_the_cut_off_only_a_later_login_counts,
);

fn hour(hours: i64) -> Time {
    Time::from_millis(START + hours * HOUR).unwrap()
}

fn ann(at: Time) -> Login {
    Login::named("ann").unwrap().at(at)
}

async fn import(book: &Book, csv: String) {
    book.import(Source::reader(std::io::Cursor::new(csv)), Import::default()).await.unwrap();
}

async fn every_address_stays_until_its_details_are_pruned(place: Place) {
    let book = place.book().await;
    let details = |n: i64| Details {
        ip: Some(format!("192.0.2.{n}")),
        agent: Some(if n < 30 { "old-browser" } else { "new-browser" }.into()),
        method: Some("password".into()),
        host: Some("web1".into()),
    };
    let login = |n| Login { details: details(n), ..ann(hour(n)) };
    record_all(&book, (0..60).map(login)).await;
    let activity =
        async || book.activity(Interval::Day, Period::default(), &TimeZone::UTC).await.unwrap();
    let before = activity().await;

    assert_eq!(
        [book.prune_details(hour(30)).await.unwrap(), book.prune_details(hour(30)).await.unwrap()],
        [30, 0]
    );
    let attempts = all_attempts(&book, 1, AttemptFilter::default(), 25).await;
    let expected = (0..60).rev().map(|n| if n < 30 { Details::default() } else { details(n) });
    assert_eq!(Vec::from_iter(attempts.into_iter().map(|it| it.details)), Vec::from_iter(expected));
    assert_eq!(activity().await, before);
    assert!(place.kind == Kind::Sqlite || !contains(&place.stored_bytes(), "old-browser"));

    // The host's digest still tells one login from another, and a late arrival is pruned next time.
    import(&book, format!("name,at,host\nann,{0},web1\nann,{0},web2\n", hour(1))).await;
    assert_eq!(book.show(1).await.unwrap().user.login_times, 61);
    assert_eq!(book.prune_details(hour(30)).await.unwrap(), 1);
}

async fn a_long_trail_is_paged_in_order_however_it_arrived(place: Place) {
    let book = place.book().await;
    let mut random = fastrand::Rng::with_seed(14);
    let attempt = |n: usize| {
        let mut login =
            Login { failed: n > 0 && random.u8(..3) == 0, ..ann(hour(random.i64(0..200))) };
        login.details.ip = Some(n.to_string());
        login
    };
    let mut attempts: Vec<_> = (0..1500).map(attempt).collect();
    record_all(&book, attempts.clone()).await;
    attempts.sort_by_key(|it| it.at);
    attempts.reverse();

    for cut_off in [0, 100, 130] {
        book.prune(hour(cut_off)).await.unwrap();
        let period = Period { since: Some(hour(120)), before: Some(hour(150)) };
        for filter in [AttemptFilter::default(), AttemptFilter { period, failed: Some(true) }] {
            let is_wanted = |it: &&Login| {
                it.at >= Some(hour(cut_off))
                    && (filter.failed.is_none()
                        || it.failed && period.since <= it.at && it.at < period.before)
            };
            let found =
                all_attempts(&book, 1, filter, 37).await.into_iter().map(|it| it.details.ip);
            assert!(
                found.eq(attempts.iter().filter(is_wanted).map(|it| it.details.ip.clone())),
                "{cut_off} {filter:?}"
            );
        }
    }
}

async fn a_table_without_history_stores_no_details(place: Place) {
    let book = place.book_with(Settings { history: 0, ..Settings::default() }).await;
    let text = || Some("private".to_owned());
    let login = Login {
        details: Details { ip: text(), agent: text(), method: text(), host: text() },
        ..ann(hour(0))
    };
    record_all(&book, [login.clone()]).await;
    record_all(&book, [login]).await;
    assert_eq!(all_attempts(&book, 1, AttemptFilter::default(), 10).await.len(), 2);
    assert!(!contains(&place.stored_bytes(), "private"));
}

async fn a_late_login_leaves_the_failures_that_followed_it(place: Place) {
    let book = place.book().await;
    let days_ago = |days: i64| ann(hour(-24 * days));
    book.record(days_ago(10)).await.unwrap();
    record_all(&book, [5, 4, 3, 1].map(|days| days_ago(days).failed())).await;
    record_all(&book, [days_ago(2), days_ago(40)]).await;
    book.prune(hour(0)).await.unwrap();
    let user = book.show(1).await.unwrap().user;
    assert_eq!((user.failed_attempts, user.created_time), (1, days_ago(40).at));
}

/// A table says that a user has 5 logins, the last in hour 10. The journal learns of three of those.
async fn the_order_of_arrival_changes_nothing(place: Place) {
    let book = place.book().await;
    let mut random = fastrand::Rng::with_seed(14);
    let attempts = [
        (2, false),
        (4, false),
        (9, true),
        (10, false),
        (11, true),
        (12, false),
        (13, true),
        (14, true),
    ];
    for user in (0..12).map(|n| format!("user {n}")) {
        let mut arrivals: Vec<_> = attempts.map(Some).into_iter().chain([None]).collect();
        random.shuffle(&mut arrivals);
        // A failed attempt on somebody who does not exist yet is not stored.
        let first = arrivals.iter().position(|it| it.is_none_or(|(_, failed)| !failed)).unwrap();
        arrivals.swap(0, first);
        for &arrival in &arrivals {
            match arrival {
                None => {
                    import(
                        &book,
                        format!(
                            "name,logins,last_login,created\n{user},5,{},{}",
                            hour(10),
                            hour(3)
                        ),
                    )
                    .await
                }
                Some((at, failed)) if random.bool() => {
                    import(&book, format!("name,at,failed\n{user},{},{failed}", hour(at))).await
                }
                Some((at, failed)) => {
                    record_all(&book, [Login { failed, name: Some(name(&user)), ..ann(hour(at)) }])
                        .await
                }
            }
        }
        let it = book.show(who(&user)).await.unwrap().user;
        let cells = (it.login_times, it.last_login_time, it.failed_attempts, it.created_time);
        assert_eq!(cells, (6, Some(hour(12)), 2, Some(hour(2))), "{arrivals:?}");
    }
}

async fn before_the_cut_off_only_a_later_login_counts(place: Place) {
    let book = place.book().await;
    book.record(ann(hour(5))).await.unwrap();
    book.prune(hour(10)).await.unwrap();
    for (at, dropped, count) in
        [(5, Some(Dropped::Pruned), 1), (6, None, 2), (6, Some(Dropped::Pruned), 2)]
    {
        let recorded = book.record(ann(hour(at))).await.unwrap();
        assert_eq!((recorded.dropped, recorded.user.unwrap().login_times), (dropped, count));
    }
}
