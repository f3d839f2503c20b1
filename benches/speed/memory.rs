//! Bytes a user in Redis: the growth of `used_memory`, less the connections' buffers.

use loginbook::Login;

use crate::baselines::{pipe, reference_commands};
use crate::measure::users;
use crate::record::with_details;
use crate::support::{Kind, Redis, record_all};
use crate::table::{Table, name, plain};

type Identity = fn(usize) -> (i64, String);

pub fn used(server: &Redis) -> f64 {
    let field = |field| server.info(field).parse::<f64>().unwrap();
    // Redis 8 keeps a latency histogram, of some 24 KB, for each command that it has run.
    server.say("CONFIG RESETSTAT");
    server.say("SCRIPT FLUSH SYNC");
    server.say("CLIENT KILL TYPE normal");
    field("used_memory") - field("mem_clients_normal")
}

pub fn reference(users: usize, identity: Identity) -> f64 {
    let server = Redis::forgetful();
    let empty = used(&server);
    pipe(&reference_commands(&server.directory, users, identity), &server);
    (used(&server) - empty) / users as f64
}

/// Gives the table, and its bytes a user before any logins.
pub async fn imported(kind: Kind, users: usize, identity: Identity) -> (Table, f64) {
    let table = Table::empty(kind, users).await;
    let empty = used(&table.nodes[0]);
    let table = table.filled(identity).await;
    let bytes = (used(&table.nodes[0]) - empty) / users as f64;
    (table, bytes)
}

pub async fn run() {
    let address: Identity = |id| (id as i64, format!("first.last{id}@mail.example.org"));
    let sparse: Identity =
        |id| ((fastrand::Rng::with_seed(id as u64).u64(..) >> 1) as i64, name(id));
    println!("| bytes a user | reference keys | classic | packed |\n|---|---|---|---|");
    for (case, users, identity) in [
        ("imported", users(), plain as Identity),
        ("e-mail addresses as names", users(), address),
        ("sparse 63-bit ids", users(), sparse),
        ("1,000 users", 1000, plain),
    ] {
        let reference = reference(users, identity);
        let tables = [
            imported(Kind::Classic, users, identity).await,
            imported(Kind::Packed, users, identity).await,
        ];
        println!("| {case} | {reference:.0} | {:.0} | {:.0} |", tables[0].1, tables[1].1);
        if case == "imported" {
            let mut after = Vec::new();
            for (table, bytes) in &tables {
                let before = used(&table.nodes[0]);
                for _ in 0..10 {
                    record_all(
                        &table.book,
                        (1..=users).map(|id| with_details(Login::named(&name(id)).unwrap())),
                    )
                    .await;
                }
                after.push(bytes + (used(&table.nodes[0]) - before) / users as f64);
            }
            println!(
                "| after ten logins each, with address, agent and method | {reference:.0} | {:.0} | {:.0} |",
                after[0], after[1]
            );
        }
    }
}
