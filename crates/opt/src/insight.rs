//! What inference knows, as plain data for tools: the operations that raise whenever they are reached, and types in the
//! words of the language.
//!
//! The program is solved twice. The *closed* world is what a run from the start can do. The *open* world takes each
//! function by itself, called with anything, and with `me` its box or a descendant; it speaks for the code that no run
//! reaches.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_kernel::{Access, ClassId, ErrorKind, Iteration, Selector, Tag, arity_message};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId};
use nyash_mir::{Expectation, Home, MirModule, Op, Side, Test, ValueInfo};
use nyash_model::hir::{Constant, FunctionKind, UnaryOp};
use nyash_model::{FunctionId, Span, Symbol};

use crate::body::BodyId;
use crate::infer::{ITEMS, InstanceId, Solver, Target};
use crate::types::{Origin, Shape, Type};

/// The instructions that solving the closed world may visit. Past it, only the open world is known.
const CLOSED_BUDGET: usize = 5_000_000;
/// The instructions that are visited in one function's callees in the open world.
const OPEN_BUDGET: usize = 500;

/// An operation that raises in every instance that reaches it.
#[derive(Clone, Debug)]
pub struct Fault {
    pub span: Span,
    pub kind: ErrorKind,
    /// As a run would word it.
    pub message: String,
    /// The method or field that it names.
    pub member: Option<Symbol>,
    /// It raises whatever its function is given.
    pub is_local: bool,
}

/// How a run comes to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nothing could, such as behind `if false`.
    Never,
    /// Only a call that this program does not make would.
    Uncalled,
    /// It may, with something waiting for its error.
    Handled,
    Unhandled,
}

/// What a value can be.
#[derive(Clone, Debug, Default)]
pub struct Inferred {
    pub classes: Vec<ClassId>,
    /// It may also be what inference cannot see.
    pub is_open: bool,
    /// Such as `ArrayBox<IntegerBox> | null`, or `any`.
    pub text: String,
}

/// The two types that are kept for each call and member access.
#[derive(Clone, Copy)]
pub enum Operand {
    /// The receiver, or the first argument of a function.
    First,
    /// What it gives or stores.
    Value,
}

pub struct Insight {
    /// In the order of the source.
    pub faults: Vec<Fault>,
    /// Every run ends in an error.
    pub is_doomed: bool,
    closed: Option<World>,
    open: World,
    /// The functions that a run can call, and whether something may be waiting for their errors.
    called: HashMap<FunctionId, bool>,
}

struct World {
    solver: Solver,
    instances: HashMap<FunctionId, Vec<InstanceId>>,
    sites: HashMap<Span, Site>,
    /// For each operation that stops some instance: the fault, unless another instance gets past it.
    faults: HashMap<Span, Fault>,
    /// The functions that have been surveyed, and in which no instance has a fault.
    faultless: HashSet<FunctionId>,
    /// A run may end, or go on for ever, without an error.
    may_succeed: bool,
}

#[derive(Clone, Copy)]
struct Site {
    function: FunctionId,
    is_handled: bool,
    types: [Type; 2],
}

/// An instruction as one instance reaches it.
struct Visit<'a> {
    inst: &'a Inst<Op>,
    args: &'a [Type],
    /// Never, if the instance stops here.
    result: Type,
}

impl Insight {
    /// `is_handled` says whether the code around a place catches the errors of mistakes.
    pub fn new(mir: Arc<MirModule>, is_handled: &dyn Fn(Span) -> bool) -> Self {
        let mut closed = Solver::whole_program(mir.clone(), CLOSED_BUDGET).map(World::new);
        let called = closed.as_mut().map(|world| world.follow_run(is_handled)).unwrap_or_default();
        let mut open = World::new(Solver::open(mir));
        open.take_each_alone(is_handled, |id| closed.as_ref().is_none_or(|world| !world.has_explored(id)));

        let local = std::mem::take(&mut open.faults);
        let mut faults = closed.as_mut().map(|world| std::mem::take(&mut world.faults)).unwrap_or_default();
        for (span, fault) in local {
            let fault = faults.remove(&span).unwrap_or(fault);
            faults.insert(span, Fault { is_local: true, ..fault });
        }
        let mut faults: Vec<_> = faults.into_values().collect();
        faults.sort_by_key(|fault| fault.span);
        let is_doomed = closed.as_ref().is_some_and(|world| !world.may_succeed);
        Self { faults, is_doomed, closed, open, called }
    }

    pub fn is_called(&self, function: FunctionId) -> bool {
        self.called.contains_key(&function)
    }

    /// Whether a run can come to the call or member access at that place.
    pub fn is_reached(&self, span: Span) -> bool {
        self.closed.as_ref().is_some_and(|world| world.sites.contains_key(&span))
    }

    /// For the place of a fault, a call or a member access.
    pub fn reach(&self, span: Span) -> Reach {
        let in_run = self.closed.as_ref().and_then(|world| world.sites.get(&span));
        match (in_run, self.open.sites.get(&span)) {
            (Some(site), _) if site.is_handled || self.called[&site.function] => Reach::Handled,
            (Some(_), _) => Reach::Unhandled,
            (None, Some(site)) if site.is_handled => Reach::Handled,
            (None, Some(_)) => Reach::Uncalled,
            (None, None) => Reach::Never,
        }
    }

    /// The union over some calls and member accesses: of those that a run reaches or, without any, of the others.
    pub fn type_at(&mut self, spans: &[Span], operand: Operand) -> Option<Inferred> {
        self.closed.iter_mut().chain([&mut self.open]).find_map(|World { solver, sites, .. }| {
            let types = spans.iter().filter_map(|span| Some(sites.get(span)?.types[operand as usize]));
            let ty = types.fold(Type::NEVER, |all, ty| solver.types.union(all, ty));
            (!ty.is_never()).then(|| inferred(solver, ty))
        })
    }

    /// What a function is given, without `me`, and what it gives.
    pub fn signature(&mut self, function: FunctionId) -> (Vec<Inferred>, Inferred) {
        let closed = self.closed.as_mut().filter(|_| self.called.contains_key(&function));
        let World { solver, instances, .. } = closed.unwrap_or(&mut self.open);
        let declared = &solver.runtime().program()[function];
        let inputs = declared.inputs() - declared.arity as usize..declared.inputs();
        let mut union = |part: &dyn Fn(&Solver, InstanceId) -> Type| {
            let ty = instances[&function].iter().fold(Type::NEVER, |all, &id| {
                let ty = part(solver, id);
                solver.types.union(all, ty)
            });
            inferred(solver, ty)
        };
        let params = inputs.map(|input| union(&|solver, id| solver.instance(id).params[input])).collect();
        (params, union(&|solver, id| solver.instance(id).result))
    }
}

impl World {
    fn new(solver: Solver) -> Self {
        let (mut instances, sites, faults): (HashMap<_, Vec<_>>, _, _) = Default::default();
        for (id, instance) in (0..).map(InstanceId).zip(&solver.instances) {
            instances.entry(instance.body.function).or_default().push(id);
        }
        Self { solver, instances, sites, faults, faultless: HashSet::default(), may_succeed: false }
    }

    /// Follows calls from the start, and gives [`Insight::called`].
    fn follow_run(&mut self, is_handled: &dyn Fn(Span) -> bool) -> HashMap<FunctionId, bool> {
        let runtime = self.solver.runtime().clone();
        let program = runtime.program();
        let mut methods = HashMap::<Symbol, Vec<FunctionId>>::default();
        let (mut pending, mut displayers) = (vec![(program.start, false)], Vec::new());
        for declaration in &program.boxes {
            // No handler sees the error of a finaliser, unless `fini()` is called.
            pending.extend(declaration.finaliser.map(|finaliser| (finaliser, false)));
            if let Some(fini) = program.names.find("fini") {
                methods.entry(fini).or_default().extend(declaration.finaliser);
            }
            for method in &declaration.methods {
                methods.entry(method.name).or_default().push(method.function);
                displayers.extend((&program[method.name] == "toString").then_some(method.function));
            }
        }
        // Who displays a box is not followed, so any handler may be waiting for that.
        pending.extend(displayers.iter().map(|&function| (function, false)));
        let (mut called, mut calls) = (HashMap::default(), HashMap::default());
        while let Some((function, handled)) = pending.pop() {
            if !self.instances.contains_key(&function) || called.get(&function) >= Some(&handled) {
                continue;
            }
            called.insert(function, handled);
            let calls = calls.entry(function).or_insert_with(|| {
                let mut calls = HashSet::default();
                self.survey(function, is_handled, |solver, visit| {
                    let (found, here) = (callees(solver, visit, &methods), is_handled(visit.inst.span));
                    calls.extend(found.into_iter().map(|callee| (callee, here)));
                    if here {
                        calls.extend(displayers.drain(..).map(|function| (function, true)));
                    }
                });
                calls
            });
            pending.extend(calls.iter().map(|&(callee, here)| (callee, handled || here)));
        }
        called
    }

    /// Whether a run comes to each call and member access of a function, and has no fault there.
    fn has_explored(&self, function: FunctionId) -> bool {
        let mut insts = self.solver.mir.function(function).graph.blocks.iter().flat_map(|block| &block.insts);
        self.faultless.contains(&function)
            && insts.all(|inst| !is_site(inst.op) || self.sites.contains_key(&inst.span))
    }

    fn take_each_alone(&mut self, is_handled: &dyn Fn(Span) -> bool, wanted: impl Fn(FunctionId) -> bool) {
        let mir = self.solver.mir.clone();
        let (runtime, program) = (mir.runtime(), mir.runtime().program());
        let mut families = HashMap::<&str, Type>::default();
        for (id, declaration) in (0..).map(nyash_model::BoxId).zip(&program.boxes) {
            let this = self.solver.of_shape(Shape::Class(runtime.box_class(id)));
            for &name in &declaration.conforms_to {
                let family = families.entry(&program[name]).or_default();
                *family = self.solver.types.union(*family, this);
            }
        }
        for id in mir.ids().filter(|&id| wanted(id)) {
            let mut params = vec![Type::ANY; program[id].inputs()];
            if let (FunctionKind::Method, Some(owner)) = (program[id].kind, program[id].owner) {
                params[0] = families.get(&*program[owner].name).copied().unwrap_or(Type::ANY);
            }
            self.solver.grant(OPEN_BUDGET + mir.function(id).graph.size());
            let instance = self.solver.solve(BodyId { function: id, looped: None }, &params);
            self.instances.insert(id, vec![instance]);
            self.survey(id, is_handled, |_, _| {});
        }
    }

    /// Notes the sites and faults of a function, over all its instances.
    fn survey(
        &mut self,
        function: FunctionId,
        is_handled: &dyn Fn(Span) -> bool,
        mut also: impl FnMut(&mut Solver, &Visit),
    ) {
        let mir = self.solver.mir.clone();
        let body = mir.function(function);
        let (mut stops, mut passed) = (Vec::new(), HashSet::default());
        let has_stops = self.instances[&function].iter().any(|&id| {
            self.solver.instance(id).facts.blocks.iter().flatten().any(|block| block.stops_at.is_some())
        });
        for &id in &self.instances[&function] {
            let live = walk(&mut self.solver, id, &body.graph, |solver, visit| {
                let Inst { op, span, .. } = *visit.inst;
                also(solver, visit);
                let fault = visit.result.is_never().then(|| diagnose(solver, op, visit.args)).flatten();
                if fault.is_some() || is_site(op) {
                    let value = if let Op::SetField(_) = op { visit.args[1] } else { visit.result };
                    let types = [visit.args.first().copied().unwrap_or_default(), value];
                    match self.sites.entry(span) {
                        Entry::Vacant(new) => {
                            _ = new.insert(Site { function, is_handled: is_handled(span), types })
                        }
                        Entry::Occupied(mut known) => {
                            let known = &mut known.get_mut().types;
                            *known = [0, 1].map(|index| solver.types.union(known[index], types[index]));
                        }
                    }
                }
                self.may_succeed |= visit.result.is_never() && matches!(op, Op::ExternCall(_));
                match fault {
                    Some(fault) => stops.push((span, op, visit.args[0] == Type::NULL, fault)),
                    None if has_stops && op.can_raise() => _ = passed.insert((span, op)),
                    None => {}
                }
            });
            self.may_succeed |= body.loops.iter().any(|looped| {
                let blocks = looped.blocks.clone().filter(|&block| live[block as usize]);
                let mut targets =
                    blocks.flat_map(|block| body.graph[BlockId(block)].end.targets()).peekable();
                targets.peek().is_some() && targets.all(|target| looped.blocks.contains(&target.0))
            });
            self.may_succeed |=
                function == mir.runtime().program().start && !self.solver.instance(id).result.is_never();
        }
        self.faultless.extend(stops.is_empty().then_some(function));
        // A box says more about the mistake than a null that may come to the same place.
        stops.sort_by_key(|stop| stop.2);
        for (span, op, _, (kind, message)) in stops {
            if span != Span::default() && !passed.contains(&(span, op)) {
                let member = selector(op).map(|selector| selector.name);
                self.faults.entry(span).or_insert(Fault { span, kind, message, member, is_local: false });
            }
        }
    }
}

fn is_site(op: Op) -> bool {
    selector(op).is_some() || matches!(op, Op::Call(_) | Op::ExternCall(_))
}

fn selector(op: Op) -> Option<Selector> {
    match op {
        Op::BoxCall(selector) | Op::GetField(selector) | Op::SetField(selector) => Some(selector),
        _ => None,
    }
}

/// Visits what an instance can reach, and says which blocks run to their end. It also sees through the conditions that
/// [`outcome`] settles, which inference does not.
fn walk(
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
            let (yes, no) = solver.split(args[0], Test::Type(name));
            (yes.is_never() != no.is_never()).then_some(no.is_never())
        }
        _ => None,
    }
}

/// The functions that an instruction may run. A library method is taken to call those that it is given.
fn callees(
    solver: &mut Solver,
    visit: &Visit,
    methods: &HashMap<Symbol, Vec<FunctionId>>,
) -> Vec<FunctionId> {
    let (args, mut found, mut functions) = (visit.args, Vec::new(), Vec::new());
    match visit.inst.op {
        Op::Call(function) => found.push(function),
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
                match solver.target(case.class, selector, args.len() - 1) {
                    Target::Declared(function) => found.push(function),
                    Target::Field(_) => functions.push(read_field(solver, selector, case.ty)),
                    _ => functions.extend(args),
                }
            }
        }
        _ => {}
    }
    found.extend(functions.into_iter().flat_map(|ty| closures(solver, ty)));
    found
}

fn closures(solver: &Solver, ty: Type) -> Vec<FunctionId> {
    let function =
        |&atom| if let Shape::Closure(function) = solver.types.shape(atom) { Some(function) } else { None };
    solver.types.atoms(ty).iter().filter_map(function).collect()
}

fn read_field(solver: &mut Solver, selector: Selector, holders: Type) -> Type {
    solver.evaluate(Op::GetField(selector), &[holders], Origin::default()).0
}

type Raise = (ErrorKind, String);

/// Why an operation that never completes raises by itself. It gives nothing if that is, or may be, its callee's doing.
fn diagnose(solver: &mut Solver, op: Op, args: &[Type]) -> Option<Raise> {
    let runtime = solver.runtime().clone();
    let first = *args.first().filter(|first| !first.is_never())?;
    if let Some(selector) = selector(op).filter(|_| !first.is_foreign()) {
        let cases = solver.types.cases(first).into_iter();
        let raises =
            cases.map(|case| diagnose_member(solver, op, selector, case.class, case.ty, args.len() - 1));
        return raises.collect::<Option<Vec<_>>>()?.pop();
    }
    let names: Vec<_> = args.iter().map(|&arg| class_names(solver, arg)).collect();
    let is_walkable = |class: ClassId| {
        matches!(class, ClassId::LIST | ClassId::TEXT)
            || runtime.class(class).behaviour.traits().iteration != Iteration::None
    };
    let operands =
        |symbol: &str, left: &str, right: &str| format!("cannot apply `{symbol}` to {left} and {right}");
    let message = match op {
        Op::CallValue => return diagnose_call(solver, first, args.len() - 1),
        Op::Truth | Op::Unary(UnaryOp::Not) if first == Type::NULL => {
            "null is not a condition; compare it with `!= null`".to_owned()
        }
        Op::Truth | Op::Unary(UnaryOp::Not) => format!("{} is not a condition", names[0]),
        Op::Unary(UnaryOp::Negate) => format!("cannot apply `-` to {}", names[0]),
        Op::Unary(UnaryOp::Invert) => format!("cannot apply `~` to {}", names[0]),
        Op::BinOp(op) => operands(op.symbol(), &names[0], &names[1]),
        Op::Compare(op) => operands(op.symbol(), &names[0], &names[1]),
        Op::Show(Some(Side::Left)) => operands("+", &names[0], "StringBox"),
        Op::Show(Some(Side::Right)) => operands("+", "StringBox", &names[0]),
        Op::Is(Test::Ok) => format!("`?` takes a ResultBox, not {}", names[0]),
        Op::Expect(Expectation::RangeBound) => {
            format!("the bounds of a range are integers, not {}", names[0])
        }
        Op::LoopItems { .. } if !solver.types.cases(first).iter().any(|case| is_walkable(case.class)) => {
            format!("`for` cannot walk {}", names[0])
        }
        _ => return None,
    };
    Some((ErrorKind::Type, message))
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
    let takes = |arity: usize| functions.iter().any(|&id| runtime.program()[id].arity as usize == arity);
    match functions.first() {
        _ if callee.is_never() || callee.foreign().has(Tag::Function) || takes(given) => None,
        Some(&id) => Some((ErrorKind::Argument, arity_message(&runtime.program()[id].name, given, takes))),
        None => Some((ErrorKind::Type, format!("{} is not a function", class_names(solver, callee)))),
    }
}

/// As an error names its operand.
fn class_names(solver: &mut Solver, ty: Type) -> String {
    let (runtime, cases) = (solver.runtime().clone(), solver.types.cases(ty));
    let mut names: Vec<_> = cases.iter().map(|case| &*runtime.class(case.class).name).collect();
    names.dedup();
    if ty.is_foreign() { "any value".into() } else { names.join(" | ") }
}

fn inferred(solver: &mut Solver, ty: Type) -> Inferred {
    let classes = solver.types.cases(ty).iter().map(|case| case.class).collect();
    Inferred { classes, is_open: ty.is_foreign(), text: words(solver, ty, 2) }
}

/// Says what arrays hold, down to `depth`.
fn words(solver: &mut Solver, ty: Type, depth: u8) -> String {
    if ty.is_foreign() || ty.is_never() {
        return if ty.is_never() { "nothing" } else { "any" }.into();
    }
    let cases = solver.types.cases(ty.without(Tag::Null)).into_iter();
    let names = cases.map(|case| {
        let name = solver.runtime().class(case.class).name.to_string();
        match (case.class == ClassId::LIST && depth > 0).then(|| solver.read(case.ty, ITEMS)) {
            Some(items) if !items.is_never() && !items.is_foreign() => {
                format!("{name}<{}>", words(solver, items, depth - 1))
            }
            _ => name,
        }
    });
    let mut names: Vec<_> = names.chain(ty.has(Tag::Null).then(|| "null".into())).collect();
    names.dedup();
    names.join(" | ")
}
