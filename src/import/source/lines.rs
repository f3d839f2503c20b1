//! Numbered lines of bounded length, whichever of LF, CRLF and CR ends them.

use std::io::{BufRead, BufReader, Read};

use super::{MAX_ROW_BYTES, too_long, unreadable};
use crate::{Error, Result};

pub(super) struct Lines {
    pub reader: BufReader<Box<dyn Read>>,
    /// The bytes have been through a decoder, which puts U+FFFD for what it cannot read.
    pub decoded: bool,
    line: Vec<u8>,
    number: u64,
}

impl Lines {
    pub fn new(reader: Box<dyn Read>, decoded: bool) -> Self {
        let reader = BufReader::with_capacity(1 << 16, reader);
        Self { reader, decoded, line: Vec::new(), number: 0 }
    }

    /// Moves to the next line, and gives its number.
    pub fn advance(&mut self) -> Result<Option<u64>> {
        self.line.clear();
        self.number += 1;
        loop {
            let ahead = self.reader.fill_buf().map_err(unreadable)?;
            let length = match (self.line.last(), ahead.first()) {
                (Some(b'\r'), Some(b'\n')) => 1,
                (Some(b'\r'), _) | (_, None) => break,
                _ => memchr::memchr2(b'\n', b'\r', ahead).map_or(ahead.len(), |end| end + 1),
            };
            self.line.extend_from_slice(&ahead[..length]);
            self.reader.consume(length);
            if self.line.len() > MAX_ROW_BYTES {
                return Err(too_long(self.number));
            }
            if self.line.ends_with(b"\n") {
                break;
            }
        }
        Ok((!self.line.is_empty()).then_some(self.number))
    }

    /// The current line with its ending, if it has one.
    pub fn bytes(&self) -> &[u8] {
        &self.line
    }

    /// The same as text.
    pub fn text(&self) -> Result<&str> {
        text(&self.line, self.decoded).ok_or_else(|| undecodable(self.number))
    }
}

pub(super) fn text(bytes: &[u8], decoded: bool) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !decoded || !text.contains(char::REPLACEMENT_CHARACTER))
}

/// Splits text as [`Lines`] would, and leaves out the endings.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

pub(super) fn undecodable(line: u64) -> Error {
    Error::invalid(format!(
        "line {line} has bytes that are not text in the expected encoding; \
         name the right one with --encoding, such as --encoding windows-1252"
    ))
}
