//! A small value for each user, as reports keep while they read the journal.

use foldhash::HashMap;

use crate::UserId;

/// Ids are mostly the numbers from 1 up. Those index an array, which at a million users is several
/// times faster than a hash map; any others go to a map.
pub(super) struct PerUser<T> {
    low: Vec<T>,
    others: HashMap<UserId, T>,
}

impl<T: Copy + Default + PartialEq> PerUser<T> {
    /// For a table of about this many users, with room for gaps between their ids.
    pub fn new(users: u64) -> Self {
        Self { low: vec![T::default(); 2 * users as usize], others: HashMap::default() }
    }

    /// The user's value, which starts as the default.
    pub fn of(&mut self, id: UserId) -> &mut T {
        match usize::try_from(id).ok().and_then(|index| self.low.get_mut(index)) {
            Some(value) => value,
            None => self.others.entry(id).or_default(),
        }
    }

    /// The users whose value is no longer the default, in no order.
    pub fn changed(self) -> impl Iterator<Item = (UserId, T)> {
        (0..).zip(self.low).chain(self.others).filter(|(_, value)| *value != T::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_has_its_own_value() {
        let ids = [i64::MIN, -1, 0, 5, 6, i64::MAX];
        let mut counts = PerUser::<u8>::new(3);
        ids.iter().chain(&ids).for_each(|&id| *counts.of(id) += 1);
        let mut counts: Vec<_> = counts.changed().collect();
        counts.sort_unstable();
        assert_eq!(counts, ids.map(|id| (id, 2)));
    }
}
