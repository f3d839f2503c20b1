//! CSV, with any usual separator.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::grid::Grid;
use super::lines::{Lines, undecodable};
use super::{MAX_ROW_BYTES, too_long, unreadable};
use crate::import::field::HEADER_ROWS;
use crate::import::intake::{Intake, MAX_COLUMNS};
use crate::import::record::Quoting;
use crate::{Error, Result};

pub(super) fn read(mut lines: Lines, head: &[&str], intake: &mut Intake) -> Result<String> {
    let rough_cells = head.iter().map(|line| line.split([',', ';', '\t', '|']));
    let Some((header, _)) = intake.options.find_header(rough_cells) else {
        while let Some(line) = lines.advance()? {
            if !lines.text()?.trim().is_empty() {
                return Err(Error::invalid(format!(
                    "line {line}: no header comes before it, in the first {HEADER_ROWS} lines"
                )));
            }
        }
        return Ok("an empty file".into());
    };
    let sample = head[header..].iter().take(HEADER_ROWS).flat_map(|line| [line, "\n"]);
    let sniffed = csv_nose::Sniffer::new().sniff_bytes(sample.collect::<String>().as_bytes());
    let separator = sniffed.map_err(unreadable)?.dialect.delimiter;

    for _title in 0..header {
        lines.advance()?;
    }
    intake.quoting = Quoting::Spreadsheet;
    let (mut rows, mut grid) = (Rows::new(lines, separator), None::<Grid>);
    while let Some((line, text, ends)) = rows.next()? {
        // The `mysql` client doubles backslashes in its tab-separated output.
        let is_escaped = separator == b'\t' && text.contains(r"\\");
        let starts = std::iter::once(&0).chain(ends);
        let cells =
            starts.zip(ends).map(|(&start, &end)| unpad(text.get(start..end).unwrap_or_default()));
        match &grid {
            None => grid = Some(Grid::new(cells, intake)?),
            Some(grid) if is_escaped => {
                let cells: Vec<_> = cells.map(|cell| cell.replace(r"\\", r"\")).collect();
                grid.row(line, cells.iter().map(String::as_str), intake)?;
            }
            Some(grid) => grid.row(line, cells, intake)?,
        }
    }
    Ok(match separator {
        b',' => "CSV".into(),
        b'\t' => "TSV".into(),
        other => format!("CSV separated by {:?}", char::from(other)),
    })
}

/// In `1, "ann"` the space hides the quotes from the parser.
fn unpad(cell: &str) -> &str {
    let quoted = || cell.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"');
    quoted().unwrap_or(cell)
}

/// Feeds the parser line by line, which gives exact line numbers and a bound on memory.
struct Rows {
    lines: Lines,
    parser: Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl Rows {
    fn new(lines: Lines, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { lines, parser, cells: vec![0; MAX_ROW_BYTES], ends: vec![0; MAX_COLUMNS] }
    }

    /// The line on which the next row starts, its cells end to end, and where each ends.
    fn next(&mut self) -> Result<Option<(u64, &str, &[usize])>> {
        let (mut start, mut length, mut count) = (None, 0, 0);
        while let Some(number) = self.lines.advance()? {
            let text = self.lines.text()?;
            if start.is_none() && text.starts_with(['\r', '\n']) {
                continue;
            }
            let line = *start.get_or_insert(number);
            let missing_end = (!text.ends_with(['\r', '\n'])).then_some("\n");
            for input in std::iter::once(text).chain(missing_end) {
                let (cells, ends) = (&mut self.cells[length..], &mut self.ends[count..]);
                let (result, _, written, ended) =
                    self.parser.read_record(input.as_bytes(), cells, ends);
                (length, count) = (length + written, count + ended);
                match result {
                    ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
                    ReadRecordResult::OutputFull => return Err(too_long(line)),
                    ReadRecordResult::OutputEndsFull => {
                        return Err(Error::invalid(format!(
                            "line {line} has more than {MAX_COLUMNS} cells"
                        )));
                    }
                    ReadRecordResult::Record => {
                        let cells = str::from_utf8(&self.cells[..length]);
                        return Ok(Some((
                            line,
                            cells.map_err(|_| undecodable(line))?,
                            &self.ends[..count],
                        )));
                    }
                }
            }
        }
        start.map_or(Ok(None), |line| {
            Err(Error::invalid(format!("line {line}: a quote is not closed")))
        })
    }
}
