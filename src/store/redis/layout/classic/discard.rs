//! Removing the users of a classic table. Their keys look like any other program's, so only those
//! are removed that the table's own lists and rows lead to.

use super::extra_cells;
use super::keys::{Classic, Kind, exact_id};
use crate::rules::Row;
use crate::store::redis::connection::Request;
use crate::store::redis::cursor::Scan;
use crate::store::redis::{Redis, codec};
use crate::{ErrorKind, Name, Result, UserId};

impl Classic {
    pub async fn discard_users(&self, store: &Redis) -> Result<()> {
        // The table may be damaged, so all three ways to its users are taken.
        for list in [&self.recent, &self.top] {
            let mut scan = Scan::pairs("ZSCAN", list);
            loop {
                let pairs = match scan.next(&store.server).await {
                    Ok(Some(pairs)) => pairs,
                    Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                    _ => break,
                };
                let ids =
                    pairs.iter().step_by(2).filter_map(|id| exact_id(str::from_utf8(id).ok()?));
                self.discard_rows(store, ids.collect()).await?;
            }
        }
        let mut scan = Scan::keys(0, self.extras_pattern());
        while let Some(keys) = scan.next(&store.server).await? {
            let id = |key: &Vec<u8>| match self.kind(str::from_utf8(key).ok()?) {
                Kind::Extras(id) => Some(id),
                _ => None,
            };
            self.discard_rows(store, keys.iter().filter_map(id).collect()).await?;
        }
        store.unlink([self.top.as_str(), &self.latest].into_iter()).await
    }

    async fn discard_rows(&self, store: &Redis, ids: Vec<UserId>) -> Result<()> {
        let own_keys = |id| self.row(id).map(|key| key.to_string());
        let reads: Vec<_> = ids.iter().map(|&id| Request::at(0, "MGET", &own_keys(id))).collect();
        let rows = store.server.read_all::<[Option<Vec<u8>>; 4]>(&reads).await?;
        let removal = |(&id, [name, .., extras]): (&UserId, [Option<Vec<u8>>; 4])| {
            let mut keys = own_keys(id).to_vec();
            let name = name.and_then(|name| String::from_utf8(name).ok()).unwrap_or_default();
            let bare = Row::from_cells(id, Name::stored(&name), 0, None);
            let row = codec::take_extras(bare.clone(), &mut extras.as_deref().unwrap_or_default())
                .unwrap_or(bare);
            keys.extend(
                extra_cells(Some(&row)).keys().map(|column| self.cell(id, column).to_string()),
            );
            keys.extend((!name.is_empty()).then(|| self.pointer(&row.key)));
            Request::at(0, "UNLINK", keys)
        };
        store.write_in_steps(ids.iter().zip(rows).map(removal).collect()).await
    }
}
