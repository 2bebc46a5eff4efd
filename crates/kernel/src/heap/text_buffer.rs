//! The bytes behind long text: counted and never moved, so that many texts can share them.
//!
//! The contents lie in the middle of the buffer and grow at both ends. Their characters are numbered in order, and a
//! text remembers the number of its first, so one sparse index finds a character for all the texts. The numbers wrap,
//! since those of new characters at the front go below zero.

use super::filling::copy_short;
use crate::{Raised, Session};

/// Characters between two entries of the index.
pub(super) const STRIDE: usize = 16;

/// `capacity` bytes follow it.
#[repr(C)]
pub(super) struct TextBuffer {
    pub texts: usize,
    pub capacity: usize,
    /// The offsets between which the contents lie.
    pub start: usize,
    pub end: usize,
    /// The number of the character at `start`.
    pub first: usize,
    /// The bytes of all the parts that have been copied out, rather than shared.
    pub copied: usize,
    /// It counts from `start`, so it goes when that moves.
    index: Option<Box<Index>>,
}

/// Finds characters in text that is not ASCII.
pub(super) struct Index {
    /// Where every `STRIDE`th character starts, as far as anything has asked.
    starts: Vec<u32>,
    /// The position that was last sought, and where that character starts.
    cursor: (usize, usize),
}

impl TextBuffer {
    /// An empty buffer that no text uses yet, with room for `front` of its bytes before the contents.
    pub fn new(session: &Session, front: usize, capacity: usize) -> Result<*mut TextBuffer, Raised> {
        session.admit(capacity)?;
        // SAFETY: the header is written before anything reads it.
        unsafe {
            let buffer = session.heap.blocks.allocate(size_of::<Self>() + capacity).cast::<TextBuffer>();
            if buffer.is_null() {
                return Err(session.out_of_memory(capacity));
            }
            buffer.write(Self {
                texts: 0,
                capacity,
                start: front,
                end: front,
                first: 0,
                copied: 0,
                index: None,
            });
            session.charge(capacity);
            Ok(buffer)
        }
    }

    pub fn bytes(buffer: *mut TextBuffer) -> *mut u8 {
        buffer.wrapping_add(1).cast()
    }

    /// # Safety
    /// The buffer has room for `text` after its contents.
    #[inline(always)]
    pub unsafe fn append(buffer: *mut TextBuffer, text: &str) {
        // SAFETY: no text covers the bytes past `end`.
        unsafe {
            copy_short(text, Self::bytes(buffer).add((*buffer).end));
            (*buffer).end += text.len();
        }
    }

    /// # Safety
    /// The buffer has room before its contents for the parts, which have `chars` characters in all.
    pub unsafe fn prepend(buffer: *mut TextBuffer, parts: &[&str], chars: usize) {
        // SAFETY: no text covers the bytes before `start`.
        unsafe {
            for part in parts.iter().rev() {
                (*buffer).start -= part.len();
                copy_short(part, Self::bytes(buffer).add((*buffer).start));
            }
            (*buffer).first = (*buffer).first.wrapping_sub(chars);
            (*buffer).index = None;
        }
    }

    /// Gives up the contents around the only text that is left, so that it can grow in place again.
    pub fn narrow(&mut self, bytes: std::ops::Range<usize>, first: usize) {
        self.start = bytes.start;
        self.end = bytes.end;
        self.first = first;
        self.index = None;
    }

    /// The contents and their index.
    ///
    /// # Safety
    /// The buffer is alive, and nothing else uses it while the result does.
    #[inline]
    pub unsafe fn indexed<'a>(buffer: *mut TextBuffer) -> (&'a str, &'a mut Index) {
        // SAFETY: by the contract. The contents were copied from whole `str`s.
        unsafe {
            let start = Self::bytes(buffer).add((*buffer).start);
            let contents = std::slice::from_raw_parts(start, (*buffer).end - (*buffer).start);
            let empty = || Box::new(Index { starts: vec![0], cursor: (0, 0) });
            (std::str::from_utf8_unchecked(contents), (*buffer).index.get_or_insert_with(empty))
        }
    }

    /// # Safety
    /// A text that used the buffer is being freed.
    pub unsafe fn release(buffer: *mut TextBuffer, session: &Session) {
        // SAFETY: that text kept the buffer alive until now.
        unsafe {
            (*buffer).texts -= 1;
            if (*buffer).texts == 0 {
                let capacity = (*buffer).capacity;
                session.discharge(capacity);
                buffer.drop_in_place();
                session.heap.blocks.free(buffer.cast(), size_of::<Self>() + capacity);
            }
        }
    }
}

impl Index {
    /// Where a character that exists starts.
    #[inline]
    pub fn byte_offset(&mut self, text: &str, position: usize) -> usize {
        let (last, last_offset) = self.cursor;
        let offset = match position.checked_sub(last) {
            Some(ahead @ ..STRIDE) => skip(text, last_offset, ahead),
            _ if position + 1 == last => text.floor_char_boundary(last_offset - 1),
            _ => {
                self.extend(text, |starts| starts.len() > position / STRIDE);
                let entry = (position / STRIDE).min(self.starts.len() - 1);
                skip(text, self.starts[entry] as usize, position - entry * STRIDE)
            }
        };
        self.cursor = (position, offset);
        offset
    }

    /// The position of the character that starts at an offset.
    pub fn position(&mut self, text: &str, offset: usize) -> usize {
        self.extend(text, |starts| starts[starts.len() - 1] as usize >= offset);
        let entry = self.starts.partition_point(|&start| start as usize <= offset) - 1;
        entry * STRIDE + text[self.starts[entry] as usize..offset].chars().count()
    }

    /// It stops short if the system has no memory for more, which only makes a search slower.
    fn extend(&mut self, text: &str, enough: impl Fn(&[u32]) -> bool) {
        while !enough(&self.starts) && self.starts.try_reserve(1).is_ok() {
            let last = self.starts[self.starts.len() - 1] as usize;
            let has_more =
                text.len() - last > STRIDE * size_of::<char>() || text[last..].chars().count() > STRIDE;
            if !has_more {
                return;
            }
            self.starts.push(skip(text, last, STRIDE) as u32);
        }
    }
}

/// The offset that many characters after `at`. The text has them.
#[inline]
pub(super) fn skip(text: &str, mut at: usize, mut characters: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let bytes = text.as_bytes();
    if characters > 2 {
        while let Some(&word) = bytes[at..].first_chunk() {
            let word = u64::from_le_bytes(word);
            // Each byte of this says how many characters start in it or before it.
            let started = ((!word >> 7 | word >> 6) & ONES).wrapping_mul(ONES);
            let in_word = (started >> 56) as usize;
            if in_word > characters {
                let beyond = (started + ONES * (0x7F - characters as u64)) & ONES << 7;
                return at + beyond.trailing_zeros() as usize / 8;
            }
            characters -= in_word;
            at += 8;
        }
        at = text.ceil_char_boundary(at);
    }
    (0..characters).fold(at, |at, _| at + bytes[at].leading_ones().max(1) as usize)
}
