//! The short strings that a session has lately parsed.
//!
//! Objects mostly have the same keys, and many values are one of a few words. One that comes again is not made again, and
//! brings its hash with it.

use std::ops::Range;

use nyash_kernel::{Outcome, Session, Text, Value};

use crate::words::word_at;

const FEWEST_PAIRS: usize = 128;
/// A long document has more words that come again, and the time to set up a pair for so many of its bytes.
const BYTES_PER_PAIR: usize = 2048;
const MOST_PAIRS: usize = 2048;
/// Bytes that two words hold.
const PACKED: usize = 16;

#[derive(Default)]
struct Known {
    /// The first bytes, filled up with zeros, which no string without escapes has.
    words: [u64; 2],
    text: Value,
}

/// A string has one pair of places, and the newer of a pair is first.
pub struct Recent {
    /// Their number is a power of two.
    pairs: Box<[[Known; 2]]>,
    max_len: usize,
    are_keys: bool,
}

impl Recent {
    pub fn keys() -> Self {
        Self { are_keys: true, max_len: 64, ..Self::words() }
    }

    pub fn words() -> Self {
        Self::with_pairs(FEWEST_PAIRS)
    }

    /// Words for one document of that many bytes, if it is worth more of them than a session keeps.
    pub fn words_for(len: usize) -> Option<Self> {
        let pairs = (len / BYTES_PER_PAIR).min(MOST_PAIRS).next_power_of_two();
        (pairs > FEWEST_PAIRS).then(|| Self::with_pairs(pairs))
    }

    fn with_pairs(count: usize) -> Self {
        let pairs = (0..count).map(|_| Default::default()).collect();
        Self { pairs, max_len: PACKED - 1, are_keys: false }
    }

    /// The string of some bytes of the source, which have no escape.
    #[inline(always)]
    pub fn text(&mut self, session: &Session, source: &Text, part: Range<usize>) -> Outcome {
        let (bytes, len) = (source.as_str().as_bytes(), part.len());
        if len == 0 || len > self.max_len {
            return session.slice_text(source, part);
        }
        let first = |start: usize, len: usize| word_at(bytes, start) & (u64::MAX >> (64 - 8 * len.min(8)));
        let words = [first(part.start, len), if len > 8 { first(part.start + 8, len - 8) } else { 0 }];
        let mixed = (words[0] ^ words[1].rotate_left(29) ^ len as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let place = (mixed >> (64 - MOST_PAIRS.ilog2())) as usize & (self.pairs.len() - 1);
        let pair = &mut self.pairs[place];
        for known in pair.iter() {
            if known.words == words
                && (len < PACKED || known.text.as_str() == Some(&source.as_str()[part.clone()]))
            {
                return Ok(known.text.clone());
            }
        }
        let text = match self.are_keys {
            true => session.key_text(&source.as_str()[part])?,
            false => session.slice_text(source, part)?,
        };
        pair[1] = std::mem::replace(&mut pair[0], Known { words, text: text.clone() });
        Ok(text)
    }
}
