//! A Redis Cluster, set up and resharded with the commands that `redis-cli --cluster` uses.

use super::{Redis, eventually, free_port};

const SLOTS: usize = 16_384;

pub struct Cluster {
    /// The first primaries, and then their replicas in the same order.
    pub nodes: Vec<Redis>,
}

impl Cluster {
    pub fn start(primaries: usize, replicas: usize) -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for i in 0..primaries + replicas {
            let node = Self::node();
            if i < primaries {
                node.run::<()>((
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    i * SLOTS / primaries,
                    (i + 1) * SLOTS / primaries - 1,
                ));
                node.run::<()>(("CLUSTER", "SET-CONFIG-EPOCH", i + 1));
            }
            cluster.join(node);
        }
        for (primary, replica) in cluster.nodes.iter().zip(&cluster.nodes[primaries..]) {
            eventually("the replica knows its primary", || {
                replica.try_run::<()>(("CLUSTER", "REPLICATE", id(primary))).is_ok()
            });
            eventually("the replica is in step", || primary.has_replica());
        }
        cluster.settle();
        cluster
    }

    pub fn node() -> Redis {
        let bus = format!("cluster-port {}", free_port());
        Redis::start(&[
            "cluster-enabled yes",
            "cluster-node-timeout 2000",
            "cluster-allow-replica-migration no",
            "repl-ping-replica-period 1",
            &bus,
        ])
    }

    pub fn join(&mut self, node: Redis) {
        let (_, bus): (String, u16) = node.run(("CONFIG", "GET", "cluster-port"));
        for member in &self.nodes {
            member.run::<()>(("CLUSTER", "MEET", "127.0.0.1", node.port, bus));
        }
        self.nodes.push(node);
    }

    /// Removes the node that joined last, which must have no slots.
    pub fn remove_last(&mut self) {
        let leaver = id(&self.nodes.pop().unwrap());
        self.nodes.iter().for_each(|node| node.run(("CLUSTER", "FORGET", &leaver)));
    }

    /// Waits until every node knows every other, and all slots are served.
    pub fn settle(&self) {
        let agrees = |node: &Redis| {
            let (info, nodes): (String, String) =
                (node.run(("CLUSTER", "INFO")), node.run(("CLUSTER", "NODES")));
            info.contains("cluster_state:ok")
                && !nodes.contains("handshake")
                && nodes.lines().count() == self.nodes.len()
        };
        eventually("the Cluster is whole", || self.nodes.iter().all(agrees));
    }

    pub fn url(&self) -> String {
        self.nodes[0].url()
    }

    /// The slots of `node` that have keys.
    pub fn used_slots(node: &Redis) -> Vec<u16> {
        let keys: Vec<String> = node.run(("KEYS", "*"));
        let mut slots = redis::pipe();
        keys.iter().for_each(|key| _ = slots.cmd("CLUSTER").arg("KEYSLOT").arg(key));
        let slots: Vec<u16> = if keys.is_empty() {
            Vec::new()
        } else {
            slots.query(&mut node.connection().unwrap()).unwrap()
        };
        slots.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Moves a slot two keys at a time, so that writers meet it half moved.
    pub fn move_slot(&self, slot: u16, from: &Redis, to: &Redis) {
        to.run::<()>(("CLUSTER", "SETSLOT", slot, "IMPORTING", id(from)));
        from.run::<()>(("CLUSTER", "SETSLOT", slot, "MIGRATING", id(to)));
        loop {
            let keys: Vec<String> = from.run(("CLUSTER", "GETKEYSINSLOT", slot, 2));
            if keys.is_empty() {
                break;
            }
            from.run::<()>(("MIGRATE", "127.0.0.1", to.port, "", 0, 10_000, "KEYS", keys));
        }
        for node in [to, from].into_iter().chain(self.nodes.iter().filter(|node| node.is_primary()))
        {
            node.run::<()>(("CLUSTER", "SETSLOT", slot, "NODE", id(to)));
        }
    }
}

pub fn id(node: &Redis) -> String {
    node.run(("CLUSTER", "MYID"))
}
