//! What inference knows, as plain data for tools: the operations that raise whenever they are reached, and types in the
//! words of the language.
//!
//! The program is solved twice. The *closed* world is what a run from the start can do. The *open* world takes each
//! function by itself, called with anything, and with `me` its box or a descendant; it speaks for the code that no run
//! reaches.

mod diagnose;
mod walk;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_infer::{BodyId, ITEMS, InstanceId, Meter, Shape, Solver, Type};
use nyash_kernel::protocol::method::TO_STRING;
use nyash_kernel::{ClassId, ErrorKind, Tag};
use nyash_mir::graph::{BlockId, Inst};
use nyash_mir::{MirModule, Op};
use nyash_model::hir::FunctionKind;
use nyash_model::{FunctionId, Members, Span, Symbol};

use self::diagnose::diagnose;
use self::walk::{Visit, callees, selector, walk};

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
        }
        for method in Members::union(program.boxes.iter().map(|declaration| &declaration.methods)) {
            methods.entry(method.name).or_default().push(method.function);
            displayers.extend((&program[method.name] == TO_STRING).then_some(method.function));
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
        for id in mir.ids().filter(|&id| wanted(id)) {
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
