//! How an array's elements are packed: a row of payloads, and after it a row of one-byte *marks*.
//!
//! A mark is the element's tag, with [`TRUE_MARK`] added for `true`, so null and the bools have no payload. Code that knows
//! the elements' type touches one row alone: eight bytes for a number or a box, and one for a bool. Any mixture fits as it is,
//! so an array never changes its layout.
//!
//! ```text
//! [1, 2.5, true]     payloads  1 | 2.5 | unset        marks  Integer | Float | Bool + TRUE_MARK
//! ```

use std::mem::MaybeUninit;

use wide::u8x16;

use super::layout::TRUE_MARK;
use crate::{Raw, Tag};

/// The marks of more elements than this are looked at together first.
const FEW: usize = 8;

/// The place of an element, and of those after it.
///
/// Every method needs the places that it names to exist, and those that it reads to hold elements. Only `retain` changes a count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Elements {
    pub payloads: *mut MaybeUninit<u64>,
    pub marks: *mut u8,
}

#[allow(clippy::missing_safety_doc, reason = "the type states the one contract")]
impl Elements {
    /// The first of that many places, in memory that starts there.
    #[inline(always)]
    pub(super) fn within(memory: *mut u8, places: usize) -> Self {
        Self { payloads: memory.cast(), marks: memory.wrapping_add(places * size_of::<u64>()) }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Self {
        Self { payloads: self.payloads.wrapping_add(index), marks: self.marks.wrapping_add(index) }
    }

    #[inline(always)]
    pub(super) fn back(self, count: usize) -> Self {
        Self { payloads: self.payloads.wrapping_sub(count), marks: self.marks.wrapping_sub(count) }
    }

    #[inline(always)]
    pub unsafe fn read(self) -> Raw {
        // SAFETY: a mark holds a tag, and any tag above Bool has a payload.
        unsafe {
            let mark = self.marks.read();
            let tag = std::mem::transmute::<u64, Tag>((mark % TRUE_MARK).into());
            let bits =
                if tag <= Tag::Bool { (mark / TRUE_MARK).into() } else { self.payloads.read().assume_init() };
            Raw { tag, bits }
        }
    }

    #[inline(always)]
    pub unsafe fn write(self, value: Raw) {
        // SAFETY: the place exists.
        unsafe { self.fill(1, value) }
    }

    #[inline(always)]
    pub(super) unsafe fn fill(self, count: usize, value: Raw) {
        // SAFETY: the places exist.
        unsafe {
            if value.tag <= Tag::Bool {
                let is_true = value.tag == Tag::Bool && value.bits != 0;
                self.marks.write_bytes(value.tag as u8 + u8::from(is_true) * TRUE_MARK, count);
            } else {
                self.marks.write_bytes(value.tag as u8, count);
                std::slice::from_raw_parts_mut(self.payloads, count).fill(MaybeUninit::new(value.bits));
            }
        }
    }

    /// The two stretches may overlap.
    #[inline(always)]
    pub(super) unsafe fn copy_from(self, source: Self, count: usize) {
        // SAFETY: the places exist.
        unsafe {
            self.payloads.copy_from(source.payloads, count);
            self.marks.copy_from(source.marks, count);
        }
    }

    pub(super) unsafe fn reverse(self, count: usize) {
        // SAFETY: the places exist.
        unsafe {
            std::slice::from_raw_parts_mut(self.payloads, count).reverse();
            std::slice::from_raw_parts_mut(self.marks, count).reverse();
        }
    }

    /// The payloads of that many elements, if they all have this tag, which is above Bool.
    #[inline(always)]
    pub(super) unsafe fn payloads_if_all<'a>(self, count: usize, tag: Tag) -> Option<&'a [u64]> {
        // SAFETY: the places hold elements, and those with such a tag have payloads.
        unsafe {
            let (blocks, rest) = self.marks(count).as_chunks();
            let wanted = u8x16::splat(tag as u8);
            let others = blocks
                .iter()
                .fold(u8x16::ZERO, |others, &block| others | (u8x16::from_array(block) ^ wanted));
            let are_all = others == u8x16::ZERO && rest.iter().all(|&mark| mark == tag as u8);
            are_all.then(|| std::slice::from_raw_parts(self.payloads.cast(), count))
        }
    }

    /// Raises the counts of that many elements, of which there is at least one.
    #[inline(never)]
    pub(super) unsafe fn retain(self, count: usize) {
        // SAFETY: the places hold elements, which are alive.
        unsafe {
            let tag = self.read().tag;
            if tag.is_counted()
                && let Some(row) = self.payloads_if_all(count, tag)
            {
                row.iter().for_each(|&bits| _ = Raw { tag, bits }.retain());
            } else {
                self.cells(count).for_each(|value| _ = value.retain());
            }
        }
    }

    /// Whether none of that many elements has a count, if there are at most 16. Two reads that overlap cover their marks.
    #[inline(always)]
    pub(super) unsafe fn are_few_and_plain(self, count: usize) -> bool {
        const COUNTED: u64 = u64::from_ne_bytes([TRUE_MARK - Tag::Text as u8; 8]);
        // SAFETY: the places hold elements, and each read stays within their marks.
        let union = unsafe {
            let (start, end) = (self.marks, self.marks.add(count));
            match count {
                0 => 0,
                1..4 => u64::from(*start | *start.add(count / 2) | *end.sub(1)),
                4..8 => u64::from(
                    start.cast::<u32>().read_unaligned() | end.sub(4).cast::<u32>().read_unaligned(),
                ),
                8..=16 => start.cast::<u64>().read_unaligned() | end.sub(8).cast::<u64>().read_unaligned(),
                _ => return false,
            }
        };
        union & COUNTED == 0
    }

    /// Those of that many elements that have a count.
    #[inline(always)]
    pub(super) unsafe fn cells(self, count: usize) -> impl DoubleEndedIterator<Item = Raw> {
        // SAFETY: the places hold elements for as long as the result is used. The mark of one with a count is its tag.
        unsafe {
            // Without a branch for each, since most long lists that start with a number have only numbers.
            let marks = self.marks(count);
            let has_none = count > FEW && !is_counted(marks[0]) && !is_counted(union_of(marks));
            let positions = 0..if has_none { 0 } else { count };
            positions.filter_map(move |index| {
                let mark = *marks.get_unchecked(index);
                is_counted(mark).then(|| {
                    let tag = std::mem::transmute::<u64, Tag>(mark.into());
                    std::hint::assert_unchecked(tag.is_counted());
                    Raw { tag, bits: self.payloads.add(index).read().assume_init() }
                })
            })
        }
    }

    #[inline(always)]
    unsafe fn marks<'a>(self, count: usize) -> &'a [u8] {
        // SAFETY: the places hold elements.
        unsafe { std::slice::from_raw_parts(self.marks, count) }
    }
}

/// It also holds for the union of several marks if it does for one.
#[inline(always)]
fn is_counted(mark: u8) -> bool {
    const { assert!((Tag::Text as u8).is_power_of_two()) };
    mark % TRUE_MARK >= Tag::Text as u8
}

/// The bits that any of the marks has.
#[inline(never)]
fn union_of(marks: &[u8]) -> u8 {
    let (words, rest) = marks.as_chunks();
    let lanes = words.iter().fold(0, |all, &word| all | u64::from_ne_bytes(word)).to_ne_bytes();
    lanes.iter().chain(rest).fold(0, |all, mark| all | mark)
}
