//! One user's keys as they stand, whoever wrote them, and the form that they should have.

use super::keys::{CELLS, Keys};
use crate::model::{check_column, spelling};
use crate::rules::Row;
use crate::{Name, Names, Time, TimeZone, UserId};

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
    pub fn keys(&self, keys: &Keys) -> Vec<String> {
        let columns = self.columns.iter().map(|column| keys.cell(self.id, column));
        keys.row(self.id).into_iter().chain(columns).map(|key| key.to_string()).collect()
    }

    /// Columns that the row's extras list, and whose keys have not been read.
    pub fn unread_columns(&self) -> Vec<String> {
        let row = Row::from_cells(self.id, Name::stored(""), 0, None)
            .with_extras(self.values[CELLS.len()].as_deref().unwrap_or_default());
        row.into_iter()
            .flat_map(|row| row.columns.into_keys())
            .filter(|column| !self.columns.contains(column))
            .collect()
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
        let row = Row::from_cells(self.id, name, count, last)
            .with_extras(self.values[CELLS.len()].as_deref().unwrap_or_default());
        let mut row = Row { key, columns: Default::default(), ..row.ok_or(CELLS.len())? };
        for (column, place) in self.columns.iter().zip(ROW_KEYS..) {
            // What cannot be a cell is somebody else's, and is left as it is.
            if let Ok(Some(value)) = text(place)
                && !value.is_empty()
                && check_column(column, value).is_ok()
            {
                row.columns.insert(column.clone(), value.into());
            }
        }
        Ok(row)
    }

    /// What the keys should hold for `row`, or without one.
    pub fn wanted(&self, row: Option<&Row>) -> Vec<Option<Vec<u8>>> {
        let Some(row) = row else { return vec![None; self.values.len()] };
        values_of(row).into_iter().chain(self.values[ROW_KEYS..].iter().cloned()).collect()
    }

    /// Whether the keys already say `row`. Extras can say the same in more bytes than they need.
    pub fn say(&self, row: &Row) -> bool {
        let stored = Row::from_cells(row.id, row.name.clone(), row.count, row.last)
            .with_extras(self.values[CELLS.len()].as_deref().unwrap_or_default());
        stored.as_ref() == Some(row)
            && self.wanted(Some(row))[..CELLS.len()] == self.values[..CELLS.len()]
    }
}

/// What a row's own keys hold, in the order of [`Keys::row`].
pub(super) fn values_of(row: &Row) -> [Option<Vec<u8>>; ROW_KEYS] {
    let mut extras = Vec::new();
    row.put_extras(&mut extras);
    [
        Some(row.name.as_str().into()),
        Some(row.count.to_string().into()),
        row.last.map(|last| last.cell().into()),
        Some(extras).filter(|extras| !extras.is_empty()),
    ]
}
