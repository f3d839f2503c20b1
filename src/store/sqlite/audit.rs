//! Checking and repairing an SQLite table. Its indexes are its lists, and SQLite verifies those;
//! what is left to us is whatever plain SQL can have done to the rows.

use rusqlite::types::Value;

use super::{SCAN_ROWS, Sqlite, tables::Tables};
use crate::model::spelling;
use crate::rules::Row;
use crate::store::{Audit, Marks};
use crate::{ErrorKind, Finding, MAX_LOGIN_TIMES, Name, Result, Severity, Time, TimeZone, UserId};

const DURABILITY: &str = "every acknowledged login is on disk: a crash or a power cut loses none";
const INDEXES: [&str; 3] = ["name", "top", "recent"];
const STRAY_EXTRAS: &str = r#"FROM "_{t}_extras" WHERE user_id NOT IN (SELECT user_id FROM "{t}")"#;

pub(super) async fn run(store: &Sqlite, audit: &Audit) -> Result<Vec<Finding>> {
    let mut findings = vec![Finding::new(Severity::Note, DURABILITY)];
    let faults = store.read(structure_faults).await?;
    if audit.repair && !faults.is_empty() {
        store.write(rebuild).await?;
        let left = store.read(structure_faults).await?;
        let severity =
            |fault| if left.contains(fault) { Severity::Damage } else { Severity::Repaired };
        findings.extend(faults.iter().map(|fault| Finding::new(severity(fault), fault)));
    } else {
        findings.extend(faults.into_iter().map(|fault| audit.fault(fault)));
    }

    let (mut from, mut done) = (Some(UserId::MIN), 0);
    while let Some(first) = from {
        let zone = audit.zone.clone().unwrap_or(TimeZone::UTC);
        let cells = store
            .read(move |t| t.list(&t.sql.rows_from, (first, SCAN_ROWS as i64), Cells::read))
            .await?;
        from = cells.get(SCAN_ROWS - 1).and_then(|last| last.id.checked_add(1));
        done += cells.len();
        audit.progress.report("checking users", done, None);
        for cells in cells {
            let id = cells.id;
            findings.extend(match cells.tidy(store.settings.names, &zone) {
                Ok(None) => None,
                Ok(Some(row)) if audit.repair => Some(match store.write(move |t| mend(t, &cells, &row)).await {
                    Ok(()) => audit.fault(untidy(id)),
                    Err(error) if error.kind() == ErrorKind::Damaged => {
                        Finding::new(Severity::Damage, format!("user {id} has a name that is another's once tidied; change it with SQL"))
                    }
                    Err(error) => return Err(error),
                }),
                Ok(Some(_)) => Some(audit.fault(untidy(id))),
                Err(cell) => Some(Finding::new(Severity::Damage, format!("user {id} has an unreadable {cell}; correct it with SQL"))),
            });
        }
    }
    Ok(findings)
}

fn untidy(id: UserId) -> String {
    format!("the row of user {id} was not in the form that loginbook writes")
}

fn structure_faults(t: &Tables) -> Result<Vec<String>> {
    let mut faults = t.list("PRAGMA integrity_check", [], |row| Ok(row.get::<_, String>(0)?))?;
    faults.retain(|line| line != "ok");
    for index in INDEXES.map(|index| format!("_{}:{index}", t.sql.table)) {
        if t.count("SELECT count(*) FROM sqlite_schema WHERE name = ?", [&index])? == 0 {
            faults.push(format!("the index {index} was missing"));
        }
    }
    if t.value(&t.sql.highest_held, [])? > Some(t.marks()?.highest_id) {
        faults.push("the next id was not above every id in use".into());
    }
    match t.count(&t.sql.for_table(&format!("SELECT count(*) {STRAY_EXTRAS}")), [])? {
        0 => {}
        strays => faults.push(format!(
            "{strays} users had been deleted without their history and journal entries"
        )),
    }
    Ok(faults)
}

fn rebuild(t: &Tables) -> Result<()> {
    let mut script = t.sql.create_indexes();
    // Whoever deleted a row meant the user to go, so the rest is left for an erasure to finish.
    script += &format!(
        r#"REPLACE INTO "_{{t}}_erasures" SELECT user_id, 0, {} {STRAY_EXTRAS};"#,
        Time::now().millis()
    );
    script += &format!(
        r#"DELETE FROM "_{{t}}_events" WHERE user_id IN (SELECT user_id {STRAY_EXTRAS});"#
    );
    script += &format!(r#"DELETE {STRAY_EXTRAS}; REINDEX "{{t}}";"#);
    t.db.execute_batch(&t.sql.for_table(&script))?;
    t.advance(Marks {
        highest_id: t.value(&t.sql.highest_held, [])?.unwrap_or(0),
        ..Marks::default()
    })
}

/// A row as it stands, whatever it holds.
#[derive(PartialEq)]
struct Cells {
    id: UserId,
    name: Value,
    count: Value,
    last: Value,
    extras: Option<Vec<u8>>,
}

impl Cells {
    fn read(row: &rusqlite::Row) -> Result<Self> {
        let (id, name, count, last, extras) = row.try_into()?;
        Ok(Self { id, name, count, last, extras })
    }

    /// The row that these cells should be rewritten as, if any; or the cell that makes no sense.
    fn tidy(&self, names: crate::Names, zone: &TimeZone) -> Result<Option<Row>, &'static str> {
        let Value::Text(written) = &self.name else { return Err("name") };
        let name = Name::new(written).map_err(|_| "name")?;
        let Value::Integer(count) = self.count else { return Err("login_times") };
        let count = u64::try_from(count)
            .ok()
            .filter(|&count| count <= MAX_LOGIN_TIMES + MAX_LOGIN_TIMES / 20)
            .ok_or("login_times")?;
        let (last, last_is_tidy) = match &self.last {
            Value::Null => (None, true),
            Value::Text(cell) => match Time::from_cell(cell) {
                Some(last) if last.cell() == *cell => (Some(last), true),
                _ => (
                    Some(
                        spelling::read(cell, Some(zone))
                            .ok()
                            .filter(|at| at.millis() >= 0)
                            .ok_or("last_login_time")?,
                    ),
                    false,
                ),
            },
            _ => return Err("last_login_time"),
        };
        let key = name.key(names);
        let row = Row::from_cells(self.id, name, count, last)
            .with_extras(self.extras.as_deref().unwrap_or_default())
            .ok_or("extras")?;
        let is_tidy = last_is_tidy && row.name.as_str() == written && row.key == key;
        Ok((!is_tidy).then_some(Row { key, ..row }))
    }
}

fn mend(t: &Tables, seen: &Cells, row: &Row) -> Result<()> {
    // Left alone if it has been written since it was read.
    if t.list(&t.sql.row_by_id, [row.id], Cells::read)?.first() == Some(seen) {
        t.run(&t.sql.delete_row, [row.id])?;
        t.run(&t.sql.delete_extras, [row.id])?;
        t.put_row(None, row)?;
    }
    Ok(())
}
