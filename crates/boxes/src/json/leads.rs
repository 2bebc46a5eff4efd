//! Guessing the next key of an object.
//!
//! A member's *lead* is its text from the `{` or `,` before it up to its value: white space, the key and the colon. Objects
//! mostly have the same keys in the same order and layout. So each lead remembers the ones that last followed it, and a right
//! guess takes the whole lead with one comparison. A guess is always compared with the text, so a stale one only fails.

use nyash_kernel::Value;

use crate::words::word_at;

/// A longer lead is not remembered.
const WORDS: usize = 6;
const MAX_LEN: usize = WORDS * size_of::<u64>();
const PLACES: usize = 1 << u8::BITS;
/// From any of its bytes on, this is a mask for a lead of some length.
const MASKS: [u8; 2 * MAX_LEN] = {
    let mut masks = [0; 2 * MAX_LEN];
    let mut at = 0;
    while at < MAX_LEN {
        masks[at] = u8::MAX;
        at += 1;
    }
    masks
};

/// Where in a document the parser is, as far as a guess needs to know.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// The place of the latest lead.
    place: u8,
    /// Whether it is within that member's value, rather than after it.
    is_inside: bool,
}

impl Context {
    /// The context of this member's value.
    #[inline(always)]
    pub fn inside(self) -> Self {
        Self { is_inside: true, ..self }
    }
}

struct Lead {
    bytes: [u8; MAX_LEN],
    key: Value,
    /// It is 0 in a place that has no lead.
    len: u8,
    /// The places of the leads that have followed, after its value and inside it. The later of two is first.
    next: [[u8; 2]; 2],
    hash: u32,
}

pub struct Leads {
    places: Box<[Lead; PLACES]>,
    /// Which of a pair of places is overwritten next.
    turn: u8,
}

impl Lead {
    #[inline(always)]
    fn starts(&self, text: &[u8; MAX_LEN]) -> bool {
        let mask = &MASKS[MAX_LEN - usize::from(self.len).min(MAX_LEN)..];
        let word = |bytes: &[u8], index: usize| word_at(bytes, 8 * index);
        let differences = |index| (word(text, index) ^ word(&self.bytes, index)) & word(mask, index);
        (0..WORDS).fold(0, |all, index| all | differences(index)) == 0 && self.len > 0
    }
}

impl Leads {
    pub fn new() -> Self {
        let empty = |_| Lead { bytes: [0; MAX_LEN], key: Value::NULL, len: 0, next: [[0; 2]; 2], hash: 0 };
        Self { places: Box::new(std::array::from_fn(empty)), turn: 0 }
    }

    /// The key and the length of the lead that starts the text, if it is one that has come in this context, which moves on.
    #[inline(always)]
    pub fn guess(&self, context: &mut Context, text: &[u8]) -> Option<(Value, usize)> {
        let text = text.first_chunk()?;
        for place in self.places[usize::from(context.place)].next[usize::from(context.is_inside)] {
            let lead = &self.places[usize::from(place)];
            if lead.starts(text) {
                *context = Context { place, is_inside: false };
                return Some((lead.key.clone(), lead.len.into()));
            }
        }
        None
    }

    /// Notes that the text starts with a lead of that length and key, and moves the context on.
    pub fn learn(&mut self, context: &mut Context, text: &[u8], len: usize, key: &Value) {
        let Some(bytes) = text.first_chunk::<MAX_LEN>().filter(|_| len <= MAX_LEN) else { return };
        let mix = |hash: u32, word: u64| {
            ((word ^ u64::from(hash)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
        };
        let lead = &bytes[..len];
        let hash = [0, len.saturating_sub(16), len.saturating_sub(8)]
            .into_iter()
            .fold(0, |hash, at| mix(hash, word_at(lead, at)));
        // One key has a place for each lead before it, since objects of different kinds share keys such as `id`.
        let pair = (mix(hash, self.places[usize::from(context.place)].hash.into()) >> 24) as u8;
        let is_known = |&place: &u8| {
            let known = &self.places[usize::from(place)];
            usize::from(known.len) == len && known.starts(bytes)
        };
        let place = [pair, pair ^ 1].into_iter().find(is_known).unwrap_or_else(|| {
            self.turn ^= 1;
            let place = if self.places[usize::from(pair)].len == 0 { pair } else { pair ^ self.turn };
            self.places[usize::from(place)] =
                Lead { bytes: *bytes, key: key.clone(), len: len as u8, next: [[0; 2]; 2], hash };
            place
        });
        let next = &mut self.places[usize::from(context.place)].next[usize::from(context.is_inside)];
        *next = [place, next[0]];
        *context = Context { place, is_inside: false };
    }
}
