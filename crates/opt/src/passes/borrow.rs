//! Cancels counts. A value that is loaded from a slot, or copied from another value, needs no count of its own while its
//! source keeps it alive: that is, while no slot on the way to it is written, and the owned value that the way starts
//! from is still held. Its release would then never be the last, so nothing can tell that it is gone.

use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, ValueId};
use nyash_mir::verify::{Operation, Ownership};
use smallvec::SmallVec;

use super::cleanup::Renaming;
use crate::infer::Locations;
use crate::typed::{Kind, Typed, TypedGraph, TypedValue, is};

/// The instructions that may be looked at, for each one that the function has.
const EFFORT: usize = 64;

/// An instruction, or past the last one, the terminator.
type Position = (BlockId, usize);

/// What keeps a borrowed value alive.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub root: Option<ValueId>,
    pub slots: Locations,
    /// The root moves on to another name while the value is in use, so what keeps it alive is no longer known.
    is_lost: bool,
}

pub struct Search {
    uses: Vec<SmallVec<[Position; 4]>>,
    /// The positions that lead to each block.
    entries: Vec<SmallVec<[Position; 2]>>,
    /// For each block, the search that last came to it, and up to which position.
    searched: Vec<(usize, usize)>,
    searches: usize,
    effort: usize,
}

pub fn borrow(graph: &mut TypedGraph) {
    let mut search = Search::new(graph);
    let mut sources = vec![Source::default(); graph.values.len()];
    let mut renaming = Renaming::new(graph.values.len());
    for block in graph.block_ids() {
        for index in 0..graph[block].insts.len() {
            let inst = &graph[block].insts[index];
            let is_copy = is(inst, Op::Retain);
            let Some(value) = inst.result.filter(|_| {
                is_copy || matches!(inst.op.kind, Kind::Get { .. } | Kind::Element | Kind::Entry)
            }) else {
                continue;
            };
            let from = inst.args.first().copied();
            let mut source = match from {
                Some(root) if graph[root].ownership == Ownership::Owned => {
                    Source { root: Some(root), ..Source::default() }
                }
                _ => from.map_or(Source::default(), |from| sources[from.index()]),
            };
            source.slots |= inst.op.reads;
            if graph[value].ownership == Ownership::Borrowed && source.root.is_some() {
                // An earlier round borrowed it, from a box whose slots may since have become variables.
                source.is_lost |= !search.lasts(graph, value, (block, index + 1), source);
            } else if graph[value].ownership == Ownership::Owned
                && !source.is_lost
                && search.is_released(graph, value)
                && search.lasts(graph, value, (block, index + 1), source)
            {
                graph[value].ownership = Ownership::Borrowed;
                from.filter(|_| is_copy).into_iter().for_each(|from| renaming.replace(value, from));
            }
            sources[value.index()] = source;
        }
    }
    rewrite(graph, &renaming);
    renaming.apply(graph);
}

impl Search {
    pub fn new(graph: &TypedGraph) -> Self {
        let (mut uses, mut entries) =
            (vec![SmallVec::new(); graph.values.len()], vec![SmallVec::new(); graph.blocks.len()]);
        for id in graph.block_ids() {
            let (block, end) = (&graph[id], graph[id].insts.len());
            for (index, inst) in block.insts.iter().enumerate() {
                inst.args.iter().for_each(|arg| uses[arg.index()].push((id, index)));
                inst.error.into_iter().for_each(|error| entries[error.index()].push((id, index)));
            }
            block.end.args().iter().for_each(|arg| uses[arg.index()].push((id, end)));
            block.end.targets().for_each(|target| entries[target.index()].push((id, end)));
        }
        Self {
            uses,
            entries,
            searched: vec![(0, 0); graph.blocks.len()],
            searches: 0,
            effort: EFFORT * graph.size(),
        }
    }

    fn is_released(&self, graph: &TypedGraph, value: ValueId) -> bool {
        let mut uses = self.uses[value.index()].iter();
        uses.any(|&(block, index)| graph[block].insts.get(index).is_some_and(|inst| is(inst, Op::Release)))
    }

    /// Walks back from each use to just after the definition, looking for anything that could cut the value off from its source.
    pub fn lasts(
        &mut self,
        graph: &TypedGraph,
        value: ValueId,
        definition: Position,
        source: Source,
    ) -> bool {
        // A use that takes the value gets a count just before it, so the value need not last through it.
        let uses = self.uses[value.index()].iter().map(|&(block, index)| {
            let borrows = |inst: &Inst<Typed>| {
                (0..inst.args.len()).any(|i| inst.args[i] == value && !inst.op.takes(i, inst.args.len()))
            };
            (block, index + usize::from(graph[block].insts.get(index).is_some_and(borrows)))
        });
        let mut pending: Vec<Position> = uses.collect();
        self.searches += 1;
        while let Some((block, end)) = pending.pop() {
            let (insts, searched) = (&graph[block].insts, &mut self.searched[block.index()]);
            let first = if block == definition.0 { definition.1 } else { 0 };
            let is_new = searched.0 != self.searches;
            let start = if is_new { first } else { searched.1 };
            *searched = (self.searches, start.max(end));
            self.effort = self.effort.saturating_sub(1 + end.saturating_sub(start));
            let cuts = |index: usize| match insts.get(index) {
                Some(inst) if is(inst, Op::Release) && graph[inst.args[0]].ownership != Ownership::Owned => {
                    false
                }
                Some(inst) => {
                    let takes_root =
                        |i| Some(inst.args[i]) == source.root && inst.op.takes(i, inst.args.len());
                    inst.op.writes.meets(source.slots) || (0..inst.args.len()).any(takes_root)
                }
                None => source.root.is_some_and(|root| graph[block].end.args().contains(&root)),
            };
            if self.effort == 0 || (start..end).any(cuts) {
                return false;
            }
            if is_new && block != definition.0 {
                pending.extend(self.entries[block.index()].iter().map(|&(from, index)| (from, index + 1)));
            }
        }
        true
    }
}

/// Drops the copies and releases of what is now borrowed, and retains it where it is taken.
pub fn rewrite(graph: &mut TypedGraph, renaming: &Renaming) {
    for block in graph.block_ids() {
        let mut out = Vec::with_capacity(graph[block].insts.len());
        let own = |graph: &mut TypedGraph, out: &mut Vec<_>, value: &mut ValueId| {
            if graph[*value].ownership == Ownership::Borrowed {
                let (ty, args) = (graph[*value].ty, [*value][..].into());
                *value = graph.add_value(TypedValue::owned(ty));
                let op = Typed::new(Kind::Mir(Op::Retain), &[ty]);
                out.push(Inst { result: Some(*value), op, args, error: None, span: Default::default() });
            }
        };
        for mut inst in std::mem::take(&mut graph[block].insts) {
            let is_gone = inst.result.is_some_and(|result| renaming.get(result) != result);
            if is_gone || is(&inst, Op::Release) && graph[inst.args[0]].ownership != Ownership::Owned {
                continue;
            }
            let count = inst.args.len();
            (0..count)
                .filter(|&index| inst.op.takes(index, count))
                .for_each(|index| own(graph, &mut out, &mut inst.args[index]));
            out.push(inst);
        }
        let mut end = std::mem::take(&mut graph[block].end);
        let target = end.targets().next();
        for (index, arg) in end.args_mut().iter_mut().enumerate() {
            let param = target.and_then(|target| graph[target].params.get(index));
            if param.is_none_or(|&param| graph[param].ownership != Ownership::Borrowed) {
                own(graph, &mut out, arg);
            }
        }
        (graph[block].insts, graph[block].end) = (out, end);
    }
}
