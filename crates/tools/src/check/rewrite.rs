//! Walks the checker's own copy of a program, and changes it so that inference answers what is asked.

use foldhash::{HashMap, HashSet};
use nyash_model::hir::{
    Block, Constant, Expr, ExprKind, FunctionKind, Link, LinkKind, LocalId, Statement, Target, Variable,
    is_hidden,
};
use nyash_model::walk::{link_operands, target_operands, walk_block, walk_program};
use nyash_model::{FunctionId, Program, Span, Symbol};

use super::stand_ins::StandIns;
use super::{generators, is_written};

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr { kind: ExprKind::Constant(Constant::Null), span: expr.span })
}

fn library_call(name: Symbol, args: Vec<Expr>, span: Span) -> Expr {
    Expr { kind: ExprKind::Extern(name, args), span }
}

/// The variable that an expression reads or assigns. Its span starts at the name.
fn variable_of(expr: &Expr) -> Option<Variable> {
    match &expr.kind {
        ExprKind::Variable(variable) => Some(*variable),
        ExprKind::Assign(target, _) | ExprKind::Update(target, ..) => match **target {
            Target::Variable(variable) => Some(variable),
            _ => None,
        },
        _ => None,
    }
}

/// A global that is declared with a constant and never assigned, such as a flag for debugging, settles conditions.
pub fn inline_constant_globals(program: &mut Program) {
    let mut values = HashMap::default();
    walk_program(program, |expr| {
        let value = match (&expr.kind, expr.span == Span::default()) {
            (ExprKind::Variable(_), _) => return,
            (ExprKind::Assign(_, value), true) => match value.kind {
                ExprKind::Constant(constant) => Some(constant),
                _ => None,
            },
            _ => None,
        };
        if let Some(Variable::Global(id)) = variable_of(expr) {
            values.entry(id).and_modify(|known| *known = None).or_insert(value);
        }
    });
    walk_program(program, |expr| {
        if let ExprKind::Variable(Variable::Global(id)) = expr.kind
            && let Some(&Some(constant)) = values.get(&id)
        {
            expr.kind = ExprKind::Constant(constant);
        }
    });
}

/// Puts a stand-in, with the same span and operands, in place of the operation at each of `faults`.
pub fn replace(program: &mut Program, stand_ins: StandIns, faults: &HashSet<Span>) {
    // The fault of a `With` lies in its expression, which has been replaced by then.
    let is_at_fault = |link: &Link| faults.contains(&link.span) && !matches!(link.kind, LinkKind::With(..));
    let are_written: Vec<_> = program.functions.iter().map(is_written).collect();
    walk_program(program, |expr| {
        let span = expr.span;
        if let ExprKind::Chain(first, links) = &mut expr.kind
            && let Some(position) = links.iter().position(is_at_fault)
        {
            let mut head: Vec<_> = links.drain(..=position).collect();
            let mut link = head.remove(position);
            let is_call = matches!(link.kind, LinkKind::Method(..) | LinkKind::Call(_));
            let left = Expr { kind: ExprKind::Chain(Box::new(take(first)), head), span: Span::default() };
            let operands = [left].into_iter().chain(link_operands(&mut link).iter_mut().map(take)).collect();
            **first =
                library_call(if is_call { stand_ins.call } else { stand_ins.value }, operands, link.span);
        }
        if faults.contains(&span) {
            *expr = match &mut expr.kind {
                ExprKind::Assign(target, value) | ExprKind::Update(target, _, value) => {
                    let operands = target_operands(target).into_iter().chain([&mut **value]);
                    library_call(stand_ins.call, operands.map(take).collect(), span)
                }
                ExprKind::Unary(_, operand) => library_call(stand_ins.value, vec![take(operand)], span),
                ExprKind::Call(id, args) if !are_written[id.0 as usize] => {
                    library_call(stand_ins.value, std::mem::take(args), span)
                }
                ExprKind::Spread(_) => return,
                _ => library_call(stand_ins.value, vec![take(expr)], span),
            };
        }
    });
}

/// The place of the instruction that [`probe`] makes for a name. No other has a span that ends before it starts.
pub fn probe_at(name: Span) -> Span {
    Span { start: name.start + 1, end: name.start, ..name }
}

/// Reading a variable is no instruction, so this makes one of each use, assignment or declaration at `names`.
pub fn probe(program: &mut Program, stand_ins: StandIns, names: &[Span]) {
    let ends: HashMap<_, _> = names.iter().map(|name| ((name.file, name.start), name.end)).collect();
    let is_asked = |place: &Span| ends.get(&(place.file, place.start)).is_some_and(|&end| end <= place.end);
    let probed = |value, name| library_call(stand_ins.probe, vec![value], probe_at(name));
    let Program { functions, globals, names: symbols, .. } = program;
    for function in functions.iter_mut().filter(|function| is_written(function)) {
        // The compiler's own variables have the places of the code that they serve.
        let place_of = |id: LocalId| {
            let local = &function.locals[id.0 as usize];
            (!is_hidden(&symbols[local.name])).then_some(local.span)
        };
        let probe_input = |id: LocalId, body: &mut Block| {
            if let Some(span) = place_of(id).filter(is_asked) {
                let read = Expr { kind: ExprKind::Variable(Variable::Local(id)), span };
                body.statements.insert(0, Statement::Expr(probed(read, span)));
            }
        };
        walk_block(&mut function.body, &mut |expr, initialised| {
            match &mut expr.kind {
                ExprKind::ForRange(range) => probe_input(range.variable, &mut range.body),
                ExprKind::ForEach(each) => {
                    each.key.into_iter().chain([each.item]).for_each(|id| probe_input(id, &mut each.body))
                }
                _ => {}
            }
            let used = match variable_of(expr) {
                Some(Variable::Global(id)) if expr.span == Span::default() => {
                    Some(globals[id.0 as usize].span)
                }
                Some(Variable::Local(id)) => place_of(id).map(|_| expr.span),
                variable => variable.map(|_| expr.span),
            };
            for name in used.into_iter().chain(initialised.and_then(place_of)).filter(is_asked) {
                *expr = probed(take(expr), name);
            }
        });
        let first = u32::from(function.kind == FunctionKind::Method);
        (first..first + function.arity).for_each(|id| probe_input(LocalId(id), &mut function.body));
    }
}

/// Makes the start call, with anything, the uncalled function around each of `spans` and the others of its box.
pub fn call_around(
    program: &mut Program,
    stand_ins: StandIns,
    spans: &[Span],
    is_called: impl Fn(FunctionId) -> bool,
) {
    let expr = |kind| Expr { kind, span: Span::default() };
    let unknown = |_| library_call(stand_ins.value, Vec::new(), Span::default());
    let named = || {
        let all = (0..).map(FunctionId).zip(&program.functions);
        all.filter(|(_, function)| function.kind != FunctionKind::Lambda && is_written(function))
    };
    let generators = generators(program);
    let is_around = |outer: Span| {
        spans.iter().any(|span| span.file == outer.file && (outer.start..=outer.end).contains(&span.start))
    };
    let owners: HashSet<_> =
        named().filter(|pair| is_around(pair.1.span)).filter_map(|pair| pair.1.owner).collect();
    let uncalled = named().filter(|&(id, function)| {
        !is_called(generators.get(&function.span).copied().unwrap_or(id))
            && function.owner.map_or_else(|| is_around(function.span), |owner| owners.contains(&owner))
    });
    let calls = uncalled.filter(|&(id, _)| id != program.start).map(|(id, function)| {
        let me = function.owner.filter(|_| function.kind == FunctionKind::Method).map(|owner| {
            let arity = program[owner].constructors.first().map_or(0, |&birth| program[birth].arity);
            expr(match program[owner].is_static {
                true => ExprKind::Constant(Constant::StaticBox(owner)),
                false => ExprKind::New(owner, (0..arity).map(unknown).collect()),
            })
        });
        let call = expr(ExprKind::Call(id, me.into_iter().chain((0..function.arity).map(unknown)).collect()));
        // A generator runs nothing until it is asked for an item.
        let pull = program.iterators.filter(|_| generators.contains_key(&function.span));
        let pull =
            pull.map(|known| Link { kind: LinkKind::Method(known.pull, Vec::new()), span: Span::default() });
        (unknown(0), expr(ExprKind::Chain(Box::new(call), pull.into_iter().collect())))
    });
    let calls = Statement::Expr(expr(ExprKind::If(calls.collect(), None)));
    program.functions[program.start.0 as usize].body.statements.insert(0, calls);
}

/// Makes the start call what `nyash test` would, beside what the program itself does.
pub fn call_tests(program: &mut Program, stand_ins: StandIns) {
    let tests = program.named_functions.iter().filter(|&&(name, _)| program[name].starts_with("test_"));
    let spans: Vec<_> = tests.map(|&(_, id)| program[id].span).collect();
    if !spans.is_empty() {
        call_around(program, stand_ins, &spans, |_| false);
    }
}
