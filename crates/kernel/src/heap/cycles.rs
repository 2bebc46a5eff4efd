//! The cycle collector. It needs no stack maps and no write barrier.
//!
//! The *suspects* are the cells of some pages ([`super::sweep`] says which). It subtracts the references between them from their
//! counts. What keeps a count is held from outside, be it by a variable or by an older cell, and what such a suspect cannot reach is
//! garbage. Garbage that leads to no cycle is left to the counts, so that it goes in the usual order when its holder does. The rest
//! has its finalisers run, is counted again in case one of them kept something, and is then emptied.
//!
//! If no program could tell, the garbage is simply freed as its pages are swept.

use super::layout::{FINALISED, HAS_FINALISER, Header, ListCell, MAP, NATIVE, NativeCell};
use super::list::cells_of;
use super::map::contents_of;
use super::pages::{Page, cells, page_of};
use super::prefetch::{AHEAD, Lookahead, prefetch_ahead};
use super::release::{is_quiet, slots};
use super::sweep::Scope;
use crate::{ClassId, Doing, Raw, Session, Tag};

type CellPointer = *mut Header;

// Flags that are set only within one step of a collection.
const SUSPECT: u16 = 1 << 8;
const ON_PATH: u16 = 1 << 9;
const LEADS_TO_CYCLE: u16 = 1 << 10;
const SCRATCH: u16 = SUSPECT | ON_PATH | LEADS_TO_CYCLE;

// The same in a count. The first keeps a cell from looking free when all its references have been subtracted.
const LOWERED: u64 = 1 << 62;
const REACHED: u64 = 1 << 63;
/// It refers to no suspect, so need not be read again.
const LEAF: u64 = 1 << 61;
const COUNT: u64 = LEAF - 1;

impl Session {
    /// Collects cycles now, and gives the number of boxes that were garbage.
    pub fn collect_cycles(&self) -> usize {
        self.collect(Scope::All)
    }

    pub(crate) fn collect_what_is_due(&self) {
        // The young pages may not have been enough.
        if self.heap.scope_that_is_due() == Scope::Young {
            self.collect(Scope::Young);
        }
        if self.heap.scope_that_is_due() == Scope::All {
            self.collect(Scope::All);
        }
    }

    fn collect(&self, scope: Scope) -> usize {
        if self.heap.collecting.replace(true) {
            return 0;
        }
        let (in_use, pages) = (self.heap.in_use(), self.heap.pages_in(scope));
        // SAFETY: listed pages are alive.
        let room = pages.iter().map(|&page| unsafe { cells(page) }.len()).sum();
        let mut search = Search::default();
        let found = if search.pending.try_reserve_exact(room).and(search.loud.try_reserve_exact(room)).is_ok()
        {
            // SAFETY: the pages are those of the scope.
            self.during(Doing::Collecting, |_| unsafe { self.free_cycles(scope, &pages, &mut search) })
        } else {
            self.halt_for_memory();
            0
        };
        self.heap.plan_next(scope, in_use, search.work);
        self.heap.collecting.set(false);
        found
    }

    unsafe fn free_cycles(&self, scope: Scope, pages: &[*mut Page], search: &mut Search) -> usize {
        // SAFETY: cells with a count are alive. No foreign code but `trace` runs until the counts are whole again.
        unsafe {
            let is_box = |cell: &CellPointer| (**cell).count != 0 && (**cell).class != ClassId::TEXT.0;
            let all = pages.iter().flat_map(|&page| cells(page));
            let suspects = all.inspect(|&cell| prefetch_ahead(cell, AHEAD)).filter(is_box);
            let is_suspect = |cell| scope == Scope::All || (*page_of(cell)).is_young;
            search.mark(suspects.clone(), is_suspect, 0);
            let is_plain = search.loud.iter().all(|&cell| is_reached(cell))
                && (scope == Scope::All || let_go_of_outsiders(suspects.clone(), is_suspect));
            if is_plain {
                return self.free_plain_garbage(scope, search);
            }
            let garbage = search.garbage(suspects, is_suspect);
            let found = garbage.len();
            if scope == Scope::Young || garbage.iter().any(|&cell| (*cell).flags & HAS_FINALISER != 0) {
                self.garbage_watcher.get().inspect(|watcher| watcher(self, &garbage));
                self.finalise_members(leading_to_cycles(garbage));
            } else {
                garbage.iter().for_each(|&cell| (*cell).count += 1);
                self.empty_and_release(&garbage, &garbage);
            }
            search.work += self.sweep(scope, scope == Scope::All, |_| false);
            found
        }
    }

    /// Its counts on other boxes have been subtracted already.
    unsafe fn free_plain_garbage(&self, scope: Scope, search: &mut Search) -> usize {
        let mut texts = std::mem::take(&mut search.pending);
        let mut found = 0;
        // SAFETY: only garbage refers to garbage, which the kernel stores, and releasing text runs no code.
        unsafe {
            let mut ahead = Lookahead::default();
            let mut let_go =
                |text: CellPointer| if (*text).count == 1 { texts.push(text) } else { (*text).count -= 1 };
            search.work += self.sweep(scope, scope == Scope::All, |cell| {
                if is_reached(cell) || (*cell).class == ClassId::TEXT.0 {
                    (*cell).count &= COUNT;
                    return false;
                }
                for_each_value(cell, |value| {
                    if value.tag == Tag::Text {
                        ahead.swap(value.cell()).map(&mut let_go);
                    }
                });
                if (*cell).flags & MAP == MAP {
                    self.free_entries(cell.cast());
                } else if (*cell).class == ClassId::LIST.0 {
                    self.free_items(cell.cast());
                }
                found += 1;
                true
            });
            ahead.for_each(let_go);
            let release = |text| Raw::of(Tag::Text, text).release();
            let mut ahead = Lookahead::default();
            texts.into_iter().filter_map(|text| ahead.swap(text)).for_each(release);
            ahead.for_each(release);
        }
        found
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
            let mut search = Search::default();
            search.mark(members.iter().copied(), |cell| has_scratch(cell), 1);
            doomed.extend(search.garbage(members.iter().copied(), |cell| has_scratch(cell)));
            members.iter().for_each(|&cell| _ = take_scratch(cell));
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

/// Calls `visit` with each box that a cell refers to, if it is `wanted`. Gives how many values it has looked at.
#[inline(always)]
unsafe fn boxes_of(
    cell: CellPointer,
    wanted: impl Fn(CellPointer) -> bool,
    mut visit: impl FnMut(CellPointer),
) -> usize {
    let mut values = 0;
    // SAFETY: the cell is alive and is not text, so its values are alive too.
    unsafe {
        for_each_value(cell, |value| {
            values += 1;
            if value.tag > Tag::Text && wanted(value.cell()) {
                visit(value.cell());
            }
        });
        // A list has looked at its other elements too, more quickly.
        values + if (*cell).class == ClassId::LIST.0 { (*cell.cast::<ListCell>()).len / 4 } else { 0 }
    }
}

#[inline(always)]
pub(super) unsafe fn for_each_value(cell: CellPointer, mut visit: impl FnMut(Raw)) {
    // SAFETY: the caller passes a live cell that is not text, which `visit` does not change.
    unsafe {
        if (*cell).class == ClassId::LIST.0 {
            cells_of(cell.cast()).for_each(visit);
        } else if (*cell).flags & NATIVE == 0 {
            slots(cell).iter().copied().for_each(visit);
        } else if (*cell).flags & MAP == MAP {
            contents_of(cell.cast()).for_each(visit);
        } else {
            (*NativeCell::state(cell.cast())).trace(&mut |value| visit(value.raw()));
        }
    }
}

/// Finds the suspects that nothing else can reach.
#[derive(Default)]
struct Search {
    pending: Vec<CellPointer>,
    /// The suspects with a finaliser, a weak reference or a provider's state.
    loud: Vec<CellPointer>,
    /// The cells and references that it has looked at.
    work: usize,
}

impl Search {
    /// Marks what is not garbage as reached, and leaves the garbage's references to suspects subtracted from their counts. The
    /// collector itself has `held` counts on each.
    unsafe fn mark(
        &mut self,
        suspects: impl Iterator<Item = CellPointer> + Clone,
        is_suspect: impl Fn(CellPointer) -> bool + Copy,
        held: u64,
    ) {
        // SAFETY: the cells are alive, and no foreign code but `trace` runs.
        unsafe {
            let lower = |cell: CellPointer| (*cell).count = ((*cell).count - 1) | LOWERED;
            let mut ahead = Lookahead::default();
            suspects.clone().for_each(|cell| {
                let mut leaf = LEAF;
                self.work += 1 + boxes_of(cell, is_suspect, |child| {
                    ahead.swap(child).map(lower);
                    leaf = 0;
                });
                (*cell).count |= leaf;
                if !is_quiet((*cell).flags & !FINALISED) {
                    self.loud.push(cell);
                }
            });
            ahead.by_ref().for_each(lower);
            suspects.for_each(|root| {
                if (*root).count & COUNT > held && !is_reached(root) {
                    (*root).count |= REACHED;
                    self.pending.push(root);
                    self.spread(&mut ahead, is_suspect);
                }
            });
            while let Some(cell) = ahead.next() {
                self.reach(cell);
                self.spread(&mut ahead, is_suspect);
            }
        }
    }

    /// Follows the references of the pending cells. The last few are left on their way.
    #[inline(always)]
    unsafe fn spread(&mut self, ahead: &mut Lookahead, is_suspect: impl Fn(CellPointer) -> bool + Copy) {
        while let Some(cell) = self.pending.pop() {
            // SAFETY: as in `mark`.
            unsafe { boxes_of(cell, is_suspect, |child| _ = ahead.swap(child).map(|cell| self.reach(cell))) };
        }
    }

    /// Gives a suspect back the count of one reference from a cell that has been reached.
    #[inline(always)]
    unsafe fn reach(&mut self, cell: CellPointer) {
        // SAFETY: as in `mark`.
        unsafe {
            if (*cell).count & (REACHED | LEAF) == 0 {
                self.pending.push(cell);
            }
            (*cell).count = ((*cell).count + 1) | REACHED;
        }
    }

    /// Gives the garbage, once it is marked, and makes every count whole again.
    unsafe fn garbage(
        &mut self,
        suspects: impl Iterator<Item = CellPointer> + Clone,
        is_suspect: impl Fn(CellPointer) -> bool + Copy,
    ) -> Vec<CellPointer> {
        let mut garbage = std::mem::take(&mut self.pending);
        // SAFETY: the cells are as `mark` left them.
        unsafe {
            garbage.extend(suspects.clone().filter(|&cell| !is_reached(cell)));
            garbage.iter().for_each(|&cell| _ = boxes_of(cell, is_suspect, |child| (*child).count += 1));
            suspects.for_each(|cell| (*cell).count &= COUNT);
        }
        garbage
    }
}

unsafe fn is_reached(cell: CellPointer) -> bool {
    // SAFETY: the caller passes a live cell.
    unsafe { (*cell).count & REACHED != 0 }
}

/// Gives up the marked garbage's counts on boxes that are not suspects, unless that would take the last from one. Gives whether
/// it has.
unsafe fn let_go_of_outsiders(
    suspects: impl Iterator<Item = CellPointer> + Clone,
    is_suspect: impl Fn(CellPointer) -> bool + Copy,
) -> bool {
    // SAFETY: the cells are as `mark` left them, and a count that reaches zero is restored.
    unsafe {
        let garbage = suspects.filter(|&cell| !is_reached(cell));
        let is_outside = |cell| !is_suspect(cell);
        let mut all_live_on = true;
        garbage.clone().for_each(|cell| {
            boxes_of(cell, is_outside, |child| {
                (*child).count -= 1;
                all_live_on &= (*child).count > 0;
            });
        });
        if !all_live_on {
            garbage.for_each(|cell| _ = boxes_of(cell, is_outside, |child| (*child).count += 1));
        }
        all_live_on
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
                boxes_of(
                    cell,
                    |child| has_scratch(child),
                    |child| leads |= (*child).flags & (ON_PATH | LEADS_TO_CYCLE) != 0,
                );
                (*cell).flags = (*cell).flags & !SCRATCH | if leads { LEADS_TO_CYCLE } else { 0 };
            } else if (*cell).flags & SCRATCH == SUSPECT {
                (*cell).flags |= ON_PATH;
                pending.push((cell, true));
                boxes_of(cell, |child| has_scratch(child), |child| pending.push((child, false)));
            }
        }
        garbage.retain(|&cell| take_scratch(cell) != 0);
    }
    garbage
}

unsafe fn has_scratch(cell: CellPointer) -> bool {
    // SAFETY: the caller passes a live cell that is not text.
    unsafe { (*cell).flags & SCRATCH != 0 }
}

unsafe fn take_scratch(cell: CellPointer) -> u16 {
    // SAFETY: the caller passes a live cell that is not text.
    unsafe {
        let scratch = (*cell).flags & SCRATCH;
        (*cell).flags &= !SCRATCH;
        scratch
    }
}
