//! Bringing a table of an older format up to date.

use serde::Serialize;

use super::Book;
use super::table::Table;
use super::turn::{Turn, WAITING};
use crate::model::Reporter;
use crate::store::migrate::{self, Converted, OldTable, Stage};
use crate::store::{FORMAT, Found, Store};
use crate::{Error, Finding, Result, Severity};

/// How many users a finding names.
const NAMED_USERS: usize = 20;

/// What [`Book::upgrade`] did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Upgraded {
    /// False if the table was up to date already.
    pub upgraded: bool,
    /// The version of the format that it has now.
    pub format: u32,
    /// What could not be carried over in the usual way.
    pub findings: Vec<Finding>,
}

impl Book {
    /// Migrates a table of an older format. Any write does the same first, and so does any read of an
    /// SQLite file. Older releases are refused from then on.
    ///
    /// If it is interrupted, the next call takes it up again.
    pub async fn upgrade(&self) -> Result<Upgraded> {
        self.table.forget();
        let findings = self.table.upgrade(&self.progress).await?;
        self.store().await?;
        Ok(Upgraded {
            upgraded: findings.is_some(),
            format: FORMAT,
            findings: findings.unwrap_or_default(),
        })
    }

    /// Comes before each write. An upgrade may take far longer than the write's time-out.
    pub(crate) async fn upgrade_if_old(&self) -> Result<()> {
        if self.table.may_be_old() {
            // Boxed, since every login's future would otherwise have room for an upgrade.
            Box::pin(self.table.upgrade_in_passing(&self.progress)).await?;
        }
        Ok(())
    }
}

impl Table {
    /// For a caller who asked for something else, and hears of any findings only through an observer.
    pub async fn upgrade_in_passing(&self, progress: &Reporter) -> Result<()> {
        let findings = self.upgrade(progress).await.map_err(Error::before_any_write)?;
        if let Some((observer, findings)) = self.options.on_upgrade.as_ref().zip(findings) {
            observer(&Upgraded { upgraded: true, format: FORMAT, findings });
        }
        Ok(())
    }

    /// Gives the findings, or `None` if there was nothing to do.
    async fn upgrade(&self, progress: &Reporter) -> Result<Option<Vec<Finding>>> {
        let Some(old) = self.if_old().await? else { return Ok(None) };
        // The other callers of this handle wait here, and not all at the store's lease.
        let _only_one = self.upgrading.lock().await;
        if old.state().await?.0 == Stage::Untouched
            && let Err(error) = migrate::check_readable(&*old, progress).await
            && old.state().await?.0 == Stage::Untouched
        {
            return Err(error);
        }
        let advise = |error: Error| {
            error.with_advice("the table has an older format, and could not be upgraded")
        };
        old.begin().await.map_err(advise)?;
        let (stage, store) = old.state().await?;
        if stage == Stage::Done {
            return Ok(None);
        }
        let report_waiting = || {
            progress.report(WAITING, 0, None);
            Ok(())
        };
        let turn = Turn::take(store.clone(), report_waiting).await?;
        let findings = self.upgrade_in(&turn, &*old, &*store, progress).await;
        turn.end().await;
        findings.map_err(|error| error.with_advice("`loginbook upgrade` goes on with the upgrade"))
    }

    async fn upgrade_in(
        &self,
        turn: &Turn,
        old: &dyn OldTable,
        store: &dyn Store,
        progress: &Reporter,
    ) -> Result<Option<Vec<Finding>>> {
        let converted = match old.state().await?.0 {
            Stage::Done => return Ok(None),
            Stage::Cleaning => Converted::default(),
            _ => {
                migrate::convert(old, store, || turn.confirm(), progress, self.options.timeout)
                    .await?
            }
        };
        progress.report("removing the old data", 0, None);
        turn.confirm().await?;
        let findings = old.clean_up(&converted.demoted).await?;
        Ok(Some(demotions(&converted).into_iter().chain(findings).collect()))
    }

    async fn if_old(&self) -> Result<Option<Box<dyn OldTable>>> {
        Ok(match self.backend.open().await? {
            Found::Old(old, _) => Some(old),
            found => {
                self.note(found);
                None
            }
        })
    }
}

/// Reports the users whose column `external_id` could not become their key.
pub(super) fn demotions(Converted { demoted, .. }: &Converted) -> Option<Finding> {
    let ids: Vec<_> = demoted.iter().take(NAMED_USERS).map(ToString::to_string).collect();
    let more = if demoted.len() > NAMED_USERS { " and others" } else { "" };
    let message = format!(
        "the external_id of {} users is repeated, too long or otherwise invalid, and is now their column \
         old_external_id: ids {}{more}",
        demoted.len(),
        ids.join(", ")
    );
    (!demoted.is_empty()).then(|| Finding::new(Severity::Warning, message))
}
