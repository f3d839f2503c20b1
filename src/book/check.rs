//! Verifying a table, repairing it, and taking over the keys of the reference recipe.

use serde::Serialize;

use super::Book;
use crate::journal::Entry;
use crate::store::{Audit, Found, Marks, Status, Store};
use crate::{ErrorKind, Layout, Period, Result, Settings, Time, TimeZone};

/// How many findings a report lists. The rest are counted.
const LISTED_FINDINGS: usize = 200;

crate::model::worded! {
    /// How much a [`Finding`] matters.
    Severity {
        /// Structures disagree, and answers may be wrong.
        Damage = "damage",
        /// It was damage until this run.
        Repaired = "repaired",
        /// The server's settings put data at risk, or something needs a person's eye.
        Warning = "warning",
        /// For information.
        Note = "note",
    }
}

/// Something that a check found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What and where.
    pub message: String,
}

impl Finding {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into() }
    }
}

impl Audit {
    /// Damage of a kind that a repair mends.
    pub fn fault(&self, message: impl Into<String>) -> Finding {
        Finding::new(if self.repair { Severity::Repaired } else { Severity::Damage }, message)
    }
}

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
        self.audit(Audit {
            repair: false,
            adopting: false,
            zone: None,
            progress: self.progress.clone(),
        })
        .await
    }

    /// Rebuilds from the rows whatever disagrees with them, while logins go on.
    ///
    /// On a Redis that holds the keys of the reference recipe, this takes them over in place. Their
    /// times carry no zone, so `zone` must say where they were written.
    pub async fn repair(&self, zone: Option<&TimeZone>) -> Result<Checked> {
        let mut audit = Audit {
            repair: true,
            adopting: true,
            zone: zone.cloned(),
            progress: self.progress.clone(),
        };
        let store = match self.table.site.open().await? {
            Found::Table(store, Status::Adopting) => store,
            Found::Recipe if zone.is_none() => return Err(needs_zone()),
            Found::Recipe => {
                let settings = Settings { layout: Some(Layout::Classic), ..Settings::default() };
                self.table.site.create(settings, Status::Adopting).await?.0
            }
            _ => {
                audit.adopting = false;
                return self.audit(audit).await;
            }
        };
        zone.ok_or_else(needs_zone)?;
        let checked = conclude(store.audit(&audit).await?, &*store).await?;
        if checked.ok {
            store.set_status(Status::Ready).await?;
        }
        Ok(checked)
    }

    async fn audit(&self, audit: Audit) -> Result<Checked> {
        let store = self.store().await?;
        let mut findings = self.table.watch(store.audit(&audit).await)?;
        match self.audit_journal(&audit).await {
            Ok(finding) => findings.extend(finding),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                findings.push(Finding::new(Severity::Damage, error.to_string()))
            }
            Err(error) => return Err(error),
        }
        conclude(findings, &*store).await
    }

    async fn audit_journal(&self, audit: &Audit) -> Result<Vec<Finding>> {
        let earliest = |first: &mut Option<Time>, entry: Entry| {
            if !entry.failed && first.is_none_or(|first| entry.at < first) {
                *first = Some(entry.at);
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
        let unfinished =
            if audit.repair { self.finish_erasures().await? } else { store.erasures().await? };
        findings.extend(
            (!unfinished.is_empty())
                .then(|| audit.fault(format!("{} erasures had not finished", unfinished.len()))),
        );
        Ok(findings)
    }
}

fn needs_zone() -> crate::Error {
    crate::Error::invalid(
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
