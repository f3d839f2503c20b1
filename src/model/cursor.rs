//! Places in the orderings of users.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Serialize, Serializer};

use crate::{Error, Result, Time, UserId};

/// An ordering of users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    /// Users who have a last login, by descending [`Position`] of its milliseconds.
    Recent,
    /// Users with a count above 0, by descending [`Position`] of it.
    Top,
    /// All users by ascending [`Position`] of their last login: those without one come first.
    Idle,
}

/// A user's place in an [`Order`]. Positions compare as the members of a Redis sorted set do: by
/// score, then by id as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub score: i64,
    pub id: UserId,
}

impl Position {
    /// The score, in the orderings by time, of a user who never logged in.
    pub const NEVER: i64 = -1;
}

impl Ord for Position {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.cmp(&other.score).then_with(|| as_text(self.id).cmp(&as_text(other.id)))
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Sorts as the decimal text of `id` would: the sign, the digits padded on the right, the length.
fn as_text(id: UserId) -> (bool, u64, u32) {
    let digits = id.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    (id >= 0, id.unsigned_abs() * 10u64.pow(19 - digits), digits)
}

impl Order {
    /// Where a user with these cells stands, if they are in this ordering at all.
    pub fn position(self, id: UserId, count: u64, last: Option<Time>) -> Option<Position> {
        let score = match self {
            Self::Recent => last?.millis(),
            Self::Top if count == 0 => return None,
            Self::Top => count.cast_signed(),
            Self::Idle => last.map_or(Position::NEVER, Time::millis),
        };
        Some(Position { score, id })
    }

    /// `Less` if `a` is listed before `b`.
    pub fn compare(self, a: &Position, b: &Position) -> Ordering {
        if self == Self::Idle { a.cmp(b) } else { b.cmp(a) }
    }

    fn letter(self) -> &'static str {
        match self {
            Self::Recent => "r",
            Self::Top => "t",
            Self::Idle => "d",
        }
    }
}

/// Where a page of a list ended. It holds a place, not an offset, so later logins repeat nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub(crate) order: Order,
    pub(crate) position: Position,
}

impl Cursor {
    pub(crate) fn position_in(self, order: Order) -> Result<Position> {
        if self.order != order {
            return Err(Error::invalid(format!(
                "after: the cursor {self} belongs to another list"
            )));
        }
        Ok(self.position)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{}", self.order.letter(), self.position.score, self.position.id)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |order: Order| {
            let (score, id) = text.strip_prefix(order.letter())?.split_once('.')?;
            let score =
                score.parse().ok().filter(|score| (Position::NEVER..1 << 47).contains(score))?;
            Some(Self { order, position: Position { score, id: id.parse().ok()? } })
        };
        [Order::Recent, Order::Top, Order::Idle].into_iter().find_map(read).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a cursor; use the `next` of the page before"))
        })
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_as_their_text() {
        let mut ids = vec![0, 1, 2, 10, 100, 19, 20, -1, -10, -2, i64::MAX, i64::MIN, 92, 9];
        let mut by_text = ids.clone();
        by_text.sort_by_key(i64::to_string);
        ids.sort_by_key(|&id| as_text(id));
        assert_eq!(ids, by_text);
    }
}
