//! Searching, comparing and adding up arrays a stretch at a time.
//!
//! Most arrays hold one type. A stretch whose marks say so is a plain row of payloads, which is worked on without a look at
//! any tag, and mostly several at once. What is mixed is left to the caller, or taken one by one.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::u32x4;

use super::List;
use crate::{Raised, Raw, Session, Tag, Text, Value};

/// How many elements are tested for one type at once.
const STRIDE: usize = 128;
/// Fewer are searched or added sooner one by one.
const FEW: usize = 12;

fn stretches(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.div_ceil(STRIDE)).map(move |stretch| stretch * STRIDE..len.min((stretch + 1) * STRIDE))
}

impl List {
    /// The payloads at some positions, if all have that tag, which is above Bool.
    ///
    /// # Safety
    /// The positions are inside, and the list does not change while the result is used.
    #[inline(always)]
    unsafe fn row(&self, positions: &Range<usize>, tag: Tag) -> Option<&[u64]> {
        // SAFETY: by the contract.
        unsafe { self.at(positions.start).payloads_if_all(positions.len(), tag) }
    }

    /// The first position of an element that is `==` to the value.
    #[inline]
    pub fn position(&self, session: &Session, sought: &Value) -> Result<Option<usize>, Raised> {
        match self.len() {
            ..FEW => self.position_among(0..self.len(), session, sought),
            _ => self.position_by_rows(session, sought),
        }
    }

    #[inline(always)]
    fn position_among(
        &self,
        positions: Range<usize>,
        session: &Session,
        sought: &Value,
    ) -> Result<Option<usize>, Raised> {
        for index in positions.start..positions.end.min(self.len()) {
            // SAFETY: the position is inside. Comparing runs no Nyash code, unless it raises, which ends the search.
            let item = unsafe { self.at(index).read() };
            let is_equal = match (item.tag, sought.tag()) {
                (Tag::Integer, Tag::Integer) => item.bits == sought.raw().bits,
                (Tag::Float, Tag::Float) => Some(f64::from_bits(item.bits)) == sought.as_float(),
                // SAFETY: as above, so the list keeps it alive.
                _ => session.poll().and_then(|()| session.equal(unsafe { item.as_value() }, sought))?,
            };
            if is_equal {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn position_by_rows(&self, session: &Session, sought: &Value) -> Result<Option<usize>, Raised> {
        let Raw { tag, bits } = sought.raw();
        // The two zeros are the only equal floats with different bits.
        let is_its_bits = tag == Tag::Integer || sought.as_float().is_some_and(|float| float != 0.0);
        let short_text = sought.as_text().filter(|text| text.packed().is_some());
        for positions in stretches(self.len()) {
            // SAFETY: the positions are inside, since no search that goes on has run Nyash code.
            unsafe {
                if is_its_bits && self.row(&positions, tag).is_some_and(|row| !may_hold(row, bits)) {
                    continue;
                }
                if let Some(text) = short_text
                    && let Some(row) = self.row(&positions, Tag::Text)
                {
                    match position_of_text(row, text) {
                        Some(offset) => return Ok(Some(positions.start + offset)),
                        None => continue,
                    }
                }
            }
            if let Some(index) = self.position_among(positions, session, sought)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// How many elements at the start are known to be numbers that are `==` to the other list's. More may be.
    #[inline]
    pub fn equal_numbers(&self, other: &List) -> usize {
        let len = self.len().min(other.len());
        for positions in stretches(len) {
            // SAFETY: the positions are inside both, and no other code runs.
            let rows =
                |tag| unsafe { Some(self.row(&positions, tag)?.iter().zip(other.row(&positions, tag)?)) };
            let are_equal = if let Some(pairs) = rows(Tag::Integer) {
                pairs.fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
            } else if let Some(pairs) = rows(Tag::Float) {
                pairs.fold(true, |same, (&a, &b)| same & (f64::from_bits(a) == f64::from_bits(b)))
            } else {
                false
            };
            if !are_equal {
                return positions.start;
            }
        }
        len
    }

    /// A number of integers at the start, and their sum, which has not overflowed on the way. More may follow.
    #[inline]
    pub fn sum_of_integers(&self) -> (usize, i64) {
        /// A stretch of integers that are smaller than this adds less than `ROOM` to a sum.
        const SMALL: u64 = 1 << 48;
        const ROOM: u64 = 2 * SMALL * STRIDE as u64;
        let mut total = 0_i64;
        if self.len() < FEW {
            return (0, total);
        }
        for positions in stretches(self.len()) {
            // SAFETY: the positions are inside, and no other code runs.
            let Some(row) = (unsafe { self.row(&positions, Tag::Integer) }) else {
                return (positions.start, total);
            };
            let (mut sum, mut sizes) = (0_u64, 0);
            for &bits in row {
                sum = sum.wrapping_add(bits);
                sizes |= bits.wrapping_add(SMALL);
            }
            if sizes >= 2 * SMALL || total.unsigned_abs() > i64::MAX.cast_unsigned() - ROOM {
                return (positions.start, total);
            }
            total += sum.cast_signed();
        }
        (self.len(), total)
    }
}

/// It is true if the row has these bits, and seldom otherwise: halves are compared, since not every processor compares more.
#[inline(always)]
fn may_hold(row: &[u64], bits: u64) -> bool {
    let sought: u32x4 = cast([bits; 2]);
    let (blocks, rest) = row.as_chunks::<16>();
    let mut seen = [u32x4::ZERO; 4];
    for block in blocks {
        for (at, &pair) in block.as_chunks::<2>().0.iter().enumerate() {
            seen[at % 4] |= cast::<_, u32x4>(pair).simd_eq(sought);
        }
    }
    let halves = (seen[0] | seen[1] | seen[2] | seen[3]).to_bitmask();
    halves & halves >> 1 & 0b101 != 0 || rest.contains(&bits)
}

/// # Safety
/// The row is of live texts.
#[inline(always)]
unsafe fn position_of_text(row: &[u64], sought: &Text) -> Option<usize> {
    let (len, packed) = (sought.as_str().len(), sought.packed());
    row.iter().position(|&bits| {
        let item = Raw { tag: Tag::Text, bits };
        // SAFETY: by the contract.
        unsafe { item.as_value() }
            .as_text()
            .is_some_and(|text| text.as_str().len() == len && text.packed() == packed)
    })
}
