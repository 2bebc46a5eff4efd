//! Says why an operation that never completes raises, in the words that a run would use.

use nyash_infer::{BodyId, Solver, Target, Type};
use nyash_kernel::protocol::refusal;
use nyash_kernel::{Access, ClassId, ErrorKind, Selector, Tag, arities, arity_message};
use nyash_mir::{Expectation, Op, Side, Test};
use nyash_model::FunctionId;
use nyash_model::hir::{UnaryOp, is_hidden};

use super::walk::{closures, read_field, selector, walk};
use super::words::words;
use crate::check::is_written;

type Raise = (ErrorKind, String);

/// How many calls deep the prelude tests what it is given.
const PRELUDE_DEPTH: u8 = 3;

/// Why an operation that never completes raises by itself. It gives nothing if that is, or may be, its callee's doing.
pub fn diagnose(solver: &mut Solver, op: Op, args: &[Type]) -> Option<Raise> {
    diagnose_within(solver, op, args, PRELUDE_DEPTH)
}

fn diagnose_within(solver: &mut Solver, op: Op, args: &[Type], depth: u8) -> Option<Raise> {
    let runtime = solver.runtime().clone();
    let first = *args.first().filter(|first| !first.is_never())?;
    if let Some(selector) = selector(op).filter(|_| !first.is_foreign()) {
        let cases = solver.types.cases(first).into_iter();
        let raises = cases.map(|case| match (op, solver.target(case.class, selector, args.len() - 1)) {
            (Op::BoxCall(_), Target::Declared(method)) => {
                diagnose_prelude(solver, method, &[&[case.ty], &args[1..]].concat(), depth)
            }
            _ => diagnose_member(solver, op, selector, case.class, case.ty, args.len() - 1),
        });
        return raises.collect::<Option<Vec<_>>>()?.pop();
    }
    let names: Vec<_> = args.iter().map(|&arg| class_names(solver, arg)).collect();
    let message = match op {
        Op::CallValue => return diagnose_call(solver, first, args.len() - 1),
        Op::Call(function) => return diagnose_prelude(solver, function, args, depth),
        Op::Refuse(kind, wanted) => {
            return Some((
                kind.into(),
                format!("{}, not {}", &runtime.program()[wanted], words(solver, first, 1)),
            ));
        }
        Op::Truth => refusal::condition(&names[0]),
        Op::Unary(op @ (UnaryOp::Not | UnaryOp::Negate | UnaryOp::Invert)) => refusal::operand(op, &names[0]),
        Op::BinOp(op) => refusal::operands(op.symbol(), &names[0], &names[1]),
        Op::Compare(op) => refusal::operands(op.symbol(), &names[0], &names[1]),
        Op::Show(Some(Side::Left)) => refusal::operands("+", &names[0], "StringBox"),
        Op::Show(Some(Side::Right)) => refusal::operands("+", "StringBox", &names[0]),
        Op::Is(Test::Ok) => refusal::propagated(&names[0]),
        Op::Expect(Expectation::RangeBound) => refusal::range_bound(&names[0]),
        Op::Expect(Expectation::Order) => refusal::order(&names[0]),
        Op::LoopItems { with_keys }
            if solver
                .types
                .cases(first)
                .iter()
                .all(|case| runtime.iteration(case.class).items(with_keys).is_none()) =>
        {
            refusal::subject_of_for(&names[0])
        }
        _ => return None,
    };
    Some((ErrorKind::Type, message))
}

/// The prelude has no places of its own, so what it refuses is the fault of the call.
fn diagnose_prelude(solver: &mut Solver, function: FunctionId, inputs: &[Type], depth: u8) -> Option<Raise> {
    let mir = solver.mir.clone();
    if depth == 0 || is_written(&mir.runtime().program()[function]) {
        return None;
    }
    let (instance, mut raises) = (solver.solve(BodyId { function, looped: None }, inputs), Vec::new());
    walk(solver, instance, &mir.function(function).graph, |solver, visit| {
        if visit.result.is_never() {
            raises.push(diagnose_within(solver, visit.inst.op, visit.args, depth - 1));
        }
    });
    let never_returns = solver.instance(instance).result.is_never();
    raises.into_iter().collect::<Option<Vec<_>>>()?.pop().filter(|_| never_returns)
}

fn diagnose_member(
    solver: &mut Solver,
    op: Op,
    selector: Selector,
    class: ClassId,
    receiver: Type,
    arity: usize,
) -> Option<Raise> {
    let runtime = solver.runtime().clone();
    let (name, owner) = (&runtime.program()[selector.name], &runtime.class(class).name);
    let missing = |arity| Some(runtime.explain_missing(class, name, arity, selector.from));
    match (op, solver.access(class, selector)) {
        _ if is_hidden(name) => None,
        (Op::Spread(_), _) => {
            let is_missing = arities().all(|arity| solver.target(class, selector, arity) == Target::Missing);
            missing(Some(arity)).filter(|_| is_missing)
        }
        (Op::BoxCall(_), _) => match solver.target(class, selector, arity) {
            Target::Missing => missing(Some(arity)),
            Target::Field(access) => match read_field(solver, selector, receiver) {
                held if access == Access::Entry && !solver.types.tags(held).has(Tag::Function) => {
                    missing(Some(arity))
                }
                held => diagnose_call(solver, held, arity),
            },
            _ => None,
        },
        (_, Access::Missing) => missing(None),
        (Op::SetField(_), Access::Part(_) | Access::Property(_)) => {
            Some((ErrorKind::Type, format!("`{name}` of {owner} cannot be assigned")))
        }
        (Op::SetField(_), Access::BoundMethod(_)) => {
            Some((ErrorKind::Name, format!("`{name}` is a method of {owner}, not a field")))
        }
        _ => None,
    }
}

fn diagnose_call(solver: &mut Solver, callee: Type, given: usize) -> Option<Raise> {
    let (runtime, functions) = (solver.runtime().clone(), closures(solver, callee));
    let takes = |arity: usize| functions.iter().any(|&id| runtime.program()[id].takes.accepts(arity));
    match functions.first() {
        _ if callee.is_never() || callee.foreign().has(Tag::Function) || takes(given) => None,
        Some(&id) => Some((ErrorKind::Argument, arity_message(&runtime.program()[id].name, given, takes))),
        None => Some((ErrorKind::Type, refusal::callee(&class_names(solver, callee)))),
    }
}

/// As an error names its operand.
fn class_names(solver: &mut Solver, ty: Type) -> String {
    let (runtime, cases) = (solver.runtime().clone(), solver.types.cases(ty));
    let mut names: Vec<_> = cases.iter().map(|case| &*runtime.class(case.class).name).collect();
    let mut seen = foldhash::HashSet::default();
    names.retain(|name| seen.insert(*name));
    if ty.is_foreign() { "any value".into() } else { names.join(" | ") }
}
