//! When cycles are collected, in which pages, and how those are put in order afterwards.
//!
//! All of the heap is collected once it has doubled, or trebled if the last time found little, so that work is in proportion to what
//! has been made. If that finds much garbage, the young pages alone are collected in between, each time a little has been made, for as long as this pays. A program
//! that keeps making short-lived cycles so costs the same whatever else it holds.
//!
//! Cells are reused in the order in which they were freed, which can scatter what is made next over all the pages. So whenever half
//! of the heap has been freed, it is *tidied* by a sweep alone, if that has happened or if it is large enough to give pages back.

use std::cell::Cell;
use std::ptr::null_mut;

use super::Heap;
use super::layout::{GRAIN, Header, MAX_POOLED, POISONED};
use super::pages::{FreeCell, POISONS, Page, cells, page_of};
use super::prefetch::{AHEAD, prefetch_ahead};
use crate::Session;

/// Below this, cycles are left until the run ends.
const FIRST_COLLECTION: usize = 8 << 20;
/// What is made between two collections of the young pages.
const NURSERY: usize = 2 << 20;
/// A collection has paid if it frees this many bytes for each cell and reference that it looks at.
const WORTHWHILE: usize = 4;
/// The collections of all that go by once one of the young pages has not paid. It doubles each time that happens again.
const FIRST_PAUSE: u32 = 2;

/// A smaller heap lies in the processor's caches anyway.
const FIRST_TIDYING: usize = 2 << 20;
/// A larger heap gives its empty pages back when it is tidied, though it may soon need them again.
const LARGE: usize = 64 << 20;
/// So many cells of a free list show whether it is scattered.
const SAMPLE: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Young,
    All,
}

/// The first two are in the bytes of [`Heap::in_use`].
pub(super) struct Pace {
    next: Cell<usize>,
    next_of_all: Cell<usize>,
    max_footprint: Cell<usize>,
    /// How many collections of all are to come before the young pages are tried again, and how many after that if it fails.
    young_pause: Cell<(u32, u32)>,
    /// The bytes that are still to be freed before tidying is due.
    until_tidying: Cell<isize>,
}

impl Pace {
    pub fn new(max_footprint: usize) -> Self {
        Self {
            next: Cell::new(FIRST_COLLECTION),
            next_of_all: Cell::new(FIRST_COLLECTION),
            max_footprint: Cell::new(max_footprint),
            young_pause: Cell::new((0, FIRST_PAUSE)),
            until_tidying: Cell::new(FIRST_TIDYING as isize),
        }
    }

    /// Gives whether tidying is due.
    #[inline(always)]
    pub fn note_freed(&self, bytes: usize) -> bool {
        self.until_tidying.update(|left| left.wrapping_sub_unsigned(bytes));
        self.until_tidying.get() < 0
    }
}

impl Heap {
    pub(super) fn in_use(&self) -> usize {
        self.footprint() - self.parked_bytes.get()
    }

    pub(crate) fn wants_collection(&self) -> bool {
        self.is_past(self.pace.next.get()) && !self.collecting.get()
    }

    fn is_past(&self, in_use: usize) -> bool {
        self.in_use() > in_use || self.footprint() > self.pace.max_footprint.get()
    }

    /// For a session that shares its limit: a larger footprint asks for a safepoint, and for a collection unless this is moved first.
    pub(crate) fn attend_past(&self, footprint: usize) {
        self.pace.max_footprint.set(footprint);
    }

    pub(super) fn scope_that_is_due(&self) -> Scope {
        if self.is_past(self.pace.next_of_all.get()) { Scope::All } else { Scope::Young }
    }

    /// After a collection that began with so much in use, and looked at so many cells and references.
    pub(super) fn plan_next(&self, scope: Scope, in_use_before: usize, work: usize) {
        let Pace { next, next_of_all, young_pause, .. } = &self.pace;
        if scope == Scope::All {
            // It costs by the pages, however little of them is in use.
            let growth = self.in_use().max(self.footprint() / 2);
            let has_found_little = in_use_before.saturating_sub(self.in_use()) < in_use_before / 16;
            let growth = if has_found_little { growth.saturating_mul(2) } else { growth };
            next_of_all.set(self.in_use().saturating_add(growth).max(FIRST_COLLECTION));
        }
        let has_paid = in_use_before.saturating_sub(self.in_use()) > work * WORTHWHILE;
        let (pause, next_pause) = young_pause.get();
        young_pause.set(match scope {
            Scope::All => (pause.saturating_sub(1), next_pause),
            Scope::Young if has_paid => (0, FIRST_PAUSE),
            Scope::Young => (next_pause, next_pause.saturating_mul(2)),
        });
        next.set(next_of_all.get().min(if has_paid && pause == 0 {
            self.in_use() + NURSERY
        } else {
            usize::MAX
        }));
    }

    /// Whether the cells of a long free list lie fewer than four together.
    fn is_scattered(&self) -> bool {
        self.free.iter().any(|list| {
            let (mut cell, mut jumps) = (list.get(), 0);
            for _ in 0..SAMPLE {
                if cell.is_null() {
                    return false;
                }
                // SAFETY: a free list holds only free cells.
                let next = unsafe { (*cell).next };
                jumps += usize::from(page_of(next.cast()) != page_of(cell.cast()));
                cell = next;
            }
            jumps * 4 > SAMPLE
        })
    }

    /// Takes the cells of the scope's pages off the free lists, and gives how many it has looked at.
    fn unlink_free_cells(&self, scope: Scope) -> usize {
        let mut work = 0;
        for list in &self.free {
            let mut cell = list.replace(null_mut());
            while scope == Scope::Young && !cell.is_null() {
                // SAFETY: a free list holds only free cells, whose pages are alive.
                unsafe {
                    let next = (*cell).next;
                    if !(*page_of(cell.cast())).is_young {
                        (*cell).next = list.replace(cell);
                    }
                    cell = next;
                }
                work += 1;
            }
        }
        work
    }

    pub(super) fn pages_in(&self, scope: Scope) -> Vec<*mut Page> {
        if scope == Scope::All {
            let mut pages: Vec<_> = self.pages.borrow().iter().copied().collect();
            pages.sort_unstable();
            return pages;
        }
        let existing = |page: *mut Page| (!page.is_null()).then_some(page);
        // SAFETY: a young page is pooled, so only a sweep removes it.
        std::iter::successors(existing(self.young.get()), |&page| existing(unsafe { (*page).next })).collect()
    }
}

impl Session {
    pub(crate) fn tidy_if_due(&self) {
        let footprint = self.heap.footprint();
        if self.heap.pace.until_tidying.get() >= 0 {
            return;
        }
        self.heap.pace.until_tidying.set((footprint / 2).max(FIRST_TIDYING) as isize);
        let is_large = footprint > LARGE;
        if !self.heap.collecting.get() && (is_large || footprint > FIRST_TIDYING && self.heap.is_scattered())
        {
            // SAFETY: no cell dies.
            unsafe { self.sweep(Scope::All, is_large, |_| false) };
        }
    }

    /// Parks each page that has room, unless it is empty and those are given back. `has_died` sees each cell with a count, and says
    /// whether to free it. Gives the work that it did outside the scope.
    ///
    /// # Safety
    /// A cell that has died holds nothing, and nothing refers to it. `has_died` neither makes nor frees a cell.
    pub(super) unsafe fn sweep(
        &self,
        scope: Scope,
        gives_back: bool,
        mut has_died: impl FnMut(*mut Header) -> bool,
    ) -> usize {
        let pages = self.heap.pages_in(scope);
        self.heap.young.set(null_mut());
        let work = self.heap.unlink_free_cells(scope);
        if scope == Scope::All {
            self.heap.parked.iter().for_each(|list| list.set(null_mut()));
            self.heap.parked_bytes.set(0);
        }
        for page in pages.into_iter().rev() {
            // SAFETY: listed pages are alive, and outside `destroy` a cell without a count is free or poisoned.
            unsafe {
                let poisons = (*page).pool == POISONS;
                let (mut first, mut free, mut poisoned) = (null_mut(), 0, 0);
                for cell in cells(page).rev() {
                    prefetch_ahead(cell, -AHEAD);
                    if (*cell).count != 0 {
                        if !has_died(cell) {
                            continue;
                        }
                        (*cell).count = 0;
                        if poisons {
                            self.retire(cell);
                        }
                    }
                    if poisons && (*cell).class == POISONED {
                        poisoned += 1;
                    } else {
                        (*cell.cast::<FreeCell>()).next = std::mem::replace(&mut first, cell.cast());
                        free += 1;
                    }
                }
                let cell_size = (*page).cell_size as usize;
                (*page).is_young = false;
                if free == cells(page).len() && (gives_back || cell_size > MAX_POOLED) {
                    self.remove_page(page);
                } else if poisoned == cells(page).len() {
                    self.heap.pages.borrow_mut().remove(&page);
                    self.heap.spent_pages.borrow_mut().push(page);
                    self.discharge((*page).size as usize - poisoned * cell_size);
                } else if free > 0 {
                    ((*page).free, (*page).free_bytes) = (first, (free * cell_size) as u32);
                    (*page).next = self.heap.parked[cell_size / GRAIN].replace(page);
                    self.heap.parked_bytes.update(|bytes| bytes + free * cell_size);
                }
            }
        }
        if gives_back {
            // What will soon be wanted again stays, unless there is a limit, toward which it would not count.
            let is_limited = self.limits.max_memory != usize::MAX;
            self.heap.chunks.borrow_mut().keep_only(if is_limited {
                0
            } else {
                self.heap.in_use().max(FIRST_COLLECTION)
            });
        }
        work
    }
}
