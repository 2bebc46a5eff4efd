//! Builds an instance's typed IR from its MIR and what inference knows of it.

use foldhash::{HashMap, HashSet};
use nyash_kernel::{ClassId, Intrinsic, Tag, layout};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_mir::{Expectation, Op, Place, Test, ValueInfo};
use nyash_model::hir::{BinaryOp, Constant, UnaryOp};
use nyash_model::{FunctionId, Span, Symbol};
use nyash_native::TagSet;

use super::{Kind, Typed, TypedGraph, TypedValue};
use crate::Heat;
use crate::body::{BodyId, LoopBody};
use crate::infer::{ITEMS, InstanceId, Locations, Signature, Solver};
use crate::types::{Origin, Type};

/// Sizes count the instructions that do real work. A tiny callee is no larger than its call.
const TINY: usize = 8;
const MAX_CALLEE: usize = 60;
const MAX_RECURSIVE_CALLEE: usize = 14;
const MAX_RECURSION: usize = 2;
const MAX_DEPTH: usize = 12;
/// Cranelift's time goes by size, so a function stops taking callees in at this one.
const MAX_INLINED: usize = 250;

/// A value, and its type at the place where it is used.
pub(super) type Use = (ValueId, Type);

/// The MIR instruction that is being translated.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub op: Op,
    pub error: Option<BlockId>,
    pub span: Span,
    pub origin: Origin,
    /// Its result's type.
    pub ty: Type,
    pub is_cold: bool,
}

/// Where the ends of an inlined function lead.
#[derive(Clone, Copy)]
struct Exits {
    returned: BlockId,
    raised: BlockId,
    is_cold: bool,
}

pub(super) struct Builder<'a> {
    pub solver: &'a mut Solver,
    pub heat: &'a dyn Fn(FunctionId) -> Heat,
    pub graph: TypedGraph,
    /// `None` where no path leads.
    pub block: Option<BlockId>,
    /// The function being built, then those being inlined.
    stack: Vec<FunctionId>,
    inlining_room: usize,
    /// Of the instruction that is being translated.
    span: Span,
    /// The place of each map literal so far, which the calls that fill it have too.
    pub map_literals: HashSet<Span>,
    /// The values that are text literals.
    pub literals: HashMap<ValueId, Symbol>,
}

pub fn build(
    solver: &mut Solver,
    id: InstanceId,
    heat: &dyn Fn(FunctionId) -> Heat,
    inlines: bool,
) -> TypedGraph {
    let inlining_room = if inlines { MAX_INLINED } else { 0 };
    let mut builder = Builder {
        solver,
        heat,
        graph: Graph::default(),
        block: None,
        stack: Vec::new(),
        inlining_room,
        span: Span::default(),
        map_literals: HashSet::default(),
        literals: HashMap::default(),
    };
    let (entry, body) = (builder.graph.add_block(), builder.solver.instance(id).body);
    let given: Vec<_> = builder
        .solver
        .with_graph(body, |_, mir, _| mir.blocks[0].params.iter().map(|&p| mir[p].ownership).collect());
    let params = builder.solver.instance(id).params.clone().into_iter().zip(given);
    let inputs: Values =
        params.map(|(ty, ownership)| builder.graph.add_param(entry, typed_value(ty, ownership))).collect();
    builder.block = Some(entry);
    if body.looped.is_none() {
        let overflow = builder.graph.add_block();
        builder.graph[overflow].end = Terminator::Raise;
        builder.push(Typed::new(Kind::Mir(Op::Safepoint), &[]), &[], None, Some(overflow), Span::default());
    }
    builder.body(id, &inputs, None);
    builder.graph
}

fn typed_value(ty: Type, ownership: Ownership) -> TypedValue {
    TypedValue {
        ty,
        ownership: if ty.is_counted() || ownership == Ownership::Bool { ownership } else { Ownership::Plain },
    }
}

/// The instructions that do real work, outside the blocks that only errors reach.
fn size(mir: &Graph<Op, ValueInfo>) -> usize {
    let warm = mir.blocks.iter().filter(|block| !block.cold).flat_map(|block| &block.insts);
    warm.filter(|inst| !matches!(inst.op, Op::Const(_) | Op::Retain | Op::Release | Op::Move | Op::Assign))
        .count()
}

impl Builder<'_> {
    pub fn push(
        &mut self,
        op: Typed,
        args: &[ValueId],
        result: Option<TypedValue>,
        error: Option<BlockId>,
        span: Span,
    ) -> ValueId {
        let result = result.map(|info| self.graph.add_value(info));
        if let Some(block) = self.block {
            self.graph[block].insts.push(Inst { result, op, args: args.into(), error, span });
        }
        result.unwrap_or(ValueId(0))
    }

    /// An instruction that neither raises nor touches a slot.
    pub fn simple(&mut self, kind: Kind, args: &[Use], result: Option<TypedValue>) -> ValueId {
        let (values, types): (Values, Signature) = args.iter().copied().unzip();
        self.push(Typed::new(kind, &types), &values, result, None, Span::default())
    }

    /// An instruction that does a site's work, or part of it. Nothing follows one whose result can be nothing.
    pub fn work(&mut self, site: Site, kind: Kind, args: &[Use], (ty, writes): (Type, Locations)) -> ValueId {
        let (values, types): (Values, Signature) = args.iter().copied().unzip();
        let result = site.op.result().map(|ownership| typed_value(ty, ownership));
        let value =
            self.push(Typed { writes, ..Typed::new(kind, &types) }, &values, result, site.error, site.span);
        if ty.is_never() {
            self.terminate(Terminator::Unreachable);
        }
        value
    }

    /// A site's result and writes when its operands have these types.
    pub fn evaluate(&mut self, site: Site, args: &[Use]) -> (Type, Locations) {
        let types: Signature = args.iter().map(|arg| arg.1).collect();
        let (ty, writes) = self.solver.evaluate(site.op, &types, site.origin);
        (ty, writes | self.solver.finalisers_write())
    }

    pub fn terminate(&mut self, end: Terminator) {
        if let Some(block) = self.block.take() {
            self.graph[block].end = end;
        }
    }

    pub fn constant(&mut self, constant: Constant, ty: Type) -> Use {
        let ownership = Op::Const(constant).result().unwrap_or(Ownership::Plain);
        let value = self.simple(Kind::Mir(Op::Const(constant)), &[], Some(TypedValue { ty, ownership }));
        if let Constant::Text(text) = constant {
            self.literals.insert(value, text);
        }
        (value, ty)
    }

    pub fn null(&mut self) -> ValueId {
        self.constant(Constant::Null, Type::NULL).0
    }

    pub fn release(&mut self, (value, ty): Use) {
        if self.graph[value].ownership == Ownership::Owned {
            let writes = if ty.has_boxes() { self.solver.finalisers_write() } else { Locations::NONE };
            self.push(
                Typed { writes, ..Typed::new(Kind::Mir(Op::Release), &[ty]) },
                &[value],
                None,
                None,
                Span::default(),
            );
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
        result.unwrap_or(ValueId(0))
    }

    /// Translates an instance's blocks, starting in the current one.
    fn body(&mut self, id: InstanceId, inputs: &[ValueId], exits: Option<Exits>) {
        let (body, module) = (self.solver.instance(id).body, self.solver.mir.clone());
        let (looped, facts) = (self.solver.loop_body(body), self.solver.instance(id).facts.clone());
        let mir = looped.as_ref().map_or(&module.function(body.function).graph, |looped| &looped.graph);
        let mut values = vec![ValueId(0); mir.values.len()];
        let mut blocks = vec![self.block.unwrap_or(BlockId::ENTRY); mir.blocks.len()];
        mir.blocks[0].params.iter().zip(inputs).for_each(|(param, &input)| values[param.index()] = input);
        for block in mir.block_ids().skip(1) {
            blocks[block.index()] = self.graph.add_block();
            for &param in &mir[block].params {
                let info = typed_value(facts.types[param.index()], mir[param].ownership);
                values[param.index()] = self.graph.add_param(blocks[block.index()], info);
            }
        }
        self.stack.push(body.function);
        let mut is_reached = vec![false; mir.blocks.len()];
        is_reached[0] = true;
        for id in mir.reverse_postorder() {
            let Some(known) = facts.blocks[id.index()].as_ref().filter(|_| is_reached[id.index()]) else {
                continue;
            };
            let (mut types, is_cold) =
                (known.operands.iter().copied(), mir[id].cold || exits.is_some_and(|exits| exits.is_cold));
            self.block = Some(blocks[id.index()]);
            for (index, inst) in mir[id].insts.iter().enumerate() {
                let args: smallvec::SmallVec<[Use; 4]> =
                    inst.args.iter().map(|arg| values[arg.index()]).zip(&mut types).collect();
                let origin = LoopBody::origin(looped.as_deref(), body.function, inst.result);
                let ty = inst.result.map_or(Type::NULL, |result| facts.types[result.index()]);
                let error = inst.error.filter(|_| self.can_raise(inst.op, &args));
                error.into_iter().for_each(|error| is_reached[error.index()] = true);
                let error = error.map(|error| blocks[error.index()]);
                let value =
                    self.inst(Site { op: inst.op, error, span: inst.span, origin, ty, is_cold }, &args);
                inst.result.into_iter().for_each(|result| values[result.index()] = value);
                if known.stops_at == Some(index) || self.block.is_none() {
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
                homes
                    .iter()
                    .zip(args)
                    .for_each(|(&home, &value)| _ = self.simple(Kind::Spill(home), &[value], None));
                Terminator::Return(
                    [self.constant(Constant::Integer(next.0.into()), Type::INTEGER).0][..].into(),
                )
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

    /// False only where the operands' types rule an error out.
    fn can_raise(&self, op: Op, args: &[Use]) -> bool {
        let all = |tags| args.iter().all(|arg| self.is_within(arg.1, tags));
        let any_is = |tag| args.iter().any(|arg| self.is_within(arg.1, TagSet::of(tag)));
        let conditions = TagSet::NUMBERS.or(TagSet::of(Tag::Bool)).or(TagSet::of(Tag::Text));
        !match op {
            Op::BinOp(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply) => {
                all(TagSet::NUMBERS) && any_is(Tag::Float)
            }
            Op::BinOp(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) | Op::Unary(UnaryOp::Invert) => {
                all(TagSet::of(Tag::Integer))
            }
            Op::Expect(Expectation::RangeBound) => all(TagSet::of(Tag::Integer)),
            Op::Expect(Expectation::Alive) => !self.solver.is_mortal(args[0].1),
            Op::Compare(op) if op.is_equality() => {
                args.iter().any(|arg| !self.solver.types.tags(arg.1).has(Tag::Variant))
            }
            Op::Compare(_) => all(TagSet::NUMBERS) || all(TagSet::of(Tag::Text)),
            Op::Truth | Op::Unary(UnaryOp::Not) | Op::Show(Some(_)) => all(conditions),
            Op::Show(None) => all(conditions.or(TagSet::of(Tag::Null))),
            Op::Unary(UnaryOp::Negate) => all(TagSet::of(Tag::Float)),
            Op::NewArray => self.is_short_list(args),
            Op::LoopKeys | Op::LoopItems { .. } | Op::SequenceLength => {
                all(TagSet::of(Tag::List).or(TagSet::of(Tag::Text)))
            }
            Op::SequenceItem => self.is_within(args[0].1, TagSet::of(Tag::List).or(TagSet::of(Tag::Null))),
            _ => false,
        }
    }

    fn is_short_list(&self, elements: &[Use]) -> bool {
        self.solver.has_builtin_arrays() && layout::inline_items(elements.len()) >= elements.len()
    }

    fn inst(&mut self, site: Site, args: &[Use]) -> ValueId {
        let runtime = self.solver.runtime().clone();
        let is_safe = site.error.is_none();
        self.span = site.span;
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
            Op::Expect(_) if is_safe => ValueId(0),
            Op::LoopKeys if is_safe => self.null(),
            Op::SequenceLength if is_list(self) => self.length(args[0]).0,
            Op::SequenceItem if args[0].1 == Type::NULL => args[1].0,
            Op::SequenceItem if is_list(self) => self.element(args, site.ty),
            Op::Load(place) | Op::Store(place) => self.variable(site, place, args),
            Op::Part(slot) => self.get(Some(args[0]), args[0].1, slot, site.ty),
            Op::Is(test @ (Test::Null | Test::Variant(_) | Test::Type(_))) if !args[0].1.is_foreign() => {
                let (yes, no) = self.solver.split(args[0].1, test);
                // A dead box answers `is` as it did, but no longer has its class.
                if !no.is_never() && matches!(test, Test::Type(_)) && self.solver.is_mortal(yes) {
                    return self.general(site, args);
                }
                self.test(args[0], yes, false)
            }
            Op::NewShared => self.make(site.ty, Tag::Record, ClassId::VARIABLE, 0, args),
            Op::NewBox(id) => {
                let declaration = &runtime.program()[id];
                let fields = vec![self.constant(Constant::Null, Type::NULL); declaration.fields.len()];
                let flags = if declaration.finaliser.is_some() { layout::HAS_FINALISER } else { 0 };
                self.make(site.ty, Tag::Record, runtime.box_class(id), flags, &fields)
            }
            Op::NewVariant(id) => self.make(site.ty, Tag::Variant, runtime.variant_class(id), 0, args),
            Op::NewClosure(id) => {
                let slots = [&[self.constant(Constant::Integer(id.0.into()), Type::INTEGER)], args].concat();
                self.make(site.ty, Tag::Function, ClassId::FUNCTION, 0, &slots)
            }
            Op::NewArray if is_safe => self.simple(Kind::MakeList, args, Some(TypedValue::owned(site.ty))),
            Op::NewProvided(name) => match runtime.registry().get_class(&runtime.program()[name]) {
                Some(class) if args.is_empty() && is_stateless(&runtime, class) => {
                    self.make(site.ty, Tag::Record, class, 0, &[])
                }
                Some(class)
                    if runtime.class(class).behaviour.constructor_intrinsic(args.len())
                        == Some(Intrinsic::NewList) =>
                {
                    self.simple(Kind::MakeList, &[], Some(TypedValue::owned(site.ty)))
                }
                _ => self.general(site, args),
            },
            Op::NewMap => {
                self.map_literals.insert(site.span);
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

    pub fn general(&mut self, site: Site, args: &[Use]) -> ValueId {
        let (ty, writes) = self.evaluate(site, args);
        let is_pure = matches!(site.op, Op::Compare(_) | Op::Truth | Op::Is(_) | Op::Join)
            || matches!(site.op, Op::BinOp(_) | Op::Unary(_) | Op::Show(_)) && !ty.is_counted();
        self.work(site, Kind::Mir(site.op), args, (ty, if is_pure { Locations::NONE } else { writes }))
    }

    pub fn test(&mut self, value: Use, ty: Type, mortal: bool) -> ValueId {
        self.simple(Kind::Is { ty, mortal }, &[value], Some(TypedValue::ANSWER))
    }

    pub fn make(&mut self, ty: Type, tag: Tag, class: ClassId, flags: u16, slots: &[Use]) -> ValueId {
        self.simple(Kind::Make { tag, class, flags }, slots, Some(TypedValue::owned(ty)))
    }

    /// A read of a slot of the cells of type `holders`.
    pub fn load(&mut self, kind: Kind, args: &[Use], holders: Type, slot: u32, ty: Type) -> ValueId {
        let (values, types): (Values, Signature) = args.iter().copied().unzip();
        let reads = self.solver.locations(holders, slot);
        let value = self.push(
            Typed { reads, ..Typed::new(kind, &types) },
            &values,
            Some(TypedValue::owned(ty)),
            None,
            self.span,
        );
        if ty.is_never() {
            self.terminate(Terminator::Unreachable);
        }
        value
    }

    pub fn length(&mut self, list: Use) -> Use {
        (self.load(Kind::Length, &[list], list.1, ITEMS, Type::INTEGER), Type::INTEGER)
    }

    pub fn element(&mut self, args: &[Use], ty: Type) -> ValueId {
        self.load(Kind::Element, args, args[0].1, ITEMS, ty)
    }

    fn is_initialising(&self) -> bool {
        self.stack.last().is_some_and(|&function| self.solver.is_initialising(function))
    }

    pub fn get(&mut self, holder: Option<Use>, holders: Type, slot: u32, ty: Type) -> ValueId {
        let safe = !self.is_initialising() && !holders.is_foreign() && !self.solver.is_mortal(holders);
        self.load(Kind::Get { slot, safe, only: None }, holder.as_slice(), holders, slot, ty)
    }

    /// Says of the `get` that has just been written what its one number is.
    pub fn note_only_number(&mut self, value: ValueId, number: Option<Constant>) -> ValueId {
        let last = self.block.and_then(|block| self.graph[block].insts.last_mut());
        if let Some(Kind::Get { only, .. }) = last.map(|inst| &mut inst.op.kind) {
            *only = number;
        }
        value
    }

    /// What may be written by a store into a slot that has a `held`.
    pub fn writes_over(&mut self, holders: Type, slot: u32, held: Type) -> Locations {
        let finalisers = if held.has_boxes() { self.solver.finalisers_write() } else { Locations::NONE };
        self.solver.locations(holders, slot) | finalisers
    }

    pub fn set(&mut self, args: &[Use], holders: Type, slot: u32, may_be_unset: bool) {
        let (values, types): (Values, Signature) = args.iter().copied().unzip();
        let held = self.solver.read(holders, slot);
        let held = self
            .solver
            .types
            .union(held, if may_be_unset || self.is_initialising() { Type::NULL } else { Type::NEVER });
        let writes = self.writes_over(holders, slot, held);
        self.push(
            Typed { writes, ..Typed::new(Kind::Set { slot, held }, &types) },
            &values,
            None,
            None,
            Span::default(),
        );
    }

    fn variable(&mut self, site: Site, place: Place, args: &[Use]) -> ValueId {
        let is_global = matches!(place, Place::Global(_));
        let (holders, slot) = self.solver.place(place, &args.iter().map(|arg| arg.1).collect::<Signature>());
        let cell = match place {
            Place::SharedCapture(index) => {
                Some((self.get(Some(args[0]), args[0].1, layout::FIRST_CAPTURE + index, holders), holders))
            }
            _ => None,
        };
        let holder = cell.or(args.first().copied().filter(|_| !is_global));
        let value = match site.op {
            Op::Load(Place::Global(id)) => {
                let value = self.get(holder, holders, slot, site.ty);
                self.note_only_number(value, self.solver.only_number_in_global(id))
            }
            Op::Load(_) => self.get(holder, holders, slot, site.ty),
            _ => {
                self.set(&[holder.as_slice(), &args[args.len() - 1..]].concat(), holders, slot, is_global);
                ValueId(0)
            }
        };
        cell.into_iter().for_each(|cell| self.release(cell));
        value
    }

    pub fn call(&mut self, site: Site, function: FunctionId, args: &[Use]) -> ValueId {
        let site = Site { op: Op::Call(function), ..site };
        let heat = (self.heat)(function);
        if heat == Heat::Unused && self.solver.is_open() {
            return self.work(
                site,
                Kind::Mir(site.op),
                args,
                (site.ty, self.solver.function_writes(function)),
            );
        }
        let (size, types) = (
            size(&self.solver.mir.function(function).graph),
            args.iter().map(|arg| arg.1).collect::<Signature>(),
        );
        let id = self.solver.solve(BodyId { function, looped: None }, &types);
        let outcome = (self.solver.instance(id).result, self.solver.function_writes(function));
        let is_warm = matches!(heat, Heat::Warm(_));
        let limit = match self.stack.iter().filter(|&&outer| outer == function).count() {
            _ if site.is_cold || self.stack.len() > MAX_DEPTH => 0,
            0 if is_warm => MAX_CALLEE,
            0 => TINY,
            1..=MAX_RECURSION if is_warm => MAX_RECURSIVE_CALLEE,
            _ => 0,
        };
        // Tiny callees may use a reserve, since calling them instead would save nothing.
        if size >= limit || self.inlining_room <= if size < TINY { 0 } else { size + MAX_INLINED / 4 } {
            return self.work(site, if is_warm { Kind::Call(id) } else { Kind::Mir(site.op) }, args, outcome);
        }
        self.inlining_room = self.inlining_room.saturating_sub(size.max(1));
        let (caller, returned, raised) = (self.block, self.graph.add_block(), self.graph.add_block());
        let result = self.graph.add_param(returned, TypedValue::owned(outcome.0));
        self.block = Some(raised);
        self.push(Typed::new(Kind::Locate, &[]), &[], None, None, site.span);
        self.terminate(
            site.error.map_or(Terminator::Unreachable, |error| Terminator::Jump(error, Values::new())),
        );
        self.block = caller;
        let inputs: Values = args.iter().map(|arg| arg.0).collect();
        self.body(id, &inputs, Some(Exits { returned, raised, is_cold: site.is_cold }));
        self.block = Some(returned).filter(|_| !outcome.0.is_never());
        result
    }
}

fn is_stateless(runtime: &nyash_kernel::NyashRuntime, class: ClassId) -> bool {
    let behaviour = &runtime.class(class).behaviour;
    behaviour.traits().storage == nyash_kernel::Storage::Stateless && behaviour.lifecycle().is_none()
}
