//! Importing a log of logins and failed attempts.

mod duplicates;

use foldhash::{HashMap, HashSet};

use super::check::{Good, Plan, Target};
use super::job::Job;
use super::people::{Index, People};
use super::record::{Attempt, Claim, Record};
use super::records::Records;
use super::spool::Place;
use super::summary::Line;
use super::writer::Writer;
use super::{Contents, Summary};
use crate::book::Turn;
use crate::model::EventKey;
use crate::rules::{Directory, Event, Identity, Op, Row, Totals};
use crate::{Result, Time};

/// How many marks' users are fetched together.
const STEP: usize = 4000;

/// As much of an attempt as it takes to put it in order and to find it in the journal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    at: Time,
    place: Place,
    person: Index,
    /// How many milliseconds after `at` it can have happened.
    slack: u32,
    /// The host's digest, or 0.
    host: u32,
    /// The event id's digest, or 0.
    event_id: EventKey,
    failed: bool,
    dropped: bool,
    /// It creates its user under its own name, and not that of their first row.
    gives_name: bool,
}

impl Mark {
    /// The last instant at which it can have happened.
    fn until(&self) -> Time {
        Time::stored(self.at.millis() + i64::from(self.slack))
    }

    fn read(&self, records: &mut Records) -> Result<(Line, Claim, Event)> {
        let record = records.at(self.place)?;
        let (claim, attempt) = record.attempt()?.expect("marks are of attempts");
        Ok((record.line(), claim, attempt.event))
    }
}

pub(super) struct LogPlan {
    marks: Vec<Mark>,
}

impl Plan for LogPlan {
    type Note = Mark;

    const CONTENTS: Contents = Contents::Logins;

    fn new(rows: usize) -> Self {
        Self { marks: Vec::with_capacity(rows) }
    }

    fn read(record: Record) -> Result<Option<(Claim, Self::Note)>> {
        Ok(record.attempt()?.map(|(claim, Attempt { event, until })| {
            let mark = Mark {
                at: event.at,
                place: 0,
                person: 0,
                slack: (until.millis() - event.at.millis()) as u32,
                host: event.origin.host_digest().unwrap_or(0),
                event_id: event.key.unwrap_or(0),
                failed: event.failed,
                dropped: false,
                gives_name: false,
            };
            (claim, mark)
        }))
    }

    fn add(&mut self, row: Good<Self::Note>, _: &mut Records, _: &mut Summary) -> Result<()> {
        self.marks.push(Mark { place: row.place, person: row.person, ..row.note });
        Ok(())
    }

    fn settle(
        &mut self,
        job: &Job,
        target: &Target,
        people: &People,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()> {
        let counts = &mut summary.counts;
        self.drop_repeated_event_ids();
        counts.duplicates += self.sweep();
        if records.sources(Contents::Logins).len() > 1 {
            duplicates::drop_those_of_other_sources(records, &mut self.marks);
            counts.duplicates += self.sweep();
        }
        self.sort(records);
        if people.iter().any(|person| person.stored) {
            duplicates::drop_those_in_journal(job, people, &mut self.marks)?;
            counts.duplicates += self.sweep();
        }
        if let Some(cut_off) = target.marks.pruned_before {
            self.drop_pruned(job, people, cut_off)?;
            counts.skipped += self.sweep();
        }
        counts.failed_attempts = self.marks.iter().filter(|mark| mark.failed).count() as u64;
        counts.logins = self.marks.len() as u64 - counts.failed_attempts;
        self.choose_names(people, records)
    }
}

impl LogPlan {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn write(
        self,
        job: &Job,
        turn: &Turn,
        people: &People,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()> {
        let is_in_a_table = |place| records.contents_at(place) == Contents::Users;
        let exists = people.iter().map(|it| it.stored || it.place().is_some_and(is_in_a_table));
        let mut exists: Vec<bool> = exists.collect();
        let mut writer = Writer::new(job, turn, self.marks.len(), summary)?;
        // The store drops a failed attempt on somebody whom it does not have yet, and the next import
        // would then bring it in. So those wait until their user's first login, and follow their creation.
        let mut early_failures = HashMap::<Index, Vec<&Mark>>::default();
        for mark in &self.marks {
            let mut existed = exists[mark.person as usize];
            if mark.failed && !existed {
                early_failures.entry(mark.person).or_default().push(mark);
                continue;
            }
            if let Some(failures) = early_failures.remove(&mark.person) {
                let (line, Event { identity, at, .. }) = event(mark, false, people, records)?;
                writer.push(
                    line,
                    Op::Merge(Totals { identity, created: Some(at), ..Totals::default() }),
                )?;
                for failure in failures {
                    let (line, event) = event(failure, true, people, records)?;
                    writer.push(line, Op::Record(event))?;
                }
                existed = true;
            }
            exists[mark.person as usize] = true;
            let (line, event) = event(mark, existed, people, records)?;
            writer.push(line, Op::Record(event))?;
        }
        writer.finish()
    }

    /// A new user gets the name of their earliest login, whatever the order of the rows, unless somebody
    /// else has that name, or some row needs the name of their first row to find them again.
    fn choose_names(&mut self, people: &People, records: &mut Records) -> Result<()> {
        let mut is_named: Vec<_> = people.iter().map(|person| person.stored).collect();
        for mark in self.marks.iter_mut().filter(|mark| !mark.failed) {
            let is_first = !std::mem::replace(&mut is_named[mark.person as usize], true);
            if is_first
                && people.has_external_id(mark.person)
                && !people[mark.person].is_found_by_name
                && people[mark.person].place() != Some(mark.place)
            {
                let name = mark.read(records)?.1.identity.name;
                mark.gives_name = name.is_some_and(|name| people.with_name(&name).is_none());
            }
        }
        Ok(())
    }

    /// By time; then the source that starts first comes first, and its rows come as they stand.
    fn sort(&mut self, records: &Records) {
        self.marks.sort_unstable_by_key(|mark| (mark.at, mark.place));
        let mut starts = HashMap::default();
        for same_time in self.marks.chunk_by_mut(|a, b| a.at == b.at) {
            for mark in &*same_time {
                starts.entry(records.source_of(mark.place)).or_insert(mark.at);
            }
            same_time.sort_by_key(|mark| starts[&records.source_of(mark.place)]);
        }
    }

    /// Removes the marks that have been dropped, and counts them.
    fn sweep(&mut self) -> u64 {
        self.marks.extract_if(.., |mark| mark.dropped).count() as u64
    }

    fn drop_repeated_event_ids(&mut self) {
        if self.marks.iter().all(|mark| mark.event_id == 0) {
            return;
        }
        self.marks.sort_unstable_by_key(|mark| (mark.person, mark.event_id, mark.place));
        let groups =
            self.marks.chunk_by_mut(|a, b| (a.person, a.event_id) == (b.person, b.event_id));
        for same in groups.filter(|marks| marks[0].event_id != 0) {
            same[1..].iter_mut().for_each(|mark| mark.dropped = true);
        }
    }

    /// Before the cut-off the journal cannot say what has been counted, so only what is later than
    /// all that the user's row knows of is certain to be new.
    fn drop_pruned(&mut self, job: &Job, people: &People, cut_off: Time) -> Result<()> {
        let old = self.marks.partition_point(|mark| mark.at < cut_off);
        for marks in self.marks[..old].chunks_mut(STEP) {
            let id = |mark: &Mark| people[mark.person].id().filter(|_| people[mark.person].stored);
            let ids: HashSet<_> = marks.iter().filter_map(id).collect();
            let rows = job.wait(job.book.existing_rows(ids))?;
            let rows: HashMap<_, _> = rows.iter().map(|row| (row.id, row)).collect();
            for mark in marks {
                let Some(row) = id(mark).and_then(|id| rows.get(&id)) else { continue };
                let latest = row.last.max(row.last_failed.filter(|_| mark.failed));
                mark.dropped = Some(mark.at) <= latest.map(Row::end_of);
            }
        }
        Ok(())
    }
}

/// The attempt that `mark` stands for, addressed so that the store finds the same person.
fn event(
    mark: &Mark,
    exists: bool,
    people: &People,
    records: &mut Records,
) -> Result<(Line, Event)> {
    let (line, Claim { identity: own, .. }, event) = mark.read(records)?;
    let (id, has_external_id) = (people[mark.person].id(), people.has_external_id(mark.person));
    let identity = match own {
        // The external id finds the user, unless it is a failed attempt's and so may be nobody's.
        Identity { external_id: Some(_), .. } if exists && has_external_id && !mark.failed => {
            Identity { id, ..own }
        }
        // A name could rename the user, which only a row with both name and id may do.
        _ if exists && id.is_some() => Identity {
            id,
            name: own.name.filter(|_| own.id.is_some() && own.external_id.is_none()),
            external_id: None,
        },
        Identity { name: Some(_), .. } if !has_external_id => {
            Identity { id, external_id: None, ..own }
        }
        _ => {
            let first =
                records.at(people[mark.person].place().unwrap_or(mark.place))?.identity(false)?;
            let identity = people.complete(mark.person, first, records)?;
            if mark.gives_name { Identity { name: own.name, ..identity } } else { identity }
        }
    };
    Ok((line, Event { identity, ..event }))
}
