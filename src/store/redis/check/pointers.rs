//! Checking that every pointer leads to a row with its name or external id, and the other way round.

use foldhash::{HashMap, HashSet};

use super::Auditor;
use crate::model::Key;
use crate::rules::{Op, Row};
use crate::store::Users;
use crate::store::redis::write::Repoint;
use crate::store::redis::{cursor::STEP, lookup::Pointer};
use crate::{Edit, Layout, Result, Severity, UserId, Who};

/// What a pointer held, and the user it led to if their row has its key.
struct Lead {
    value: Option<Vec<u8>>,
    holder: Option<UserId>,
}

impl Auditor<'_> {
    /// `keys` have pointers, and `held` are the keys of all rows. Both may have changed since they
    /// were listed.
    pub async fn pointers(&mut self, keys: &[Key], held: &[(UserId, Key)]) -> Result<()> {
        let (store, mut astray, mut reached) = (self.store, Vec::new(), HashSet::default());
        let holders: HashMap<_, _> = held.iter().map(|(id, key)| (key, *id)).collect();
        for (step, some) in keys.chunks(STEP).enumerate() {
            self.audit.progress.report("checking names", step * STEP, Some(keys.len()));
            for (key, value) in
                some.iter().zip(store.pointers(some, store.server.deadline()).await?)
            {
                match value.map(|value| Pointer::parse(&value).map(|pointer| pointer.id)) {
                    Some(Some(id)) if holders.get(key) == Some(&id) => {
                        _ = reached.insert((id, key))
                    }
                    Some(_) => astray.push(key.clone()),
                    None => {}
                }
            }
        }
        // Strays first: if removing one races with a row that takes its key, the second pass mends it.
        for some in astray.chunks(STEP) {
            self.stray_pointers(some).await?;
        }
        let unreached = held.iter().filter(|(id, key)| !reached.contains(&(*id, key)));
        for some in Vec::from_iter(unreached.cloned()).chunks(STEP) {
            self.unreached_rows(some).await?;
        }
        Ok(())
    }

    /// Reads the pointers, the rows, and the pointers again; `None` for one that changed meanwhile.
    async fn follow(&self, keys: &[Key]) -> Result<Vec<Option<Lead>>> {
        let (store, deadline) = (self.store, self.store.server.deadline());
        let values = store.pointers(keys, deadline).await?;
        let target = |value: &Option<Vec<u8>>| Some(Pointer::parse(value.as_ref()?)?.id);
        let rows = store.existing_rows(&Vec::from_iter(values.iter().filter_map(target))).await?;
        let rows: HashMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();
        let again = store.pointers(keys, deadline).await?;
        let leads = keys.iter().zip(values).zip(again).map(|((key, value), again)| {
            let holder =
                target(&value).filter(|id| rows.get(id).is_some_and(|row| row.has_key(key)));
            (value == again).then_some(Lead { value, holder })
        });
        Ok(leads.collect())
    }

    async fn stray_pointers(&mut self, keys: &[Key]) -> Result<()> {
        let (store, leads) = (self.store, self.follow(keys).await?);
        let strays = keys.iter().zip(&leads).filter_map(|(key, lead)| {
            Some((key, lead.as_ref().filter(|lead| lead.holder.is_none())?.value.as_ref()?))
        });
        let (mut removals, mut claims) = (Vec::new(), Vec::new());
        for (key, expected) in strays {
            match Pointer::parse(expected) {
                Some(claim) if !store.is_local() => {
                    claims.push((key.clone(), store.layout.shard_of_user(claim.id)))
                }
                // A classic name's key is easily mistaken for another program's `login:...:id`.
                None if store.settings.layout == Some(Layout::Classic) => {
                    let key = store.layout.pointer_key(key);
                    self.say(Severity::Warning, format!("{key} holds no id, so it is left alone"));
                }
                _ => {
                    self.fault(format!("the pointer of {key} led to no user who has it"));
                    removals.push(Repoint { key, expected, wanted: None });
                }
            }
        }
        if !claims.is_empty() {
            let count = claims.len();
            let note = format!(
                "{count} claims on names were unfinished; they are harmless, and a repair sweeps them"
            );
            self.say(Severity::Note, note);
        }
        if self.audit.repair {
            store.repoint(&removals, store.server.deadline()).await?;
            let (keys, shards): (Vec<_>, _) = claims.into_iter().unzip();
            store.fence(shards).await?;
            store.release(&keys).await?;
        }
        Ok(())
    }

    async fn unreached_rows(&mut self, held: &[(UserId, Key)]) -> Result<()> {
        let store = self.store;
        let (who, keys): (Vec<_>, Vec<_>) =
            held.iter().map(|(id, key)| (Who::Id(*id), key.clone())).unzip();
        let leads = self.follow(&keys).await?;
        for ((row, key), lead) in store.find(&who).await?.into_iter().zip(&keys).zip(leads) {
            let Some((row, lead)) = row.filter(|row| row.has_key(key)).zip(lead) else { continue };
            match lead.holder {
                Some(holder) if holder == row.id => {}
                None if self.point_again(key, &lead, row.id).await? => {
                    self.fault(format!("{key} did not lead to user {}", row.id));
                }
                _ => self.tell_apart(&row, key).await?,
            }
        }
        Ok(())
    }

    /// False if a repair finds that another row has just been given the pointer.
    async fn point_again(&self, key: &Key, lead: &Lead, id: UserId) -> Result<bool> {
        let (expected, wanted) =
            (lead.value.as_deref().unwrap_or_default(), Some(Pointer { id, epoch: 0 }));
        let (repoint, deadline) =
            ([Repoint { key, expected, wanted }], self.store.server.deadline());
        Ok(!self.audit.repair || self.store.repoint(&repoint, deadline).await?[0])
    }

    /// Merging two users who have one key would show one person another's history, so both are kept.
    async fn tell_apart(&mut self, row: &Row, key: &Key) -> Result<()> {
        let mut edit = Edit::default();
        let remedy = match key.external_id() {
            Some(external_id) => {
                edit.external_id = Some(None);
                edit.columns.insert("old_external_id".into(), external_id.into());
                "the column old_external_id".into()
            }
            None => format!(
                "{:?}",
                edit.name.insert(row.name.distinguished(&row.id.to_string())).as_str()
            ),
        };
        self.fault(format!(
            "user {} had {key}, as another has; a repair makes it {remedy}",
            row.id
        ));
        if self.audit.repair {
            let (op, deadline) = (Op::Set(Who::Id(row.id), edit), self.store.server.deadline());
            self.store.apply(vec![op].into(), deadline).await.remove(0)?;
        }
        Ok(())
    }
}
