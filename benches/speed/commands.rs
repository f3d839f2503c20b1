//! Whole processes: the two quickest against `redis-cli`, and then every command and page by itself.

use std::process::Command;

use loginbook::Login;

use crate::http::{Service, TOKEN};
use crate::import::timed;
use crate::measure::{Board, Choice, drive, duration, once, users};
use crate::record::in_full;
use crate::support::Kind;
use crate::table::{Table, name, thirty_days_ago};

const PROCESSES: usize = 201;

pub async fn process() {
    Board::heading();
    for kind in [Kind::Packed, Kind::Classic] {
        let (table, mut board) = (Table::new(kind, users()).await, Board::default());
        for _ in 0..PROCESSES {
            board.add(
                "redis-cli",
                timed(Command::new("redis-cli").args([
                    "-p",
                    &table.nodes[0].port.to_string(),
                    "INCR",
                    "counter",
                ]))
                .await,
            );
            board.add(
                "record",
                timed(table.place.process().args(["record", &name(Choice::Uniform.pick(users()))]))
                    .await,
            );
            board.add("top", timed(table.place.process().arg("top")).await);
        }
        ["record", "top"].iter().for_each(|ours| {
            board.compare(
                &format!("a `{ours}` process, {}", table.label()),
                ours,
                &["redis-cli"],
                Some(0.5),
            )
        });
    }
}

pub async fn each() {
    let mut columns = Vec::new();
    for users in [1000, users()] {
        let source = Table::new(Kind::Packed, users).await;
        source.month_of_logins(thirty_days_ago()).await;
        for kind in Kind::ALL {
            let table = source.copied(kind).await;
            let mut figures = questions(&table).await;
            figures.extend(changes(&table).await);
            columns.push((format!("{} {users}", table.label()), figures));
        }
    }
    print_columns(&columns);
}

pub fn print_columns(columns: &[(String, Vec<(String, String)>)]) {
    println!(
        "| work | {} |\n|---|{}",
        columns.iter().map(|column| column.0.as_str()).collect::<Vec<_>>().join(" | "),
        "---|".repeat(columns.len())
    );
    for (row, (work, _)) in columns[0].1.iter().enumerate() {
        println!(
            "| {work} | {} |",
            columns.iter().map(|column| column.1[row].1.as_str()).collect::<Vec<_>>().join(" | ")
        );
    }
}

pub async fn command(table: &Table, work: &str, arguments: &str) -> (String, String) {
    (
        work.into(),
        duration(1.0 / timed(table.place.process().args(arguments.split(' '))).await.rate),
    )
}

/// A cursor among the users with the lowest counts.
pub const DEEP: &str = "t2.5";

async fn questions(table: &Table) -> Vec<(String, String)> {
    let low = table.book.top(1, Some(DEEP.parse().unwrap())).await.unwrap().users[0].user.user_id;
    let mut figures = Vec::new();
    for (work, arguments) in [
        ("`show`, low rank", format!("show --id {low}")),
        ("`history`", format!("history --id {low}")),
        ("`top`, deep page", format!("top --after {DEEP}")),
        ("`activity`", "activity".into()),
        ("`dormant`, all, CSV", "dormant --for 90d --format csv".into()),
        ("`export`", "export".into()),
        ("`export --logins`", "export --logins".into()),
        ("`check`", "check".into()),
        ("`copy` to SQLite", "copy --to copy.db".into()),
    ] {
        figures.push(command(table, work, &arguments).await);
    }

    let service = Service::start(&table.place);
    let fifty: Vec<_> =
        (0..50).map(|_| format!("name={}", name(Choice::Uniform.pick(table.users)))).collect();
    let browser = ureq::agent();
    for (work, path) in [
        ("50 users in one request", format!("/v1/users?{}", fifty.join("&"))),
        ("page: overview", "/".into()),
        ("page: latest", "/recent".into()),
        ("page: most frequent, deep", format!("/top?after={DEEP}")),
        ("page: dormant", "/dormant".into()),
        ("page: a user", format!("/users/{low}")),
    ] {
        let request = browser
            .get(format!("http://127.0.0.1:{}{path}", service.port))
            .header("authorization", format!("Bearer {TOKEN}"));
        let sample =
            once(async { request.config().max_redirects(0).build().call().unwrap() }).await;
        assert_eq!(sample.1.status(), 200, "{path}");
        figures.push((work.into(), duration(1.0 / sample.0.rate)));
    }
    figures
}

async fn changes(table: &Table) -> Vec<(String, String)> {
    let middle =
        loginbook::Time::from_millis(thirty_days_ago().millis() + 15 * crate::table::DAY_MS)
            .unwrap();
    let mut figures = vec![
        command(table, "`set`", "set --id 2 --login-times 3").await,
        command(table, "`prune` half", &format!("prune --yes --before {middle}")).await,
    ];
    let rate = |work: &str, rate: f64| {
        (format!("{work}, 256 at once"), format!("{:.0}k/s", rate / 1000.0))
    };
    figures.push(rate("logins", table.record(256, Choice::Uniform).await.rate));
    figures.push(rate(
        "logins with `event_id` and address",
        table.record_with(&table.book, 256, Choice::Uniform, in_full).await.rate,
    ));
    figures.push(command(table, "`erase`", "erase --yes --id 1").await);
    let firsts = drive(vec![table.book.clone(); 256], |book| async move {
        assert!(
            book.record(Login::named(&format!("{:016x}", fastrand::u64(..))).unwrap())
                .await
                .unwrap()
                .created
        );
        book
    });
    figures.push(rate("first logins", firsts.await.rate));
    figures
}
