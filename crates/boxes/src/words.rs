//! Reading text eight bytes at a time.

/// The eight bytes from there on, as a little-endian number. Those past the end are zeros.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = &bytes[at..];
    match (rest.first_chunk(), bytes.last_chunk()) {
        (Some(&word), _) => u64::from_le_bytes(word),
        (None, Some(&last)) => u64::from_le_bytes(last).unbounded_shr(8 * (8 - rest.len() as u32)),
        (None, None) => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
