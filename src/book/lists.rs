//! Pages of the latest, the most frequent and the dormant.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use serde::Serialize;

use super::walk::{List, Walk};
use super::{Book, shared_read::SharedRead};
use crate::model::Position;
use crate::{Cursor, Error, Result, Time, User};

/// The most users on a page.
pub const MAX_PAGE: usize = 10_000;

/// First pages up to this size are what crowds ask for, and few enough to keep a slot for each.
const SHARED_PAGE: usize = 100;

type SharedPage = Arc<SharedRead<Result<Arc<Page>>>>;
pub(super) type FirstPages = Mutex<HashMap<(List, usize), SharedPage>>;

/// Part of a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Page {
    /// The users, in the list's order.
    pub users: Vec<Listed>,
    /// Where the next page starts; absent on the last.
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub next: Option<Cursor>,
}

/// A user on a [`Page`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Listed {
    /// The user.
    #[serde(flatten)]
    pub user: User,
    /// On lists of the most frequent. Equal counts share a rank: 1, 2, 2, 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u64>,
    /// On lists for a period, the user's logins in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logins: Option<u64>,
}

impl Book {
    /// The `n` users who logged in last, latest first.
    pub async fn recent(&self, n: usize, after: Option<Cursor>) -> Result<Page> {
        self.shared_page(List::Recent, n, after).await
    }

    /// The `n` users who have logged in most. Ties go by id as text, descending.
    pub async fn top(&self, n: usize, after: Option<Cursor>) -> Result<Page> {
        self.shared_page(List::Top, n, after).await
    }

    /// Users who last logged in before `cut_off`, or never did and were not created after it. Those
    /// who never did come first, then the longest idle. See [`idle_since`](crate::idle_since).
    pub async fn dormant(&self, cut_off: Time, n: usize, after: Option<Cursor>) -> Result<Page> {
        self.page(List::Dormant { cut_off }, n, after).await
    }

    async fn shared_page(&self, list: List, n: usize, after: Option<Cursor>) -> Result<Page> {
        if after.is_some() || n > SHARED_PAGE {
            return self.page(list, n, after).await;
        }
        let shared = self
            .first_pages
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry((list, n))
            .or_default()
            .clone();
        shared
            .get(async { self.page(list, n, None).await.map(Arc::new) })
            .await
            .map(Arc::unwrap_or_clone)
    }

    async fn page(&self, list: List, n: usize, after: Option<Cursor>) -> Result<Page> {
        check_page_size(n)?;
        let order = list.order();
        let after = after.map(|cursor| cursor.position_in(order)).transpose()?;
        // One more than is shown tells whether there is a next page.
        let mut found = Walk::new(list, after, 2 * n + 1).next(self, n + 1).await?;
        let next = (found.len() > n).then(|| Cursor { order, position: found[n - 1].0 });
        found.truncate(n);

        // Someone may have logged in between the reading of the index and that of the rows.
        let mut rows: Vec<(Position, _)> =
            found.into_iter().filter_map(|(_, row)| Some((row.position(order)?, row))).collect();
        rows.sort_by(|a, b| order.compare(&a.0, &b.0));
        rows.dedup_by_key(|(position, _)| position.id);
        let mut users: Vec<_> = rows
            .iter()
            .map(|(_, row)| Listed { user: row.to_user(), rank: None, logins: None })
            .collect();
        if list == List::Top {
            self.rank(&mut users, after.is_none()).await?;
        }
        Ok(Page { users, next })
    }

    async fn rank(&self, users: &mut [Listed], first_page: bool) -> Result<()> {
        let same_count = |a: &Listed, b: &Listed| a.user.login_times == b.user.login_times;
        // Only the first tie can have begun on an earlier page; from the second on, counting does it.
        let mut asked = Vec::new();
        if !first_page {
            let counts: Vec<_> =
                users.chunk_by(same_count).take(2).map(|tie| tie[0].user.login_times).collect();
            asked = self.store().await?.users_above(&counts).await?;
        }
        let (mut asked, mut above) = (asked.into_iter(), 0);
        for tie in users.chunk_by_mut(same_count) {
            above = asked.next().unwrap_or(above);
            tie.iter_mut().for_each(|listed| listed.rank = Some(above + 1));
            above += tie.len() as u64;
        }
        Ok(())
    }
}

pub(super) fn check_page_size(n: usize) -> Result<()> {
    if !(1..=MAX_PAGE).contains(&n) {
        return Err(Error::invalid(format!(
            "n must be from 1 to {MAX_PAGE}; page on with `after` for more"
        )));
    }
    Ok(())
}
