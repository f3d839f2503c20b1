//! A table's life: not there yet, created by the first write, ready, perhaps gone again.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::rules::{Event, Op, Outcome};
use crate::store::{Found, Site, Status, Store};
use crate::{Error, ErrorKind, Fate, Recorded, Result, Settings, Who};

pub(super) struct Table {
    pub site: Box<dyn Site>,
    pub name: String,
    pub timeout: Duration,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    store: Option<Arc<dyn Store>>,
    /// Outlives the store, so that a Redis which restarts empty gets the same kind of table again.
    settings: Settings,
}

impl Table {
    pub fn new(site: Box<dyn Site>, name: String, timeout: Duration) -> Self {
        Self { site, name, timeout, known: Mutex::default() }
    }

    fn known(&self) -> std::sync::MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        if let Some(store) = self.known().store.clone() {
            return Ok(store);
        }
        match self.site.open().await? {
            Found::Table(store, status) => self.accept(store, status),
            Found::Recipe => Err(self.not_ready(Status::Adopting)),
            Found::Nothing => Err(self.missing()),
        }
    }

    pub async fn open_or_create(&self) -> Result<Arc<dyn Store>> {
        let settings = self.known().settings;
        self.open_or_create_with(settings).await
    }

    async fn open_or_create_with(&self, settings: Settings) -> Result<Arc<dyn Store>> {
        match self.open().await {
            Err(error) if error.kind() == ErrorKind::NoTable => {
                let (store, status) = self.site.create(settings, Status::Ready).await?;
                self.accept(store, status)
            }
            opened => opened,
        }
    }

    pub async fn init(&self, wanted: Settings) -> Result<Settings> {
        wanted.check()?;
        let found = self.open_or_create_with(wanted).await?.settings();
        let (layout, capacity) =
            (wanted.layout.or(found.layout), wanted.capacity.or(found.capacity));
        if found != (Settings { layout, capacity, ..wanted }) {
            let layout =
                found.layout.map(|layout| format!("layout {layout}, ")).unwrap_or_default();
            return Err(Error::conflict(format!(
                "table {} exists with other settings ({layout}ids {}, names {}, history {}); choose another table",
                self.name, found.ids, found.names, found.history
            )));
        }
        Ok(found)
    }

    pub async fn apply(&self, ops: Vec<Op>, deadline: Instant) -> Vec<Result<Outcome>> {
        let ops = Arc::new(ops);
        let outcomes = self.apply_once(&ops, deadline).await;
        let found_it_gone = |outcome: &Result<_>| {
            outcome.as_ref().is_err_and(|error| {
                (error.kind(), error.fate()) == (ErrorKind::NoTable, Fate::NotRecorded)
            })
        };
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

    fn accept(&self, store: Arc<dyn Store>, status: Status) -> Result<Arc<dyn Store>> {
        if status != Status::Ready {
            return Err(self.not_ready(status));
        }
        *self.known() = Known { settings: store.settings(), store: Some(store.clone()) };
        Ok(store)
    }

    pub fn missing(&self) -> Error {
        let message = format!(
            "there is no table {} in {}; start one with `loginbook record NAME`, `loginbook import FILE` or `loginbook init`",
            self.name,
            self.site.address()
        );
        Error::new(ErrorKind::NoTable, message)
    }

    pub fn not_ready(&self, status: Status) -> Error {
        let why = match status {
            Status::Copying => "is an unfinished copy; run the same `loginbook copy` again",
            _ => {
                "has keys that loginbook has not taken over; stop their old writers, then run \
                  `loginbook check --repair --tz ZONE`"
            }
        };
        Error::new(
            ErrorKind::Unsafe,
            format!("table {} in {} {why}", self.name, self.site.address()),
        )
    }
}

/// A write that is bound to be refused must not leave a table behind.
fn may_add_user(op: &Op) -> bool {
    match op {
        Op::Record(event) => event.name.is_some() && !event.failed,
        Op::Merge(_) | Op::Add { .. } | Op::Restore(_) => true,
        Op::Set(..) | Op::Forget { .. } | Op::Erase { .. } => false,
    }
}

/// Whoever reports a login need not care whether the table is empty or not yet there.
fn without_table(op: &Op, error: &Error) -> Result<Outcome> {
    match (op, error.kind()) {
        (Op::Record(Event { name: Some(_), failed: true, .. }), ErrorKind::NoTable) => {
            Ok(Outcome::Recorded(Recorded::default()))
        }
        (Op::Record(Event { name: None, id: Some(id), .. }), ErrorKind::NoTable) => {
            Err(Who::Id(*id).not_found())
        }
        _ => Err(error.clone()),
    }
}
