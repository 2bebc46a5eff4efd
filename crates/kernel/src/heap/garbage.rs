//! Shows the garbage that a collection has found, as a plain graph, before any of it is finalised.
//!
//! A collection may cover only some pages. So the graph also has the boxes elsewhere that nothing but the garbage holds, and what
//! it shows does not depend on where a box happens to lie.

use foldhash::HashMap;
use nyash_model::FunctionId;

use super::cycles::for_each_value;
use super::layout::{HAS_FINALISER, Header};
use super::release::slots;
use crate::{ClassId, Session, Tag};

pub(crate) type GarbageWatcher = dyn Fn(&Session, &[*mut Header]);

pub struct Garbage {
    pub class: ClassId,
    /// That of a closure.
    pub function: Option<FunctionId>,
    /// It has a `fini` still to run, be it its provider's. What the kernel does for a future or a weak reference is none.
    pub awaits_fini: bool,
    /// The garbage that it holds: where among its own values, which for a record is the slot, and where in the graph.
    pub holds: Vec<(u32, usize)>,
}

impl Session {
    /// `watcher` is given each collection's garbage, if any of that awaits a `fini`. A session keeps its first.
    pub fn watch_garbage(&self, watcher: impl Fn(&Session, &[Garbage]) + 'static) {
        _ = self.garbage_watcher.set(Box::new(move |session, found| {
            // SAFETY: the collector gives live cells that are not text, with their counts whole.
            if let Some(graph) = unsafe { Self::graph_of(found) } {
                watcher(session, &graph);
            }
        }));
    }

    unsafe fn graph_of(found: &[*mut Header]) -> Option<Vec<Garbage>> {
        let mut cells = found.to_vec();
        let mut positions: HashMap<_, _> = found.iter().copied().zip(0..).collect();
        // SAFETY: what a live cell holds is alive, and no code runs that could change one.
        unsafe {
            let (mut from_garbage, mut next) = (HashMap::default(), 0);
            while let Some(&cell) = cells.get(next) {
                next += 1;
                for_each_value(cell, |value| {
                    if value.tag > Tag::Text && !positions.contains_key(&value.cell()) {
                        let references = from_garbage.entry(value.cell()).or_insert(0);
                        *references += 1;
                        if *references == (*value.cell()).count {
                            positions.insert(value.cell(), cells.len());
                            cells.push(value.cell());
                        }
                    }
                });
            }
            let awaits_fini = |cell: *mut Header| {
                (*cell).flags & HAS_FINALISER != 0 && !ClassId((*cell).class).is_builtin()
            };
            let describe = |&cell: &*mut Header| {
                let (class, mut holds, mut place) = (ClassId((*cell).class), Vec::new(), 0);
                for_each_value(cell, |value| {
                    if value.tag > Tag::Text {
                        holds.extend(positions.get(&value.cell()).map(|&position| (place, position)));
                    }
                    place += 1;
                });
                let function = (class == ClassId::FUNCTION).then(|| FunctionId(slots(cell)[0].bits as u32));
                Garbage { class, function, awaits_fini: awaits_fini(cell), holds }
            };
            cells.iter().any(|&cell| awaits_fini(cell)).then(|| cells.iter().map(describe).collect())
        }
    }
}
