//! What `borrow` and `walks` share: the search that shows a value to be kept alive by something else, and the rewrite that
//! then takes its count away.

use nyash_infer::{Locations, Solver};
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, ValueId};
use nyash_mir::verify::{Operation, Ownership};
use smallvec::SmallVec;

use super::cleanup::Renaming;
use crate::typed::{Kind, Typed, TypedGraph, TypedValue, is};

/// The instructions that may be looked at, for each one that the function has.
const EFFORT: usize = 64;

/// The place just before an instruction or, past the last one, before the terminator.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: BlockId,
    pub index: usize,
}

impl Position {
    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }

    pub fn inst(self, graph: &TypedGraph) -> Option<&Inst<Typed>> {
        graph[self.block].insts.get(self.index)
    }
}

/// What keeps a borrowed value alive: a way through some slots, from an owned value.
#[derive(Clone, Copy, Default)]
pub struct Lender {
    /// `None` if the way starts from what outlives the function: an input, a constant or the globals.
    pub root: Option<ValueId>,
    pub slots: Locations,
}

/// How much of a block a search has looked at.
#[derive(Clone, Copy, Default)]
struct Searched {
    by: usize,
    up_to: usize,
}

pub struct Search {
    uses: Vec<SmallVec<[Position; 4]>>,
    /// The instructions and terminators that lead to each block.
    entries: Vec<SmallVec<[Position; 2]>>,
    searched: Vec<Searched>,
    searches: usize,
    effort: usize,
}

impl Search {
    pub fn new(graph: &TypedGraph) -> Self {
        let mut uses = vec![SmallVec::new(); graph.values.len()];
        let mut entries = vec![SmallVec::new(); graph.blocks.len()];
        for block in graph.block_ids() {
            for (index, inst) in graph[block].insts.iter().enumerate() {
                for arg in &inst.args {
                    uses[arg.index()].push(Position { block, index });
                }
                if let Some(error) = inst.error {
                    entries[error.index()].push(Position { block, index });
                }
            }
            let end = Position { block, index: graph[block].insts.len() };
            for arg in graph[block].end.args() {
                uses[arg.index()].push(end);
            }
            for target in graph[block].end.targets() {
                entries[target.index()].push(end);
            }
        }
        let searched = vec![Searched::default(); graph.blocks.len()];
        Self { uses, entries, searched, searches: 0, effort: EFFORT * graph.size() }
    }

    pub fn uses(&self, value: ValueId) -> &[Position] {
        &self.uses[value.index()]
    }

    pub fn is_released(&self, graph: &TypedGraph, value: ValueId) -> bool {
        self.uses[value.index()].iter().filter_map(|at| at.inst(graph)).any(|inst| is(inst, Op::Release))
    }

    /// Whether the lender keeps a value alive from `birth` to each of its uses. It walks back from those, looking for anything
    /// that could cut the value off.
    pub fn lasts(&mut self, graph: &TypedGraph, value: ValueId, birth: Position, lender: Lender) -> bool {
        // A use that takes the value gets a count just before it, so the value need not last through it.
        let borrows = |inst: &Inst<Typed>| {
            (0..inst.args.len()).any(|i| inst.args[i] == value && !inst.op.takes(i, inst.args.len()))
        };
        let uses = self.uses[value.index()].iter();
        let mut pending: Vec<_> =
            uses.map(|&at| if at.inst(graph).is_some_and(borrows) { at.next() } else { at }).collect();
        self.searches += 1;
        while let Some(Position { block, index: end }) = pending.pop() {
            let searched = &mut self.searched[block.index()];
            let is_new = searched.by != self.searches;
            let first = if block == birth.block { birth.index } else { 0 };
            let start = if is_new { first } else { searched.up_to };
            *searched = Searched { by: self.searches, up_to: start.max(end) };
            self.effort = self.effort.saturating_sub(1 + end.saturating_sub(start));
            if self.effort == 0 || (start..end).any(|index| cuts(graph, Position { block, index }, lender)) {
                return false;
            }
            if is_new && block != birth.block {
                pending.extend(self.entries[block.index()].iter().map(|entry| entry.next()));
            }
        }
        true
    }
}

/// Whether an instruction or a terminator may write a slot on the lender's way, or takes its root.
fn cuts(graph: &TypedGraph, at: Position, lender: Lender) -> bool {
    let Some(inst) = at.inst(graph) else {
        return lender.root.is_some_and(|root| graph[at.block].end.args().contains(&root));
    };
    // The release of a value that has become borrowed is about to go.
    if is(inst, Op::Release) && graph[inst.args[0]].ownership != Ownership::Owned {
        return false;
    }
    let takes_root = |i| Some(inst.args[i]) == lender.root && inst.op.takes(i, inst.args.len());
    inst.op.writes.meets(lender.slots) || (0..inst.args.len()).any(takes_root)
}

/// Drops the releases of what is now borrowed and the copies that are renamed, and retains a borrowed value where it is taken.
pub fn rewrite(graph: &mut TypedGraph, solver: &mut Solver, renaming: &Renaming) {
    for block in graph.block_ids() {
        let mut out = Vec::with_capacity(graph[block].insts.len());
        for mut inst in std::mem::take(&mut graph[block].insts) {
            let is_renamed = inst.result.is_some_and(|result| renaming.get(result) != result);
            if is_renamed || is(&inst, Op::Release) && graph[inst.args[0]].ownership != Ownership::Owned {
                continue;
            }
            let count = inst.args.len();
            for index in (0..count).filter(|&index| inst.op.takes(index, count)) {
                out.extend(own(graph, solver, &mut inst.args[index]));
            }
            out.push(inst);
        }
        let mut end = std::mem::take(&mut graph[block].end);
        let target = end.targets().next();
        for (index, arg) in end.args_mut().iter_mut().enumerate() {
            let param = target.and_then(|target| graph[target].params.get(index));
            if param.is_none_or(|&param| graph[param].ownership != Ownership::Borrowed) {
                out.extend(own(graph, solver, arg));
            }
        }
        graph[block].insts = out;
        graph[block].end = end;
    }
    renaming.apply(graph);
}

/// Replaces a borrowed value with an owned copy, and gives the instruction that makes that.
fn own(graph: &mut TypedGraph, solver: &mut Solver, value: &mut ValueId) -> Option<Inst<Typed>> {
    let TypedValue { ty, ownership: Ownership::Borrowed } = graph[*value] else { return None };
    let borrowed = std::mem::replace(value, graph.add_value(TypedValue::owned(ty)));
    Some(Typed::inst(solver, Kind::Mir(Op::Retain), &[(borrowed, ty)], Some(*value)))
}
