//! Reading lists from sorted sets: the classic layout's whole ones, or each packed shard's leaders.

use super::layout::List;
use super::{Redis, cursor, script::PAGE};
use crate::model::{Order, Position};
use crate::{Error, Result};

impl Redis {
    pub(super) async fn page(
        &self,
        order: Order,
        mut after: Option<Position>,
        limit: usize,
    ) -> Result<Option<Vec<Position>>> {
        let mut positions = Vec::new();
        while positions.len() < limit {
            let step = cursor::STEP.min(limit - positions.len());
            let Some(more) = self.page_step(order, after, step).await? else { return Ok(None) };
            positions.extend(&more);
            if more.len() < step {
                break;
            }
            after = more.last().copied();
        }
        Ok(Some(positions))
    }

    async fn page_step(
        &self,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Option<Vec<Position>>> {
        let (score, id) =
            after.map(|after| (after.score.to_string(), after.id.to_string())).unwrap_or_default();
        let mut requests = Vec::new();
        for shard in 0..self.shards().len() {
            let Some(List { key, floor }) = self.layout.list(shard, order) else { return Ok(None) };
            let mut call = self.call(&PAGE, shard);
            call.key(key).arg(if order == Order::Idle { "up" } else { "down" });
            call.arg(limit).arg(&score).arg(&id);
            if let Some((key, field)) = floor {
                call.key(key).arg(field);
            }
            requests.push(call.finish());
        }

        let (mut positions, mut highest_floor) = (Vec::new(), None);
        for (floor, members) in
            self.server.read_all::<(Option<String>, Vec<Vec<u8>>)>(&requests).await?
        {
            for [id, score] in members.as_chunks().0 {
                let position = cursor::number(id)
                    .zip(cursor::score(score))
                    .map(|(id, score)| Position { score, id });
                positions.push(position.ok_or_else(|| {
                    Error::damaged(
                        "a list has a member that is no id; run `loginbook check --repair`",
                    )
                })?);
            }
            highest_floor = highest_floor.max(floor.as_deref().map(parse_floor));
        }
        positions.retain(|position| order != Order::Recent || position.score != Position::NEVER);
        positions.sort_unstable_by(|a, b| order.compare(a, b));
        positions.truncate(limit);
        // At or below a shard's floor there are users whom no set holds.
        let is_exact = highest_floor
            .is_none_or(|floor| positions.len() == limit && positions[limit - 1] > floor);
        Ok(is_exact.then_some(positions))
    }
}

/// A floor without an id is above everyone with its score. One that makes no sense is above all.
pub(super) fn parse_floor(floor: &str) -> Position {
    let (score, id) = floor.split_once(':').unwrap_or_default();
    let score = score.parse().unwrap_or(i64::MAX - 1);
    id.parse().map_or(Position { score: score + 1, id: -1 }, |id| Position { score, id })
}
