//! Tables drawn with bars and rules, as `mysql`, `psql` and Markdown have them.

use super::grid::Grid;
use super::lines::Lines;
use crate::Result;
use crate::import::field::HEADER_ROWS;
use crate::import::intake::Intake;
use crate::import::record::Quoting;

const BARS: [char; 2] = ['|', '│'];

/// The number of lines above the header, if this is such a table.
pub(super) fn header(head: &[&str]) -> Option<usize> {
    let is_header = |pair: &[&str]| pair[0].contains(BARS) && !is_rule(pair[0]) && is_rule(pair[1]);
    head.windows(2).take(HEADER_ROWS).position(is_header)
}

pub(super) fn read(mut lines: Lines, header: usize, intake: &mut Intake) -> Result<String> {
    for _ in 0..=header {
        lines.advance()?;
    }
    intake.quoting = Quoting::Client;
    let framed = lines.text()?.trim_start().starts_with(BARS);
    let grid = Grid::new(cells(lines.text()?, framed).into_iter(), intake)?;
    while let Some(line) = lines.advance()? {
        let text = lines.text()?;
        // Prompts and timings have no bar.
        if text.contains(BARS) && !is_rule(text) {
            let mut cells = cells(text, framed);
            if cells.len() < grid.width() {
                cells = unframe(text, framed).split(BARS).collect();
            }
            grid.row(line, cells.into_iter(), intake)?;
        }
    }
    Ok("a text table".into())
}

fn is_rule(line: &str) -> bool {
    let is_drawing = |c: char| "+-=|: ".contains(c) || ('\u{2500}'..='\u{257f}').contains(&c);
    line.trim().chars().all(is_drawing) && (line.contains("--") || line.contains("──"))
}

fn unframe(line: &str, framed: bool) -> &str {
    let inside = || line.trim().strip_prefix(BARS)?.strip_suffix(BARS);
    inside().filter(|_| framed).unwrap_or(line)
}

/// Splits at bars that stand alone: the one in `auth0|a1` does not.
fn cells(line: &str, framed: bool) -> Vec<&str> {
    let line = unframe(line, framed);
    let (mut cells, mut start) = (Vec::new(), 0);
    for (place, bar) in line.match_indices(BARS) {
        let (before, after) = (&line[..place], &line[place + bar.len()..]);
        if before.ends_with(' ') && after.chars().next().is_none_or(char::is_whitespace) {
            cells.push(&line[start..place]);
            start = place + bar.len();
        }
    }
    cells.push(&line[start..]);
    cells
}
