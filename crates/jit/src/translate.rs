//! The low IR to Cranelift's, one operation at a time.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{
    self, AliasRegionData, BlockArg, InstBuilder, MemFlagsData, StackSlot, StackSlotData, StackSlotKind,
    TrapCode, Value, types,
};
use cranelift_module::{FuncId, Module};
use foldhash::HashMap;
use nyash_kernel::layout;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId};
use nyash_native::{Helper, Link, Symbol};
use nyash_opt::low::{self, Comparison, Constant, FloatOp, IntOp, Low, Machine, Region};

use crate::links::{Links, load_spare, returning_pairs, store_spares};
use crate::lock;
use crate::witness::Notes;

/// So many addresses are kept for another use. Each takes a register meanwhile.
const RECENT: usize = 2;

pub fn machine_type(machine: Machine) -> ir::Type {
    match machine {
        Machine::I64 => types::I64,
        Machine::F64 => types::F64,
        Machine::Bool => types::I8,
    }
}

struct Translator<'a, 'b> {
    source: &'a low::Function,
    cursor: FuncCursor<'a>,
    links: &'a mut Links<'b>,
    values: Vec<Option<Value>>,
    /// The second result of the latest instruction that has one.
    second: Option<Value>,
    callees: HashMap<FuncId, ir::FuncRef>,
    signatures: HashMap<Helper, ir::SigRef>,
    /// What has been found through the session since the block's start or its latest call. Cranelift takes each read of the
    /// pinned register for a new value.
    addresses: Vec<(Symbol, Value)>,
    stack: StackSlot,
    uses: Vec<u32>,
    /// Whether the current block is expected not to run.
    is_cold: bool,
    /// Whether even freeing a cell keeps all registers there.
    spares_floats: bool,
}

/// An entry takes the session as well.
pub fn function(
    source: &low::Function,
    is_entry: bool,
    target: &mut ir::Function,
    links: &mut Links,
    mut notes: Option<&mut Notes>,
) -> Result<(), String> {
    let graph = &source.graph;
    let stack =
        target.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, source.scratch, 3));
    let blocks: Vec<_> = graph.blocks.iter().map(|_| target.dfg.make_block()).collect();
    let mut values = vec![None; graph.values.len()];
    for (block, &made) in graph.blocks.iter().zip(&blocks) {
        for &param in &block.params {
            values[param.index()] =
                Some(target.dfg.append_block_param(made, machine_type(graph[param].machine)));
        }
    }
    let (cursor, (callees, signatures)) = (FuncCursor::new(target), Default::default());
    let mut translator = Translator {
        source,
        cursor,
        links,
        values,
        second: None,
        callees,
        signatures,
        addresses: Vec::new(),
        stack,
        uses: graph.use_counts(),
        is_cold: false,
        spares_floats: false,
    };
    let carries_floats = graph.blocks[1..]
        .iter()
        .flat_map(|block| &block.params)
        .any(|&param| graph[param].machine == Machine::F64);
    let mut outer_session = None;
    for id in graph.block_ids() {
        translator.cursor.insert_block(blocks[id.index()]);
        translator.addresses.clear();
        if is_entry && id == BlockId::ENTRY {
            let session = translator.cursor.func.dfg.append_block_param(blocks[0], types::I64);
            outer_session = Some(translator.session());
            translator.cursor.ins().set_pinned_reg(session);
            if let Some(notes) = &mut notes {
                notes.enter(&mut translator.cursor);
            }
        }
        if graph[id].cold && id != BlockId::ENTRY {
            translator.cursor.func.layout.set_cold(blocks[id.index()]);
        }
        translator.is_cold = graph[id].cold;
        translator.spares_floats = carries_floats && graph[id].end.targets().all(|target| graph[target].cold);
        for inst in &graph[id].insts {
            if let Some(notes) = &mut notes {
                notes.before(&mut translator.cursor, source, inst);
            }
            let value = translator.inst(inst)?;
            if matches!(inst.op, Low::Call(_) | Low::CallAt | Low::CallUnboxed { .. } | Low::CallHelper(_)) {
                translator.addresses.clear();
            }
            inst.result.into_iter().for_each(|result| translator.values[result.index()] = value);
        }
        let args = translator.operands(graph[id].end.args());
        if let Terminator::Branch(_, then, otherwise) = graph[id].end
            && graph[then].cold
            && !translator.is_cold
        {
            translator.sieve_equal_floats(args[0], blocks[otherwise.index()]);
        }
        if let Terminator::Branch(_, then, otherwise) = graph[id].end
            && (then < otherwise || graph[otherwise].cold)
            && !graph[then].cold
            && let Some(opposite) = translator.opposite(args[0])
        {
            // Cranelift lays a branch's second target out first, and allocates registers best along that way.
            translator.cursor.ins().brif(opposite, blocks[otherwise.index()], &[], blocks[then.index()], &[]);
            continue;
        }
        if let (Terminator::Return(_), Some(notes)) = (&graph[id].end, &notes) {
            notes.leave(&mut translator.cursor);
        }
        if let (Terminator::Return(_), Some(outer)) = (&graph[id].end, outer_session) {
            translator.cursor.ins().set_pinned_reg(outer);
        }
        let ins = translator.cursor.ins();
        match graph[id].end {
            Terminator::Jump(to, _) => {
                ins.jump(blocks[to.index()], &args.into_iter().map(BlockArg::Value).collect::<Vec<_>>())
            }
            Terminator::Branch(_, then, otherwise) => {
                ins.brif(args[0], blocks[then.index()], &[], blocks[otherwise.index()], &[])
            }
            Terminator::Return(_) => ins.return_(&args),
            Terminator::Raise | Terminator::Unreachable => ins.trap(TrapCode::unwrap_user(1)),
        };
    }
    Ok(())
}

impl Translator<'_, '_> {
    fn operands(&mut self, args: &[ValueId]) -> Vec<Value> {
        let operands = args.iter().map(|&arg| match self.source.graph[arg].constant {
            None => self.values[arg.index()].expect("definitions come before uses"),
            Some(Constant::Integer(value)) => {
                self.cursor.ins().iconst(machine_type(self.source.graph[arg].machine), value)
            }
            Some(Constant::Float(bits)) => self.cursor.ins().f64const(f64::from_bits(bits)),
            Some(Constant::Address(symbol)) => self.recent_address(symbol),
        });
        operands.collect()
    }

    /// Cranelift makes a float through an integer register, unless it is a second operand. A vector it loads.
    fn float_from_memory(&mut self, bits: u64) -> Value {
        let lanes = self.cursor.func.dfg.constants.insert(u128::from(bits).to_le_bytes()[..].into());
        let vector = self.cursor.ins().vconst(types::F64X2, lanes);
        self.cursor.ins().extractlane(vector, 0)
    }

    fn session(&mut self) -> Value {
        self.cursor.ins().get_pinned_reg(types::I64)
    }

    fn word_in_session(&mut self, offset: usize, region: Region) -> Value {
        let (session, flags) = (self.session(), self.flags(region));
        self.cursor.ins().load(types::I64, flags, session, offset as i32)
    }

    fn recent_address(&mut self, symbol: Symbol) -> Value {
        if let Some(&(_, known)) = self.addresses.iter().rev().take(RECENT).find(|known| known.0 == symbol) {
            return known;
        }
        let address = self.address(symbol);
        self.addresses.push((symbol, address));
        address
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        match self.links.linker.link(symbol) {
            Link::Fixed(address) => self.cursor.ins().iconst(types::I64, address as i64),
            Link::InSession(0) => self.session(),
            Link::InSession(offset) => {
                let (session, offset) = (self.session(), self.cursor.ins().iconst(types::I64, offset as i64));
                self.cursor.ins().iadd(session, offset)
            }
            Link::StoredInSession(offset) => self.word_in_session(offset, Region::Link),
            Link::Constant(constant) => {
                let offset = lock(&self.links.program.constants).place_of(constant) * size_of::<u64>();
                let (table, flags) =
                    (self.word_in_session(layout::CONSTANTS, Region::Link), self.flags(Region::Link));
                self.cursor.ins().load(types::I64, flags, table, offset as i32)
            }
        }
    }

    /// The opposite of a condition, if it is a comparison.
    fn opposite(&mut self, condition: Value) -> Option<Value> {
        let dfg = &self.cursor.func.dfg;
        match dfg.insts[dfg.value_def(condition).inst()?] {
            ir::InstructionData::IntCompare { cond, args: [a, b], .. } => {
                Some(self.cursor.ins().icmp(cond.complement(), a, b))
            }
            ir::InstructionData::FloatCompare { cond, args: [a, b], .. } => {
                Some(self.cursor.ins().fcmp(cond.complement(), a, b))
            }
            _ => None,
        }
    }

    /// Before a branch on a condition that seldom holds. To tell equal floats from NaN takes a second branch, so that is left to a cold block.
    fn sieve_equal_floats(&mut self, condition: Value, unequal: ir::Block) {
        let dfg = &mut self.cursor.func.dfg;
        if let Some(test) = dfg.value_def(condition).inst()
            && let ir::InstructionData::FloatCompare { cond: FloatCC::Equal, args: [a, b], .. } =
                dfg.insts[test]
        {
            let exact = dfg.make_block();
            let differ = self.cursor.ins().fcmp(FloatCC::OrderedNotEqual, a, b);
            self.cursor.ins().brif(differ, unequal, &[], exact, &[]);
            self.cursor.insert_block(exact);
            self.cursor.func.layout.set_cold(exact);
        }
    }

    fn flags(&mut self, region: Region) -> MemFlagsData {
        let data = AliasRegionData { user_id: region as u32, description: "".into() };
        MemFlagsData::trusted().with_alias_region(Some(self.cursor.func.dfg.alias_regions.insert(data)))
    }

    fn inst(&mut self, inst: &Inst<Low>) -> Result<Option<Value>, String> {
        let mut args = self.operands(&inst.args);
        if let Low::Float(FloatOp::Subtract | FloatOp::Divide) = inst.op
            && let Some(Constant::Float(bits)) = self.source.graph[inst.args[0]].constant
        {
            args[0] = self.float_from_memory(bits);
        }
        let ty = inst.result.map_or(types::I64, |result| machine_type(self.source.graph[result].machine));
        let flags = match inst.op {
            Low::Load { region, .. } | Low::Store { region, .. } => self.flags(region),
            _ => MemFlagsData::trusted(),
        };
        let ins = self.cursor.ins();
        Ok(Some(match inst.op {
            Low::Int(op) => match op {
                IntOp::Add => ins.iadd(args[0], args[1]),
                IntOp::Subtract => ins.isub(args[0], args[1]),
                IntOp::Multiply => ins.imul(args[0], args[1]),
                IntOp::Divide => ins.sdiv(args[0], args[1]),
                IntOp::Remainder => ins.srem(args[0], args[1]),
                IntOp::DivideUnsigned => ins.udiv(args[0], args[1]),
                IntOp::RemainderUnsigned => ins.urem(args[0], args[1]),
                IntOp::And => ins.band(args[0], args[1]),
                IntOp::Or => ins.bor(args[0], args[1]),
                IntOp::Xor => ins.bxor(args[0], args[1]),
                IntOp::ShiftLeft => ins.ishl(args[0], args[1]),
                IntOp::ShiftRight => ins.sshr(args[0], args[1]),
            },
            Low::Checked(IntOp::Add) if let Some(first) = self.source.graph[inst.args[0]].integer() => {
                self.checked(IntOp::Add, args[1], args[0], Some(first))
            }
            Low::Checked(op) => self.checked(op, args[0], args[1], self.source.graph[inst.args[1]].integer()),
            Low::Second => return Ok(self.second),
            Low::Float(op) => match op {
                FloatOp::Add => ins.fadd(args[0], args[1]),
                FloatOp::Subtract => ins.fsub(args[0], args[1]),
                FloatOp::Multiply => ins.fmul(args[0], args[1]),
                FloatOp::Divide => ins.fdiv(args[0], args[1]),
                FloatOp::Negate => ins.fneg(args[0]),
                FloatOp::Absolute => ins.fabs(args[0]),
                FloatOp::SquareRoot => ins.sqrt(args[0]),
            },
            Low::Compare(comparison) => {
                let code = match comparison {
                    Comparison::Equal => IntCC::Equal,
                    Comparison::Less => IntCC::SignedLessThan,
                    Comparison::LessOrEqual => IntCC::SignedLessThanOrEqual,
                    Comparison::Below => IntCC::UnsignedLessThan,
                };
                ins.icmp(code, args[0], args[1])
            }
            Low::CompareFloats(Comparison::Equal) => ins.fcmp(FloatCC::Equal, args[0], args[1]),
            Low::CompareFloats(Comparison::LessOrEqual) => {
                ins.fcmp(FloatCC::LessThanOrEqual, args[0], args[1])
            }
            Low::CompareFloats(_) => ins.fcmp(FloatCC::LessThan, args[0], args[1]),
            Low::Select => ins.select(args[0], args[1], args[2]),
            Low::IntToFloat => ins.fcvt_from_sint(ty, args[0]),
            Low::FloatToInt => ins.fcvt_to_sint_sat(ty, args[0]),
            Low::Reinterpret => ins.bitcast(ty, MemFlagsData::new(), args[0]),
            Low::Load { offset, bytes: 1, .. } => ins.uload8(ty, flags, args[0], offset),
            Low::Load { offset, bytes: 4, .. } => ins.uload32(flags, args[0], offset),
            Low::Load { offset, .. } => ins.load(ty, flags, args[0], offset),
            Low::Store { offset, bytes, .. } => {
                match bytes {
                    // Only so does a constant need no register.
                    1 if let Some(byte) = self.source.graph[inst.args[1]].integer() => {
                        let byte = ins.iconst(types::I8, byte & 0xFF);
                        self.cursor.ins().store(flags, byte, args[0], offset)
                    }
                    1 => ins.istore8(flags, args[1], args[0], offset),
                    4 => ins.istore32(flags, args[1], args[0], offset),
                    _ => ins.store(flags, args[1], args[0], offset),
                };
                return Ok(None);
            }
            Low::Keep => {
                // Only an effect fixes a value's place, and a store that nothing reads is the cheapest.
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
                let slot = self.cursor.func.create_sized_stack_slot(slot);
                let address = self.cursor.ins().stack_addr(types::I64, slot, 0);
                let flags = self.flags(Region::Stack);
                self.cursor.ins().store(flags, args[0], address, 0);
                return Ok(None);
            }
            Low::Scratch => ins.stack_addr(types::I64, self.stack, 0),
            Low::StackBelow => {
                let word = ins.atomic_load(types::I64, flags, args[0]);
                // Cranelift would read the stack pointer once and keep it in a register. Each of these it must work out anew.
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 0);
                let slot = self.cursor.func.create_sized_stack_slot(slot);
                let pointer = self.cursor.ins().stack_addr(types::I64, slot, 0);
                self.cursor.ins().icmp(IntCC::UnsignedLessThan, pointer, word)
            }
            Low::Call(id) => return Ok(self.call(self.links.instances[&id], &args)),
            Low::Gate => unreachable!("the passes leave none"),
            Low::CallAt | Low::CallUnboxed { .. } => {
                let module = &self.links.module;
                let convention = if inst.op == Low::CallAt {
                    returning_pairs(module)
                } else {
                    module.isa().default_call_conv()
                };
                let mut signature = ir::Signature::new(convention);
                let types = args[1..].iter().map(|&arg| self.cursor.func.dfg.value_type(arg));
                signature.params.extend(types.map(ir::AbiParam::new));
                signature.returns.push(ir::AbiParam::new(ty));
                signature.returns.extend((inst.op == Low::CallAt).then(|| ir::AbiParam::new(types::I64)));
                let signature = self.cursor.func.import_signature(signature);
                let call = self.cursor.ins().call_indirect(signature, args[0], &args[1..]);
                return Ok(self.results(call));
            }
            Low::CallHelper(helper) => return self.call_helper(helper, args, inst.result),
        }))
    }

    fn checked(&mut self, op: IntOp, a: Value, b: Value, constant: Option<i64>) -> Value {
        let (result, overflow) = match (op, constant) {
            // Cranelift moves the overflow flag through a register. Beside a constant, a comparison is cheaper.
            (IntOp::Add | IntOp::Subtract, Some(constant)) => {
                let result = if op == IntOp::Add {
                    self.cursor.ins().iadd(a, b)
                } else {
                    self.cursor.ins().isub(a, b)
                };
                let should_rise = (constant > 0) == (op == IntOp::Add);
                let code = if should_rise { IntCC::SignedLessThan } else { IntCC::SignedGreaterThan };
                (result, self.cursor.ins().icmp(code, result, a))
            }
            (IntOp::Add, _) => self.cursor.ins().sadd_overflow(a, b),
            (IntOp::Subtract, _) => self.cursor.ins().ssub_overflow(a, b),
            _ => self.cursor.ins().smul_overflow(a, b),
        };
        self.second = Some(overflow);
        result
    }

    fn call(&mut self, id: FuncId, args: &[Value]) -> Option<Value> {
        let callee = *self
            .callees
            .entry(id)
            .or_insert_with(|| self.links.module.declare_func_in_func(id, self.cursor.func));
        let call = self.cursor.ins().call(callee, args);
        self.results(call)
    }

    fn results(&mut self, call: ir::Inst) -> Option<Value> {
        let results = self.cursor.func.dfg.inst_results(call);
        self.second = results.get(1).copied();
        results.first().copied()
    }

    fn call_helper(
        &mut self,
        helper: Helper,
        mut args: Vec<Value>,
        result: Option<ValueId>,
    ) -> Result<Option<Value>, String> {
        // Freeing a cell is never all that rare. But a plain call in a loop's cold copy would keep the fast one's floats on the stack.
        if self.is_cold && (helper != Helper::Destroy || self.spares_floats) {
            let shim = self.links.shim(helper)?;
            let session = self.session();
            store_spares(&mut self.cursor, session, &args);
            self.call(shim, &[]);
            if result.is_none_or(|result| self.uses[result.index()] == 0) {
                return Ok(None);
            }
            let session = self.session();
            let [first, second] = [0, 1].map(|index| load_spare(&mut self.cursor, session, index));
            self.second = Some(second);
            return Ok(Some(first));
        }
        if helper.takes_session() {
            args.insert(0, self.session());
        }
        let signature = self.signatures.entry(helper);
        let signature = *signature
            .or_insert_with(|| self.cursor.func.import_signature(self.links.helper_signature(helper)));
        let address = self.cursor.ins().iconst(types::I64, helper.address() as i64);
        let call = self.cursor.ins().call_indirect(signature, address, &args);
        Ok(self.results(call))
    }
}
