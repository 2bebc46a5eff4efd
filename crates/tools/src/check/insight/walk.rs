//! Walks what inference has found one instance to reach, and finds the functions that each instruction may run.

use foldhash::HashMap;
use nyash_infer::{InstanceId, Origin, Shape, Solver, Target, Type};
use nyash_kernel::{Access, Selector, arities};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId};
use nyash_mir::{Callable, Home, Op, ValueInfo};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Symbol};

/// An instruction as one instance reaches it.
pub struct Visit<'a> {
    pub inst: &'a Inst<Op>,
    pub args: &'a [Type],
    /// Never, if the instance stops here.
    pub result: Type,
}

/// Visits what an instance can reach, and says which blocks run to their end. It also sees through the conditions that
/// [`outcome`] settles, which inference does not.
pub fn walk(
    solver: &mut Solver,
    id: InstanceId,
    graph: &Graph<Op, ValueInfo>,
    mut each: impl FnMut(&mut Solver, &Visit),
) -> Vec<bool> {
    let facts = solver.instance(id).facts.clone();
    let (mut seen, mut completes) = (vec![false; graph.blocks.len()], vec![false; graph.blocks.len()]);
    let (mut pending, mut settled) = (vec![BlockId::ENTRY], HashMap::<ValueId, bool>::default());
    while let Some(block) = pending.pop() {
        let is_new = !std::mem::replace(&mut seen[block.index()], true);
        let Some(known) = facts.blocks[block.index()].as_ref().filter(|_| is_new) else { continue };
        let mut operands = &known.operands[..];
        for (index, inst) in graph[block].insts.iter().enumerate() {
            let args;
            (args, operands) = operands.split_at(inst.args.len());
            let stops = known.stops_at == Some(index);
            let result = inst.result.map_or(Type::NULL, |value| facts.types[value.index()]);
            let visit = Visit { inst, args, result: if stops { Type::NEVER } else { result } };
            each(solver, &visit);
            pending.extend(inst.error);
            if stops {
                break;
            }
            settled.extend(inst.result.zip(outcome(solver, graph, &visit, &settled)));
        }
        completes[block.index()] = known.stops_at.is_none();
        match graph[block].end {
            _ if known.stops_at.is_some() => {}
            Terminator::Branch(condition, then, otherwise) if settled.contains_key(&condition) => {
                pending.push(if settled[&condition] { then } else { otherwise })
            }
            ref end => pending.extend(end.targets()),
        }
    }
    completes
}

/// The one truth that a test can have: a comparison of constants, or `x.is("Name")` for the types that `x` has here.
fn outcome(
    solver: &mut Solver,
    graph: &Graph<Op, ValueInfo>,
    Visit { inst, args, .. }: &Visit,
    settled: &HashMap<ValueId, bool>,
) -> Option<bool> {
    let constant = |index: usize| match graph[*inst.args.get(index)?].home {
        Home::Constant(constant) => Some(constant),
        Home::Slot(_) => None,
    };
    match (inst.op, constant(0), constant(1)) {
        (Op::Truth, Some(Constant::Integer(number)), _) => Some(number != 0),
        (Op::Truth, ..) => settled.get(&inst.args[0]).copied(),
        (Op::Compare(op), Some(Constant::Integer(a)), Some(Constant::Integer(b))) => {
            Some([a == b, a != b, a < b, a <= b, a > b, a >= b][op as usize])
        }
        (Op::Compare(op), Some(Constant::Text(a)), Some(Constant::Text(b))) => {
            [a == b, a != b].get(op as usize).copied()
        }
        (Op::BoxCall(selector), _, Some(Constant::Text(name)))
            if &solver.runtime().program()[selector.name] == "is" && args.len() == 2 =>
        {
            let runtime = solver.runtime().clone();
            let conforms = |class| runtime.conforms(class, &runtime.program()[name]);
            let (yes, no) = solver.split_by(args[0], args[0].foreign(), conforms);
            (yes.is_never() != no.is_never()).then_some(no.is_never())
        }
        _ => None,
    }
}

/// The functions that an instruction may run. A library method is taken to call those that it is given.
pub fn callees(
    solver: &mut Solver,
    visit: &Visit,
    methods: &HashMap<Symbol, Vec<FunctionId>>,
) -> Vec<FunctionId> {
    let (args, mut found, mut functions) = (visit.args, Vec::new(), Vec::new());
    let (op, counts) = match visit.inst.op {
        Op::Spread(callable) => (callable.op(), arities()),
        op => (op, args.len().saturating_sub(1)..=args.len().saturating_sub(1)),
    };
    match op {
        Op::Call(function) => found.push(function),
        Op::Construct(id) if op != visit.inst.op => {
            let declaration = &solver.runtime().program()[id];
            found.extend(declaration.initialisers.iter().chain(&declaration.constructors));
        }
        Op::CallValue => functions.push(args[0]),
        Op::ExternCall(_) | Op::ParentCall { .. } => functions.extend(args),
        Op::GetField(selector) => {
            for case in solver.types.cases(args[0]) {
                if let Access::Property(getter) = solver.access(case.class, selector) {
                    found.push(getter);
                }
            }
        }
        Op::BoxCall(selector) => {
            if args[0].is_foreign() || &solver.runtime().program()[selector.name] == "fini" {
                found.extend(methods.get(&selector.name).into_iter().flatten());
                functions.extend(&args[1..]);
            }
            for case in solver.types.cases(args[0]) {
                for count in counts.clone() {
                    match solver.target(case.class, selector, count) {
                        Target::Declared(function) => found.push(function),
                        Target::Field(_) => functions.push(read_field(solver, selector, case.ty)),
                        _ => functions.extend(args),
                    }
                }
            }
        }
        _ => {}
    }
    found.extend(functions.into_iter().flat_map(|ty| closures(solver, ty)));
    found
}

/// The functions that a call itself names, each with the arguments from its first parameter on.
pub fn direct_calls<'a>(solver: &mut Solver, visit: &Visit<'a>) -> Vec<(FunctionId, &'a [Type])> {
    let (args, runtime) = (visit.args, solver.runtime().clone());
    let program = runtime.program();
    let functions = match visit.inst.op {
        Op::Call(id) => return vec![(id, &args[args.len() - program[id].arity as usize..])],
        Op::CallValue => closures(solver, args[0]),
        Op::BoxCall(selector) => {
            let cases = solver.types.cases(args[0]).into_iter();
            let targets = cases.map(|case| solver.target(case.class, selector, args.len() - 1));
            targets
                .filter_map(|target| if let Target::Declared(id) = target { Some(id) } else { None })
                .collect()
        }
        _ => return Vec::new(),
    };
    let called = functions.into_iter().filter(|&id| program[id].takes.accepts(args.len() - 1));
    called.map(|id| (id, &args[1..])).collect()
}

pub fn closures(solver: &Solver, ty: Type) -> Vec<FunctionId> {
    let function =
        |&atom| if let Shape::Closure(function) = solver.types.shape(atom) { Some(function) } else { None };
    solver.types.atoms(ty).iter().filter_map(function).collect()
}

pub fn read_field(solver: &mut Solver, selector: Selector, holders: Type) -> Type {
    solver.evaluate(Op::GetField(selector), &[holders], Origin::default()).0
}

pub fn selector(op: Op) -> Option<Selector> {
    match op {
        Op::BoxCall(selector) | Op::GetField(selector) | Op::SetField(selector) => Some(selector),
        Op::Spread(Callable::Method(selector)) => Some(selector),
        _ => None,
    }
}
