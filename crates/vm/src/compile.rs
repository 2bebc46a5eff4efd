//! MIR to bytecode. A value's home is its register, so this only chooses instructions and folds neighbours into them:
//! releases into operands, assignments into results, and tests into branches.

use foldhash::HashMap;
use nyash_kernel::{Callee, ClassId, Intrinsic, NyashRuntime, Selector, layout};
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId};
use nyash_mir::verify::Ownership;
use nyash_mir::{Home, MirFunction, Op, Place, Test};
use nyash_model::hir::{BinaryOp, CompareOp, Constant};
use smallvec::SmallVec;

use crate::bytecode::*;
use crate::plain::{self, Plainness};

/// Calls with more operands take the general route.
const MAX_CALL_OPERANDS: usize = 1000;

struct Compiler<'a> {
    module: &'a BytecodeModule,
    runtime: &'a NyashRuntime,
    function: &'a MirFunction,
    plainness: Vec<Plainness>,
    uses: Vec<u32>,
    constants: HashMap<Constant, u32>,
    code: Bytecode,
    /// Jumps whose distance is not known yet.
    jumps: Vec<(usize, BlockId)>,
    /// The block that is written after this one.
    next: Option<BlockId>,
    notes: Option<Notes<'a>>,
}

/// Is told which instruction of the MIR the code from some word on is for.
type Notes<'a> = &'a mut dyn FnMut(u32, &Inst<Op>);

/// An instruction with the neighbours that have been folded into it.
struct Folded<'a> {
    inst: &'a Inst<Op>,
    /// Operands that are released right after it.
    frees: SmallVec<[ValueId; 4]>,
    /// The value in whose home the result goes.
    result: Option<ValueId>,
}

pub fn compile<'a>(
    module: &'a BytecodeModule,
    function: &'a MirFunction,
    notes: Option<Notes<'a>>,
) -> Bytecode {
    let graph = &function.graph;
    let mut compiler = Compiler {
        module,
        runtime: module.mir.runtime(),
        function,
        plainness: plain::analyse(function),
        uses: graph.use_counts(),
        constants: HashMap::default(),
        code: Bytecode { frame_size: function.homes as usize * WORD as usize, ..Bytecode::default() },
        jumps: Vec::new(),
        next: None,
        notes,
    };
    let constants = graph
        .insts()
        .filter_map(|inst| if let Op::Const(constant) = inst.op { Some(constant) } else { None });
    constants.chain([false, true].map(Constant::Bool)).for_each(|constant| compiler.add_constant(constant));
    compiler.code.blocks = vec![0; graph.blocks.len()];
    let (bypassed, mut order): (Vec<_>, Vec<_>) =
        graph.block_ids().partition(|&block| compiler.bypass(block).is_some());
    order.sort_by_key(|&block| graph[block].cold);
    for (position, &block) in order.iter().enumerate() {
        compiler.next = order.get(position + 1).copied();
        compiler.block(block);
    }
    for block in bypassed {
        compiler.code.blocks[block.index()] = compiler.code.blocks[compiler.resolve(block).index()];
    }
    let Compiler { mut code, jumps, .. } = compiler;
    for (at, target) in jumps {
        code.words[at].instruction.a = (code.blocks[target.index()] as i32 - at as i32) * WORD;
    }
    code.sites.iter_mut().for_each(|site| site.error = code.blocks[site.error as usize]);
    code
}

impl<'a> Compiler<'a> {
    fn add_constant(&mut self, constant: Constant) {
        if let std::collections::hash_map::Entry::Vacant(entry) = self.constants.entry(constant) {
            entry.insert(self.code.constants.len() as u32);
            self.code.constants.push(constant);
            self.code.words.push(Word { operands: [0; 4] });
            self.code.site_at.push(0);
        }
    }

    fn home(&self, value: ValueId) -> Home {
        self.function.graph[value].home
    }

    /// As an operand of the instruction that comes next.
    fn operand(&self, value: ValueId) -> i32 {
        self.operand_at(self.home(value))
    }

    fn operand_at(&self, home: Home) -> i32 {
        match home {
            Home::Slot(slot) => slot as i32 * WORD,
            Home::Constant(constant) => {
                (self.constants[&constant] as i32 - self.code.words.len() as i32) * WORD
            }
        }
    }

    fn is_counted(&self, value: ValueId) -> bool {
        self.plainness[value.index()] == Plainness::Any
    }

    fn is_idle(&self, inst: &Inst<Op>) -> bool {
        matches!(inst.op, Op::Const(_) | Op::Safepoint)
            || inst.op == Op::Release && !self.is_counted(inst.args[0])
    }

    /// Where a block leads, if it has no code of its own.
    fn bypass(&self, id: BlockId) -> Option<BlockId> {
        let block = &self.function.graph[id];
        let Terminator::Jump(target, args) = &block.end else { return None };
        let in_place = args
            .iter()
            .zip(&self.function.graph[*target].params)
            .all(|(&a, &p)| self.home(a) == self.home(p));
        let is_empty = id != BlockId::ENTRY && in_place && block.insts.iter().all(|inst| self.is_idle(inst));
        (is_empty && !self.is_back_edge(id, *target) && !self.checks_entry(*target)).then_some(*target)
    }

    fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        to <= from && self.function.loop_at(to).is_some()
    }

    fn checks_entry(&self, header: BlockId) -> bool {
        self.module.checks_loop_entries && self.function.loop_at(header).is_some()
    }

    fn resolve(&self, block: BlockId) -> BlockId {
        std::iter::successors(Some(block), |&block| self.bypass(block)).last().unwrap_or(block)
    }

    fn emit(&mut self, op: Opcode, flags: u8, x: u16, [a, b, c]: [i32; 3]) {
        let at = self.code.words.len() as u32;
        self.code.instructions.push(at);
        if matches!(op, Opcode::Loop | Opcode::LoopLess) {
            self.code.loop_ends.push(LoopEnd { at, number: c as usize, passes: 0.into() });
        }
        self.push(Word { instruction: Instruction { op, flags, x, a, b, c } });
    }

    fn note(&mut self, inst: &Inst<Op>) {
        if let Some(note) = &mut self.notes {
            note(self.code.words.len() as u32, inst);
        }
    }

    fn push(&mut self, word: Word) {
        self.code.words.push(word);
        self.code.site_at.push(self.code.sites.len().saturating_sub(1) as u32);
    }

    fn copy(&mut self, op: Opcode, to: ValueId, from: Home) {
        if op != Opcode::Move || self.home(to) != from {
            self.emit(op, 0, 0, [self.operand(to), self.operand_at(from), 0]);
        }
    }

    fn jump(&mut self, target: BlockId) {
        if Some(self.resolve(target)) != self.next {
            self.jumps.push((self.code.words.len(), target));
            self.emit(Opcode::Jump, 0, 0, [0; 3]);
        }
    }

    /// Records what the instruction that comes next means.
    fn site(&mut self, folded: &Folded) {
        let Folded { inst, frees, result } = folded;
        let site = Site {
            op: inst.op,
            args: inst.args.iter().map(|&arg| self.operand(arg)).collect(),
            frees: frees.iter().map(|&value| self.operand(value)).collect(),
            result: result.map(|result| self.operand(result)),
            error: inst.error.map_or(0, |error| error.0),
            span: inst.span,
        };
        self.code.sites.push(site);
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.graph[id];
        self.code.blocks[id.index()] = self.code.words.len() as u32;
        let insts: Vec<_> = block.insts.iter().filter(|inst| !self.is_idle(inst)).collect();
        let (mut rest, mut end) = (&insts[..], block.end.clone());
        let mut steps = false;
        while let [inst, after @ ..] = rest {
            rest = after;
            self.note(inst);
            let folded = self.fold(inst, &mut rest, &mut end);
            steps = self.small_addend(inst).is_some();
            match (&end, inst.result) {
                (&Terminator::Branch(condition, then, otherwise), Some(result))
                    if condition == result && rest.is_empty() && self.uses[result.index()] == 1 =>
                {
                    return self.branch(&folded, then, otherwise);
                }
                (Terminator::Return(values), Some(result))
                    if inst.op == Op::Retain && rest.is_empty() && values[0] == result =>
                {
                    return self.emit(Opcode::ReturnCopy, 0, 0, [self.operand(inst.args[0]), 0, 0]);
                }
                _ => self.inst(&folded, &mut rest),
            }
        }
        match end {
            Terminator::Jump(target, args) => {
                for (&arg, &param) in args.iter().zip(&self.function.graph[target].params) {
                    self.copy(Opcode::Move, param, self.home(arg));
                }
                if self.is_back_edge(id, target) {
                    return self.back_edge(target, steps);
                }
                if self.checks_entry(target) {
                    self.site(&Folded {
                        inst: &self.function.graph[target].insts[0],
                        frees: SmallVec::new(),
                        result: None,
                    });
                    self.emit(Opcode::Perform, 0, 0, [0; 3]);
                }
                self.jump(target)
            }
            Terminator::Branch(condition, then, otherwise) => {
                let inst = Inst {
                    result: None,
                    op: Op::Truth,
                    args: [condition][..].into(),
                    error: None,
                    span: Default::default(),
                };
                self.branch(&Folded { inst: &inst, frees: SmallVec::new(), result: None }, then, otherwise);
            }
            Terminator::Return(values) => self.emit(Opcode::Return, 0, 0, [self.operand(values[0]), 0, 0]),
            Terminator::Raise | Terminator::Unreachable => self.emit(Opcode::Raise, 0, 0, [0; 3]),
        }
    }

    /// Takes from `rest` the releases of the instruction's operands, and the move of its result.
    fn fold(&self, inst: &'a Inst<Op>, rest: &mut &[&'a Inst<Op>], end: &mut Terminator) -> Folded<'a> {
        let mut folded = Folded { inst, frees: SmallVec::new(), result: inst.result };
        let frees_operands =
            !self.is_call(inst) && !matches!(inst.op, Op::Retain | Op::Move | Op::Assign | Op::Release);
        while let [next, after @ ..] = rest
            && frees_operands
            && next.op == Op::Release
            && inst.args.iter().rev().skip(folded.frees.len()).any(|&arg| arg == next.args[0])
        {
            folded.frees.push(next.args[0]);
            *rest = after;
        }
        let movable = |value: &ValueId| {
            self.uses[value.index()] == 1 && self.function.graph[*value].ownership != Ownership::Bool
        };
        let Some(result) = inst.result.filter(movable).filter(|_| inst.op != Op::Assign) else {
            return folded;
        };
        match (&**rest, end) {
            ([next, after @ ..], _) if matches!(next.op, Op::Move | Op::Assign) && next.args[0] == result => {
                let old = next.args.get(1).copied().filter(|&old| self.is_counted(old));
                let frees_old =
                    matches!(inst.op, Op::BinOp(_) | Op::GetField(_) | Op::Join) && frees_operands;
                if old.is_none_or(|old| frees_old && inst.args.contains(&old)) {
                    folded.frees.extend(old);
                    (folded.result, *rest) = (next.result, after);
                }
            }
            ([], Terminator::Jump(target, args)) if args.last() == Some(&result) => {
                let last = args.len() - 1;
                let param = self.function.graph[*target].params[last];
                (folded.result, args[last]) = (Some(param), param);
            }
            _ => {}
        }
        folded
    }

    fn is_call(&self, inst: &Inst<Op>) -> bool {
        match inst.op {
            Op::Call(_) | Op::BoxCall(_) | Op::CallValue | Op::ExternCall(_) | Op::NewProvided(_) => true,
            Op::GetField(selector) => self.module.properties.contains(&selector.name),
            _ => false,
        }
    }

    /// The flags that free the operands `b` and `c`.
    fn flags(folded: &Folded, b: Option<&ValueId>, c: Option<&ValueId>) -> u8 {
        let is_freed = |value: Option<&ValueId>| value.is_some_and(|value| folded.frees.contains(value));
        (u8::from(is_freed(b)) * FREE_B) | (u8::from(is_freed(c) && b != c) * FREE_C)
    }

    fn small_addend(&self, inst: &Inst<Op>) -> Option<i32> {
        let Home::Constant(Constant::Integer(n)) = self.home(*inst.args.get(1)?) else { return None };
        let n = i32::try_from(n).ok().filter(|_| matches!(self.home(inst.args[0]), Home::Slot(_)))?;
        match inst.op {
            Op::BinOp(BinaryOp::Add) => Some(n),
            // `-0.0 - 0` is not `-0.0 + 0`.
            Op::BinOp(BinaryOp::Subtract) => n.checked_neg().filter(|_| n != 0),
            _ => None,
        }
    }

    fn inst(&mut self, folded: &Folded, rest: &mut &[&'a Inst<Op>]) {
        let (inst, args) = (folded.inst, &folded.inst.args);
        if let (Op::Move | Op::Retain | Op::Assign, Some(result)) = (inst.op, folded.result) {
            let counted = args.last().is_some_and(|&last| self.is_counted(last));
            let op = match inst.op {
                Op::Retain if counted => Opcode::Retain,
                Op::Assign if counted => Opcode::Assign,
                _ => Opcode::Move,
            };
            return self.copy(op, result, self.home(args[0]));
        }
        if self.is_call(inst) && args.len() <= MAX_CALL_OPERANDS {
            return self.call(folded, rest);
        }
        if let Some(result) =
            inst.result.filter(|&result| self.function.graph[result].ownership == Ownership::Bool)
        {
            self.copy(Opcode::Move, result, Home::Constant(Constant::Bool(true)));
            self.test(folded, true, 2 * WORD);
            return self.copy(Opcode::Move, result, Home::Constant(Constant::Bool(false)));
        }
        let result = folded.result.map_or(0, |result| self.operand(result));
        let [b, c] = [0, 1].map(|index| args.get(index).map_or(0, |&arg| self.operand(arg)));
        let capture = |index| (layout::FIRST_CAPTURE + index) as u16;
        let (op, x, operands) = match inst.op {
            Op::Release => (Opcode::Release, 0, [b, 0, 0]),
            Op::BinOp(op) => match self.small_addend(inst) {
                Some(n) => (Opcode::AddSmall, 0, [result, b, n]),
                None => (ARITHMETIC[op as usize], 0, [result, b, c]),
            },
            Op::Show(_) => (Opcode::Show, 0, [result, b, 0]),
            Op::Load(Place::Global(id)) => (Opcode::LoadGlobal, 0, [result, 0, id.0 as i32]),
            Op::Store(Place::Global(id)) => (Opcode::StoreGlobal, 0, [b, 0, id.0 as i32]),
            Op::Load(Place::Shared) => (Opcode::LoadSlot, 0, [result, b, 0]),
            Op::Store(Place::Shared) => (Opcode::StoreSlot, 0, [c, b, 0]),
            Op::Load(Place::Capture(index)) => (Opcode::LoadSlot, capture(index), [result, b, 0]),
            Op::Load(Place::SharedCapture(index)) => (Opcode::LoadShared, capture(index), [result, b, 0]),
            Op::Store(Place::SharedCapture(index)) => (Opcode::StoreShared, capture(index), [c, b, 0]),
            Op::Part(slot) => (Opcode::LoadSlot, slot as u16, [result, b, 0]),
            Op::Fill(slot) | Op::Vacate(slot) => (Opcode::StoreSlot, slot as u16, [c, b, 0]),
            Op::GetField(_) => (Opcode::GetField, 0, [result, b, NO_CLASS]),
            Op::SetField(_) => (Opcode::SetField, 0, [c, b, NO_CLASS]),
            Op::NewBox(id) => {
                let declaration = &self.runtime.program()[id];
                let flags = if declaration.finaliser.is_some() { layout::HAS_FINALISER } else { 0 };
                let class = self.runtime.box_class(id).0 as i32;
                (Opcode::NewBox, declaration.fields.len() as u16, [result, flags.into(), class])
            }
            Op::SequenceLength => (Opcode::SequenceLength, 0, [result, b, 0]),
            Op::SequenceItem => (Opcode::SequenceItem, 0, [result, b, c]),
            _ => (Opcode::Perform, 0, [0; 3]),
        };
        // The opcodes that are not listed here do not look at the flags, so they leave an operand's release to the site.
        let frees =
            matches!(inst.op, Op::BinOp(_) | Op::Show(_) | Op::GetField(_) | Op::SetField(_) | Op::Part(_));
        let op = if frees || folded.frees.is_empty() { op } else { Opcode::Perform };
        if inst.error.is_some() || op == Opcode::Perform {
            self.site(folded);
        }
        self.emit(op, Self::flags(folded, args.first(), args.get(1)), x, operands);
    }

    /// Emits a test that jumps by `distance` if its outcome is `when`.
    fn test(&mut self, folded: &Folded, when: bool, distance: i32) {
        let args = &folded.inst.args;
        let (mut b, mut c) = (args.first(), args.get(1));
        let (op, holds) = match folded.inst.op {
            Op::Compare(CompareOp::Equal) => (Opcode::Equal, true),
            Op::Compare(CompareOp::NotEqual) => (Opcode::Equal, false),
            Op::Compare(op) => {
                if matches!(op, CompareOp::Greater | CompareOp::GreaterOrEqual) {
                    (b, c) = (c, b);
                }
                (
                    if matches!(op, CompareOp::Less | CompareOp::Greater) {
                        Opcode::Less
                    } else {
                        Opcode::LessOrEqual
                    },
                    true,
                )
            }
            Op::Truth => (Opcode::Truth, true),
            Op::Unary(_) => (Opcode::Truth, false),
            Op::Is(Test::Null) => (Opcode::IsNull, true),
            Op::Is(Test::Variant(_)) if folded.frees.is_empty() => (Opcode::IsClass, true),
            Op::Is(Test::Type(_)) if folded.frees.is_empty() => (Opcode::IsType, true),
            _ => (Opcode::Test, true),
        };
        let [b_operand, mut c_operand] = [b, c].map(|value| value.map_or(0, |&value| self.operand(value)));
        if let Op::Is(Test::Variant(id)) = folded.inst.op {
            c_operand = self.runtime.variant_class(id).0 as i32;
        }
        self.site(&Folded { inst: folded.inst, frees: folded.frees.clone(), result: None });
        let flags = Self::flags(folded, b, c) | if when == holds { WHEN } else { 0 };
        // `x` tells the site's slow path that the opcode tests the opposite of the operation.
        self.emit(op, flags, (!holds).into(), [distance, b_operand, c_operand]);
    }

    fn branch(&mut self, folded: &Folded, then: BlockId, otherwise: BlockId) {
        let when = Some(self.resolve(then)) != self.next;
        let (taken, other) = if when { (then, otherwise) } else { (otherwise, then) };
        self.jumps.push((self.code.words.len(), taken));
        self.test(folded, when, 0);
        self.jump(other);
    }

    /// Ends a pass. If the loop's header is only a test, that is repeated here, which saves a jump.
    fn back_edge(&mut self, header: BlockId, after_step: bool) {
        let block = &self.function.graph[header];
        let number = self.function.loop_at(header).unwrap_or_default() as i32;
        self.note(&block.insts[0]);
        self.site(&Folded { inst: &block.insts[0], frees: SmallVec::new(), result: None });
        let mut insts = block.insts.iter().filter(|inst| !self.is_idle(inst));
        match (insts.next(), insts.next(), &block.end) {
            (Some(inst), None, &Terminator::Branch(condition, then, otherwise))
                if inst.result == Some(condition) && self.uses[condition.index()] == 1 =>
            {
                let is_less = matches!(inst.op, Op::Compare(CompareOp::Less | CompareOp::Greater));
                if let Some(step) = self.code.words.last_mut().filter(|_| is_less && after_step) {
                    step.instruction.op = Opcode::StepLoopLess;
                }
                self.emit(if is_less { Opcode::LoopLess } else { Opcode::Loop }, 0, 0, [WORD, 0, number]);
                let stays = self.function.loops[number as usize].blocks.contains(&self.resolve(then).0);
                let (body, exit) = if stays { (then, otherwise) } else { (otherwise, then) };
                self.jumps.push((self.code.words.len(), body));
                self.test(&Folded { inst, frees: SmallVec::new(), result: None }, stays, 0);
                self.jump(exit);
            }
            _ => {
                self.jumps.push((self.code.words.len(), header));
                self.emit(Opcode::Loop, 0, 0, [0, 0, number]);
            }
        }
    }

    fn call(&mut self, folded: &Folded, rest: &mut &[&'a Inst<Op>]) {
        let (inst, program) = (folded.inst, self.runtime.program());
        let (op, c) = match inst.op {
            Op::Call(id) => (Opcode::Call, id.0 as i32),
            Op::CallValue => (Opcode::CallValue, 0),
            Op::ExternCall(_) => (Opcode::CallExtern, 0),
            Op::NewProvided(name) => match self.runtime.registry().get_class(&program[name]) {
                Some(class) => (Opcode::NewProvided, class.0 as i32),
                None => (Opcode::Perform, 0),
            },
            _ => (Opcode::CallMethod, NO_CLASS),
        };
        if let Op::BoxCall(selector) = inst.op {
            self.intrinsic(folded, selector, rest);
        }
        self.site(folded);
        if op == Opcode::Perform {
            return self.emit(op, 0, 0, [0; 3]);
        }
        let mut operands = vec![0; call_words(inst.args.len()) * 4];
        inst.args
            .iter()
            .zip(&mut operands[CALL_OPERANDS..])
            .for_each(|(&arg, operand)| *operand = self.operand(arg));
        let (result, frame) =
            (folded.result.map_or(0, |result| self.operand(result)), self.code.frame_size as i32);
        self.emit(op, 0, inst.args.len() as u16, [result, frame + FRAME_HEADER, c]);
        operands.as_chunks().0[1..].iter().for_each(|&operands| self.push(Word { operands }));
    }

    /// Puts the fast path of an array's method before its call, if the provider has declared one.
    fn intrinsic(&mut self, folded: &Folded, selector: Selector, rest: &[&'a Inst<Op>]) {
        let (args, name) = (&folded.inst.args, &self.runtime.program()[selector.name]);
        let of = |class| match self.runtime.resolve_method(class, name, args.len() - 1, None) {
            Callee::Native(method) => method.intrinsic,
            _ => None,
        };
        let released = rest.iter().take_while(|next| next.op == Op::Release).map(|next| next.args[0]);
        let frees: SmallVec<_> = released.clone().take_while(|value| args.contains(value)).collect();
        let is_unused = released.clone().nth(frees.len()).is_some_and(|next| Some(next) == folded.result);
        let (op, a, c) = match of(ClassId::LIST) {
            Some(Intrinsic::ListLength) => (Opcode::Length, folded.result, None),
            Some(Intrinsic::ListGet) => (Opcode::ListGet, folded.result, Some(args[1])),
            Some(Intrinsic::ListSet) if is_unused => (Opcode::ListSet, Some(args[2]), Some(args[1])),
            Some(Intrinsic::ListPush) if is_unused => (Opcode::ListPush, Some(args[1]), None),
            _ => return,
        };
        let stores = matches!(op, Opcode::ListSet | Opcode::ListPush);
        let skip = 1 + call_words(args.len()) + frees.len() + usize::from(stores);
        let mut flags =
            Self::flags(&Folded { frees, ..*folded }, args.first(), a.as_ref().filter(|_| stores));
        if op == Opcode::Length && of(ClassId::TEXT) == Some(Intrinsic::TextLength) {
            flags |= OF_TEXT;
        }
        let operands = [a, Some(args[0]), c].map(|value| value.map_or(0, |value| self.operand(value)));
        self.emit(op, flags, skip as u16, operands);
    }
}

/// A cache that has seen nothing.
pub const NO_CLASS: i32 = -1;

const ARITHMETIC: [Opcode; BinaryOp::ALL.len()] = {
    use Opcode::*;
    [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight]
};
