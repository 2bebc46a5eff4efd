//! Jump threading in the low IR. Where a short block compares one of its parameters with a constant, a jump that passes a
//! constant for it gets its own copy of the block and goes straight to the outcome. So the null of a `get` outside an array
//! costs only the bounds test, and an inlined function that returns a bool costs no second branch.
//!
//! What the block defined is then handed to each side as parameters, and later uses get phis wherever the sides meet.

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};
use smallvec::SmallVec;

use crate::low::{Comparison, Low, LowGraph};

/// The instructions that are copied for one jump.
const MAX_COPIED: usize = 6;
/// The blocks that may be visited to place phis, for each one that the function has.
const EFFORT: usize = 32;

struct Threader<'a> {
    graph: &'a mut LowGraph,
    predecessors: Vec<SmallVec<[BlockId; 4]>>,
    /// The blocks that may use each value.
    users: HashMap<ValueId, Vec<BlockId>>,
    effort: usize,
}

pub fn thread_jumps(graph: &mut LowGraph) {
    let predecessors = graph.predecessors();
    let is_join = |id: &BlockId| predecessors[id.index()].iter().all(|from| from < id);
    let joins: Vec<_> = graph.block_ids().skip(1).filter(is_join).collect();
    let mut threader =
        Threader { effort: EFFORT * graph.blocks.len(), graph, predecessors, users: HashMap::default() };
    threader.graph.block_ids().for_each(|block| threader.note_uses(block));
    for join in joins {
        if threader.effort > 0 {
            threader.thread(join);
        }
    }
}

impl Threader<'_> {
    fn note_uses(&mut self, block: BlockId) {
        for value in self.graph[block].uses().filter(|&value| self.graph[value].constant.is_none()) {
            self.users.entry(value).or_default().push(block);
        }
    }

    fn thread(&mut self, id: BlockId) -> Option<()> {
        let block = &self.graph[id];
        let Terminator::Branch(condition, then, otherwise) = block.end else { return None };
        let test = block.insts.last().filter(|test| test.result == Some(condition))?;
        let (Low::Compare(comparison), true) =
            (test.op, then != otherwise && block.insts.len() <= MAX_COPIED)
        else {
            return None;
        };
        let (tested, constant) = (test.args[0], test.args[1]);
        let (position, number) =
            (block.params.iter().position(|&param| param == tested)?, self.graph[constant].integer()?);
        let outcome = |from: BlockId| {
            Some(comparison.holds(self.graph[self.graph[from].end.args()[position]].integer()?, number))
        };
        let threaded: Vec<_> =
            self.predecessors[id.index()].iter().filter_map(|&from| Some((from, outcome(from)?))).collect();
        threaded.first()?;

        let is_used_later =
            |value: &ValueId| self.users.get(value).is_some_and(|users| users.iter().any(|&user| user != id));
        let handed: Values = block.definitions().filter(is_used_later).collect();
        let later: Vec<_> = handed.iter().map(|value| self.users.remove(value).unwrap_or_default()).collect();
        let sides = [then, otherwise].map(|side| self.open_side(id, side, &handed));
        for (index, (&value, users)) in handed.iter().zip(later).enumerate() {
            let mut copies = sides.map(|side| (side, self.graph[side].params[index]));
            if value == tested && comparison == Comparison::Equal {
                copies[0].1 = constant;
            }
            self.rename(value, users.into_iter().filter(|&user| user != id), copies.into_iter().collect());
        }
        for (from, holds) in threaded {
            self.copy_into(from, id, sides[usize::from(!holds)], &handed);
        }
        Some(())
    }

    /// Puts an empty block on an edge of a branch. It ends in a jump, which can be given arguments.
    fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        let middle = self.graph.add_block();
        self.graph[middle].cold = self.graph[from].cold || self.graph[to].cold;
        self.graph[middle].end = Terminator::Jump(to, Values::new());
        let mut is_first = true;
        self.graph[from].map_successors(|target| {
            if target == to && std::mem::take(&mut is_first) { middle } else { target }
        });
        self.predecessors.push([from][..].into());
        self.predecessors[to.index()]
            .iter_mut()
            .find(|known| **known == from)
            .into_iter()
            .for_each(|known| *known = middle);
        middle
    }

    /// Gives a new block before `side`, whose parameters are copies of the `handed` values.
    fn open_side(&mut self, id: BlockId, side: BlockId, handed: &Values) -> BlockId {
        let opened = self.split_edge(id, side);
        let passing = self.split_edge(id, opened);
        self.graph[opened].cold = self.graph[side].cold;
        handed.iter().for_each(|&value| _ = self.graph.add_param(opened, self.graph[value]));
        self.graph[passing].end = Terminator::Jump(opened, handed.clone());
        self.note_uses(passing);
        opened
    }

    /// Replaces the uses of a value by whichever of its copies reaches each. `reaching` starts with those, by block.
    fn rename(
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

    /// Makes `from` do the work of the block that it jumps to, and go on at `side`.
    fn copy_into(&mut self, from: BlockId, id: BlockId, side: BlockId, handed: &Values) {
        let args = self.graph[from].end.args().iter().copied();
        let mut copies: HashMap<_, _> = self.graph[id].params.iter().copied().zip(args).collect();
        for mut inst in self.graph[id].insts.clone() {
            inst.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
            if let Some(result) = &mut inst.result {
                let copy = self.graph.add_value(self.graph[*result]);
                copies.insert(std::mem::replace(result, copy), copy);
            }
            self.graph[from].insts.push(inst);
        }
        self.graph[from].end = Terminator::Jump(side, handed.iter().map(|value| copies[value]).collect());
        self.predecessors[id.index()].retain(|known| *known != from);
        self.predecessors[side.index()].push(from);
        self.note_uses(from);
    }
}
