//! The low IR to LLVM's, one operation at a time.
//!
//! LLVM is told what the low IR knows: regions become type-based alias information and ranges, and cold blocks become
//! branch weights. No text of the program reaches the IR, apart from each function's name, escaped, in its symbol and in a comment.

use std::fmt::{Display, Write};

use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId};
use nyash_model::FunctionId;
use nyash_native::{Helper, Symbol};
use nyash_opt::low::{self, Comparison, Constant, FloatOp, IntOp, Low, Machine, Region};
use nyash_opt::{InstanceId, Optimizer, Unit};

use crate::module::{Function, Module};

/// The convention in which the callee keeps the most registers, in every LLVM that is supported.
const KEEPING: &str = if cfg!(target_arch = "x86_64") { "preserve_allcc" } else { "preserve_mostcc" };
/// Each loop keeps its own code, so that the module imports nothing such as `memset`.
const ATTRIBUTES: &str = "nounwind \"no-builtins\"";
/// How many times a warm block is taken to run for each run of a cold one.
const WARM_WEIGHT: u32 = 2000;

pub fn unit(unit: &Unit, entered: FunctionId, optimizer: &Optimizer, module: &mut Module) {
    for (id, source) in &unit.instances {
        function(source, "fastcc", instance_name(*id, optimizer), optimizer, module);
    }
    let name = symbol(format!("{} entry {}", optimizer.name_of(entered), module.entry_count()));
    module.add_entry(name.clone());
    function(&unit.entry, "ccc", name, optimizer, module);
}

fn instance_name(id: InstanceId, optimizer: &Optimizer) -> String {
    symbol(format!("{} #{}", optimizer.name_of(optimizer.function_of(id)), id.0))
}

/// It stays in the library, for `perf` to show.
fn symbol(name: String) -> String {
    let mut quoted = String::from("@\"");
    for byte in name.bytes() {
        match byte.is_ascii_alphanumeric() || b" _./<>#".contains(&byte) {
            true => quoted.push(byte.into()),
            false => _ = write!(quoted, "\\{byte:02X}"),
        }
    }
    quoted + "\""
}

fn machine_type(machine: Machine) -> &'static str {
    match machine {
        Machine::I64 => "i64",
        Machine::F64 => "double",
        Machine::Bool => "i1",
    }
}

/// A tag and a payload.
fn result_type(payload: Machine) -> String {
    format!("{{ i64, {} }}", machine_type(payload))
}

struct Translator<'a> {
    source: &'a low::Function,
    optimizer: &'a Optimizer,
    module: &'a mut Module,
    /// The operands of each sum, by its result.
    sums: Vec<Option<[ValueId; 2]>>,
    /// The text of the current block.
    text: String,
    is_cold: bool,
    temporaries: usize,
    /// The instruction that gives the second result of the latest one that has two.
    second: String,
    /// What each block parameter receives, and from where.
    incoming: Vec<Vec<String>>,
}

fn function(
    source: &low::Function,
    convention: &str,
    name: String,
    optimizer: &Optimizer,
    module: &mut Module,
) {
    let graph = &source.graph;
    let mut translator = Translator {
        source,
        optimizer,
        module,
        sums: vec![None; graph.values.len()],
        text: String::new(),
        is_cold: false,
        temporaries: 0,
        second: String::new(),
        incoming: vec![Vec::new(); graph.values.len()],
    };
    let bodies: Vec<_> = graph.block_ids().map(|id| translator.block(id)).collect();

    let params = graph[BlockId::ENTRY].params.iter();
    let params: Vec<_> =
        params.map(|&param| format!("{} %v{}", translator.type_of(param), param.0)).collect();
    // An entry is also given the session, which this code has in its table.
    let session = if convention == "ccc" { ", ptr %session" } else { "" };
    let result = result_type(source.signature.payload);
    let head = format!("{convention} {result} {name}({}{session}) {ATTRIBUTES}", params.join(", "));
    let mut text = format!(
        "start:\n  %scratch = alloca [{} x i8], align 8\n  %results = alloca {{ i64, i64 }}, align 8\n  \
         %second = getelementptr i8, ptr %results, i64 8\n  br label %b0\n",
        source.scratch,
    );
    for (id, body) in graph.block_ids().zip(bodies) {
        _ = writeln!(text, "b{}:", id.0);
        for &param in graph[id].params.iter().filter(|_| id != BlockId::ENTRY) {
            let incoming = translator.incoming[param.index()].join(", ");
            _ = writeln!(text, "  %v{} = phi {} {incoming}", param.0, translator.type_of(param));
        }
        text += &body;
    }
    let callees = source.callees().map(|id| instance_name(id, optimizer)).collect();
    module.define(Function { comment: source.name.clone(), name, head, body: text, callees });
}

impl Translator<'_> {
    fn type_of(&self, value: ValueId) -> &'static str {
        machine_type(self.source.graph[value].machine)
    }

    fn line(&mut self, instruction: impl Display) {
        _ = writeln!(self.text, "  {instruction}");
    }

    fn temporary(&mut self, instruction: impl Display) -> String {
        self.temporaries += 1;
        let name = format!("%t{}", self.temporaries);
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    fn operand(&mut self, id: ValueId) -> String {
        let value = self.source.graph[id];
        match value.constant {
            None => format!("%v{}", id.0),
            Some(Constant::Integer(integer)) => integer.to_string(),
            Some(Constant::Float(bits)) => format!("0x{bits:016X}"),
            Some(Constant::Address(symbol)) => self.symbol(symbol, "i64"),
        }
    }

    /// Operands with their types, as a call has them.
    fn typed(&mut self, args: &[ValueId]) -> String {
        let typed = args.iter().map(|&arg| format!("{} {}", self.type_of(arg), self.operand(arg)));
        typed.collect::<Vec<_>>().join(", ")
    }

    /// The table never changes once code runs. A cold block's load is volatile only to keep it in that block.
    fn symbol(&mut self, symbol: Symbol, ty: &str) -> String {
        let word = self.module.word_of(symbol);
        let load = match self.is_cold {
            true => format!("load volatile {ty}, ptr {word}, align 8{}", self.module.apart("symbols")),
            false => format!("load {ty}, ptr {word}, align 8, !invariant.load {}", self.module.node("")),
        };
        self.temporary(load)
    }

    /// LLVM follows an index from a pointer, as it does not follow a sum of integers.
    fn pointer(&mut self, address: ValueId, offset: i32) -> String {
        let (base, index) = self.sums[address.index()].map_or((address, None), |sum| (sum[0], Some(sum[1])));
        let base = self.operand(base);
        let mut pointer = self.temporary(format_args!("inttoptr i64 {base} to ptr"));
        let offsets = [index.map(|index| self.operand(index)), (offset != 0).then(|| offset.to_string())];
        for offset in offsets.into_iter().flatten() {
            pointer = self.temporary(format_args!("getelementptr i8, ptr {pointer}, i64 {offset}"));
        }
        pointer
    }

    fn region(&mut self, region: Region) -> String {
        if region == Region::Allocator { String::new() } else { self.module.apart(&format!("{region:?}")) }
    }

    fn block(&mut self, id: BlockId) -> String {
        let graph = &self.source.graph;
        self.is_cold = graph[id].cold && id != BlockId::ENTRY;
        for inst in &graph[id].insts {
            if let Some((result, instruction)) = inst.result.zip(self.inst(inst)) {
                self.line(format_args!("%v{} = {instruction}", result.0));
            }
        }
        let end = match &graph[id].end {
            Terminator::Jump(target, args) => {
                for (&arg, param) in args.iter().zip(&graph[*target].params) {
                    let incoming = format!("[ {}, %b{} ]", self.operand(arg), id.0);
                    self.incoming[param.index()].push(incoming);
                }
                format!("br label %b{}", target.0)
            }
            &Terminator::Branch(condition, then, otherwise) => {
                let mut branch =
                    format!("br i1 {}, label %b{}, label %b{}", self.operand(condition), then.0, otherwise.0);
                let [yes, no] = [then, otherwise].map(|to| if graph[to].cold { 1 } else { WARM_WEIGHT });
                if yes != no {
                    let weights = self.module.node(&format!("!\"branch_weights\", i32 {yes}, i32 {no}"));
                    _ = write!(branch, ", !prof {weights}");
                }
                branch
            }
            Terminator::Return(values) => {
                let ty = result_type(self.source.signature.payload);
                let [tag, payload] = [&values[..1], &values[1..]].map(|value| self.typed(value));
                let half = self.temporary(format_args!("insertvalue {ty} poison, {tag}, 0"));
                format!("ret {ty} {}", self.temporary(format_args!("insertvalue {ty} {half}, {payload}, 1")))
            }
            Terminator::Raise | Terminator::Unreachable => "unreachable".into(),
        };
        self.line(end);
        std::mem::take(&mut self.text)
    }

    /// Writes what must be done, and gives the instruction that yields the result.
    fn inst(&mut self, inst: &Inst<Low>) -> Option<String> {
        let args = &inst.args[..];
        let ty = inst.result.map_or("i64", |result| self.type_of(result));
        Some(match inst.op {
            Low::Int(op) => {
                if let (IntOp::Add, Some(result)) = (op, inst.result) {
                    self.sums[result.index()] = Some([args[0], args[1]]);
                }
                self.binary(int_name(op), args)
            }
            Low::Checked(op) => {
                let name = format!("s{}.with.overflow.i64", int_name(op));
                let call = self.intrinsic("{ i64, i1 }", &name, args);
                self.pair("{ i64, i1 }", call)
            }
            Low::Second => self.second.clone(),
            Low::Float(op) => match op {
                FloatOp::Add => self.binary("fadd", args),
                FloatOp::Subtract => self.binary("fsub", args),
                FloatOp::Multiply => self.binary("fmul", args),
                FloatOp::Divide => self.binary("fdiv", args),
                FloatOp::Negate => format!("fneg {}", self.typed(args)),
                FloatOp::Absolute => self.intrinsic(ty, "fabs.f64", args),
                FloatOp::SquareRoot => self.intrinsic(ty, "sqrt.f64", args),
            },
            Low::Compare(Comparison::Equal) => self.binary("icmp eq", args),
            Low::Compare(Comparison::Less) => self.binary("icmp slt", args),
            Low::Compare(Comparison::LessOrEqual) => self.binary("icmp sle", args),
            Low::Compare(Comparison::Below) => self.binary("icmp ult", args),
            Low::CompareFloats(Comparison::Equal) => self.binary("fcmp oeq", args),
            Low::CompareFloats(Comparison::LessOrEqual) => self.binary("fcmp ole", args),
            Low::CompareFloats(_) => self.binary("fcmp olt", args),
            Low::Select => format!("select {}", self.typed(args)),
            Low::IntToFloat => format!("sitofp {} to {ty}", self.typed(args)),
            Low::FloatToInt => format!("fptosi {} to {ty}", self.typed(args)),
            Low::Reinterpret => format!("bitcast {} to {ty}", self.typed(args)),
            Low::Load { offset, bytes, region, .. } => self.load(args[0], offset, bytes, region, ty),
            Low::Store { offset, bytes, region, .. } => {
                let (pointer, mut value) = (self.pointer(args[0], offset), self.typed(&args[1..]));
                if bytes < 8 {
                    let narrow = format!("i{}", bytes * 8);
                    value = format!("{narrow} {}", self.temporary(format_args!("trunc {value} to {narrow}")));
                }
                let region = self.region(region);
                self.line(format_args!("store {value}, ptr {pointer}, align {bytes}{region}"));
                return None;
            }
            Low::Keep => return None,
            Low::Gate | Low::CallAt => {
                unreachable!("the passes leave no gate, and this back end asks for no tables")
            }
            Low::Scratch => "ptrtoint ptr %scratch to i64".into(),
            // An atomic load would be a barrier to every other one, and a volatile one makes the same instruction.
            Low::StackBelow => {
                let (pointer, region) = (self.pointer(args[0], 0), self.module.apart("safepoint"));
                let word = self.temporary(format_args!("load volatile ptr, ptr {pointer}, align 8{region}"));
                format!("icmp ult ptr %results, {word}")
            }
            Low::Call(id) => {
                let result = result_type(self.optimizer.signature(id).payload);
                let call = format!(
                    "call fastcc {result} {}({})",
                    instance_name(id, self.optimizer),
                    self.typed(args)
                );
                self.pair(&result, call)
            }
            Low::CallUnboxed { is_pure } => {
                let address = self.pointer(args[0], 0);
                let effects = if is_pure { "readnone" } else { "inaccessiblememonly" };
                format!("call {ty} {address}({}) nounwind willreturn {effects}", self.typed(&args[1..]))
            }
            // Freeing a cell is never all that rare.
            Low::CallHelper(helper) if self.is_cold && helper != Helper::Destroy => {
                self.call_shim(helper, args)
            }
            Low::CallHelper(helper) => return self.call_helper(helper, args),
        })
    }

    fn binary(&mut self, name: &str, args: &[ValueId]) -> String {
        format!("{name} {}, {}", self.typed(&args[..1]), self.operand(args[1]))
    }

    fn intrinsic(&mut self, result: &str, name: &str, args: &[ValueId]) -> String {
        let types: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        self.module.require(format!("declare {result} @llvm.{name}({})", types.join(", ")));
        format!("call {result} @llvm.{name}({})", self.typed(args))
    }

    /// Writes an instruction that has two results, and gives the first.
    fn pair(&mut self, ty: &str, instruction: String) -> String {
        let pair = self.temporary(instruction);
        self.second = format!("extractvalue {ty} {pair}, 1");
        format!("extractvalue {ty} {pair}, 0")
    }

    fn load(&mut self, address: ValueId, offset: i32, bytes: u8, region: Region, ty: &str) -> String {
        let (pointer, apart) = (self.pointer(address, offset), self.region(region));
        if bytes < 8 {
            let narrow = format!("i{}", bytes * 8);
            let value = self.temporary(format_args!("load {narrow}, ptr {pointer}, align 1{apart}"));
            return format!("zext {narrow} {value} to {ty}");
        }
        let range = region.range().map(|range| {
            format!(", !range {}", self.module.node(&format!("i64 {}, i64 {}", range.start, range.end)))
        });
        format!("load {ty}, ptr {pointer}, align 8{apart}{}", range.unwrap_or_default())
    }

    fn call_helper(&mut self, helper: Helper, args: &[ValueId]) -> Option<String> {
        let (address, result) = (self.symbol(Symbol::Helper(helper), "ptr"), helper_result(helper));
        let session = helper.takes_session().then(|| format!("i64 {}", self.symbol(Symbol::Session, "i64")));
        let args: Vec<_> = session.into_iter().chain(args.iter().map(|&arg| self.typed(&[arg]))).collect();
        let call = format!("call {result} {address}({}) nounwind", args.join(", "));
        match helper.signature().1 {
            0 => {
                self.line(call);
                None
            }
            1 => Some(format!("add i64 {}, 0", self.temporary(call))),
            _ => Some(self.pair(result, call)),
        }
    }

    /// Calls a helper through a function that keeps every register, so that a rare call costs the code around it
    /// nothing. Results come back in memory, since before LLVM 17 such a function restores the result's register too.
    fn call_shim(&mut self, helper: Helper, args: &[ValueId]) -> String {
        let (result, word) = (helper_result(helper), self.module.word_of(Symbol::Helper(helper)));
        let params: Vec<_> = (0..args.len()).map(|n| format!("i64 %a{n}")).collect();
        let session = helper.takes_session().then(|| "i64 %session".to_owned());
        let all: Vec<_> = session.into_iter().chain(params.clone()).collect();
        let mut call = format!("call {result} %helper({}) nounwind", all.join(", "));
        let session = self.module.word_of(Symbol::Session);
        if helper.signature().1 > 0 {
            call = format!("%result = {call}\n  store {result} %result, ptr %results, align 8");
        }
        self.module.require(format!(
            "define linkonce_odr hidden {KEEPING} void @shim.{helper:?}(ptr %results{}) cold noinline {ATTRIBUTES} {{\n  \
             %helper = load ptr, ptr {word}, align 8\n  %session = load i64, ptr {session}, align 8\n  {call}\n  ret void\n}}",
            params.iter().flat_map(|param| [", ", param]).collect::<String>(),
        ));
        let args: String = args.iter().map(|&arg| format!(", i64 {}", self.operand(arg))).collect();
        self.line(format_args!("call {KEEPING} void @shim.{helper:?}(ptr %results{args})"));
        self.second = "load i64, ptr %second, align 8".into();
        "load i64, ptr %results, align 8".into()
    }
}

fn helper_result(helper: Helper) -> &'static str {
    ["void", "i64", "{ i64, i64 }"][helper.signature().1]
}

fn int_name(op: IntOp) -> &'static str {
    match op {
        IntOp::Add => "add",
        IntOp::Subtract => "sub",
        IntOp::Multiply => "mul",
        IntOp::Divide => "sdiv",
        IntOp::Remainder => "srem",
        IntOp::DivideUnsigned => "udiv",
        IntOp::RemainderUnsigned => "urem",
        IntOp::And => "and",
        IntOp::Or => "or",
        IntOp::Xor => "xor",
        IntOp::ShiftLeft => "shl",
        IntOp::ShiftRight => "ashr",
    }
}
