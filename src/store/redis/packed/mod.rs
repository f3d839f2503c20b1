//! The packed layout: rows and names as fields of small hashes, spread over shards.
//!
//! A sorted set costs about 100 bytes a member, more than a whole row. So each shard keeps only its
//! leaders in order, and a tally from which ranks and counts are read; deeper pages scan.

pub(super) mod audit;
mod keys;
mod scan;
mod tally;

pub(super) use keys::{DEFAULT_CAPACITY, Keys, MAX_CAPACITY, Shape};

use bytes::BufMut;

use super::script::{Call, Texts};
use crate::Stored;
use crate::rules::Row;

impl Keys {
    /// Gives `fill.lua` every field of these users, and its value. On Cluster, names are in other slots.
    pub fn declare_fill(&self, call: &mut Call, rows: &[&Row]) {
        let (mut lengths, mut items) = (Vec::new(), Texts::default());
        self.declare_long_rows(call);
        for run in rows.chunk_by(|a, b| self.row_bucket(a.id) == self.row_bucket(b.id)) {
            call.key(self.rows(self.row_bucket(run[0].id)));
            lengths.put_u16(run.len() as u16);
            for row in run {
                items.spell(row.id);
                items.push(row.encode());
            }
        }
        for row in rows.iter().filter(|_| self.shards.len() == 1) {
            call.key(self.names(self.name_bucket(&row.key)));
            lengths.put_u16(1);
            items.push(row.key.as_bytes());
            items.spell(row.id);
        }
        call.arg(rows.len()).arg(lengths).texts(&items);
    }

    pub fn describe(&self, row: &Row) -> Vec<Stored> {
        let (length, bucket) = (row.encode().len(), self.rows(self.row_bucket(row.id)).to_string());
        vec![
            Stored {
                place: self.apart(length).map_or(bucket, String::from),
                holds: format!("field {}: the whole row in {length} bytes", row.id),
            },
            Stored {
                place: self.names(self.name_bucket(&row.key)).to_string(),
                holds: format!("field {}: the id {}", row.key, row.id),
            },
        ]
    }
}
