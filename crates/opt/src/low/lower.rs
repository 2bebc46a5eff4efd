//! Lowers the typed IR to the low IR: blocks, calls, and the way back to the kernel's general route.

use foldhash::{HashMap, HashSet};
use nyash_infer::{InstanceId, Solver, Type};
use nyash_kernel::layout::{self, VALUE_SIZE};
use nyash_kernel::{Intrinsic, Tag, TagSet};
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_mir::{Expectation, Op};
use nyash_model::Span;
use nyash_model::hir::{self, UnaryOp};
use nyash_native::{Claim, Guard, Helper, JitValue, SiteKey, Symbol};
use smallvec::SmallVec;

use super::claims::{Checking, MembersByType};
use super::emit::{Emitter, Label, Merge, Unpacked, machines_of, payload_of};
use super::{Comparison, Function, IntOp, Low, LowValue, Machine, MachineSignature, MethodTable, Region};
use crate::Settings;
use crate::typed::{Kind, Typed, TypedGraph, is};

pub(super) struct Lowering<'a> {
    pub solver: &'a mut Solver,
    pub out: Emitter,
    pub source: &'a TypedGraph,
    pub numbering: &'a mut Numbering,
    /// Only if proofs are to be checked.
    pub checking: Option<Checking>,
    instance: InstanceId,
    values: Vec<Option<Unpacked>>,
    blocks: Vec<BlockId>,
    /// The VM's frame, in a loop's code.
    frame: Option<ValueId>,
    payload: Machine,
    scratch: usize,
    tables: Vec<(u32, MethodTable)>,
    /// By the place of a call and where its errors go.
    failures: HashMap<(Span, Option<BlockId>), BlockId>,
    /// Strings that the session keeps, which are equal only if they are one.
    pub kept: HashSet<ValueId>,
}

/// What gives the symbols of one optimiser's functions their numbers.
#[derive(Default)]
pub struct Numbering {
    /// That of the world that it compiles for.
    world: u64,
    pub(super) caches: u32,
    pub tables: Vec<MethodTable>,
    /// Those of the unit that is being compiled.
    pub claims: Vec<Claim>,
    pub(super) members: MembersByType,
}

impl Numbering {
    pub fn in_world(world: u64) -> Self {
        Self { world, ..Self::default() }
    }
}

/// A typed instruction with its operands unpacked.
pub(super) struct Step<'a> {
    pub inst: &'a Inst<Typed>,
    pub args: SmallVec<[Unpacked; 4]>,
    /// Its result's type, and the tags of that.
    pub ty: Type,
    pub tags: TagSet,
    /// Whether the result is to have a count of its own.
    pub owns_result: bool,
    error: Option<BlockId>,
}

impl Step<'_> {
    /// The same, where more is known of the first operand.
    pub fn with_first(&self, first: Unpacked) -> Self {
        Self { args: [first].into_iter().chain(self.args[1..].iter().copied()).collect(), ..*self }
    }

    pub fn site(&self) -> SiteKey {
        let (op, class) = match self.inst.op.kind {
            Kind::Native { op, class, .. } => (op, class),
            Kind::Mir(op) => (op, None),
            kind => unreachable!("{kind:?} has no general route"),
        };
        SiteKey { op, operands: self.args.len() as u32, class, span: self.inst.span }
    }
}

pub fn signature(solver: &Solver, id: InstanceId) -> MachineSignature {
    let instance = solver.instance(id);
    let params = instance.params.iter().flat_map(|&ty| machines_of(solver.types.tags(ty)));
    MachineSignature {
        params: params.collect(),
        payload: payload_of(solver.types.tags(instance.result)).unwrap_or(Machine::I64),
    }
}

fn entry_signature() -> MachineSignature {
    MachineSignature { params: vec![Machine::I64], payload: Machine::I64 }
}

fn begin() -> (Emitter, BlockId) {
    let mut out = Emitter::default();
    let entry = out.graph.add_block();
    out.block = Some(entry);
    (out, entry)
}

/// The function through which the VM calls an instance.
pub fn adapter(solver: &mut Solver, id: InstanceId) -> Function {
    let (mut out, entry) = begin();
    let inputs = out.graph.add_param(entry, LowValue { machine: Machine::I64, constant: None });
    let mut args = Values::new();
    for (index, &ty) in solver.instance(id).params.iter().enumerate() {
        let input = out.load_value(inputs, index * VALUE_SIZE, solver.types.tags(ty), Region::Stack);
        args.extend(out.pack(input, input.tags));
    }
    let tag = out.op(Low::Call(id), &args, Machine::I64);
    let payload = out.op(Low::Second, &[tag], signature(solver, id).payload);
    let bits = out.payload(Unpacked::new(TagSet::ALL, tag, payload), Machine::I64);
    let mut raised = Label::COLD;
    if solver.may_end_world(solver.function_writes(solver.instance(id).body.function)) {
        let has_raised = out.compare_to(Comparison::Equal, tag, JitValue::RAISED as i64);
        out.guard(has_raised, false, &mut raised);
    }
    out.terminate(Terminator::Return([tag, bits][..].into()));
    if out.resume(raised) {
        let tag = out.op(Low::CallHelper(Helper::EndDetour), &[], Machine::I64);
        let bits = out.op(Low::Second, &[tag], Machine::I64);
        out.terminate(Terminator::Return([tag, bits][..].into()));
    }
    out.graph.reorder(&out.graph.reverse_postorder());
    let name = format!("entry to {}", solver.describe(id));
    Function {
        name,
        signature: entry_signature(),
        graph: out.graph,
        scratch: 0,
        tables: Vec::new(),
        bool_phis: 0,
        places: Vec::new(),
    }
}

/// `frame` says where the inputs of a loop are. It gives nothing if the function is far past the budget.
pub fn lower(
    solver: &mut Solver,
    id: InstanceId,
    source: &TypedGraph,
    frame: Option<&[Guard]>,
    numbering: &mut Numbering,
    settings: Settings,
) -> Option<Function> {
    let name = solver.describe(id);
    let signature = frame.map_or_else(|| signature(solver, id), |_| entry_signature());
    let (mut out, entry) = begin();
    let mut lowering = Lowering {
        blocks: source.block_ids().map(|_| out.graph.add_block()).collect(),
        frame: frame.map(|_| out.graph.add_param(entry, LowValue { machine: Machine::I64, constant: None })),
        solver,
        out,
        source,
        numbering,
        checking: settings.check_proofs.then(|| Checking::new(&name)),
        instance: id,
        values: vec![None; source.values.len()],
        payload: signature.payload,
        scratch: 0,
        tables: Vec::new(),
        failures: HashMap::default(),
        kept: HashSet::default(),
    };
    lowering.parameters(entry, frame);
    lowering.out.jump(&mut Label::of(lowering.blocks[0]));
    let uses = source.use_counts();
    for block in source.block_ids() {
        lowering.block(block, &uses);
        if lowering.out.size / 2 > settings.budget.function_size {
            return None;
        }
    }
    let phis = source.blocks[1..].iter().flat_map(|block| &block.params);
    let bool_phis = phis.filter(|&&phi| lowering.tags(phi) == TagSet::of(Tag::Bool)).count() as u32;
    let Lowering { out, scratch, tables, .. } = lowering;
    Some(Function {
        name,
        signature,
        graph: out.graph,
        scratch: scratch as u32,
        tables,
        bool_phis,
        places: Vec::new(),
    })
}

impl<'a> Lowering<'a> {
    /// Defines the parameters of every block. Those of the first come from the caller, or from the frame.
    fn parameters(&mut self, entry: BlockId, guards: Option<&[Guard]>) {
        for id in self.source.block_ids() {
            self.out.graph[self.blocks[id.index()]].cold = self.source[id].cold;
            for (index, &param) in self.source[id].params.iter().enumerate() {
                let tags = self.tags(param);
                self.values[param.index()] = Some(match guards.zip(self.frame) {
                    _ if id != BlockId::ENTRY => self.out.add_phis(self.blocks[id.index()], tags),
                    Some((guards, frame)) => {
                        let offset = guards[index].position as usize * VALUE_SIZE;
                        self.load_held(frame, offset, self.source[param].ty, Region::Stack)
                    }
                    None => self.out.add_params(entry, tags),
                });
            }
        }
    }

    fn tags(&self, value: ValueId) -> TagSet {
        self.solver.types.tags(self.source[value].ty)
    }

    /// A value whose definition was never reached is not used either.
    fn value(&mut self, value: ValueId) -> Unpacked {
        self.values[value.index()].unwrap_or_else(|| Unpacked { tags: TagSet::NONE, ..self.out.null() })
    }

    /// A value that is passed on, where it is claimed to have a type.
    fn passed(&mut self, subject: &'static str, value: ValueId, ty: Type) -> Unpacked {
        let value = self.value(value);
        self.claim_tag(subject, value, ty)
    }

    fn step(&mut self, inst: &'a Inst<Typed>) -> Step<'a> {
        (self.out.reads, self.out.writes) = (inst.op.reads.digest(), inst.op.writes.digest());
        self.out.place = inst.op.place;
        self.claim_at(inst);
        let args = inst.args.iter().enumerate().map(|(index, &arg)| {
            let value = self.value(arg);
            self.claim_operand(inst, index, value)
        });
        let args = args.collect();
        let ty = inst.result.map_or(Type::NULL, |result| self.source[result].ty);
        Step {
            inst,
            args,
            ty,
            tags: self.solver.types.tags(ty),
            owns_result: inst.result.is_some_and(|result| self.source[result].ownership == Ownership::Owned),
            error: inst.error.map(|error| self.blocks[error.index()]),
        }
    }

    fn block(&mut self, id: BlockId, uses: &[u32]) {
        let block = &self.source[id];
        self.out.block = Some(self.blocks[id.index()]);
        let mut insts = block.insts.iter().peekable();
        while let Some(inst) = insts.next() {
            let step = self.step(inst);
            if self.out.block.is_none() {
                return;
            }
            if let Terminator::Branch(condition, then, otherwise) = block.end
                && inst.result == Some(condition)
                && uses[condition.index()] == 1
                && is_test(inst)
                && insts.clone().all(|later| is(later, Op::Release))
            {
                // The operands are released on both sides, so that the test can be the branch.
                let [mut yes, mut no] = [Label::cold_if(block.cold); 2];
                self.test(&step, &mut yes, &mut no);
                for (side, target) in [(yes, then), (no, otherwise)] {
                    self.out.resume(side);
                    insts.clone().for_each(|release| self.inst(release, false));
                    self.out.jump(&mut Label::of(self.blocks[target.index()]));
                }
                return;
            }
            if let Some(store) = super::cells::store_over(&step, insts.clone()) {
                self.run(&Step { owns_result: false, ..step }, false);
                insts.by_ref().take(store).for_each(|constant| self.inst(constant, false));
                let step = self.step(insts.next().expect("it has just been found"));
                self.refill(&step);
                continue;
            }
            let stored = inst.args.last().filter(|_| super::intrinsics::stores_last(inst, self.solver));
            let gives_up =
                insts.next_if(|next| is(next, Op::Release) && Some(&next.args[0]) == stored).is_some();
            self.run(&step, gives_up);
        }
        let end = match &block.end {
            Terminator::Jump(target, args) => {
                let mut packed = Values::new();
                for (&arg, &param) in args.iter().zip(&self.source[*target].params) {
                    let value = self.passed("a value that is passed on", arg, self.source[param].ty);
                    packed.extend(self.out.pack_for_phis(value, self.tags(param)));
                }
                Terminator::Jump(self.blocks[target.index()], packed)
            }
            &Terminator::Branch(condition, then, otherwise) => {
                let payload = self.passed("the condition", condition, Type::BOOL).payload;
                let is_false = self.out.compare_to(Comparison::Equal, payload, 0);
                let [mut then, mut otherwise] =
                    [then, otherwise].map(|target| Label::of(self.blocks[target.index()]));
                return self.out.branch(is_false, &mut otherwise, &mut then);
            }
            Terminator::Return(values) => {
                // A loop's code gives a position.
                let ty = if self.frame.is_some() {
                    Type::INTEGER
                } else {
                    self.solver.instance(self.instance).result
                };
                let value = self.passed("the function's result", values[0], ty);
                Terminator::Return([value.tag, self.out.payload(value, self.payload)][..].into())
            }
            Terminator::Raise => {
                let nothing = self.out.null();
                Terminator::Return(
                    [self.out.int(JitValue::RAISED as i64), self.out.payload(nothing, self.payload)][..]
                        .into(),
                )
            }
            Terminator::Unreachable => return self.claim_never("complete"),
        };
        self.out.terminate(end);
    }

    fn inst(&mut self, inst: &'a Inst<Typed>, gives_up: bool) {
        let step = self.step(inst);
        self.run(&step, gives_up);
    }

    /// `gives_up` says that the last operand's release follows, and is part of this.
    fn run(&mut self, step: &Step, gives_up: bool) {
        let value = match step.inst.op.view {
            Some(view) => self.through_view(step, view),
            None => self.outcome(step, gives_up),
        };
        if let Some(result) = step.inst.result {
            self.values[result.index()] = Some(value);
        }
    }

    pub(super) fn outcome(&mut self, step: &Step, gives_up: bool) -> Unpacked {
        let (inst, args) = (step.inst, &step.args);
        match inst.op.kind {
            _ if is_test(inst) => self.outcome_of(|this, yes, no| this.test(step, yes, no)),
            Kind::Mir(Op::Const(constant)) => self.constant(constant, step.tags),
            Kind::Mir(Op::Retain) if self.is_lasting(inst.op.operands[0]) => args[0],
            Kind::Mir(Op::Retain) => self.retain(args[0]),
            Kind::Mir(Op::Release) => self.release(args[0], inst.op.operands[0]),
            Kind::Mir(Op::BinOp(op)) => self.binary(step, op),
            Kind::Mir(Op::Unary(op @ (UnaryOp::Negate | UnaryOp::Invert))) => self.negate(step, op),
            Kind::Mir(Op::Expect(Expectation::RangeBound)) => self.or_general(step, false, |this, slow| {
                this.out.expect(args[0], TagSet::of(Tag::Integer), slow)
            }),
            Kind::Mir(Op::Show(_)) => self.or_general(step, true, |this, slow| {
                let plain = this.out.expect(args[0], TagSet::NUMBERS.or(TagSet::of(Tag::Text)), slow);
                this.retain(plain)
            }),
            Kind::Mir(Op::LoopItems { .. }) => self.or_general(step, true, |this, slow| {
                *slow = Label::WARM;
                let list = this.out.expect(args[0], TagSet::of(Tag::List), slow);
                let list = this.claim_tag("its result", list, step.ty);
                this.retain(list)
            }),
            Kind::Mir(Op::LoopKeys) => self.or_general(step, true, |this, slow| {
                *slow = Label::WARM;
                this.out.expect(args[0], TagSet::of(Tag::List), slow);
                this.out.null()
            }),
            Kind::Mir(Op::SequenceLength | Op::SequenceItem) => self.sequence(step),
            Kind::Mir(Op::Safepoint) => self.safepoint(step),
            Kind::Mir(_) => self.general(step),
            Kind::Make { tag, class, flags } => self.make(tag, class, flags, args),
            Kind::MakeList => self.make_list(args),
            Kind::MakeMap(class) => self.make_map(class, args, self.solver.later_keys(step.ty)),
            Kind::Get { slot, only: None, .. } => self.get(step, slot),
            Kind::Get { slot, only: Some(number), .. } => self.get_number(step, slot, number),
            Kind::Set { slot, held } => self.set(args, slot, held),
            Kind::Length => self.list_length(args[0]),
            Kind::Element => self.element(step),
            Kind::Pick => self.pick(args),
            Kind::Reserve => self.reserve(step),
            Kind::Append => self.append(args[0], args[1]),
            Kind::Find => self.find(step),
            Kind::Entry => self.entry(step),
            Kind::SetEntry { held } => self.set_entry(args, held),
            Kind::Call(id) => self.call(step, Low::Call(id), id),
            Kind::LookUp(table) => self.look_up(args[0], table),
            Kind::CallAt(table) => self.call(step, Low::CallAt, self.numbering.tables[table as usize].0[0].1),
            Kind::Native { intrinsic: Some(Intrinsic::TableKeys | Intrinsic::TableValues), .. } => {
                self.general(step)
            }
            Kind::Native { intrinsic: Some(intrinsic), ignores_receiver, held, .. } => {
                self.intrinsic(step, intrinsic, &args[usize::from(ignores_receiver)..], held, gives_up)
            }
            Kind::Native { .. } | Kind::Is { .. } | Kind::HasKeyAt(_) => self.general(step),
            Kind::Locate => {
                self.locate(inst.span);
                self.out.null()
            }
            Kind::Spill { home, is_in_frame, .. } => {
                let homes = match self.frame.filter(|_| is_in_frame) {
                    Some(frame) => frame,
                    None => self.scratch(home as usize + 1),
                };
                self.out.store_value(homes, home as usize * VALUE_SIZE, args[0], TagSet::ALL, Region::Stack);
                args[0]
            }
            Kind::HasWorldEnded => self.outcome_of(|this, yes, no| {
                let session = this.out.address(Symbol::Session);
                let world = this.out.load(session, layout::WORLD, Region::Allocator);
                let lasts = this.out.compare_to(Comparison::Equal, world, this.numbering.world as i64);
                this.out.branch(lasts, no, yes);
            }),
            Kind::Resume(function, position) => {
                let homes = self.scratch(self.solver.mir.function(function).homes as usize);
                let args = [self.out.int(function.0.into()), self.out.int(position.to_bits() as i64), homes];
                self.out.push(Low::CallHelper(Helper::Resume), &args, None);
                self.out.null()
            }
        }
    }

    /// Reads a slot that holds null or one number, so that only its tag need be loaded.
    fn get_number(&mut self, step: &Step, slot: u32, number: hir::Constant) -> Unpacked {
        let loaded = self.get(step, slot);
        let tags = step.tags.without(TagSet::of(Tag::Null));
        if tags.only().is_none() {
            return loaded;
        }
        let known = self.constant(number, tags);
        self.claim_not("hold another number", |this| {
            let is_null = this.out.compare_to(Comparison::Equal, loaded.tag, Tag::Null as i64);
            let [found, claimed] = [loaded, known].map(|value| this.out.payload(value, Machine::I64));
            let found = this.out.op(Low::Select, &[is_null, claimed, found], Machine::I64);
            let difference = this.out.op(Low::Int(IntOp::Xor), &[found, claimed], Machine::I64);
            let zero = this.out.int(0);
            this.out.compare(Comparison::Below, zero, difference)
        });
        Unpacked { payload: known.payload, ..loaded }
    }

    fn constant(&mut self, constant: hir::Constant, tags: TagSet) -> Unpacked {
        let payload = match constant {
            hir::Constant::Null => self.out.int(0),
            hir::Constant::Bool(value) => self.out.int(value.into()),
            hir::Constant::Integer(value) => self.out.int(value),
            hir::Constant::Float(bits) => self.out.float(f64::from_bits(bits)),
            _ => self.out.address(Symbol::Constant(constant)),
        };
        self.out.known(tags.only().expect("a constant has one tag"), payload)
    }

    /// The bool that says which way a test went.
    pub fn outcome_of(&mut self, test: impl FnOnce(&mut Self, &mut Label, &mut Label)) -> Unpacked {
        let [mut yes, mut no] = [Label::cold_if(self.out.is_cold()); 2];
        let mut merge = Merge::default();
        test(self, &mut yes, &mut no);
        for (side, answer) in [(yes, 1), (no, 0)] {
            self.out.resume(side);
            let answer = self.out.int(answer);
            self.out.give_known(&mut merge, Tag::Bool, answer);
        }
        self.out.finish(merge)
    }

    /// Adds a place to the trace of the error under way.
    fn locate(&mut self, span: Span) {
        let place = self.out.address(Symbol::Place(span));
        self.out.push(Low::CallHelper(Helper::Locate), &[place], None);
    }

    /// Goes on with the value of a call that has succeeded.
    pub fn returned(&mut self, step: &Step, tag: ValueId, machine: Machine) -> Unpacked {
        let payload = self.out.op(Low::Second, &[tag], machine);
        let has_raised =
            |this: &mut Self| this.out.compare_to(Comparison::Equal, tag, JitValue::RAISED as i64);
        match step.error {
            Some(error) if step.ty.is_never() && !self.checks_proofs() => {
                self.out.jump(&mut Label::of(error))
            }
            Some(error) => {
                let has_raised = has_raised(self);
                self.out.graph[error].cold = true;
                self.out.guard(has_raised, false, &mut Label::of(error));
            }
            None => self.claim_not("raise", has_raised),
        }
        self.claim("its result", Unpacked::new(TagSet::ALL, tag, payload), step.ty)
    }

    /// The callee has the machine types of the instance `like`.
    fn call(&mut self, step: &Step, op: Low, like: InstanceId) -> Unpacked {
        let (address, inputs) = step.args.split_at(usize::from(op == Low::CallAt));
        let mut args: Values = address.iter().map(|address| address.payload).collect();
        for (&arg, ty) in inputs.iter().zip(self.solver.instance(like).params.clone()) {
            let arg = self.claim_tag("an argument", arg, ty);
            args.extend(self.out.pack(arg, self.solver.types.tags(ty)));
        }
        let tag = self.out.op(op, &args, Machine::I64);
        let located = Step { error: Some(self.failure_of(step)), args: SmallVec::new(), ..*step };
        self.returned(&located, tag, signature(self.solver, like).payload)
    }

    fn look_up(&mut self, receiver: Unpacked, number: u32) -> Unpacked {
        let table = self.numbering.tables[number as usize].clone();
        let (mut absent, mut merge) = (Label::COLD, Merge::default());
        let cell = self.out.expect_payload(receiver, Tag::Record, &mut absent);
        let class = self.out.load_bytes(cell, super::cells::CLASS, 4, Region::Class);
        let position = self.out.int_op(IntOp::Subtract, class, table.classes().start.into());
        let is_inside = self.out.compare_to(Comparison::Below, position, table.classes().len() as i64);
        self.out.guard(is_inside, true, &mut absent);
        let place = [self.out.address(Symbol::Table(number)), self.out.int_op(IntOp::ShiftLeft, position, 3)];
        let place = self.out.op(Low::Int(IntOp::Add), &place, Machine::I64);
        let address = self.out.load(place, 0, Region::Link);
        self.out.give_known(&mut merge, Tag::Integer, address);
        self.out.resume(absent);
        let nothing = self.out.int(0);
        self.out.give_known(&mut merge, Tag::Integer, nothing);
        if self.tables.iter().all(|known| known.0 != number) {
            self.tables.push((number, table));
        }
        self.out.finish(merge)
    }

    /// The block that adds a call's place to the trace. The cases of one dynamic call share it.
    fn failure_of(&mut self, step: &Step) -> BlockId {
        if let Some(&known) = self.failures.get(&(step.inst.span, step.error)) {
            return known;
        }
        let failed = self.out.graph.add_block();
        self.failures.insert((step.inst.span, step.error), failed);
        let resume = self.out.block.replace(failed);
        self.locate(step.inst.span);
        if let Some(error) = step.error {
            self.out.jump(&mut Label::of(error));
        }
        self.out.block = resume;
        failed
    }

    /// The instruction by the kernel's general route.
    pub fn general(&mut self, step: &Step) -> Unpacked {
        let helper = match step.args.len() {
            _ if self.is_watched(step) => Helper::PerformWatched,
            1 => Helper::PerformOne,
            2 => Helper::PerformTwo,
            _ => Helper::Perform,
        };
        self.by_helper(step, helper)
    }

    /// Whether it may end the world.
    pub fn is_watched(&self, step: &Step) -> bool {
        step.error.is_some() && self.solver.may_end_world(step.inst.op.writes)
    }

    /// The address of room on the stack for that many values.
    fn scratch(&mut self, values: usize) -> ValueId {
        self.scratch = self.scratch.max(values.max(1) * VALUE_SIZE);
        self.out.op(Low::Scratch, &[], Machine::I64)
    }

    pub fn by_helper(&mut self, step: &Step, helper: Helper) -> Unpacked {
        let mut args = Values::from_elem(self.out.address(Symbol::Site(step.site())), 1);
        if matches!(helper, Helper::Perform | Helper::PerformWatched | Helper::Character) {
            let scratch = self.scratch(step.args.len());
            for (index, &arg) in step.args.iter().enumerate() {
                let bits = self.out.payload(arg, Machine::I64);
                self.out.store(scratch, index * VALUE_SIZE, arg.tag, Region::Stack);
                self.out.store(scratch, index * VALUE_SIZE + 8, bits, Region::Stack);
            }
            args.push(scratch);
        } else {
            step.args.iter().for_each(|&arg| args.extend([arg.tag, self.out.payload(arg, Machine::I64)]));
        }
        let tag = self.out.op(Low::CallHelper(helper), &args, Machine::I64);
        self.returned(step, tag, Machine::I64)
    }

    /// Continues at `slow`, if anything leads there, with the general route. Unless that `can_succeed`, it only raises.
    pub fn slow_path(&mut self, step: &Step, slow: Label, can_succeed: bool, merge: &mut Merge) {
        if self.out.resume(slow) {
            let ty = if can_succeed { step.ty } else { Type::NEVER };
            let value = self.general(&Step {
                ty,
                tags: self.solver.types.tags(ty),
                args: step.args.clone(),
                ..*step
            });
            self.out.give(merge, value);
        }
    }

    /// A fast path, with the general route for whatever it sends to its label.
    pub fn or_general(
        &mut self,
        step: &Step,
        can_succeed: bool,
        fast: impl FnOnce(&mut Self, &mut Label) -> Unpacked,
    ) -> Unpacked {
        let (mut slow, mut merge) = (Label::COLD, Merge::default());
        let value = fast(self, &mut slow);
        self.out.give(&mut merge, value);
        self.slow_path(step, slow, can_succeed, &mut merge);
        self.out.finish(merge)
    }

    fn safepoint(&mut self, step: &Step) -> Unpacked {
        const { assert!(layout::SAFEPOINT_WORD == 0) };
        let (mut slow, mut merge) = (Label::COLD, Merge::default());
        let word = self.out.address(Symbol::Session);
        let wants_attention = self.out.op(Low::StackBelow, &[word], Machine::Bool);
        self.out.guard(wants_attention, false, &mut slow);
        let nothing = self.out.null();
        self.out.give(&mut merge, nothing);
        self.out.resume(slow);
        self.by_helper(step, if self.is_watched(step) { Helper::PerformWatched } else { Helper::Attend });
        self.out.give(&mut merge, nothing);
        self.out.finish(merge)
    }
}

fn is_test(inst: &Inst<Typed>) -> bool {
    matches!(
        inst.op.kind,
        Kind::Is { .. }
            | Kind::HasKeyAt(_)
            | Kind::Mir(Op::Compare(_) | Op::Truth | Op::Unary(UnaryOp::Not) | Op::Is(_))
    )
}
