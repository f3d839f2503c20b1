//! Where a source delivers its rows.
//!
//! Which column is which field, whether ids are numbers and whether the day comes first may all
//! depend on the last row. So the cells of each column that could matter are spooled as text, and
//! surveyed on their way. No other column, and so no password hash, gets past this point.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;

use foldhash::HashMap;

use super::delivered::Delivered;
use super::events::Role;
use super::field::{self, fold};
use super::header::{Column, Header};
use super::job::Job;
use super::known::{self, Known};
use super::mapping;
use super::record::Quoting;
use super::spool::{Cells, Place, Slot, SpoolWriter};
use super::summary::Line;
use super::{Field, Import, Summary};
use crate::{Error, Result, TimeZone};

pub(super) const MAX_COLUMNS: usize = 4096;

pub(super) struct Intake<'a> {
    pub job: &'a Job,
    pub options: &'a Import,
    /// The source's place among the import's sources.
    pub number: usize,
    pub summary: Summary,
    pub quoting: Quoting,
    /// What the source is, if its syntax alone shows that.
    pub known: Option<&'static Known>,
    pub header: Header,
    slots: HashMap<String, Option<Slot>>,
    row: Cells,
    /// All sources of an import share one, and each delivers its rows without a break.
    spool: &'a RefCell<SpoolWriter>,
    spooled: Range<Place>,
}

impl<'a> Intake<'a> {
    pub fn new(
        job: &'a Job,
        spool: &'a RefCell<SpoolWriter>,
        number: usize,
        name: Option<String>,
    ) -> Self {
        let options = &job.options;
        let zone = options.zone.clone().unwrap_or(TimeZone::UTC);
        let zone = jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(&zone);
        Self {
            job,
            options,
            number,
            summary: Summary::new(name, zone.unwrap_or_default(), options.dry_run),
            quoting: Quoting::None,
            known: None,
            header: Header::default(),
            slots: HashMap::default(),
            row: Cells::default(),
            spool,
            spooled: 0..0,
        }
    }

    /// Takes all columns at once. A slot is `None` if the column's cells are of no interest.
    pub fn columns(&mut self, headings: &[impl AsRef<str>]) -> Result<Vec<Option<Slot>>> {
        if headings.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("the source has more than {MAX_COLUMNS} columns")));
        }
        let headings: Vec<_> = headings.iter().map(|heading| heading.as_ref().trim()).collect();
        // An export by 0.1.0 has the external id among its extra columns, if at all.
        let exported = known::EXPORT_CSV.fields.iter().filter(|it| it.0 != Field::ExternalId);
        let exported: Vec<_> = exported.map(|(_, names)| &names[0]).collect();
        if headings.iter().take(exported.len()).eq(exported) {
            self.known = Some(&known::EXPORT_CSV);
        }
        let mut slots: Vec<_> = headings.iter().map(|heading| self.add(heading)).collect();
        if mapping::is_plainly_of_users(&self.header, self.options) {
            // No refusal will need the values of the other columns, and a table can have many.
            for slot in &mut slots {
                slot.take_if(|slot| !self.header[*slot].is_spooled);
            }
        }
        Ok(slots)
    }

    /// For sources whose columns come to light row by row.
    pub fn slot(&mut self, heading: &str) -> Option<Slot> {
        if let Some(&slot) = self.slots.get(heading) {
            return slot;
        }
        // Records that use ids as keys have no end of columns, which must not crowd out the fields.
        let is_field =
            || self.options.mapped(heading).is_some() || field::recognise(heading).is_some();
        let count = self.header.len();
        if count >= MAX_COLUMNS && (count >= 2 * MAX_COLUMNS || !is_field()) {
            return None;
        }
        let slot = self.add(heading);
        self.slots.insert(heading.to_owned(), slot);
        slot
    }

    /// Whether the cells of a column are kept, and not only surveyed.
    pub fn needs(&self, slot: Option<Slot>) -> bool {
        slot.is_some_and(|slot| self.header[slot].is_spooled)
    }

    fn add(&mut self, heading: &str) -> Option<Slot> {
        let mut column = self.column(heading);
        if heading.is_empty() {
            column.heading = format!("column {}", self.header.own().count() + 1);
            column = Column { is_unnamed: true, ..self.column(&column.heading) };
        }
        let is_ignored = !column.is_spooled && field::looks_secret(heading);
        let slot = self.header.push(column);
        for known in known::ALL.iter().filter(|_| self.known.is_none()) {
            for part in known.parts.iter().filter(|part| known.lists(part.of, heading)) {
                let column = Column { whole: Some(slot), ..self.column(part.name) };
                let part = (self.header.push(column), part);
                self.header[slot].parts.push(part);
            }
        }
        (!is_ignored).then_some(slot)
    }

    fn column(&self, heading: &str) -> Column {
        let options = self.options;
        let (usual, candidate, may_decide) = match self.known {
            Some(known) => {
                (None, options.mapped(heading).or(known.field(heading)), known.tests(heading))
            }
            None => (
                field::recognise(heading),
                options.candidate(heading),
                Role::of(heading).is_some() || known::ALL.iter().any(|it| it.tests(heading)),
            ),
        };
        let kept_as = (self.known.and_then(|known| heading.strip_prefix(known.keeps?)))
            .filter(|name| crate::model::check_column_name(name).is_ok())
            // Any file can have the header of an export; only an export has `columns.` before a name.
            .filter(|name| *name != heading || !field::looks_secret(name));
        let conditions = options.only.iter().chain(&options.login).chain(&options.failed);
        let kept = options.keep.iter().map(|keep| mapping::split_keep(keep).1);
        let mut named = conditions.map(|condition| condition.column()).chain(kept);
        let is_named = named.any(|name| fold(name) == fold(heading));
        Column {
            heading: heading.to_owned(),
            usual,
            candidate,
            is_spooled: candidate.is_some() || may_decide || kept_as.is_some() || is_named,
            kept_as: kept_as.map(str::to_owned),
            ..Column::default()
        }
    }

    /// Adds a cell to the row that [`Self::end_row`] will end.
    pub fn cell(&mut self, slot: Option<Slot>, text: &str) {
        let Some(slot) = slot.filter(|_| !text.is_empty()) else { return };
        let column = &mut self.header[slot];
        if column.is_spooled {
            self.row.push(slot, text);
        } else {
            column.survey.note(None, 0, text);
        }
        for (slot, part) in &column.parts {
            part.read(text).inspect(|text| self.row.push(*slot, text));
        }
    }

    pub fn end_row(&mut self, line: u64) -> Result<()> {
        for (slot, text) in self.row.iter() {
            let Column { candidate, survey, .. } = &mut self.header[slot];
            survey.note(*candidate, line, text);
        }
        self.row.line = line;
        let mut spool = self.spool.borrow_mut();
        if self.spooled.is_empty() {
            self.spooled.start = spool.end;
        }
        spool.push(&self.row)?;
        self.spooled.end = spool.end;
        self.count_row()
    }

    /// Delivers a whole row.
    pub fn row(&mut self, line: u64, slots: &[Option<Slot>], cells: &[&str]) -> Result<()> {
        slots.iter().zip(cells).for_each(|(&slot, text)| self.cell(slot, text));
        self.end_row(line)
    }

    pub fn bad_row(&mut self, line: u64, reason: impl Display) -> Result<()> {
        self.summary.bad_row(Line { source: self.number, number: line }, reason);
        self.count_row()
    }

    pub fn other_event(&mut self) -> Result<()> {
        self.summary.counts.other_events += 1;
        self.count_row()
    }

    pub fn warn(&mut self, line: u64, reason: impl Display) {
        let warning = self.summary.problem(Line { source: self.number, number: line }, reason);
        self.summary.warnings.push(warning);
    }

    fn count_row(&mut self) -> Result<()> {
        self.row.clear();
        self.summary.counts.rows += 1;
        match self.summary.counts.rows as usize {
            rows if rows % 8192 == 0 => self.job.reached("reading rows", rows, None),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> Delivered {
        let Self { number, summary, quoting, known, header, spooled, .. } = self;
        Delivered { number, summary, quoting, known, header, spooled }
    }
}
