//! Finds the loops of a graph whose blocks are numbered in reverse postorder.

use nyash_mir::graph::{BlockId, Graph};

pub struct Loop {
    pub header: BlockId,
    /// In order, from the header on.
    pub blocks: Vec<BlockId>,
    /// The blocks outside that lead to the header.
    pub entries: Vec<BlockId>,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

/// Outer loops come first.
pub fn find<O, V>(graph: &Graph<O, V>) -> Vec<Loop> {
    let predecessors = graph.predecessors();
    let mut last_seen_for = vec![None; graph.blocks.len()];
    let loops = graph.block_ids().filter_map(|header| {
        let (mut pending, entries): (Vec<BlockId>, _) =
            predecessors[header.index()].iter().partition(|&&from| from >= header);
        let mut blocks = vec![pending.first().map(|_| header)?];
        last_seen_for[header.index()] = Some(header);
        while let Some(block) = pending.pop() {
            if last_seen_for[block.index()].replace(header) != Some(header) {
                blocks.push(block);
                pending.extend(&predecessors[block.index()]);
            }
        }
        blocks.sort_unstable();
        Some(Loop { header, blocks, entries })
    });
    loops.collect()
}
