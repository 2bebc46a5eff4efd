//! Asking for cells before they are read.
//!
//! A walk over large data mostly waits for memory, for one cell after another. If it asks for all that a container holds as
//! it enters that, those waits overlap.

use super::layout::Header;
use crate::{Raw, Value};

/// The processor sees for itself that a longer container's cells are wanted, as they mostly lie in order.
const MOST: usize = 12;
pub(super) const CACHE_LINE: usize = 64;
/// They hold a small map or array with its contents.
const LINES: usize = 3;
const DEPTH: usize = 16;
/// How far a walk over pages asks ahead.
pub(super) const AHEAD: isize = 3 << 10;

impl Value {
    /// A hint that what this array or map holds is about to be read.
    #[inline(always)]
    pub fn prefetch_contents(&self) {
        if let Some(list) = self.as_list() {
            for index in 0..list.len().min(MOST) {
                // SAFETY: the list has that element.
                prefetch(unsafe { list.at(index).read() });
            }
        } else if let Some(table) = self.as_map() {
            for position in 0..table.len().min(MOST) {
                // SAFETY: at least that many entries are in use, of which a hole holds null.
                prefetch(unsafe { (*table.entries.get().add(position)).value });
            }
        }
    }
}

#[inline(always)]
fn prefetch(value: Raw) {
    for line in 0..if value.tag.is_counted() { LINES } else { 0 } {
        prefetch_line(value.cell().wrapping_byte_add(line * CACHE_LINE));
    }
}

#[inline(always)]
pub(super) fn prefetch_line(_line: *mut Header) {
    // SAFETY: a hint reads nothing, so any address will do.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line.cast())
    };
}

/// For a walk over the cells of pages, which mostly lie side by side: asks for the cell that many bytes on.
#[inline(always)]
pub(super) fn prefetch_ahead(cell: *mut Header, bytes: isize) {
    prefetch_line(cell.wrapping_byte_offset(bytes));
    prefetch_line(cell.wrapping_byte_offset(bytes + CACHE_LINE as isize));
}

/// A short queue of cells whose headers are on their way, for a walk whose order does not matter.
#[derive(Default)]
pub(super) struct Lookahead {
    cells: [*mut Header; DEPTH],
    taken: usize,
    given: usize,
}

impl Lookahead {
    /// Takes a cell. If it is full, it gives the earliest, which has arrived by now.
    #[inline(always)]
    pub fn swap(&mut self, cell: *mut Header) -> Option<*mut Header> {
        prefetch_line(cell);
        let earliest = if self.taken - self.given == DEPTH { self.next() } else { None };
        self.cells[self.taken % DEPTH] = cell;
        self.taken += 1;
        earliest
    }
}

impl Iterator for Lookahead {
    type Item = *mut Header;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let earliest = (self.given < self.taken).then(|| self.cells[self.given % DEPTH])?;
        self.given += 1;
        Some(earliest)
    }
}
