//! Checking and repairing an SQLite table. Its indexes are its lists, and SQLite verifies those;
//! what is left to us is whatever plain SQL can have done to the rows.

use futures_util::FutureExt;
use rusqlite::Connection;

use super::{Schema, Sqlite};
use crate::model::{Marks, spelling};
use crate::rules::Row;
use crate::store::sql::database::{Value, values};
use crate::store::sql::users::SCAN_ROWS;
use crate::store::sql::{Sql, Tables, rows};
use crate::store::{Audit, Upkeep};
use crate::{
    ErrorKind, Finding, MAX_LOGIN_TIMES, Name, Names, Result, Severity, Time, TimeZone, UserId,
};

const DURABILITY: &str = "every acknowledged login is on disk: a crash or a power cut loses none";

/// The users who have extras or attempts, and neither a row nor an erasure that will remove those.
const STRAYS: &str = r#"(SELECT user_id FROM "_{t}_users" UNION SELECT DISTINCT user_id FROM "_{t}_attempts"
    EXCEPT SELECT user_id FROM "{t}" EXCEPT SELECT user_id FROM "_{t}_erasing")"#;

/// Whoever deleted a row meant the user to go, so the rest is left for an erasure to finish.
const REPAIR: &str = r#"
    INSERT INTO "_{t}_erasing" SELECT user_id, (SELECT coalesce(max(id), 0) FROM "_{t}_attempts"), 0, 0 FROM STRAYS;
    DELETE FROM "_{t}_users" WHERE user_id NOT IN (SELECT user_id FROM "{t}");
    DELETE FROM "_{t}_arrivals" WHERE user_id NOT IN (SELECT user_id FROM "{t}");
    REINDEX "{t}";
"#;

pub(super) async fn run(store: &Sql<Sqlite>, audit: &Audit) -> Result<Vec<Finding>> {
    let mut findings = vec![Finding::new(Severity::Note, DURABILITY)];
    let faults = structure_faults(store).await?;
    if audit.repair && !faults.is_empty() {
        rebuild(store).await?;
        let left = structure_faults(store).await?;
        let severity =
            |fault| if left.contains(fault) { Severity::Damage } else { Severity::Repaired };
        findings.extend(faults.iter().map(|fault| Finding::new(severity(fault), fault)));
    } else {
        findings.extend(faults.into_iter().map(|fault| audit.fault(fault)));
    }

    let (mut from, mut done) = (Some(UserId::MIN), 0);
    while let Some(first) = from {
        let range = values![first, SCAN_ROWS as u64];
        let rows = store
            .read(move |t| async move { t.query(&t.sql.rows_from, &range).await }.boxed())
            .await?;
        from = rows.get(SCAN_ROWS - 1).and_then(|last| last[0].integer()?.checked_add(1));
        done += rows.len();
        audit.progress.report("checking users", done, None);
        for cells in rows {
            findings.extend(check_row(store, audit, cells).await?);
        }
    }
    Ok(findings)
}

async fn structure_faults(store: &Sql<Sqlite>) -> Result<Vec<String>> {
    store.marks().await?;
    let sql = store.statements.clone();
    let find = move |db: &mut Connection| {
        let mut check = db.prepare("PRAGMA integrity_check")?;
        let mut faults: Vec<String> =
            check.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        faults.retain(|line| line != "ok");
        let schema = Schema { db, table: &sql.table };
        for index in schema.names("INDEX") {
            if schema.definition(&index)?.is_none() {
                faults.push(format!("the index {index} was missing"));
            }
        }
        let number = |query: &str| {
            db.query_row(&sql.for_table(query), [], |row| row.get::<_, Option<i64>>(0))
        };
        let marked =
            r#"SELECT max(CAST(value AS INTEGER)) FROM "_{t}_meta" WHERE key = 'highest_id'"#;
        if number(&sql.highest_held)? > number(marked)?.or(Some(0)) {
            faults.push("the next id was not above every id in use".into());
        }
        if let Some(strays @ 1..) = number(&format!("SELECT count(*) FROM {STRAYS}"))? {
            faults.push(format!("{strays} users had been deleted without their journal entries"));
        }
        Ok(faults)
    };
    store.database.0.read(find).await
}

async fn rebuild(store: &Sql<Sqlite>) -> Result<()> {
    let (sql, file) = (store.statements.clone(), &store.database.0);
    let repair = move |db: &mut Connection| {
        Schema { db, table: &sql.table }.create_tables()?;
        db.execute_batch(&sql.for_table(&REPAIR.replace("STRAYS", STRAYS)))?;
        Ok(db.query_row(&sql.highest_held, [], |row| row.get::<_, Option<i64>>(0))?)
    };
    let highest_id = file.write(file.deadline(), repair).await?.unwrap_or(0);
    store.advance(Marks { highest_id, ..Marks::default() }).await
}

async fn check_row(
    store: &Sql<Sqlite>,
    audit: &Audit,
    cells: Vec<Value>,
) -> Result<Option<Finding>> {
    let id = cells[0].integer().unwrap_or_default();
    let damage =
        |what: String| Ok(Some(Finding::new(Severity::Damage, format!("user {id} has {what}"))));
    let zone = audit.zone.clone().unwrap_or(TimeZone::UTC);
    let row = match tidied(id, &cells, store.settings.names, &zone) {
        Ok(None) => return Ok(None),
        Ok(Some(row)) => row,
        Err(cell) => return damage(format!("an unreadable {cell}; correct it with SQL")),
    };
    if audit.repair {
        match store.write(move |t| mend(t, cells, row).boxed()).await {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                return damage("a name that is another's once tidied; change it with SQL".into());
            }
            mended => mended?,
        }
    }
    Ok(Some(audit.fault(format!("the row of user {id} was not in the form that loginbook writes"))))
}

/// The row that these cells should be rewritten as, if any; or the cell that makes no sense.
fn tidied(
    id: UserId,
    cells: &[Value],
    names: Names,
    zone: &TimeZone,
) -> Result<Option<Row>, &'static str> {
    let written = cells[1].text().ok_or("name")?;
    let name = Name::new(written).map_err(|_| "name")?;
    let count = cells[2].integer().and_then(|count| u64::try_from(count).ok());
    let count = count.filter(|&count| count <= MAX_LOGIN_TIMES + MAX_LOGIN_TIMES / 20);
    let last = match &cells[3] {
        Value::Null => None,
        cell => {
            let text = cell.text().ok_or("last_login_time")?;
            let own = Time::from_cell(text).filter(|last| last.cell() == text);
            let other = || spelling::read(text, Some(zone)).ok().filter(|at| at.millis() >= 0);
            Some(own.or_else(other).ok_or("last_login_time")?)
        }
    };
    let key = name.key(names);
    let row = Row::from_cells(id, name, count.ok_or("login_times")?, last);
    let row = rows::with_extras(row, &cells[4..]).ok_or("extras")?;
    let is_tidy = last.map(Time::cell).as_deref() == cells[3].text()
        && row.name.as_str() == written
        && row.key == key;
    Ok((!is_tidy).then_some(Row { key, ..row }))
}

/// The row is left alone if it has been written since it was read.
async fn mend(t: &mut Tables<'_>, seen: Vec<Value>, row: Row) -> Result<()> {
    let id = values![row.id];
    if t.query(&t.sql.row_by_id, &id).await? == [seen] {
        t.query(&t.sql.delete_row, &id).await?;
        t.query(&t.sql.delete_extras, &id).await?;
        t.put_rows(vec![(None, &row)]).await?;
    }
    Ok(())
}
