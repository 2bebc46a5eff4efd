//! Bytes that have arrived and are not yet read, from which lines are taken as they become whole.

use memchr::memchr2;
use nyash_kernel::{Raised, Session};

use crate::scratch::append_bytes;

/// An empty buffer keeps no more room than this.
const KEPT_ROOM: usize = 64 << 10;

#[derive(Default)]
pub struct Received {
    bytes: Vec<u8>,
    taken: usize,
    /// How many of the unread bytes are known to hold no line end.
    searched: usize,
    /// The last line ended in a CR, whose LF may be yet to come.
    is_after_cr: bool,
    pub has_ended: bool,
}

impl Received {
    pub fn add(&mut self, session: &Session, mut more: &[u8]) -> Result<(), Raised> {
        if !more.is_empty() && std::mem::take(&mut self.is_after_cr) {
            more = more.strip_prefix(b"\n").unwrap_or(more);
        }
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.is_empty() {
            self.bytes.shrink_to(KEPT_ROOM);
        }
        append_bytes(session, &mut self.bytes, more)
    }

    pub fn footprint(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    /// So many bytes, or all that there are.
    pub fn take(&mut self, count: usize) -> &[u8] {
        let start = self.taken;
        self.taken += count.min(self.unread().len());
        self.searched = 0;
        &self.bytes[start..self.taken]
    }

    /// Whether [`Self::take_line`] needs no more bytes.
    pub fn has_line(&mut self) -> bool {
        let rest = &self.unread()[self.searched..];
        self.searched += memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        self.has_ended || self.searched < self.unread().len()
    }

    /// Once [`Self::has_line`] has held: the line without its end, or `None` after the last.
    pub fn take_line(&mut self) -> Option<&[u8]> {
        let length = self.searched;
        let end = &self.unread()[length..];
        let end_length = if end.starts_with(b"\r\n") { 2 } else { end.len().min(1) };
        self.is_after_cr = end == b"\r";
        (length + end_length > 0).then(|| &self.take(length + end_length)[..length])
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.drain(..self.taken);
        self.bytes
    }
}
