//! Finds the end of a stretch of JSON text, eight bytes at a time.

use crate::words::word_at;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The place of the first quote, backslash or control character from `at` on, or else the end.
#[inline(always)]
pub fn end_of_plain(bytes: &[u8], mut at: usize) -> usize {
    // A byte's top bit is set if it is below the bound. A borrow can set those of later bytes too, which are not looked at.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    loop {
        let word = word_at(bytes, at);
        let special = (equal(word, b'"') | equal(word, b'\\') | below(word, b' ')) & (ONES << 7);
        if special != 0 {
            return at + special.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
}

/// The place of the first byte from `at` on that is not white space, or else the end.
#[inline(always)]
pub fn end_of_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
        at += (word_at(bytes, at) ^ (ONES * u64::from(b' '))).trailing_zeros() as usize / 8;
    }
    at
}
