//! Copying a whole table: backup, restore, and moving between stores.

mod transfer;

use std::sync::Arc;

use serde::Serialize;
use tokio::time::sleep;
use transfer::Transfer;

use super::Book;
use super::turn::{RETRY, Turn, WAITING};
use super::upgrade::demotions;
use crate::model::Marks;
use crate::store::migrate::{self, OldTable, Stage};
use crate::store::{Backend, Found, Lease, Status, Store};
use crate::{Error, ErrorKind, Finding, Layout, Result, Settings};

/// What [`Book::copy_to`] copied and verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Copied {
    /// Rows, with their columns.
    pub users: u64,
    /// Logins in the journal.
    pub logins: u64,
    /// Remembered event ids.
    pub event_ids: u64,
    /// What a source of an older format had that could not be carried over in the usual way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// The table that is copied, and what keeps pruning and erasure away from it.
struct Source {
    store: Arc<dyn Store>,
    guard: Guard,
}

enum Guard {
    Turn(Turn),
    /// The store takes no writes from us, so we can only see whether anybody else has had a turn.
    Unchanged(Lease),
    /// The table has an older format. It is left as it is, and is converted on its way.
    Old(Box<dyn OldTable>),
}

impl Source {
    async fn confirm(&self) -> Result<()> {
        match &self.guard {
            Guard::Turn(turn) => turn.confirm().await,
            Guard::Old(_) => Ok(()),
            Guard::Unchanged(lease) if self.store.current_lease().await? == *lease => Ok(()),
            Guard::Unchanged(_) => Err(Error::unavailable(
                "other long work ran on the source during the copy; run it again",
            )),
        }
    }

    async fn end(self) {
        if let Guard::Turn(turn) = self.guard {
            turn.end().await;
        }
    }
}

impl Book {
    /// Copies this table into `target`, which must be empty, and verifies the copy by reading it back.
    ///
    /// Until that is done the target refuses all use, and another copy to it starts afresh. Logins
    /// can go on meanwhile: each user's row, journal entries and event ids are copied as they were at
    /// one moment during the call. An empty table with other settings than this one's is refused.
    pub async fn copy_to(&self, target: &Book, layout: Option<Layout>) -> Result<Copied> {
        let source = match self.store_to_copy().await? {
            (store, Some(old)) => Source { store, guard: Guard::Old(old) },
            (store, None) => self.guard(store).await?,
        };
        let copied = match target.settings_for_copy(&source, layout).await {
            Ok(settings) => {
                self.fill(&source, &*target.table.backend, settings, Status::Ready).await
            }
            Err(error) => Err(error),
        };
        target.table.forget();
        source.end().await;
        copied
    }

    /// As [`Self::copy_to`], but replaces any table that `target` has, with its settings.
    ///
    /// The copy is first made and verified beside that table, which a failure until then leaves as it
    /// was. In an SQLite file it then takes the table's place in one transaction. On Redis it is copied
    /// once more; if that fails, the error names the table that holds the whole copy.
    pub async fn copy_over(&self, target: &Book, layout: Option<Layout>) -> Result<Copied> {
        let name = target.table.staging_name();
        let (store, old_source) = self.store_to_copy().await?;
        if old_source.is_some()
            && (target.address(), target.table()) == (self.address(), self.table())
        {
            return Err(same_table());
        }
        target.table.upgrade_in_passing(&self.progress).await?;
        let staging = target.table.backend.sibling(&name);
        let Found::Table(old, Status::Ready) = target.table.backend.open().await? else {
            let copied = self.copy_to(target, layout).await?;
            if let Found::Table(_, Status::Staged | Status::Copying) = staging.open().await? {
                staging.discard().await?;
            }
            return Ok(copied);
        };
        let is_in_use = |found| {
            matches!(
                found,
                Found::Recipe | Found::Old(..) | Found::Table(_, Status::Ready | Status::Adopting)
            )
        };
        if self.table() == name || is_in_use(staging.open().await?) {
            return Err(Error::conflict(format!(
                "--replace needs the table name {name}, which is in use"
            )));
        }
        let settings = carried_over(&*store, &*old, layout);
        let (source, turn) = match old_source {
            Some(source) => (Source { store, guard: Guard::Old(source) }, self.turn_at(old).await?),
            None => self.guard_both(store, target, old).await?,
        };
        let staged = self.fill(&source, &*staging, settings, Status::Staged).await;
        source.end().await;
        let replaced = match staged {
            Ok(copied) => self.replace(target, &*staging, &turn).await.map(|()| copied),
            Err(error) => {
                // If this fails too, the next try removes what is left.
                let _ = staging.discard().await;
                Err(error)
            }
        };
        turn.end().await;
        replaced
    }

    /// Refuses unless this table is absent, unused or an unfinished copy.
    async fn settings_for_copy(&self, source: &Source, layout: Option<Layout>) -> Result<Settings> {
        // An older release's unused table or unfinished copy is upgraded, and then judged like any other.
        if let Found::Old(old, status) = self.table.backend.open().await?
            && (status == Status::Copying
                || old.state().await?.1.marks().await? == Marks::default())
        {
            self.table.upgrade_in_passing(&self.progress).await?;
        }
        match self.table.backend.open().await? {
            Found::Nothing => {
                self.table.check_durable().await?;
                Ok(Settings { layout, capacity: None, ..source.store.settings() })
            }
            Found::Table(old, Status::Copying) => Ok(carried_over(&*source.store, &*old, layout)),
            Found::Table(old, Status::Ready) if is_unused(&*old).await? => {
                if let Guard::Turn(turn) = &source.guard {
                    check_other_table(turn, &*old).await?;
                }
                match (old.settings(), carried_over(&*source.store, &*old, layout)) {
                    (given, needed) if given == needed => Ok(needed),
                    (given, needed) => Err(self.refuse(&format!(
                        "was made with other settings ({given}) than the copy needs ({needed})"
                    ))),
                }
            }
            _ => Err(self.refuse("is not empty")),
        }
    }

    async fn replace(&self, target: &Book, staging: &dyn Backend, turn: &Turn) -> Result<()> {
        turn.confirm().await?;
        target.table.forget();
        let backend = &*target.table.backend;
        if backend.replace_with(&target.table.staging_name()).await? {
            return Ok(());
        }
        let Found::Table(store, Status::Staged) = staging.open().await? else {
            return Err(Error::unavailable("another copy has replaced this one; run it again"));
        };
        let (settings, source) = (store.settings(), self.guard(store).await?);
        let filled = self.fill(&source, backend, settings, Status::Ready).await;
        source.end().await;
        match filled {
            Ok(_) => staging.discard().await,
            Err(error) => Err(error.with_advice(&target.table.where_the_copy_is())),
        }
    }

    /// Puts a verified copy in place of whatever table `backend` has, and gives it `status`.
    async fn fill(
        &self,
        source: &Source,
        backend: &dyn Backend,
        settings: Settings,
        status: Status,
    ) -> Result<Copied> {
        if let Found::Table(old, _) = backend.open().await? {
            old.set_status(Status::Copying).await?;
            backend.discard().await?;
        }
        let Found::Table(copy, Status::Copying) = backend.create(settings, Status::Copying).await?
        else {
            return Err(Error::conflict(
                "somebody has just created the table that was to be filled",
            ));
        };
        let (progress, timeout) = (&self.progress, self.table.options.timeout);
        let copied = match &source.guard {
            Guard::Old(old) => {
                let converted =
                    migrate::convert(&**old, &*copy, || async { Ok(()) }, progress, timeout)
                        .await?;
                let migrate::Converted { users, logins, event_ids, .. } = converted;
                Copied { users, logins, event_ids, findings: Vec::from_iter(demotions(&converted)) }
            }
            _ => self.table.watch(
                Transfer { source: &*source.store, target: &*copy, progress, timeout }.run().await,
            )?,
        };
        source.confirm().await?;
        copy.set_status(status).await?;
        Ok(copied)
    }

    /// The table, and if it has an older format, the way to read that. A copy that is waiting to replace
    /// a table answers no questions, but can be copied.
    async fn store_to_copy(&self) -> Result<(Arc<dyn Store>, Option<Box<dyn OldTable>>)> {
        match self.table.backend.open().await? {
            Found::Table(store, Status::Staged | Status::Ready) => return Ok((store, None)),
            Found::Old(old, Status::Ready) => {
                if let (Stage::Untouched | Stage::Converting, store) = old.state().await? {
                    return Ok((store, Some(old)));
                }
            }
            _ => {}
        }
        self.table.forget();
        Ok((self.table.open().await?, None))
    }

    async fn guard(&self, store: Arc<dyn Store>) -> Result<Source> {
        let guard = match self.turn_at(store.clone()).await {
            Ok(turn) => Guard::Turn(turn),
            // A backup in a read-only place, a replica or a full disk must still be copied from.
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Unsafe) => {
                loop {
                    match store.current_lease().await? {
                        lease if lease.is_held() => self.progress.report(WAITING, 0, None),
                        lease => break Guard::Unchanged(lease),
                    }
                    sleep(RETRY).await;
                }
            }
            Err(error) => return Err(error),
        };
        Ok(Source { store, guard })
    }

    /// Takes the turns at both tables in a fixed order, so that copies in opposite directions do
    /// not wait for each other.
    async fn guard_both(
        &self,
        store: Arc<dyn Store>,
        target: &Book,
        old: Arc<dyn Store>,
    ) -> Result<(Source, Turn)> {
        let turn = self.turn_at(old.clone()).await?;
        if let Err(error) = check_other_table(&turn, &*store).await {
            turn.end().await;
            return Err(error);
        }
        if (target.address(), target.table()) < (self.address(), self.table()) {
            return Ok((self.guard(store).await?, turn));
        }
        turn.end().await;
        Ok((self.guard(store).await?, self.turn_at(old).await?))
    }

    fn refuse(&self, why: &str) -> Error {
        Error::conflict(format!(
            "table {} in {} {why}; copy to a new store or table, or give --replace",
            self.table(),
            self.address()
        ))
    }
}

/// The source's settings, in the layout that was asked for, or else that of the table which is there.
fn carried_over(source: &dyn Store, old: &dyn Store, layout: Option<Layout>) -> Settings {
    let old = old.settings();
    let layout = layout.or(old.layout);
    Settings {
        layout,
        capacity: old.capacity.filter(|_| layout == old.layout),
        ..source.settings()
    }
}

/// Two addresses can lead to one table, whose lease then shows through both.
async fn check_other_table(turn: &Turn, other: &dyn Store) -> Result<()> {
    if other.current_lease().await?.holder == turn.holder {
        return Err(same_table());
    }
    Ok(())
}

fn same_table() -> Error {
    Error::invalid("the source and the target are the same table")
}

async fn is_unused(store: &dyn Store) -> Result<bool> {
    Ok(store.user_count().await? == 0 && store.marks().await? == Marks::default())
}
