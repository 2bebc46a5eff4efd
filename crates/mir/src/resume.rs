//! Takes a function over from compiled code in the middle of a block, and runs it to the start of the next. There every live
//! value is in its home, which is all that the VM needs.

use std::ops::ControlFlow::{self, Break, Continue};

use nyash_kernel::{Outcome, Raised, Raw, Session, unchecked};
use smallvec::SmallVec;

use crate::graph::{BlockId, Terminator, ValueId};
use crate::{Home, MirFunction, Op, perform};

/// The place just before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub block: BlockId,
    pub index: u32,
    /// The outcome of the instruction before it is still under way, as an error or a detour. At the start of a function, it is
    /// that of the entry's safepoint.
    pub awaits: bool,
}

impl Position {
    #[inline]
    pub fn start_of(block: BlockId) -> Self {
        Self { block, index: 0, awaits: false }
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.block.0) | u64::from(self.index) << 33 | u64::from(self.awaits) << 32
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { block: BlockId(bits as u32), index: (bits >> 33) as u32, awaits: bits >> 32 & 1 != 0 }
    }
}

/// Gives the next block, or the function's outcome.
///
/// # Safety
/// The running program is at that position of the function, and each value that is live there is in its place in `homes`.
#[cold]
pub unsafe fn finish_block(
    session: &Session,
    function: &MirFunction,
    position: Position,
    homes: *mut Raw,
) -> ControlFlow<Outcome, BlockId> {
    let graph = &function.graph;
    let read = |value: &ValueId| match graph[*value].home {
        // SAFETY: by the contract.
        Home::Slot(slot) => unsafe { *homes.add(slot as usize) },
        Home::Constant(constant) => session.constant(constant).raw(),
    };
    let write = |value: Option<ValueId>, raw: Raw| {
        if let Some(Home::Slot(slot)) = value.map(|value| graph[value].home) {
            // SAFETY: it is one of the function's homes.
            unsafe { *homes.add(slot as usize) = raw };
        }
    };
    let (done, rest) = graph[position.block].insts.split_at(position.index as usize);
    if position.awaits {
        match unchecked::end_detour(session) {
            Ok(result) => write(done.last().and_then(|inst| inst.result), result.into_raw()),
            Err(Raised) => {
                return done.last().and_then(|inst| inst.error).map_or(Break(Err(Raised)), Continue);
            }
        }
    }
    // A constant is its own home.
    for inst in rest.iter().filter(|inst| !matches!(inst.op, Op::Const(_))) {
        let args: SmallVec<[Raw; 8]> = inst.args.iter().map(read).collect();
        // SAFETY: it is the next instruction, and verified MIR owns the operands that it takes.
        match unsafe { perform(session, &inst.op, &args) } {
            Ok(result) => write(inst.result, result.into_raw()),
            Err(Raised) => {
                _ = session.locate(inst.span);
                return Continue(inst.error.expect("an operation that can raise has an error edge"));
            }
        }
    }
    match &graph[position.block].end {
        Terminator::Jump(target, args) => {
            let values: SmallVec<[Raw; 8]> = args.iter().map(read).collect();
            graph[*target].params.iter().zip(values).for_each(|(&param, value)| write(Some(param), value));
            Continue(*target)
        }
        Terminator::Branch(condition, then, otherwise) => {
            Continue(if read(condition).bits != 0 { *then } else { *otherwise })
        }
        // SAFETY: a function owns its result.
        Terminator::Return(values) => Break(Ok(unsafe { read(&values[0]).into_value() })),
        Terminator::Raise | Terminator::Unreachable => Break(Err(Raised)),
    }
}
