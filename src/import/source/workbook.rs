//! A sheet of an xlsx workbook, a cell at a time.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::grid::Grid;
use super::{MAX_ROW_BYTES, gzip, too_long};
use crate::import::field::HEADER_ROWS;
use crate::import::intake::{Intake, MAX_COLUMNS};
use crate::import::record::Quoting;
use crate::{Error, Result};

/// Sheets are streamed, but their shared strings are held in memory.
const MAX_STRINGS_BYTES: u64 = 256 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;

/// From here on, a spreadsheet keeps only a number's first digits.
const INEXACT: f64 = 1e15;

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn read(path: &Path, intake: &mut Intake) -> Result<String> {
    if intake.options.query.is_some() {
        return Err(Error::invalid(
            "a workbook has no use for --query; --source-table names a sheet",
        ));
    }
    check_size(path)?;
    let mut workbook: Workbook = calamine::open_workbook(path).map_err(damaged)?;
    let Some((sheet, header)) = choose_sheet(&mut workbook, intake)? else {
        return Ok("an empty workbook".into());
    };
    intake.quoting = Quoting::Spreadsheet;
    let mut grid = None::<Grid>;
    for_each_row(&mut workbook, &sheet, |line, cells| {
        let cells = cells.iter().map(String::as_str);
        match &grid {
            None if line < header => {}
            None => grid = Some(Grid::new(cells, intake)?),
            // Cells cannot slip in a sheet, so notes beside the table do no harm.
            Some(grid) => {
                grid.row(line, cells.chain(std::iter::repeat("")).take(grid.width()), intake)?
            }
        }
        Ok(true)
    })?;
    Ok(format!("xlsx, sheet {sheet:?}"))
}

/// Unpacks every part once, for the sizes that the archive states may be lies.
fn check_size(path: &Path) -> Result<()> {
    let file = File::open(path).map_err(damaged)?;
    let packed = file.metadata().map_err(damaged)?.len();
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (mut all, mut strings) = (0, 0);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        let is_strings = part.name_raw().to_ascii_lowercase().ends_with(b"sharedstrings.xml");
        loop {
            let length =
                io::copy(&mut part.by_ref().take(1 << 20), &mut io::sink()).map_err(damaged)?;
            all += length;
            strings += if is_strings { length } else { 0 };
            if gzip::is_bomb(packed, all) || all > MAX_UNPACKED_BYTES || strings > MAX_STRINGS_BYTES
            {
                return Err(Error::invalid(
                    "the workbook unpacks to more than the limit; save the sheet as CSV",
                ));
            }
            if length == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// The sheet to read, and the number of its header's row.
fn choose_sheet(workbook: &mut Workbook, intake: &Intake) -> Result<Option<(String, u64)>> {
    let wanted = intake.options.source_table.as_ref();
    let sheets = workbook.sheets_metadata().to_vec();
    let mut tables = Vec::new();
    for sheet in sheets.iter().filter(|sheet| match wanted {
        Some(name) => sheet.name == *name,
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    }) {
        let mut head = Vec::new();
        for_each_row(workbook, &sheet.name, |line, cells| {
            head.push((line, cells.to_vec()));
            Ok(head.len() < HEADER_ROWS)
        })?;
        let rows = head.iter().map(|(_, cells)| cells.iter().map(String::as_str));
        let header = intake.options.find_header(rows);
        tables.extend(header.map(|(row, fields)| (sheet.name.clone(), head[row].0, fields)));
    }
    let is_missing = wanted.is_some_and(|name| sheets.iter().all(|sheet| sheet.name != *name));
    if is_missing || tables.iter().filter(|(.., fields)| *fields > 1).count() > 1 {
        let names = workbook.sheet_names().join(", ");
        return Err(Error::invalid(format!(
            "name one of the workbook's sheets with --source-table: {names}"
        )));
    }
    let best = tables.into_iter().min_by_key(|(.., fields)| std::cmp::Reverse(*fields));
    Ok(best.map(|(sheet, header, _)| (sheet, header)))
}

/// Shows `visit` the rows that have cells, for as long as it answers true.
fn for_each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(u64, &[String]) -> Result<bool>,
) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut line, mut row, mut bytes) = (0, Vec::new(), 0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (number, column) = cell.get_position();
        let (number, column) = (u64::from(number) + 1, column as usize);
        if number != line {
            if !row.is_empty() && !visit(line, &row)? {
                return Ok(());
            }
            (line, bytes) = (number, 0);
            row.clear();
        }
        let text = text(cell.get_value());
        bytes += text.len();
        if bytes > MAX_ROW_BYTES {
            return Err(too_long(line));
        }
        if !text.is_empty() && column < MAX_COLUMNS {
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
    }
    if row.is_empty() { Ok(()) } else { visit(line, &row).map(drop) }
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.abs() >= INEXACT => format!("{number:e}"),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) => time_text(time),
    }
}

/// Writes no more digits than the cell has, since those decide what period it stands for.
fn time_text(time: &ExcelDateTime) -> String {
    const YEAR_10000: f64 = 2_958_466.0;
    let days = time.as_f64();
    if days <= 0.0 || !(0.0..YEAR_10000).contains(&days) {
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let clock = match milli {
        0 => format!("{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    };
    match days {
        ..1.0 => clock,
        _ if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!(
        "the source is a zip archive, but not a readable xlsx workbook: {error}"
    ))
}
