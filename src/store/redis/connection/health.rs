//! What must be known of a node before it is trusted with a write.

use std::collections::HashMap;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value, pipe};

use crate::{Error, ErrorKind};

/// The fields of an `INFO` reply. Empty if the server withholds it, as some hosted ones do.
pub(in crate::store::redis) struct Info(HashMap<String, String>);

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

    /// No key of ours has a TTL, so only the `allkeys` policies can evict one.
    pub fn eviction_risk(&self) -> Option<String> {
        let policy = self.get("maxmemory_policy").filter(|policy| policy.starts_with("allkeys"))?;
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
    pub async fn ask(connection: &mut MultiplexedConnection, own_key: &str) -> RedisResult<Self> {
        let mut questions = pipe();
        questions.cmd("INFO").arg("memory").arg("replication");
        questions.cmd("EVAL").arg(include_str!("../lua/permissions.lua")).arg(0).arg(own_key);
        let mut replies = connection.send_packed_commands(&questions, 0, 2).await?.into_iter();
        let info = Info::new(replies.next());
        let denied = replies
            .next()
            .and_then(|reply| redis::from_redis_value::<String>(reply).ok())
            .filter(|denied| !denied.is_empty());
        let denied = denied.map(|denied| format!("the Redis user may not run {denied} on the table's keys; grant that with ACL SETUSER"));
        let refusal = info.eviction_risk().or(denied).map(|why| Error::new(ErrorKind::Unsafe, why));
        Ok(Self { has_replica: info.replicas() > 0, refusal })
    }
}
