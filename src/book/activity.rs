//! Reports on periods: who was active, and who logged in most.

use foldhash::HashMap;
use jiff::civil::Date;
use serde::{Serialize, Serializer};

use super::lists::check_page_size;
use super::{Book, Listed, Page, per_user::PerUser, walk::Earliest};
use crate::model::{Order, Position, Stamp};
use crate::{Cursor, Error, Interval, Period, Result, Time, TimeZone};

/// The most periods in a report. By day that is 164 years, so no journal is too long for one.
const MAX_PERIODS: usize = 60_000;

/// Active users and logins, period by period. A figure is absent where the journal knows nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Activity {
    /// Every period, the empty ones too, oldest first.
    pub periods: Vec<ActivityPeriod>,
    /// Different users over the whole report.
    pub active_users: Option<u64>,
    /// Logins over the whole report.
    pub logins: Option<u64>,
    /// From when the journal is complete; absent if it has never held a login.
    pub journal_since: Option<Time>,
}

/// A day, week or month of an [`Activity`] report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ActivityPeriod {
    /// Its first day, in the report's zone.
    #[serde(serialize_with = "as_text")]
    #[cfg_attr(feature = "server", schema(value_type = String, format = Date))]
    pub start: Date,
    /// Different users who logged in.
    pub active_users: Option<u64>,
    /// Their logins.
    pub logins: Option<u64>,
}

fn as_text<S: Serializer>(date: &Date, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(date)
}

/// A page of the most frequent users of a period.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct PeriodPage {
    /// The users, each with `rank` and `logins`.
    #[serde(flatten)]
    pub page: Page,
    /// Logins before this time are not counted; absent if the journal has never held one.
    pub journal_since: Option<Time>,
}

/// How many users there are, and how many were seen lately.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Census {
    /// All users.
    pub users: u64,
    /// For each time asked about, the users whose last login was then or later.
    pub active: Vec<u64>,
}

/// Counts logins and different users for consecutive periods.
struct Tallies {
    /// Where each period ends.
    ends: Vec<Time>,
    logins: Vec<u64>,
    active: Vec<u64>,
    /// A user's latest period, and a bit for it and for each of those just before in which they were
    /// counted. Entries are out of order only within a UTC day, which touches three periods at most.
    counted: PerUser<(u16, u8)>,
}

impl Tallies {
    fn add(&mut self, stamp: Stamp) {
        let period = self.ends.partition_point(|&end| end <= stamp.at);
        if stamp.failed || period == self.ends.len() {
            return;
        }
        let (latest, bits) = self.counted.of(stamp.user);
        let ahead = (period as u16).saturating_sub(*latest);
        (*latest, *bits) = (*latest + ahead, bits.unbounded_shl(ahead.into()));
        let bit = 1u8.unbounded_shl((*latest - period as u16).into());
        self.active[period] += u64::from(*bits & bit == 0);
        *bits |= bit;
        self.logins[period] += 1;
    }
}

impl Book {
    /// Active users and logins for each day, week or month of `zone` that `period` touches.
    ///
    /// An open start is that of the journal, and an open end its latest login.
    pub async fn activity(
        &self,
        by: Interval,
        period: Period,
        zone: &TimeZone,
    ) -> Result<Activity> {
        let (known, journal_since) = self.known_part(period).await?;
        let mut report =
            Activity { periods: Vec::new(), active_users: None, logins: None, journal_since };
        let Some(first) = period.since.or(journal_since) else { return Ok(report) };
        let before = match period.before {
            Some(before) => before,
            None => Time::stored(
                self.latest_login().await?.map_or(first, |last| last.max(first)).millis() + 1,
            ),
        };
        let (starts, ends): (Vec<_>, Vec<_>) =
            calendar(by, first, before, zone)?.into_iter().unzip();
        let zeros = vec![0; ends.len()];
        let tallies =
            Tallies { ends, logins: zeros.clone(), active: zeros, counted: self.per_user().await? };
        let tallies = self.fold_journal(known, tallies, Tallies::add).await?;

        let if_known = |end: Time, figure| {
            journal_since.is_some_and(|since| since < end.min(before)).then_some(figure)
        };
        report.periods.extend(starts.into_iter().zip(&tallies.ends).enumerate().map(
            |(i, (start, &end))| ActivityPeriod {
                start,
                active_users: if_known(end, tallies.active[i]),
                logins: if_known(end, tallies.logins[i]),
            },
        ));
        report.active_users = if_known(before, tallies.counted.changed().count() as u64);
        report.logins = if_known(before, tallies.logins.iter().sum());
        Ok(report)
    }

    /// The `n` users who logged in most in `period`.
    pub async fn top_in(
        &self,
        period: Period,
        n: usize,
        after: Option<Cursor>,
    ) -> Result<PeriodPage> {
        check_page_size(n)?;
        let order = Order::Top;
        let after = after.map(|cursor| cursor.position_in(order)).transpose()?;
        let (known, journal_since) = self.known_part(period).await?;
        let count = |counts: &mut PerUser<u32>, stamp: Stamp| {
            if !stamp.failed {
                *counts.of(stamp.user) += 1;
            }
        };
        let mut earliest = Earliest::new(order, after, n + 1);
        let mut users_by_count = HashMap::<i64, u64>::default();
        let counts = self.fold_journal(known, self.per_user().await?, count).await?;
        for (id, logins) in counts.changed() {
            let score = logins.into();
            earliest.offer(Position { score, id });
            *users_by_count.entry(score).or_default() += 1;
        }
        let mut positions = earliest.into_sorted();
        let next = (positions.len() > n).then(|| Cursor { order, position: positions[n - 1] });
        positions.truncate(n);

        let rank = |score| {
            1 + users_by_count
                .iter()
                .filter(|(count, _)| **count > score)
                .map(|(_, users)| users)
                .sum::<u64>()
        };
        let who: Vec<_> = positions.iter().map(|position| position.id.into()).collect();
        let listed = |(Position { score, .. }, user): (Position, Option<_>)| {
            Some(Listed {
                user: user?,
                rank: Some(rank(score)),
                logins: Some(score.cast_unsigned()),
            })
        };
        let users = positions.into_iter().zip(self.users(&who).await?).filter_map(listed).collect();
        Ok(PeriodPage { page: Page { users, next }, journal_since })
    }

    /// Counts all users, and those whose last login is at or after each of `since`.
    ///
    /// This goes by the rows, not the journal, so it is right straight after a table is imported.
    pub async fn census(&self, since: &[Time]) -> Result<Census> {
        let store = self.store().await?;
        let users = self.table.watch(store.user_count().await)?;
        if let Some(active) = store.users_since(since).await? {
            return Ok(Census { users, active });
        }
        let mut active = vec![0; since.len()];
        self.scan(|user| {
            active
                .iter_mut()
                .zip(since)
                .for_each(|(n, &since)| *n += u64::from(user.last >= Some(since)))
        })
        .await?;
        Ok(Census { users, active })
    }

    pub(super) async fn per_user<T: Copy + Default + PartialEq>(&self) -> Result<PerUser<T>> {
        self.table.watch(self.store().await?.user_count().await).map(PerUser::new)
    }

    /// The part of `period` that the journal can speak for, and from when it can.
    async fn known_part(&self, period: Period) -> Result<(Period, Option<Time>)> {
        period.check()?;
        let journal_since = self.table.watch(self.store().await?.marks().await)?.journal_since();
        Ok((Period { since: period.since.max(journal_since), ..period }, journal_since))
    }

    async fn latest_login(&self) -> Result<Option<Time>> {
        for day in self.journal_days(Period::default()).await?.into_iter().rev() {
            let mut latest = None;
            self.each_stamp(day, |stamp| latest = latest.max((!stamp.failed).then_some(stamp.at)))
                .await?;
            if latest.is_some() {
                return Ok(latest);
            }
        }
        Ok(None)
    }
}

/// The first day and the end of each period of `zone` that has an instant from `first` to `before`.
fn calendar(by: Interval, first: Time, before: Time, zone: &TimeZone) -> Result<Vec<(Date, Time)>> {
    let too_long = || {
        Error::invalid(format!(
            "a report has at most {MAX_PERIODS} periods; narrow it with since and before"
        ))
    };
    let date = zone.to_datetime(first.timestamp()).date();
    let (mut periods, mut reached) = (Vec::new(), first);
    let mut bounds = by.starts(date).zip(by.starts(date).skip(1));
    while reached < before {
        let (start, next) =
            bounds.next().filter(|_| periods.len() < MAX_PERIODS).ok_or_else(too_long)?;
        reached = next
            .to_zoned_datetime(zone.clone())
            .and_then(|day| day.start_of_day())
            .map_err(|_| too_long())?
            .timestamp()
            .into();
        periods.push((start, reached));
    }
    Ok(periods)
}
