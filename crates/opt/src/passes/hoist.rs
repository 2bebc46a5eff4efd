//! Moves arithmetic on invariants out of loops, and keeps arithmetic that was outside them from sinking in. Cranelift computes a
//! value where it is first used, even inside a loop, unless an earlier effect needs it.
//!
//! **Invariant.** What is moved cannot trap, and any test of its outcome stays where it was.
//!
//! **Why it is sound.** It now runs even if the loop makes no pass, or leaves before it. So a division moves only if its divisor is
//! a positive constant, and a checked operation moves without the branch on its overflow, which still raises at the old place.
//!
//! ```text
//! loop:                                t = checked a * b
//!     t = checked a * b          →     loop:
//!     Branch overflowed                    Branch overflowed
//! ```

use foldhash::HashSet;
use nyash_mir::graph::{BlockId, Dominators, Inst, ValueId};

use super::loops::{self, Loop};
use crate::low::{IntOp, Low, LowGraph};

/// Each hoisted value wants a register.
const MAX_HOISTED: usize = 16;

pub fn hoist_arithmetic(graph: &mut LowGraph) {
    graph.spread_cold();
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].successors());
    let mut used_in_loops = HashSet::default();
    for looped in loops::find(graph).iter().rev() {
        hoist(graph, looped, &dominators);
        let inside = looped.definitions(graph);
        let warm = looped.blocks.iter().map(|&block| &graph[block]).filter(|block| !block.cold);
        used_in_loops.extend(warm.flat_map(|block| block.uses()).filter(|value| !inside.contains(value)));
    }
    keep_costly(graph, &used_in_loops);
}

/// The blocks that every ordinary pass runs.
pub fn in_every_pass(graph: &LowGraph, looped: &Loop, dominators: &Dominators) -> HashSet<BlockId> {
    let repeats = |block: &BlockId| graph[*block].end.targets().any(|target| target == looped.header);
    let ends: Vec<_> =
        looped.blocks.iter().copied().filter(|block| !graph[*block].cold && repeats(block)).collect();
    let is_passed =
        |block: &BlockId| !ends.is_empty() && ends.iter().all(|&end| dominators.dominates(*block, end));
    looped.blocks.iter().copied().filter(is_passed).collect()
}

/// Only what every ordinary pass does is moved, lest a short loop with many branches pay for them all.
fn hoist(graph: &mut LowGraph, looped: &Loop, dominators: &Dominators) {
    let (always, mut room) = (in_every_pass(graph, looped, dominators), MAX_HOISTED);
    looped.hoist(graph, |graph, block, inst| {
        let moves = room > 0 && can_run_early(graph, inst) && always.contains(&block);
        room -= usize::from(moves);
        // A `Second` is only offered once the instruction that it must follow has gone. It is still tested in the loop.
        moves || inst.op == Low::Second
    });
}

/// Whether it is arithmetic that does no harm before the tests that guard it.
pub fn can_run_early(graph: &LowGraph, inst: &Inst<Low>) -> bool {
    match inst.op {
        Low::Int(op) if op.divides() => graph[inst.args[1]].integer() > Some(0),
        Low::Int(_) | Low::Checked(_) | Low::Float(_) | Low::IntToFloat => true,
        Low::CallUnboxed { is_pure } => is_pure,
        _ => false,
    }
}

/// One quick step is no dearer to take again than its result is to fetch, so only more than that is kept.
fn keep_costly(graph: &mut LowGraph, wanted: &HashSet<ValueId>) {
    let mut may_sink = vec![false; graph.values.len()];
    for block in graph.blocks.iter_mut().filter(|block| !block.cold) {
        let mut kept = Vec::new();
        for inst in &block.insts {
            let is_slow = match inst.op {
                Low::Int(op) | Low::Checked(op) => op == IntOp::Multiply || op.divides(),
                Low::Float(_) | Low::IntToFloat | Low::FloatToInt | Low::Select => true,
                _ => continue,
            };
            let Some(result) = inst.result else { continue };
            if wanted.contains(&result) && (is_slow || inst.args.iter().any(|arg| may_sink[arg.index()])) {
                kept.push(Inst { result: None, op: Low::Keep, args: [result][..].into(), ..*inst });
            } else {
                may_sink[result.index()] = true;
            }
        }
        block.insts.extend(kept);
    }
}
