//! A user's cells, and how each kind of write changes them.

use super::Totals;
use crate::model::{Key, MAX_COLUMNS, Order, Position};
use crate::{Columns, Edit, Error, ExternalId, Name, Result, Time, User, UserId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    pub id: UserId,
    pub name: Name,
    /// The key of the name.
    pub key: Key,
    pub external_id: Option<ExternalId>,
    pub count: u64,
    pub last: Option<Time>,
    pub created: Option<Time>,
    /// The last instant that an imported table's count covers.
    pub counted_until: Option<Time>,
    /// Logins that an imported table counted, and that the journal has no entry for.
    pub carried: u64,
    /// Failed attempts since the last login.
    pub failed: u32,
    /// The latest failed attempt that the journal has ever held.
    pub last_failed: Option<Time>,
    pub columns: Columns,
}

impl Row {
    /// A row of the reference table, and nothing more.
    pub fn from_cells(id: UserId, name: Name, count: u64, last: Option<Time>) -> Self {
        Self {
            id,
            key: Key::new(name.as_str()),
            name,
            external_id: None,
            count,
            last,
            created: None,
            counted_until: last.map(Self::end_of),
            carried: count,
            failed: 0,
            last_failed: None,
            columns: Columns::new(),
        }
    }

    /// Whether the four cells of the reference table say all that there is to say.
    pub fn is_bare(&self) -> bool {
        *self == Self::from_cells(self.id, self.name.clone(), self.count, self.last)
    }

    /// A last login that is written to the second covers the whole of that second.
    pub fn end_of(last: Time) -> Time {
        last.plus(if last.millis() % 1000 == 0 { 999 } else { 0 })
    }

    /// Whether the user goes by their id or their external id, for want of a name.
    pub fn is_unnamed(&self) -> bool {
        self.name == Name::of_id(self.id)
            || self.external_id.as_ref().is_some_and(|id| self.name == Name::of_external_id(id))
    }

    /// The keys that lead to this row.
    pub fn keys(&self) -> impl Iterator<Item = Key> + use<> {
        self.external_id.as_ref().map(ExternalId::key).into_iter().chain([self.key.clone()])
    }

    pub fn has_key(&self, key: &Key) -> bool {
        match key.external_id() {
            Some(wanted) => self.external_id.as_ref().is_some_and(|id| id.as_str() == wanted),
            None => self.key == *key,
        }
    }

    pub fn position(&self, order: Order) -> Option<Position> {
        order.position(self.id, self.count, self.last)
    }

    pub fn into_user(self) -> User {
        User {
            user_id: self.id,
            external_id: self.external_id,
            name: self.name,
            login_times: self.count,
            last_login_time: self.last,
            created_time: self.created,
            failed_attempts: self.failed,
            columns: self.columns,
        }
    }

    pub fn to_user(&self) -> User {
        self.clone().into_user()
    }

    /// Counts a failed attempt. `record.lua` does the same inside Redis.
    pub(super) fn count_failure(&mut self, at: Time) {
        if Some(at) >= self.last {
            self.failed = self.failed.saturating_add(1);
        }
        self.last_failed = self.last_failed.max(Some(at));
    }

    /// Counts a login. `record.lua` does the same inside Redis, where it needs no `failures`.
    ///
    /// `failures` are the times of the user's latest failed attempts, if [`Self::needs_failures`].
    pub(super) fn count_login(&mut self, at: Time, failures: &[Time]) {
        let is_covered = Some(at) <= self.counted_until;
        if is_covered && self.carried > 0 {
            self.carried -= 1;
        } else {
            self.count += 1;
        }
        self.created = self.created.map(|created| created.min(at));
        if Some(at) < self.last {
            return;
        }
        let mut failed = self.failures_after(at, failures);
        if is_covered {
            // The imported table knew of this login, so the failures that it counted came later.
            let before = failures.iter().filter(|&&it| self.last <= Some(it) && it <= at).count();
            failed = failed.max(self.failed.saturating_sub(before as u32));
        }
        (self.last, self.failed) = (Some(at), failed);
    }

    /// Whether only the journal can tell how many failed attempts would follow a last login at `at`.
    pub(super) fn needs_failures(&self, at: Time) -> bool {
        let at = Some(at);
        let has_any = self.last_failed.is_some() && self.last_failed >= self.last;
        has_any && at >= self.last && (at < self.last_failed || at <= self.counted_until)
    }

    /// How many of the counted failures are later than `at`. Of two with one time, the login was
    /// reported later, and so came later.
    fn failures_after(&self, at: Time, failures: &[Time]) -> u32 {
        if Some(at) >= self.last_failed {
            return 0;
        }
        // The latest one may have been pruned, but it is known to be later.
        let later = failures.iter().filter(|&&failure| failure > at).count().max(1);
        self.failed.min(later.try_into().unwrap_or(u32::MAX))
    }

    /// Takes in a row of an imported table: counts only rise, and last logins only advance.
    pub(super) fn merge(&mut self, totals: &Totals, failures: &[Time]) -> Result<()> {
        self.write_columns(&totals.columns)?;
        let short_of_total = (totals.count + totals.known_after).saturating_sub(self.count);
        // Unlike the total, this stays right if the user logged in after the journal was read.
        let short_of_carried =
            totals.known_until.map_or(0, |known| totals.count.saturating_sub(known + self.carried));
        let missing = short_of_total.max(short_of_carried);
        self.count += missing;
        self.carried += missing;
        // A count without a date that adds nothing is an old one, and covers no more than it did.
        if totals.last.is_some() || missing > 0 {
            self.counted_until = self.counted_until.max(totals.until);
        }
        if let Some(created) = self.created.into_iter().chain(totals.created).min() {
            self.created = [Some(created), self.last, totals.last].into_iter().flatten().min();
        }
        if let Some(last) = totals.last.filter(|_| totals.last > self.last) {
            (self.failed, self.last) = (self.failures_after(last, failures), Some(last));
        }
        if self.is_described_by(totals) {
            self.failed = self.failed.max(totals.failed_attempts);
        }
        Ok(())
    }

    /// Whether an imported row knows of the user's last login, and so is not out of date.
    pub(super) fn is_described_by(&self, totals: &Totals) -> bool {
        totals.until.max(totals.last) >= self.last
    }

    /// Applies all of `edit` but the keys, which are not this row's alone to decide.
    pub(super) fn correct(&mut self, edit: &Edit) -> Result<()> {
        self.write_columns(&edit.columns)?;
        if let Some(count) = edit.login_times {
            self.carried = (self.carried + count).saturating_sub(self.count);
            self.count = count;
        }
        if let Some(last) = edit.last_login_time {
            self.last = last;
            self.created = self.created.map(|created| created.min(last.unwrap_or(created)));
        }
        Ok(())
    }

    /// Writes every cell or none.
    pub(super) fn write_columns(&mut self, cells: &Columns) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let mut columns = self.columns.clone();
        columns.extend(cells.clone());
        columns.retain(|_, value| !value.is_empty());
        if columns.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!(
                "a user can have at most {MAX_COLUMNS} extra columns"
            )));
        }
        self.columns = columns;
        Ok(())
    }
}
