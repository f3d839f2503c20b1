//! The pass over all sources that comes before any write.

use foldhash::HashSet;

use super::job::Job;
use super::log::LogPlan;
use super::people::{Found, Index, People};
use super::record::{Claim, Record};
use super::records::Records;
use super::spool::Place;
use super::table::TablePlan;
use super::{Contents, Summary};
use crate::model::Marks;
use crate::rules::{Clash, Directory, Identity, Tombstones};
use crate::{Edit, ErrorKind, Result, Settings, UserId, Who};

/// How many rows' users are looked up in the store together.
const STEP: usize = 4000;

/// The table as an import finds it.
#[derive(Default)]
pub(super) struct Target {
    pub exists: bool,
    pub marks: Marks,
    settings: Settings,
    has_users: bool,
}

impl Target {
    pub fn of(job: &Job) -> Result<Self> {
        job.wait(async {
            let settings = match job.book.settings().await {
                Err(error) if error.kind() == ErrorKind::NoTable => return Ok(Self::default()),
                settings => settings?,
            };
            let has_users = job.book.census(&[]).await?.users > 0;
            Ok(Self { exists: true, marks: job.book.marks().await?, settings, has_users })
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

    const CONTENTS: Contents;

    fn new(rows: usize) -> Self;

    /// Validates a row. `None` if it is of no concern.
    fn read(record: Record) -> Result<Option<(Claim, Self::Note)>>;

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
}

pub(super) struct Good<Note> {
    pub place: Place,
    pub person: Index,
    /// The first row about the same person, unless this is it.
    pub earlier: Option<Place>,
    pub note: Note,
}

/// A name or an external id that a stored user lacks, and a log has. It is written even if the journal
/// has all of that user's rows.
pub(super) struct Naming {
    pub id: UserId,
    pub place: Place,
    pub edit: Edit,
}

/// All that an import has to write.
pub(super) struct Checked {
    pub people: People,
    pub namings: Vec<Naming>,
    pub table: TablePlan,
    pub log: LogPlan,
}

pub(super) fn check(job: &Job, records: &mut Records, summary: &mut Summary) -> Result<Checked> {
    let target = Target::of(job)?;
    let rows = (summary.counts.rows - summary.counts.other_events) as usize;
    let people = People::new(target.settings, rows);
    let tombstones = Tombstones::new(target.settings, &target.marks);
    let mut pass = Pass { job, target, records, summary, people, tombstones, namings: Vec::new() };
    let (table, log) = (pass.plan(rows)?, pass.plan(rows)?);

    let Pass { mut people, namings, .. } = pass;
    for person in people.iter().filter(|person| person.place().is_some()) {
        summary.counts.users += 1;
        summary.counts.new_users += u64::from(!person.stored);
    }
    summary.problems.sort_by(|a, b| (&a.source, a.line).cmp(&(&b.source, b.line)));
    people.drop_indexes();
    Ok(Checked { people, namings, table, log })
}

struct Pass<'a> {
    job: &'a Job,
    target: Target,
    records: &'a mut Records,
    summary: &'a mut Summary,
    people: People,
    tombstones: Tombstones,
    namings: Vec<Naming>,
}

/// A row that has been validated, and not yet been found to be about anybody.
struct Unplaced<P: Plan> {
    place: Place,
    claim: Claim,
    note: P::Note,
}

impl Pass<'_> {
    /// Checks all sources of one kind.
    fn plan<P: Plan>(&mut self, most_rows: usize) -> Result<P> {
        let sources = self.records.sources(P::CONTENTS);
        if sources.is_empty() {
            return Ok(P::new(0));
        }
        // A row about somebody unknown is put aside, since a later row may introduce them.
        let (mut plan, mut logins, mut failures) = (P::new(most_rows), Vec::new(), Vec::new());
        for rows in sources {
            let mut next = rows.start;
            while next < rows.end {
                self.job.reached(
                    "checking rows",
                    next as usize,
                    Some(self.records.end() as usize),
                )?;
                let mut step = Vec::with_capacity(STEP);
                while next < rows.end && step.len() < STEP {
                    step.extend(self.read::<P>(&mut next)?);
                }
                self.drop_erased(&mut step)?;
                self.look_up(step.iter().map(|row| &row.claim.identity))?;
                for row in step {
                    if let Some(Unplaced { place, claim, .. }) =
                        self.place(row, &mut plan, false)?
                    {
                        if claim.failed { failures.push(place) } else { logins.push(place) }
                    }
                }
            }
        }
        // Failures come last, for a login that has only an id creates the user whom they are about.
        for places in logins.chunks(STEP).chain(failures.chunks(STEP)) {
            self.place_at_last(places, &mut plan)?;
        }
        plan.settle(self.job, &self.target, &self.people, self.records, self.summary)?;
        Ok(plan)
    }

    fn read<P: Plan>(&mut self, next: &mut Place) -> Result<Option<Unplaced<P>>> {
        let place = *next;
        let record = self.records.next(next)?;
        match P::read(record) {
            Ok(Some((claim, note))) => return Ok(Some(Unplaced { place, claim, note })),
            Ok(None) => self.summary.counts.other_events += 1,
            Err(error) => self.summary.bad_row(record.line(), error),
        }
        Ok(None)
    }

    /// Places rows that were put aside. An id that is still nobody's names a new user.
    fn place_at_last<P: Plan>(&mut self, places: &[Place], plan: &mut P) -> Result<()> {
        let mut rows = Vec::new();
        for &place in places {
            rows.extend(self.read::<P>(&mut { place })?);
        }
        for row in rows.iter_mut().filter(|row| !row.claim.failed) {
            if row.claim.identity.id.is_some_and(|id| self.people.with_id(id).is_none()) {
                row.claim.identity = std::mem::take(&mut row.claim.identity).or_named_by_id();
            }
        }
        self.look_up(rows.iter().map(|row| &row.claim.identity))?;
        for row in rows {
            match self.place(row, plan, true)? {
                None => {}
                Some(row) if row.claim.failed => self.summary.counts.unknown_users += 1,
                Some(row) => {
                    let refusal = format!(
                        "{} is new and has no id, and this table assigns none",
                        named(&row.claim)
                    );
                    self.summary.bad_row(self.records.at(row.place)?.line(), refusal);
                }
            }
        }
        Ok(())
    }

    /// Leaves out the rows that are older than the erasure of their users.
    fn drop_erased<P: Plan>(&mut self, rows: &mut Vec<Unplaced<P>>) -> Result<()> {
        let against = rows
            .iter()
            .flat_map(|row| self.tombstones.against(&row.claim.identity, row.claim.date));
        let digests = Vec::from_iter(HashSet::from_iter(against));
        if !digests.is_empty() {
            self.tombstones.load(self.job.wait(self.job.book.tombstones(&digests))?);
            let erased = rows
                .extract_if(.., |row| self.tombstones.block(&row.claim.identity, row.claim.date));
            self.summary.counts.erased += erased.count() as u64;
        }
        Ok(())
    }

    /// Brings in the stored users who could be meant: by id, then by external id, and then by name.
    /// Each kind is asked for only where those before have left it open.
    fn look_up<'c>(
        &mut self,
        identities: impl Iterator<Item = &'c Identity> + Clone,
    ) -> Result<()> {
        if !self.target.has_users {
            return Ok(());
        }
        let ids = identities.clone().filter_map(|it| it.id_under(self.target.settings.ids));
        self.fetch(ids.filter(|&id| self.people.with_id(id).is_none()).map(Who::Id).collect())?;

        let external_ids = identities.clone().filter_map(|it| it.external_id.clone());
        let external_ids = external_ids.filter(|id| self.people.with_external_id(id).is_none());
        self.fetch(external_ids.map(Who::ExternalId).collect())?;

        let open = identities.filter(|it| !it.is_unchanged_in(&self.people));
        let names = open.flat_map(Identity::possible_names);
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

    /// Hands a row to the plan or reports its clash. Gives it back if it is about nobody known.
    fn place<P: Plan>(
        &mut self,
        row: Unplaced<P>,
        plan: &mut P,
        is_last_chance: bool,
    ) -> Result<Option<Unplaced<P>>> {
        let place = row.place;
        match self.people.identify(&row.claim, (place, P::CONTENTS), is_last_chance) {
            Ok(Some(Found { person, earlier, gains })) => {
                let is_news = P::CONTENTS == Contents::Logins && gains != Edit::default();
                if let Some(id) =
                    self.people[person].id().filter(|_| is_news && self.people[person].stored)
                {
                    self.namings.push(Naming { id, place, edit: gains });
                }
                plan.add(
                    Good { place, person, earlier, note: row.note },
                    self.records,
                    self.summary,
                )?;
            }
            Ok(None) => return Ok(Some(row)),
            Err(clash) => {
                let reason = self.explain(&row.claim, clash)?;
                self.summary.bad_row(self.records.at(place)?.line(), reason);
            }
        }
        Ok(None)
    }

    fn explain(&mut self, claim: &Claim, clash: Clash<Index>) -> Result<String> {
        let (id, named) =
            (claim.identity.id_under(self.target.settings.ids).unwrap_or_default(), named(claim));
        let (holder, what) = match clash {
            Clash::NameTaken(holder) | Clash::ExternalIdTaken(holder) => {
                let other = self.people[holder]
                    .id()
                    .map_or("another".into(), |other| format!("id {other}"));
                (holder, format!("{named} has id {id} here, but {other}"))
            }
            Clash::IdTaken(holder) if claim.identity.external_id.is_some() => {
                (holder, format!("id {id} has {named} here, but another"))
            }
            Clash::IdTaken(holder) => {
                (holder, format!("id {id} is named {named} here, but has another name"))
            }
            Clash::TwoIds | Clash::UnknownId => {
                return Ok(format!("{named} stands for another id than {id}"));
            }
        };
        let holder = &self.people[holder];
        let elsewhere = match holder.place().filter(|_| !holder.stored) {
            Some(first) => format!("on {}", self.summary.locate(self.records.at(first)?.line())),
            None => "in the store (if a log has assigned the store's ids, start again and import the table \
                     first, or give --map external_id=COLUMN)".into(),
        };
        Ok(format!("{what} {elsewhere}"))
    }
}

/// The external id, or else the name.
fn named(claim: &Claim) -> String {
    match &claim.identity {
        Identity { external_id: Some(id), .. } => id.key().to_string(),
        Identity { name, .. } => format!("{:?}", name.as_ref().map_or("", |name| name.as_str())),
    }
}
