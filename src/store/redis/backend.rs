//! Finding, creating and removing a table on Redis.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::connection::{Info, NO_ARGUMENTS, Request, Server, slot_of};
use super::layout::classic::{CELLS, Classic, Kind};
use super::layout::packed::{DEFAULT_CAPACITY, MAX_CAPACITY, Packed, Shape};
use super::script::{CREATE, Call};
use super::{Redis, cursor::Scan, keys, layout};
use crate::store::meta::Meta;
use crate::store::{Backend, Found, Status, migrate, vanished};
use crate::{Error, ErrorKind, Layout, Result, Settings};

/// How many steps the search for an old recipe's keys takes, of about 1,000 keys each.
const RECIPE_SEARCH_STEPS: usize = 200;

#[derive(Clone)]
pub(in crate::store) struct RedisBackend {
    server: Arc<Server>,
    pub table: String,
}

impl RedisBackend {
    pub async fn connect(url: &str, table: &str, timeout: Duration) -> Result<Self> {
        Ok(Self {
            server: Server::connect(url, keys::meta(table), timeout).await?.into(),
            table: table.into(),
        })
    }

    /// The table's settings and marks, if it exists.
    pub async fn meta(&self) -> Result<Option<Meta>> {
        let meta = Meta(
            self.server
                .read(Request::on("HGETALL", &keys::meta(&self.table), &NO_ARGUMENTS))
                .await?,
        );
        Ok(Some(meta).filter(|meta| !meta.0.is_empty()))
    }

    /// The table that `meta` describes. Nothing is read or written.
    pub fn store(&self, meta: &Meta) -> Result<Redis> {
        let (key, settings) = (keys::meta(&self.table), meta.settings()?.0);
        let layout: Box<dyn layout::Layout> = match (settings.layout, Shape::recorded(meta)) {
            (Some(Layout::Classic), _) => Box::new(Classic::new(&self.table)),
            (Some(Layout::Packed), Some(shape)) => Box::new(Packed::new(&self.table, shape)),
            _ => return Err(Error::damaged(format!("the layout recorded in {key} is unreadable"))),
        };
        let (server, instance) = (self.server.clone(), meta.instance().into());
        Ok(Redis { server, layout, meta: key, instance, settings })
    }

    async fn table(&self) -> Result<Option<Found>> {
        let Some(meta) = self.meta().await? else { return Ok(None) };
        let (store, (_, status)) = (self.store(&meta)?, meta.settings()?);
        if meta.needs_upgrade() {
            return Ok(Some(Found::Old(migrate::in_redis(self.clone(), store, &meta), status)));
        }
        // Whoever finds a table half created finishes it; its creator may have died.
        if !meta.0.contains_key("has_shards") {
            store.create_shards().await?;
        }
        Ok(Some(Found::Table(Arc::new(store), status)))
    }

    /// What there is under the prefix of a table that has no meta.
    async fn without_meta(&self) -> Result<Found> {
        if self.server.has_slots() {
            return Ok(Found::Nothing);
        }
        let keys = Classic::new(&self.table);
        let exists = [
            Request::on("EXISTS", &keys.top, &keys.latest),
            Request::on("EXISTS", &keys.shard.state, &NO_ARGUMENTS),
        ];
        let exists: Vec<bool> = self.server.read_all(&exists).await?;
        let (mut scan, mut is_recipe) = (Scan::keys(0, keys.pattern()), exists[0]);
        for _ in 0..RECIPE_SEARCH_STEPS {
            // A user who may not SCAN can still have a table.
            let Ok(Some(found)) = scan.next(&self.server).await else { break };
            let of_recipe = |key: &Vec<u8>| {
                let key = String::from_utf8_lossy(key);
                matches!(keys.kind(&key), Kind::Cell(_, cell) if CELLS.contains(&cell))
            };
            is_recipe |= found.iter().any(of_recipe);
            if is_recipe {
                break;
            }
        }
        match (is_recipe, exists[1]) {
            (true, _) => Ok(Found::Recipe),
            (false, true) => Err(Error::damaged(format!(
                "{} is missing, though the table's other keys exist",
                keys::meta(&self.table)
            ))),
            (false, false) => Ok(Found::Nothing),
        }
    }
}

#[async_trait]
impl Backend for RedisBackend {
    fn address(&self) -> &str {
        self.server.address()
    }

    /// One batch is made ready while Redis runs the other.
    fn lanes(&self) -> usize {
        2
    }

    fn is_sharded(&self) -> bool {
        self.server.is_cluster()
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn check_durable(&self) -> Result<()> {
        for slot in self.server.primaries() {
            let info = self.server.read(Request::at(slot, "INFO", ("persistence", "replication")));
            if Info::new(info.await.ok()).forgets_in_a_crash() {
                let message = format!(
                    "{} has neither an append-only file nor a replica, so a crash would lose logins that it \
                     has acknowledged; set `appendonly yes` there, or run `loginbook init --accept-loss`",
                    self.address()
                );
                return Err(Error::new(ErrorKind::Unsafe, message));
            }
        }
        Ok(())
    }

    fn sibling(&self, table: &str) -> Box<dyn Backend> {
        Box::new(Self { server: self.server.clone(), table: table.into() })
    }

    async fn open(&self) -> Result<Found> {
        if let Some(found) = self.table().await? {
            return Ok(found);
        }
        let found = self.without_meta().await;
        // The keys may be those of a table that someone has created in the meantime.
        self.table().await?.map_or(found, Ok)
    }

    async fn create(&self, mut settings: Settings, status: Status) -> Result<Found> {
        let primaries = self.server.has_slots().then(|| self.server.primaries().len());
        let default = if primaries.is_some() { Layout::Packed } else { Layout::Classic };
        let mut shape_fields = Vec::new();
        match *settings.layout.get_or_insert(default) {
            Layout::Classic if primaries.is_some() => {
                return Err(Error::invalid(
                    "a Cluster or a sharded database cannot update the classic keys atomically; use the packed layout",
                ));
            }
            Layout::Classic if settings.capacity.is_some() => {
                return Err(Error::invalid("only the packed layout has a capacity"));
            }
            Layout::Classic => {}
            Layout::Packed => {
                let capacity = *settings.capacity.get_or_insert(DEFAULT_CAPACITY);
                if !(1..=MAX_CAPACITY).contains(&capacity) {
                    return Err(Error::invalid(format!(
                        "the capacity must be from 1 to {MAX_CAPACITY} users"
                    )));
                }
                let shape = Shape::new(capacity, primaries);
                shape_fields = vec![("shards", shape.shards as u64), ("buckets", shape.buckets)];
            }
        }
        let meta = keys::meta(&self.table);
        let mut call = Call::new(&CREATE, slot_of(meta.as_bytes()));
        call.key(&meta).arg(Meta::fields(&settings, status)).arg(shape_fields);
        self.server.write::<()>(call.finish()).await?;
        self.table().await?.ok_or_else(vanished)
    }

    async fn discard(&self) -> Result<()> {
        match self.meta().await? {
            Some(meta) => self.store(&meta)?.discard(&self.table).await,
            None => Ok(()),
        }
    }

    /// Renaming millions of keys cannot be one step.
    async fn replace_with(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}
