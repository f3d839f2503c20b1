//! Which column is which field, and what else is decided once for a whole source.

use std::collections::BTreeMap;

use super::events::{has_kinds_of_login, mentions_login, speaks_of_logins};
use super::field::{self, OF_LOGINS, OF_USERS, fold};
use super::header::{Column, Header};
use super::known::{self, Known};
use super::spool::Slot;
use super::survey::Dates;
use super::{Contents, DateOrder, Field, Import, Summary};
use crate::model::{MAX_COLUMNS, check_column_name};
use crate::{Error, Result};

const TIMES: [Field; 3] = [Field::LastLoginTime, Field::CreatedTime, Field::At];

pub(super) struct Mapping {
    /// [`Contents::Nothing`] if no column is about logins.
    pub contents: Contents,
    pub known: Option<&'static Known>,
    /// Of several columns of last logins, the latest counts; of others, the first with a value.
    fields: [Vec<Slot>; Field::Failed as usize + 1],
    /// The column of dates and the one of times of day, where a time is spread over two.
    pub date_and_clock: Option<(Slot, Slot)>,
    pub kept: BTreeMap<String, Slot>,
    /// The event ids count from 1, as the next file's may do too.
    pub has_serial_event_ids: bool,
    pub date_order: Option<DateOrder>,
    /// Every name has an apostrophe before it, as Auth0 writes them.
    pub apostrophes: bool,
}

impl Mapping {
    /// The result may lack the user or the time. `known` is what the syntax has shown, if anything.
    pub fn choose(
        header: &Header,
        known: Option<&'static Known>,
        options: &Import,
    ) -> Result<Self> {
        let told = told_contents(options);
        let known = known.or_else(|| known::recognise(header));
        let known = known.filter(|known| told.is_none_or(|told| told == known.contents));
        let chooser = Chooser { header, known, options };
        let contents = match told.or(known.map(|known| known.contents)) {
            Some(contents) => contents,
            None => chooser.contents()?,
        };
        let mut mapping = Self {
            contents,
            known,
            fields: Default::default(),
            date_and_clock: None,
            kept: chooser.kept()?,
            has_serial_event_ids: false,
            date_order: options.date_order,
            apostrophes: false,
        };
        let (fields, time) = match contents {
            Contents::Users => (OF_USERS.as_slice(), Field::LastLoginTime),
            _ => (OF_LOGINS.as_slice(), Field::At),
        };
        for (field, column) in &options.map {
            let fits = fields.contains(field) || (*field, time) == (Field::Failed, Field::At);
            if !fits && !column.is_empty() && contents != Contents::Nothing {
                let problem = format!("the source holds {contents}, which have no field {field}");
                return Err(header.refuse(&problem));
            }
        }
        if contents == Contents::Logins && !mapping.kept.is_empty() {
            return Err(Error::invalid(
                "--keep is for tables of users, and this is a list of logins",
            ));
        }
        mapping.date_and_clock = chooser.told_date_and_clock(time);
        for &field in fields {
            mapping.fields[field as usize] = match mapping.date_and_clock {
                Some((date, _)) if field == time => vec![date],
                _ => chooser.slots(field, contents)?,
            };
        }
        let times = &mut mapping.fields[time as usize];
        if mapping.date_and_clock.is_none()
            && let Some((date, clock)) = times.first().and_then(|&it| chooser.date_and_clock(it))
        {
            times.retain(|slot| ![date, clock].contains(slot));
            times.insert(0, date);
            mapping.date_and_clock = Some((date, clock));
        }
        Ok(mapping)
    }

    /// Decides how the cells are spelt.
    pub fn settle(&mut self, header: &Header, options: &Import) -> Result<()> {
        self.settle_ids(header, options);
        let first = |field| self.slots(field).first().copied();
        let id = first(Field::UserId).or(first(Field::ExternalId));
        let (name, event_id) = (first(Field::Name), first(Field::EventId));
        let survey = |slot: Slot| &header[slot].survey;

        // One name alone that starts with an apostrophe may well be meant so.
        let quoted: u64 = id.into_iter().chain(name).map(|slot| survey(slot).apostrophes).sum();
        self.apostrophes =
            quoted > 1 && name.or(id).map(survey).is_some_and(|it| it.apostrophes == it.filled);

        self.has_serial_event_ids = event_id
            .is_some_and(|it| header[it].is_numeric() && survey(it).values().any(|id| id == "1"));
        if options.date_order.is_none() {
            self.date_order = Dates::order(&self.dates(header)).map_err(|doubt| {
                Error::invalid(format!("{doubt}; give --date-order dmy or --date-order mdy"))
            })?;
        }
        Ok(())
    }

    /// Ids that are text are external ids, unless the caller has chosen another column for those, or none.
    fn settle_ids(&mut self, header: &Header, options: &Import) {
        let Some(&id) = self.slots(Field::UserId).first() else { return };
        let is_text = header[id].survey.numbers * 2 < header[id].survey.filled;
        let is_external = self.slots(Field::ExternalId).contains(&id)
            && options.column_of(Field::UserId).is_none();
        if !is_text && !is_external {
            return;
        }
        let ids = std::mem::take(&mut self.fields[Field::UserId as usize]);
        if options.column_of(Field::ExternalId).is_none() {
            self.fields[Field::ExternalId as usize] = ids;
        } else if !self.has_user() {
            self.fields[Field::Name as usize] = ids;
        }
    }

    pub fn slots(&self, field: Field) -> &[Slot] {
        &self.fields[field as usize]
    }

    pub fn uses(&self, slot: Slot) -> bool {
        let clock = self.date_and_clock.iter().map(|(_, clock)| clock);
        self.fields.iter().flatten().chain(self.kept.values()).chain(clock).any(|it| *it == slot)
    }

    pub fn has_user(&self) -> bool {
        [Field::Name, Field::UserId, Field::ExternalId].iter().any(|&it| !self.slots(it).is_empty())
    }

    pub fn has_logins(&self) -> bool {
        self.contents == Contents::Users || !self.slots(Field::At).is_empty()
    }

    /// What the columns of times show about the order of day and month.
    pub fn dates(&self, header: &Header) -> Vec<Dates> {
        let slots = TIMES.iter().flat_map(|&field| self.slots(field));
        slots.map(|&slot| header[slot].survey.dates).collect()
    }

    /// `deciding` are the columns that say which rows are read.
    pub fn describe(&self, header: &Header, deciding: &[Slot], summary: &mut Summary) {
        let heading = |slot: Slot| match self.date_and_clock {
            Some((date, clock)) if date == slot => {
                format!("{} + {}", header[date].heading, header[clock].heading)
            }
            _ => header[slot].heading.clone(),
        };
        for field in OF_USERS.into_iter().chain(OF_LOGINS) {
            let headings: Vec<_> = self.slots(field).iter().map(|&slot| heading(slot)).collect();
            if !headings.is_empty() {
                summary.mapping.insert(field, headings.join(" or "));
            }
        }
        summary.kept =
            self.kept.iter().map(|(name, &slot)| (name.clone(), heading(slot))).collect();
        let is_used = |slot: Slot| self.uses(slot) || deciding.contains(&slot);
        let ignored = header.own().filter(|&(slot, column)| {
            !is_used(slot) && !column.is_unnamed && !column.parts.iter().any(|it| is_used(it.0))
        });
        summary.ignored = ignored.map(|(_, column)| column.heading.clone()).collect();
        summary.contents = self.contents;
        summary.product = self.known.map(|known| known.name).filter(|name| !name.is_empty());
        summary.date_order = self.date_order;
    }
}

/// What the caller's options say that the source holds.
fn told_contents(options: &Import) -> Option<Contents> {
    let is_mapped = |field| options.column_of(field).is_some_and(|column| !column.is_empty());
    if is_mapped(Field::At) {
        Some(Contents::Logins)
    } else if options.roster || is_mapped(Field::LoginTimes) || is_mapped(Field::LastLoginTime) {
        Some(Contents::Users)
    } else {
        None
    }
}

/// Whether the headings alone show a table of users that has all it needs.
pub(super) fn is_plainly_of_users(header: &Header, options: &Import) -> bool {
    let has = |field| header.own().any(|(_, it)| it.usual.is_some_and(|usual| usual.0 == field));
    options.map.is_empty()
        && has(Field::Name)
        && !has(Field::At)
        && (has(Field::LoginTimes) || has(Field::LastLoginTime))
}

/// The name to store under and the column to read, from `COLUMN` or `NAME=COLUMN`.
pub(super) fn split_keep(keep: &str) -> (String, &str) {
    let (name, column) = keep.split_once('=').unwrap_or((keep, keep));
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    (words.collect::<Vec<_>>().join("_").to_lowercase(), column)
}

struct Chooser<'a> {
    header: &'a Header,
    known: Option<&'static Known>,
    options: &'a Import,
}

impl Chooser<'_> {
    fn contents(&self) -> Result<Contents> {
        let has = |field, contents| self.slots(field, contents).map(|slots| !slots.is_empty());
        let has_totals =
            has(Field::LoginTimes, Contents::Users)? || has(Field::LastLoginTime, Contents::Users)?;
        // A list of events can have each user's totals beside them.
        let has_events = self.header.own().any(|(_, column)| has_kinds_of_login(column))
            && self.header.own().any(|(_, it)| it.usual.is_some_and(|it| it.0 == Field::At));
        if has_totals && !has_events {
            Ok(Contents::Users)
        } else if has(Field::At, Contents::Logins)? {
            Ok(Contents::Logins)
        } else {
            Ok(Contents::Nothing)
        }
    }

    /// The caller's column for a field, or else the product's, or else one with a usual heading.
    fn slots(&self, field: Field, contents: Contents) -> Result<Vec<Slot>> {
        match self.options.column_of(field) {
            Some("") => return Ok(Vec::new()),
            Some(column) => return Ok(vec![self.header.named(column)?]),
            None => {}
        }
        if let Some(known) = self.known {
            let names = known.fields.iter().find(|it| it.0 == field).map_or(&[][..], |it| it.1);
            let slots = self.header.find(known, names);
            if !slots.is_empty() || contents == Contents::Logins {
                return Ok(slots);
            }
        }
        if field == Field::LastLoginTime {
            let slots = self.last_logins();
            if !slots.is_empty() || self.usual(Field::LoginTimes, contents)?.is_none() {
                return Ok(slots);
            }
            // Beside a count, a `login_time` can only be that of the last login.
            let time = self.usual(Field::At, contents)?;
            return Ok(Vec::from_iter(time.filter(|&it| mentions_login(&self.header[it].heading))));
        }
        let mut slot = self.usual(field, contents)?;
        // In a table of events, the time at which a row was created is that of the event.
        if (field, slot) == (Field::At, None) && self.header.own().any(|it| speaks_of_logins(it.1))
        {
            slot = self.usual(Field::CreatedTime, contents)?;
        }
        Ok(Vec::from_iter(slot))
    }

    fn usual(&self, field: Field, contents: Contents) -> Result<Option<Slot>> {
        let best = self.header.best(|column| {
            let (_, rank) = column.usual.filter(|usual| usual.0 == field)?;
            let survey = &column.survey;
            // In a list of logins, `id` numbers the rows.
            let is_row_id = matches!(fold(&column.heading).as_str(), "id" | "pk");
            if is_row_id && contents != Contents::Users || column.has_codes_for_ids() {
                return None;
            }
            // Names for display have spaces, and are taken only for want of others.
            let is_for_display = field == Field::Name && survey.spaced * 2 > survey.filled;
            Some((survey.filled == 0, is_for_display, rank))
        });
        best.map_err(|heading| {
            Error::invalid(format!("two columns are called {heading:?}; rename or remove one"))
        })
    }

    fn last_logins(&self) -> Vec<Slot> {
        let rank = |column: &Column| column.usual.filter(|it| it.0 == Field::LastLoginTime);
        let mut slots: Vec<_> =
            self.header.own().filter(|(_, it)| rank(it).is_some()).map(|(slot, _)| slot).collect();
        slots.sort_by_key(|&slot| rank(&self.header[slot]));
        let is_inexact = |slot: &Slot| field::includes_failures(&self.header[*slot].heading);
        if !slots.iter().all(is_inexact) {
            slots.retain(|slot| !is_inexact(slot));
        }
        slots
    }

    /// The two columns of `--map at=DATE+TIME`.
    fn told_date_and_clock(&self, field: Field) -> Option<(Slot, Slot)> {
        let (date, clock) = self.options.column_of(field)?.split_once('+')?;
        self.header.named(date).ok().zip(self.header.named(clock).ok())
    }

    /// The pair, such as `Login date` and `Login time`, that `slot` is one of.
    fn date_and_clock(&self, slot: Slot) -> Option<(Slot, Slot)> {
        let heading = fold(&self.header[slot].heading);
        let stem = heading.strip_suffix("date").or(heading.strip_suffix("time"))?;
        let with = |end| self.header.named(&format!("{stem}{end}")).ok();
        with("date")
            .zip(with("time"))
            .filter(|pair| self.header[pair.0].is_spooled && self.header[pair.1].is_spooled)
    }

    fn kept(&self) -> Result<BTreeMap<String, Slot>> {
        let exported = self.header.own().filter_map(|(slot, it)| Some((it.kept_as.clone()?, slot)));
        let mut kept: BTreeMap<_, _> = exported.collect();
        for keep in &self.options.keep {
            let (name, column) = split_keep(keep);
            let slot = self.header.named(column)?;
            if name == "external_id" {
                return Err(Error::invalid(format!(
                    "give --map 'external_id={column}' in place of --keep"
                )));
            }
            check_column_name(&name).map_err(|error| {
                Error::invalid(format!("{error}; --keep NAME=COLUMN stores it under another name"))
            })?;
            if kept.insert(name, slot).is_some_and(|other| other != slot) {
                return Err(Error::invalid(format!("--keep {keep} uses a name twice")));
            }
        }
        if self.options.keep.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("at most {MAX_COLUMNS} columns can be kept")));
        }
        Ok(kept)
    }
}
