//! Moves arithmetic on invariants out of loops, and keeps costly arithmetic that was outside them from sinking in.
//!
//! Cranelift computes a value where it is first used. It means to stop short of a loop, but forgets which loop it is in
//! once it has seen a way out, and each of our checks is one.

use foldhash::HashSet;
use nyash_mir::graph::{Inst, Terminator, ValueId};

use super::loops::{self, Loop};
use crate::low::{IntOp, Low, LowGraph};

pub fn hoist_arithmetic(graph: &mut LowGraph) {
    graph.spread_cold();
    let mut used_in_loops = HashSet::default();
    for looped in loops::find(graph).iter().rev() {
        let mut inside = looped.blocks.iter().flat_map(|&block| graph[block].definitions()).collect();
        hoist(graph, looped, &mut inside);
        let warm = looped.blocks.iter().map(|&block| &graph[block]).filter(|block| !block.cold);
        used_in_loops.extend(warm.flat_map(|block| block.uses()).filter(|value| !inside.contains(value)));
    }
    keep_costly(graph, &used_in_loops);
}

fn hoist(graph: &mut LowGraph, looped: &Loop, inside: &mut HashSet<ValueId>) {
    let [before] = looped.entries[..] else { return };
    if !matches!(graph[before].end, Terminator::Jump(..)) {
        return;
    }
    for &block in &looped.blocks {
        let (mut insts, is_warm) = (std::mem::take(&mut graph[block].insts), !graph[block].cold);
        let hoisted = insts.extract_if(.., |inst| {
            let moves =
                is_warm && can_run_early(graph, inst) && !inst.args.iter().any(|arg| inside.contains(arg));
            moves && inst.result.is_some_and(|result| inside.remove(&result))
        });
        let hoisted: Vec<_> = hoisted.collect();
        graph[block].insts = insts;
        graph[before].insts.extend(hoisted);
    }
}

/// Whether it is arithmetic that does no harm before the tests that guard it.
fn can_run_early(graph: &LowGraph, inst: &Inst<Low>) -> bool {
    match inst.op {
        Low::Int(op) if op.divides() => graph[inst.args[1]].integer() > Some(0),
        // The overflow is still tested where it was.
        Low::Int(_) | Low::Checked(_) | Low::Second | Low::Float(_) | Low::IntToFloat => true,
        _ => false,
    }
}

/// A sum is no dearer to compute again than to fetch, unless it is of something costly that is not kept.
fn keep_costly(graph: &mut LowGraph, wanted: &HashSet<ValueId>) {
    let mut is_costly = vec![false; graph.values.len()];
    for block in graph.blocks.iter_mut().filter(|block| !block.cold) {
        let mut kept = Vec::new();
        for inst in &block.insts {
            let Some(result) = inst.result else { continue };
            let costs = match inst.op {
                Low::Int(op) | Low::Checked(op) if op != IntOp::Multiply && !op.divides() => {
                    inst.args.iter().any(|arg| is_costly[arg.index()])
                }
                Low::Int(_)
                | Low::Checked(_)
                | Low::Float(_)
                | Low::IntToFloat
                | Low::FloatToInt
                | Low::Select => true,
                _ => false,
            };
            if costs && wanted.contains(&result) {
                kept.push(Inst { result: None, op: Low::Keep, args: [result][..].into(), ..*inst });
            } else {
                is_costly[result.index()] = costs;
            }
        }
        block.insts.extend(kept);
    }
}
