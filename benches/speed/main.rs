//! loginbook beside its alternatives, on servers that this starts. Prints Markdown.
//!
//! `cargo bench` runs every section but `attempts` and `scale`; `cargo bench -- record lists` runs those named.
//! `BENCH_USERS`, `BENCH_ROUNDS` and `BENCH_SECONDS` change the sizes, and `LOGINBOOK_TEST_REDIS` the server.
#![allow(clippy::print_stdout, reason = "the report is the output")]

mod attempts;
mod baselines;
mod commands;
mod http;
mod import;
mod lists;
mod measure;
mod memory;
mod record;
mod reports;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;

#[tokio::main]
async fn main() {
    let named: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let server = support::Redis::forgetful();
    let version = [server.info("valkey_version"), server.info("redis_version")]
        .into_iter()
        .find(|version| !version.is_empty());
    println!(
        "Server {}, {} users, {} rounds",
        version.unwrap(),
        measure::users(),
        measure::rounds()
    );
    drop(server);

    macro_rules! sections {
        ($($name:literal $by_default:literal $run:expr,)+) => {$(
            if named.iter().any(|name| name == $name) || named.is_empty() && $by_default {
                println!("\n## {}\n", $name);
                $run.await;
            }
        )+};
    }
    sections! {
        "record" true record::on_redis(),
        "durable" true record::against_mariadb(),
        "sqlite" true record::on_sqlite(),
        "lists" true lists::run(),
        "reports" true reports::run(),
        "import" true import::against_loaders(),
        "formats" true import::each_format(),
        "http" true http::run(),
        "process" true commands::process(),
        "commands" true commands::each(),
        "memory" true memory::run(),
        "attempts" false attempts::run(),
        "scale" false scale::run(),
    }
}
