//! The bytes of a chunk's details, and of a shared text. Integers are big-endian.
//!
//! An attempt's details are a byte of flags, and then the parts that those announce. Between attempts
//! there can be the byte 255 and a 48-bit sequence number: that of the next attempt, from which the
//! others count on.

use std::net::IpAddr;

use bytes::{Buf, BufMut};
use foldhash::HashMap;
use ring::digest::{SHA256, digest};
use smol_str::{SmolStr, ToSmolStr};

use crate::Result;
use crate::model::{Day, Entry, EventKey, Numbered, Origin, Sequence, Stamp};
use crate::store::redis::codec;
use crate::store::stamps;

const EVENT: u8 = 1;
const IPV4: u8 = 2;
const IPV6: u8 = 4;
/// An address that its bytes would not give back exactly.
const OTHER_ADDRESS: u8 = 8;
const TEXT: u8 = 16;
const DROPPED_HOST: u8 = 32;
const SEQUENCE_FOLLOWS: u8 = 255;
const SEQUENCE_BYTES: usize = 6;

/// Visitors choose their agents, so it must be hard to make a text with the digest of another.
pub(super) type TextDigest = [u8; 8];

/// An agent, a method and a host.
pub(super) type Text = [SmolStr; 3];
pub(super) type TextsByDigest = HashMap<TextDigest, Text>;

pub(super) fn encode_text(text: &Text) -> (TextDigest, Vec<u8>) {
    let mut bytes = Vec::new();
    text.iter().for_each(|part| codec::put(&mut bytes, 2, part));
    (*digest(&SHA256, &bytes).as_ref().first_chunk().expect("SHA-256 has 32 bytes"), bytes)
}

pub(super) fn decode_text(mut bytes: &[u8]) -> Text {
    [(); 3].map(|()| codec::take_text(&mut bytes, 2).unwrap_or_default().into())
}

/// The field of a day's hash that has a shared text.
pub(super) fn text_field(digest: &TextDigest) -> Vec<u8> {
    [b"t", digest.as_slice()].concat()
}

/// What a chunk has of an attempt besides its stamp.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Details {
    pub event: Option<EventKey>,
    pub ip: SmolStr,
    pub text: Option<TextDigest>,
    pub dropped_host: Option<u32>,
}

impl Details {
    pub fn put(&self, out: &mut Vec<u8>) {
        let flags_at = out.len();
        out.put_u8(0);
        let mut put = |flag: u8, bytes: &[u8]| {
            out[flags_at] |= flag;
            out.put_slice(bytes);
        };
        self.event.inspect(|event| put(EVENT, &event.to_be_bytes()));
        match self.ip.parse() {
            _ if self.ip.is_empty() => {}
            Ok(IpAddr::V4(ip)) => put(IPV4, &ip.octets()),
            Ok(IpAddr::V6(ip)) if ip.to_smolstr() == self.ip => put(IPV6, &ip.octets()),
            _ => put(OTHER_ADDRESS, &[&[self.ip.len() as u8], self.ip.as_bytes()].concat()),
        }
        self.text.inspect(|digest| put(TEXT, digest));
        self.dropped_host.inspect(|host| put(DROPPED_HOST, &host.to_be_bytes()));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        fn array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let (flags, mut details) = (bytes.try_get_u8().ok()?, Self::default());
        if flags & EVENT != 0 {
            details.event = Some(bytes.try_get_u64().ok()?);
        }
        details.ip = match flags & (IPV4 | IPV6 | OTHER_ADDRESS) {
            0 => SmolStr::default(),
            IPV4 => IpAddr::from(array::<4>(bytes)?).to_smolstr(),
            IPV6 => IpAddr::from(array::<16>(bytes)?).to_smolstr(),
            _ => codec::take_text(bytes, 1)?.into(),
        };
        if flags & TEXT != 0 {
            details.text = Some(array(bytes)?);
        }
        if flags & DROPPED_HOST != 0 {
            details.dropped_host = Some(bytes.try_get_u32().ok()?);
        }
        Some(details)
    }

    /// A text that is missing has been pruned since the chunk was read.
    pub fn origin(&self, texts: &TextsByDigest) -> Origin {
        let [agent, method, host] =
            self.text.and_then(|it| texts.get(&it).cloned()).unwrap_or_default();
        Origin { ip: self.ip.clone(), agent, method, host, dropped_host: self.dropped_host }
    }
}

/// An attempt's place in a chunk.
pub(super) struct Slot {
    pub sequence: Sequence,
    /// Absent if the attempt has been removed.
    pub stamp: Option<Stamp>,
    pub details: Details,
}

impl Slot {
    pub fn entry(&self, texts: &TextsByDigest) -> Option<Numbered> {
        let Stamp { user, at, failed } = self.stamp?;
        let entry = Entry {
            user,
            at,
            failed,
            event: self.details.event,
            origin: self.details.origin(texts),
        };
        Some(Numbered { sequence: self.sequence, entry })
    }
}

/// The two fields of a chunk.
#[derive(Default)]
pub(super) struct Chunk {
    pub stamps: Vec<u8>,
    pub details: Vec<u8>,
}

impl Chunk {
    pub fn from_slots(slots: &[Slot]) -> Self {
        let (mut chunk, mut expected) = (Self::default(), None);
        for slot in slots {
            if expected.replace(slot.sequence + 1) != Some(slot.sequence) {
                chunk.details.put_u8(SEQUENCE_FOLLOWS);
                chunk.details.put_uint(slot.sequence, SEQUENCE_BYTES);
            }
            stamps::put(&mut chunk.stamps, slot.stamp);
            slot.details.put(&mut chunk.details);
        }
        chunk
    }

    pub fn slots(&self, day: Day) -> Result<Vec<Slot>> {
        let mut stamps = Vec::with_capacity(self.stamps.len() / 8);
        stamps::read(day, &self.stamps, |stamp| stamps.push(stamp))?;
        let (mut rest, mut sequence) = (self.details.as_slice(), 0);
        let slot = |stamp| {
            sequence += 1;
            if let Some(after) = rest.strip_prefix(&[SEQUENCE_FOLLOWS]) {
                rest = after;
                sequence = rest.try_get_uint(SEQUENCE_BYTES).ok()?;
            }
            Some(Slot { sequence, stamp, details: Details::take(&mut rest)? })
        };
        stamps.into_iter().map(slot).collect::<Option<_>>().ok_or_else(|| stamps::unreadable(day))
    }
}
