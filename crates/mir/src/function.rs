//! A function in MIR.

use std::ops::Range;

use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Symbol};

use crate::Op;
use crate::graph::{BlockId, Graph};
use crate::verify::{self, Ownership};

/// A slot of the function's frame. Values that are alive at once have different homes, and all the versions of one
/// variable have the same, so the VM needs no register allocator and compiled code knows where to find a loop's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Slot(u32),
    Constant(Constant),
}

#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    pub ownership: Ownership,
    pub home: Home,
    /// The variable that it is a version of.
    pub name: Option<Symbol>,
}

#[derive(Clone, Debug)]
pub struct MirLoop {
    /// The loop's blocks. The first is its header, whose parameters are the carriers and which starts with a safepoint.
    /// What they define leaves them only as an argument of a jump, and none of them returns.
    pub blocks: Range<u32>,
}

impl MirLoop {
    pub fn header(&self) -> BlockId {
        BlockId(self.blocks.start)
    }
}

#[derive(Clone, Debug)]
pub struct MirFunction {
    pub id: FunctionId,
    /// The inputs are its first values, and have the first homes.
    pub graph: Graph<Op, ValueInfo>,
    /// In the order of their headers.
    pub loops: Vec<MirLoop>,
    pub homes: u32,
}

impl MirFunction {
    pub fn verify(&self) -> Result<(), String> {
        for inst in self.graph.insts() {
            if inst.error.is_some() != inst.op.can_raise()
                || inst.result.is_some() != inst.op.result().is_some()
            {
                return Err(format!("{inst:?} has the wrong result or error edge for its operation"));
            }
        }
        verify::verify(&self.graph, |info| info.ownership)
    }

    /// The number of the loop that starts at a block.
    pub fn loop_at(&self, header: BlockId) -> Option<usize> {
        self.loops.binary_search_by_key(&header, MirLoop::header).ok()
    }
}
