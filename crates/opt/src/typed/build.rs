//! Builds an instance's typed IR from its MIR and what inference knows of it.

use foldhash::{HashMap, HashSet};
use nyash_infer::{InstanceId, Locations, LoopBody, Origin, Solver, Type, TypeList};
use nyash_kernel::{ClassId, Intrinsic, Iteration, Tag, TagSet, layout};
use nyash_mir::effects::Calls;
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_mir::{Op, Position, Sources, Test};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Span, Symbol};

use super::inline::{Exits, MAX_INLINED};
use super::leaving::{Doubts, Frame};
use super::{Kind, Typed, TypedGraph, TypedValue};
use crate::low::MethodTable;
use crate::{Heat, Place, PlaceId};

/// What making one instruction costs, with the passes on it.
const WORK_PER_INSTRUCTION: usize = 10;
/// Stands for the result of an instruction that has none.
pub(super) const NO_VALUE: ValueId = ValueId(u32::MAX);

/// A value, and its type at the place where it is used.
pub(super) type Use = (ValueId, Type);

pub(super) fn types_of(args: &[Use]) -> TypeList {
    args.iter().map(|&(_, ty)| ty).collect()
}

/// The MIR instruction that is being translated.
#[derive(Clone, Copy)]
pub(super) struct MirSite {
    pub op: Op,
    pub error: Option<BlockId>,
    pub span: Span,
    pub origin: Origin,
    /// Its result's type.
    pub ty: Type,
    pub is_cold: bool,
    /// It is one of the many cases of a dynamic call.
    pub is_crowded: bool,
}

/// What decides how a call is made.
pub struct Callees<'a> {
    pub heat: &'a dyn Fn(FunctionId) -> Heat,
    /// Those that are never inlined.
    pub bulky: &'a HashSet<FunctionId>,
    /// Those that the optimiser has made so far, if it may make any.
    pub tables: Option<&'a mut Vec<MethodTable>>,
    pub inlines: bool,
}

pub(super) struct Builder<'a> {
    pub solver: &'a mut Solver,
    pub callees: Callees<'a>,
    pub graph: TypedGraph,
    /// `None` where no path leads.
    pub block: Option<BlockId>,
    /// The function being built, then those being inlined.
    pub stack: Vec<FunctionId>,
    pub inlining_room: usize,
    /// The meter's count at which it gives up.
    limit: usize,
    /// The maps that have just been made. Until one is searched or a loop begins, the keys that it is given are new.
    pub new_maps: HashSet<ValueId>,
    /// The values that are text literals.
    pub literals: HashMap<ValueId, Symbol>,
    pub integers: HashMap<ValueId, i64>,
    /// Since the current instruction of the MIR began.
    pub doubts: Doubts,
    /// If they are wanted, and that of the current instruction of the MIR.
    places: Option<&'a mut Vec<Place>>,
    place: PlaceId,
}

/// If the meter passes `limit`, the graph is left unfinished, and must not be used.
pub fn build<'a>(
    solver: &'a mut Solver,
    id: InstanceId,
    callees: Callees<'a>,
    limit: usize,
    places: Option<&'a mut Vec<Place>>,
) -> TypedGraph {
    let inlining_room = if callees.inlines { MAX_INLINED } else { 0 };
    let mut builder = Builder {
        solver,
        callees,
        graph: Graph::default(),
        block: None,
        stack: Vec::new(),
        inlining_room,
        limit,
        new_maps: HashSet::default(),
        literals: HashMap::default(),
        integers: HashMap::default(),
        doubts: Doubts::default(),
        places,
        place: PlaceId::WHOLE,
    };
    let entry = builder.graph.add_block();
    let body = builder.solver.instance(id).body;
    let given: Vec<_> = builder
        .solver
        .with_graph(body, |_, mir, _| mir.blocks[0].params.iter().map(|&p| mir[p].ownership).collect());
    let params = builder.solver.instance(id).params.clone().into_iter().zip(given);
    let inputs: Values =
        params.map(|(ty, ownership)| builder.graph.add_param(entry, typed_value(ty, ownership))).collect();
    builder.block = Some(entry);
    builder.body(id, &inputs, None);
    builder.graph
}

fn typed_value(ty: Type, ownership: Ownership) -> TypedValue {
    TypedValue {
        ty,
        ownership: if ty.is_counted() || ownership == Ownership::Bool { ownership } else { Ownership::Plain },
    }
}

impl Builder<'_> {
    pub fn heat(&self, function: FunctionId) -> Heat {
        (self.callees.heat)(function)
    }

    /// Gives its result, or for one without, a value that means nothing.
    pub fn push(&mut self, mut inst: Inst<Typed>) -> ValueId {
        inst.op.place = self.place;
        let result = inst.result.unwrap_or(NO_VALUE);
        self.solver.types.meter.charge(WORK_PER_INSTRUCTION * nyash_mir::graph::weight(inst.args.len()));
        if self.solver.may_end_world(inst.op.writes) {
            self.doubts.on_error = true;
            self.doubts.afterwards |= !inst.op.takes_detours() || inst.error.is_none();
        }
        if let Some(block) = self.block {
            self.graph[block].insts.push(inst);
        }
        result
    }

    /// The instructions from here on are for that.
    fn move_to(&mut self, place: Place) {
        if let Some(places) = &mut self.places {
            self.place = PlaceId(places.len() as u32);
            places.push(place);
        }
    }

    /// An instruction that neither raises nor calls.
    pub fn simple(&mut self, kind: Kind, args: &[Use], result: Option<TypedValue>) -> ValueId {
        let result = result.map(|info| self.graph.add_value(info));
        let inst = Typed::inst(self.solver, kind, args, result);
        self.push(inst)
    }

    /// An instruction that does a site's work, or part of it, given its result's type and what its callees write. Nothing
    /// follows one whose result can be nothing.
    pub fn work(
        &mut self,
        site: MirSite,
        kind: Kind,
        args: &[Use],
        (ty, writes): (Type, Locations),
    ) -> ValueId {
        let result = site.op.result().map(|ownership| self.graph.add_value(typed_value(ty, ownership)));
        let mut inst = Typed::inst(self.solver, kind, args, result);
        let calls = inst.op.effects().calls != Calls::Nothing;
        inst.op.writes |= if calls { writes } else { Locations::NONE };
        let value = self.push(Inst { error: site.error, span: site.span, ..inst });
        if ty.is_never() {
            self.terminate(Terminator::Unreachable);
        }
        value
    }

    /// A site's result and writes when its operands have these types.
    pub fn evaluate(&mut self, site: MirSite, args: &[Use]) -> (Type, Locations) {
        self.solver.evaluate(site.op, &types_of(args), site.origin)
    }

    pub fn terminate(&mut self, end: Terminator) {
        if let Some(block) = self.block.take() {
            self.graph[block].end = end;
        }
    }

    pub fn constant(&mut self, constant: Constant, ty: Type) -> Use {
        let ownership = Op::Const(constant).result().unwrap_or(Ownership::Plain);
        let value = self.simple(Kind::Mir(Op::Const(constant)), &[], Some(TypedValue { ty, ownership }));
        match constant {
            Constant::Text(text) => _ = self.literals.insert(value, text),
            Constant::Integer(integer) => _ = self.integers.insert(value, integer),
            _ => {}
        }
        (value, ty)
    }

    pub fn integer(&mut self, value: i64) -> Use {
        self.constant(Constant::Integer(value), Type::INTEGER)
    }

    pub fn null(&mut self) -> ValueId {
        self.constant(Constant::Null, Type::NULL).0
    }

    pub fn release(&mut self, (value, ty): Use) {
        if self.graph[value].ownership == Ownership::Owned {
            self.simple(Kind::Mir(Op::Release), &[(value, ty)], None);
        }
    }

    pub fn retain(&mut self, (value, ty): Use) -> ValueId {
        match self.graph[value].ownership {
            Ownership::Bool | Ownership::Plain => value,
            Ownership::Owned | Ownership::Borrowed => {
                self.simple(Kind::Mir(Op::Retain), &[(value, ty)], Some(TypedValue::owned(ty)))
            }
        }
    }

    /// Goes one of two ways, which meet again. Each gives a value if there is a type for it.
    pub fn either(
        &mut self,
        condition: ValueId,
        ty: Option<Type>,
        then: impl FnOnce(&mut Self) -> ValueId,
        otherwise: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let [yes, no, merge] = [(); 3].map(|()| self.graph.add_block());
        let result = ty.map(|ty| self.graph.add_param(merge, TypedValue::owned(ty)));
        let mut is_merged = false;
        let mut finish = |builder: &mut Self, value: ValueId| {
            is_merged |= builder.block.is_some();
            builder.terminate(Terminator::Jump(merge, result.map(|_| value).into_iter().collect::<Values>()));
        };
        self.terminate(Terminator::Branch(condition, yes, no));
        self.block = Some(yes);
        let value = then(self);
        finish(self, value);
        self.block = Some(no);
        let value = otherwise(self);
        finish(self, value);
        self.block = is_merged.then_some(merge);
        result.unwrap_or(NO_VALUE)
    }

    /// Translates an instance's blocks, starting in the current one.
    pub fn body(&mut self, id: InstanceId, inputs: &[ValueId], exits: Option<Exits>) {
        let body = self.solver.instance(id).body;
        let facts = self.solver.instance(id).facts.clone();
        let module = self.solver.mir.clone();
        let looped = self.solver.loop_body(body);
        let mir = looped.as_ref().map_or(&module.function(body.function).graph, |looped| &looped.graph);
        let mut values = vec![NO_VALUE; mir.values.len()];
        let mut blocks = vec![self.block.unwrap_or(BlockId::ENTRY); mir.blocks.len()];
        mir.blocks[0].params.iter().zip(inputs).for_each(|(param, &input)| values[param.index()] = input);
        for block in mir.block_ids().skip(1) {
            blocks[block.index()] = self.graph.add_block();
            for &param in &mir[block].params {
                let info = typed_value(facts.types[param.index()], mir[param].ownership);
                values[param.index()] = self.graph.add_param(blocks[block.index()], info);
            }
        }
        let sources = self.places.is_some().then(|| Sources::new(mir));
        let (function, caller) = (body.function, exits.map(|_| self.place));
        self.move_to(Place { function, span: module.runtime().program()[function].span, caller });
        let frame = Frame { instance: id, mir, exits, liveness: Default::default() };
        if exits.is_none() && looped.is_none() {
            self.entry_safepoint(&frame, &values);
        }
        let mut doubts = self.doubts;
        self.stack.push(body.function);
        let mut is_reached = vec![false; mir.blocks.len()];
        is_reached[0] = true;
        for id in mir.reverse_postorder() {
            let Some(known) = facts.blocks[id.index()].as_ref().filter(|_| is_reached[id.index()]) else {
                continue;
            };
            let mut types = known.operands.iter().copied();
            let is_cold = mir[id].cold || exits.is_some_and(|exits| exits.is_cold);
            self.block = Some(blocks[id.index()]);
            if let Some(call) = exits.and_then(|exits| exits.base_cases?.instead_of(id)) {
                self.terminate(Terminator::Jump(call, Values::new()));
                continue;
            }
            for (index, inst) in mir[id].insts.iter().enumerate() {
                let args: smallvec::SmallVec<[Use; 4]> =
                    inst.args.iter().map(|arg| values[arg.index()]).zip(&mut types).collect();
                let origin = LoopBody::origin(looped.as_deref(), body.function, inst.result);
                let ty = inst.result.map_or(Type::NULL, |result| facts.types[result.index()]);
                let error = inst.error.filter(|_| self.can_raise(inst.op, &args));
                if let Some(error) = error {
                    is_reached[error.index()] = true;
                }
                let error = error.map(|error| blocks[error.index()]);
                let watched =
                    error.filter(|_| self.solver.follows_host()).map(|error| [self.graph.add_block(), error]);
                let error = watched.map(|[watch, _]| watch).or(error);
                self.doubts = Doubts::default();
                if let Some(span) = sources.as_ref().and_then(|sources| sources.of(inst)) {
                    self.move_to(Place { function, span, caller });
                }
                let value = self.inst(
                    MirSite { op: inst.op, error, span: inst.span, origin, ty, is_cold, is_crowded: false },
                    &args,
                );
                if let Some(result) = inst.result {
                    values[result.index()] = value;
                }
                let after = Position { block: id, index: index as u32 + 1, awaits: false };
                if let Some(watched) = watched {
                    self.watch_errors(&frame, &values, after, watched);
                }
                if self.doubts.afterwards {
                    self.leave_if_ended(&frame, &values, after);
                }
                doubts.on_error |= self.doubts.on_error;
                let is_spent = self.solver.types.meter.spent() > self.limit;
                if known.stops_at == Some(index) || self.block.is_none() || is_spent {
                    self.terminate(Terminator::Unreachable);
                    break;
                }
            }
            if self.block.is_some() {
                let args: Vec<Use> =
                    mir[id].end.args().iter().map(|arg| values[arg.index()]).zip(types).collect();
                let targets: Vec<_> =
                    mir[id].end.targets().filter(|target| facts.blocks[target.index()].is_some()).collect();
                targets.iter().for_each(|target| is_reached[target.index()] = true);
                let targets: Vec<_> = targets.into_iter().map(|target| blocks[target.index()]).collect();
                self.end(&mir[id].end, &args, &targets, exits, looped.as_deref().map(|looped| (looped, id)));
            }
        }
        self.stack.pop();
        self.place = caller.unwrap_or_default();
        self.doubts = doubts;
    }

    fn entry_safepoint(&mut self, frame: &Frame, values: &[ValueId]) {
        let [watch, overflow] = [(); 2].map(|()| self.graph.add_block());
        self.graph[overflow].end = Terminator::Raise;
        let safepoint = Typed::inst(self.solver, Kind::Mir(Op::Safepoint), &[], None);
        self.push(Inst { error: Some(watch), ..safepoint });
        self.watch_errors(frame, values, Position::start_of(BlockId::ENTRY), [watch, overflow]);
    }

    /// `targets` are those that inference has found to be reachable.
    fn end(
        &mut self,
        end: &Terminator,
        args: &[Use],
        targets: &[BlockId],
        exits: Option<Exits>,
        looped: Option<(&LoopBody, BlockId)>,
    ) {
        let values: Values = args.iter().map(|arg| arg.0).collect();
        let end = match (end, targets, exits, looped) {
            (Terminator::Jump(..), &[target], ..) => Terminator::Jump(target, values),
            (Terminator::Branch(..), &[target], ..) => Terminator::Jump(target, Values::new()),
            (Terminator::Branch(..), &[then, otherwise], ..) => {
                Terminator::Branch(values[0], then, otherwise)
            }
            (Terminator::Return(_), _, Some(exits), _) => Terminator::Jump(exits.returned, values),
            (Terminator::Raise, _, Some(exits), _) => Terminator::Jump(exits.raised, values),
            (Terminator::Return(_), _, _, Some((looped, block))) => {
                let (next, homes) = &looped.exits[&block];
                for (&home, &value) in homes.iter().zip(args) {
                    self.simple(Kind::Spill { home, is_in_frame: true, takes: true }, &[value], None);
                }
                Terminator::Return([self.integer(Position::start_of(*next).to_bits() as i64).0][..].into())
            }
            (Terminator::Return(_), ..) => Terminator::Return(values),
            (Terminator::Raise, ..) => Terminator::Raise,
            _ => Terminator::Unreachable,
        };
        self.terminate(end);
    }

    pub fn is_within(&self, ty: Type, tags: TagSet) -> bool {
        self.solver.types.tags(ty).within(tags)
    }

    fn can_raise(&self, op: Op, args: &[Use]) -> bool {
        match op {
            Op::NewArray => !self.is_short_list(args),
            Op::NewMap => !self.is_record(args),
            _ => self.solver.may_raise(op, &types_of(args)),
        }
    }

    /// The rest of a type, if that is its own sequence and `for` refuses null, which it does once it has taken the keys.
    fn walked_unless_null(&self, op: Op, ty: Type) -> Option<Type> {
        let present = ty.without(Tag::Null);
        let refuses_null = self.solver.runtime().iteration(ClassId::NULL) == Iteration::None;
        (refuses_null && !present.is_never() && !self.solver.may_raise(op, &[present])).then_some(present)
    }

    /// The class of a subject that is one provider's box, or a null that is refused, and the intrinsic that gives its sequence.
    fn snapshot_of(&mut self, op: Op, ty: Type) -> Option<(ClassId, Option<Intrinsic>)> {
        let [case] = self.solver.types.cases(ty.without(Tag::Null))[..] else { return None };
        let runtime = self.solver.runtime();
        let takes_null = ty.has(Tag::Null) && op.sequence(runtime, ClassId::NULL).is_some();
        let method = op.snapshot_method(runtime, case.class).filter(|_| !ty.is_foreign() && !takes_null)?;
        Some((case.class, method.intrinsic))
    }

    pub fn is_short_list(&self, elements: &[Use]) -> bool {
        self.solver.has_builtin_arrays() && layout::inline_items(elements.len()) >= elements.len()
    }

    fn has_bytes(&mut self, ty: Type) -> bool {
        let runtime = self.solver.runtime().clone();
        !ty.is_foreign() && self.solver.types.cases(ty).iter().all(|case| runtime.has_bytes(case.class))
    }

    fn inst(&mut self, site: MirSite, args: &[Use]) -> ValueId {
        let runtime = self.solver.runtime().clone();
        let is_safe = site.error.is_none();
        let is_list = |builder: &Self| builder.is_within(args[0].1, TagSet::of(Tag::List));
        match site.op {
            Op::Const(constant) => self.constant(constant, site.ty).0,
            Op::Move => args[0].0,
            Op::Retain => self.retain(args[0]),
            Op::Release | Op::Assign => {
                self.release(args[args.len() - 1]);
                args[0].0
            }
            Op::Show(_) | Op::LoopItems { .. } if is_safe => self.retain(args[0]),
            Op::Expect(_) if is_safe => NO_VALUE,
            // Nothing else can see the box, and its release follows.
            Op::Abandon if !self.solver.is_mortal(args[0].1) => NO_VALUE,
            Op::LoopKeys if is_safe => self.null(),
            // Such as `for x in rows[i]`, where only a missing row would raise.
            Op::LoopItems { .. } if let Some(present) = self.walked_unless_null(site.op, args[0].1) => {
                self.require(site, args, 0, present);
                self.retain((args[0].0, present))
            }
            Op::LoopKeys if self.walked_unless_null(site.op, args[0].1).is_some() => self.null(),
            Op::LoopKeys | Op::LoopItems { .. }
                if let Some((class, intrinsic)) = self.snapshot_of(site.op, args[0].1) =>
            {
                self.require(site, args, 0, args[0].1.without(Tag::Null));
                self.native(site, Some(class), intrinsic, false, &[(args[0].0, args[0].1.without(Tag::Null))])
            }
            Op::SequenceLength if is_list(self) => self.length(args[0]).0,
            Op::SequenceItem if args[0].1 == Type::NULL => args[1].0,
            Op::SequenceItem if is_list(self) => self.element(args, site.ty),
            Op::SequenceLength | Op::SequenceItem if self.has_bytes(args[0].1) => {
                let intrinsic = if args.len() == 1 { Intrinsic::BytesLength } else { Intrinsic::BytesGet };
                self.native(site, None, Some(intrinsic), false, args)
            }
            Op::Load(place) | Op::Store(place) => self.variable(site, place, args),
            Op::Part(slot) => self.get(Some(args[0]), slot, site.ty),
            // A plain value may as well stay.
            Op::Vacate(slot) if !self.solver.read(args[0].1, slot).is_counted() => NO_VALUE,
            Op::Fill(slot) | Op::Vacate(slot) => {
                self.set(Some(args[0]), slot, args[1]);
                NO_VALUE
            }
            Op::Is(test @ (Test::Null | Test::Variant(_) | Test::Type(_))) if !args[0].1.is_foreign() => {
                let (yes, no) = self.solver.split(args[0].1, test);
                // A dead box answers `is` as it did, but no longer has its class.
                if !no.is_never() && matches!(test, Test::Type(_)) && self.solver.is_mortal(yes) {
                    return self.general(site, args);
                }
                self.test(args[0], yes, false)
            }
            Op::NewShared => self.make(site.ty, Tag::Record, ClassId::VARIABLE, 0, args),
            Op::NewBox(id) | Op::Make(id) => {
                let (declaration, mut fields) = (&runtime.program()[id], args.to_vec());
                fields.resize(declaration.fields.len(), self.constant(Constant::Null, Type::NULL));
                let flags = if declaration.finaliser.is_some() { layout::HAS_FINALISER } else { 0 };
                self.make(site.ty, Tag::Record, runtime.box_class(id), flags, &fields)
            }
            Op::NewVariant(id) => self.make(site.ty, Tag::Variant, runtime.variant_class(id), 0, args),
            Op::NewClosure(id) => {
                let slots = [&[self.integer(id.0.into())], args].concat();
                self.make(site.ty, Tag::Function, ClassId::FUNCTION, 0, &slots)
            }
            Op::NewArray if is_safe => self.simple(Kind::MakeList, args, Some(TypedValue::owned(site.ty))),
            Op::NewProvided(name) => match runtime.registry().get_class(&runtime.program()[name]) {
                Some(class) if args.is_empty() && is_stateless(&runtime, class) => {
                    self.make(site.ty, Tag::Record, class, 0, &[])
                }
                Some(class) => match runtime.class(class).behaviour.constructor_intrinsic(args.len()) {
                    Some(Intrinsic::NewList) => {
                        self.simple(Kind::MakeList, &[], Some(TypedValue::owned(site.ty)))
                    }
                    Some(Intrinsic::NewMap) if self.is_record(&[]) => self.make_map(site, &[]),
                    _ => self.general(site, args),
                },
                None => self.general(site, args),
            },
            Op::NewMap if is_safe => self.make_map(site, args),
            Op::Safepoint => {
                self.new_maps.clear();
                self.general(site, args)
            }
            Op::GetField(selector) | Op::SetField(selector) => self.field(site, selector, args),
            Op::BoxCall(selector) => self.method_call(site, selector, args),
            Op::CallValue => self.value_call(site, args),
            Op::ExternCall(name) => match runtime.registry().get_extern(&runtime.program()[name], args.len())
            {
                Some(function) => self.native(site, None, function.intrinsic, false, args),
                None => self.general(site, args),
            },
            Op::Call(function) => self.call(site, function, args),
            _ => self.general(site, args),
        }
    }

    pub fn general(&mut self, site: MirSite, args: &[Use]) -> ValueId {
        let outcome = self.evaluate(site, args);
        self.work(site, Kind::Mir(site.op), args, outcome)
    }

    pub fn test(&mut self, value: Use, ty: Type, mortal: bool) -> ValueId {
        self.simple(Kind::Is { ty, mortal }, &[value], Some(TypedValue::ANSWER))
    }

    pub fn make(&mut self, ty: Type, tag: Tag, class: ClassId, flags: u16, slots: &[Use]) -> ValueId {
        self.simple(Kind::Make { tag, class, flags }, slots, Some(TypedValue::owned(ty)))
    }
}

fn is_stateless(runtime: &nyash_kernel::NyashRuntime, class: ClassId) -> bool {
    let behaviour = &runtime.class(class).behaviour;
    behaviour.traits().storage == nyash_kernel::Storage::Stateless && behaviour.lifecycle().is_none()
}
