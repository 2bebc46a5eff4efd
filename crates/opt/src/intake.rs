//! Bounds what one unit takes in. In a large program, nearly everything is warm and can be reached from whatever gets hot first.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashSet;
use nyash_mir::MirModule;
use nyash_model::FunctionId;

use crate::Heat;

pub struct Intake {
    mir: Arc<MirModule>,
    /// Those that have been let in, or that cost nothing since they have been compiled.
    admitted: RefCell<HashSet<FunctionId>>,
    /// In instructions of MIR.
    room: Cell<usize>,
}

impl Intake {
    pub fn new(mir: Arc<MirModule>, compiled: HashSet<FunctionId>, room: usize) -> Self {
        Self { mir, admitted: compiled.into(), room: room.into() }
    }

    /// A warm callee's own heat while there is room for it. Any other is called through the VM, and gets hot by itself.
    pub fn admit(&self, callee: FunctionId, heat: Heat) -> Heat {
        let mut admitted = self.admitted.borrow_mut();
        if !matches!(heat, Heat::Warm(_)) || admitted.contains(&callee) {
            return heat;
        }
        let Some(room) = self.room.get().checked_sub(self.mir.function(callee).graph.size()) else {
            return Heat::Cold;
        };
        self.room.set(room);
        admitted.insert(callee);
        heat
    }
}
