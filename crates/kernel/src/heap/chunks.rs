//! Where the pages of a large heap come from: chunks that the system may back with huge pages, which spares most faults and
//! misses of the address cache. The lowest chunk is filled first, and one that is no longer used is given back.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::{BTreeMap, BTreeSet};

use super::blocks::prefer_huge_pages;
use super::pages::PAGE_ALIGN;

const PAGES: usize = 512;
pub(super) const CHUNK_SIZE: usize = PAGES * PAGE_ALIGN;
const SLACK: usize = 64 << 10;
const LAYOUT: Layout = match Layout::from_size_align(CHUNK_SIZE, PAGE_ALIGN) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

#[derive(Default)]
pub(super) struct Chunks {
    /// The unused pages of each chunk.
    unused: BTreeMap<*mut u8, Vec<*mut u8>>,
    with_room: BTreeSet<*mut u8>,
    /// The unused pages that still take memory.
    resident: BTreeSet<*mut u8>,
}

impl Chunks {
    /// Null if the system refuses.
    pub fn take_page(&mut self) -> *mut u8 {
        let Some(chunk) = self.with_room.first().copied().or_else(|| self.add_chunk()) else {
            return std::ptr::null_mut();
        };
        let unused = self.unused.get_mut(&chunk).expect("a chunk with room is listed");
        if unused.len() == 1 {
            self.with_room.remove(&chunk);
        }
        let page = unused.pop().expect("it has room");
        self.resident.remove(&page);
        page
    }

    fn add_chunk(&mut self) -> Option<*mut u8> {
        // The lists below cannot do without memory, so the chunk must leave some.
        let mut slack = Vec::<u8>::new();
        slack.try_reserve_exact(SLACK).ok()?;
        // SAFETY: the size is not zero.
        let chunk =
            Some(prefer_huge_pages(unsafe { alloc(LAYOUT) }, CHUNK_SIZE)).filter(|chunk| !chunk.is_null())?;
        drop(std::hint::black_box(slack));
        self.unused
            .insert(chunk, (0..PAGES).rev().map(|page| chunk.wrapping_add(page * PAGE_ALIGN)).collect());
        self.with_room.insert(chunk);
        Some(chunk)
    }

    /// # Safety
    /// The page came from here, and is not used again.
    pub unsafe fn give_back(&mut self, page: *mut u8) {
        let (&chunk, unused) = self.unused.range_mut(..=page).next_back().expect("its chunk is listed");
        unused.push(page);
        self.with_room.insert(chunk);
        self.resident.insert(page);
        if unused.len() == PAGES {
            unused.iter().for_each(|page| _ = self.resident.remove(page));
            self.unused.remove(&chunk);
            self.with_room.remove(&chunk);
            // SAFETY: all its pages are unused.
            unsafe { dealloc(chunk, LAYOUT) }
        }
    }

    /// Lets the system have the memory of the unused pages, but for that many bytes of them.
    pub fn keep_only(&mut self, bytes: usize) {
        let Some(&first) = self.resident.iter().nth(bytes / PAGE_ALIGN) else { return };
        let surplus = Vec::from_iter(self.resident.split_off(&first));
        for stretch in surplus.chunk_by(|page, next| page.wrapping_add(PAGE_ALIGN) == *next) {
            // SAFETY: the pages are ours and unused, and nothing is read from one before it is written.
            unsafe { nyash_os::memory::give_back(stretch[0].cast(), stretch.len() * PAGE_ALIGN) };
        }
    }
}
