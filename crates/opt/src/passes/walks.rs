//! Cancels the counts that [`super::borrow`] cannot: those of single characters, and those that pass through phis.
//!
//! The session keeps each one-character string for good, so the result of reading one needs no count.
//!
//! A variable that walks a list or a tree is a phi of values loaded from each other. If all of them lead back to values
//! that outlive the walk, and none of the slots on the way is written meanwhile, none of them needs a count. This pass
//! runs after the others on counts, since they do not know what keeps a borrowed phi alive.

use foldhash::HashSet;
use nyash_kernel::Intrinsic;
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, ValueId};
use nyash_mir::verify::Ownership;
use nyash_model::hir::{BinaryOp, Constant};

use super::borrow::{Search, Source, rewrite};
use super::cleanup::Renaming;
use crate::typed::{Kind, Typed, TypedGraph, is};
use crate::types::Type;

/// The values of one walk.
const MAX_MEMBERS: usize = 24;

#[derive(Clone, Copy)]
enum Definition {
    Param(BlockId, usize),
    Inst(BlockId, usize),
}

struct Walks<'a> {
    graph: &'a TypedGraph,
    definitions: Vec<Option<Definition>>,
    predecessors: Vec<smallvec::SmallVec<[BlockId; 4]>>,
}

pub fn borrow_walks(graph: &mut TypedGraph) {
    let mut definitions = vec![None; graph.values.len()];
    for id in graph.block_ids() {
        let params =
            graph[id].params.iter().enumerate().map(|(index, &param)| (param, Definition::Param(id, index)));
        let results = graph[id]
            .insts
            .iter()
            .enumerate()
            .filter_map(|(index, inst)| Some((inst.result?, Definition::Inst(id, index))));
        params.chain(results).for_each(|(value, definition)| definitions[value.index()] = Some(definition));
    }
    let walks = Walks { graph, definitions, predecessors: graph.predecessors() };
    let characters = graph.insts().filter(|inst| walks.reads_character(inst)).filter_map(|inst| inst.result);
    let (mut borrowed, mut search) = (characters.collect::<HashSet<_>>(), Search::new(graph));
    for &phi in graph.blocks[1..].iter().flat_map(|block| &block.params) {
        if graph[phi].ownership == Ownership::Owned
            && !borrowed.contains(&phi)
            && let Some((members, source)) = walks.members(phi)
            && members.iter().all(|&(value, block, first)| search.lasts(graph, value, (block, first), source))
        {
            borrowed.extend(members.into_iter().map(|member| member.0));
        }
    }
    let mut renaming = Renaming::new(graph.values.len());
    for inst in graph.insts().filter(|inst| is(inst, Op::Retain)) {
        inst.result
            .filter(|copy| borrowed.contains(copy))
            .inspect(|&copy| renaming.replace(copy, inst.args[0]));
    }
    borrowed.into_iter().for_each(|value| graph[value].ownership = Ownership::Borrowed);
    rewrite(graph, &renaming);
    renaming.apply(graph);
}

impl Walks<'_> {
    fn inst(&self, value: ValueId) -> Option<&Inst<Typed>> {
        let Definition::Inst(block, index) = self.definitions[value.index()]? else { return None };
        Some(&self.graph[block].insts[index])
    }

    fn reads_character(&self, inst: &Inst<Typed>) -> bool {
        let is_one = |value| self.inst(value).is_some_and(|inst| is(inst, Op::Const(Constant::Integer(1))));
        let follows = |end, start| {
            self.inst(end).is_some_and(|sum| {
                is(sum, Op::BinOp(BinaryOp::Add)) && sum.args[0] == start && is_one(sum.args[1])
            })
        };
        let reads_one = match inst.op.kind {
            Kind::Native { intrinsic: Some(Intrinsic::TextCharAt), .. } => true,
            Kind::Native { intrinsic: Some(Intrinsic::TextSubstring), .. } => {
                follows(inst.args[2], inst.args[1])
            }
            Kind::Mir(Op::SequenceItem) => inst.op.operands[0] == Type::TEXT,
            _ => false,
        };
        reads_one && inst.result.is_some_and(|result| self.graph[result].ty == Type::TEXT)
    }

    /// The values that a phi comes from, each with the block and the position from which on it exists, and what they
    /// all depend on.
    #[allow(clippy::type_complexity)]
    fn members(&self, phi: ValueId) -> Option<(Vec<(ValueId, BlockId, usize)>, Source)> {
        let (mut members, mut source) = (Vec::<(ValueId, _, _)>::new(), Source::default());
        // With each value, whether it is itself passed to a phi.
        let mut pending = vec![(phi, true)];
        while let Some((value, is_passed)) = pending.pop() {
            let ownership = self.graph[value].ownership;
            if matches!(ownership, Ownership::Plain | Ownership::Bool)
                || members.iter().any(|member| member.0 == value)
            {
                continue;
            }
            match (self.definitions[value.index()]?, self.inst(value)) {
                _ if members.len() == MAX_MEMBERS => return None,
                (Definition::Param(block, index), _) if block != BlockId::ENTRY => {
                    let ways_in = self.predecessors[block.index()].iter();
                    pending.extend(ways_in.map(|&from| (self.graph[from].end.args()[index], true)));
                    members.push((value, block, 0));
                }
                (Definition::Inst(block, index), Some(inst))
                    if matches!(
                        inst.op.kind,
                        Kind::Get { .. } | Kind::Element | Kind::Entry | Kind::Mir(Op::Retain)
                    ) =>
                {
                    source.slots |= inst.op.reads;
                    pending.extend(inst.args.first().map(|&holder| (holder, false)));
                    members.push((value, block, index + 1));
                }
                (_, Some(inst)) if self.reads_character(inst) => {}
                // An input or a constant.
                _ if ownership == Ownership::Borrowed => {}
                _ if is_passed || *source.root.get_or_insert(value) != value => return None,
                _ => {}
            }
        }
        // A root that moves into another phi of a member's block is no longer known by its name.
        let phis = members.iter().filter(|member| member.2 == 0);
        let mut ways_in = phis.flat_map(|member| &self.predecessors[member.1.index()]);
        let moves =
            source.root.is_some_and(|root| ways_in.any(|&from| self.graph[from].end.args().contains(&root)));
        (!moves).then_some((members, source))
    }
}
