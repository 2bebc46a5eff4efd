//! What inference knows, as plain data for tools: the operations that raise whenever they are reached, and types in the
//! words of the language.
//!
//! The program is solved twice. The *closed* world is what a run from the start can do. The *open* world takes each
//! function by itself, called with anything, and with `me` its box or a descendant; it speaks for the code that no run
//! reaches.

mod diagnose;
mod walk;
mod words;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_infer::{BodyId, InstanceId, Meter, Shape, Solver, Type};
use nyash_kernel::protocol::method::TO_STRING;
use nyash_kernel::{ClassId, ClassKind, ErrorKind};
use nyash_mir::graph::{BlockId, Inst};
use nyash_mir::{Callable, MirModule, Op, Test};
use nyash_model::hir::{BinaryOp, COMPARE_TO, FIRST_ONLY, FunctionKind, is_hidden};
use nyash_model::{FunctionId, Members, Program, Span, Symbol};

use self::diagnose::diagnose;
use self::walk::{Visit, callees, direct_calls, selector, walk};
use self::words::{inferred, visible};
use super::is_written;

/// The work that solving the closed world may take. Past it, only the open world is known.
const CLOSED_BUDGET: usize = 5_000_000;
/// The work that is spent on one function's callees in the open world.
const OPEN_BUDGET: usize = 800;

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

/// What one place in the code gives to one function.
pub struct Call {
    pub span: Span,
    pub function: FunctionId,
    /// By parameter, up to the rest. One that is left out has no classes, or is missing.
    pub arguments: Vec<Inferred>,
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
    sites: HashMap<Span, CheckedSite>,
    /// What each call may run directly, with the types of its arguments.
    calls: HashMap<Span, HashMap<FunctionId, Vec<Type>>>,
    /// By the place of the subject of each `for`.
    loops: HashMap<Span, Walked>,
    /// For each operation that stops some instance: the fault, unless another instance gets past it.
    faults: HashMap<Span, Fault>,
    /// The functions that have been surveyed, and in which no instance has a fault.
    faultless: HashSet<FunctionId>,
    /// A run may end, or go on for ever, without an error.
    may_succeed: bool,
}

#[derive(Clone, Copy)]
struct CheckedSite {
    function: FunctionId,
    is_handled: bool,
    types: [Type; 2],
}

#[derive(Default)]
struct Walked {
    items: Type,
    /// The first of two variables may be a map's key, and not a position.
    has_keys: bool,
}

impl Insight {
    /// `is_handled` says whether the code around a place catches the errors of mistakes.
    pub fn new(mir: Arc<MirModule>, is_handled: &dyn Fn(Span) -> bool) -> Self {
        let mut closed =
            Solver::whole_program(mir.clone(), None, Meter::default(), CLOSED_BUDGET).map(World::new);
        let called = closed.as_mut().map(|world| world.follow_run(is_handled)).unwrap_or_default();
        let mut open = World::new(Solver::open(mir, Meter::default()));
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

    /// The calls of some functions: as a run makes them, or else whatever their own function is given.
    pub fn calls_of(&mut self, wanted: impl Fn(FunctionId) -> bool) -> Vec<Call> {
        let (mut found, mut seen) = (Vec::new(), HashSet::default());
        for World { solver, calls, .. } in self.closed.iter_mut().chain([&mut self.open]) {
            for (&span, callees) in calls.iter().filter(|(span, _)| seen.insert(**span)) {
                for (&function, types) in callees.iter().filter(|(function, _)| wanted(**function)) {
                    let arguments = types.iter().map(|&ty| inferred(solver, ty)).collect();
                    found.push(Call { span, function, arguments });
                }
            }
        }
        found
    }

    /// The functions that the call at a place may run directly.
    pub fn callees_at(&self, span: Span) -> Vec<FunctionId> {
        let callees = self.closed.iter().chain([&self.open]).find_map(|world| world.calls.get(&span));
        callees.into_iter().flat_map(|callees| callees.keys().copied()).collect()
    }

    /// Whether the `for` with that subject walks only tuples of two parts, which have no keys but their positions.
    pub fn walks_pairs(&mut self, subject: Span) -> bool {
        let mut worlds = self.closed.iter_mut().chain([&mut self.open]);
        let Some(World { solver, loops, .. }) = worlds.find(|world| world.loops.contains_key(&subject))
        else {
            return false;
        };
        let (Walked { items, has_keys }, runtime) = (&loops[&subject], solver.runtime().clone());
        let is_pair = |class| {
            let ClassKind::Variant(id) = runtime.class(class).kind else { return false };
            runtime.is_tuple(class) && runtime.program()[id].parts == 2
        };
        let items = visible(solver, *items);
        !(*has_keys || items.is_never() || items.is_foreign())
            && solver.types.cases(items).iter().all(|case| is_pair(case.class))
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
        let (mut instances, sites, calls, loops, faults): (HashMap<_, Vec<_>>, _, _, _, _) =
            Default::default();
        for (id, instance) in (0..).map(InstanceId).zip(&solver.instances) {
            instances.entry(instance.body.function).or_default().push(id);
        }
        Self {
            solver,
            instances,
            sites,
            calls,
            loops,
            faults,
            faultless: HashSet::default(),
            may_succeed: false,
        }
    }

    /// Follows calls from the start, and gives [`Insight::called`].
    fn follow_run(&mut self, is_handled: &dyn Fn(Span) -> bool) -> HashMap<FunctionId, bool> {
        let runtime = self.solver.runtime().clone();
        let program = runtime.program();
        let mut methods = HashMap::<Symbol, Vec<FunctionId>>::default();
        let (mut pending, mut implicit) = (vec![(program.start, false)], Vec::new());
        for declaration in &program.boxes {
            // No handler sees the error of a finaliser, unless `fini()` is called.
            pending.extend(declaration.finaliser.map(|finaliser| (finaliser, false)));
            if let Some(fini) = program.names.find("fini") {
                methods.entry(fini).or_default().extend(declaration.finaliser);
            }
        }
        for method in Members::union(program.boxes.iter().map(|declaration| &declaration.methods)) {
            methods.entry(method.name).or_default().push(method.function);
            implicit
                .extend([TO_STRING, COMPARE_TO].contains(&&program[method.name]).then_some(method.function));
        }
        // Who displays a box or sorts it is not followed, so any handler may be waiting for that.
        pending.extend(implicit.iter().map(|&function| (function, false)));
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
                        calls.extend(implicit.drain(..).map(|function| (function, true)));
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
            && insts.all(|inst| {
                !is_site(self.solver.runtime().program(), inst.op) || self.sites.contains_key(&inst.span)
            })
    }

    fn take_each_alone(&mut self, is_handled: &dyn Fn(Span) -> bool, wanted: impl Fn(FunctionId) -> bool) {
        let mir = self.solver.mir.clone();
        let (runtime, program) = (mir.runtime(), mir.runtime().program());
        let mut members = HashMap::<_, Vec<Type>>::default();
        for (id, declaration) in (0..).map(nyash_model::BoxId).zip(&program.boxes) {
            let this = self.solver.of_shape(Shape::Class(runtime.box_class(id)));
            for &ancestor in &declaration.conforms_to {
                members.entry(ancestor).or_default().push(this);
            }
        }
        let families: HashMap<_, _> = members
            .into_iter()
            .map(|(name, members)| (name, self.solver.types.union_all(&members)))
            .collect();
        for id in mir.ids().filter(|&id| is_written(&program[id]) && wanted(id)) {
            let mut params = vec![Type::ANY; program[id].inputs()];
            if let (FunctionKind::Method, Some(owner)) = (program[id].kind, program[id].owner) {
                params[0] = families.get(&program[owner].own_type()).copied().unwrap_or(Type::ANY);
            }
            self.solver.grant(OPEN_BUDGET + 2 * mir.function(id).graph.size());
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
        let (program, body) = (mir.runtime().program(), mir.function(function));
        let (mut stops, mut passed, mut forks) = (Vec::new(), HashSet::default(), HashSet::default());
        let has_stops = self.instances[&function].iter().any(|&id| {
            self.solver.instance(id).facts.blocks.iter().flatten().any(|block| block.stops_at.is_some())
        });
        for &id in &self.instances[&function] {
            let live = walk(&mut self.solver, id, &body.graph, |solver, visit| {
                let Inst { op, span, .. } = *visit.inst;
                also(solver, visit);
                self.may_succeed |= visit.result.is_never()
                    && matches!(op, Op::ExternCall(_) | Op::Spread(Callable::Extern(_)));
                if span == Span::default() {
                    return;
                }
                note_calls(solver, visit, &mut self.calls);
                note_loop(solver, visit, &mut self.loops);
                if has_stops && takes_earlier_way(solver, visit) {
                    forks.insert(span);
                }
                let fault = visit.result.is_never().then(|| diagnose(solver, op, visit.args)).flatten();
                if fault.is_some() || is_site(program, op) {
                    let value = if let Op::SetField(_) = op { visit.args[1] } else { visit.result };
                    let types = [visit.args.first().copied().unwrap_or_default(), value];
                    match self.sites.entry(span) {
                        Entry::Vacant(new) => {
                            _ = new.insert(CheckedSite { function, is_handled: is_handled(span), types })
                        }
                        Entry::Occupied(mut known) => {
                            let known = &mut known.get_mut().types;
                            *known = [0, 1].map(|index| solver.types.union(known[index], types[index]));
                        }
                    }
                }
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
            self.may_succeed |= function == program.start && !self.solver.instance(id).result.is_never();
        }
        stops.retain(|stop| !forks.contains(&stop.0));
        self.faultless.extend(stops.is_empty().then_some(function));
        // A box says more about the mistake than a null that may come to the same place.
        stops.sort_by_key(|stop| stop.2);
        for (span, op, _, (kind, message)) in stops {
            if !passed.contains(&(span, op)) {
                let member = selector(op).map(|selector| selector.name);
                self.faults.entry(span).or_insert(Fault { span, kind, message, member, is_local: false });
            }
        }
    }
}

fn note_calls(solver: &mut Solver, visit: &Visit, calls: &mut HashMap<Span, HashMap<FunctionId, Vec<Type>>>) {
    for (function, given) in direct_calls(solver, visit) {
        let known = calls.entry(visit.inst.span).or_default().entry(function).or_default();
        known.resize(known.len().max(given.len()), Type::NEVER);
        known.iter_mut().zip(given).for_each(|(known, &ty)| *known = solver.types.union(*known, ty));
    }
}

fn note_loop(solver: &mut Solver, Visit { inst, args, result }: &Visit, loops: &mut HashMap<Span, Walked>) {
    let pull = solver.runtime().program().iterators.map(|known| known.pull);
    // Null stands for the sequence of positions.
    let gives_item = match inst.op {
        Op::LoopKeys => return loops.entry(inst.span).or_default().has_keys |= *result != Type::NULL,
        Op::SequenceItem => args[0] != Type::NULL,
        Op::BoxCall(selector) => Some(selector.name) == pull,
        _ => false,
    };
    if gives_item {
        let items = &mut loops.entry(inst.span).or_default().items;
        *items = solver.types.union(*items, *result);
    }
}

/// Whether the source spells the operation as a call or a member access.
fn is_site(program: &Program, op: Op) -> bool {
    match op {
        Op::BoxCall(selector) => !is_unspelt(&program[selector.name]),
        Op::Call(function) => program.iterators.is_none_or(|known| known.walked != function),
        Op::GetField(_) | Op::SetField(_) | Op::CallValue | Op::ExternCall(_) | Op::Spread(_) => true,
        _ => false,
    }
}

/// Whether it is the name of an operator, or of a method that only the language calls.
fn is_unspelt(method: &str) -> bool {
    is_hidden(method) || BinaryOp::ALL.iter().any(|op| op.symbol() == method)
}

/// A pattern, `?.`, a `for` and an operator that boxes declare are each compiled to a choice by type, whose last way raises for what
/// no other takes. This says whether some value takes an earlier way here, in which case the last is no mistake.
fn takes_earlier_way(solver: &mut Solver, Visit { inst, args, .. }: &Visit) -> bool {
    match inst.op {
        Op::Is(test @ (Test::Type(_) | Test::Variant(_))) => !solver.split(args[0], test).0.is_never(),
        Op::BoxCall(selector) => {
            let name = &solver.runtime().program()[selector.name];
            is_unspelt(name) && name != FIRST_ONLY
        }
        _ => false,
    }
}
