//! Describes a heap to an engine that has not seen it being made, as crossings that would have made it.
//!
//! A declared box, a variant or a closure is described slot by slot. A provider's box does not record where it was made, so all
//! arrays are described as one, and whatever another box holds is exposed.
//!
//! **Invariant.** Unless arrays are exposed, each that exists is reached only through the slots and globals that have been described.

use foldhash::HashSet;
use nyash_model::GlobalId;

use super::cycles::for_each_value;
use super::layout::{FIRST_CAPTURE, Header, WEAKLY_HELD};
use super::pages::cells;
use super::release::slots;
use crate::{Action, ClassId, ClassKind, Crossing, Raw, Session, Sort, Tag, Value};

/// A census of this much takes some tens of milliseconds.
const MAX_FOOTPRINT: usize = 64 << 20;

impl Session {
    /// Whether the heap is small enough for [`Self::announce_heap`].
    pub fn affords_census(&self) -> bool {
        self.heap.footprint() <= MAX_FOOTPRINT
    }

    /// Announces all that the globals and the heap hold.
    pub fn announce_heap(&self) {
        if !self.crossings.is_wanted.get() {
            return;
        }
        let (mut facts, mut last) = (HashSet::default(), std::ptr::null_mut());
        for id in (0..self.globals.len() as u32).map(GlobalId) {
            let value = self.global(id);
            if !value.is_null() {
                facts.insert((Action::SetGlobal(id), sort_of(&value), sort_of(&value)));
            }
        }
        // What holds a handle, and the methods of a library parent, reach an array as foreign code.
        let has_parents = self.program().boxes.iter().any(|declared| !declared.library_parents.is_empty());
        if has_parents || self.handles().live() > 0 {
            facts.insert((Action::Expose, Sort::EarlierList, Sort::EarlierList));
        }
        for &page in self.heap.pages.borrow().iter() {
            // SAFETY: listed pages are alive, so is each cell with a count, and no code runs that could change one.
            unsafe {
                for cell in cells(page).filter(|&cell| (*cell).count != 0 && (*cell).class != ClassId::TEXT.0)
                {
                    let class = ClassId((*cell).class);
                    // Neighbours are mostly alike.
                    if self.runtime().declared_box(class).is_some()
                        && is_like(cell, std::mem::replace(&mut last, cell))
                    {
                        continue;
                    }
                    let tag = match class {
                        ClassId::FUNCTION => Tag::Function,
                        ClassId::LIST => Tag::List,
                        _ => Tag::Record,
                    };
                    let this = Raw::of(tag, cell);
                    let sort = sort_of(this.as_value());
                    if (*cell).flags & WEAKLY_HELD != 0 {
                        facts.insert((Action::Expose, sort, sort));
                    }
                    if let Some(list) = this.as_value().as_list() {
                        let mut previous = None;
                        let held = list.iter().map(|element| sort_of(&element));
                        for held in held.filter(|&held| previous.replace(held) != Some(held)) {
                            facts.insert((Action::Holds(0), sort, held));
                        }
                        continue;
                    }
                    let first_slot = match self.runtime().class(class).kind {
                        _ if class == ClassId::FUNCTION => Some(FIRST_CAPTURE),
                        ClassKind::Declared(_) | ClassKind::Variant(_) => Some(0),
                        ClassKind::Provided(_) | ClassKind::Dead(_) => None,
                    };
                    if let Some(first) = first_slot {
                        // One without slots is still there to be finalised or displayed.
                        facts.insert((Action::Exists, sort, sort));
                        for (slot, value) in (0..).zip(slots(cell).iter()).skip(first as usize) {
                            facts.insert((Action::Holds(slot), sort, sort_of(value.as_value())));
                        }
                    } else {
                        facts.insert((Action::Expose, sort, sort));
                        for_each_value(cell, |value| {
                            if value.tag > Tag::Text {
                                let held = sort_of(value.as_value());
                                facts.insert((Action::Expose, held, held));
                            }
                        });
                    }
                }
            }
        }
        for (action, subject, held) in facts {
            let operands = if let Action::Holds(_) = action { &[subject, held][..] } else { &[subject] };
            self.admit_crossing(Crossing { action, operands: operands.into() });
        }
    }
}

fn sort_of(value: &Value) -> Sort {
    match Sort::of(value) {
        Sort::Class(ClassId::LIST) => Sort::EarlierList,
        sort => sort,
    }
}

/// Whether a live declared box has all to say that another has, if there is another.
unsafe fn is_like(cell: *mut Header, other: *mut Header) -> bool {
    // SAFETY: by the caller's promise.
    unsafe {
        let sorts = |cell| slots(cell).iter().map(|value| Sort::of(value.as_value()));
        !other.is_null()
            && ((*cell).class, (*cell).flags) == ((*other).class, (*other).flags)
            && sorts(cell).eq(sorts(other))
    }
}
