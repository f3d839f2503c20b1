//! What the server's settings mean for the data.

use std::collections::{BTreeSet, HashMap};

use crate::store::redis::connection::{Info, Request, Server};
use crate::{Finding, Severity};

pub(super) async fn findings(server: &Server) -> Vec<Finding> {
    let mut said = BTreeSet::new();
    for slot in server.primaries() {
        let info = Info::new(
            server
                .read(Request::at(slot, "INFO", ("memory", "persistence", "replication")))
                .await
                .ok(),
        );
        let config = server
            .read(Request::at(slot, "CONFIG", ("GET", "appendfsync", "save")))
            .await
            .unwrap_or_default();
        said.extend(
            info.eviction_risk()
                .map(|risk| (true, format!("{risk}; until then, writes are refused"))),
        );
        let (is_risky, loss) = crash_loss(&info, &config);
        said.insert((is_risky, loss.into()));
        if info.replicas() > 0 && !server.waits_for_replicas() {
            said.insert((
                true,
                "wait=off: a failover loses the logins that had not reached a replica".into(),
            ));
        }
    }
    said.into_iter()
        .map(|(is_risky, message)| {
            Finding::new(if is_risky { Severity::Warning } else { Severity::Note }, message)
        })
        .collect()
}

fn crash_loss(info: &Info, config: &HashMap<String, String>) -> (bool, &'static str) {
    let setting = |name| config.get(name).map(String::as_str);
    match (info.get("aof_enabled"), setting("appendfsync"), setting("save")) {
        (None, ..) => (
            true,
            "the server hides its settings; make sure that it has appendonly yes and evicts no keys without a TTL",
        ),
        (Some("1"), Some("always"), _) => {
            (false, "appendfsync always: a crash or a power cut loses no acknowledged login")
        }
        (Some("1"), Some("everysec"), _) => (
            false,
            "appendfsync everysec: a crash or a power cut can lose the last two seconds of logins",
        ),
        (Some("1"), Some(_), _) => {
            (true, "appendfsync no: a power cut can lose the last half minute of logins")
        }
        (Some("1"), None, _) => (
            false,
            "the append-only file is on; its appendfsync is hidden, and by default a crash can lose two seconds of logins",
        ),
        (_, _, Some("")) => (
            true,
            "persistence is off: a crash or a restart loses the whole table; set appendonly yes",
        ),
        _ => (
            true,
            "there is no append-only file: a crash loses every login since the last snapshot; set appendonly yes",
        ),
    }
}
