//! The parts of a check that are the same for both layouts.
//!
//! Logins go on during a check, so nothing is called damage unless it was seen in one atomic read, or
//! is still so when read again.

mod pointers;
mod server;

use super::Redis;
use super::connection::{NO_ARGUMENTS, Request};
use super::keys::Shard;
use super::lookup::Group;
use super::script::{Call, Script};
use crate::model::Marks;
use crate::store::{Audit, Upkeep};
use crate::{ErrorKind, Finding, Result, Severity, UserId};

pub(in crate::store) struct Auditor<'a> {
    pub store: &'a Redis,
    pub audit: &'a Audit,
    findings: Vec<Finding>,
}

pub(super) async fn run(store: &Redis, audit: &Audit) -> Result<Vec<Finding>> {
    let mut auditor = Auditor { store, audit, findings: server::findings(&store.server).await };
    match auditor.table().await {
        Err(error) if error.kind() == ErrorKind::Damaged => {
            let cause = error.without_advice_to_check();
            auditor.say(Severity::Damage, format!("the check could not go on: {cause}"));
        }
        other => other?,
    }
    if audit.adopting && !auditor.has_found_damage() {
        auditor.say(Severity::Note, "the recipe's keys are loginbook's from now on, with their times in UTC; old readers may go on");
    }
    Ok(auditor.findings)
}

impl Auditor<'_> {
    pub fn say(&mut self, severity: Severity, message: impl Into<String>) {
        self.findings.push(Finding::new(severity, message));
    }

    pub fn fault(&mut self, message: impl Into<String>) {
        self.findings.push(self.audit.fault(message));
    }

    pub fn has_found_damage(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Damage)
    }

    async fn table(&mut self) -> Result<()> {
        let (store, shards) = (self.store, self.store.shards());
        self.kept_keys(&Vec::from_iter(shards.iter().flat_map(Shard::kept_keys))).await?;
        self.derived_keys(&Vec::from_iter(shards.iter().flat_map(Shard::spare_keys))).await?;

        store.marks().await?;
        let instances = store.on_each_shard(|shard| Request::on("HGET", &shard.state, "instance"));
        if store
            .server
            .read_all::<Option<String>>(&instances)
            .await?
            .iter()
            .any(|found| found.as_ref() != Some(&store.instance))
        {
            self.fault("the state of a shard was missing");
            if !self.audit.repair {
                return Ok(());
            }
            store.create_shards().await?;
        }
        store.layout.check(self).await
    }

    async fn mistyped<'k>(&self, keys: &[(&'k String, &str)]) -> Result<Vec<&'k String>> {
        let requests: Vec<_> =
            keys.iter().map(|(key, _)| Request::on("TYPE", key, &NO_ARGUMENTS)).collect();
        let types: Vec<String> = self.store.server.read_all(&requests).await?;
        Ok(keys
            .iter()
            .zip(types)
            .filter(|((_, kind), found)| found != kind && found != "none")
            .map(|((key, _), _)| *key)
            .collect())
    }

    /// Checks the types of keys whose contents a repair could not replace, and gives the wrong ones.
    pub async fn kept_keys<'k>(&mut self, keys: &[(&'k String, &str)]) -> Result<Vec<&'k String>> {
        let mistyped = self.mistyped(keys).await?;
        mistyped.iter().for_each(|key| {
            self.say(Severity::Damage, format!("the key {key} has the wrong type; delete it"))
        });
        Ok(mistyped)
    }

    /// Checks the types of keys that can be made again from the rows.
    pub async fn derived_keys(&mut self, keys: &[(&String, &str)]) -> Result<()> {
        for key in self.mistyped(keys).await? {
            self.fault(format!("the key {key} had the wrong type"));
            if self.audit.repair {
                self.store.server.write::<()>(Request::on("UNLINK", key, &NO_ARGUMENTS)).await?;
            }
        }
        Ok(())
    }

    /// Finishes and runs a call whose script gives the ids that are wrong, and puts them right if told to.
    pub async fn look_or_mend(&self, mut call: Call, mends: bool) -> Result<Vec<String>> {
        match mends {
            true => self.store.server.write(call.arg("mend").finish()).await,
            false => self.store.server.read(call.arg("look").finish()).await,
        }
    }

    /// Runs `verify.lua` over these ids, and gives whether all was well.
    pub async fn places(
        &mut self,
        script: &'static Script,
        mends: bool,
        ids: &[UserId],
    ) -> Result<bool> {
        let store = self.store;
        let mut groups = store.group_by_user(ids);
        if groups.is_empty() {
            groups.push(Group { shard: 0, places: Vec::new() });
        }
        let mut wrong = std::collections::BTreeSet::new();
        for (done, group) in groups.iter().enumerate() {
            self.audit.progress.report("checking lists", done, Some(groups.len()));
            let mut call = store.call(script, group.shard);
            store.layout.declare_rows(&mut call, &group.pick(ids));
            store.layout.declare_index(&mut call, group.shard);
            wrong.extend(self.look_or_mend(call, mends).await?);
        }
        for id in &wrong {
            self.fault(match id.as_str() {
                "" => "the list of latest users disagreed with the rows".into(),
                id => format!("the lists had user {id} in the wrong place"),
            });
        }
        Ok(wrong.is_empty())
    }

    /// Checks that the table's marks have come at least as far as what the rows hold.
    pub async fn marks(&mut self, held: Marks) -> Result<()> {
        let marks = self.store.marks().await?;
        if marks.highest_id < held.highest_id {
            self.fault("the next id was not above every id in use");
        }
        if self.audit.repair { self.store.advance(held).await } else { Ok(()) }
    }
}
