//! Checks a graph: that each use is dominated by its definition, that edges pass the right number of values, that
//! conditions are bools, and that on every path each owned value is taken exactly once and not used afterwards.
//!
//! It does not check that what a borrowed value was borrowed from is still alive.

use std::hash::BuildHasher;

use crate::graph::{BlockId, Dominators, Graph, Terminator, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Bool,
    /// Never a cell, so it may be taken any number of times.
    Plain,
    /// Someone else keeps it alive. It must not be taken.
    Borrowed,
    Owned,
}

pub trait Operation {
    /// Whether it takes over the operand at `index` of `count`, even if it raises.
    fn takes(&self, index: usize, count: usize) -> bool;
}

pub fn verify<O: Operation, V>(
    graph: &Graph<O, V>,
    ownership: impl Fn(&V) -> Ownership,
) -> Result<(), String> {
    verify_structure(graph, |_| false)?;
    let kinds: Vec<_> = graph.values.iter().map(ownership).collect();
    let mut walk = Walk { kinds: &kinds, held: vec![false; kinds.len()], log: Vec::new(), fingerprint: 0 };
    walk.run(graph)
}

/// The checks that need no ownership. Values that are `ambient` need no definition.
pub fn verify_structure<O, V>(graph: &Graph<O, V>, ambient: impl Fn(&V) -> bool) -> Result<(), String> {
    // An error edge leaves from the middle of a block, so each instruction is a node of its own.
    let mut first = Vec::new();
    let mut nodes = Vec::new();
    for block in graph.block_ids() {
        first.push(BlockId(nodes.len() as u32));
        nodes.extend((0..=graph[block].insts.len()).map(|index| (block, index)));
    }
    let dominators = Dominators::new(nodes.len(), |node| {
        let (block, index) = nodes[node.index()];
        let (inst, end) = (graph[block].insts.get(index), &graph[block].end);
        let targets =
            inst.and_then(|inst| inst.error).into_iter().chain(end.targets().filter(move |_| inst.is_none()));
        targets.map(|target| first[target.index()]).chain(inst.map(|_| BlockId(node.0 + 1)))
    });
    let mut defined = vec![None; graph.values.len()];
    for block in graph.block_ids() {
        let start = first[block.index()].0;
        let results =
            (start + 1..).zip(&graph[block].insts).filter_map(|(node, inst)| Some((inst.result?, node)));
        for (value, node) in graph[block].params.iter().map(|&param| (param, start)).chain(results) {
            if defined[value.index()].replace(BlockId(node)).is_some() {
                return Err(format!("%{} is defined twice", value.0));
            }
        }
    }
    for id in graph.reverse_postorder() {
        let block = &graph[id];
        let operands = block.insts.iter().map(|inst| &inst.args[..]).chain([block.end.args()]);
        for (node, args) in (first[id.index()].0..).zip(operands) {
            let is_available = |arg: &ValueId| {
                defined[arg.index()].is_some_and(|at| dominators.dominates(at, BlockId(node)))
            };
            if let Some(arg) = args.iter().find(|&arg| !is_available(arg) && !ambient(&graph[*arg])) {
                return Err(format!("bb{} uses %{}, whose definition does not dominate it", id.0, arg.0));
            }
        }
        for (position, target) in block.successors().enumerate() {
            let given =
                if let (0, Terminator::Jump(_, args)) = (position, &block.end) { args.len() } else { 0 };
            let wanted = graph[target].params.len();
            if given != wanted {
                return Err(format!(
                    "bb{} passes {given} values to bb{}, which takes {wanted}",
                    id.0, target.0
                ));
            }
        }
    }
    Ok(())
}

/// One depth-first walk that knows what is held. Where paths meet, it compares fingerprints of that.
struct Walk<'a> {
    kinds: &'a [Ownership],
    held: Vec<bool>,
    /// Each change to `held`, so that it can be undone.
    log: Vec<ValueId>,
    fingerprint: u64,
}

impl Walk<'_> {
    fn run<O: Operation, V>(&mut self, graph: &Graph<O, V>) -> Result<(), String> {
        let mut on_entry = vec![None; graph.blocks.len()];
        let mut pending = vec![(BlockId::ENTRY, 0)];
        while let Some((id, mark)) = pending.pop() {
            while self.log.len() > mark {
                let value = self.log[self.log.len() - 1];
                self.flip(value);
                self.log.truncate(self.log.len() - 2);
            }
            match on_entry[id.index()].replace(self.fingerprint) {
                Some(seen) if seen != self.fingerprint => {
                    return Err(format!("two paths reach bb{} holding different values", id.0));
                }
                Some(_) => {}
                None => {
                    self.block(graph, id, &mut pending).map_err(|fault| format!("in bb{}, {fault}", id.0))?
                }
            }
        }
        Ok(())
    }

    fn block<O: Operation, V>(
        &mut self,
        graph: &Graph<O, V>,
        id: BlockId,
        pending: &mut Vec<(BlockId, usize)>,
    ) -> Result<(), String> {
        let block = &graph[id];
        block.params.iter().for_each(|&param| self.define(param));
        for inst in &block.insts {
            self.operands(&inst.args, |index| inst.op.takes(index, inst.args.len()))?;
            pending.extend(inst.error.map(|error| (error, self.log.len())));
            inst.result.into_iter().for_each(|result| self.define(result));
        }
        let kinds = self.kinds;
        self.operands(block.end.args(), |index| match &block.end {
            Terminator::Jump(target, _) => kinds[graph[*target].params[index].index()] != Ownership::Borrowed,
            _ => true,
        })?;
        match block.end {
            Terminator::Branch(condition, ..) if self.kinds[condition.index()] != Ownership::Bool => {
                return Err(format!(
                    "the condition %{} is {:?}, not Bool",
                    condition.0,
                    self.kinds[condition.index()]
                ));
            }
            Terminator::Return(_) | Terminator::Raise if self.fingerprint != 0 => {
                let leaked = self.held.iter().position(|&held| held).unwrap_or_default();
                return Err(format!("%{leaked} is never released"));
            }
            _ => pending.extend(block.end.targets().map(|target| (target, self.log.len()))),
        }
        Ok(())
    }

    fn operands(&mut self, args: &[ValueId], takes: impl Fn(usize) -> bool) -> Result<(), String> {
        for (index, &arg) in args.iter().enumerate() {
            match self.kinds[arg.index()] {
                Ownership::Owned if !self.held[arg.index()] => {
                    return Err(format!("%{} is used after it went", arg.0));
                }
                Ownership::Owned if takes(index) => self.flip(arg),
                Ownership::Borrowed if takes(index) => {
                    return Err(format!("%{} is borrowed, but taken", arg.0));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn define(&mut self, value: ValueId) {
        if self.kinds[value.index()] == Ownership::Owned {
            self.flip(value);
        }
    }

    fn flip(&mut self, value: ValueId) {
        self.held[value.index()] ^= true;
        self.fingerprint ^= foldhash::quality::FixedState::default().hash_one(value);
        self.log.push(value);
    }
}
