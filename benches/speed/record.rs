//! Recording logins through the library.

use loginbook::Login;

use crate::baselines::{Embedded, Recipe, Relational, WAYS};
use crate::measure::{Board, Choice, rounds, users};
use crate::support::Kind;
use crate::table::Table;

pub fn with_details(mut login: Login) -> Login {
    login.details.ip = Some(format!("192.0.2.{}", fastrand::u8(..)));
    login.event_id(format!("{:032x}", fastrand::u128(..)))
}

const TARGETS: [(&str, f64); 2] = [("packed", 2.0), ("classic", 1.0)];

/// Most of these logins are the first since the import, and each round has a new handle.
async fn just_imported(recipe: &Recipe, tables: &[Table]) {
    let mut board = Board::default();
    for _ in 0..rounds() {
        for way in WAYS {
            board.add(way, recipe.record(way, 256, Choice::Uniform).await);
        }
        for table in tables {
            let book = table.place.open().await;
            board.add(
                &table.label(),
                table.record_with(&book, 256, Choice::Uniform, |login| login).await,
            );
        }
    }
    for (layout, target) in TARGETS {
        let work = format!("record, {layout}, just imported, 256 at once, uniform");
        board.compare(&work, layout, &WAYS, Some(target));
    }
}

pub async fn on_redis() {
    let recipe = Recipe::new(users());
    let tables =
        [Table::new(Kind::Packed, users()).await, Table::new(Kind::Classic, users()).await];
    Board::heading();
    just_imported(&recipe, &tables).await;
    let [packed, classic] = tables;
    let tables = [packed.warm().await, classic.warm().await];
    for (callers, choice) in [(256, Choice::Uniform), (256, Choice::Skewed), (1, Choice::Uniform)] {
        let (mut board, also_cold) = (Board::default(), matches!(choice, Choice::Uniform));
        for _ in 0..rounds() {
            for way in WAYS {
                board.add(way, recipe.record(way, callers, choice).await);
            }
            for table in &tables {
                board.add(&table.label(), table.record(callers, choice).await);
                if also_cold {
                    board.add(
                        &format!("{}, new handle", table.label()),
                        table
                            .record_with(&table.place.open().await, callers, choice, |login| login)
                            .await,
                    );
                }
            }
        }
        for (layout, target) in TARGETS {
            for ours in [layout.to_owned()]
                .into_iter()
                .chain(also_cold.then(|| format!("{layout}, new handle")))
            {
                let work = format!(
                    "record, {ours}, {callers} at once, {}",
                    format!("{choice:?}").to_lowercase()
                );
                match callers {
                    1 => board.compare(&work, &ours, &WAYS[..1], Some(2.0)),
                    _ => board.compare(&work, &ours, &WAYS, Some(target)),
                }
                if callers == 1 && ours == layout {
                    WAYS[1..].iter().for_each(|way| board.compare(&work, &ours, &[way], None));
                }
            }
        }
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
