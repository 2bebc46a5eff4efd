//! Orders the blocks so that a branch falls through to the side that stays in its loop.
//!
//! **Invariant.** The warm blocks of a loop lie together, and the order is still a reverse postorder.
//!
//! **Why it is sound.** It changes no path: it only numbers blocks, and puts empty ones on edges.
//!
//! ```text
//! header, exit, body    →    header, body, exit
//! ```

use nyash_mir::graph::{Terminator, Values, reverse_postorder};

use super::loops;
use crate::low::LowGraph;

pub fn lay_out(graph: &mut LowGraph) {
    let mut depths = vec![0; graph.blocks.len()];
    loops::find(graph).iter().flat_map(|looped| &looped.blocks).for_each(|block| depths[block.index()] += 1);
    // A way out gets a block of its own, so that any moves for it lie outside the loop.
    for id in graph.block_ids() {
        let (depth, mut end) = (depths[id.index()], graph[id].end.clone());
        let Terminator::Branch(_, then, otherwise) = &mut end else { continue };
        for target in [then, otherwise] {
            if depths[target.index()] < depth && !graph[*target].cold {
                let exit = graph.add_block();
                depths.push(depths[target.index()]);
                graph[exit].end = Terminator::Jump(std::mem::replace(target, exit), Values::new());
            }
        }
        graph[id].end = end;
    }
    let order = reverse_postorder(graph.blocks.len(), |block| {
        let mut targets: smallvec::SmallVec<[_; 2]> = graph[block].end.targets().rev().collect();
        targets.sort_by_key(|&target| (!graph[target].cold, depths[target.index()]));
        targets.into_iter()
    });
    graph.reorder(&order);
}
