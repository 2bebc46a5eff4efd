//! Which values are still to be used at a place in a graph.

use crate::graph::{BlockId, Graph, ValueId};

pub struct Liveness {
    /// By block, without its own parameters.
    on_entry: Vec<Vec<ValueId>>,
}

impl Liveness {
    /// It walks back from each use to the definition, so it takes time in proportion to [`Self::size`].
    pub fn new<O, V>(graph: &Graph<O, V>) -> Self {
        let mut defined_in = vec![BlockId::ENTRY; graph.values.len()];
        let mut users = vec![Vec::new(); graph.values.len()];
        for block in graph.block_ids() {
            graph[block].definitions().for_each(|value| defined_in[value.index()] = block);
            graph[block].uses().for_each(|value| users[value.index()].push(block));
        }
        let predecessors = graph.predecessors();
        let mut on_entry = vec![Vec::new(); graph.blocks.len()];
        for (value, mut pending) in (0..).map(ValueId).zip(users) {
            while let Some(block) = pending.pop() {
                if block != defined_in[value.index()] && on_entry[block.index()].last() != Some(&value) {
                    on_entry[block.index()].push(value);
                    pending.extend(&predecessors[block.index()]);
                }
            }
        }
        Self { on_entry }
    }

    pub fn size(&self) -> usize {
        self.on_entry.iter().map(Vec::len).sum()
    }

    /// Those that are live just before an instruction, or past the last, before the terminator. They are in order.
    pub fn before<O, V>(&self, graph: &Graph<O, V>, block: BlockId, index: usize) -> Vec<ValueId> {
        let (rest, end) = (&graph[block].insts[index..], &graph[block].end);
        let successors = end.targets().chain(rest.iter().filter_map(|inst| inst.error));
        let mut live: Vec<_> = successors.flat_map(|next| &self.on_entry[next.index()]).copied().collect();
        live.extend(rest.iter().flat_map(|inst| &inst.args).chain(end.args()));
        live.sort_unstable();
        live.dedup();
        let mut defined: Vec<_> = rest.iter().filter_map(|inst| inst.result).collect();
        defined.sort_unstable();
        live.retain(|value| defined.binary_search(value).is_err());
        live
    }
}
