//! What must be known of a node before it is trusted with a write.

use std::collections::HashMap;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, ServerError, Value, cmd, pipe};

use super::Server;
use super::link::Setback;
use crate::{Error, ErrorKind};

const NO_WAIT: &str = "the server has a replica but refuses WAIT, so no write could be confirmed; \
                       allow WAIT, or add ?wait=off to the URL and accept that a failover loses the latest logins";

/// Redis 7 introduced such a first line.
const TRIVIAL_SCRIPT: &str = "#!lua flags=no-writes,allow-stale\nreturn 1";

/// The fields of an `INFO` reply. Empty if the server withholds it, as some hosted ones do.
pub(in crate::store) struct Info(HashMap<String, String>);

impl Info {
    pub fn new(reply: Option<Value>) -> Self {
        let text: String =
            reply.and_then(|reply| redis::from_redis_value(reply).ok()).unwrap_or_default();
        Self(
            text.lines()
                .filter_map(|line| line.split_once(':'))
                .map(|(field, value)| (field.into(), value.into()))
                .collect(),
        )
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    /// Replicas that are past their first synchronisation, and so can acknowledge a write.
    pub fn replicas(&self) -> usize {
        self.0
            .iter()
            .filter(|(field, value)| field.starts_with("slave") && value.contains("state=online"))
            .count()
    }

    /// False if the server does not say.
    pub fn forgets_in_a_crash(&self) -> bool {
        (self.get("aof_enabled"), self.get("connected_slaves")) == (Some("0"), Some("0"))
    }

    /// No key of ours has a TTL, which is what the `volatile-` policies go by. Hosts have policies of
    /// their own, such as `optimistic-volatile`, that evict other keys too.
    pub fn eviction_risk(&self) -> Option<String> {
        let policy = self
            .get("maxmemory_policy")
            .filter(|policy| *policy != "noeviction" && !policy.starts_with("volatile-"))?;
        Some(format!(
            "maxmemory-policy {policy} lets Redis drop the table's keys; set maxmemory-policy to noeviction"
        ))
    }
}

#[derive(Clone)]
pub(super) struct Health {
    pub has_replica: bool,
    pub refusal: Option<Error>,
}

impl Health {
    pub async fn ask(connection: &mut MultiplexedConnection, server: &Server) -> RedisResult<Self> {
        let mut questions = pipe();
        questions.cmd("INFO").arg("memory").arg("replication");
        questions.cmd("EVAL").arg(include_str!("permissions.lua")).arg(0).arg(&server.own_key);
        let mut replies = connection.send_packed_commands(&questions, 0, 2).await?.into_iter();
        let info = Info::new(replies.next());
        let denied = replies
            .next()
            .and_then(|reply| redis::from_redis_value::<String>(reply).ok())
            .filter(|denied| !denied.is_empty());
        let denied = denied.map(|denied| format!("the Redis user may not run {denied} on the table's keys; grant that with ACL SETUSER"));
        let mut refusal = info.eviction_risk().or(denied);
        // A server without `WAIT` would take each write, and leave it unconfirmed.
        if info.replicas() > 0 && info.get("role") != Some("slave") && server.waits_for_replicas() {
            let reply = connection.send_packed_command(cmd("WAIT").arg(0).arg(1)).await?;
            if matches!(&reply, Value::ServerError(error) if is_not_offered(error)) {
                refusal.get_or_insert_with(|| NO_WAIT.into());
            }
        }
        let refusal = refusal.map(|why| Error::new(ErrorKind::Unsafe, why));
        Ok(Self { has_replica: info.replicas() > 0, refusal })
    }
}

/// Unlike the errors of a node that is busy or has just become a replica, this one will not pass.
fn is_not_offered(error: &ServerError) -> bool {
    let is_replica = error.details().is_some_and(|details| details.contains("replica instances"));
    matches!(error.code(), "ERR" | "NOPERM") && !is_replica
}

/// Refuses a server that is too old, and says whether it keeps a script to keys of one slot.
pub(super) async fn probe(
    connection: &mut MultiplexedConnection,
    own_key: &str,
) -> Result<bool, Setback> {
    let two_slots = ["{a}", "{b}"].map(|tag| format!("{own_key}{tag}"));
    let mut questions = pipe();
    questions.cmd("EVAL").arg(TRIVIAL_SCRIPT).arg(0);
    questions.cmd("EVAL").arg(TRIVIAL_SCRIPT).arg(2).arg(&two_slots);
    match &connection.send_packed_commands(&questions, 0, 2).await?[..] {
        [Value::ServerError(error), _]
            if error.details().is_some_and(|it| it.contains("near '#'")) =>
        {
            let message =
                "this Redis is older than 7.0, and cannot run loginbook's scripts; upgrade it";
            Err(Setback::Final(Error::new(ErrorKind::Unsafe, message)))
        }
        [_, Value::ServerError(error)] => Ok(error.code() == "CROSSSLOT"),
        _ => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_policies_that_spare_keys_without_a_ttl_are_safe() {
        let is_safe = |policy: &str| {
            let reply = Value::BulkString(format!("maxmemory_policy:{policy}\r\n").into());
            Info::new(Some(reply)).eviction_risk().is_none()
        };
        let policies = ["noeviction", "volatile-lru", "allkeys-lfu", "optimistic-volatile"];
        assert_eq!(policies.map(is_safe), [true, true, false, false]);
    }
}
