//! Which column is which field, and what else is decided once for a whole source.

use std::collections::BTreeMap;

use super::field::{self, OF_LOGINS, OF_USERS, fold};
use super::intake::{Column, Survey};
use super::spool::Slot;
use super::{Contents, DateOrder, Field, Import, Problem, Summary};
use crate::model::check_column_name;
use crate::model::spelling::Written;
use crate::rules::MAX_COLUMNS;
use crate::{Error, Result};

const EXTERNAL_ID: &str = "external_id";

pub(super) struct Mapping {
    pub contents: Contents,
    fields: [Option<Slot>; Field::Failed as usize + 1],
    /// The column with the time of day, where the time of a login is spread over two.
    pub clock: Option<(Field, Slot)>,
    pub kept: BTreeMap<String, Slot>,
    /// Ids that are text. They tell users apart within the source, but are not the table's ids.
    pub text_id: Option<Slot>,
    pub date_order: Option<DateOrder>,
    /// Every name has an apostrophe before it, as Auth0 writes them.
    pub apostrophes: bool,
}

impl Mapping {
    /// Goes by the headings alone.
    pub fn choose(columns: &[Column], headings: &[String], options: &Import) -> Result<Self> {
        let chooser = Chooser { columns, headings, options };
        let contents = chooser.contents()?;
        let mut mapping = Self {
            contents,
            fields: Default::default(),
            clock: None,
            kept: chooser.kept()?,
            text_id: None,
            date_order: options.date_order,
            apostrophes: false,
        };
        let (fields, time) = match contents {
            Contents::Logins => (OF_LOGINS.as_slice(), Field::At),
            _ => (OF_USERS.as_slice(), Field::LastLoginTime),
        };
        if let Some((field, _)) =
            options.map.iter().find(|(field, column)| !fields.contains(field) && !column.is_empty())
        {
            return Err(chooser.lacks(&format!("holds {contents}, which have no field {field}")));
        }
        if contents == Contents::Logins && !mapping.kept.is_empty() {
            return Err(Error::invalid(
                "--keep is for tables of users, and this is a list of logins",
            ));
        }
        for &field in fields {
            mapping.fields[field as usize] = chooser.slot(field, contents)?;
        }
        if mapping.slot(Field::Name).or(mapping.slot(Field::UserId)).is_none() {
            return Err(chooser.lacks(
                "has no column of users; name it with --map name=COLUMN or --map user_id=COLUMN",
            ));
        }
        if let Some((date, clock)) =
            mapping.slot(time).and_then(|slot| chooser.date_and_clock(slot))
        {
            mapping.fields[time as usize] = Some(date);
            mapping.clock = Some((time, clock));
        }
        Ok(mapping)
    }

    /// Decides what depends on the cells.
    pub fn settle(mut self, columns: &[Column], options: &Import) -> Result<Self> {
        let survey = |slot: Slot| &columns[usize::from(slot)].survey;
        let (id, name) = (self.slot(Field::UserId), self.slot(Field::Name));

        // One name alone that starts with an apostrophe may well be meant so.
        let quoted: u64 = id.into_iter().chain(name).map(|slot| survey(slot).apostrophes).sum();
        self.apostrophes =
            quoted > 1 && name.or(id).map(survey).is_some_and(|s| s.apostrophes == s.filled);

        if let Some(id) = id.filter(|&id| survey(id).numbers * 2 < survey(id).filled) {
            self.fields[Field::UserId as usize] = None;
            self.fields[Field::Name as usize] = name.or(Some(id));
            self.text_id = name.and(Some(id));
            if name.is_some() && self.contents == Contents::Users {
                self.kept.entry(EXTERNAL_ID.into()).or_insert(id);
            }
        }
        if options.date_order.is_none() {
            let times = [Field::LastLoginTime, Field::CreatedTime, Field::At];
            let surveys: Vec<_> = times.iter().filter_map(|&f| self.slot(f)).map(survey).collect();
            self.date_order = date_order(&surveys)?;
        }
        Ok(self)
    }

    pub fn slot(&self, field: Field) -> Option<Slot> {
        self.fields[field as usize]
    }

    pub fn describe(&self, columns: &[Column], headings: &[String], summary: &mut Summary) {
        let heading = |slot: Slot| columns[usize::from(slot)].heading.clone();
        let fields = OF_USERS.into_iter().chain(OF_LOGINS);
        summary.mapping = fields.filter_map(|f| Some((f, heading(self.slot(f)?)))).collect();
        if let Some((field, clock)) = self.clock {
            summary.mapping.entry(field).or_default().push_str(&format!(" + {}", heading(clock)));
        }
        summary.kept =
            self.kept.iter().map(|(name, &slot)| (name.clone(), heading(slot))).collect();
        let used = self.fields.iter().flatten().chain(self.kept.values()).copied();
        let used: Vec<_> = used.chain(self.clock.map(|clock| clock.1)).map(heading).collect();
        summary.ignored = headings.iter().filter(|h| !used.contains(h)).cloned().collect();
        let names = self.slot(Field::Name).map(|slot| &columns[usize::from(slot)].survey);
        if let Some((line, odd)) = names.and_then(|names| names.untypable) {
            let reason = format!(
                "the name has the character {}, so typing it will not find this user",
                odd.escape_unicode()
            );
            summary.warnings.push(Problem { line, reason });
        }
        summary.contents = self.contents;
        summary.date_order = self.date_order;
    }
}

fn date_order(surveys: &[&Survey]) -> Result<Option<DateOrder>> {
    let first = |kind: fn(&Survey) -> Option<u64>| surveys.iter().filter_map(|s| kind(s)).min();
    let doubt = match (first(|s| s.day_first), first(|s| s.month_first), first(|s| s.ambiguous)) {
        (None, None, None) => return Ok(None),
        (Some(_), None, _) => return Ok(Some(DateOrder::DayFirst)),
        (None, Some(_), _) => return Ok(Some(DateOrder::MonthFirst)),
        (Some(day), Some(month), _) => {
            format!(
                "line {day} has a date with the day first, and line {month} one with the month first"
            )
        }
        (None, None, Some(line)) => {
            format!(
                "the date on line {line} could start with the day or the month, and no other date settles it"
            )
        }
    };
    Err(Error::invalid(format!("{doubt}; give --date-order dmy or --date-order mdy")))
}

/// The name to store under and the column to read, from `COLUMN` or `NAME=COLUMN`.
pub(super) fn split_keep(keep: &str) -> (String, &str) {
    let (name, column) = keep.split_once('=').unwrap_or((keep, keep));
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    (words.collect::<Vec<_>>().join("_").to_lowercase(), column)
}

struct Chooser<'a> {
    columns: &'a [Column],
    headings: &'a [String],
    options: &'a Import,
}

impl Chooser<'_> {
    fn contents(&self) -> Result<Contents> {
        let has = |field| self.slot(field, Contents::Users).map(|slot| slot.is_some());
        if self.given(Field::At).is_some_and(|column| !column.is_empty()) {
            Ok(Contents::Logins)
        } else if self.options.roster || has(Field::LoginTimes)? || has(Field::LastLoginTime)? {
            Ok(Contents::Users)
        } else if has(Field::At)? {
            Ok(Contents::Logins)
        } else {
            Err(self.lacks(
                "has no column about logins; name one with --map login_times=COLUMN, \
                 --map last_login_time=COLUMN or --map at=COLUMN, or give --roster if it only lists accounts",
            ))
        }
    }

    fn given(&self, field: Field) -> Option<&str> {
        self.options.map.iter().rfind(|given| given.0 == field).map(|given| given.1.as_str())
    }

    fn slot(&self, field: Field, contents: Contents) -> Result<Option<Slot>> {
        if let Some(column) = self.given(field) {
            return (!column.is_empty()).then(|| self.named(column)).transpose();
        }
        let is_auth0 = self.columns.iter().any(|column| fold(&column.heading) == "loginscount");
        let best = self.only(|column| {
            let (_, place) = column.guess.filter(|guess| guess.0 == field)?;
            match fold(&column.heading).as_str() {
                // In a list of logins, this numbers the rows.
                "id" | "pk" if contents == Contents::Logins => None,
                // Auth0's `name` is for display, and its logs go by the address.
                "email" if is_auth0 => Some(0),
                _ => Some(place + 1),
            }
        });
        best.map_err(|heading| {
            Error::invalid(format!("two columns are called {heading:?}; rename or remove one"))
        })
    }

    fn named(&self, name: &str) -> Result<Slot> {
        let found = self.only(|column| {
            (fold(&column.heading) == fold(name)).then_some(usize::from(column.heading != name))
        });
        match found {
            Ok(Some(slot)) => Ok(slot),
            Ok(None) => Err(self.lacks(&format!("has no column {name:?}"))),
            Err(_) => Err(self.lacks(&format!("has two columns called {name:?}"))),
        }
    }

    /// The column that `rank` puts first, or the heading of two that it cannot tell apart.
    fn only(&self, rank: impl Fn(&Column) -> Option<usize>) -> Result<Option<Slot>, &str> {
        let slots = self.columns.iter().zip(0..);
        let mut ranked: Vec<_> =
            slots.filter_map(|(column, slot): (_, Slot)| Some((rank(column)?, slot))).collect();
        ranked.sort_unstable();
        match ranked[..] {
            [first, second, ..] if first.0 == second.0 => {
                Err(&self.columns[usize::from(first.1)].heading)
            }
            _ => Ok(ranked.first().map(|first| first.1)),
        }
    }

    /// The pair, such as `Login date` and `Login time`, that `slot` is one of.
    fn date_and_clock(&self, slot: Slot) -> Option<(Slot, Slot)> {
        let heading = fold(&self.columns[usize::from(slot)].heading);
        let stem = heading.strip_suffix("date").or(heading.strip_suffix("time"))?;
        let with = |end| self.named(&format!("{stem}{end}")).ok();
        with("date").zip(with("time"))
    }

    fn kept(&self) -> Result<BTreeMap<String, Slot>> {
        let slots = self.columns.iter().zip(0..);
        let mut kept: BTreeMap<_, _> =
            slots.filter_map(|(column, slot)| Some((column.kept_as.clone()?, slot))).collect();
        for keep in &self.options.keep {
            let (name, column) = split_keep(keep);
            let slot = self.named(column)?;
            check_column_name(&name).map_err(|error| {
                Error::invalid(format!("{error}; --keep NAME=COLUMN stores it under another name"))
            })?;
            if kept.insert(name, slot).is_some_and(|other| other != slot) {
                return Err(Error::invalid(format!("--keep {keep} uses a name twice")));
            }
        }
        if self.options.keep.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("at most {MAX_COLUMNS} columns can be kept")));
        }
        Ok(kept)
    }

    /// The refusal of a source, with the columns that it does have.
    fn lacks(&self, what: &str) -> Error {
        let is_value = |text: &String| {
            let could_be_hash = text.len() >= 16 && text.contains(|c: char| c.is_ascii_digit());
            could_be_hash
                || text.parse::<i64>().is_ok()
                || text.contains(['@', '$'])
                || Written::parse(text).is_ok()
        };
        let recognised = self.headings.iter().filter_map(|text| field::recognise(text)).count();
        // Without a header, these would be the first user's cells, password hash and all.
        let has_no_header = recognised < 2 && self.headings.iter().any(is_value);
        Error::invalid(if has_no_header {
            "the source has no header: its first row holds values; add a line that names the columns".into()
        } else {
            format!("the source {what}\nIts columns are: {}", self.headings.join(", "))
        })
    }
}
