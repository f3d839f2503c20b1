//! Where every source delivers its rows.
//!
//! Which column is which field, whether ids are numbers and whether the day comes first may all
//! depend on the last row. So the cells of each column that could matter are spooled as text, and
//! surveyed on their way. No other column, and so no password hash, gets past this point.

use std::fmt::Display;

use foldhash::HashMap;

use super::field::{self, EXPORTED, Preset, fold};
use super::job::Job;
use super::mapping::{self, Mapping};
use super::record::{Quoting, Records};
use super::spool::{Cells, Slot, SpoolWriter};
use super::{DateOrder, Field, Import, Summary, cell};
use crate::model::spelling::{Fault, Written};
use crate::{Error, Result, TimeZone};

pub(super) const MAX_COLUMNS: usize = 4096;

/// No-break and zero-width spaces, and the mark of bytes that some earlier program could not decode.
const UNTYPABLE: [char; 5] = ['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}', '\u{fffd}'];

const EXPORTED_CSV: Preset = Preset { columns: EXPORTED, keeps: Some("") };

/// A column that could matter.
pub(super) struct Column {
    pub heading: String,
    /// The field that it could be, and how many other headings would be preferred for that.
    pub guess: Option<(Field, usize)>,
    /// The name under which it is stored without being asked for.
    pub kept_as: Option<String>,
    pub survey: Survey,
}

/// What a column's cells look like.
#[derive(Default)]
pub(super) struct Survey {
    pub filled: u64,
    pub apostrophes: u64,
    pub numbers: u64,
    /// The first lines with a date that must be day first, must be month first, or could be either.
    pub day_first: Option<u64>,
    pub month_first: Option<u64>,
    pub ambiguous: Option<u64>,
    /// The first line with one of [`UNTYPABLE`], and which.
    pub untypable: Option<(u64, char)>,
}

impl Survey {
    fn note(&mut self, field: Field, line: u64, text: &str) {
        let text = text.trim();
        if field.is_time() {
            let may_end_in_year = text.bytes().take(3).any(|byte| !byte.is_ascii_digit());
            if may_end_in_year && let Ok(written) = Written::parse(text) {
                let first = match written.proven_order() {
                    Some(DateOrder::DayFirst) => &mut self.day_first,
                    Some(DateOrder::MonthFirst) => &mut self.month_first,
                    None if written.resolve(None, None) == Err(Fault::Ambiguous) => {
                        &mut self.ambiguous
                    }
                    None => return,
                };
                first.get_or_insert(line);
            }
        } else if matches!(field, Field::UserId | Field::Name) && !cell::is_null(text) {
            self.filled += 1;
            if self.untypable.is_none() && !text.is_ascii() {
                self.untypable = text.chars().find(|c| UNTYPABLE.contains(c)).map(|c| (line, c));
            }
            self.apostrophes += u64::from(text.starts_with('\''));
            self.numbers += u64::from(field == Field::UserId && cell::is_numeral(text));
        }
    }
}

pub(super) struct Intake<'a> {
    pub job: &'a Job,
    pub options: &'a Import,
    pub summary: Summary,
    pub quoting: Quoting,
    preset: Option<&'static Preset>,
    /// Of all columns.
    headings: Vec<String>,
    slots: HashMap<String, Option<Slot>>,
    columns: Vec<Column>,
    row: Cells,
    spool: SpoolWriter,
}

impl<'a> Intake<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let options = &job.options;
        let zone = options.zone.clone().unwrap_or(TimeZone::UTC);
        let zone = jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(&zone);
        Ok(Self {
            job,
            options,
            summary: Summary::new(zone.unwrap_or_default(), options.dry_run),
            quoting: Quoting::None,
            preset: None,
            headings: Vec::new(),
            slots: HashMap::default(),
            columns: Vec::new(),
            row: Cells::default(),
            spool: SpoolWriter::new()?,
        })
    }

    /// Says what kind of source this is, before any column.
    pub fn expect(&mut self, preset: &'static Preset) -> Vec<Option<Slot>> {
        self.preset = Some(preset);
        preset.columns.iter().map(|(_, heading)| self.slot(heading)).collect()
    }

    /// Takes all columns at once, and refuses at once if they will not do.
    pub fn header(&mut self, headings: &[impl AsRef<str>]) -> Result<Vec<Option<Slot>>> {
        if headings.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("the source has more than {MAX_COLUMNS} columns")));
        }
        let headings: Vec<_> = headings.iter().map(|heading| heading.as_ref().trim()).collect();
        if headings.iter().take(EXPORTED.len()).eq(EXPORTED.iter().map(|(_, heading)| heading)) {
            self.preset = Some(&EXPORTED_CSV);
        }
        let slots = headings.iter().map(|heading| self.add(heading)).collect();
        Mapping::choose(&self.columns, &self.headings, self.options)?;
        Ok(slots)
    }

    /// For sources whose columns come to light row by row. `None` if this one cannot matter.
    pub fn slot(&mut self, heading: &str) -> Option<Slot> {
        if let Some(&slot) = self.slots.get(heading) {
            return slot;
        }
        let slot = self.add(heading);
        if slot.is_some() || self.slots.len() < MAX_COLUMNS {
            self.slots.insert(heading.to_owned(), slot);
        }
        slot
    }

    fn add(&mut self, heading: &str) -> Option<Slot> {
        if heading.is_empty() || self.columns.len() == MAX_COLUMNS {
            return None;
        }
        if self.headings.len() < MAX_COLUMNS {
            self.headings.push(heading.to_owned());
        }
        let guess = match self.preset {
            Some(preset) => {
                preset.columns.iter().find(|known| known.1 == heading).map(|known| (known.0, 0))
            }
            None => field::recognise(heading),
        };
        let kept_as = (self.preset.and_then(|preset| heading.strip_prefix(preset.keeps?)))
            .filter(|name| crate::model::check_column_name(name).is_ok())
            // Any file can have the header of an export; only an export has `columns.` before a name.
            .filter(|name| *name != heading || !field::looks_secret(name))
            .map(str::to_owned);
        let guess = self.options.mapped(heading).map(|field| (field, 0)).or(guess);
        let asked = |keep: &String| fold(mapping::split_keep(keep).1) == fold(heading);
        if guess.is_none() && kept_as.is_none() && !self.options.keep.iter().any(asked) {
            return None;
        }
        let heading = heading.to_owned();
        self.columns.push(Column { heading, guess, kept_as, survey: Survey::default() });
        Some(self.columns.len() as Slot - 1)
    }

    /// Adds a cell to the row that [`Self::end_row`] will end.
    pub fn cell(&mut self, slot: Option<Slot>, text: &str) {
        if let Some(slot) = slot.filter(|_| !text.is_empty()) {
            self.row.push(slot, text);
        }
    }

    pub fn end_row(&mut self, line: u64) -> Result<()> {
        for (slot, text) in self.row.iter() {
            let Column { guess, survey, .. } = &mut self.columns[usize::from(slot)];
            guess.inspect(|(field, _)| survey.note(*field, line, text));
        }
        self.row.line = line;
        self.spool.push(&self.row)?;
        self.count_row()
    }

    pub fn bad_row(&mut self, line: u64, reason: impl Display) -> Result<()> {
        self.summary.bad_row(line, reason);
        self.count_row()
    }

    pub fn other_event(&mut self) -> Result<()> {
        self.summary.counts.other_events += 1;
        self.count_row()
    }

    fn count_row(&mut self) -> Result<()> {
        self.row.clear();
        self.summary.counts.rows += 1;
        match self.summary.counts.rows as usize {
            rows if rows % 8192 == 0 => self.job.reached("reading rows", rows, None),
            _ => Ok(()),
        }
    }

    /// There are no records if the source had neither columns nor rows.
    pub fn finish(self, format: String) -> Result<(Option<Records>, Summary)> {
        let Self { options, mut summary, quoting, headings, columns, spool, .. } = self;
        summary.format = format;
        if headings.is_empty() && summary.counts.rows == summary.counts.bad_rows {
            let refused = summary.counts.bad_rows > 0 && !options.dry_run && !options.skip_bad_rows;
            return if refused { Err(summary.refusal()) } else { Ok((None, summary)) };
        }
        let mapping = Mapping::choose(&columns, &headings, options)?.settle(&columns, options)?;
        mapping.describe(&columns, &headings, &mut summary);
        let has_secrets = headings.iter().any(|heading| field::looks_secret(heading));
        let zone = options.zone.clone().unwrap_or(TimeZone::UTC);
        let records = Records::new(spool.finish()?, mapping, columns, quoting, zone, has_secrets);
        Ok((Some(records), summary))
    }
}
