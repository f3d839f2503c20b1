//! Questions about periods.

use loginbook::{Book, Login, Period, Time, TimeZone, parse_zone};

use crate::support::*;

each_store!(
    days_are_those_of_the_zone_asked_for,
    days_follow_daylight_saving_and_half_hours,
    what_the_journal_does_not_know_is_null,
    top_of_a_period_counts_only_its_logins,
    the_census_goes_by_last_login,
);

type Figures = (String, Option<u64>, Option<u64>);

async fn activity(
    book: &Book,
    by: &str,
    zone: &str,
    since: Option<&str>,
    before: Option<&str>,
) -> Vec<Figures> {
    let zone = parse_zone(zone).unwrap();
    let [since, before] =
        [since, before].map(|text| text.map(|text| Time::parse(text, &zone).unwrap()));
    let report = book.activity(by.parse().unwrap(), Period { since, before }, &zone).await.unwrap();
    report
        .periods
        .iter()
        .map(|period| (period.start.to_string(), period.active_users, period.logins))
        .collect()
}

fn known(start: &str, users: u64, logins: u64) -> Figures {
    (start.into(), Some(users), Some(logins))
}

async fn days_are_those_of_the_zone_asked_for(place: Place) {
    let book = place.book().await;
    record_all(
        &book,
        [login("ann", "2024-03-01T23:30:00-05:00"), login("bob", "2024-03-02T04:00:00Z")],
    )
    .await;
    assert_eq!(names(&book.recent(2, None).await.unwrap()), ["ann", "bob"]);
    assert_eq!(activity(&book, "day", "UTC", None, None).await, [known("2024-03-02", 2, 2)]);
    assert_eq!(
        activity(&book, "day", "America/New_York", None, None).await,
        [known("2024-03-01", 2, 2)]
    );
    assert_eq!(activity(&book, "week", "UTC", None, None).await, [known("2024-02-26", 2, 2)]);
}

async fn days_follow_daylight_saving_and_half_hours(place: Place) {
    let book = place.book().await;
    // New York's 3 November has 25 hours, and Kolkata's days begin at 18:30 UTC. Given out of order.
    let times = [
        "2024-11-04T05:00:00Z",
        "2024-11-03T04:00:00Z",
        "2024-11-04T04:59:59.999Z",
        "2024-11-03T18:30:00Z",
        "2024-11-03T18:29:59Z",
    ];
    record_all(&book, times.map(|at| login("ann", at))).await;
    assert_eq!(
        activity(&book, "day", "America/New_York", None, None).await,
        [known("2024-11-03", 1, 4), known("2024-11-04", 1, 1)]
    );
    assert_eq!(
        activity(&book, "day", "Asia/Kolkata", None, None).await,
        [known("2024-11-03", 1, 2), known("2024-11-04", 1, 3)]
    );
}

async fn what_the_journal_does_not_know_is_null(place: Place) {
    let book = place.book().await;
    let months =
        async || activity(&book, "month", "UTC", Some("2024-01-01"), Some("2024-04-01")).await;
    let unknown = |start: &str| (start.to_owned(), None, None);
    assert_eq!(months().await, ["2024-01-01", "2024-02-01", "2024-03-01"].map(unknown));
    record_all(&book, [login("ann", "2024-02-10"), login("ann", "2024-03-05").failed()]).await;
    assert_eq!(
        months().await,
        [unknown("2024-01-01"), known("2024-02-01", 1, 1), known("2024-03-01", 0, 0)]
    );
    book.prune(time("2024-03-01")).await.unwrap();
    assert_eq!(
        months().await,
        [unknown("2024-01-01"), unknown("2024-02-01"), known("2024-03-01", 0, 0)]
    );
}

async fn top_of_a_period_counts_only_its_logins(place: Place) {
    let book = place.book().await;
    let logins = [("ann", 1), ("ann", 1), ("ann", 2), ("bob", 2), ("bob", 3), ("cy", 3), ("cy", 4)];
    record_all(&book, logins.map(|(name, day)| login(name, &format!("2024-03-0{day}")))).await;
    let period = Period { since: Some(time("2024-03-02")), before: Some(time("2024-03-04")) };
    let first = book.top_in(period, 2, None).await.unwrap();
    let second = book.top_in(period, 2, first.page.next).await.unwrap();
    let listed = first.page.users.iter().chain(&second.page.users);
    let listed: Vec<_> = listed
        .map(|listed| (listed.user.name.as_str(), listed.rank.unwrap(), listed.logins.unwrap()))
        .collect();
    assert_eq!(
        (listed, first.journal_since),
        (vec![("bob", 1, 2), ("cy", 2, 1), ("ann", 2, 1)], Some(time("2024-03-01")))
    );
}

async fn the_census_goes_by_last_login(place: Place) {
    let book = place.book().await;
    let midnight = Time::parse(&Time::now().to_string()[..10], &TimeZone::UTC).unwrap().millis();
    let days_ago = |days: i64| Time::from_millis(midnight - days * 86_400_000).unwrap();
    let logins = [("ann", 20), ("ann", 0), ("bob", 6), ("cy", 29), ("di", 400)];
    for (name, days) in logins {
        book.record(Login::named(name).unwrap().at(days_ago(days))).await.unwrap();
    }
    book.add(name("never"), None).await.unwrap();
    let census = book.census(&[0, 6, 29].map(days_ago)).await.unwrap();
    assert_eq!((census.users, census.active), (5, vec![1, 2, 3]));
    assert_eq!(
        book.census(&[days_ago(400), Time::from_millis(midnight + 1).unwrap()])
            .await
            .unwrap()
            .active,
        [4, 0]
    );
}
