//! What sshd writes to syslog.

mod line;
mod year;

use line::{Line, Message, Stamp};
use year::Years;

use super::lines::Lines;
use crate::import::Field;
use crate::import::field::Preset;
use crate::import::intake::Intake;
use crate::import::spool::{Cells, SpoolWriter};
use crate::{Error, Result, Time};

const SSHD: Preset = Preset {
    columns: &[
        (Field::At, "time"),
        (Field::Name, "user"),
        (Field::Ip, "address"),
        (Field::Method, "method"),
        (Field::Host, "host"),
        (Field::Failed, "failed"),
    ],
    keeps: None,
};

/// The slot, after those of the columns, for how many years after the first line's an attempt was.
const YEARS_ON: u16 = SSHD.columns.len() as u16;

/// How often one line may say that a message was repeated.
const MAX_REPEATS: u32 = 1000;

/// A log may start in the middle of a line, or with a remark of `journalctl`.
pub(super) fn starts(head: &[&str]) -> bool {
    let is_syslog =
        |text: &&str| Line::parse(text).is_some() || text.starts_with("-- No entries --");
    head.iter().filter(|text| !text.trim().is_empty()).take(3).any(is_syslog)
}

pub(super) fn read(mut lines: Lines, intake: &mut Intake) -> Result<String> {
    let slots = intake.expect(&SSHD);
    // The year depends on the last line, so attempts wait here until that has been read.
    let (mut waiting, mut cells, mut years) =
        (SpoolWriter::new()?, Cells::default(), Years::default());
    while let Some(number) = lines.advance()? {
        // Other programs may log any bytes; only the lines that are used must be text.
        let text = String::from_utf8_lossy(lines.bytes());
        let Some(line) = Line::parse(&text) else {
            intake.other_event()?;
            continue;
        };
        if intake.options.zone.is_none() && line.stamp.is_local() {
            return Err(Error::invalid(format!(
                "line {number}: syslog's times are local and name no zone; give the server's with --tz"
            )));
        }
        let (time, years_on) = match line.stamp {
            Stamp::Full(time) => (time, None),
            Stamp::Yearless(time, moment) => (time, Some(years.follow(moment))),
        };
        let repeats = match line.message {
            Message::Attempt(attempt, repeats) => {
                lines.text()?;
                let failed = if attempt.failed { "true" } else { "false" };
                let texts =
                    [time, attempt.user, attempt.address, attempt.method, line.host, failed];
                cells.clear();
                (0..).zip(texts).for_each(|(slot, text)| cells.push(slot, text));
                years_on.inspect(|years| cells.push(YEARS_ON, &years.to_string()));
                repeats
            }
            Message::Again(repeats) if !cells.get(0).is_empty() => repeats,
            Message::Again(_) | Message::Other => {
                cells.clear();
                intake.other_event()?;
                continue;
            }
        };
        cells.line = number;
        if repeats > MAX_REPEATS {
            intake.bad_row(
                number,
                format_args!("a message is repeated more than {MAX_REPEATS} times"),
            )?;
        } else {
            (0..repeats).try_for_each(|_| waiting.push(&cells))?;
        }
    }

    let zone = intake.options.zone.as_ref();
    let inferred = zone.and_then(|zone| years.first(zone.to_datetime(Time::now().timestamp())));
    intake.summary.year = inferred.map(|year| intake.options.year.unwrap_or(year));
    let (mut waiting, mut place) = (waiting.finish()?, 0);
    while place < waiting.end {
        place = waiting.read(place, &mut cells)?;
        let years_on = cells.get(YEARS_ON).parse::<i32>().ok();
        let time = match intake.summary.year.zip(years_on) {
            Some((first, years_on)) => format!("{} {}", cells.get(0), i32::from(first) + years_on),
            None => cells.get(0).to_owned(),
        };
        intake.cell(slots[0], &time);
        (1..).zip(&slots[1..]).for_each(|(own, &slot)| intake.cell(slot, cells.get(own)));
        intake.end_row(cells.line)?;
    }
    Ok("sshd's log".into())
}
