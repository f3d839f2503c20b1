//! Removing a table, and nothing else: other programs may have keys under the same prefix.

use super::Redis;
use super::connection::{NO_ARGUMENTS, Request};
use super::cursor::Scan;
use super::keys::{Shard, is_numbered};
use crate::Result;

impl Redis {
    /// Can be run again after a failure, since the meta goes last.
    pub(super) async fn discard(&self, table: &str) -> Result<()> {
        // Without its state a shard refuses every write, so no key appears behind the scan.
        self.unlink(self.shards().iter().map(|shard| shard.state.as_str())).await?;
        self.layout.discard_public_keys(self).await?;
        let is_own = |shard: &Shard, name: &str| {
            let mut fixed = shard.kept_keys().into_iter().chain(shard.spare_keys());
            fixed.any(|(key, _)| key.strip_prefix(&shard.prefix) == Some(name))
                || is_numbered(name, "attempts")
                || self.layout.has_private_key(name)
        };
        self.unlink_private_keys(table, is_own).await?;
        self.unlink([self.meta.as_str()].into_iter()).await
    }

    /// Removes the keys of any shard that `is_wanted`, given their names after the shard's prefix.
    pub async fn unlink_private_keys(
        &self,
        table: &str,
        is_wanted: impl Fn(&Shard, &str) -> bool,
    ) -> Result<()> {
        let is_wanted = |key: &&str| {
            self.shards()
                .iter()
                .any(|it| key.strip_prefix(&it.prefix).is_some_and(|name| is_wanted(it, name)))
        };
        for slot in self.server.primaries() {
            let mut scan = Scan::keys(slot, format!("{table}:_*"));
            while let Some(found) = scan.next(&self.server).await? {
                let keys: Vec<_> = found
                    .iter()
                    .filter_map(|key| str::from_utf8(key).ok())
                    .filter(is_wanted)
                    .collect();
                self.unlink(keys.into_iter()).await?;
            }
        }
        Ok(())
    }

    pub async fn unlink(&self, keys: impl Iterator<Item = &str>) -> Result<()> {
        self.write_in_steps(keys.map(|key| Request::on("UNLINK", key, &NO_ARGUMENTS)).collect())
            .await
    }
}
