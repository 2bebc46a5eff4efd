//! Turns a branch whose sides only choose between integers into selects, which cost the same however the data falls.
//!
//! **Invariant.** What now runs on both outcomes is a few quick steps that cannot trap, and each parameter gets the value that
//! its own side would have passed.
//!
//! **Why it is sound.** Each side is entered only from the branch, has no effect, and leads to the same block. What the other side
//! computes, be it from operands that its test would have kept away, reaches only a select that passes it over.
//!
//! ```text
//! Branch a < best
//!     Jump next(a)        →    Jump next(Select a < best, a, best)
//!     Jump next(best)
//! ```

use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};

use crate::low::{IntOp, Low, LowGraph, LowValue, Machine};

/// The steps and selects that may take the place of a branch.
const MAX_STEPS: usize = 4;

pub fn use_selects(graph: &mut LowGraph) -> bool {
    let mut has_changed = false;
    graph.spread_cold();
    let predecessors = graph.predecessors();
    for id in graph.block_ids() {
        if let Terminator::Branch(_, then, otherwise) = graph[id].end
            && [then, otherwise]
                .iter()
                .all(|side| predecessors[side.index()].len() == 1 && !graph[*side].cold)
        {
            has_changed |= convert(graph, id, [then, otherwise]).is_some();
        }
    }
    super::cleanup::renumber(graph);
    has_changed
}

fn convert(graph: &mut LowGraph, id: BlockId, sides: [BlockId; 2]) -> Option<()> {
    let [Terminator::Jump(target, yes), Terminator::Jump(other, no)] =
        sides.map(|side| graph[side].end.clone())
    else {
        return None;
    };
    let is_same = |graph: &LowGraph, a: ValueId, b: ValueId| {
        a == b || graph[a].constant.is_some() && graph[a].constant == graph[b].constant
    };
    let chosen: Values =
        yes.iter().zip(&no).filter(|&(&a, &b)| !is_same(graph, a, b)).map(|(&a, _)| a).collect();
    let steps = sides.iter().flat_map(|&side| &graph[side].insts);
    // A select of floats is a branch on some machines.
    let is_worthwhile = target == other
        && steps.clone().count() + chosen.len() <= MAX_STEPS
        && steps.clone().all(is_quick)
        && chosen.iter().all(|&value| graph[value].machine == Machine::I64);
    if !is_worthwhile {
        return None;
    }
    let steps: Vec<_> = steps.cloned().collect();
    graph[id].insts.extend(steps);
    let condition = graph[id].end.args()[0];
    let mut args = Values::new();
    for (a, b) in yes.into_iter().zip(no) {
        let result =
            if is_same(graph, a, b) { a } else { graph.add_value(LowValue { constant: None, ..graph[a] }) };
        if result != a {
            let operands = [condition, a, b][..].into();
            graph[id].insts.push(Inst {
                result: Some(result),
                op: Low::Select,
                args: operands,
                error: None,
                span: Default::default(),
            });
        }
        args.push(result);
    }
    graph[id].end = Terminator::Jump(target, args);
    for side in sides {
        graph[side] = Default::default();
    }
    Some(())
}

fn is_quick(inst: &Inst<Low>) -> bool {
    matches!(inst.op, Low::Int(op) if !op.divides() && op != IntOp::Multiply)
}
