//! Follows the flow inside one instance. A value has one type, but at a given place it may be known more narrowly: after
//! a test of it, or an operation that would have raised.

use nyash_kernel::{ClassId, Tag, TagSet};
use nyash_mir::graph::{Block, BlockId, Graph, Terminator, ValueId};
use nyash_mir::verify::Ownership;
use nyash_mir::{Home, Op, Test, ValueInfo};
use nyash_model::TypeTest;
use nyash_model::hir::Constant;
use smallvec::SmallVec;

use crate::body::LoopBody;
use crate::types::{Origin, Shape, Type};
use crate::{InstanceId, Solver, TypeList};

/// How many narrowed values are remembered at once.
const MAX_NARROWED: usize = 16;
/// Far more passes than an ordinary function needs.
const PATIENT_PASSES: usize = 16;

/// What is known in one instance.
#[derive(Default)]
pub struct Facts {
    /// By value.
    pub types: Vec<Type>,
    /// By block, unless it cannot be reached.
    pub blocks: Vec<Option<BlockFacts>>,
}

#[derive(Clone, Default)]
pub struct BlockFacts {
    /// The operands' types of each instruction in turn, and then the terminator's.
    pub operands: Vec<Type>,
    /// The instruction that never completes, if there is one.
    pub stops_at: Option<usize>,
}

#[derive(Clone, Default)]
struct Narrowed(SmallVec<[(ValueId, Type); 6]>);

impl Narrowed {
    fn get(&self, value: ValueId) -> Option<Type> {
        self.0.iter().find(|fact| fact.0 == value).map(|fact| fact.1)
    }

    fn set(&mut self, value: ValueId, ty: Type) {
        self.forget(value);
        if self.0.len() == MAX_NARROWED {
            self.0.remove(0);
        }
        self.0.push((value, ty));
    }

    fn forget(&mut self, value: ValueId) {
        self.0.retain(|fact| fact.0 != value);
    }
}

struct Flow<'a> {
    graph: &'a Graph<Op, ValueInfo>,
    facts: Facts,
    /// What holds on entry to each block that something has reached in this pass.
    on_entry: Vec<Option<Narrowed>>,
    is_done: Vec<bool>,
    /// A loop's header has gained a type.
    is_stale: bool,
    result: Type,
}

impl Solver {
    pub(crate) fn follow(
        &mut self,
        id: InstanceId,
        graph: &Graph<Op, ValueInfo>,
        looped: Option<&LoopBody>,
    ) -> (Facts, Type) {
        let (count, function) = (graph.blocks.len(), self.instance(id).body.function);
        // Types only grow, so starting from the last visit's saves passes.
        let mut types = self.instance(id).facts.types.clone();
        types.resize(graph.values.len(), Type::NEVER);
        graph.blocks[0]
            .params
            .iter()
            .zip(&self.instance(id).params)
            .for_each(|(param, &ty)| types[param.index()] = ty);
        let facts = Facts { types, blocks: Vec::new() };
        let mut flow = Flow {
            graph,
            facts,
            on_entry: Vec::new(),
            is_done: Vec::new(),
            is_stale: true,
            result: Type::NEVER,
        };
        let order = graph.reverse_postorder();
        let mut passes = 0;
        while std::mem::take(&mut flow.is_stale) && !self.has_given_up() {
            passes += 1;
            if passes > PATIENT_PASSES && self.is_open() && self.is_past_limit() {
                flow.assume_nothing_of_phis();
            }
            self.types.meter.charge(count + graph.values.len() / 4);
            (flow.on_entry, flow.is_done, flow.facts.blocks) =
                (vec![None; count], vec![false; count], vec![None; count]);
            flow.on_entry[0] = Some(Narrowed::default());
            for &block in &order {
                flow.is_done[block.index()] = true;
                let Some(narrowed) = flow.on_entry[block.index()].take() else { continue };
                self.types.meter.charge(graph[block].insts.len() + graph[block].end.args().len() / 4);
                let origin = |result| LoopBody::origin(looped, function, result);
                flow.facts.blocks[block.index()] = Some(flow.block(self, &graph[block], narrowed, origin));
            }
        }
        (flow.facts, flow.result)
    }

    /// The members of a type for which a test holds, and those for which it does not.
    pub fn split(&mut self, ty: Type, test: Test) -> (Type, Type) {
        let runtime = self.runtime().clone();
        let holds = |class: ClassId| match test {
            Test::Null => class == ClassId::NULL,
            Test::Type(test) => runtime.passes(class, test),
            Test::Variant(id) => class == runtime.variant_class(id),
            Test::Ok | Test::Selector(_) => false,
        };
        let foreign = match test {
            Test::Ok | Test::Selector(_) => return (ty, ty),
            Test::Null => TagSet::NONE,
            Test::Variant(_) => ty.foreign().and(TagSet::of(Tag::Variant)),
            Test::Type(TypeTest::Method(..) | TypeTest::Field(_)) => ty.foreign().and(TagSet::RECORDS),
            Test::Type(_) => ty.foreign(),
        };
        self.split_by(ty, foreign, holds)
    }

    /// The same for any test of a class, which the `foreign` values may pass or fail.
    pub fn split_by(&mut self, ty: Type, foreign: TagSet, holds: impl Fn(ClassId) -> bool) -> (Type, Type) {
        let values = TagSet::PLAIN.iter().filter(|&tag| ty.has(tag) && holds(ClassId(tag as u32)));
        let values = values.map(TagSet::of).fold(TagSet::NONE, TagSet::or);
        let yes = self.types.filter(ty, values.or(foreign), |shape: Shape, _| holds(shape.class()));
        (yes, self.types.filter(ty, TagSet::ALL.without(values), |shape, _| !holds(shape.class())))
    }
}

impl Flow<'_> {
    fn type_of(&self, narrowed: &Narrowed, value: ValueId) -> Type {
        narrowed.get(value).unwrap_or(self.facts.types[value.index()])
    }

    fn literal(&self, value: ValueId) -> Option<Constant> {
        if let Home::Constant(constant) = self.graph[value].home { Some(constant) } else { None }
    }

    /// Ends a search in which types creep on by one variable in each pass. Only an open world has no atom that `any` leaves out.
    fn assume_nothing_of_phis(&mut self) {
        for &phi in self.graph.blocks[1..].iter().flat_map(|block| &block.params) {
            if self.graph[phi].ownership == Ownership::Owned {
                self.facts.types[phi.index()] = Type::ANY;
            }
        }
    }

    fn widen(&mut self, solver: &mut Solver, value: ValueId, ty: Type) -> bool {
        let new = solver.types.union(self.facts.types[value.index()], ty);
        std::mem::replace(&mut self.facts.types[value.index()], new) != new
    }

    /// What is known of a value stays true, so a back edge adds nothing to what its header was entered with.
    fn reach(&mut self, solver: &mut Solver, target: BlockId, narrowed: &Narrowed) {
        match &mut self.on_entry[target.index()] {
            _ if self.is_done[target.index()] => {}
            Some(known) => known.0.retain(|(value, ty)| {
                narrowed.get(*value).map(|other| *ty = solver.types.union(*ty, other)).is_some()
            }),
            unknown => *unknown = Some(narrowed.clone()),
        }
    }

    fn block(
        &mut self,
        solver: &mut Solver,
        block: &Block<Op>,
        mut narrowed: Narrowed,
        origin: impl Fn(Option<ValueId>) -> Origin,
    ) -> BlockFacts {
        let mut facts = BlockFacts::default();
        for (index, inst) in block.insts.iter().enumerate() {
            let before: TypeList = inst.args.iter().map(|&arg| self.type_of(&narrowed, arg)).collect();
            facts.operands.extend_from_slice(&before);
            if let Some(error) = inst.error {
                self.reach(solver, error, &narrowed);
            }
            let mut after = before.clone();
            solver.origin = origin(inst.result);
            if let Some(&last) = inst.args.last() {
                solver.note_store(inst.op, self.graph[last].home);
            }
            let literals: SmallVec<[_; 4]> = inst.args.iter().map(|&arg| self.literal(arg)).collect();
            let result = solver.transfer(inst.op, &mut after, &literals);
            // What is left of a long block may be far more work than the budget allows.
            if result.is_never() || solver.has_given_up() {
                return BlockFacts { stops_at: Some(index), ..facts };
            }
            if let Some(value) = inst.result {
                self.widen(solver, value, result);
            }
            for ((&arg, before), after) in inst.args.iter().zip(before).zip(after) {
                if after != before {
                    narrowed.set(arg, after);
                }
            }
        }
        let operands: TypeList = block.end.args().iter().map(|&arg| self.type_of(&narrowed, arg)).collect();
        facts.operands.extend_from_slice(&operands);
        match block.end {
            Terminator::Jump(target, _) => {
                for (&param, ty) in self.graph[target].params.iter().zip(operands) {
                    self.is_stale |= self.widen(solver, param, ty) && self.is_done[target.index()];
                }
                self.reach(solver, target, &narrowed);
            }
            Terminator::Branch(condition, then, otherwise) => {
                let test = block.insts.iter().rev().find(|inst| inst.result == Some(condition));
                let split = test.and_then(|inst| {
                    let Op::Is(test) = inst.op else { return None };
                    Some((inst.args[0], solver.split(self.type_of(&narrowed, inst.args[0]), test)))
                });
                for (target, holds) in [(then, true), (otherwise, false)] {
                    if let Some((value, (yes, no))) = split {
                        narrowed.set(value, if holds { yes } else { no });
                    }
                    let is_impossible =
                        split.is_some_and(|(value, _)| self.type_of(&narrowed, value).is_never());
                    if !is_impossible && self.graph[condition].home != Home::Constant(Constant::Bool(!holds))
                    {
                        self.reach(solver, target, &narrowed);
                    }
                }
            }
            Terminator::Return(_) => {
                self.result = operands.iter().fold(self.result, |all, &ty| solver.types.union(all, ty))
            }
            Terminator::Raise | Terminator::Unreachable => {}
        }
        facts
    }
}
