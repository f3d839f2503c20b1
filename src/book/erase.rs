//! Removing users for good.

use foldhash::{HashMap, HashSet};

use super::{Book, turn::Turn, walk::STEP};
use crate::model::Marks;
use crate::rules::Op;
use crate::store::{Erasure, unique};
use crate::{Error, ErrorKind, Fate, Period, Result, Time, UserId, Who};

/// What [`Book::erase`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Erased {
    /// The ids of the users who are now gone.
    pub erased: Vec<UserId>,
    /// Those asked for who were not there.
    pub unknown: Vec<Who>,
}

impl Book {
    /// Erases users: row, name, external id, columns, attempts, event ids and list places.
    ///
    /// Only keyed digests stay, with the time. By those, any attempt or imported row of the user that
    /// is dated earlier is dropped from then on.
    ///
    /// The journal is swept once for all of them. An erasure that was interrupted is finished by the
    /// next call, whomever that one names. If some cannot be erased, the others still are, and the
    /// error says so.
    pub async fn erase(&self, who: &[Who]) -> Result<Erased> {
        let turn = self.turn().await?;
        let erased = self.erase_in(&turn, who).await;
        turn.end().await;
        erased
    }

    async fn erase_in(&self, turn: &Turn, who: &[Who]) -> Result<Erased> {
        let (names, asked) = (self.settings().await?.names, who.len());
        let (mut result, mut failures) = (Erased::default(), Vec::new());
        for (step, some) in who.chunks(STEP).enumerate() {
            self.progress.report("removing users", step * STEP, Some(who.len()));
            let at = Time::now();
            self.announce_erasure(turn, at).await.map_err(Error::half_done)?;
            let ops = some.iter().map(|who| Op::Erase { who: who.clone(), at }).collect();
            for (who, outcome) in some.iter().zip(self.apply(ops).await) {
                match outcome {
                    Ok(outcome) => result.erased.push(outcome.into_user().user_id),
                    Err(error) if error.kind() == ErrorKind::NoSuchUser => {
                        result.unknown.push(who.clone())
                    }
                    Err(error) => failures.push((who, error)),
                }
            }
            // A store that is down would keep each further step waiting.
            if failures.iter().any(|(_, error)| error.kind() != ErrorKind::Damaged) {
                break;
            }
        }
        let may_have_written = failures.iter().any(|(_, error)| error.fate() == Fate::Uncertain);
        if let Some((_, error)) = failures.first().filter(|_| result.erased.is_empty()) {
            return Err(if may_have_written { error.clone().half_done() } else { error.clone() });
        }
        let finished = self.finish_erasures(turn).await.map_err(Error::half_done)?;
        if let Some((who, error)) = failures.first() {
            let erased = result.erased.len();
            let message =
                format!("erased {erased} of {asked} users, but not the user {who}: {error}");
            return Err(Error::new(error.kind(), message).with_fate(Fate::Uncertain));
        }
        // Whoever was named twice, or lost their row to an earlier try, is erased and not unknown.
        let by_key: HashMap<_, _> =
            finished.iter().flat_map(|erasure| erasure.keys.map(|key| (key, erasure.id))).collect();
        let ids: HashSet<_> = finished.iter().map(|erasure| erasure.id).collect();
        result.unknown.retain(|who| {
            let id = match who {
                Who::Id(id) => ids.get(id),
                _ => who.key(names).and_then(|key| by_key.get(&Erasure::digest(&key))),
            };
            result.erased.extend(id);
            id.is_none()
        });
        result.erased.sort_unstable();
        result.erased.dedup();
        Ok(result)
    }

    /// Rows go first and this comes second: once a row has gone, no login can add to what is swept.
    pub(crate) async fn finish_erasures(&self, turn: &Turn) -> Result<Vec<Erasure>> {
        let store = self.store().await?;
        let erasures = store.erasures().await?;
        if erasures.is_empty() {
            return Ok(erasures);
        }
        let by_id: HashMap<_, _> = erasures.iter().map(|erasure| (erasure.id, erasure)).collect();
        let days = self.journal_days(Period::default()).await?;
        for (done, &day) in days.iter().enumerate() {
            self.progress.report("sweeping the journal", done, Some(days.len()));
            let mut present = HashSet::default();
            self.each_stamp(day, |stamp| present.extend(by_id.get(&stamp.user).map(|it| it.id)))
                .await?;
            if !present.is_empty() {
                turn.confirm().await?;
                store
                    .erase_entries(day, &Vec::from_iter(present.iter().map(|id| by_id[id].clone())))
                    .await?;
            }
        }
        store.finish_erasures(&erasures, &self.progress).await?;
        Ok(erasures)
    }

    /// Tells every writer that tombstones up to `at` may exist, and with which key they are made.
    async fn announce_erasure(&self, turn: &Turn, at: Time) -> Result<()> {
        turn.confirm().await?;
        let digest_key = Some(u128::from(unique()) << 64 | u128::from(unique()));
        self.store()
            .await?
            .advance(Marks { last_erasure: Some(at), digest_key, ..Marks::default() })
            .await
    }
}
