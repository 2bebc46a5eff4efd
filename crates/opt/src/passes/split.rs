//! Keeps a rare case apart from the common one until the test that tells them apart.
//!
//! In `a.get(i) * b.get(j)`, the null of a first read outside its array matters only after the second read. If the two cases met
//! in between, the common one would carry a tag and test it. So the rare one gets its own copy of that stretch.
//!
//! **Invariant.** Every path runs the same instructions as before, apart from the test that the rare case had decided.
//!
//! **Why it is sound.** All the rare jumps pass one constant, and the copy can be entered only by them. The stretch holds no loop's
//! header, so the value that is tested at its end is still that constant.
//!
//! ```text
//! inside:  Jump join(INT, x)             inside:  ..; use x
//! outside: Jump join(NULL, 0)       →    outside: ..; Jump fail
//! join(tag, x): ..; Branch tag == INT
//! ```

use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};

use super::editor::{Editor, copy_blocks};
use crate::low::LowGraph;

/// The instructions and terminators that are copied for one rare case.
const MAX_COPIED: usize = 64;

pub fn split_rare_cases(graph: &mut LowGraph) -> bool {
    let mut has_changed = false;
    graph.spread_cold();
    let mut editor = Editor::new(graph);
    let is_header: Vec<_> = (editor.graph.block_ids().zip(&editor.predecessors))
        .map(|(id, predecessors)| predecessors.iter().any(|&from| from >= id))
        .collect();
    // From the last, so that a stretch no longer holds the rare cases of those within it.
    for join in editor.graph.block_ids().rev() {
        has_changed |=
            !editor.is_tired() && !editor.graph[join].cold && editor.split(join, &is_header).is_some();
    }
    has_changed
}

impl Editor<'_> {
    fn split(&mut self, join: BlockId, is_header: &[bool]) -> Option<()> {
        let graph = &*self.graph;
        let (rare, common): (Vec<BlockId>, Vec<_>) =
            self.predecessors[join.index()].iter().partition(|&&from| graph[from].cold);
        let (test, outcome) = graph[join].params.iter().enumerate().find_map(|(position, &param)| {
            let passed = |jumps: &[BlockId]| {
                let mut numbers = jumps.iter().map(|&from| graph[graph[from].end.args()[position]].integer());
                numbers.next()?.filter(|&first| numbers.all(|number| number == Some(first)))
            };
            let (number, usual) = (passed(&rare)?, passed(&common)?);
            let users = self.users.get(&param)?.iter().filter(|&&user| !graph[user].cold);
            let outcomes = users.filter_map(|&user| {
                let outcome = self.outcome(user, param, number)?;
                (Some(outcome) != self.outcome(user, param, usual)).then_some((user, outcome))
            });
            outcomes.min()
        })?;
        let stretch = self.stretch(join, test, is_header)?;

        let copies = copy_blocks(self.graph, &stretch);
        self.graph[copies.blocks[&test]].end = Terminator::Jump(outcome, Values::new());
        self.predecessors.resize(self.graph.blocks.len(), Default::default());
        self.predecessors[join.index()] = common.into();
        for &from in &rare {
            self.graph[from].map_successors(|_| copies.blocks[&join]);
        }
        for block in stretch.iter().map(|original| copies.blocks[original]).chain(rare) {
            self.graph[block].cold = true;
            self.graph[block].end.targets().for_each(|target| self.predecessors[target.index()].push(block));
            self.note_uses(block);
        }
        self.merge(&copies);
        Some(())
    }

    /// Where a block goes if `value` is `number`, provided that this alone decides it.
    fn outcome(&self, id: BlockId, value: ValueId, number: i64) -> Option<BlockId> {
        let Terminator::Branch(_, then, otherwise) = self.graph[id].end else { return None };
        let (_, comparison, constant) = self.final_test(id).filter(|test| test.0 == value)?;
        Some(if comparison.holds(number, self.graph[constant].integer()?) { then } else { otherwise })
    }

    /// The blocks on the ways from `first` to `last`, if they are few, start no loop, and are left early only in rare cases.
    fn stretch(&self, first: BlockId, last: BlockId, is_header: &[bool]) -> Option<Vec<BlockId>> {
        let (mut stretch, mut pending, mut size) = (Vec::new(), vec![last], 0);
        while let Some(block) = pending.pop() {
            if stretch.contains(&block) {
                continue;
            }
            size += self.graph[block].insts.len() + 1;
            if size > MAX_COPIED || is_header.get(block.index()) == Some(&true) {
                return None;
            }
            stretch.push(block);
            pending.extend(self.predecessors[block.index()].iter().filter(|_| block != first));
        }
        let mut early_exits = stretch[1..].iter().flat_map(|&block| self.graph[block].end.targets());
        early_exits.all(|target| self.graph[target].cold || stretch.contains(&target)).then_some(stretch)
    }
}
