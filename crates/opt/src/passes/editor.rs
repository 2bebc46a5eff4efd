//! Keeps the low IR in SSA form while a pass copies code: where a value now has several definitions, its uses get
//! whichever reaches them, through new phis where paths meet.

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};
use smallvec::SmallVec;

use crate::low::{Comparison, Low, LowGraph};

/// The blocks that may be visited to place phis, for each one that the function has.
const EFFORT: usize = 32;

pub struct Editor<'a> {
    pub graph: &'a mut LowGraph,
    pub predecessors: Vec<SmallVec<[BlockId; 4]>>,
    /// The blocks that may use each value.
    pub users: HashMap<ValueId, SmallVec<[BlockId; 4]>>,
    effort: usize,
}

/// What each copied block, and each value that it defines, has become.
pub struct Copies {
    pub blocks: HashMap<BlockId, BlockId>,
    pub values: HashMap<ValueId, ValueId>,
}

/// Copies blocks with the edges among them. Once something leads to the copies, [`Editor::merge`] must follow.
pub fn copy_blocks(graph: &mut LowGraph, originals: &[BlockId]) -> Copies {
    let blocks: HashMap<_, _> = originals.iter().map(|&block| (block, graph.add_block())).collect();
    let defined: Vec<_> = originals.iter().flat_map(|&block| graph[block].definitions()).collect();
    let values: HashMap<_, _> = defined.iter().map(|&value| (value, graph.add_value(graph[value]))).collect();
    for &original in originals {
        let mut block = graph[original].clone();
        let results = block.insts.iter_mut().filter_map(|inst| inst.result.as_mut());
        block.params.iter_mut().chain(results).for_each(|value| *value = values[value]);
        block.map_uses(|value| values.get(&value).copied().unwrap_or(value));
        block.map_successors(|target| blocks.get(&target).copied().unwrap_or(target));
        graph[blocks[&original]] = block;
    }
    Copies { blocks, values }
}

impl<'a> Editor<'a> {
    pub fn new(graph: &'a mut LowGraph) -> Self {
        let effort = EFFORT * graph.blocks.len();
        let predecessors = graph.predecessors();
        let users = HashMap::with_capacity_and_hasher(graph.values.len() / 2, Default::default());
        let mut editor = Self { graph, predecessors, users, effort };
        editor.graph.block_ids().for_each(|block| editor.note_uses(block));
        editor
    }

    /// A pass begins no more changes after this, so one that keeps to one editor is linear.
    pub fn is_tired(&self) -> bool {
        self.effort == 0
    }

    pub fn note_uses(&mut self, block: BlockId) {
        for value in self.graph[block].uses().filter(|&value| self.graph[value].constant.is_none()) {
            self.users.entry(value).or_default().push(block);
        }
    }

    /// If a block ends by comparing a value with a number: the value, the comparison, and the number's own value.
    pub fn final_test(&self, id: BlockId) -> Option<(ValueId, Comparison, ValueId)> {
        let Terminator::Branch(condition, ..) = self.graph[id].end else { return None };
        let test = self.graph[id].insts.last().filter(|test| test.result == Some(condition))?;
        let Low::Compare(comparison) = test.op else { return None };
        self.graph[test.args[1]].integer().map(|_| (test.args[0], comparison, test.args[1]))
    }

    /// Puts an empty block on an edge of a branch. It ends in a jump, which can be given arguments.
    pub fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        let middle = self.graph.add_block();
        self.graph[middle].cold = self.graph[from].cold || self.graph[to].cold;
        self.graph[middle].end = Terminator::Jump(to, Values::new());
        let mut is_first = true;
        self.graph[from].map_successors(|target| {
            if target == to && std::mem::take(&mut is_first) { middle } else { target }
        });
        self.predecessors.push([from][..].into());
        if let Some(known) = self.predecessors[to.index()].iter_mut().find(|known| **known == from) {
            *known = middle;
        }
        middle
    }

    /// Gives the code after copied blocks the original values or their copies, whichever reach it.
    pub fn merge(&mut self, copies: &Copies) {
        let mut values: Vec<_> = copies.values.iter().map(|(&value, &copy)| (value, copy)).collect();
        values.sort_unstable();
        for (value, copy) in values {
            let users = self.users.remove(&value).unwrap_or_default();
            let (inside, after): (SmallVec<_>, SmallVec<[_; 4]>) =
                users.into_iter().partition(|user| copies.blocks.contains_key(user));
            self.users.insert(value, inside);
            if !after.is_empty() {
                let reaching = copies.blocks.iter().flat_map(|(&old, &new)| [(old, value), (new, copy)]);
                self.rename(value, after.into_iter(), reaching.collect());
            }
        }
    }

    /// The same, where the copies also lead into the middle of the originals, so that uses there may be reached by either.
    pub fn merge_entered(&mut self, copies: &Copies) {
        let mut originals: Vec<_> = copies.blocks.keys().copied().collect();
        originals.sort_unstable();
        for block in originals {
            let defined: Vec<_> =
                self.graph[block].definitions().filter(|value| copies.values.contains_key(value)).collect();
            for value in defined {
                let users = self.users.remove(&value).unwrap_or_default();
                if users.iter().any(|&user| user != block) {
                    let copied = copies.blocks.values().map(|&copy| (copy, copies.values[&value]));
                    let reaching = copied.chain([(block, value)]).collect();
                    self.rename(value, users.into_iter().filter(|&user| user != block), reaching);
                }
            }
        }
    }

    /// Replaces the uses of a value by whichever of its copies reaches each. `reaching` starts with those, by block.
    pub fn rename(
        &mut self,
        value: ValueId,
        users: impl Iterator<Item = BlockId>,
        mut reaching: HashMap<BlockId, ValueId>,
    ) {
        let mut unfilled = Vec::new();
        for user in users {
            let copy = self.reaching(value, user, &mut reaching, &mut unfilled);
            self.graph[user].map_uses(|used| if used == value { copy } else { used });
            self.users.entry(copy).or_default().push(user);
        }
        while let Some(join) = unfilled.pop() {
            for mut from in self.predecessors[join.index()].clone() {
                if let Terminator::Branch(..) = self.graph[from].end {
                    from = self.split_edge(from, join);
                }
                let copy = self.reaching(value, from, &mut reaching, &mut unfilled);
                if let Terminator::Jump(_, args) = &mut self.graph[from].end {
                    args.push(copy);
                }
                self.users.entry(copy).or_default().push(from);
            }
        }
    }

    fn reaching(
        &mut self,
        value: ValueId,
        start: BlockId,
        reaching: &mut HashMap<BlockId, ValueId>,
        unfilled: &mut Vec<BlockId>,
    ) -> ValueId {
        let mut block = start;
        let copy = loop {
            self.effort = self.effort.saturating_sub(1);
            match (reaching.get(&block), &self.predecessors[block.index()][..]) {
                (Some(&copy), _) => break copy,
                (None, &[only]) => block = only,
                _ => {
                    unfilled.push(block);
                    break self.graph.add_param(block, self.graph[value]);
                }
            }
        };
        reaching.extend([(block, copy), (start, copy)]);
        copy
    }
}
