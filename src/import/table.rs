//! Importing a table of users.

use super::check::{Good, Plan, Target};
use super::job::Job;
use super::people::{Index, People};
use super::record::{Claim, Record};
use super::records::Records;
use super::spool::Place;
use super::summary::Line;
use super::writer::Writer;
use super::{Contents, Summary};
use crate::book::Turn;
use crate::rules::{Directory, Op, Totals};
use crate::{Period, Result, Time};

pub(super) struct TablePlan {
    /// In the order of the source, until they are written.
    rows: Vec<Index>,
    /// For each person, what the journal has; empty if the journal has nothing.
    known: Vec<Known>,
    pruned: bool,
}

/// A user's logins in the journal, on either side of the last instant that their row's count covers.
#[derive(Clone, Copy, Default)]
struct Known {
    up_to: u32,
    after: u32,
    first: Option<Time>,
}

impl Plan for TablePlan {
    type Note = ();

    const CONTENTS: Contents = Contents::Users;

    fn new(rows: usize) -> Self {
        Self { rows: Vec::with_capacity(rows), known: Vec::new(), pruned: false }
    }

    fn read(record: Record) -> Result<Option<(Claim, ())>> {
        let claim = |totals: Totals| Claim {
            date: totals.date(),
            identity: totals.identity,
            failed: false,
        };
        Ok(record.totals()?.map(|totals| (claim(totals), ())))
    }

    fn add(&mut self, row: Good<()>, records: &mut Records, summary: &mut Summary) -> Result<()> {
        let Some(earlier) = row.earlier else {
            self.rows.push(row.person);
            return Ok(());
        };
        let (first_line, first) = read(records, earlier)?;
        let (line, again) = read(records, row.place)?;
        if first == again {
            summary.counts.duplicates += 1;
        } else {
            let first_line = summary.locate(first_line);
            summary.bad_row(line, format_args!(
                "{first_line} has the same user with other values (if each row is one login, give --map at=COLUMN)"
            ));
        }
        Ok(())
    }

    fn settle(
        &mut self,
        job: &Job,
        target: &Target,
        people: &People,
        records: &mut Records,
        _: &mut Summary,
    ) -> Result<()> {
        self.pruned = target.marks.pruned_before.is_some();
        if !people.iter().any(|person| person.stored) {
            return Ok(());
        }
        let days = job.wait(job.book.journal_days(Period::default()))?;
        if days.is_empty() {
            return Ok(());
        }
        let mut until = vec![Time::stored(-1); people.iter().len()];
        for &person in self.rows.iter().filter(|&&person| people[person].stored) {
            let (_, totals) = read(records, place(people, person))?;
            until[person as usize] = totals.until.unwrap_or(Time::stored(-1));
        }
        self.known = vec![Known::default(); until.len()];
        for (done, &day) in days.iter().enumerate() {
            job.reached("reading the journal", done, Some(days.len()))?;
            job.wait(job.book.each_stamp(day, |stamp| {
                let Some(person) = people.with_id(stamp.user).filter(|_| !stamp.failed) else {
                    return;
                };
                let Known { up_to, after, first } = &mut self.known[person as usize];
                *if stamp.at <= until[person as usize] { up_to } else { after } += 1;
                *first = Some(first.map_or(stamp.at, |first| first.min(stamp.at)));
            }))?;
        }
        Ok(())
    }
}

impl TablePlan {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn write(
        mut self,
        job: &Job,
        turn: &Turn,
        people: &People,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()> {
        let mut writer = Writer::new(job, turn, self.rows.len(), summary)?;
        if people.iter().all(|person| person.id().is_some()) {
            // Neighbouring ids share a page of SQLite and a bucket of the packed layout.
            self.rows.sort_by_key(|&person| people[person].id());
            writer = writer.in_any_order();
        }
        for &person in &self.rows {
            let (line, mut totals) = read(records, place(people, person))?;
            let known = self.known.get(person as usize).copied().unwrap_or_default();
            totals.known_until = (!self.pruned).then_some(known.up_to.into());
            totals.known_after = known.after.into();
            totals.created =
                totals.created.map(|created| created.min(known.first.unwrap_or(created)));
            totals.is_new = !people[person].stored;
            if totals.is_new {
                totals.identity = people.complete(person, totals.identity, records)?;
            }
            writer.push(line, Op::Merge(totals))?;
        }
        writer.finish()
    }
}

fn read(records: &mut Records, place: Place) -> Result<(Line, Totals)> {
    let record = records.at(place)?;
    Ok((record.line(), record.totals()?.expect("the plan has only rows that were chosen")))
}

fn place(people: &People, person: Index) -> Place {
    people[person].place().expect("the plan has only people with a good row")
}
