//! Recording logins through the library.

use loginbook::Login;

use crate::baselines::{Embedded, FULL_SCRIPT, Recipe, Relational, WAYS};
use crate::measure::{Board, Choice, rounds, users};
use crate::support::Kind;
use crate::table::Table;

/// One of 65,536 addresses, one of 50 browsers, and a method.
pub fn with_details(mut login: Login) -> Login {
    let version = fastrand::u8(100..150);
    login.details.ip = Some(format!("198.18.{}.{}", fastrand::u8(..), fastrand::u8(..)));
    login.details.agent = Some(format!(
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
    ));
    login.details.method = Some("password".into());
    login
}

/// A login as applications send it.
pub fn in_full(login: Login) -> Login {
    with_details(login).event_id(format!("{:032x}", fastrand::u128(..)))
}

/// What is recorded, by how many callers, and the ratio that each layout should reach.
struct Case {
    is_full: bool,
    callers: usize,
    choice: Choice,
    targets: [Option<f64>; 2],
}

const CASES: [Case; 5] = [
    Case { is_full: false, callers: 256, choice: Choice::Uniform, targets: [Some(2.0), Some(0.8)] },
    Case { is_full: false, callers: 256, choice: Choice::Skewed, targets: [Some(2.0), Some(0.8)] },
    Case { is_full: true, callers: 256, choice: Choice::Uniform, targets: [Some(2.5), Some(1.0)] },
    Case { is_full: true, callers: 256, choice: Choice::Skewed, targets: [Some(2.5), Some(1.0)] },
    Case { is_full: true, callers: 1, choice: Choice::Uniform, targets: [Some(0.85), None] },
];

impl Case {
    /// Each round has a new handle.
    async fn run(&self, state: &str, recipe: &Recipe, tables: &[Table]) {
        let Self { is_full, callers, choice, targets } = *self;
        let (ways, dress): (&[_], fn(_) -> _) =
            if is_full { (&[FULL_SCRIPT], in_full) } else { (&WAYS, |it| it) };
        let mut board = Board::default();
        for _ in 0..rounds() {
            for way in ways {
                board.add(way, recipe.record(way, callers, choice).await);
            }
            for table in tables {
                let book = table.place.open().await;
                board.add(&table.label(), table.record_with(&book, callers, choice, dress).await);
            }
        }
        let (kind, choice) =
            (if is_full { "full" } else { "bare" }, format!("{choice:?}").to_lowercase());
        for (table, target) in tables.iter().zip(targets) {
            let work =
                format!("record, {}, {kind}, {callers} at once, {choice}{state}", table.label());
            board.compare(&work, &table.label(), ways, target);
        }
    }
}

pub async fn on_redis() {
    let recipe = Recipe::new(users());
    let tables =
        [Table::new(Kind::Packed, users()).await, Table::new(Kind::Classic, users()).await];
    Board::heading();
    // Most of these logins are their users' first since the import.
    Case { targets: [Some(2.0), None], ..CASES[2] }.run(", just imported", &recipe, &tables).await;
    let [packed, classic] = tables;
    let tables = [packed.warm().await, classic.warm().await];
    for case in CASES {
        case.run("", &recipe, &tables).await;
    }
    recipe.verify();
    for table in &tables {
        table.verify().await;
    }
}

pub async fn against_mariadb() {
    let sql = Relational::new(users()).await;
    let table = Table::new(Kind::Packed, users()).await.warm().await;
    // No rewrite: its fork would land in some rounds and not in others.
    table.nodes[0].say("CONFIG SET auto-aof-rewrite-percentage 0 appendonly yes");
    crate::support::eventually("the append-only file is written", || {
        table.nodes[0].info("aof_rewrite_in_progress") == "0"
    });
    Board::heading();
    for (fsync, flush) in [("always", 1), ("everysec", 2)] {
        table.nodes[0].say(&format!("CONFIG SET appendfsync {fsync}"));
        sql.run(&format!("set global innodb_flush_log_at_trx_commit = {flush}")).await;
        let (mut board, ways) = (
            Board::default(),
            [8, 64, 256].map(|callers| (callers, format!("MariaDB, {callers} at once"))),
        );
        for _ in 0..rounds() {
            for (callers, way) in &ways {
                board.add(way, sql.record(*callers).await);
            }
            board.add("packed", table.record(256, Choice::Uniform).await);
        }
        board.compare(
            &format!("record, packed, 256 at once, fsync {fsync}"),
            "packed",
            &ways.each_ref().map(|way| way.1.as_str()),
            Some(10.0),
        );
    }
    sql.verify().await;
    table.verify().await;
}

pub async fn on_sqlite() {
    let (plain, table) =
        (Embedded::new(users()), Table::new(Kind::Sqlite, users()).await.warm().await);
    let ways = [(6, "one UPDATE a login, 6 MB cache"), (128, "one UPDATE a login, 128 MB cache")];
    Board::heading();
    for (callers, choice, target) in [
        (256, Choice::Uniform, Some(3.0)),
        (256, Choice::Skewed, Some(3.0)),
        (1, Choice::Uniform, None),
    ] {
        let mut board = Board::default();
        for _ in 0..rounds() {
            for (cache_mb, way) in ways {
                board.add(way, plain.record(cache_mb, callers, choice).await);
            }
            board.add("sqlite", table.record(callers, choice).await);
        }
        let work =
            format!("record, SQLite, {callers} at once, {}", format!("{choice:?}").to_lowercase());
        board.compare(&work, "sqlite", &ways.map(|way| way.1), target);
    }
    plain.verify();
    table.verify().await;
}
