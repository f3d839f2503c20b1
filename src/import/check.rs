//! The pass over a whole source that comes before any write.

use foldhash::HashSet;

use super::Summary;
use super::job::Job;
use super::lease::Lease;
use super::people::{Doubt, Index, People};
use super::record::{Claim, Records};
use super::spool::Place;
use crate::{ErrorKind, Result, Settings, Time, Who};

/// How many rows' users are looked up in the store together.
const STEP: usize = 4000;

/// The table as an import finds it.
#[derive(Default)]
pub(super) struct Target {
    pub exists: bool,
    pub pruned_before: Option<Time>,
    settings: Settings,
    has_users: bool,
}

impl Target {
    pub fn of(job: &Job) -> Result<Self> {
        job.wait(async {
            let store = match job.book.store().await {
                Err(error) if error.kind() == ErrorKind::NoTable => return Ok(Self::default()),
                store => store?,
            };
            Ok(Self {
                exists: true,
                pruned_before: store.marks().await?.pruned_before,
                settings: store.settings(),
                has_users: store.user_count().await? > 0,
            })
        })
    }

    /// Whether a check against no table at all holds for this one too.
    pub fn is_as_new(&self) -> bool {
        let new = Settings::default();
        !self.has_users && (self.settings.ids, self.settings.names) == (new.ids, new.names)
    }
}

/// What is to be written, for one kind of source.
pub(super) trait Plan {
    /// What is remembered of a row until it is known whom it is about.
    type Note;

    fn new(rows: usize) -> Self;

    /// Validates the current row. `None` if it is of no concern.
    fn read(records: &Records) -> Result<Option<(Claim, Self::Note)>>;

    /// Takes a good row.
    fn add(
        &mut self,
        row: Good<Self::Note>,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()>;

    /// Compares the rows with the journal, and counts what is left to write.
    fn settle(
        &mut self,
        job: &Job,
        target: &Target,
        people: &People,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()>;

    fn is_empty(&self) -> bool;

    fn write(
        self,
        job: &Job,
        lease: &Lease,
        people: &People,
        records: &mut Records,
        summary: &mut Summary,
    ) -> Result<()>;
}

pub(super) struct Good<Note> {
    pub place: Place,
    pub person: Index,
    /// The first row about the same person, unless this is it.
    pub earlier: Option<Place>,
    pub note: Note,
}

pub(super) fn check<P: Plan>(
    job: &Job,
    records: &mut Records,
    summary: &mut Summary,
) -> Result<(People, P)> {
    let target = Target::of(job)?;
    let rows = (summary.counts.rows - summary.counts.other_events) as usize;
    let people = People::new(target.settings, rows);
    let mut pass = Pass { job, records, summary, people, plan: P::new(rows) };

    // A row about somebody unknown gets a second chance: a later row may introduce them.
    let (mut next, mut unknown, mut step) = (0, Vec::new(), Vec::new());
    while next < pass.records.end() {
        job.reached("checking rows", next as usize, Some(pass.records.end() as usize))?;
        while next < pass.records.end() && step.len() < STEP {
            let place = next;
            next = pass.records.go_to(place)?;
            step.extend(pass.read().map(|(claim, note)| (place, claim, note)));
        }
        if target.has_users {
            pass.look_up(step.iter().map(|(_, claim, _)| claim))?;
        }
        for (place, claim, note) in step.drain(..) {
            if !pass.place(place, &claim, note)? {
                unknown.push(place);
            }
        }
    }
    for place in unknown {
        pass.records.go_to(place)?;
        if let Some((claim, note)) = pass.read()
            && !pass.place(place, &claim, note)?
        {
            pass.give_up(&claim);
        }
    }

    let Pass { mut people, mut plan, .. } = pass;
    for person in people.iter().filter(|person| person.place().is_some()) {
        summary.counts.users += 1;
        summary.counts.new_users += u64::from(!person.stored);
    }
    summary.problems.sort_by_key(|problem| problem.line);
    plan.settle(job, &target, &people, records, summary)?;
    people.drop_indexes();
    Ok((people, plan))
}

struct Pass<'a, P> {
    job: &'a Job,
    records: &'a mut Records,
    summary: &'a mut Summary,
    people: People,
    plan: P,
}

impl<P: Plan> Pass<'_, P> {
    fn read(&mut self) -> Option<(Claim, P::Note)> {
        match P::read(self.records) {
            Ok(Some(row)) => return Some(row),
            Ok(None) => self.summary.counts.other_events += 1,
            Err(error) => self.summary.bad_row(self.records.line(), error),
        }
        None
    }

    /// Brings in the stored users who have any of these ids, and then any of the remaining names.
    fn look_up<'c>(&mut self, claims: impl Iterator<Item = &'c Claim> + Clone) -> Result<()> {
        let ids = claims.clone().filter_map(|claim| claim.id);
        self.fetch(ids.filter(|&id| self.people.with_id(id).is_none()).map(Who::Id).collect())?;
        let names = claims.filter_map(|claim| claim.name.clone());
        self.fetch(
            names.filter(|name| self.people.with_name(name).is_none()).map(Who::Name).collect(),
        )
    }

    fn fetch(&mut self, who: HashSet<Who>) -> Result<()> {
        if !who.is_empty() {
            let rows = self.job.wait(self.job.book.rows(&Vec::from_iter(who)))?;
            rows.iter().flatten().for_each(|row| self.people.add_stored(row));
        }
        Ok(())
    }

    /// Hands a row to the plan or reports its clash. False if it is about nobody known.
    fn place(&mut self, place: Place, claim: &Claim, note: P::Note) -> Result<bool> {
        match self.people.identify(claim) {
            Ok(person) => {
                let earlier = self.people.mention(person, place);
                self.plan.add(Good { place, person, earlier, note }, self.records, self.summary)?;
            }
            Err(Doubt::Unknown) => return Ok(false),
            Err(Doubt::NameTaken(holder)) => {
                let what = match claim.id.zip(self.people[holder].id()) {
                    Some((id, other)) => {
                        format!("{} has id {id} here, but id {other}", named(claim))
                    }
                    None => format!("{} has another id", named(claim)),
                };
                self.clash(place, claim, holder, &what)?;
            }
            Err(Doubt::IdTaken(holder)) => {
                let id = claim.id.map_or("this id".into(), |id| format!("id {id}"));
                let what = format!("{id} is named {} here, but has another name", named(claim));
                self.clash(place, claim, holder, &what)?;
            }
        }
        Ok(true)
    }

    fn clash(&mut self, place: Place, claim: &Claim, holder: Index, what: &str) -> Result<()> {
        let holder = &self.people[holder];
        let elsewhere = match holder.place().filter(|_| !holder.stored || claim.id.is_none()) {
            Some(first) => self.records.go_to(first).map(|_| format!("on line {}", self.records.line()))?,
            None => "in the store (if a log has assigned the store's ids, start again and import the table first)".into(),
        };
        let way_out = self.records.text_id_heading().map(|ids| {
            format!("; --map name={ids} goes by ids alone, and --map user_id= by names alone")
        });
        self.records.go_to(place)?;
        let reason = format!("{what} {elsewhere}{}", way_out.unwrap_or_default());
        self.summary.bad_row(self.records.line(), reason);
        Ok(())
    }

    fn give_up(&mut self, claim: &Claim) {
        let reason = match (&claim.name, claim.id) {
            _ if claim.failed => return self.summary.counts.unknown_users += 1,
            (Some(_), _) => {
                format!("{} is new and has no id, and this table assigns none", named(claim))
            }
            (None, Some(id)) => {
                format!("no user has id {id}, and the row has no name to create one with")
            }
            (None, None) => {
                let ids = self.records.text_id_heading().unwrap_or_default();
                format!("no row has a name for this id; --map name={ids} goes by ids alone")
            }
        };
        self.summary.bad_row(self.records.line(), reason);
    }
}

fn named(claim: &Claim) -> String {
    format!("{:?}", claim.name.as_ref().map_or("", |name| name.as_str()))
}
