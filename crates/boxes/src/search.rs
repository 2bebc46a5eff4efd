//! Finding and trimming in text. Most texts are short, and for those, setting up a fast search is the larger cost.

use memchr::{memchr, memchr_iter, memmem};
use nyash_kernel::Raised;
use wide::u8x16;

/// After this many places where only the first byte fits, a search is set up for the whole of what is sought.
const FALSE_STARTS: usize = 4;
/// The places of a byte in a text of up to this length are the bits of one number.
const SHORT: usize = u64::BITS as usize;

#[inline]
pub fn find(text: &str, sought: &str) -> Option<usize> {
    find_bytes(text.as_bytes(), sought.as_bytes())
}

#[inline]
pub fn find_bytes(text: &[u8], sought: &[u8]) -> Option<usize> {
    let Some((&first, others)) = sought.split_first() else { return Some(0) };
    if others.is_empty() && text.len() <= SHORT / 2 {
        return Some(places(text, first))
            .filter(|&found| found != 0)
            .map(|found| found.trailing_zeros() as usize);
    }
    if let Some((&last, middle)) = others.split_last().filter(|_| text.len() <= SHORT) {
        let mut starts = places(text, first);
        if starts != 0 {
            starts &= places(text, last).unbounded_shr(others.len().min(SHORT) as u32);
        }
        while starts != 0 {
            let start = starts.trailing_zeros() as usize;
            if middle.iter().zip(&text[start + 1..]).all(|(a, b)| a == b) {
                return Some(start);
            }
            starts &= starts - 1;
        }
        return None;
    }
    let mut from = 0;
    for _ in 0..FALSE_STARTS {
        from += memchr(first, &text[from..])? + 1;
        if others.is_empty() || text[from..].starts_with(others) {
            return Some(from - 1);
        }
    }
    memmem::find(&text[from..], sought).map(|offset| from + offset)
}

/// A bit for each place of the byte in a short text.
#[inline]
fn places(text: &[u8], byte: u8) -> u64 {
    let in_block =
        |block: [u8; 16]| u64::from(u8x16::from_array(block).simd_eq(u8x16::splat(byte)).to_bitmask());
    if let Some(&last) = text.last_chunk() {
        let whole_blocks =
            text.as_chunks().0.iter().rev().fold(0, |found, &block| found << 16 | in_block(block));
        return whole_blocks | in_block(last) << (text.len() - 16);
    }
    let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk()) else {
        return text.iter().rev().fold(0, |found, &other| found << 1 | u64::from(other == byte));
    };
    let ends = in_block(
        (u128::from(u64::from_le_bytes(last)) << 64 | u128::from(u64::from_le_bytes(first))).to_le_bytes(),
    );
    ends & 0xFF | ends >> 8 << (text.len() - 8)
}

/// How many matches there are, if counting them is quick.
#[inline]
pub fn quick_count(text: &str, sought: &str) -> Option<usize> {
    match *sought.as_bytes() {
        [byte] if text.len() <= 4 * SHORT => Some(
            text.as_bytes().chunks(SHORT).map(|stretch| places(stretch, byte).count_ones() as usize).sum(),
        ),
        [byte] => Some(memchr_iter(byte, text.as_bytes()).count()),
        _ => None,
    }
}

/// Visits the offsets of the matches that do not overlap. Empty text matches around each character.
#[inline]
pub fn each_match(
    text: &str,
    sought: &str,
    mut visit: impl FnMut(usize) -> Result<(), Raised>,
) -> Result<(), Raised> {
    match *sought.as_bytes() {
        [] => (0..=text.len()).filter(|&offset| text.is_char_boundary(offset)).try_for_each(visit),
        [byte] => each_place(text.as_bytes(), byte, visit),
        _ if text.len() <= 4 * SHORT => {
            let mut from = 0;
            while let Some(offset) = find(&text[from..], sought) {
                visit(from + offset)?;
                from += offset + sought.len();
            }
            Ok(())
        }
        _ => memmem::find_iter(text.as_bytes(), sought).try_for_each(visit),
    }
}

/// Where one place is, more are likely, so it takes those of a short stretch at once, and searches only past an empty one.
#[inline(always)]
fn each_place(
    text: &[u8],
    byte: u8,
    mut visit: impl FnMut(usize) -> Result<(), Raised>,
) -> Result<(), Raised> {
    let mut start = 0;
    while start < text.len() {
        let end = text.len().min(start + SHORT);
        let mut left = places(&text[start..end], byte);
        let next = match left {
            0 if end < text.len() => memchr(byte, &text[end..]).map_or(text.len(), |offset| end + offset),
            _ => end,
        };
        while left != 0 {
            visit(start + left.trailing_zeros() as usize)?;
            left &= left - 1;
        }
        start = next;
    }
    Ok(())
}

/// As [`str::trim`], which need not be asked if both ends are plainly no white space.
#[inline]
pub fn trim(text: &str) -> &str {
    let inner = text.trim_ascii();
    match (inner.bytes().next(), inner.bytes().next_back()) {
        (Some(b'!'..=b'~'), Some(b'!'..=b'~')) => inner,
        _ => inner.trim(),
    }
}
