//! The cycle collector. It needs no stack maps and no write barrier.
//!
//! It subtracts the references between cells from their counts. What keeps a count is held from outside the heap, and
//! what such a cell cannot reach is garbage. Garbage that leads to no cycle is left to the counts, so that it goes in
//! the usual order when its holder does. The rest has its finalisers run, is counted again in case one of them kept
//! something, and is then emptied.

use super::layout::{FINALISED, HAS_FINALISER, Header, ListCell, NATIVE, NativeCell};
use super::release::slots;
use crate::{ClassId, Raw, Session, Tag};

type CellPointer = *mut Header;

// Flags that are set only within one step of a collection.
const SUSPECT: u16 = 1 << 8;
const ON_PATH: u16 = 1 << 9;
const LEADS_TO_CYCLE: u16 = 1 << 10;
const SCRATCH: u16 = SUSPECT | ON_PATH | LEADS_TO_CYCLE;

impl Session {
    /// Collects cycles now, and gives the number of boxes that were garbage.
    pub fn collect_cycles(&self) -> usize {
        if self.heap.collecting.replace(true) {
            return 0;
        }
        let mut cells = Vec::new();
        let mut spare = Vec::new();
        let room = self.heap.capacity();
        let found = match cells.try_reserve_exact(room).and_then(|()| spare.try_reserve_exact(room)) {
            Ok(()) => self.free_cycles(cells, spare),
            Err(_) => {
                self.halt_for_memory();
                0
            }
        };
        self.sweep_pages();
        self.heap.collecting.set(false);
        found
    }

    /// Both lists are empty, with room for all the cells.
    fn free_cycles(&self, mut cells: Vec<CellPointer>, spare: Vec<CellPointer>) -> usize {
        // SAFETY: listed cells are alive. No foreign code but `trace` runs until the members are held.
        unsafe {
            self.heap.for_each_cell(|cell| {
                if (*cell).class != ClassId::TEXT.0 {
                    (*cell).flags |= SUSPECT;
                    cells.push(cell);
                }
            });
            let garbage = Garbage::among(cells, spare, 0);
            let found = garbage.cells.len();
            if garbage.is_plain {
                garbage.cells.into_iter().for_each(|cell| self.free_plain_garbage(cell));
            } else {
                self.release_garbage(garbage.with_counts());
            }
            found
        }
    }

    /// Its counts on other boxes have been subtracted already, so only its text is left to release.
    unsafe fn free_plain_garbage(&self, cell: CellPointer) {
        // SAFETY: only garbage refers to the cell, which is a list or has slots, and releasing text runs no code.
        unsafe {
            values_of(cell).iter().filter(|value| value.tag == Tag::Text).for_each(|text| text.release());
            if (*cell).class == ClassId::LIST.0 {
                self.free_items(cell.cast());
            }
            self.free(cell);
        }
    }

    unsafe fn release_garbage(&self, garbage: Vec<CellPointer>) {
        // SAFETY: the cells are alive, and are held before any code runs.
        unsafe {
            if garbage.iter().any(|&cell| (*cell).flags & HAS_FINALISER != 0) {
                self.finalise_members(leading_to_cycles(garbage));
            } else {
                garbage.iter().for_each(|&cell| (*cell).count += 1);
                self.empty_and_release(&garbage, &garbage);
            }
        }
    }

    unsafe fn finalise_members(&self, members: Vec<CellPointer>) {
        // SAFETY: we hold a count on each member from here to `empty_and_release`.
        unsafe {
            let flags: Vec<u16> = members.iter().map(|&cell| (*cell).flags).collect();
            for &cell in &members {
                (*cell).count += 1;
                (*cell).flags |= FINALISED;
            }
            let mut doomed = Vec::new();
            for &cell in &members {
                if (*cell).flags & HAS_FINALISER != 0 {
                    self.run_implicit_finaliser(cell);
                    doomed.extend(self.dies_with_finaliser(cell).then_some(cell));
                }
            }
            // Any other member lives on, whole, if one of the others has stored it somewhere.
            for (&cell, flags) in members.iter().zip(flags) {
                if flags & (HAS_FINALISER | FINALISED) == 0 {
                    (*cell).flags &= !FINALISED;
                }
            }
            members.iter().for_each(|&cell| (*cell).flags |= SUSPECT);
            doomed.extend(Garbage::among(members.clone(), Vec::new(), 1).with_counts());
            self.empty_and_release(&doomed, &members);
        }
    }

    unsafe fn empty_and_release(&self, doomed: &[CellPointer], held: &[CellPointer]) {
        // SAFETY: the caller owns a count on each of `held`, which includes the doomed.
        unsafe {
            doomed.iter().for_each(|&cell| (*cell).flags |= FINALISED);
            doomed.iter().for_each(|&cell| self.kill(cell));
            held.iter().for_each(|&cell| Raw::of(Tag::Record, cell).release());
        }
    }
}

/// Calls `visit` with each suspect that a cell refers to.
unsafe fn suspects_of(cell: CellPointer, mut visit: impl FnMut(CellPointer)) {
    // SAFETY: the cell is alive and is not text, so its values are alive too.
    unsafe {
        let mut each = |value: Raw| {
            if value.tag > Tag::Text && (*value.cell()).flags & SCRATCH != 0 {
                visit(value.cell());
            }
        };
        if (*cell).flags & NATIVE != 0 {
            (*(*cell.cast::<NativeCell>()).state).trace(&mut |value| each(value.raw()));
        } else {
            values_of(cell).iter().copied().for_each(each);
        }
    }
}

unsafe fn values_of<'a>(cell: CellPointer) -> &'a [Raw] {
    let list = cell.cast::<ListCell>();
    // SAFETY: the caller passes a list or a cell with slots, and uses the slice before any other code runs.
    unsafe {
        if (*cell).class == ClassId::LIST.0 {
            std::slice::from_raw_parts((*list).items, (*list).len)
        } else {
            slots(cell)
        }
    }
}

/// Suspects that nothing else can reach. Their references to suspects are still subtracted from the counts.
struct Garbage {
    cells: Vec<CellPointer>,
    /// The other suspects, if the counts are to be restored.
    reached: Vec<CellPointer>,
    /// None has a finaliser, a weak reference or a provider's state, so it can simply be freed.
    is_plain: bool,
}

impl Garbage {
    /// The collector itself has `held` counts on each of the suspects. `pending` is an empty list to work in.
    unsafe fn among(mut cells: Vec<CellPointer>, mut pending: Vec<CellPointer>, held: u64) -> Self {
        const REACHED: u16 = ON_PATH;
        // SAFETY: the cells are alive, and no foreign code but `trace` runs.
        unsafe {
            cells.iter().for_each(|&cell| suspects_of(cell, |child| (*child).count -= 1));
            for &root in &cells {
                if (*root).count > held && (*root).flags & REACHED == 0 {
                    (*root).flags |= REACHED;
                    pending.push(root);
                }
                while let Some(cell) = pending.pop() {
                    suspects_of(cell, |child| {
                        (*child).count += 1;
                        if (*child).flags & REACHED == 0 {
                            (*child).flags |= REACHED;
                            pending.push(child);
                        }
                    });
                }
            }
            let is_reached = |cell: CellPointer| (*cell).flags & REACHED != 0;
            let is_plain = held == 0
                && cells.iter().all(|&cell| is_reached(cell) || (*cell).flags & !FINALISED == SUSPECT);
            let mut reached = pending;
            if is_plain {
                cells.retain(|&cell| take_scratch(cell) & REACHED == 0);
            } else {
                reached.extend(cells.extract_if(.., |cell| is_reached(*cell)));
            }
            Self { cells, reached, is_plain }
        }
    }

    /// Restores the counts and the flags, if it is not plain.
    unsafe fn with_counts(self) -> Vec<CellPointer> {
        // SAFETY: the cells are as `among` left them.
        unsafe {
            self.cells.iter().for_each(|&cell| suspects_of(cell, |child| (*child).count += 1));
            self.cells.iter().chain(&self.reached).for_each(|&cell| _ = take_scratch(cell));
        }
        self.cells
    }
}

/// The garbage from which a cycle can be reached, by one depth-first search.
unsafe fn leading_to_cycles(mut garbage: Vec<CellPointer>) -> Vec<CellPointer> {
    // SAFETY: the cells are alive, and their flags are restored before this returns.
    unsafe {
        garbage.iter().for_each(|&cell| (*cell).flags |= SUSPECT);
        let mut pending: Vec<_> = garbage.iter().map(|&cell| (cell, false)).collect();
        while let Some((cell, leaving)) = pending.pop() {
            if leaving {
                let mut leads = false;
                suspects_of(cell, |child| leads |= (*child).flags & (ON_PATH | LEADS_TO_CYCLE) != 0);
                (*cell).flags = (*cell).flags & !SCRATCH | if leads { LEADS_TO_CYCLE } else { 0 };
            } else if (*cell).flags & SCRATCH == SUSPECT {
                (*cell).flags |= ON_PATH;
                pending.push((cell, true));
                suspects_of(cell, |child| pending.push((child, false)));
            }
        }
        garbage.retain(|&cell| take_scratch(cell) != 0);
    }
    garbage
}

unsafe fn take_scratch(cell: CellPointer) -> u16 {
    // SAFETY: the caller passes a live cell that is not text.
    unsafe {
        let scratch = (*cell).flags & SCRATCH;
        (*cell).flags &= !SCRATCH;
        scratch
    }
}
