//! Talking to one node, a Sentinel group or a Cluster, all in the same way.
//!
//! The `redis` crate gives the protocol and the sockets. Its Cluster and reconnecting clients are not
//! used, for they hide the two things that counting once depends on: whether a failed request was
//! ever sent, and which connection a `WAIT` follows a write on.
//!
//! Every request here may be sent more than once, so every write must bear being repeated.

mod address;
mod delivery;
mod dialer;
mod health;
mod link;
mod routes;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use address::Address;
use futures_util::future::join;
pub(in crate::store) use health::Info;
use link::{Link, Setback};
use redis::{Cmd, FromRedisValue, Value};
use routes::Routes;
pub(in crate::store) use routes::{SLOTS, slot_of};
use tokio::time::{Instant, timeout_at};

use crate::store::unique;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

const IDLE_WRITERS: usize = 8;

pub(in crate::store) struct Request {
    pub slot: u16,
    pub command: Cmd,
    /// The text of the script that an `EVALSHA` names.
    pub source: Option<&'static str>,
}

impl Request {
    /// `name key arguments...`
    pub fn on(name: &str, key: &str, arguments: impl redis::ToRedisArgs) -> Self {
        Self::at(slot_of(key.as_bytes()), name, (key, arguments))
    }

    /// A command for the primary of `slot`.
    pub fn at(slot: u16, name: &str, arguments: impl redis::ToRedisArgs) -> Self {
        Self { slot, command: redis::cmd(name).arg(arguments).take(), source: None }
    }
}

pub(in crate::store) const NO_ARGUMENTS: [&str; 0] = [];

pub(in crate::store) struct Server {
    address: Address,
    /// A key of the table, for asking what the user may do to it.
    own_key: String,
    timeout: Duration,
    routes: Mutex<Arc<Routes>>,
    /// A proxy that looks like one node spreads the keys over shards, by their slots.
    is_behind_proxy: bool,
    readers: Link,
    idle_writers: Mutex<Vec<Writer>>,
}

/// The connections of one batch at a time. `WAIT` blocks a connection, so they are not shared.
pub(in crate::store) struct Writer {
    link: Link,
    /// With `sequence`, this lets a script recognise a request that it has already carried out.
    pub name: String,
    pub sequence: u64,
}

impl Server {
    pub async fn connect(url: &str, own_key: String, timeout: Duration) -> Result<Self> {
        let address = Address::parse(url)?;
        let routes = Mutex::new(Routes::single(address.dialer.first()).into());
        let mut server = Self {
            address,
            own_key,
            timeout,
            routes,
            is_behind_proxy: false,
            readers: Link::default(),
            idle_writers: Mutex::default(),
        };
        match timeout_at(server.deadline(), server.explore()).await {
            Ok(Ok(())) => Ok(server),
            Ok(Err(Setback::Final(error))) => Err(server.locate(&error)),
            Ok(Err(Setback::Unreachable(cause) | Setback::Lost(cause))) => {
                Err(Error::unavailable(format!(
                    "cannot reach {}: {cause}; check the address, and that the server is running",
                    server.address()
                )))
            }
            Err(_) => Err(server.locate(&Error::unavailable("no answer in time"))),
        }
    }

    async fn explore(&mut self) -> Result<(), Setback> {
        let first = match &self.address.sentinels {
            Some(sentinels) => sentinels.primary().await?,
            None => self.address.dialer.first(),
        };
        let mut connection = self.address.dialer.connect(&first).await?;
        let mut other = connection.clone();
        let (routes, is_sharded) =
            join(Routes::ask(&mut connection, &first), health::probe(&mut other, &self.own_key))
                .await;
        let routes = routes?;
        self.is_behind_proxy = is_sharded? && !routes.is_cluster;
        *lock(&self.routes) = routes.into();
        self.readers.keep(first.into(), connection);
        Ok(())
    }

    /// Learns where the primaries are now. False if there is nobody to ask.
    async fn reroute(&self, deadline: Instant) -> bool {
        let known = self.routes();
        let ask = async {
            if let Some(sentinels) = &self.address.sentinels {
                return sentinels.primary().await.ok().map(Routes::single);
            }
            if !known.is_cluster {
                return None;
            }
            // A few at random: the node that failed us, or one that lags, is not asked every time.
            let mut members = known.members.clone();
            fastrand::shuffle(&mut members);
            members.insert(members.len().min(3), self.address.dialer.first());
            for some in members.chunks(3) {
                let questions = some.iter().map(|member| {
                    Box::pin(async move {
                        Routes::ask(
                            &mut *self.address.dialer.connect_briefly(member).await?,
                            member,
                        )
                        .await
                    })
                });
                if let Ok((routes, _)) =
                    futures_util::future::select_ok(questions.collect::<Vec<_>>()).await
                {
                    return Some(routes).filter(|routes| routes.is_cluster);
                }
            }
            None
        };
        let Ok(Some(routes)) = timeout_at(deadline, ask).await else { return false };
        if routes != *known {
            self.readers.sessions.fetch_add(1, Ordering::SeqCst);
            *lock(&self.routes) = routes.into();
        }
        true
    }

    fn routes(&self) -> Arc<Routes> {
        lock(&self.routes).clone()
    }

    fn locate(&self, error: &Error) -> Error {
        match error.kind() {
            ErrorKind::NoTable => error.clone(),
            kind => Error::new(kind, format!("{}: {error}", self.address())),
        }
    }

    pub fn address(&self) -> &str {
        &self.address.shown
    }

    pub fn is_cluster(&self) -> bool {
        self.routes().is_cluster
    }

    /// Whether one script can only reach keys of one slot.
    pub fn has_slots(&self) -> bool {
        self.is_behind_proxy || self.is_cluster()
    }

    /// A number that changes whenever reads may have begun to reach another process.
    pub fn session(&self) -> u64 {
        self.readers.sessions.load(Ordering::SeqCst)
    }

    /// Sorts items by the primary of their slot, keeping their order. No group is empty.
    pub fn by_node<T>(&self, items: Vec<T>, slot: impl Fn(&T) -> u16) -> Vec<Vec<T>> {
        let routes = self.routes();
        if !routes.is_cluster && !items.is_empty() {
            return vec![items];
        }
        let mut groups = Vec::<(_, Vec<T>)>::new();
        for item in items {
            let node = routes.primary(slot(&item));
            match groups.iter_mut().find(|group| group.0 == node) {
                Some(group) => group.1.push(item),
                None => groups.push((node, vec![item])),
            }
        }
        groups.into_iter().map(|group| group.1).collect()
    }

    pub fn waits_for_replicas(&self) -> bool {
        self.address.wait_for_replica
    }

    /// A slot of each primary.
    pub fn primaries(&self) -> Vec<u16> {
        self.routes().one_slot_each()
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    pub async fn read<T: FromRedisValue>(&self, request: Request) -> Result<T> {
        Ok(self.read_all(&[request]).await?.remove(0))
    }

    pub async fn read_all<T: FromRedisValue>(&self, requests: &[Request]) -> Result<Vec<T>> {
        self.read_by(requests, self.deadline()).await.into_iter().collect()
    }

    pub async fn read_by<T: FromRedisValue>(
        &self,
        requests: &[Request],
        deadline: Instant,
    ) -> Vec<Result<T>> {
        delivery::deliver(self, &self.readers, requests, false, deadline)
            .await
            .into_iter()
            .map(parse)
            .collect()
    }

    pub async fn write<T: FromRedisValue>(&self, request: Request) -> Result<T> {
        Ok(self.write_all(&[request]).await?.remove(0))
    }

    pub async fn write_all<T: FromRedisValue>(&self, requests: &[Request]) -> Result<Vec<T>> {
        self.write_until(requests, self.deadline()).await
    }

    pub async fn write_until<T: FromRedisValue>(
        &self,
        requests: &[Request],
        deadline: Instant,
    ) -> Result<Vec<T>> {
        let mut writer = self.writer();
        let replies = self.write_by(&mut writer, requests, deadline).await;
        self.put_back(writer);
        replies.into_iter().collect()
    }

    pub async fn write_by<T: FromRedisValue>(
        &self,
        writer: &mut Writer,
        requests: &[Request],
        deadline: Instant,
    ) -> Vec<Result<T>> {
        writer.sequence += 1;
        self.write_part(writer, requests, deadline).await
    }

    /// Sends some of the requests that share the writer's present sequence number.
    pub async fn write_part<T: FromRedisValue>(
        &self,
        writer: &Writer,
        requests: &[Request],
        deadline: Instant,
    ) -> Vec<Result<T>> {
        delivery::deliver(self, &writer.link, requests, true, deadline)
            .await
            .into_iter()
            .map(parse)
            .collect()
    }

    /// A writer whose present sequence number no request has had.
    pub fn writer(&self) -> Writer {
        let idle = lock(&self.idle_writers).pop();
        let mut writer = idle.unwrap_or_else(|| Writer {
            link: Link::default(),
            name: format!("{:x}", unique()),
            sequence: 0,
        });
        writer.sequence += 1;
        writer
    }

    pub fn put_back(&self, writer: Writer) {
        let mut idle = lock(&self.idle_writers);
        if idle.len() < IDLE_WRITERS {
            idle.push(writer);
        }
    }
}

fn parse<T: FromRedisValue>(reply: Result<Value>) -> Result<T> {
    // The parser's own message would quote the reply, which may be anybody's data.
    T::from_redis_value(reply?).map_err(|_| {
        Error::damaged("a key of the table holds something unexpected; run `loginbook check`")
    })
}
