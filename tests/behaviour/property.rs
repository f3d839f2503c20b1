//! Random histories of writes, after which every store must answer as the model does.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose a longer or another run.

use loginbook::{
    AttemptFilter, Book, Cursor, Details, Edit, ExternalId, Ids, Listed, Login, Name, Names, Page,
    Period, Result, Settings, Time, User, Who,
};
use proptest::collection::{btree_map, vec};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{option, prelude::*, sample::select};

use crate::model::Model;
use crate::support::*;

each_store!(answers_as_the_model_does);

pub const HOUR: i64 = 3_600_000;

/// 2024-02-27T00:00:00Z, so that histories cross a leap day and the end of a month.
pub const START: i64 = 1_708_992_000_000;

/// Stands for a moment that is still ahead when the history ends, and so is later than every erasure.
const SOON: i64 = START + 1000 * HOUR;

#[derive(Clone, Debug)]
enum Step {
    Record(Vec<Login>),
    /// The same login many times, an hour apart, which fills the pages of a trail on Redis.
    Repeat(Login, i64),
    Add(Name, Option<i64>, Option<ExternalId>),
    Set(Who, Edit),
    Erase(Vec<Who>),
    Prune(Time),
    PruneDetails(Time),
    Copy,
    Ask(usize, Time),
}

fn any_name() -> impl Strategy<Value = Name> {
    select(&["ann", "Ann", "bob", "cy", "di", "1", "a:b", "zoë", "ZOË"][..]).prop_map(name)
}

fn any_id() -> impl Strategy<Value = i64> {
    select(&[1, 2, 3, 4, 10, 0, -5, 700, 9_007_199_254_740_993][..])
}

/// Some are also names, and some are also ids.
fn any_external_id() -> impl Strategy<Value = ExternalId> {
    select(&["u1", "U1", "x:id", "ann", "1", "700"][..]).prop_map(|id| id.parse().unwrap())
}

fn any_who() -> impl Strategy<Value = Who> {
    prop_oneof![
        any_name().prop_map(Who::Name),
        any_id().prop_map(Who::Id),
        any_external_id().prop_map(Who::ExternalId)
    ]
}

/// Few enough that times often tie.
fn any_time() -> impl Strategy<Value = Time> {
    (0..16i64, select(&[0, 0, 0, 70][..]))
        .prop_map(|(step, millis)| Time::from_millis(START + step * 9 * HOUR + millis).unwrap())
}

/// The same for the logins of one call, as a rule, since on Redis only such calls take the short way.
#[derive(Clone, Copy, Debug)]
struct Gives {
    name: bool,
    id: bool,
    external_id: bool,
}

fn any_gives() -> impl Strategy<Value = Gives> {
    let (yes, no) = (true, false);
    let ways = [
        (yes, no, no),
        (yes, no, no),
        (no, yes, no),
        (yes, yes, no),
        (no, no, yes),
        (yes, no, yes),
        (yes, no, yes),
        (yes, yes, yes),
        (no, yes, yes),
    ];
    select(ways.to_vec()).prop_map(|(name, id, external_id)| Gives { name, id, external_id })
}

fn login_that(gives: Gives) -> impl Strategy<Value = Login> {
    let text = || option::weighted(0.3, "[ab]");
    let ip = option::weighted(
        0.5,
        select(&["192.0.2.1", "2001:db8::1", "2001:DB8::1", "x"][..]).prop_map(String::from),
    );
    let details = (ip, text(), text()).prop_map(|(ip, agent, host)| Details {
        ip,
        agent,
        host,
        method: None,
    });
    let columns = prop_oneof![9 => Just(Default::default()), 1 => btree_map("[xy]", "[pq]?", 1..3)];
    let at = prop_oneof![
        any_time(),
        (0..8i64).prop_map(|millis| Time::from_millis(SOON + millis).unwrap())
    ];
    let event_id = option::weighted(0.4, "[a-e]");
    (
        any_name(),
        any_id(),
        any_external_id(),
        at,
        event_id,
        prop::bool::weighted(0.3),
        details,
        columns,
    )
        .prop_map(move |(name, id, external_id, at, event_id, failed, details, columns)| {
            Login {
                name: gives.name.then_some(name),
                user_id: gives.id.then_some(id),
                external_id: gives.external_id.then_some(external_id),
                at: Some(at),
                event_id,
                failed,
                details,
                columns,
            }
        })
}

fn any_login() -> impl Strategy<Value = Login> {
    any_gives().prop_flat_map(login_that)
}

fn any_step() -> impl Strategy<Value = Step> {
    let edit = (
        option::of(any_name()),
        option::weighted(0.3, option::weighted(0.7, any_external_id())),
        option::of(0..4u64),
        option::of(option::weighted(0.8, any_time())),
        btree_map("[xy]", "[pq]?", 0..2),
    );
    let edit = edit.prop_map(|(name, external_id, login_times, last_login_time, columns)| Edit {
        name,
        external_id,
        login_times,
        last_login_time,
        columns,
    });
    prop_oneof![
        6 => vec(any_login(), 1..8).prop_map(Step::Record),
        20 => any_gives().prop_flat_map(|gives| vec(login_that(gives), 1..8)).prop_map(Step::Record),
        2 => (any_login(), 10..50i64).prop_map(|(login, times)| Step::Repeat(login, times)),
        3 => (any_name(), option::of(any_id()), option::of(any_external_id()))
            .prop_map(|(name, id, external_id)| Step::Add(name, id, external_id)),
        8 => (any_who(), edit).prop_map(|(who, edit)| Step::Set(who, edit)),
        3 => vec(any_who(), 1..3).prop_map(Step::Erase),
        1 => any_time().prop_map(Step::Prune),
        1 => any_time().prop_map(Step::PruneDetails),
        1 => Just(Step::Copy),
        3 => (1..4usize, any_time()).prop_map(|(n, at)| Step::Ask(n, at)),
    ]
}

async fn answers_as_the_model_does(place: Place) {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 48;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(2011);
    }
    let settings = (
        select(&[Ids::Assigned, Ids::Given][..]),
        select(&[Names::Exact, Names::IgnoreCase][..]),
        0..4u8,
    );
    let settings = settings.prop_map(|(ids, names, history)| Settings {
        ids,
        names,
        history,
        ..Settings::default()
    });
    let runtime = tokio::runtime::Handle::current();
    let outcome = tokio::task::block_in_place(|| {
        TestRunner::new(config).run(&(settings, vec(any_step(), 10..50)), |(settings, steps)| {
            runtime.block_on(play(place.kind, settings, steps));
            Ok(())
        })
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

async fn play(kind: Kind, settings: Settings, steps: Vec<Step>) {
    let mut places = vec![Place::new(kind)];
    let (mut book, mut model) = (places[0].book_with(settings).await, Model::new(settings));
    let soon = Time::now().millis() + 55_000;
    let shifted = |login: &Login, hours: i64| {
        let millis = login.at.unwrap().millis();
        let millis = if millis < SOON { millis } else { millis - SOON + soon };
        login.clone().at(Time::from_millis(millis - hours * HOUR).unwrap())
    };
    for step in steps {
        match step {
            Step::Record(logins) => {
                record(&book, &mut model, logins.iter().map(|it| shifted(it, 0)).collect()).await
            }
            Step::Repeat(login, times) => {
                let login = Login { event_id: None, ..login };
                record(
                    &book,
                    &mut model,
                    (0..times).rev().map(|hours| shifted(&login, hours)).collect(),
                )
                .await
            }
            Step::Add(name, id, external_id) => {
                let added = book.add_with_external_id(name.clone(), id, external_id.clone()).await;
                let at = added.as_ref().ok().and_then(|user| user.created_time);
                assert_eq!(
                    added.map_err(|error| error.kind()),
                    model.add(&name, id, external_id.as_ref(), at)
                );
            }
            Step::Set(who, edit) => assert_eq!(
                book.set(who.clone(), edit.clone()).await.map_err(|error| error.kind()),
                model.set(&who, &edit)
            ),
            Step::Erase(who) => {
                assert_eq!(book.erase(&who).await.unwrap().erased, model.erase(&who))
            }
            Step::Prune(before) => {
                model.prune(before);
                assert_eq!(book.prune(before).await.unwrap().journal_since, model.journal_since());
            }
            Step::PruneDetails(before) => {
                assert_eq!(book.prune_details(before).await.unwrap(), model.prune_details(before))
            }
            Step::Copy => {
                let target = Place::new(kind);
                let copy = target.book_with(settings).await;
                book.copy_to(&copy, None).await.unwrap();
                book = copy;
                places.push(target);
            }
            Step::Ask(n, at) => compare(&book, &model, n, at).await,
        }
    }
    compare(&book, &model, 3, Time::from_millis(START + 70 * HOUR).unwrap()).await;
    assert_sound(&book).await;
}

async fn record(book: &Book, model: &mut Model, logins: Vec<Login>) {
    for (login, recorded) in logins.iter().zip(book.record_many(logins.clone()).await.unwrap()) {
        assert_eq!(recorded.map_err(|error| error.kind()), model.record(login), "{login:?}");
    }
}

async fn all_pages(page: impl AsyncFn(Option<Cursor>) -> Result<Page>) -> Vec<Listed> {
    let mut last = page(None).await.unwrap();
    let mut users = last.users;
    while last.next.is_some() {
        last = page(last.next).await.unwrap();
        users.extend(last.users);
    }
    users
}

pub async fn compare(book: &Book, model: &Model, n: usize, at: Time) {
    let plain = |users: Vec<User>| {
        users.into_iter().map(|user| Listed { user, rank: None, logins: None }).collect::<Vec<_>>()
    };
    let ranked = |score: &dyn Fn(&User) -> Option<u64>, shows_logins: bool| {
        let users = model.descending(score);
        let rank =
            |user| Some(1 + users.iter().filter(|other| score(other) > score(user)).count() as u64);
        users
            .iter()
            .map(|user| Listed {
                user: user.clone(),
                rank: rank(user),
                logins: score(user).filter(|_| shows_logins),
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(
        all_pages(async |after| book.recent(n, after).await).await,
        plain(model.descending(|user| user.last_login_time))
    );
    let top = ranked(&|user| Some(user.login_times).filter(|&count| count > 0), false);
    assert_eq!(all_pages(async |after| book.top(n, after).await).await, top);

    let is_dormant =
        |user: &User| user.last_login_time.map_or(user.created_time <= Some(at), |last| last < at);
    let mut dormant = model.descending(|user| is_dormant(user).then_some(user.last_login_time));
    dormant.reverse();
    assert_eq!(all_pages(async |after| book.dormant(at, n, after).await).await, plain(dormant));

    let period = Period { since: Some(at), before: None };
    let logins = model.logins(period);
    let top_in = all_pages(async |after| Ok(book.top_in(period, n, after).await?.page)).await;
    assert_eq!(top_in, ranked(&|user| logins.get(&user.user_id).copied(), true));

    let zone = loginbook::parse_zone("Asia/Kathmandu").unwrap();
    let activity = book.activity("day".parse().unwrap(), Period::default(), &zone).await.unwrap();
    assert_eq!(activity.journal_since, model.journal_since());
    assert_eq!(activity.logins.unwrap_or(0), model.logins(Period::default()).values().sum::<u64>());
    for day in activity
        .periods
        .iter()
        .filter(|day| day.start.year() == 2024 && day.start.month() < 4 || day.logins > Some(0))
    {
        let since = Time::parse(&day.start.to_string(), &zone).unwrap();
        let logins = model.logins(Period {
            since: Some(since),
            before: Time::from_millis(since.millis() + 24 * HOUR).ok(),
        });
        assert_eq!(
            (day.active_users, day.logins),
            (Some(logins.len() as u64), Some(logins.values().sum()))
        );
    }

    for (&id, account) in &model.accounts {
        let shown = book.show(account.user.name.clone()).await.unwrap();
        assert_eq!(
            shown.rank,
            top.iter().find(|listed| listed.user.user_id == id).and_then(|listed| listed.rank)
        );
        assert_eq!(
            (&shown.user, book.history(id).await.unwrap()),
            (&account.user, model.history(id))
        );
        if let Some(external_id) = &account.user.external_id {
            assert_eq!(book.show(external_id.clone()).await.unwrap().user, account.user);
        }
        for filter in [
            AttemptFilter::default(),
            AttemptFilter { period, failed: Some(true) },
            AttemptFilter { period: Period { since: None, before: Some(at) }, failed: Some(false) },
        ] {
            assert_eq!(
                all_attempts(book, id, filter, 3 * n).await,
                model.attempts(id, filter),
                "{filter:?}"
            );
        }
    }
}
