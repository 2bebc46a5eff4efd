//! Jump threading. Where a short block compares one of its parameters with a constant, a jump that passes a constant for it goes
//! straight to the outcome. So the null of a `get` outside an array costs only the bounds test, and an inlined function that
//! returns a bool costs no second branch.
//!
//! **Invariant.** Every path runs the same instructions as before, apart from the branch that it had decided.
//!
//! **Why it is sound.** The jump gets its own copy of the block. What the block defined is handed to each side as parameters, and
//! later uses get phis wherever the sides meet. A loop's header is never threaded, so no loop gains a second entry.
//!
//! ```text
//! a: Jump test(1)                        a: Jump yes
//! b: Jump test(0)                   →    b: Jump no
//! test(x): Branch x == 0, no, yes
//! ```

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};

use super::editor::Editor;
use crate::low::{Comparison, LowGraph};

/// The instructions that are copied for one jump.
const MAX_COPIED: usize = 6;

pub fn thread_jumps(graph: &mut LowGraph) -> bool {
    let mut editor = Editor::new(graph);
    let mut has_changed = false;
    let is_join = |id: &BlockId| editor.predecessors[id.index()].iter().all(|from| from < id);
    let joins: Vec<_> = editor.graph.block_ids().skip(1).filter(is_join).collect();
    for &join in &joins {
        has_changed |=
            !editor.is_tired() && editor.bypass(join, &joins).or_else(|| editor.thread(join)).is_some();
    }
    has_changed
}

impl Editor<'_> {
    /// Takes away a join that only hands its parameters to one of the `joins`, which then sees the constants among them.
    fn bypass(&mut self, id: BlockId, joins: &[BlockId]) -> Option<()> {
        let block = &self.graph[id];
        let Terminator::Jump(target, passed) = block.end.clone() else { return None };
        let is_bare =
            block.insts.is_empty() && !block.params.is_empty() && block.cold == self.graph[target].cold;
        if !is_bare
            || joins.binary_search(&target).is_err()
            || block.params.iter().any(|param| self.is_used_after(id, param))
        {
            return None;
        }
        let params = std::mem::take(&mut self.graph[id]).params;
        self.predecessors[target.index()].retain(|known| *known != id);
        for from in std::mem::take(&mut self.predecessors[id.index()]) {
            let args = self.graph[from].end.args();
            let given = |value: &ValueId| {
                params.iter().position(|param| param == value).map_or(*value, |at| args[at])
            };
            self.graph[from].end = Terminator::Jump(target, passed.iter().map(given).collect());
            self.predecessors[target.index()].push(from);
            self.note_uses(from);
        }
        Some(())
    }

    fn is_used_after(&self, id: BlockId, value: &ValueId) -> bool {
        self.users.get(value).is_some_and(|users| users.iter().any(|&user| user != id))
    }

    fn thread(&mut self, id: BlockId) -> Option<()> {
        let block = &self.graph[id];
        let Terminator::Branch(_, then, otherwise) = block.end else { return None };
        let (tested, comparison, constant) =
            self.final_test(id).filter(|_| then != otherwise && block.insts.len() <= MAX_COPIED)?;
        let (position, number) =
            (block.params.iter().position(|&param| param == tested)?, self.graph[constant].integer()?);
        let outcome = |from: BlockId| {
            Some(comparison.holds(self.graph[self.graph[from].end.args()[position]].integer()?, number))
        };
        let threaded: Vec<_> =
            self.predecessors[id.index()].iter().filter_map(|&from| Some((from, outcome(from)?))).collect();
        threaded.first()?;

        let handed: Values = block.definitions().filter(|value| self.is_used_after(id, value)).collect();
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
