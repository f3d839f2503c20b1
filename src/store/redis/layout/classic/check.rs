//! Checking and repairing the classic keys. Taking over the reference recipe's is the same work, on
//! keys that are all found wanting.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::{Cells, Reading};
use super::keys::{CELLS, Classic, EXTERNAL_ID, Kind, exact_id};
use crate::model::{Key, Marks, Position, check_column_name};
use crate::rules::Row;
use crate::store::redis::check::Auditor;
use crate::store::redis::connection::Request;
use crate::store::redis::cursor::{self, Scan};
use crate::store::redis::lookup::{CALL_ITEMS, Pointer};
use crate::store::redis::script::{MEND, TIDY};
use crate::{Result, Severity, Time, TimeZone, UserId};

/// The endings of users' keys are remembered for erasure, up to this many.
const MOST_ENDINGS: usize = 1000;

/// What a pass over the keys found.
#[derive(Default)]
struct Survey {
    /// Each id that has any key, and its extra columns.
    users: BTreeMap<UserId, Vec<String>>,
    /// The names and external ids that have a pointer.
    names: Vec<Key>,
}

pub(super) async fn run(auditor: &mut Auditor<'_>, keys: &Classic) -> Result<()> {
    auditor
        .derived_keys(&[(&keys.recent, "zset"), (&keys.top, "zset"), (&keys.latest, "list")])
        .await?;
    let Survey { users, names } = survey(auditor, keys).await?;
    let users: Vec<_> = users.into_iter().collect();
    let (mut rows, mut columns) = (Vec::new(), BTreeSet::new());
    let mut pointed_at = None;
    for (step, some) in users.chunks(CALL_ITEMS).enumerate() {
        auditor.audit.progress.report("checking users", step * CALL_ITEMS, Some(users.len()));
        let cells = read_cells(auditor, keys, some).await?;
        let mut cells = well_typed(auditor, keys, cells).await?;
        // These were erased after their keys were listed, and a name seen earlier must not revive them.
        cells.retain(|cells| cells.values.iter().any(Option::is_some));
        if cells.is_empty() {
            continue;
        }
        if pointed_at.is_none() && cells.iter().any(|cells| cells.values[0].is_none()) {
            pointed_at = Some(names_by_id(auditor, &names).await?);
        }
        for row in tidy(auditor, keys, cells, pointed_at.as_ref()).await? {
            rows.extend(row.keys().map(|key| (row.id, key)));
            columns.extend(row.columns.into_keys());
        }
    }

    // Listing a user whose keys were not rewritten would pass their local time off as UTC.
    if auditor.audit.adopting && auditor.has_found_damage() {
        return Ok(());
    }
    let mut ids: BTreeSet<_> = users.iter().map(|user| user.0).collect();
    for key in [&keys.recent, &keys.top] {
        ids.extend(members(auditor, key).await?);
    }
    let script = if auditor.audit.repair { &MEND } else { &auditor.store.layout.scripts().verify };
    auditor.places(script, auditor.audit.repair, &ids.into_iter().collect::<Vec<_>>()).await?;
    let highest_id = users.last().map_or(0, |user| user.0);
    auditor.marks(Marks { highest_id, columns, ..Marks::default() }).await?;
    auditor.pointers(&names, &rows).await
}

async fn survey(auditor: &mut Auditor<'_>, keys: &Classic) -> Result<Survey> {
    let (mut survey, mut scan, mut seen) = (Survey::default(), Scan::keys(0, keys.pattern()), 0);
    let (mut strays, mut endings) = (BTreeSet::new(), BTreeSet::new());
    while let Some(found) = scan.next(&auditor.store.server).await? {
        seen += found.len();
        auditor.audit.progress.report("listing keys", seen, None);
        for key in found.iter().filter_map(|key| str::from_utf8(key).ok()) {
            let kind = keys.kind(key);
            if let Kind::Cell(_, ending) = kind
                && !CELLS.contains(&ending)
                && !endings.contains(ending)
            {
                endings.insert(ending.to_owned());
            }
            match kind {
                Kind::Cell(id, column) if CELLS.contains(&column) => _ = survey.users.entry(id).or_default(),
                Kind::Cell(id, column) if column == EXTERNAL_ID || check_column_name(column).is_ok() => survey.users.entry(id).or_default().push(column.into()),
                Kind::Cell(..) => _ = strays.insert(format!("{key} cannot be a column under that name; it stays until its user is erased")),
                Kind::Extras(id) => _ = survey.users.entry(id).or_default(),
                Kind::Pointer(key) => survey.names.push(key),
                Kind::NoneUser => _ = strays.insert(format!("{key} is what the recipe wrote for unknown names; it belongs to no user, and can be deleted")),
                Kind::List | Kind::Private | Kind::Foreign => {}
            }
        }
    }
    strays.into_iter().for_each(|stray| auditor.say(Severity::Warning, stray));
    if endings.len() > MOST_ENDINGS {
        auditor.say(Severity::Warning, format!("users have keys with over {MOST_ENDINGS} different endings; erasure removes only their columns"));
    } else if auditor.audit.repair {
        let found: Vec<_> =
            endings.iter().map(|ending| ("set", format!("found:{ending}"), 1)).collect();
        auditor.store.server.write::<()>(auditor.store.meta_call(found)).await?;
    }
    Ok(survey)
}

async fn names_by_id(auditor: &Auditor<'_>, names: &[Key]) -> Result<BTreeMap<UserId, Key>> {
    let mut by_id = BTreeMap::new();
    for some in names.chunks(cursor::STEP) {
        let owners = auditor.store.pointers(some, auditor.store.server.deadline()).await?;
        by_id.extend(
            owners
                .into_iter()
                .zip(some)
                .filter(|(_, key)| key.external_id().is_none())
                .filter_map(|(owner, name)| Some((Pointer::parse(&owner?)?.id, name.clone()))),
        );
    }
    Ok(by_id)
}

/// Each user's keys in one `MGET`, so that a write in between cannot make them look at odds.
async fn read_cells(
    auditor: &Auditor<'_>,
    keys: &Classic,
    users: &[(UserId, Vec<String>)],
) -> Result<Vec<Cells>> {
    let mut unread: Vec<_> = users
        .iter()
        .map(|(id, columns)| Cells { id: *id, columns: columns.clone(), values: Vec::new() })
        .collect();
    let mut read = Vec::new();
    while !unread.is_empty() {
        let requests: Vec<_> =
            unread.iter().map(|cells| Request::at(0, "MGET", cells.keys(keys))).collect();
        for (mut cells, values) in std::mem::take(&mut unread)
            .into_iter()
            .zip(auditor.store.server.read_all(&requests).await?)
        {
            cells.values = values;
            let more = cells.unread_columns();
            let list = if more.is_empty() { &mut read } else { &mut unread };
            cells.columns.extend(more);
            list.push(cells);
        }
    }
    Ok(read)
}

/// Reports, and in a repair rewrites, keys that are not as loginbook writes them. Gives the rows.
async fn tidy(
    auditor: &mut Auditor<'_>,
    keys: &Classic,
    users: Vec<Cells>,
    pointed_at: Option<&BTreeMap<UserId, Key>>,
) -> Result<Vec<Row>> {
    let (store, audit) = (auditor.store, auditor.audit);
    let ids: Vec<_> = users.iter().map(|cells| cells.id).collect();
    let taken_over: Vec<Option<f64>> =
        store.server.read(Request::on("ZMSCORE", &keys.recent, &ids)).await?;
    let zone = audit.zone.clone().unwrap_or(TimeZone::UTC);
    let (mut rows, mut call, mut rewritten) = (Vec::new(), store.call(&TIDY, 0), 0);
    call.key(&keys.recent);
    for (cells, taken_over) in users.iter().zip(taken_over) {
        let fallback_name = pointed_at.and_then(|names| names.get(&cells.id)).map(Key::as_str);
        let is_local = audit.adopting && taken_over.is_none();
        let has_extras = cells.values[CELLS.len()].is_some();
        let row = match cells.row(&Reading {
            names: store.settings.names,
            zone: &zone,
            is_local,
            fallback_name,
        }) {
            Ok(row) if cells.has_row() || fallback_name.is_some() => Some(row),
            _ if !cells.has_row() && !has_extras => continue,
            _ if !cells.has_row() => None,
            Ok(_) => continue,
            Err(place) => {
                auditor.say(
                    Severity::Damage,
                    format!(
                        "{} is unreadable; correct it with SET, or delete it",
                        cells.keys(keys)[place]
                    ),
                );
                continue;
            }
        };
        if is_local || row.as_ref().is_none_or(|row| !cells.say(row)) {
            if !is_local {
                auditor.fault(format!(
                    "the keys of user {} were not in the form that loginbook writes",
                    cells.id
                ));
            }
            let marked = |value: &Option<Vec<u8>>| {
                value.as_ref().map(|value| [b"=", &value[..]].concat()).unwrap_or_default()
            };
            call.arg(cells.id)
                .arg(row.as_ref().and_then(|row| row.last).map_or(Position::NEVER, Time::millis))
                .arg(cells.values.len());
            for ((key, found), wanted) in
                cells.keys(keys).iter().zip(&cells.values).zip(cells.wanted(row.as_ref()))
            {
                call.key(key).arg(marked(found)).arg(marked(&wanted));
            }
            rewritten += 1;
        }
        rows.extend(row);
    }
    if audit.repair
        && rewritten > 0
        && store.server.write::<Vec<bool>>(call.finish()).await?.contains(&false)
    {
        auditor.say(Severity::Damage, "some keys changed while they were being rewritten; stop any old writer, and repair again");
    }
    Ok(rows)
}

/// Reports and leaves out users with a key that `MGET` took for absent, but that is of another type.
async fn well_typed(
    auditor: &mut Auditor<'_>,
    keys: &Classic,
    mut users: Vec<Cells>,
) -> Result<Vec<Cells>> {
    let absent = |cells: &Cells| {
        let own = keys.row(cells.id).into_iter().zip(&cells.values);
        own.filter(|(_, value)| value.is_none()).map(|(key, _)| key.to_string()).collect::<Vec<_>>()
    };
    let all: Vec<_> = users.iter().flat_map(absent).collect();
    if all.is_empty() || !auditor.store.server.read(Request::at(0, "EXISTS", &all)).await? {
        return Ok(users);
    }
    let mistyped =
        auditor.kept_keys(&all.iter().map(|key| (key, "string")).collect::<Vec<_>>()).await?;
    users.retain(|cells| !absent(cells).iter().any(|key| mistyped.contains(&key)));
    Ok(users)
}

/// The ids in a sorted set. Members that are no ids, such as the recipe's `None`, are a fault.
async fn members(auditor: &mut Auditor<'_>, key: &str) -> Result<Vec<UserId>> {
    let (mut ids, mut scan) = (Vec::new(), Scan::pairs("ZSCAN", key));
    while let Some(pairs) = scan.next(&auditor.store.server).await? {
        for member in pairs.iter().step_by(2) {
            let text = String::from_utf8_lossy(member);
            if let Some(id) = exact_id(&text) {
                ids.push(id);
                continue;
            }
            auditor.fault(format!("{key} had the member {text:?}, which is no id"));
            if auditor.audit.repair {
                auditor.store.server.write::<()>(Request::on("ZREM", key, member)).await?;
            }
        }
    }
    Ok(ids)
}
