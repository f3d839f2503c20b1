//! Unpacks gzip, and stops at a small file that unpacks to a huge one.

use std::io::{self, Read, Take};

use flate2::read::MultiGzDecoder;

/// Up to this size, any ratio is let through.
const HARMLESS_BYTES: u64 = 64 << 20;

/// Logs shrink about twentyfold; the format allows about a thousandfold.
const MAX_RATIO: u64 = 250;

pub(super) fn is_bomb(packed: u64, unpacked: u64) -> bool {
    unpacked > HARMLESS_BYTES && unpacked / MAX_RATIO > packed
}

pub(super) struct Unpacker<R> {
    /// `Take` counts the packed bytes.
    decoder: MultiGzDecoder<Take<R>>,
    unpacked: u64,
}

impl<R: Read> Unpacker<R> {
    pub fn new(packed: R) -> Self {
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), unpacked: 0 }
    }
}

impl<R: Read> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.unpacked += length as u64;
        if is_bomb(u64::MAX - self.decoder.get_ref().limit(), self.unpacked) {
            return Err(io::Error::other(format!(
                "it unpacks to more than {MAX_RATIO} times its size; if that is right, unpack it first"
            )));
        }
        Ok(length)
    }
}
