//! The rules of the product, written as plainly as they can be, for the stores to be held against.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use loginbook::{
    Attempt, AttemptFilter, Details, Dropped, Edit, ErrorKind, ExternalId, Ids, Login, Name, Names,
    Period, Recorded, Settings, Time, User, Who,
};

pub struct Account {
    pub user: User,
    last_failure: Option<Time>,
    /// In the order in which they were reported.
    attempts: Vec<Attempt>,
    /// No test runs for a day, so none of these is ever forgotten.
    events: BTreeSet<String>,
}

/// What an erased user was known by.
#[derive(Clone, PartialEq)]
enum Trace {
    Name(String),
    NameWithoutExternalId(String),
    ExternalId(ExternalId),
    Id(i64),
}

#[derive(Default)]
pub struct Model {
    pub settings: Settings,
    pub accounts: BTreeMap<i64, Account>,
    highest_id: i64,
    first_login: Option<Time>,
    pruned_before: Option<Time>,
    erased: Vec<(Trace, Time)>,
}

fn as_name(text: impl ToString) -> Name {
    Name::new(&text.to_string()).unwrap()
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    fn key(&self, name: &Name) -> String {
        match self.settings.names {
            Names::IgnoreCase => name.as_str().to_lowercase(),
            Names::Exact => name.to_string(),
        }
    }

    fn user(&self, id: i64) -> &User {
        &self.accounts[&id].user
    }

    pub fn find(&self, who: &Who) -> Result<i64, ErrorKind> {
        let is_meant = |user: &&User| match who {
            Who::Name(name) => self.key(&user.name) == self.key(name),
            Who::Id(id) => user.user_id == *id,
            Who::ExternalId(id) => user.external_id.as_ref() == Some(id),
        };
        let found = self.accounts.values().map(|account| &account.user).find(is_meant);
        found.map(|user| user.user_id).ok_or(ErrorKind::NoSuchUser)
    }

    fn holder(&self, who: impl Into<Who>) -> Option<i64> {
        self.find(&who.into()).ok()
    }

    /// Under `--ids given`, an external id that is an integer is also the user id.
    fn id_for(
        &self,
        id: Option<i64>,
        external_id: Option<&ExternalId>,
    ) -> Result<Option<i64>, ErrorKind> {
        let implied = external_id.filter(|_| self.settings.ids == Ids::Given);
        match (id, implied.and_then(|it| it.as_str().parse().ok())) {
            (Some(id), Some(implied)) if id != implied => Err(ErrorKind::Conflict),
            (id, implied) => Ok(id.or(implied)),
        }
    }

    fn create(
        &mut self,
        name: &Name,
        id: Option<i64>,
        external_id: Option<&ExternalId>,
        at: Option<Time>,
    ) -> Result<i64, ErrorKind> {
        let id = self.id_for(id, external_id)?;
        let holders =
            [self.holder(name.clone()), external_id.and_then(|it| self.holder(it.clone()))];
        if holders.iter().any(Option::is_some)
            || id.is_some_and(|id| self.accounts.contains_key(&id))
        {
            return Err(ErrorKind::Conflict);
        }
        let assigned = (self.settings.ids == Ids::Assigned).then_some(self.highest_id + 1);
        let user_id = id.or(assigned).ok_or(ErrorKind::Invalid)?;
        self.highest_id = self.highest_id.max(user_id);
        let user = User {
            user_id,
            external_id: external_id.cloned(),
            name: name.clone(),
            login_times: 0,
            last_login_time: None,
            created_time: at,
            failed_attempts: 0,
            columns: BTreeMap::new(),
        };
        let (attempts, events) = Default::default();
        self.accounts.insert(user_id, Account { user, last_failure: None, attempts, events });
        Ok(user_id)
    }

    pub fn add(
        &mut self,
        name: &Name,
        id: Option<i64>,
        external_id: Option<&ExternalId>,
        at: Option<Time>,
    ) -> Result<User, ErrorKind> {
        let user_id = self.create(name, id, external_id, at)?;
        let login = Login {
            name: Some(name.clone()),
            user_id: id,
            external_id: external_id.cloned(),
            ..Login::default()
        };
        let lifted = [self.traces_of(self.user(user_id)), self.traces_against(&login)].concat();
        self.erased.retain(|(trace, _)| !lifted.contains(trace));
        Ok(self.user(user_id).clone())
    }

    fn traces_of(&self, user: &User) -> Vec<Trace> {
        let name = self.key(&user.name);
        let second = user
            .external_id
            .clone()
            .map_or(Trace::NameWithoutExternalId(name.clone()), Trace::ExternalId);
        vec![Trace::Name(name), second, Trace::Id(user.user_id)]
    }

    fn traces_against(&self, login: &Login) -> Vec<Trace> {
        let name = login.name.iter().map(|name| self.key(name));
        let mut traces: Vec<_> = match &login.external_id {
            None => name.map(Trace::Name).collect(),
            Some(id) => {
                let names = name.chain([self.key(&as_name(id))]).map(Trace::NameWithoutExternalId);
                names.chain([Trace::ExternalId(id.clone())]).collect()
            }
        };
        let id = login.user_id.or(self.id_for(None, login.external_id.as_ref()).unwrap());
        let has_only = |id: &i64| {
            login.external_id.is_none() && login.name.iter().all(|it| *it == as_name(id))
        };
        traces
            .extend(id.filter(|id| self.settings.ids == Ids::Given || has_only(id)).map(Trace::Id));
        traces
    }

    fn is_unnamed(user: &User) -> bool {
        user.name == as_name(user.user_id)
            || user.external_id.iter().any(|id| user.name == as_name(id))
    }

    /// The login's user, if they exist, and the name that it would give them.
    fn identify(&self, login: &Login) -> Result<(Option<i64>, Option<Name>), ErrorKind> {
        let id = self.id_for(login.user_id, login.external_id.as_ref())?;
        let (by_id, name) = (id.and_then(|id| self.holder(id)), login.name.clone());
        let by_name = name.clone().and_then(|name| self.holder(name));
        let Some(external_id) = &login.external_id else {
            return match (&name, by_name, by_id) {
                (None, _, None) => Err(ErrorKind::NoSuchUser),
                (None, _, Some(user)) => Ok((Some(user), None)),
                (_, Some(user), _) if id.is_none_or(|id| id == user) => Ok((Some(user), None)),
                (_, None, None) => Ok((None, name)),
                (_, None, Some(user))
                    if self.settings.ids == Ids::Given || Self::is_unnamed(self.user(user)) =>
                {
                    Ok((Some(user), name))
                }
                _ => Err(ErrorKind::Conflict),
            };
        };
        let has_none = |user: &i64| self.user(*user).external_id.is_none();
        let user = match (self.holder(external_id.clone()), by_id) {
            (Some(user), _) if login.user_id.is_none_or(|id| id == user) => Some(user),
            (None, Some(user)) if has_none(&user) => Some(user),
            (None, None) if id.is_some() => None,
            (None, None) => {
                self.holder(as_name(external_id)).filter(has_none).or(by_name.filter(has_none))
            }
            _ => return Err(ErrorKind::Conflict),
        };
        let Some(name) = name.or(user.is_none().then(|| as_name(external_id))) else {
            return Ok((user, None));
        };
        let name = match self.holder(name.clone()) {
            Some(holder) if Some(holder) != user => as_name(format!("{name} ({external_id})")),
            _ => name,
        };
        Ok((user, Some(name).filter(|name| self.holder(name.clone()).is_none())))
    }

    pub fn record(&mut self, login: &Login) -> Result<Recorded, ErrorKind> {
        let (at, against) = (login.at.unwrap(), self.traces_against(login));
        if self.erased.iter().any(|(trace, erased)| against.contains(trace) && at <= *erased) {
            return Ok(Recorded { dropped: Some(Dropped::Erased), ..Recorded::default() });
        }
        let (found, name) = self.identify(login)?;
        let id = match found {
            Some(id) => id,
            None if login.failed => return Ok(Recorded::default()),
            None => self.create(
                name.as_ref().unwrap(),
                login.user_id,
                login.external_id.as_ref(),
                Some(at),
            )?,
        };
        let account = self.accounts.get_mut(&id).unwrap();
        let latest =
            account.user.last_login_time.max(account.last_failure.filter(|_| login.failed));
        let mut recorded = Recorded {
            previous_login_time: account.user.last_login_time,
            previous_failed_attempts: account.user.failed_attempts,
            created: found.is_none(),
            duplicate: login.event_id.iter().any(|event| account.events.contains(event)),
            ..Recorded::default()
        };
        if !recorded.duplicate && Some(at) < self.pruned_before && Some(at) <= latest {
            recorded.dropped = Some(Dropped::Pruned);
        } else if !recorded.duplicate {
            account.count(login, name);
            let details =
                if self.settings.history > 0 { login.details.clone() } else { Details::default() };
            account.attempts.push(Attempt { at, failed: login.failed, details });
            account.events.extend(login.event_id.clone());
            self.first_login =
                self.first_login.into_iter().chain((!login.failed).then_some(at)).min();
        }
        Ok(Recorded { user: Some(account.user.clone()), ..recorded })
    }

    /// A line counts unless the journal has it.
    pub fn import(&mut self, log: &[Login]) {
        for login in log {
            let account = self.accounts.get(&login.user_id.unwrap());
            if !account
                .is_some_and(|account| account.attempts.iter().any(|it| Some(it.at) == login.at))
            {
                self.record(login).unwrap();
            }
        }
    }

    pub fn set(&mut self, who: &Who, edit: &Edit) -> Result<User, ErrorKind> {
        let (id, external_id) = (self.find(who)?, edit.external_id.clone().flatten());
        self.id_for(Some(id), external_id.as_ref())?;
        let holders = [
            edit.name.clone().and_then(|it| self.holder(it)),
            external_id.and_then(|it| self.holder(it)),
        ];
        if holders.into_iter().flatten().any(|holder| holder != id) {
            return Err(ErrorKind::Conflict);
        }
        let user = &mut self.accounts.get_mut(&id).unwrap().user;
        user.name = edit.name.clone().unwrap_or(user.name.clone());
        user.external_id = edit.external_id.clone().unwrap_or(user.external_id.clone());
        user.login_times = edit.login_times.unwrap_or(user.login_times);
        user.last_login_time = edit.last_login_time.unwrap_or(user.last_login_time);
        user.created_time =
            user.created_time.into_iter().chain(edit.last_login_time.flatten()).min();
        user.columns.extend(edit.columns.clone());
        user.columns.retain(|_, value| !value.is_empty());
        Ok(user.clone())
    }

    pub fn erase(&mut self, who: &[Who]) -> Vec<i64> {
        let ids: BTreeSet<_> = who.iter().filter_map(|who| self.find(who).ok()).collect();
        for id in &ids {
            let user = self.accounts.remove(id).unwrap().user;
            self.erased.extend(self.traces_of(&user).into_iter().map(|trace| (trace, Time::now())));
        }
        ids.into_iter().collect()
    }

    pub fn prune(&mut self, before: Time) {
        self.pruned_before = self.pruned_before.max(Some(before));
        self.accounts
            .values_mut()
            .for_each(|account| account.attempts.retain(|it| it.at >= before));
    }

    pub fn prune_details(&mut self, before: Time) -> u64 {
        let old = self
            .accounts
            .values_mut()
            .flat_map(|account| &mut account.attempts)
            .filter(|it| it.at < before);
        old.map(|attempt| u64::from(std::mem::take(&mut attempt.details) != Details::default()))
            .sum()
    }

    /// Newest first.
    pub fn attempts(&self, id: i64, filter: AttemptFilter) -> Vec<Attempt> {
        let is_wanted = |it: &&Attempt| {
            is_in(filter.period, it.at) && filter.failed.is_none_or(|failed| failed == it.failed)
        };
        let mut attempts: Vec<_> =
            self.accounts[&id].attempts.iter().rev().filter(is_wanted).cloned().collect();
        attempts.sort_by_key(|attempt| Reverse(attempt.at));
        attempts
    }

    pub fn history(&self, id: i64) -> Vec<Attempt> {
        let (mut attempts, mut seen) = (self.attempts(id, AttemptFilter::default()), [0, 0]);
        attempts.retain(|attempt| {
            seen[usize::from(attempt.failed)] += 1;
            seen[usize::from(attempt.failed)] <= u32::from(self.settings.history)
        });
        attempts
    }

    /// The users who have a score, by it and then by id as text, descending.
    pub fn descending<T: Ord>(&self, score: impl Fn(&User) -> Option<T>) -> Vec<User> {
        let mut users: Vec<_> = self
            .accounts
            .values()
            .map(|account| account.user.clone())
            .filter(|user| score(user).is_some())
            .collect();
        users.sort_by_key(|user| Reverse((score(user), user.user_id.to_string())));
        users
    }

    pub fn journal_since(&self) -> Option<Time> {
        self.first_login.and_then(|first| self.pruned_before.max(Some(first)))
    }

    /// Each user's logins in the part of `period` that the journal is complete for.
    pub fn logins(&self, period: Period) -> BTreeMap<i64, u64> {
        let period = Period { since: period.since.max(self.journal_since()), ..period };
        let count = |&id: &i64| {
            (id, self.attempts(id, AttemptFilter { period, failed: Some(false) }).len() as u64)
        };
        self.accounts.keys().map(count).filter(|(_, count)| *count > 0).collect()
    }
}

impl Account {
    fn count(&mut self, login: &Login, name: Option<Name>) {
        let (user, at) = (&mut self.user, login.at);
        let is_latest = at >= user.last_login_time;
        if login.failed {
            user.failed_attempts += u32::from(is_latest);
            self.last_failure = self.last_failure.max(at);
            return;
        }
        user.login_times += 1;
        user.created_time = user.created_time.min(at);
        user.external_id = user.external_id.take().or(login.external_id.clone());
        if let Some(name) = name.filter(|_| is_latest || Model::is_unnamed(user)) {
            user.name = name;
        }
        if is_latest {
            let later =
                self.attempts.iter().filter(|it| it.failed && Some(it.at) > at).count() as u32;
            // A failure that has been pruned is still known to have been the latest.
            user.failed_attempts =
                user.failed_attempts.min(later.max((self.last_failure > at).into()));
            user.last_login_time = at;
            user.columns.extend(login.columns.clone());
            user.columns.retain(|_, value| !value.is_empty());
        }
    }
}

fn is_in(period: Period, at: Time) -> bool {
    Some(at) >= period.since && period.before.is_none_or(|before| at < before)
}
