//! `recent`, `top` and `dormant`.

use std::cmp::Reverse;

use loginbook::{Book, Edit, ErrorKind, Login, Time, TimeZone, User, Who, idle_since};

use crate::support::*;

each_store!(
    recent_lists_different_users,
    equal_counts_share_a_rank,
    a_login_between_pages_repeats_nobody,
    the_dormant_are_the_idle_and_the_never_seen,
    lists_are_exact_far_past_their_leaders,
    a_first_page_is_never_stale,
);

async fn recent_lists_different_users(place: Place) {
    let book = place.book().await;
    let logins = ["cy", "bob", "ann", "ann", "ann"].into_iter().zip(1..);
    for (name, day) in logins {
        book.record(login(name, &format!("2024-03-0{day}"))).await.unwrap();
    }
    book.add(name("never"), None).await.unwrap();
    let page = book.recent(3, None).await.unwrap();
    assert_eq!((names(&page), page.next), (vec!["ann", "bob", "cy"], None));
}

async fn equal_counts_share_a_rank(place: Place) {
    let book = place.book().await;
    for (id, count) in [(1, 9), (2, 5), (10, 5), (3, 4), (4, 0)] {
        book.add(name(&format!("user {id}")), Some(id)).await.unwrap();
        book.set(id, Edit { login_times: Some(count), ..Edit::default() }).await.unwrap();
    }
    let first = book.top(2, None).await.unwrap();
    let second = book.top(2, first.next).await.unwrap();
    let ranked: Vec<_> = first
        .users
        .iter()
        .chain(&second.users)
        .map(|listed| (listed.user.user_id, listed.rank.unwrap()))
        .collect();
    assert_eq!((ranked, second.next), (vec![(1, 1), (2, 2), (10, 2), (3, 4)], None));
    assert_eq!(
        (book.show(10).await.unwrap().rank, book.show(4).await.unwrap().rank),
        (Some(2), None)
    );
    assert_eq!(book.recent(2, first.next).await.unwrap_err().kind(), ErrorKind::Invalid);
}

async fn a_login_between_pages_repeats_nobody(place: Place) {
    let book = place.book().await;
    record_all(
        &book,
        ["a", "b", "c", "d"]
            .into_iter()
            .zip(1..)
            .map(|(name, day)| login(name, &format!("2024-03-0{day}"))),
    )
    .await;
    let first = book.recent(2, None).await.unwrap();
    record_all(&book, [login("e", "2024-03-05"), login("c", "2024-03-06")]).await;
    assert_eq!(
        (names(&first), names(&book.recent(2, first.next).await.unwrap())),
        (vec!["d", "c"], vec!["b", "a"])
    );
}

async fn the_dormant_are_the_idle_and_the_never_seen(place: Place) {
    let book = place.book().await;
    record_all(
        &book,
        [("ann", "2024-01-01"), ("bob", "2024-05-31"), ("cy", "2024-01-15"), ("di", "2024-05-30")]
            .map(|(name, at)| login(name, at)),
    )
    .await;
    // A first login gives a user their creation time; this takes the login back.
    for never in ["cy", "di"] {
        book.set(
            who(never),
            Edit { login_times: Some(0), last_login_time: Some(None), ..Edit::default() },
        )
        .await
        .unwrap();
    }
    let cut_off = idle_since("90d", time("2024-06-01"), &TimeZone::UTC).unwrap();
    assert_eq!(names(&book.dormant(cut_off, 10, None).await.unwrap()), ["cy", "ann"]);
    assert_eq!(idle_since("6m", cut_off, &TimeZone::UTC).unwrap_err().kind(), ErrorKind::Invalid);
}

/// More users than the packed layout keeps in order, most of them tied.
async fn lists_are_exact_far_past_their_leaders(place: Place) {
    let book = place.book().await;
    let at = |id: i64| Time::from_millis(1_700_000_000_000 + id * 7919 % 5000 * 1000).unwrap();
    record_all(
        &book,
        (1..=13_000).map(|id| Login::named(&format!("user {id}")).unwrap().with_id(id).at(at(id))),
    )
    .await;
    record_all(
        &book,
        (1..=13_000).filter(|id| id % 7 == 0).map(|id| Login::by_id(id).at(at(id + 1))),
    )
    .await;
    let by_recency = compare_lists(&book).await;

    let leaders: Vec<_> = by_recency[..3000].iter().map(|user| Who::Id(user.user_id)).collect();
    book.erase(&leaders).await.unwrap();
    for listed in book.top(20, None).await.unwrap().users {
        let edit = Edit {
            login_times: Some(1),
            last_login_time: Some(Some(time("2001-01-01"))),
            ..Edit::default()
        };
        book.set(listed.user.user_id, edit).await.unwrap();
    }
    compare_lists(&book).await;
    assert_sound(&book).await;
}

/// Holds every page of every list against all users, sorted here. Gives them by recency.
async fn compare_lists(book: &Book) -> Vec<User> {
    let (mut users, mut all) = (Vec::new(), book.all_users().await.unwrap());
    while let Some(some) = all.next().await.unwrap() {
        users.extend(some);
    }
    let (mut top, mut after) = (Vec::new(), None);
    while top.is_empty() || after.is_some() {
        let page = book.top(if top.is_empty() { 10 } else { 3500 }, after).await.unwrap();
        after = page.next;
        top.extend(
            page.users.into_iter().map(|listed| (listed.user.user_id, listed.rank.unwrap())),
        );
    }
    users.sort_by_cached_key(|user| Reverse((user.login_times, user.user_id.to_string())));
    let rank = |user: &User| {
        1 + users.partition_point(|other| other.login_times > user.login_times) as u64
    };
    assert_eq!(top, users.iter().map(|user| (user.user_id, rank(user))).collect::<Vec<_>>());
    assert_eq!(book.show(top[top.len() - 1].0).await.unwrap().rank, Some(top[top.len() - 1].1));

    let (mut recent, mut after) = (Vec::new(), None);
    while recent.is_empty() || after.is_some() {
        let page = book.recent(if recent.is_empty() { 10 } else { 3500 }, after).await.unwrap();
        after = page.next;
        recent.extend(ids(&page));
    }
    users.sort_by_cached_key(|user| Reverse((user.last_login_time, user.user_id.to_string())));
    assert_eq!(recent, users.iter().map(|user| user.user_id).collect::<Vec<_>>());

    let mut dormant = book.all_dormant(Time::now());
    while let Some(some) = dormant.next().await.unwrap() {
        some.iter().for_each(|user| assert_eq!(Some(user.user_id), recent.pop()));
    }
    assert!(recent.is_empty());
    users
}

async fn a_first_page_is_never_stale(place: Place) {
    let (book, mut tasks) = (place.book().await, tokio::task::JoinSet::new());
    for _ in 0..16 {
        let book = book.clone();
        tasks.spawn(async move {
            for _ in 0..15 {
                let recorded =
                    book.record(Login::named("ann").unwrap()).await.unwrap().user.unwrap();
                assert!(
                    book.top(10, None).await.unwrap().users[0].user.login_times
                        >= recorded.login_times
                );
            }
        });
    }
    tasks.join_all().await;
}
