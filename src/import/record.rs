//! From a row of text to a validated user or attempt.

use std::fmt::Display;
use std::ops::Range;

use super::events::{Judge, Verdict};
use super::header::Header;
use super::mapping::Mapping;
use super::spool::{Cells, Place, Slot};
use super::summary::Line;
use super::{Field, cell, field};
use crate::model::spelling::{Stretch, Written};
use crate::model::{DAY_MS, check_column, check_login_times};
use crate::rules::{Event, Identity, Totals};
use crate::{Columns, Details, Error, ExternalId, Login, Name, Result, Time, TimeZone};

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub identity: Identity,
    /// A failed attempt creates nobody, and proves nothing about who has which name.
    pub failed: bool,
    /// The time by which the row is older or newer than an erasure.
    pub date: Option<Time>,
}

impl Identity {
    /// The same for a user who is to be created: with only an id, they are named by it.
    pub(super) fn or_named_by_id(mut self) -> Self {
        if self.name.is_none() && self.external_id.is_none() {
            self.name = self.id.map(Name::of_id);
        }
        self
    }
}

/// An attempt, and the last instant at which it can have happened, going by its written precision.
pub(super) struct Attempt {
    pub event: Event,
    pub until: Time,
}

/// How the rows of one source are read.
pub(super) struct Reading {
    source: usize,
    pub rows: Range<Place>,
    pub mapping: Mapping,
    header: Header,
    judge: Judge,
    quoting: Quoting,
    /// For each column, the zone of times that have none.
    zones: Vec<TimeZone>,
    now: Time,
    /// The source has secrets, which a row that has slipped could show in any column.
    discreet: bool,
}

impl Reading {
    pub fn new(
        source: usize,
        rows: Range<Place>,
        header: Header,
        mapping: Mapping,
        judge: Judge,
        quoting: Quoting,
        zone: TimeZone,
    ) -> Self {
        let discreet = header.own().any(|(_, column)| field::looks_secret(&column.heading));
        let zone_of = |slot| match field::is_in_utc(&header[slot as Slot].heading) {
            true => TimeZone::UTC,
            false => zone.clone(),
        };
        let zones = (0..header.len()).map(zone_of).collect();
        Self { source, rows, mapping, header, judge, quoting, zones, now: Time::now(), discreet }
    }
}

/// One row, and the way to read it.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub reading: &'a Reading,
    pub row: &'a Cells,
}

impl<'a> Record<'a> {
    pub fn line(self) -> Line {
        Line { source: self.reading.source, number: self.row.line }
    }

    /// The row as one of a table of users; `None` if the caller has not chosen it.
    pub fn totals(self) -> Result<Option<Totals>> {
        let Reading { mapping, header, judge, quoting, now, .. } = self.reading;
        if judge.verdict(self.row) == Verdict::Neither {
            return Ok(None);
        }
        let identity = self.identity(false)?;
        let mut last = None::<Stretch>;
        for &slot in mapping.slots(Field::LastLoginTime) {
            last = last.into_iter().chain(self.time_in(slot)?).max_by_key(|time| time.first);
        }
        let created = self.time(Field::CreatedTime)?.map(|created| created.first);
        let count = self.count(Field::LoginTimes)?.unwrap_or(last.is_some().into());
        check_login_times(count)?;
        if *quoting == Quoting::Spreadsheet
            && (identity.id, &identity.external_id, last, created) == (None, &None, None, None)
            && identity.name.as_ref().is_some_and(is_total)
        {
            return Err(Error::invalid("this is a row of totals, not a user"));
        }
        let mut columns = Columns::new();
        for (name, &slot) in &mapping.kept {
            let (raw, is_export) = (self.row.get(slot), header[slot].kept_as.is_some());
            if let Some(value) = self.unquote(if is_export { raw } else { raw.trim() }) {
                check_column(name, value)?;
                columns.insert(name.clone(), value.to_owned());
            }
        }
        let failed_attempts = self.count(Field::FailedAttempts)?.unwrap_or(0);
        Ok(Some(Totals {
            identity,
            count,
            last: last.map(|last| last.first),
            // A count without a date covers whatever has happened so far.
            until: last.map(|last| last.last.min(*now)).or((count > 0).then_some(*now)),
            created,
            failed_attempts: failed_attempts.try_into().unwrap_or(u32::MAX),
            columns,
            known_until: Some(0),
            known_after: 0,
            is_new: false,
        }))
    }

    /// The row as one of a log; `None` if it is about something other than logging in.
    pub fn attempt(self) -> Result<Option<(Claim, Attempt)>> {
        let failed = match self.reading.judge.verdict(self.row) {
            Verdict::Login => false,
            Verdict::Failure => true,
            Verdict::Neither | Verdict::Unknown => return Ok(None),
        };
        let identity = self.identity(failed)?;
        let at = self.time(Field::At)?.ok_or_else(|| Error::invalid("the login has no time"))?;
        // Windows, among others, writes a dash for what it does not know.
        let [event_id, ip, agent, method, host] =
            [Field::EventId, Field::Ip, Field::Agent, Field::Method, Field::Host]
                .map(|field| self.text(field).filter(|text| *text != "-").map(str::to_owned));
        let event_id = event_id.map(|id| match self.reading.mapping.has_serial_event_ids {
            true => format!("{id} {}", at.first.millis()),
            false => id,
        });
        let details = Details { ip, agent, method, host };
        // Who it was is settled later, from the claim.
        let login = Login { at: Some(at.first), event_id, failed, details, ..Login::by_id(0) };
        let event = Event::new(login, self.reading.now)?;
        let event = Event { identity: Identity::default(), is_imported: true, ..event };
        let claim = Claim { identity, failed, date: Some(at.first) };
        Ok(Some((claim, Attempt { event, until: at.last })))
    }

    pub fn identity(self, failed: bool) -> Result<Identity> {
        let name = self.text(Field::Name).map(Name::new).transpose();
        // A placeholder would make one user of everybody who has it.
        let external_id = self.text(Field::ExternalId).filter(|id| !cell::is_no_id(id));
        let external_id = external_id.map(ExternalId::new).transpose();
        let id = self.number(Field::UserId)?;
        // Whoever fails to log in may have typed anything, and must not hold up the import.
        if failed {
            return Ok(Identity {
                name: name.unwrap_or_default(),
                id,
                external_id: external_id.unwrap_or_default(),
            });
        }
        let identity = Identity { name: name?, id, external_id: external_id? };
        if identity == Identity::default() {
            Err(Error::invalid("the name is empty"))
        } else {
            Ok(identity)
        }
    }

    fn count(self, field: Field) -> Result<Option<u64>> {
        let count = self.number(field)?.map(u64::try_from).transpose();
        count.map_err(|_| self.refuse(self.slot(field), "is negative"))
    }

    fn number(self, field: Field) -> Result<Option<i64>> {
        let slot = self.slot(field);
        let text = slot.map_or("", |slot| self.value(slot));
        if cell::is_no_number(text) {
            return Ok(None);
        }
        let why = "is not a whole number, written in full, of at most 64 bits";
        cell::whole_number(text).map(Some).ok_or_else(|| self.refuse(slot, why))
    }

    fn time(self, field: Field) -> Result<Option<Stretch>> {
        self.slot(field).map_or(Ok(None), |slot| self.time_in(slot))
    }

    fn time_in(self, slot: Slot) -> Result<Option<Stretch>> {
        let Reading { mapping, zones, now, .. } = self.reading;
        let date = self.value(slot);
        let written = match mapping.date_and_clock.filter(|pair| pair.0 == slot) {
            Some((_, clock)) => {
                let clock = self.value(clock);
                Written::parse(clock).or_else(|_| Written::parse(&format!("{date} {clock}")))
            }
            None if date.is_empty() => return Ok(None),
            None => Written::parse(date),
        };
        let zone = &zones[usize::from(slot)];
        match written.and_then(|written| written.resolve(Some(zone), mapping.date_order)) {
            // Programs that have no null write the start of their calendar, in one zone or another.
            Ok(time) if time.first.millis() <= DAY_MS => Ok(None),
            Ok(time) if time.first <= *now => Ok(Some(time)),
            _ if cell::is_no_time(date) => Ok(None),
            Ok(time) => time.first.check_past("the time", *now).map(|()| Some(time)),
            Err(fault) => Err(self.refuse(Some(slot), fault)),
        }
    }

    fn slot(self, field: Field) -> Option<Slot> {
        self.row.first_with_value(self.reading.mapping.slots(field))
    }

    /// A cell that is a number or a time, and so has no apostrophe of its own.
    fn value(self, slot: Slot) -> &'a str {
        let text = self.row.get(slot).trim();
        text.strip_prefix('\'').unwrap_or(text)
    }

    fn text(self, field: Field) -> Option<&'a str> {
        self.unquote(self.row.get(self.slot(field)?).trim())
    }

    fn unquote(self, text: &'a str) -> Option<&'a str> {
        let Reading { mapping, quoting, .. } = self.reading;
        if text.is_empty() || *quoting != Quoting::None && cell::is_null(text) {
            return None;
        }
        let Some(rest) = text.strip_prefix('\'') else { return Some(text) };
        let bare = rest.trim_start_matches('\'');
        let needs_guard = bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
            || !bare.is_empty() && cell::is_null(bare);
        let is_guard = *quoting == Quoting::Spreadsheet && (needs_guard || mapping.apostrophes);
        Some(if is_guard { rest } else { text }).filter(|text| !text.is_empty())
    }

    fn refuse(self, slot: Option<Slot>, why: impl Display) -> Error {
        let Reading { header, mapping, discreet, .. } = self.reading;
        let Some(slot) = slot else { return Error::invalid(why.to_string()) };
        let (heading, mut text) = (&header[slot].heading, self.value(slot).to_owned());
        if let Some((_, clock)) = mapping.date_and_clock.filter(|pair| pair.0 == slot) {
            text = format!("{text} {}", self.value(clock));
        }
        Error::invalid(if *discreet || text.len() > MAX_ECHO_BYTES {
            format!("the value of {heading} {why}")
        } else {
            format!("{heading} {text:?} {why}")
        })
    }
}

fn is_total(name: &Name) -> bool {
    ["Total", "TOTAL", "Totals", "Total:", "Grand Total", "Sum"].contains(&name.as_str())
}
