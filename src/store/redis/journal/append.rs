//! The arguments of `append.lua` and `events.lua`.

use bytes::BufMut;
use foldhash::HashMap;

use super::chunk::{Details, Text, TextDigest, encode_text, text_field};
use crate::model::{Day, Entry};
use crate::rules::EVENT_LIFE_MS;
use crate::store::redis::codec;
use crate::store::redis::keys::Shard;
use crate::store::redis::script::{Call, Texts};
use crate::store::stamps::OPEN_CHUNK_BYTES;

/// The days and the shared texts that the attempts of one call refer to. Both are numbered as Lua
/// does, from 1.
#[derive(Default)]
pub(in crate::store::redis) struct Appendix {
    days: Vec<Day>,
    numbers: HashMap<(Day, Text), (u16, TextDigest)>,
    texts: Texts,
}

impl Appendix {
    /// Appends an entry as `ATTEMPT`. Its user is left for the script to fill in.
    pub fn put_attempt(&mut self, out: &mut Vec<u8>, entry: &Entry) {
        let (day, origin) = (entry.at.day(), &entry.origin);
        let text = [&origin.agent, &origin.method, &origin.host].map(Clone::clone);
        let text = text.iter().any(|part| !part.is_empty()).then(|| self.text_number(day, text));
        let details = Details {
            event: entry.event,
            ip: origin.ip.clone(),
            text: text.map(|(_, digest)| digest),
            dropped_host: origin.dropped_host,
        };
        codec::put_time(out, Some(entry.at));
        out.put_u8(entry.failed.into());
        out.put_u16(self.day_number(day));
        out.put_u16(text.map_or(0, |(number, _)| number));
        codec::put_with(out, 2, |out| details.put(out));
    }

    fn day_number(&mut self, day: Day) -> u16 {
        let place = self.days.iter().rposition(|&known| known == day).unwrap_or_else(|| {
            self.days.push(day);
            self.days.len() - 1
        });
        place as u16 + 1
    }

    fn text_number(&mut self, day: Day, text: Text) -> (u16, TextDigest) {
        let next = self.numbers.len() as u16 + 1;
        *self.numbers.entry((day, text)).or_insert_with_key(|(_, text)| {
            let (digest, bytes) = encode_text(text);
            self.texts.push(text_field(&digest));
            self.texts.push(bytes);
            (next, digest)
        })
    }

    pub fn declare(&self, call: &mut Call, shard: &Shard) {
        call.key(&shard.days).key(&shard.pages);
        self.days.iter().for_each(|&day| _ = call.key(shard.day(day)));
        call.arg(OPEN_CHUNK_BYTES).texts(&Texts::spelling(&self.days)).texts(&self.texts);
        call.key(&shard.events[0]).key(&shard.events[1]).arg(EVENT_LIFE_MS);
    }
}
