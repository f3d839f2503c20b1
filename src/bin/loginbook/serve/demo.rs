//! Generated sample data, so that the dashboard can be tried before there is any real data.

use fastrand::Rng;
use loginbook::{Book, Details, Login, MAX_BATCH, Name, Result, Time};

const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 1440 * MINUTE_MS;

/// How far back the logins go.
const DAYS: i64 = 200;

// Each user is a colour and an animal, so that nobody takes one for a person.
const COLOURS: [&str; 16] = [
    "amber", "azure", "cobalt", "copper", "crimson", "golden", "green", "indigo", "ivory", "lilac",
    "ochre", "purple", "russet", "silver", "teal", "umber",
];
const ANIMALS: [&str; 24] = [
    "badger", "bison", "crane", "dingo", "egret", "ferret", "gecko", "heron", "ibex", "jackal",
    "koala", "lemur", "lynx", "marten", "newt", "otter", "panda", "puffin", "quail", "raven",
    "stoat", "tapir", "walrus", "yak",
];
const AGENTS: [&str; 4] = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/140.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148",
    "sample-cli/2.4",
];
const METHODS: [&str; 3] = ["password", "passkey", "sso"];

/// Fills an empty table with a few hundred made-up users, some busy, some gone quiet.
pub async fn fill(book: &Book) -> Result<()> {
    let (mut rng, now) = (Rng::with_seed(8470), Time::now());
    let mut logins = Vec::new();
    for colour in COLOURS {
        for animal in ANIMALS {
            logins.extend(life(&format!("{colour}-{animal}"), now, &mut rng)?);
        }
    }
    logins.sort_by_key(|login| login.at);
    for some in logins.chunks(MAX_BATCH) {
        book.record_many(some.to_vec()).await?.into_iter().try_for_each(|done| done.map(drop))?;
    }
    book.add(Name::new("newly-invited")?, None).await.map(drop)
}

/// One user's attempts, from the day they joined until they left or until `now`.
fn life(name: &str, now: Time, rng: &mut Rng) -> Result<Vec<Login>> {
    let today = now.millis() / DAY_MS;
    let joined = today - rng.i64(0..DAYS * 3 / 2).min(DAYS);
    let left = if rng.f64() < 0.3 { rng.i64(joined..=today) } else { today };
    let keenness = 0.02 + 0.6 * rng.f64().powi(3);
    let mut usual = Login::named(name)?;
    usual.details = Details {
        // Addresses and a domain that are reserved for examples.
        ip: Some(format!("203.0.113.{}", rng.u8(1..255))),
        agent: rng.choice(AGENTS).map(String::from),
        method: rng.choice(METHODS).map(String::from),
        host: Some("app.example.com".into()),
    };

    let mut attempts = Vec::new();
    for day in joined..=left {
        // Day 0 was a Thursday.
        let chance = if matches!(day % 7, 2 | 3) { keenness * 0.45 } else { keenness };
        while rng.f64() < chance {
            let at = day * DAY_MS + rng.i64(MINUTE_MS..DAY_MS);
            if rng.f64() < 0.06 {
                attempts.push(usual.clone().at(Time::from_millis(at - MINUTE_MS / 3)?).failed());
            }
            attempts.push(usual.clone().at(Time::from_millis(at)?));
        }
    }
    attempts.retain(|attempt| attempt.at <= Some(now));
    Ok(attempts)
}
