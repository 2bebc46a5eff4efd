//! Where cells come from: aligned pages of one cell size each, with a free list for every size.
//!
//! A page begins with its owner, so a cell finds its session from its own address and a value needs no context to be
//! released. A cell too large for the pools is a page of its own.
//!
//! A session that checks proofs gives no cell a second use. It *poisons* each one that is freed, so that a stale reference
//! is known for what it is.
//!
//! A collection ends with a [`super::sweep`], which *parks* the pages that have room, each with its own free cells. They are handed
//! out again one at a time, so that cells made together lie together. A page is *young* from then until the next collection.
//!
//! Making a cell cannot fail. If the system refuses a page, the run is halted, and lives on a reserve until it has ended.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::{Cell, RefCell, UnsafeCell};
use std::ptr::null_mut;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::blocks::Blocks;
use super::chunks::{CHUNK_SIZE, Chunks};
use super::layout::{CharacterCell, EMPTY_TEXT, GRAIN, HEADER_SIZE, Header, LASTING, MAX_POOLED, POISONED};
use super::prefetch::{CACHE_LINE, prefetch_line};
use super::sweep::Pace;
use crate::{Halt, Raised, Session};

/// Every cell starts less than this far into its page.
pub(super) const PAGE_ALIGN: usize =
    if MAX_POOLED == 0 { (FIRST_CELL + 1).next_power_of_two() } else { 16 << 10 };
/// A little is left for the system allocator's own header, so that it can place pages back to back.
const PAGE_SIZE: usize = PAGE_ALIGN - 16;
/// So a cell of 32 or 64 bytes never lies in two lines of the cache.
const FIRST_CELL: usize = size_of::<Page>().next_multiple_of(CACHE_LINE);
const POOLS: usize = 512 / GRAIN + 1;
/// The pool of a page whose cells are poisoned when they are freed.
pub(super) const POISONS: usize = usize::MAX;
/// As a tag or an address, eight of these mean nothing.
const POISON: u8 = 0xDB;
/// A heap with fewer pages than this takes each from the system by itself.
const LOOSE_PAGES: usize = CHUNK_SIZE / PAGE_ALIGN / 2;
/// The smallest reserve. A heap below this size does without.
const RESERVE: usize = 2 << 20;
/// With `collect-often`: the bytes that extra collections may visit at first, and what each later safepoint adds.
const FIRST_ALLOWANCE: isize = 16 << 20;
const EARNED: isize = 16;

#[repr(C)]
pub(super) struct Page {
    owner: *const Session,
    /// The size whose free list takes its cells back. Above [`MAX_POOLED`], none does.
    pub pool: usize,
    /// The next among the young pages, or among the parked ones of its size.
    pub next: *mut Page,
    /// While it is parked: its free cells, and their bytes.
    pub free: *mut FreeCell,
    pub free_bytes: u32,
    pub cell_size: u32,
    pub size: u32,
    pub is_young: bool,
    is_in_chunk: bool,
}

#[repr(C)]
pub(super) struct FreeCell {
    count: u64,
    pub next: *mut FreeCell,
}

#[repr(C)]
pub(crate) struct Heap {
    pub(super) free: [Cell<*mut FreeCell>; POOLS],
    pub(super) characters: UnsafeCell<[CharacterCell; EMPTY_TEXT + 1]>,
    /// Counts that are waiting to be released, the next one last.
    pub(super) work: UnsafeCell<Vec<*mut Header>>,
    pub(super) blocks: Rc<Blocks>,
    pub(super) pages: RefCell<HashSet<*mut Page>>,
    pub(super) chunks: RefCell<Chunks>,
    pub(super) young: Cell<*mut Page>,
    pub(super) parked: [Cell<*mut Page>; POOLS],
    /// The free bytes of those.
    pub(super) parked_bytes: Cell<usize>,
    /// Pages that hold nothing but poison.
    pub(super) spent_pages: RefCell<Vec<*mut Page>>,
    /// Bytes in pages and in the storage behind lists, text and providers' boxes.
    footprint: Cell<usize>,
    pub(super) pace: Pace,
    pub(super) collecting: Cell<bool>,
    reserve: RefCell<Vec<u8>>,
    allowance: Cell<isize>,
    /// The WeakBox of each cell that has one.
    pub(super) weak_boxes: RefCell<HashMap<*mut Header, *mut Header>>,
}

impl Heap {
    pub(crate) fn new(max_memory: usize) -> Heap {
        Heap {
            free: [const { Cell::new(null_mut()) }; _],
            // SAFETY: a text cell is plain numbers and a pointer; `prepare_characters` fills them in.
            characters: unsafe { std::mem::zeroed() },
            work: UnsafeCell::default(),
            blocks: Rc::default(),
            pages: RefCell::default(),
            chunks: RefCell::default(),
            young: Cell::new(null_mut()),
            parked: [const { Cell::new(null_mut()) }; _],
            parked_bytes: Cell::new(0),
            spent_pages: RefCell::default(),
            footprint: Cell::new(0),
            pace: Pace::new(max_memory),
            collecting: Cell::new(false),
            reserve: RefCell::default(),
            allowance: Cell::new(FIRST_ALLOWANCE),
            weak_boxes: RefCell::default(),
        }
    }

    pub(crate) fn footprint(&self) -> usize {
        self.footprint.get()
    }

    /// With `collect-often`, every safepoint collects. Once that has spent the allowance they thin out, lest a long run
    /// take quadratic time.
    pub(crate) fn affords_extra_collection(&self) -> bool {
        let affords = self.allowance.get() > 0 && !self.collecting.get();
        let cost = self.footprint().max(1024) as isize;
        self.allowance.update(|left| if affords { left - cost } else { left + EARNED });
        affords
    }

    unsafe fn free_page(&self, page: *mut Page) {
        // SAFETY: the caller passes a page that is no longer listed; this is where it came from, and with what layout.
        unsafe {
            match (*page).is_in_chunk {
                true => self.chunks.borrow_mut().give_back(page.cast()),
                false => {
                    dealloc(page.cast(), Layout::from_size_align_unchecked((*page).size as usize, PAGE_ALIGN))
                }
            }
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for page in self.pages.take().into_iter().chain(self.spent_pages.take()) {
            // SAFETY: a session is only dropped when no cell is alive.
            unsafe { self.free_page(page) }
        }
    }
}

#[inline(always)]
pub(super) fn page_of(cell: *mut Header) -> *mut Page {
    (cell as usize & !(PAGE_ALIGN - 1)) as *mut Page
}

pub(super) unsafe fn cells(
    page: *mut Page,
) -> impl DoubleEndedIterator<Item = *mut Header> + ExactSizeIterator + Clone {
    // SAFETY: the caller passes a live page.
    let (cell_size, size) = unsafe { ((*page).cell_size as usize, (*page).size as usize) };
    (0..(size - FIRST_CELL) / cell_size)
        .map(move |i| page.wrapping_byte_add(FIRST_CELL + i * cell_size).cast())
}

/// The session that a cell belongs to.
///
/// # Safety
/// The cell came from `allocate` and has not been freed.
#[inline(always)]
pub(super) unsafe fn owner<'a>(cell: *mut Header) -> &'a Session {
    // SAFETY: a session outlives its cells.
    unsafe { &*(*page_of(cell)).owner }
}

/// Bytes outside the heap that count toward the memory limit until this is dropped.
pub struct Counted<'a> {
    session: &'a Session,
    bytes: usize,
}

impl<'a> Counted<'a> {
    #[inline]
    pub fn new(session: &'a Session, bytes: usize) -> Result<Self, Raised> {
        // Without a limit, they would only bring collections on.
        let bytes = if session.limits.max_memory == usize::MAX { 0 } else { bytes };
        session.admit(bytes)?;
        session.charge(bytes);
        Ok(Self { session, bytes })
    }
}

impl Drop for Counted<'_> {
    #[inline]
    fn drop(&mut self) {
        self.session.discharge(self.bytes);
    }
}

impl Session {
    /// A cell of at least `size` bytes with a count of 1. The caller fills in the rest before the next safepoint.
    #[inline(always)]
    pub(crate) fn allocate(&self, size: usize, class: u32, slots: u16, flags: u16) -> *mut Header {
        let size = size.next_multiple_of(GRAIN);
        // SAFETY: a free list holds only free cells of its size, and the others are fresh.
        unsafe {
            let cell = if size <= MAX_POOLED {
                let list = &self.heap.free[size / GRAIN];
                let cell = if list.get().is_null() { self.refill(size) } else { list.get() };
                list.set((*cell).next);
                // The next may have been freed long ago, and its link is read as soon as it is wanted.
                prefetch_line(list.get().cast());
                cell.cast::<Header>()
            } else {
                self.new_page(size, FIRST_CELL + size).byte_add(FIRST_CELL).cast()
            };
            cell.write(Header { count: 1, class, slots, flags });
            cell
        }
    }

    /// # Safety
    /// The cell belongs to this session, its count is 0, and it holds nothing.
    #[inline(always)]
    pub(super) unsafe fn free(&self, cell: *mut Header) {
        // SAFETY: by the contract, the cell and its page are ours to reuse.
        unsafe { self.free_before(cell, || ()) }
    }

    /// Frees a cell and then runs `work`, which may still read all of it but the header. It must not allocate.
    ///
    /// # Safety
    /// As for [`Self::free`], except that `work` gives up what the cell holds.
    #[inline(always)]
    pub(super) unsafe fn free_before<R>(&self, cell: *mut Header, work: impl FnOnce() -> R) -> R {
        // SAFETY: a pooled cell stays in its page, and a free list only uses its header.
        unsafe {
            let pool = (*page_of(cell)).pool;
            if pool <= MAX_POOLED {
                self.push_free(cell, pool);
            }
            let result = work();
            if pool > MAX_POOLED {
                self.retire(cell);
            }
            result
        }
    }

    /// Frees a cell that no free list takes.
    #[cold]
    pub(super) unsafe fn retire(&self, cell: *mut Header) {
        let page = page_of(cell);
        // SAFETY: the caller passes an unused cell, which is alone in its page unless that poisons.
        unsafe {
            if (*page).pool != POISONS {
                return self.remove_page(page);
            }
            cell.write(Header { count: 0, class: POISONED, slots: 0, flags: 0 });
            cell.add(1).cast::<u8>().write_bytes(POISON, (*page).cell_size as usize - HEADER_SIZE);
            self.discharge((*page).cell_size as usize);
        }
    }

    #[inline(always)]
    unsafe fn push_free(&self, cell: *mut Header, size: usize) {
        let cell = cell.cast::<FreeCell>();
        // SAFETY: the caller passes an unused cell of this pooled size.
        unsafe { (*cell).next = self.heap.free.get_unchecked(size / GRAIN).replace(cell) }
        if self.heap.pace.note_freed(size) {
            self.request_attention();
        }
    }

    /// Gives the free cells of a parked page, or of a new one.
    #[cold]
    fn refill(&self, cell_size: usize) -> *mut FreeCell {
        let parked = &self.heap.parked[cell_size / GRAIN];
        let mut page = parked.get();
        // SAFETY: a parked page is alive, and its free cells are on no other list. Those of a new one are all unused.
        unsafe {
            if page.is_null() {
                page = self.new_page(cell_size, PAGE_SIZE);
                for cell in cells(page).rev().map(|cell| cell.cast::<FreeCell>()) {
                    cell.write(FreeCell { count: 0, next: std::mem::replace(&mut (*page).free, cell) });
                }
            } else {
                parked.set((*page).next);
                self.heap.parked_bytes.update(|bytes| bytes - (*page).free_bytes as usize);
                self.charge(0);
            }
            (*page).is_young = true;
            (*page).next = self.heap.young.replace(page);
            (*page).free
        }
    }

    #[cold]
    fn new_page(&self, cell_size: usize, size: usize) -> *mut Page {
        let layout = Layout::from_size_align(size, PAGE_ALIGN).expect("a cell is at most a megabyte");
        self.keep_reserve();
        if self.heap.pages.borrow_mut().try_reserve(1).is_err() {
            self.halt_for_memory();
        }
        let mut is_in_chunk =
            cell_size <= MAX_POOLED && self.heap.pages.borrow().len() >= LOOSE_PAGES && self.halt().is_none();
        // SAFETY: the size is not zero, and the header is written before anything reads it.
        let page = unsafe {
            let mut page: *mut Page =
                if is_in_chunk { self.heap.chunks.borrow_mut().take_page() } else { alloc(layout) }.cast();
            if page.is_null() {
                self.halt_for_memory();
                is_in_chunk = false;
                page = alloc(layout).cast();
            }
            if page.is_null() {
                handle_alloc_error(layout);
            }
            let pool = if self.jit_settings().check_proofs { POISONS } else { cell_size };
            page.write(Page {
                owner: self,
                pool,
                next: null_mut(),
                free: null_mut(),
                free_bytes: 0,
                cell_size: cell_size as u32,
                size: size as u32,
                is_young: false,
                is_in_chunk,
            });
            page
        };
        self.heap.pages.borrow_mut().insert(page);
        self.charge(size);
        page
    }

    /// The reserve is never touched. It grows with the heap, as the work list that releases the heap may have to.
    fn keep_reserve(&self) {
        let footprint = self.heap.footprint();
        let wanted = (footprint / 8).max(RESERVE).next_power_of_two();
        if footprint > RESERVE && self.heap.reserve.borrow().capacity() < wanted && self.halt().is_none() {
            let mut reserve = self.heap.reserve.take();
            reserve.shrink_to_fit();
            match reserve.try_reserve_exact(wanted) {
                Ok(()) => drop(self.heap.reserve.replace(reserve)),
                Err(_) => self.halt_for_memory(),
            }
        }
    }

    /// Ends the run at its next safepoint, and hands the reserve to the system so that it gets there.
    #[cold]
    pub(crate) fn halt_for_memory(&self) {
        self.heap.reserve.take();
        self.halted.borrow_mut().get_or_insert(Halt::OutOfMemory);
        self.request_attention();
    }

    #[cold]
    pub(super) unsafe fn remove_page(&self, page: *mut Page) {
        self.heap.pages.borrow_mut().remove(&page);
        // SAFETY: the caller passes a page without live cells.
        unsafe {
            self.discharge((*page).size as usize);
            self.heap.free_page(page);
        }
    }

    /// Counts bytes toward the memory limit. If a collection is due, the next safepoint starts it.
    #[inline]
    pub(crate) fn charge(&self, bytes: usize) {
        self.heap.footprint.set(self.heap.footprint.get() + bytes);
        if self.heap.wants_collection() {
            self.request_attention();
        }
    }

    #[inline]
    pub(crate) fn discharge(&self, bytes: usize) {
        self.heap.footprint.set(self.heap.footprint.get() - bytes);
        if bytes > crate::workers::STEP {
            self.declare_footprint(0);
        }
    }

    /// The number of cells that are alive. After [`crate::ExecutionSession::finish`], any is a leak.
    pub fn live_cells(&self) -> usize {
        let mut live = 0;
        for &page in self.heap.pages.borrow().iter() {
            // SAFETY: listed pages are alive, and every cell in one starts with its count.
            live += unsafe { cells(page).filter(|&cell| (1..LASTING / 2).contains(&(*cell).count)).count() };
        }
        // SAFETY: nothing writes to the characters while they are read here.
        let characters = unsafe { &*self.heap.characters.get() };
        live + characters.iter().filter(|character| character.text.header.count != 1).count()
    }
}
