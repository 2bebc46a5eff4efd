//! Cancels the counts that [`super::borrow`] cannot: those of single characters, and those that pass through phis.
//!
//! **Invariant.** A variable that walks a list or a tree is a phi of values that are loaded from each other. Either all these
//! *members* of the walk are borrowed, or none is. If they are, they share one [`Lender`], which lasts for each of them.
//!
//! **Why it is sound.** By induction along any run: the first member is reached from the root, and each later one from an
//! earlier, through slots that are not written while any member is in use. A character needs no lender, since the session
//! keeps each string of one character for good. This pass runs after the others on counts, which do not know what keeps a
//! borrowed phi alive.
//!
//! ```text
//! loop(node!):                          loop(node):
//!     next! = Get 1 (node)        →         next = Get 1 (node)
//!     Release node                          Jump loop(next)
//!     Jump loop(next)
//! ```

use foldhash::HashSet;
use nyash_infer::{Solver, Type};
use nyash_kernel::Intrinsic;
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, ValueId};
use nyash_mir::verify::Ownership;
use nyash_model::hir::{BinaryOp, Constant};
use smallvec::SmallVec;

use super::cleanup::Renaming;
use super::lifetimes::{Lender, Position, Search, rewrite};
use crate::typed::{Kind, Typed, TypedGraph, is};

const MAX_MEMBERS: usize = 24;

#[derive(Clone, Copy)]
enum Definition {
    /// By its place among the block's parameters.
    Param(BlockId, usize),
    Inst(Position),
}

impl Definition {
    /// The first place at which the value exists.
    fn birth(self) -> Position {
        match self {
            Self::Param(block, _) => Position { block, index: 0 },
            Self::Inst(position) => position.next(),
        }
    }
}

struct Member {
    value: ValueId,
    definition: Definition,
}

struct Walk {
    members: Vec<Member>,
    lender: Lender,
}

/// How a member comes from a value.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The value itself is passed to a phi.
    Passed,
    /// The member is loaded or copied from it.
    Holder,
}

struct Walks<'a> {
    graph: &'a TypedGraph,
    definitions: Vec<Option<Definition>>,
    predecessors: Vec<SmallVec<[BlockId; 4]>>,
}

pub fn borrow_walks(graph: &mut TypedGraph, solver: &mut Solver) {
    let walks = Walks::new(graph);
    let mut search = Search::new(graph);
    let characters = graph.insts().filter(|inst| walks.reads_character(inst));
    let mut borrowed: HashSet<_> = characters.filter_map(|inst| inst.result).collect();
    for &phi in graph.blocks[1..].iter().flat_map(|block| &block.params) {
        if graph[phi].ownership == Ownership::Owned
            && !borrowed.contains(&phi)
            && let Some(Walk { members, lender }) = walks.walk_of(phi)
            && members
                .iter()
                .all(|member| search.lasts(graph, member.value, member.definition.birth(), lender))
        {
            borrowed.extend(members.iter().map(|member| member.value));
        }
    }
    let mut renaming = Renaming::new(graph.values.len());
    for inst in graph.insts().filter(|inst| is(inst, Op::Retain)) {
        if let Some(copy) = inst.result.filter(|copy| borrowed.contains(copy)) {
            renaming.replace(copy, inst.args[0]);
        }
    }
    for value in borrowed {
        graph[value].ownership = Ownership::Borrowed;
    }
    rewrite(graph, solver, &renaming);
}

impl<'a> Walks<'a> {
    fn new(graph: &'a TypedGraph) -> Self {
        let mut definitions = vec![None; graph.values.len()];
        for block in graph.block_ids() {
            for (index, param) in graph[block].params.iter().enumerate() {
                definitions[param.index()] = Some(Definition::Param(block, index));
            }
            for (index, inst) in graph[block].insts.iter().enumerate() {
                if let Some(result) = inst.result {
                    definitions[result.index()] = Some(Definition::Inst(Position { block, index }));
                }
            }
        }
        Self { graph, definitions, predecessors: graph.predecessors() }
    }

    fn inst(&self, value: ValueId) -> Option<&Inst<Typed>> {
        let Definition::Inst(at) = self.definitions[value.index()]? else { return None };
        Some(&self.graph[at.block].insts[at.index])
    }

    fn reads_character(&self, inst: &Inst<Typed>) -> bool {
        let is_one = |value| self.inst(value).is_some_and(|inst| is(inst, Op::Const(Constant::Integer(1))));
        let follows = |end, start| {
            self.inst(end).is_some_and(|sum| {
                is(sum, Op::BinOp(BinaryOp::Add)) && sum.args[0] == start && is_one(sum.args[1])
            })
        };
        let reads_one = match inst.op.kind {
            Kind::Native { intrinsic: Some(Intrinsic::TextCharAt | Intrinsic::TextAt), .. } => true,
            Kind::Native { intrinsic: Some(Intrinsic::TextSubstring), .. } => {
                follows(inst.args[2], inst.args[1])
            }
            Kind::Mir(Op::SequenceItem) => inst.op.operands[0] == Type::TEXT,
            _ => false,
        };
        reads_one && inst.result.is_some_and(|result| self.graph[result].ty == Type::TEXT)
    }

    /// The values that a phi comes from, if they all lead back to one root at most.
    fn walk_of(&self, phi: ValueId) -> Option<Walk> {
        let mut walk = Walk { members: Vec::new(), lender: Lender::default() };
        let mut pending = vec![(phi, Role::Passed)];
        while let Some((value, role)) = pending.pop() {
            let ownership = self.graph[value].ownership;
            let is_known = walk.members.iter().any(|member| member.value == value);
            if is_known || matches!(ownership, Ownership::Plain | Ownership::Bool) {
                continue;
            }
            let definition = self.definitions[value.index()]?;
            match (definition, self.inst(value)) {
                _ if walk.members.len() == MAX_MEMBERS => return None,
                (Definition::Param(block, index), _) if block != BlockId::ENTRY => {
                    pending.extend(self.passed_to(block).map(|args| (args[index], Role::Passed)));
                    walk.members.push(Member { value, definition });
                }
                (_, Some(inst)) if inst.op.is_load() || is(inst, Op::Retain) => {
                    walk.lender.slots |= inst.op.reads;
                    pending.extend(inst.args.first().map(|&holder| (holder, Role::Holder)));
                    walk.members.push(Member { value, definition });
                }
                (_, Some(inst)) if self.reads_character(inst) => {}
                // An input or a constant.
                _ if ownership == Ownership::Borrowed => {}
                // An owned value that a phi takes has no one else to release it.
                _ if role == Role::Passed => return None,
                _ if *walk.lender.root.get_or_insert(value) != value => return None,
                _ => {}
            }
        }
        (!self.root_moves_into_walk(&walk)).then_some(walk)
    }

    /// What each jump to a block passes.
    fn passed_to(&self, block: BlockId) -> impl Iterator<Item = &[ValueId]> {
        self.predecessors[block.index()].iter().map(|&from| self.graph[from].end.args())
    }

    /// Whether a jump that starts one of the walk's phis also hands the root to another phi of that block. The root may then be
    /// released under its new name. The search cannot see that, since it stops where a member is born.
    fn root_moves_into_walk(&self, walk: &Walk) -> bool {
        let Some(root) = walk.lender.root else { return false };
        walk.members.iter().any(|member| match member.definition {
            Definition::Param(block, _) => self.passed_to(block).any(|args| args.contains(&root)),
            Definition::Inst(_) => false,
        })
    }
}
