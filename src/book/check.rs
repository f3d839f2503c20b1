//! Verifying a table, repairing it, and taking over the keys of the reference recipe.

use serde::Serialize;

use super::{Book, turn::Turn};
use crate::model::{Marks, Stamp};
use crate::store::{Audit, Erasure, Found, Status, Store};
use crate::{
    Error, ErrorKind, Finding, Layout, Period, Result, Settings, Severity, Time, TimeZone,
};

/// How many findings a report lists. The rest are counted.
const LISTED_FINDINGS: usize = 200;

/// The result of [`Book::check`] or [`Book::repair`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Checked {
    /// No damage remains.
    pub ok: bool,
    /// The users in the table.
    pub users: u64,
    /// What was found, damage first.
    pub findings: Vec<Finding>,
}

impl Book {
    /// Verifies that lists, name keys and the next id agree with the rows, and says what the
    /// server's settings would lose in a crash. Writes nothing, and logins can go on meanwhile.
    pub async fn check(&self) -> Result<Checked> {
        let progress = self.progress.clone();
        let audit = Audit { repair: false, adopting: false, zone: None, progress };
        self.audit(audit, None).await.map_err(Error::without_advice_to_check)
    }

    /// Rebuilds from the rows whatever disagrees with them, while logins go on.
    ///
    /// On a Redis that holds the keys of the reference recipe, this takes them over in place. Their
    /// times carry no zone, so `zone` must say where they were written.
    pub async fn repair(&self, zone: Option<&TimeZone>) -> Result<Checked> {
        self.repair_or_adopt(zone).await.map_err(Error::without_advice_to_check)
    }

    async fn repair_or_adopt(&self, zone: Option<&TimeZone>) -> Result<Checked> {
        self.upgrade_if_old().await?;
        let adopted = match self.table.backend.open().await? {
            Found::Recipe | Found::Table(_, Status::Adopting) if zone.is_none() => {
                return Err(needs_zone());
            }
            Found::Table(store, Status::Adopting) => Some(store),
            Found::Recipe => {
                let settings = Settings { layout: Some(Layout::Classic), ..Settings::default() };
                match self.table.backend.create(settings, Status::Adopting).await? {
                    Found::Table(store, Status::Adopting) => Some(store),
                    _ => None,
                }
            }
            _ => None,
        };
        let (adopting, progress) = (adopted.is_some(), self.progress.clone());
        let audit = Audit { repair: true, adopting, zone: zone.cloned(), progress };
        let turn = match &adopted {
            Some(store) => self.turn_at(store.clone()).await?,
            None => self.turn().await?,
        };
        let checked = match &adopted {
            Some(store) => adopt(&**store, &audit).await,
            None => self.audit(audit, Some(&turn)).await,
        };
        turn.end().await;
        checked
    }

    /// A repair has the turn. A plain check takes none, so that it also works without write access.
    async fn audit(&self, audit: Audit, turn: Option<&Turn>) -> Result<Checked> {
        let store = self.store().await?;
        let mut findings = self.table.watch(store.audit(&audit).await)?;
        match self.audit_journal(&audit, turn).await {
            Ok(finding) => findings.extend(finding),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let cause = error.without_advice_to_check().to_string();
                findings.push(Finding::new(Severity::Damage, cause))
            }
            Err(error) => return Err(error),
        }
        conclude(findings, &*store).await
    }

    async fn audit_journal(&self, audit: &Audit, turn: Option<&Turn>) -> Result<Vec<Finding>> {
        let earliest = |first: &mut Option<Time>, stamp: Stamp| {
            if !stamp.failed && first.is_none_or(|first| stamp.at < first) {
                *first = Some(stamp.at);
            }
        };
        let first_login = self.fold_journal(Period::default(), None, earliest).await?;
        let (store, mut findings) = (self.store().await?, Vec::new());
        let marked = store.marks().await?.first_login;
        if first_login.is_some_and(|first| marked.is_none_or(|marked| first < marked)) {
            findings.push(audit.fault("the journal had logins from before its recorded start"));
            if audit.repair {
                store.advance(Marks { first_login, ..Marks::default() }).await?;
            }
        }
        let unfinished = match turn {
            Some(turn) => self.finish_erasures(turn).await?,
            None => abandoned_erasures(&*store).await?,
        };
        findings.extend(
            (!unfinished.is_empty())
                .then(|| audit.fault(format!("{} erasures had not finished", unfinished.len()))),
        );
        Ok(findings)
    }
}

async fn adopt(store: &dyn Store, audit: &Audit) -> Result<Checked> {
    let checked = conclude(store.audit(audit).await?, store).await?;
    if checked.ok {
        store.set_status(Status::Ready).await?;
    }
    Ok(checked)
}

/// An erasure that is under way has the lease, and is no damage.
async fn abandoned_erasures(store: &dyn Store) -> Result<Vec<Erasure>> {
    let (lease, erasures) = (store.current_lease().await?, store.erasures().await?);
    let is_idle = !lease.is_held() && store.current_lease().await? == lease;
    Ok(if is_idle { erasures } else { Vec::new() })
}

fn needs_zone() -> Error {
    Error::invalid(
        "the recipe's times carry no zone: give the zone of the machine that wrote them with --tz",
    )
}

async fn conclude(mut findings: Vec<Finding>, store: &dyn Store) -> Result<Checked> {
    findings.sort_by_key(|finding| finding.severity as u8);
    let ok = findings.first().is_none_or(|finding| finding.severity != Severity::Damage);
    let mut listed = Vec::new();
    for alike in findings.chunk_by(|a, b| a.severity == b.severity) {
        listed.extend(alike.iter().take(LISTED_FINDINGS).cloned());
        if alike.len() > LISTED_FINDINGS {
            listed.push(Finding::new(
                alike[0].severity,
                format!("and {} more", alike.len() - LISTED_FINDINGS),
            ));
        }
    }
    // The damage may be to the very thing that counts the users.
    let users = store.user_count().await.or_else(|error| if ok { Err(error) } else { Ok(0) })?;
    Ok(Checked { ok, users, findings: listed })
}
