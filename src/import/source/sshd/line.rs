//! One line of syslog: `TIME HOST PROGRAM[PID]: MESSAGE`.

use jiff::civil::DateTime;

use crate::model::spelling::{Fault, Written};

const PROGRAMS: [&str; 3] = ["sshd", "sshd-session", "sshd-auth"];

/// Yearless times are held in this year, in which every day exists.
pub(super) const LEAP_YEAR: i16 = 2000;

#[derive(Debug, PartialEq)]
pub(super) struct Line<'a> {
    pub stamp: Stamp<'a>,
    pub host: &'a str,
    pub message: Message<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stamp<'a> {
    /// `2024-03-01T10:00:00+01:00`
    Full(&'a str),
    /// `Mar  1 10:00:00`, and the same in [`LEAP_YEAR`].
    Yearless(&'a str, DateTime),
}

#[derive(Debug, PartialEq)]
pub(super) enum Message<'a> {
    /// So many of these.
    Attempt(Attempt<'a>, u32),
    /// The line before, so many more times.
    Again(u32),
    Other,
}

#[derive(Debug, PartialEq)]
pub(super) struct Attempt<'a> {
    pub failed: bool,
    pub method: &'a str,
    /// Empty if the machine has no such account.
    pub user: &'a str,
    pub address: &'a str,
}

impl Stamp<'_> {
    pub fn is_local(self) -> bool {
        match self {
            Self::Full(text) => {
                Written::parse(text).and_then(|time| time.resolve(None, None)) == Err(Fault::NoZone)
            }
            Self::Yearless(..) => true,
        }
    }
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (stamp, rest) = stamp(text.trim_start_matches('\0').trim_end())?;
        let (host, rest) = rest.trim_start().split_once(' ')?;
        if let Some(repeats) = rest.strip_prefix("last message repeated ") {
            let message = Message::Again(repeats.split(' ').next()?.parse().ok()?);
            return Some(Self { stamp, host, message });
        }
        let (tag, text) = rest.split_once(' ').unwrap_or((rest, ""));
        let program = tag.strip_suffix(':')?.split('[').next()?;
        let message = PROGRAMS.contains(&program).then(|| message(text)).flatten();
        Some(Self { stamp, host, message: message.unwrap_or(Message::Other) })
    }
}

fn stamp(text: &str) -> Option<(Stamp<'_>, &str)> {
    let (first, rest) = text.split_once(' ')?;
    if first.starts_with(|c: char| c.is_ascii_digit()) {
        return (first.contains('T') && Written::parse(first).is_ok())
            .then_some((Stamp::Full(first), rest));
    }
    let (day, rest) = rest.trim_start().split_once(' ')?;
    let (clock, rest) = rest.split_once(' ')?;
    let mut parts = jiff::fmt::strtime::parse("%b", first).ok()?;
    parts.set_year(Some(LEAP_YEAR)).and(parts.set_day(Some(day.parse().ok()?))).ok()?;
    let moment =
        parts.to_date().ok()?.to_datetime(clock.parse().ok().filter(|_| clock.contains(':'))?);
    Some((Stamp::Yearless(&text[..text.len() - rest.len() - 1], moment), rest))
}

/// A visitor chooses the name that is logged, so nothing is searched for: each part has its place.
fn message(text: &str) -> Option<Message<'_>> {
    let (text, repeats) = match text.strip_prefix("message repeated ") {
        Some(rest) => {
            let (repeats, text) = rest.split_once(" times: [")?;
            (text.trim_start(), repeats.parse().ok()?)
        }
        None => (text, 1),
    };
    let (verdict, rest) = text.split_once(' ')?;
    let (method, rest) = rest.split_once(" for ")?;
    // Every client starts with the method `none`, to learn which others there are.
    if !matches!(verdict, "Accepted" | "Failed")
        || method.contains(' ')
        || (verdict, method) == ("Failed", "none")
    {
        return None;
    }
    let (user, rest) = match rest.strip_prefix("invalid user ") {
        Some(rest) => ("", rest.rsplit_once(" from ")?.1),
        None => rest.split_once(" from ")?,
    };
    let (address, _) = rest.split_once(" port ")?;
    Some(Message::Attempt(Attempt { failed: verdict == "Failed", method, user, address }, repeats))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_login_is_read_with_either_stamp(
            stamp in "Feb 29 10:00:00|Mar  1 23:59:59\\.123456|2024-03-01T10:00:00(\\.5)?(Z|\\+01:00)",
            program in "sshd(-session)?(\\[[0-9]{1,5}\\])?",
            user in "[a-z][a-z0-9_.@]{0,12}",
            address in "[0-9a-f:.]{2,20}",
        ) {
            let text = format!("{stamp} web {program}: Accepted publickey for {user} from {address} port 5 ssh2: ID a from b port 1\n");
            let attempt = Attempt { failed: false, method: "publickey", user: &user, address: &address };
            prop_assert_eq!(Line::parse(&text).map(|line| line.message), Some(Message::Attempt(attempt, 1)));
        }

        #[test]
        fn no_typed_name_makes_an_attempt_on_an_account(
            before in "Invalid user |Failed password for invalid user |Disconnected from invalid user ",
            typed in "(Accepted password|Failed password| for root| from 192.0.2.1| port 1| sshd\\[1\\]: |message repeated 2 times: \\[ |\\PC){0,8}",
        ) {
            let text = format!("Mar  1 10:00:00 web sshd[1]: {before}{typed} from 192.0.2.9 port 5 ssh2");
            let message = Line::parse(&text).unwrap().message;
            let harmless = matches!(message, Message::Other | Message::Attempt(Attempt { failed: true, user: "", .. }, 1));
            prop_assert!(harmless, "{}", text);
        }
    }
}
