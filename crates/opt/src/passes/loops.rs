//! Finds the loops of a graph whose blocks are numbered in reverse postorder.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId};

pub struct Loop {
    pub header: BlockId,
    /// In order, from the header on.
    pub blocks: Vec<BlockId>,
    /// The blocks outside that lead to the header.
    entries: Vec<BlockId>,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    /// The block that runs just before the loop, if that is the one way in and leads nowhere else.
    pub fn before<O, V>(&self, graph: &Graph<O, V>) -> Option<BlockId> {
        let [before] = self.entries[..] else { return None };
        matches!(graph[before].end, Terminator::Jump(target, _) if target == self.header).then_some(before)
    }

    pub fn definitions<O, V>(&self, graph: &Graph<O, V>) -> HashSet<ValueId> {
        self.blocks.iter().flat_map(|&block| graph[block].definitions()).collect()
    }

    /// Has a value of the loop reach the code after it only as the argument of a jump on each way out. That leaves trivial phis and
    /// blocks out of order, for the clean-up.
    pub fn pass_out<O, V: Copy>(&self, graph: &mut Graph<O, V>, value: ValueId) {
        let (predecessors, is_outside) = (graph.predecessors(), |block: &BlockId| !self.contains(*block));
        let uses = |block: &BlockId| graph[*block].uses().any(|used| used == value);
        let mut pending: Vec<_> = graph.block_ids().filter(is_outside).filter(uses).collect();
        let mut names = HashMap::default();
        while let Some(block) = pending.pop() {
            if let Entry::Vacant(name) = names.entry(block) {
                let name = *name.insert(graph.add_param(block, graph[value]));
                graph[block].map_uses(|used| if used == value { name } else { used });
                pending.extend(predecessors[block.index()].iter().copied().filter(is_outside));
            }
        }
        for from in graph.block_ids() {
            let name = names.get(&from).copied().unwrap_or(value);
            let mut block = std::mem::take(&mut graph[from]);
            let jump = matches!(block.end, Terminator::Jump(..)).then(|| std::mem::take(&mut block.end));
            // Only a jump can pass anything.
            block.map_successors(|to| {
                if !names.contains_key(&to) {
                    return to;
                }
                let between = graph.add_block();
                graph[between].cold = graph[to].cold;
                graph[between].end = Terminator::Jump(to, [name][..].into());
                between
            });
            if let Some(Terminator::Jump(to, mut args)) = jump {
                args.extend(names.contains_key(&to).then_some(name));
                block.end = Terminator::Jump(to, args);
            }
            graph[from] = block;
        }
    }

    /// Offers, in order, each instruction whose operands come from outside the loop, and moves those chosen before it.
    pub fn hoist<O, V>(
        &self,
        graph: &mut Graph<O, V>,
        mut choose: impl FnMut(&Graph<O, V>, BlockId, &Inst<O>) -> bool,
    ) {
        let Some(before) = self.before(graph) else { return };
        let mut inside = self.definitions(graph);
        for &block in &self.blocks {
            let mut insts = std::mem::take(&mut graph[block].insts);
            let hoisted = insts.extract_if(.., |inst| {
                let moves = !inst.args.iter().any(|arg| inside.contains(arg)) && choose(graph, block, inst);
                moves && inst.result.is_some_and(|result| inside.remove(&result))
            });
            let hoisted: Vec<_> = hoisted.collect();
            graph[block].insts = insts;
            graph[before].insts.extend(hoisted);
        }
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

/// Those that hold no other.
pub fn innermost<O, V>(graph: &Graph<O, V>) -> Vec<Loop> {
    let mut loops = find(graph);
    let headers: HashSet<_> = loops.iter().map(|looped| looped.header).collect();
    loops.retain(|looped| !looped.blocks[1..].iter().any(|block| headers.contains(block)));
    loops
}
