//! A table's life: not there yet, created by the first write, ready, perhaps gone again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::Options;
use crate::model::MAX_IDENTIFIER_BYTES;
use crate::rules::{Event, Identity, Op, Outcome};
use crate::store::{Backend, Found, Status, Store};
use crate::{Error, ErrorKind, Fate, Recorded, Result, Settings, Who};

const STAGING_SUFFIX: &str = "__next";

pub(super) struct Table {
    pub backend: Box<dyn Backend>,
    pub options: Options,
    pub upgrading: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
    /// The table has been looked at, and has not since been found to have an older format.
    is_current: AtomicBool,
}

#[derive(Default)]
struct Known {
    store: Option<Arc<dyn Store>>,
    /// Outlives the store. A new, empty table would hide that the logins so far have been lost.
    has_had_table: bool,
}

impl Table {
    pub fn new(backend: Box<dyn Backend>, options: Options) -> Self {
        let (upgrading, known, is_current) = Default::default();
        Self { backend, options, upgrading, known, is_current }
    }

    pub fn may_be_old(&self) -> bool {
        !self.is_current.load(Relaxed)
    }

    fn known(&self) -> std::sync::MutexGuard<'_, Known> {
        crate::sync::lock(&self.known)
    }

    pub fn if_open(&self) -> Option<Arc<dyn Store>> {
        self.known().store.clone()
    }

    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        if let Some(store) = self.if_open() {
            return Ok(store);
        }
        match self.backend.open().await? {
            Found::Table(_, Status::Copying) if self.has_staged_copy().await => {
                Err(self.not_ready(Status::Copying).with_advice(&self.where_the_copy_is()))
            }
            found => self.accept(found),
        }
    }

    /// Keeps a table that has been found for some other purpose, if it is ready.
    pub fn note(&self, found: Found) {
        let _ = self.accept(found);
    }

    async fn has_staged_copy(&self) -> bool {
        let staging = self.backend.sibling(&self.staging_name());
        matches!(staging.open().await, Ok(Found::Table(_, Status::Staged)))
    }

    pub async fn open_or_create(&self) -> Result<Arc<dyn Store>> {
        let has_had_table = self.known().has_had_table;
        if has_had_table {
            self.open().await
        } else {
            self.open_or_create_with(Settings::default()).await
        }
    }

    async fn open_or_create_with(&self, settings: Settings) -> Result<Arc<dyn Store>> {
        match self.open().await {
            Err(error) if error.kind() == ErrorKind::NoTable => {
                self.check_durable().await?;
                self.accept(self.backend.create(settings, Status::Ready).await?)
            }
            opened => opened,
        }
    }

    /// Comes before a table is created where there was none.
    pub async fn check_durable(&self) -> Result<()> {
        if self.options.accept_loss { Ok(()) } else { self.backend.check_durable().await }
    }

    pub async fn init(&self, wanted: Settings) -> Result<Settings> {
        wanted.check()?;
        self.forget();
        let found = self.open_or_create_with(wanted).await?.settings();
        let (layout, capacity) =
            (wanted.layout.or(found.layout), wanted.capacity.or(found.capacity));
        if found != (Settings { layout, capacity, ..wanted }) {
            return Err(Error::conflict(format!(
                "table {} exists with other settings ({found}); choose another table",
                self.options.table
            )));
        }
        Ok(found)
    }

    pub async fn apply(&self, ops: Vec<Op>, deadline: Instant) -> Vec<Result<Outcome>> {
        let ops = Arc::new(ops);
        let outcomes = self.apply_once(&ops, deadline).await;
        if outcomes.iter().all(found_it_gone) {
            self.apply_once(&ops, deadline).await
        } else {
            outcomes
        }
    }

    async fn apply_once(&self, ops: &Arc<Vec<Op>>, deadline: Instant) -> Vec<Result<Outcome>> {
        let opened = if ops.iter().any(may_add_user) {
            self.open_or_create().await
        } else {
            self.open().await
        };
        let outcomes = match opened {
            Ok(store) => store.apply(ops.clone(), deadline).await,
            Err(error) if self.known().has_had_table => return vec![Err(error); ops.len()],
            Err(error) => return ops.iter().map(|op| without_table(op, &error)).collect(),
        };
        outcomes.into_iter().map(|outcome| self.watch(outcome)).collect()
    }

    /// Lets go of a table that has vanished, so that the next call looks for it afresh.
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NoTable) {
            self.forget();
        }
        result
    }

    pub fn forget(&self) {
        self.known().store = None;
    }

    fn accept(&self, found: Found) -> Result<Arc<dyn Store>> {
        self.is_current.store(!matches!(found, Found::Old(..)), Relaxed);
        match found {
            Found::Table(store, Status::Ready) => {
                *self.known() = Known { has_had_table: true, store: Some(store.clone()) };
                Ok(store)
            }
            Found::Table(_, status) => Err(self.not_ready(status)),
            Found::Recipe => Err(self.not_ready(Status::Adopting)),
            Found::Old(..) => Err(self.unusable("has an older format; run `loginbook upgrade`")),
            Found::Nothing => Err(self.missing()),
        }
    }

    fn missing(&self) -> Error {
        let (name, address) = (&self.options.table, self.backend.address());
        let message = if self.known().has_had_table {
            format!(
                "the table is gone: {address} no longer has {name}; restore it with `loginbook copy`, or start afresh with `loginbook init`"
            )
        } else {
            format!(
                "there is no table {name} in {address}; start one with `loginbook record NAME`, `loginbook import FILE` or `loginbook init`"
            )
        };
        Error::new(ErrorKind::NoTable, message)
    }

    /// The table in which `copy --replace` makes the copy that will replace this one.
    pub fn staging_name(&self) -> String {
        let room = MAX_IDENTIFIER_BYTES - STAGING_SUFFIX.len();
        format!("{}{STAGING_SUFFIX}", &self.options.table[..self.options.table.len().min(room)])
    }

    pub fn where_the_copy_is(&self) -> String {
        format!(
            "the whole copy is in the table {}, from which `loginbook copy` can read it",
            self.staging_name()
        )
    }

    fn not_ready(&self, status: Status) -> Error {
        let why = match status {
            Status::Copying => "is an unfinished copy; run the same `loginbook copy` again",
            Status::Staged => {
                "is a copy that was to replace another table; only `loginbook copy` reads it"
            }
            _ => {
                "has keys that loginbook has not taken over; stop their old writers, then run \
                  `loginbook check --repair --tz ZONE`"
            }
        };
        self.unusable(why)
    }

    pub fn unusable(&self, why: &str) -> Error {
        Error::new(
            ErrorKind::Unsafe,
            format!("table {} in {} {why}", self.options.table, self.backend.address()),
        )
    }
}

/// Whether a write failed because the table it was meant for has vanished, and so can be tried again.
pub(super) fn found_it_gone(outcome: &Result<Outcome>) -> bool {
    outcome
        .as_ref()
        .is_err_and(|it| (it.kind(), it.fate()) == (ErrorKind::NoTable, Fate::NotRecorded))
}

/// A write that is bound to be refused must not leave a table behind.
fn may_add_user(op: &Op) -> bool {
    match op {
        Op::Record(event) => !event.failed && !is_only_an_id(&event.identity),
        Op::Merge(_) | Op::Add { .. } | Op::RestoreRow(_) => true,
        Op::Set(..) | Op::Erase { .. } | Op::RestoreEntry(_) | Op::RestoreEvent(..) => false,
    }
}

fn is_only_an_id(identity: &Identity) -> bool {
    identity.name.is_none() && identity.external_id.is_none()
}

/// Whoever reports a login need not care whether the table is empty or not yet there.
fn without_table(op: &Op, error: &Error) -> Result<Outcome> {
    match (op, error.kind()) {
        (Op::Record(Event { identity, .. }), ErrorKind::NoTable) if is_only_an_id(identity) => {
            Err(Who::Id(identity.id.unwrap_or_default()).not_found())
        }
        (Op::Record(Event { failed: true, .. }), ErrorKind::NoTable) => {
            Ok(Outcome::Recorded(Recorded::default()))
        }
        _ => Err(error.clone()),
    }
}
