//! Which node serves which slot: one node, the primary that sentinels name, or a Cluster's map.

use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisError, RedisResult, Value, cmd};

use super::address::{Endpoint, Sentinels};

pub(in crate::store) const SLOTS: usize = 16_384;

/// The Cluster slot of a key, by its hash tag if it has one.
pub(in crate::store) fn slot_of(key: &[u8]) -> u16 {
    let after_brace = key.iter().position(|&byte| byte == b'{').map(|open| &key[open + 1..]);
    let tag =
        after_brace.and_then(|rest| Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]));
    crc16::State::<crc16::XMODEM>::calculate(tag.filter(|tag| !tag.is_empty()).unwrap_or(key))
        % SLOTS as u16
}

#[derive(PartialEq)]
pub(super) struct Routes {
    pub is_cluster: bool,
    /// Each range's first slot and its primary, ascending.
    ranges: Vec<(u16, Arc<Endpoint>)>,
    /// Every node of a Cluster, replicas too: any of them can give the map.
    pub members: Vec<Endpoint>,
}

impl Routes {
    pub fn single(primary: Endpoint) -> Self {
        Self { is_cluster: false, ranges: vec![(0, primary.into())], members: Vec::new() }
    }

    pub fn primary(&self, slot: u16) -> &Arc<Endpoint> {
        &self.ranges[self.ranges.partition_point(|range| range.0 <= slot).saturating_sub(1)].1
    }

    /// A slot of each primary.
    pub fn one_slot_each(&self) -> Vec<u16> {
        let mut seen = std::collections::HashSet::new();
        self.ranges.iter().filter(|range| seen.insert(&range.1)).map(|range| range.0).collect()
    }

    /// Asks a node for its Cluster's map. One that declines is taken to stand alone.
    pub async fn ask(
        connection: &mut MultiplexedConnection,
        asked: &Endpoint,
    ) -> RedisResult<Self> {
        let table = match connection.send_packed_command(cmd("CLUSTER").arg("SLOTS")).await? {
            Value::ServerError(error) if matches!(error.code(), "NOAUTH" | "LOADING" | "BUSY") => {
                return Err(error.into());
            }
            Value::ServerError(_) => return Ok(Self::single(asked.clone())),
            table => redis::from_redis_value::<Vec<Value>>(table)?,
        };
        let mut routes = Self { is_cluster: true, ranges: Vec::new(), members: Vec::new() };
        for range in table {
            let Value::Array(range) = range else { continue };
            let [Value::Int(first), _, nodes @ ..] = &range[..] else { continue };
            let nodes: Vec<_> = nodes.iter().filter_map(|node| endpoint(node, asked)).collect();
            routes
                .ranges
                .extend(nodes.first().map(|primary| (*first as u16, primary.clone().into())));
            routes.members.extend(nodes);
        }
        if routes.ranges.is_empty() {
            routes.ranges.push((0, asked.clone().into()));
        }
        routes.ranges.sort();
        routes.members.sort();
        routes.members.dedup();
        Ok(routes)
    }
}

/// A node that gives no host is at the host that was asked.
fn endpoint(node: &Value, asked: &Endpoint) -> Option<Endpoint> {
    let [host, Value::Int(port), ..] = node.as_sequence()? else { return None };
    let host = redis::from_redis_value_ref::<String>(host).ok().filter(|host| !host.is_empty());
    Some((host.unwrap_or_else(|| asked.0.clone()), u16::try_from(*port).ok()?))
}

impl Sentinels {
    /// Asks all at once, so that one which hangs delays nothing. The first answer counts.
    pub(super) async fn primary(&self) -> RedisResult<Endpoint> {
        let ask = async |sentinel| {
            let mut connection = self.dialer.connect_briefly(sentinel).await?;
            let primary: Option<Endpoint> = cmd("SENTINEL")
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(&self.service)
                .query_async(&mut *connection)
                .await?;
            primary.ok_or_else(|| {
                RedisError::from((
                    ErrorKind::MasterNameNotFoundBySentinel,
                    "the sentinels know no such service",
                ))
            })
        };
        let mut questions = Vec::new();
        for sentinel in &self.endpoints {
            questions.push(Box::pin(ask(sentinel)));
        }
        Ok(futures_util::future::select_ok(questions).await?.0)
    }
}
