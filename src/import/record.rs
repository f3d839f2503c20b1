//! From a row of text to a validated user or attempt.

use std::{fmt::Display, num::NonZeroU64};

use xxhash_rust::xxh3::xxh3_64;

use super::Field;
use super::cell::{self, Verdict};
use super::field::fold;
use super::intake::Column;
use super::mapping::Mapping;
use super::spool::{Cells, Place, Slot, Spool};
use crate::model::spelling::{Stretch, Written};
use crate::model::{check_column, check_login_times};
use crate::rules::{Event, Origin, Tally};
use crate::{Columns, Details, Error, Login, Name, Result, Time, TimeZone, UserId};

const MAX_ECHO_BYTES: usize = 48;

/// How a source's text differs from the values that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    None,
    /// `NULL` and `\N` are no text.
    Client,
    /// The same, and an apostrophe may keep text from being taken for those or for a formula.
    Spreadsheet,
}

/// Who a row says that it is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Claim {
    pub name: Option<Name>,
    pub id: Option<UserId>,
    /// The digest of an id that is text.
    pub text_id: Option<NonZeroU64>,
    /// A failed attempt creates nobody, and proves nothing about who has which name.
    pub failed: bool,
}

/// An attempt, and the last instant at which it can have happened, going by its written precision.
pub(super) struct Attempt {
    pub event: Event,
    pub until: Time,
}

/// The spooled rows of a source, one of which is current.
pub(super) struct Records {
    spool: Spool,
    row: Cells,
    mapping: Mapping,
    columns: Vec<Column>,
    verdict_heading: String,
    quoting: Quoting,
    zone: TimeZone,
    now: Time,
    /// The source has secrets, which a row that has slipped could show in any column.
    discreet: bool,
}

impl Records {
    pub fn new(
        spool: Spool,
        mapping: Mapping,
        columns: Vec<Column>,
        quoting: Quoting,
        zone: TimeZone,
        discreet: bool,
    ) -> Self {
        let verdicts = mapping.slot(Field::Failed).map(|slot| &columns[usize::from(slot)]);
        let verdict_heading = verdicts.map(|column| fold(&column.heading)).unwrap_or_default();
        let (row, now) = (Cells::default(), Time::now());
        Self { spool, row, mapping, columns, verdict_heading, quoting, zone, now, discreet }
    }

    /// The place after the last row.
    pub fn end(&self) -> Place {
        self.spool.end
    }

    /// Makes the row at `place` current, and gives the place of the next.
    pub fn go_to(&mut self, place: Place) -> Result<Place> {
        self.spool.read(place, &mut self.row)
    }

    pub fn line(&self) -> u64 {
        self.row.line
    }

    /// The heading of the ids, if they are text.
    pub fn text_id_heading(&self) -> Option<&str> {
        self.mapping.text_id.map(|slot| self.heading(slot))
    }

    pub fn name(&self) -> Result<Option<Name>> {
        self.text(Field::Name).map(Name::new).transpose()
    }

    /// The row as one of a table of users.
    pub fn tally(&self) -> Result<(Claim, Tally)> {
        let claim = self.claim(false)?;
        let last = self.time(Field::LastLoginTime)?;
        let created = self.time(Field::CreatedTime)?.map(|created| created.first);
        let count = self.count(Field::LoginTimes)?.unwrap_or(last.is_some().into());
        check_login_times(count)?;
        if self.quoting == Quoting::Spreadsheet
            && (claim.id, last, created) == (None, None, None)
            && claim.name.as_ref().is_some_and(is_total)
        {
            return Err(Error::invalid("this is a row of totals, not a user"));
        }
        let mut columns = Columns::new();
        for (name, &slot) in &self.mapping.kept {
            let (raw, is_export) = (self.row.get(slot), self.column(slot).kept_as.is_some());
            if let Some(value) = self.unquote(if is_export { raw } else { raw.trim() }) {
                check_column(name, value)?;
                columns.insert(name.clone(), value.to_owned());
            }
        }
        let failed_attempts = self.count(Field::FailedAttempts)?.unwrap_or(0);
        let tally = Tally {
            is_new: false,
            name: claim.name.clone(),
            id: claim.id,
            count,
            last: last.map(|last| last.first),
            // A count without a date covers whatever has happened so far.
            until: last.map(|last| last.last).or((count > 0).then_some(self.now)),
            created,
            failed_attempts: failed_attempts.try_into().unwrap_or(u32::MAX),
            columns,
            known_until: Some(0),
            known_after: 0,
        };
        Ok((claim, tally))
    }

    /// The row as one of a log; `None` if it is about something other than logging in.
    pub fn attempt(&self) -> Result<Option<(Claim, Attempt)>> {
        let failed = match self.verdict()? {
            Verdict::Other => return Ok(None),
            verdict => verdict == Verdict::Failure,
        };
        let claim = self.claim(failed)?;
        let at = self.time(Field::At)?.ok_or_else(|| Error::invalid("the login has no time"))?;
        let [event_id, ip, agent, method, host] =
            [Field::EventId, Field::Ip, Field::Agent, Field::Method, Field::Host]
                .map(|field| self.text(field).map(str::to_owned));
        let details = Details { ip, agent, method, host };
        // Who it was is settled later, from the claim.
        let login = Login { at: Some(at.first), event_id, failed, details, ..Login::by_id(0) };
        let event = Event { origin: Origin::Imported, id: None, ..Event::new(login, self.now)? };
        Ok(Some((claim, Attempt { event, until: at.last })))
    }

    fn claim(&self, failed: bool) -> Result<Claim> {
        let text_id = self.mapping.text_id.and_then(|slot| self.unquote(self.row.get(slot).trim()));
        let claim = Claim {
            // Whoever fails to log in may have typed anything, and must not hold up the import.
            name: self.name().or_else(|error| if failed { Ok(None) } else { Err(error) })?,
            id: self.number(Field::UserId)?,
            text_id: text_id.and_then(|id| NonZeroU64::new(xxh3_64(id.as_bytes()))),
            failed,
        };
        match claim {
            Claim { name: None, id: None, text_id: None, failed: false } => {
                Err(Error::invalid("the name is empty"))
            }
            _ => Ok(claim),
        }
    }

    fn verdict(&self) -> Result<Verdict> {
        let Some(slot) = self.mapping.slot(Field::Failed) else { return Ok(Verdict::Login) };
        let text = self.row.get(slot).trim();
        cell::verdict(&self.verdict_heading, text).ok_or_else(|| {
            let why = "says neither success nor failure (--map failed= leaves the column out)";
            self.refuse(Field::Failed, text, why)
        })
    }

    fn count(&self, field: Field) -> Result<Option<u64>> {
        let count = self.number(field)?.map(u64::try_from).transpose();
        count.map_err(|_| self.refuse(field, self.value(field), "is negative"))
    }

    fn number(&self, field: Field) -> Result<Option<i64>> {
        let Some(text) = Some(self.value(field)).filter(|text| !cell::is_no_number(text)) else {
            return Ok(None);
        };
        let why = "is not a whole number, written in full, of at most 64 bits";
        cell::whole_number(text).map(Some).ok_or_else(|| self.refuse(field, text, why))
    }

    fn time(&self, field: Field) -> Result<Option<Stretch>> {
        let mut text = self.value(field);
        let both;
        if let Some((_, slot)) = self.mapping.clock.filter(|clock| clock.0 == field) {
            let clock = self.row.get(slot).trim();
            both = match Written::parse(clock) {
                Ok(_) => clock.to_owned(),
                Err(_) if cell::is_no_time(text) => String::new(),
                Err(_) => format!("{text} {clock}"),
            };
            text = &both;
        }
        if cell::is_no_time(text) {
            return Ok(None);
        }
        let time = Written::parse(text)
            .and_then(|written| written.resolve(Some(&self.zone), self.mapping.date_order))
            .map_err(|fault| self.refuse(field, text, fault))?;
        // Programs that have no null write the start of 1970.
        if time.first.millis() == 0 {
            return Ok(None);
        }
        time.first.check_past("the time", self.now).map(|()| Some(time))
    }

    /// A cell that is a number or a time, and so has no apostrophe of its own.
    fn value(&self, field: Field) -> &str {
        let text = self.mapping.slot(field).map_or("", |slot| self.row.get(slot).trim());
        text.strip_prefix('\'').unwrap_or(text)
    }

    fn text(&self, field: Field) -> Option<&str> {
        self.unquote(self.row.get(self.mapping.slot(field)?).trim())
    }

    fn unquote<'a>(&self, text: &'a str) -> Option<&'a str> {
        if text.is_empty() || self.quoting != Quoting::None && cell::is_null(text) {
            return None;
        }
        let Some(rest) = text.strip_prefix('\'') else { return Some(text) };
        let bare = rest.trim_start_matches('\'');
        let needs_guard = bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
            || !bare.is_empty() && cell::is_null(bare);
        let is_guard =
            self.quoting == Quoting::Spreadsheet && (needs_guard || self.mapping.apostrophes);
        Some(if is_guard { rest } else { text }).filter(|text| !text.is_empty())
    }

    fn column(&self, slot: Slot) -> &Column {
        &self.columns[usize::from(slot)]
    }

    fn heading(&self, slot: Slot) -> &str {
        &self.column(slot).heading
    }

    fn refuse(&self, field: Field, text: &str, why: impl Display) -> Error {
        let heading = self.mapping.slot(field).map_or("", |slot| self.heading(slot));
        Error::invalid(if self.discreet || text.len() > MAX_ECHO_BYTES {
            format!("the value of {heading} {why}")
        } else {
            format!("{heading} {text:?} {why}")
        })
    }
}

fn is_total(name: &Name) -> bool {
    ["Total", "TOTAL", "Totals", "Total:", "Grand Total", "Sum"].contains(&name.as_str())
}
