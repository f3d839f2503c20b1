//! Reading and correcting single users.

use serde::Serialize;

use super::{Book, check_batch};
use crate::rules::{Identity, Op, Outcome, Row};
use crate::{Edit, ExternalId, Name, Result, Stored, Time, User, UserId, Who};

/// A user and their place among the most frequent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ranked {
    /// The user.
    #[serde(flatten)]
    pub user: User,
    /// One more than the number of users with a higher count; absent if the count is 0.
    pub rank: Option<u64>,
}

impl Book {
    /// Adds a user who has not logged in. If they were erased, attempts and imported rows from before
    /// that are accepted again.
    pub async fn add(&self, name: Name, id: Option<UserId>) -> Result<User> {
        self.add_with_external_id(name, id, None).await
    }

    /// As [`Self::add`], for a user who may have an external id.
    pub async fn add_with_external_id(
        &self,
        name: Name,
        id: Option<UserId>,
        external_id: Option<ExternalId>,
    ) -> Result<User> {
        let identity = Identity { name: Some(name), id, external_id };
        self.write(Op::Add { identity, at: Time::now() }).await.map(Outcome::into_user)
    }

    /// Corrects a user's cells, up or down. The lists follow; the journal stays as it is.
    pub async fn set(&self, who: impl Into<Who>, edit: Edit) -> Result<User> {
        edit.check(Time::now())?;
        self.write(Op::Set(who.into(), edit)).await.map(Outcome::into_user)
    }

    /// One user, with their rank.
    pub async fn show(&self, who: impl Into<Who>) -> Result<Ranked> {
        let user = self.row(who.into()).await?.into_user();
        let rank = match user.login_times {
            0 => None,
            count => {
                self.store().await?.users_above(&[count]).await?.first().map(|above| above + 1)
            }
        };
        Ok(Ranked { user, rank })
    }

    /// Up to [`MAX_BATCH`](crate::MAX_BATCH) users in the order asked, `None` for the unknown.
    pub async fn users(&self, who: &[Who]) -> Result<Vec<Option<User>>> {
        check_batch(who.len())?;
        Ok(self.rows(who).await?.into_iter().map(|row| row.map(Row::into_user)).collect())
    }

    /// The names of the extra columns that any user has had, sorted.
    pub async fn columns(&self) -> Result<Vec<String>> {
        Ok(self.table.watch(self.store().await?.marks().await)?.columns.into_iter().collect())
    }

    /// The keys or rows that store a user.
    pub async fn storage(&self, who: impl Into<Who>) -> Result<Vec<Stored>> {
        let row = self.row(who.into()).await?;
        Ok(self.store().await?.describe(&row))
    }

    pub(crate) async fn rows(&self, who: &[Who]) -> Result<Vec<Option<Row>>> {
        self.table.watch(self.store().await?.rows(who).await)
    }

    /// The rows of those of `ids` who exist, in the same order.
    pub(crate) async fn existing_rows(
        &self,
        ids: impl IntoIterator<Item = UserId>,
    ) -> Result<Vec<Row>> {
        let who: Vec<_> = ids.into_iter().map(Who::Id).collect();
        Ok(self.rows(&who).await?.into_iter().flatten().collect())
    }

    pub(super) async fn row(&self, who: Who) -> Result<Row> {
        self.rows(std::slice::from_ref(&who)).await?.pop().flatten().ok_or_else(|| who.not_found())
    }
}
