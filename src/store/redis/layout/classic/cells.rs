//! One user's keys as they stand, whoever wrote them, and the form that they should have.

use super::extra_cells;
use super::keys::{CELLS, Classic, EXTERNAL_ID};
use crate::model::{check_column, spelling};
use crate::rules::Row;
use crate::store::redis::codec;
use crate::{ExternalId, Name, Names, Time, TimeZone, UserId};

const ROW_KEYS: usize = CELLS.len() + 1;

pub(super) struct Cells {
    pub id: UserId,
    /// The extra columns whose keys follow the row's own.
    pub columns: Vec<String>,
    pub values: Vec<Option<Vec<u8>>>,
}

/// How to read what loginbook did not write.
pub(super) struct Reading<'a> {
    pub names: Names,
    pub zone: &'a TimeZone,
    /// Even a time in our own spelling is in `zone`.
    pub is_local: bool,
    /// For a row that lacks its name.
    pub fallback_name: Option<&'a str>,
}

impl Cells {
    pub fn keys(&self, keys: &Classic) -> Vec<String> {
        let columns = self.columns.iter().map(|column| keys.cell(self.id, column));
        keys.row(self.id).into_iter().chain(columns).map(|key| key.to_string()).collect()
    }

    /// `row` with what the key of the extras says, and the trail that follows there.
    fn with_extras(&self, row: Row) -> Option<(Row, &[u8])> {
        let mut extras = self.values[CELLS.len()].as_deref().unwrap_or_default();
        Some((codec::take_extras(row, &mut extras)?, extras))
    }

    /// Cells that the row's extras list, and whose keys have not been read.
    pub fn unread_columns(&self) -> Vec<String> {
        let row = self.with_extras(Row::from_cells(self.id, Name::stored(""), 0, None));
        let listed = extra_cells(row.as_ref().map(|(row, _)| row)).into_keys().map(String::from);
        listed.filter(|column| !self.columns.contains(column)).collect()
    }

    pub fn has_row(&self) -> bool {
        self.values[..CELLS.len()].iter().any(Option::is_some)
    }

    /// The row that these cells mean, or the place of the key that makes no sense.
    pub fn row(&self, reading: &Reading) -> Result<Row, usize> {
        let text = |place: usize| {
            self.values[place]
                .as_deref()
                .map(|bytes| str::from_utf8(bytes).map_err(|_| place))
                .transpose()
        };
        let name = text(0)?
            .or(reading.fallback_name)
            .map_or_else(|| Name::new(&format!("user {}", self.id)), Name::new)
            .map_err(|_| 0usize)?;
        let count = text(1)?.map_or(Ok(0), |count| {
            count.trim().parse().ok().filter(|&count: &u64| count < 1 << 40).ok_or(1usize)
        })?;
        let time = |cell: &str| match Time::from_cell(cell) {
            Some(time) if !reading.is_local && time.cell() == cell => Ok(time),
            _ => spelling::read(cell, Some(reading.zone))
                .ok()
                .filter(|time| (0..1 << 46).contains(&time.millis()))
                .ok_or(2usize),
        };
        let last =
            text(2)?.filter(|cell| !matches!(cell.trim(), "" | "None")).map(time).transpose()?;
        let key = name.key(reading.names);
        let (row, _) =
            self.with_extras(Row::from_cells(self.id, name, count, last)).ok_or(CELLS.len())?;
        let mut row = Row { key, external_id: None, columns: Default::default(), ..row };
        for (column, place) in self.columns.iter().zip(ROW_KEYS..) {
            // What cannot be a cell is somebody else's, and is left as it is.
            match text(place) {
                Ok(Some(value)) if column == EXTERNAL_ID => {
                    row.external_id = ExternalId::new(value).ok()
                }
                Ok(Some(value)) if !value.is_empty() && check_column(column, value).is_ok() => {
                    row.columns.insert(column.clone(), value.into());
                }
                _ => {}
            }
        }
        Ok(row)
    }

    /// What the keys should hold for `row`, or without one.
    pub fn wanted(&self, row: Option<&Row>) -> Vec<Option<Vec<u8>>> {
        let Some(row) = row else { return vec![None; self.values.len()] };
        let trail = self.with_extras(row.clone()).map(|(_, trail)| trail).unwrap_or_default();
        let mut extras = Vec::new();
        codec::put_extras(&mut extras, row, !trail.is_empty());
        extras.extend(trail);
        let own = [
            Some(row.name.as_str().into()),
            Some(row.count.to_string().into()),
            row.last.map(|last| last.cell().into()),
            Some(extras).filter(|extras| !extras.is_empty()),
        ];
        own.into_iter().chain(self.values[ROW_KEYS..].iter().cloned()).collect()
    }

    /// Whether the keys already say `row`. Extras can say the same in more bytes than they need.
    pub fn say(&self, row: &Row) -> bool {
        let stored =
            self.with_extras(Row::from_cells(row.id, row.name.clone(), row.count, row.last));
        stored.is_some_and(|(stored, _)| stored == *row)
            && self.wanted(Some(row))[..CELLS.len()] == self.values[..CELLS.len()]
    }
}
