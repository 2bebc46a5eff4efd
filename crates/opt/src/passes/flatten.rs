//! Makes one loop of two, where the outer does nothing before the inner starts. That is what a loop over a filter looks like once
//! it has been inlined. The passes for innermost loops then see all of it.
//!
//! **Invariant.** Every path runs the same instructions as before.
//!
//! **Why it is sound.** The outer header has no instruction. It gains the inner one's parameters, and a pass of the inner loop hands
//! it its own back unchanged.
//!
//! ```text
//! outer(sum): Jump inner(0)                loop(sum, i):
//! inner(i):   if .. { Jump inner(j) }  →       if .. { Jump latch(sum, j) }
//!             Jump outer(more)                 Jump latch(more, 0)
//! ```

use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};

use super::loops::{self, Loop};
use crate::low::LowGraph;

/// The instructions of the outer loop's own. More would cost the inner one its registers.
const MAX_AROUND: usize = 48;

/// Gives whether it has changed any.
pub fn flatten_loops(graph: &mut LowGraph) -> bool {
    let loops = loops::find(graph);
    let mut has_changed = false;
    for (index, pair) in loops.windows(2).enumerate() {
        let (outer, inner) = (&pair[0], &pair[1]);
        let has_no_other = loops.get(index + 2).is_none_or(|next| !outer.contains(next.header));
        if has_no_other && outer.contains(inner.header) && is_worthwhile(graph, outer, inner) {
            has_changed |= flatten(graph, outer, inner).is_some();
        }
    }
    has_changed
}

fn is_worthwhile(graph: &LowGraph, outer: &Loop, inner: &Loop) -> bool {
    let around = outer.blocks.iter().filter(|&&block| !inner.contains(block) && !graph[block].cold);
    let insts = || around.clone().flat_map(|&block| &graph[block].insts);
    insts().count() <= MAX_AROUND && !insts().any(|inst| inst.op.is_call())
}

fn flatten(graph: &mut LowGraph, outer: &Loop, inner: &Loop) -> Option<()> {
    let (header, before) = (outer.header, outer.before(graph)?);
    let leads_back =
        |block: &BlockId| graph[*block].end.targets().any(|to| to == header || to == inner.header);
    let repeating: Vec<_> = outer.blocks[1..].iter().copied().filter(leads_back).collect();
    let are_jumps = repeating.iter().all(|&block| matches!(graph[block].end, Terminator::Jump(..)));
    (are_jumps && graph[header].insts.is_empty() && inner.before(graph) == Some(header)).then_some(())?;

    let (own, starts) = (graph[header].params.clone(), Values::from(graph[header].end.args()));
    let moved = std::mem::take(&mut graph[inner.header].params);
    graph[header].params.extend(moved);
    graph[header].end = Terminator::Jump(inner.header, Values::new());
    // With several ways back, LLVM would take the loops apart again.
    let latch = graph.add_block();
    let carried = graph[header].params.clone().into_iter().map(|param| graph.add_param(latch, graph[param]));
    graph[latch].end = Terminator::Jump(header, carried.collect());
    for from in repeating.into_iter().chain([before]) {
        let Terminator::Jump(target, args) = &graph[from].end else { continue };
        let given =
            |start: &ValueId| own.iter().position(|param| param == start).map_or(*start, |at| args[at]);
        let args = match *target == header {
            true => args.iter().copied().chain(starts.iter().map(given)).collect(),
            false => own.iter().chain(args).copied().collect(),
        };
        graph[from].end = Terminator::Jump(if from == before { header } else { latch }, args);
    }
    Some(())
}
