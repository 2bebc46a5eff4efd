//! What happens when a count reaches zero, or a box is finalised.
//!
//! Release is iterative. A dying cell moves its counts to the session's work list, the one to go first on top, and is
//! freed at once. Each count is given up only when it comes off the list, so one value goes completely before the next.
//! A finaliser that releases more works on top of the same list.
//!
//! Most cells have no finaliser and hold none that has. Those go by a short recursion, which is faster than the list,
//! and hands all that is left to the list as soon as it meets anything else.

use super::layout::{
    FINALISED, HAS_FINALISER, Header, ListCell, MAP, NATIVE, NativeCell, TextCell, WEAKLY_HELD,
};
use super::list::{cells_of, is_bare_list};
use super::map::contents_of;
use super::pages::owner;
use crate::{ClassId, ClassKind, Raised, Raw, Session, Tag, Value};

/// How deep that recursion goes.
const MAX_DEPTH: u32 = 24;

/// Finalises and frees a cell.
///
/// # Safety
/// The cell's count has just reached zero.
#[inline(never)]
pub unsafe extern "C" fn destroy(cell: *mut Header) {
    // SAFETY: nothing refers to the cell any more.
    unsafe {
        let session = owner(cell);
        if (*cell).class == ClassId::TEXT.0 {
            return session.free_text(cell.cast::<TextCell>());
        }
        if is_bare(cell) { session.free(cell) } else { destroy_holder(session, cell) }
    }
}

/// It stands apart so that [`destroy`] needs no frame.
#[inline(never)]
unsafe fn destroy_holder(session: &Session, cell: *mut Header) {
    // SAFETY: as in `destroy`.
    unsafe {
        let base = session.work().len();
        if !is_quiet((*cell).flags) {
            session.dismantle_flagged(cell);
        } else if session.free_quietly(cell, MAX_DEPTH) {
            return;
        } else {
            session.work()[base..].reverse();
        }
        if session.work().len() > base {
            session.work_down_to(base);
        }
    }
}

/// Whether a cell with these flags can be freed without running any code but the kernel's.
#[inline(always)]
pub(super) fn is_quiet(flags: u16) -> bool {
    flags == 0 || flags == MAP
}

/// Whether a cell that is not text has nothing to free but itself, as a pair of numbers or the leaf of a tree has.
#[inline(always)]
unsafe fn is_bare(cell: *mut Header) -> bool {
    // SAFETY: the caller passes such a cell, which without flags is a list or has slots.
    unsafe {
        (*cell).flags == 0
            && match (*cell).class == ClassId::LIST.0 {
                true => is_bare_list(cell.cast()),
                false => slots(cell).iter().all(|slot| !slot.tag.is_counted()),
            }
    }
}

#[inline(always)]
pub(super) unsafe fn slots<'a>(cell: *mut Header) -> &'a mut [Raw] {
    // SAFETY: the caller passes a cell with slots, and uses the slice before any other code runs.
    unsafe { std::slice::from_raw_parts_mut(cell.add(1).cast(), (*cell).slots as usize) }
}

impl Session {
    /// Runs the box's finaliser now, unless it has run. An error from it is raised here.
    pub(crate) fn finalise_box(&self, value: &Value) -> Result<(), Raised> {
        if !value.tag().is_counted() || value.tag() == Tag::Text {
            return Ok(());
        }
        let cell = value.raw().cell();
        // SAFETY: `value` keeps the cell alive.
        unsafe {
            if (*cell).flags & FINALISED != 0 {
                return Ok(());
            }
            let outcome = self.as_explicit_finaliser(|| self.run_finaliser(cell));
            self.abandon(value);
            outcome
        }
    }

    /// Marks a declared box dead and releases its fields, without its finaliser, as when construction has raised.
    pub(crate) fn abandon(&self, value: &Value) {
        if self.runtime().declared_box(value.class()).is_some() {
            // SAFETY: `value` keeps the cell alive.
            unsafe { self.kill(value.raw().cell()) }
        }
    }

    /// Releases the fields of a static box at the end of a run. They read as null from then on.
    pub(crate) fn release_fields(&self, value: &Value) {
        if let Some(record) = value.as_record() {
            (0..record.len()).rev().for_each(|slot| drop(record.replace(slot, Value::NULL)));
        }
    }

    /// Releases all that a live cell holds. A declared box is dead from then on.
    pub(super) unsafe fn kill(&self, cell: *mut Header) {
        // SAFETY: the caller holds a count on the cell.
        unsafe {
            let base = self.work().len();
            self.mark_dead(cell);
            self.empty(cell);
            self.work_down_to(base);
        }
    }

    /// Whether a cell is emptied after its finaliser even though that has kept it. Only a declared box is, since only it
    /// has a dead class to say so: anything else that a program can still reach holds what its type promises.
    pub(super) unsafe fn dies_with_finaliser(&self, cell: *mut Header) -> bool {
        // SAFETY: the caller passes a live cell.
        self.runtime().declared_box(ClassId(unsafe { (*cell).class })).is_some()
    }

    unsafe fn mark_dead(&self, cell: *mut Header) {
        // SAFETY: the caller passes a live cell that is not text.
        unsafe {
            (*cell).flags = (*cell).flags & !HAS_FINALISER | FINALISED;
            if self.dies_with_finaliser(cell) {
                (*cell).class = ClassId((*cell).class).dead_twin().0;
            }
        }
    }

    #[allow(clippy::mut_from_ref)]
    #[inline(always)]
    unsafe fn work(&self) -> &mut Vec<*mut Header> {
        // SAFETY: callers use the list for one operation, during which no other code runs.
        unsafe { &mut *self.heap.work.get() }
    }

    #[inline(never)]
    unsafe fn work_down_to(&self, base: usize) {
        // SAFETY: each entry of the list is a count that we own.
        unsafe {
            while self.work().len() > base {
                let cell = self.work().pop().unwrap_unchecked();
                (*cell).count -= 1;
                if (*cell).count == 0 {
                    self.dismantle(cell);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn schedule(&self, values: impl Iterator<Item = Raw>) {
        for value in values.filter(|value| value.tag.is_counted()) {
            // SAFETY: the caller gives up its counts.
            unsafe { self.work().push(value.cell()) }
        }
    }

    /// Frees a cell without a count, and schedules what it held.
    #[inline(always)]
    unsafe fn dismantle(&self, cell: *mut Header) {
        // SAFETY: nothing refers to the cell, and its class and flags say what it is.
        unsafe {
            if (*cell).class == ClassId::TEXT.0 {
                self.free_text(cell.cast());
            } else if !is_quiet((*cell).flags) {
                self.dismantle_flagged(cell);
            } else {
                self.free_plain(cell);
            }
        }
    }

    #[inline(always)]
    unsafe fn free_plain(&self, cell: *mut Header) {
        // SAFETY: as in `dismantle`.
        unsafe {
            let base = self.work().len();
            if !self.free_quietly(cell, MAX_DEPTH) {
                self.work()[base..].reverse();
            }
        }
    }

    /// Frees a list, a map or a record, and what it holds, for as long as no foreign code has to run. Gives whether that was
    /// all. If not, the rest is on the work list with the first to go at the bottom.
    #[inline(always)]
    unsafe fn free_quietly(&self, cell: *mut Header, depth: u32) -> bool {
        // SAFETY: as in `dismantle`. Nothing allocates before this returns.
        unsafe {
            if (*cell).class == ClassId::LIST.0 {
                self.free_list_quietly(cell.cast(), depth)
            } else if (*cell).flags == MAP {
                self.free_map_quietly(cell.cast(), depth)
            } else {
                self.free_record_quietly(cell, depth)
            }
        }
    }

    /// A box is made after its fields' values, so this order gives the free list back as it was.
    #[inline(never)]
    unsafe fn free_record_quietly(&self, mut cell: *mut Header, depth: u32) -> bool {
        // SAFETY: as in `free_quietly`.
        unsafe {
            loop {
                let [last, others @ ..] = slots(cell) else {
                    self.free(cell);
                    return true;
                };
                let last = *last;
                if !self.free_before(cell, || self.release_quietly(others.iter().rev().copied(), depth)) {
                    return self.postpone([last].into_iter());
                }
                // What goes last takes no call of its own if it is a record too.
                cell = last.cell();
                if !matches!(last.tag, Tag::Record | Tag::Variant) || (*cell).count > 1 || (*cell).flags != 0
                {
                    return self.release_quietly([last].into_iter(), depth);
                }
                (*cell).count = 0;
            }
        }
    }

    #[inline(never)]
    unsafe fn free_list_quietly(&self, list: *mut ListCell, depth: u32) -> bool {
        // SAFETY: as in `free_quietly`.
        unsafe {
            let is_done = self.release_quietly(cells_of(list), depth);
            self.free_items(list);
            self.free(list.cast());
            is_done
        }
    }

    #[inline(never)]
    unsafe fn free_map_quietly(&self, map: *mut NativeCell, depth: u32) -> bool {
        // SAFETY: as in `free_quietly`.
        unsafe {
            let is_done = self.release_quietly(contents_of(map), depth);
            self.free_entries(map);
            self.free(map.cast());
            is_done
        }
    }

    #[inline(always)]
    unsafe fn release_quietly(&self, mut values: impl Iterator<Item = Raw>, depth: u32) -> bool {
        // SAFETY: the caller gives up its counts.
        unsafe {
            while let Some(value) = values.find(|value| value.tag.is_counted()) {
                let cell = value.cell();
                if (*cell).count > 1 {
                    (*cell).count -= 1;
                } else if value.tag == Tag::Text {
                    (*cell).count = 0;
                    self.free_text(cell.cast());
                } else if !is_quiet((*cell).flags) || depth == 0 {
                    return self.postpone(Some(value).into_iter().chain(values));
                } else {
                    (*cell).count = 0;
                    if is_bare(cell) {
                        self.free(cell);
                    } else if !self.free_quietly(cell, depth - 1) {
                        return self.postpone(values);
                    }
                }
            }
            true
        }
    }

    #[inline(never)]
    unsafe fn postpone(&self, values: impl Iterator<Item = Raw>) -> bool {
        // SAFETY: the caller gives up its counts.
        unsafe { self.schedule(values) };
        false
    }

    #[inline(never)]
    unsafe fn dismantle_flagged(&self, cell: *mut Header) {
        // SAFETY: as in `dismantle`. While foreign code runs, the cell has a count again.
        unsafe {
            if (*cell).flags & HAS_FINALISER != 0 {
                (*cell).count = 1;
                self.run_implicit_finaliser(cell);
                if (*cell).count > 1 {
                    // The finaliser has stored `me`, so the count that we lent is released like any other.
                    self.work().push(cell);
                    if self.dies_with_finaliser(cell) {
                        self.mark_dead(cell);
                        self.empty(cell);
                    }
                    return;
                }
                (*cell).count = 0;
            }
            if (*cell).flags & WEAKLY_HELD != 0 {
                self.forget_weak_target(cell);
            }
            if (*cell).flags & NATIVE == 0 {
                return self.free_plain(cell);
            }
            let native = cell.cast::<NativeCell>();
            self.empty(cell);
            // What the state still holds is released by its own drop, so a collection must not free or trace the cell.
            (*cell).count = 1;
            (*cell).class = ClassId::TEXT.0;
            self.discharge((*native).footprint);
            NativeCell::state(native).drop_in_place();
            (*cell).count = 0;
            self.free(cell);
        }
    }

    /// Schedules what a cell holds, and leaves it valid but empty.
    unsafe fn empty(&self, cell: *mut Header) {
        // SAFETY: the cell is not text, and each count is taken out of it as it is scheduled.
        unsafe {
            if (*cell).flags & NATIVE != 0 {
                let base = self.work().len();
                (*NativeCell::state(cell.cast()))
                    .drain(&mut |value| self.schedule([value.into_raw()].into_iter()));
                self.work()[base..].reverse();
            } else if (*cell).class == ClassId::LIST.0 {
                let list = cell.cast::<ListCell>();
                self.schedule(cells_of(list).rev());
                (*list).len = 0;
            } else {
                self.schedule(slots(cell).iter_mut().map(|slot| std::mem::replace(slot, Raw::NULL)));
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn run_implicit_finaliser(&self, cell: *mut Header) {
        self.reporting_errors(
            #[inline(always)]
            // SAFETY: the caller holds a count on the cell.
            || unsafe { self.run_finaliser(cell) },
        );
    }

    #[inline(always)]
    unsafe fn run_finaliser(&self, cell: *mut Header) -> Result<(), Raised> {
        // SAFETY: the caller holds a count on the cell, which is not text.
        unsafe {
            let flags = (*cell).flags;
            (*cell).flags = flags & !HAS_FINALISER | FINALISED;
            if flags & HAS_FINALISER == 0 {
                return Ok(());
            }
            let this = Raw::of(if flags & NATIVE != 0 { Tag::Native } else { Tag::Record }, cell);
            match ClassId((*cell).class) {
                ClassId::WEAK => {
                    self.forget_weak_box(cell);
                    Ok(())
                }
                ClassId::FUTURE => self.finalise_future(this.as_value()),
                class if let ClassKind::Declared(declared) = &self.runtime().class(class).kind => {
                    declared.on_fini(self, this.as_value())
                }
                class => match self.runtime().class(class).behaviour.lifecycle() {
                    Some(lifecycle) => lifecycle.on_fini(self, this.as_value()),
                    None => Ok(()),
                },
            }
        }
    }
}
