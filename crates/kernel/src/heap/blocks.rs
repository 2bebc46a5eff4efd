//! The memory behind lists, tables and long text, which grows and so cannot live in a cell.
//!
//! Small blocks hold a power of two of bytes, and a session keeps some that are free, since programs make and drop
//! many collections of the same few sizes. Callers count the bytes that they ask for toward the memory limit.

use std::alloc::{Layout, alloc, dealloc, realloc};
use std::cell::Cell;
use std::ptr::null_mut;

use super::layout::{GRAIN, MAX_POOLED};

const LARGEST_KEPT: usize = if MAX_POOLED == 0 { 0 } else { 64 << 10 };
/// Bytes in all the free blocks together.
const MAX_KEPT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Blocks {
    /// By the logarithm of their size. Each free block starts with the address of the next.
    free: [Cell<*mut u8>; 17],
    kept: Cell<usize>,
}

/// Blocks that lie nearly a whole number of pages apart share cache sets, and some processors copy between them many
/// times more slowly. So the larger ones get this much more, which with the allocator's own header is a cache line.
const STAGGER: usize = 48;
const SMALLEST_STAGGERED: usize = 1024;

/// What a block for that many bytes really holds.
pub(super) fn rounded(size: usize) -> usize {
    if size > LARGEST_KEPT { size } else { size.next_power_of_two() }
}

fn layout(size: usize) -> Layout {
    let size = match size.next_power_of_two() {
        _ if size > LARGEST_KEPT => size,
        power @ ..SMALLEST_STAGGERED => power,
        power => power + STAGGER,
    };
    Layout::from_size_align(size.max(GRAIN), GRAIN).expect("the session has admitted this size")
}

impl Blocks {
    /// Null if the system refuses.
    #[inline]
    pub fn allocate(&self, size: usize) -> *mut u8 {
        let layout = layout(size);
        // SAFETY: the size is not zero, and a free list holds only free blocks of its size.
        unsafe {
            match self.list(size).filter(|list| !list.get().is_null()) {
                Some(list) => {
                    self.kept.set(self.kept.get() - layout.size());
                    list.replace(list.get().cast::<*mut u8>().read())
                }
                None => prefer_huge_pages(alloc(layout), size),
            }
        }
    }

    /// # Safety
    /// The block came from here, with this size.
    #[inline]
    pub unsafe fn free(&self, block: *mut u8, size: usize) {
        let layout = layout(size);
        // SAFETY: by the contract.
        unsafe {
            match self.list(size).filter(|_| self.kept.get() < MAX_KEPT) {
                Some(list) => {
                    self.kept.set(self.kept.get() + layout.size());
                    block.cast::<*mut u8>().write(list.replace(block));
                }
                None => dealloc(block, layout),
            }
        }
    }

    /// Moves the contents to a larger block. If the system refuses, it gives null and the old block stays.
    ///
    /// # Safety
    /// The block came from here, with the size `old`.
    #[inline]
    pub unsafe fn grow(&self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        // SAFETY: by the contract.
        unsafe {
            if new > LARGEST_KEPT {
                return prefer_huge_pages(realloc(block, layout(old), new), new);
            }
            let larger = self.allocate(new);
            if !larger.is_null() {
                larger.copy_from_nonoverlapping(block, old);
                self.free(block, old);
            }
            larger
        }
    }

    #[inline]
    fn list(&self, size: usize) -> Option<&Cell<*mut u8>> {
        (size <= LARGEST_KEPT).then(|| &self.free[layout(size).size().ilog2() as usize])
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for (logarithm, list) in self.free.iter().enumerate() {
            let mut block = list.replace(null_mut());
            while !block.is_null() {
                // SAFETY: the list holds only free blocks of its size.
                unsafe {
                    let next = block.cast::<*mut u8>().read();
                    dealloc(block, layout(1 << logarithm));
                    block = next;
                }
            }
        }
    }
}

/// Filling a large array otherwise spends a third of its time in page faults.
#[inline]
pub(super) fn prefer_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    if size >= 4 << 20 && !block.is_null() {
        nyash_os::memory::prefer_huge_pages(block, size);
    }
    block
}
