//! Results as a table for people, as JSON, or as CSV; users' text stays text in each.

use std::borrow::Cow;
use std::io::{self, BufWriter, Stdout, Write};

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use loginbook::{Details, ExternalId, Time, TimeZone, User};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// A value in a table or a CSV file.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Text(Cow<'a, str>),
    Number(Option<i128>),
    Time(Option<Time>),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn number(number: impl Into<i128>) -> Self {
        Self::Number(Some(number.into()))
    }

    pub fn count(count: Option<u64>) -> Self {
        Self::Number(count.map(Into::into))
    }
}

const USER_FIELDS: [&str; 7] = [
    "user_id",
    "name",
    "login_times",
    "last_login_time",
    "created_time",
    "failed_attempts",
    "external_id",
];

/// The headings of [`user_cells`].
pub fn user_header(columns: &[String]) -> Vec<&str> {
    USER_FIELDS.into_iter().chain(columns.iter().map(String::as_str)).collect()
}

/// A user's built-in fields, and then their cells in `columns`.
pub fn user_cells<'a>(user: &'a User, columns: &[String]) -> Vec<Cell<'a>> {
    let built_in = [
        Cell::number(user.user_id),
        Cell::text(user.name.as_str()),
        Cell::number(user.login_times),
        Cell::Time(user.last_login_time),
        Cell::Time(user.created_time),
        Cell::number(user.failed_attempts),
        Cell::text(user.external_id.as_ref().map_or("", ExternalId::as_str)),
    ];
    let extra = columns
        .iter()
        .map(|column| Cell::text(user.columns.get(column).map_or("", String::as_str)));
    built_in.into_iter().chain(extra).collect()
}

/// The headings of [`detail_cells`].
pub const DETAIL_FIELDS: [&str; 4] = ["ip", "agent", "method", "host"];

pub fn detail_cells(Details { ip, agent, method, host }: &Details) -> [Cell<'_>; 4] {
    [ip, agent, method, host].map(|text| Cell::text(text.as_deref().unwrap_or_default()))
}

/// The headings of [`dormant_cells`].
pub fn dormant_header(columns: &[String]) -> Vec<&str> {
    [user_header(columns), vec!["days_idle"]].concat()
}

/// A user's cells, and then the whole days from their last login to `as_of`.
pub fn dormant_cells<'a>(user: &'a User, columns: &[String], as_of: Time) -> Vec<Cell<'a>> {
    let days = |last: Time| as_of.timestamp().duration_since(last.timestamp()).as_hours() / 24;
    let mut cells = user_cells(user, columns);
    cells.push(Cell::Number(user.last_login_time.map(days).map(Into::into)));
    cells
}

/// Puts an apostrophe before what a spreadsheet would run as a formula, or `import` take for no value.
/// Apostrophes that are there already hide nothing from this, so taking one off gives the original.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    let bare = text.trim_start_matches('\'');
    match bare.starts_with(['=', '+', '-', '@', '\t', '\r']) || matches!(bare, "NULL" | "\\N") {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}

/// Spells out what a terminal would obey: control characters, and those that reorder text.
pub fn terminal_text(text: &str) -> Cow<'_, str> {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_command) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_command(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Writes CSV, with times in RFC 3339 and UTC.
pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn new(out: W) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    pub fn header(&mut self, header: &[&str]) -> io::Result<()> {
        self.0.write_record(header).map_err(into_io)
    }

    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        let fields = cells.iter().map(|cell| match cell {
            Cell::Text(text) => spreadsheet_text(text),
            Cell::Number(Some(number)) => number.to_string().into(),
            Cell::Time(Some(time)) => time.to_string().into(),
            Cell::Number(None) | Cell::Time(None) => "".into(),
        });
        fields
            .into_iter()
            .try_for_each(|field| self.0.write_field(field.as_bytes()))
            .map_err(into_io)?;
        self.0.write_record(None::<&[u8]>).map_err(into_io)
    }

    /// Flushes, and gives the writer back.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

/// The crate's own conversion would hide that a pipe has closed.
fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Standard output.
pub struct Output {
    pub format: Format,
    pub out: BufWriter<Stdout>,
    zone: TimeZone,
}

impl Output {
    pub fn new(format: Format, zone: TimeZone) -> Self {
        Self { format, out: BufWriter::with_capacity(1 << 16, io::stdout()), zone }
    }

    /// Prints `value` as JSON, or else `rows`.
    pub fn list(
        &mut self,
        value: &impl Serialize,
        header: &[&str],
        rows: &[Vec<Cell>],
    ) -> io::Result<()> {
        match self.format {
            Format::Json => self.json(value),
            Format::Table | Format::Csv => self.rows(Some(header), rows),
        }
    }

    /// Prints `value` as JSON, `fields` as a line of CSV, or `sentence` for a person.
    pub fn summary(
        &mut self,
        value: &impl Serialize,
        fields: &[(&str, Cell)],
        sentence: &str,
    ) -> io::Result<()> {
        if self.format == Format::Table {
            return self.line(sentence);
        }
        let (header, cells): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
        self.list(value, &header, &[cells])
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, value)?;
        self.line("")
    }

    pub fn line(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "{text}")?;
        self.out.flush()
    }

    /// Prints rows as CSV or as a table. A long list comes in parts, of which the first has the header.
    pub fn rows(&mut self, header: Option<&[&str]>, rows: &[Vec<Cell>]) -> io::Result<()> {
        if self.format == Format::Csv {
            let mut csv = Csv::new(&mut self.out);
            header.map(|header| csv.header(header)).transpose()?;
            rows.iter().try_for_each(|row| csv.row(row))?;
            return csv.finish()?.flush();
        }
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.add_rows(header);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| self.readable(cell))));
        for (i, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if rows.iter().all(|row| matches!(row.get(i), Some(Cell::Number(_)))) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.line(&table.trim_fmt())
    }

    pub fn readable(&self, cell: &Cell) -> String {
        match cell {
            Cell::Text(text) => terminal_text(text).into(),
            Cell::Number(Some(number)) => number.to_string(),
            Cell::Time(Some(time)) => self.time(*time),
            Cell::Number(None) | Cell::Time(None) => "-".into(),
        }
    }

    /// A time in `--tz`, to the second.
    pub fn time(&self, time: Time) -> String {
        time.timestamp()
            .to_zoned_datetime(self.zone.clone())
            .strftime("%Y-%m-%d %H:%M:%S %Z")
            .to_string()
    }
}

/// `1 login`, `2 logins`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
