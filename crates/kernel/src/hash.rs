//! Hashes under which values that are `==` agree. They are seeded for each session, and never 0.

use std::hash::BuildHasher;

use crate::dispatch::slots_of;
use crate::heap::whole;
use crate::{Raised, Session, Tag, Text, Value};

pub(crate) struct Hasher {
    seeds: [u64; 2],
    /// For text that is too long to be packed.
    bytes: foldhash::fast::RandomState,
}

impl Default for Hasher {
    fn default() -> Self {
        let bytes = foldhash::fast::RandomState::default();
        Self { seeds: [0, 1].map(|n| bytes.hash_one(n)), bytes }
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl Hasher {
    /// One round alone leaves regular keys in regular places, which a table that probes linearly cannot bear.
    #[inline(always)]
    fn words(&self, low: u64, high: u64) -> u32 {
        (fold(fold(low ^ self.seeds[0], high ^ self.seeds[1]), 0x9E37_79B9_7F4A_7C15) as u32).max(1)
    }

    #[inline(always)]
    pub fn text(&self, text: &Text) -> u32 {
        match text.packed() {
            Some(packed) => self.words(packed as u64, (packed >> 64) as u64),
            None => self.long_text(text.as_str()),
        }
    }

    #[inline(never)]
    fn long_text(&self, text: &str) -> u32 {
        self.words(self.bytes.hash_one(text.as_bytes()), 0)
    }
}

impl Session {
    #[inline]
    pub(crate) fn hash(&self, value: &Value) -> Result<u32, Raised> {
        if let Some(text) = value.as_text() {
            return Ok(self.text_hash(text));
        }
        Ok(self.hash_bits(match value.tag() {
            Tag::Null => 0,
            Tag::Integer => value.raw().bits,
            Tag::Variant => return self.hash_variant(value),
            Tag::Native if let Some(rank) = self.rank(value) => {
                return Ok(self.hasher.words(rank as u64, (rank >> 64) as u64));
            }
            _ => whole(value.raw()).map_or(value.raw().bits, |integer| integer as u64),
        }))
    }

    /// Of an integer, or of anything else that is its bits.
    #[inline(always)]
    pub(crate) fn hash_bits(&self, bits: u64) -> u32 {
        self.hasher.words(bits, 0)
    }

    fn hash_variant(&self, value: &Value) -> Result<u32, Raised> {
        let (start, parts) = (value.class().0, slots_of(value).parts());
        if self.are_plain_parts(parts) {
            return Ok(parts
                .iter()
                .fold(start, |hash, part| self.hasher.words(hash.into(), part.raw().bits)));
        }
        self.nested(|| {
            parts.iter().try_fold(start, |hash, part| {
                let word = match part.as_integer().or_else(|| whole(part.raw())) {
                    Some(integer) => integer as u64,
                    None => self.hash(part)?.into(),
                };
                Ok(self.hasher.words(hash.into(), word))
            })
        })
    }
}
