//! Type inference over the whole program.
//!
//! There is no `eval` and a box never gains a member, so everything that can run is known. The solver starts at the
//! start function and follows calls, making an *instance* of a function for each list of argument types, up to a cap.
//! Inside an instance types follow the flow ([`flow`]). The heap has one type for each slot of each atom ([`heap`]).
//! Whoever read a slot or a result is analysed again when that grows, until nothing does.
//!
//! The heap's types are then *frozen*: they hold for every real execution, so the compiler may ask for new instances,
//! such as a loop entered from the VM, without anything that it has compiled becoming wrong.
//!
//! Whatever reaches code that we cannot see *escapes*, and is assumed to hold anything and be called with anything. In an
//! *open* world everything has escaped, so only what is local to a call tree is known. That is where the solver ends up
//! when a host may call in, or the program is too large for the budget.

mod calls;
mod construction;
mod effects;
mod flow;
mod heap;
mod numbers;
mod transfer;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

pub use calls::Target;
pub use effects::Locations;
use foldhash::{HashMap, HashSet};
pub use heap::{ITEMS, KEYS};
use nyash_kernel::{ClassId, NyashRuntime, Selector};
use nyash_mir::graph::{Graph, ValueId};
use nyash_mir::{MirModule, Op, ValueInfo};
use nyash_model::FunctionId;
use smallvec::SmallVec;

use crate::body::{BodyId, LoopBody, cut_loop};
use crate::types::{Atom, Origin, Type, Types};

/// Instances of one function, past which its calls share one.
const MAX_INSTANCES: usize = 10;
/// How deep a new instance is analysed at once, which spares its caller a second visit.
const MAX_NESTING: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceId(pub u32);

pub type Signature = SmallVec<[Type; 4]>;

pub struct Instance {
    pub body: BodyId,
    pub params: Signature,
    pub result: Type,
    pub facts: Rc<flow::Facts>,
    callers: Vec<InstanceId>,
    /// Code that we cannot see gets its result.
    is_exposed: bool,
    is_queued: bool,
}

#[derive(Default)]
struct Family {
    instances: Vec<InstanceId>,
    /// The one that serves all calls past the cap.
    general: Option<InstanceId>,
    /// How many of the instances the whole-program solution has.
    solved: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Solving,
    Frozen,
    Open,
}

pub struct Solver {
    pub mir: Arc<MirModule>,
    pub types: Types,
    phase: Phase,
    pub instances: Vec<Instance>,
    families: HashMap<BodyId, Family>,
    loops: HashMap<BodyId, Rc<LoopBody>>,
    atoms: Vec<heap::AtomFacts>,
    targets: HashMap<(ClassId, Selector, usize), Target>,
    effects: effects::Effects,
    numbers: numbers::Numbers,
    /// Functions that may store into a field that still has its first null.
    initialising: HashSet<FunctionId>,
    queue: VecDeque<InstanceId>,
    /// Atoms that have escaped, with the consequences still to be drawn.
    escaping: Vec<Atom>,
    current: Option<InstanceId>,
    origin: Origin,
    nesting: usize,
    /// Instructions that may still be visited.
    budget: isize,
}

impl Solver {
    fn new(mir: Arc<MirModule>, phase: Phase) -> Self {
        Self {
            effects: effects::Effects::new(mir.runtime()),
            numbers: numbers::Numbers::default(),
            mir,
            types: Types::default(),
            phase,
            instances: Vec::new(),
            families: HashMap::default(),
            loops: HashMap::default(),
            atoms: Vec::new(),
            targets: HashMap::default(),
            initialising: HashSet::default(),
            queue: VecDeque::new(),
            escaping: Vec::new(),
            current: None,
            origin: Origin::default(),
            nesting: 0,
            budget: 0,
        }
    }

    pub fn open(mir: Arc<MirModule>) -> Self {
        Self::new(mir, Phase::Open)
    }

    /// Solves the whole program. If that takes more than `budget` visits of instructions, all of it is dropped.
    pub fn whole_program(mir: Arc<MirModule>, budget: usize) -> Option<Self> {
        let mut solver =
            Self { budget: budget.try_into().unwrap_or(isize::MAX), ..Self::new(mir, Phase::Solving) };
        let args = solver.site(ClassId::LIST, 0, Type::TEXT, Type::NEVER);
        solver.root(solver.runtime().program().start, &[args]);
        solver.settle();
        if solver.budget < 0 {
            return None;
        }
        solver.families.values_mut().for_each(|family| family.solved = family.instances.len());
        solver.close_effects();
        solver.phase = Phase::Frozen;
        Some(solver)
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        self.mir.runtime()
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    /// In an open world, callees are analysed only until this many more instructions have been visited.
    pub fn grant(&mut self, budget: usize) {
        self.budget = budget as isize;
    }

    pub fn instance(&self, id: InstanceId) -> &Instance {
        &self.instances[id.0 as usize]
    }

    pub fn can_run(&self, function: FunctionId) -> bool {
        self.is_open()
            || self.families.get(&BodyId { function, looped: None }).is_some_and(|family| family.solved > 0)
    }

    /// Such as `fib/1(int) -> int`.
    pub fn describe(&self, id: InstanceId) -> String {
        let (Instance { body, params, result, .. }, runtime) = (self.instance(id), self.runtime());
        let name = nyash_mir::print::function_name(runtime.program(), body.function);
        let params = params.iter().map(|&ty| self.types.describe(runtime, ty)).collect::<Vec<_>>().join(", ");
        match body.looped {
            Some(number) => format!("{name} loop {number}({params})"),
            None => format!("{name}({params}) -> {}", self.types.describe(runtime, *result)),
        }
    }

    pub fn loop_body(&mut self, body: BodyId) -> Option<Rc<LoopBody>> {
        let (function, number) = (self.mir.function(body.function), body.looped?);
        Some(self.loops.entry(body).or_insert_with(|| Rc::new(cut_loop(function, number))).clone())
    }

    /// Lends a body's graph, and its loop if it is one.
    pub fn with_graph<R>(
        &mut self,
        body: BodyId,
        work: impl FnOnce(&mut Self, &Graph<Op, ValueInfo>, Option<&LoopBody>) -> R,
    ) -> R {
        let (mir, looped) = (self.mir.clone(), self.loop_body(body));
        work(
            self,
            looped.as_ref().map_or(&mir.function(body.function).graph, |looped| &looped.graph),
            looped.as_deref(),
        )
    }

    /// What a value of a function can be in any real execution.
    pub fn anywhere(&mut self, function: FunctionId, value: ValueId) -> Type {
        let Some(family) =
            self.families.get(&BodyId { function, looped: None }).filter(|_| self.phase != Phase::Open)
        else {
            return if self.is_open() { Type::ANY } else { Type::NEVER };
        };
        let solved = family.instances[..family.solved].iter().map(|id| &self.instances[id.0 as usize]);
        solved.fold(Type::NEVER, |all, instance| self.types.union(all, instance.facts.types[value.index()]))
    }

    /// A solved instance that accepts such inputs, for the compiler.
    pub fn solve(&mut self, body: BodyId, params: &[Type]) -> InstanceId {
        let id = self.instance_for(body, params);
        self.settle();
        id
    }

    fn instance_for(&mut self, body: BodyId, params: &[Type]) -> InstanceId {
        let family = self.families.entry(body).or_default();
        let exact = family.instances.iter().find(|id| *self.instances[id.0 as usize].params == *params);
        let (count, general) = (family.instances.len() - family.solved, family.general);
        match exact.filter(|&&id| Some(id) != general || self.phase != Phase::Solving) {
            Some(&id) => id,
            None if count < MAX_INSTANCES || body.looped.is_some() => self.add_instance(body, params.into()),
            None if self.phase == Phase::Solving => self.widen(body, general, params),
            None => {
                let inputs =
                    (0..params.len() as u32).map(|input| self.anywhere(body.function, ValueId(input)));
                let params: Signature = inputs.collect();
                let mut known = self.families[&body].instances.iter().copied();
                known
                    .find(|&id| self.instance(id).params == params)
                    .unwrap_or_else(|| self.add_instance(body, params))
            }
        }
    }

    fn widen(&mut self, body: BodyId, general: Option<InstanceId>, params: &[Type]) -> InstanceId {
        let Some(id) = general else {
            self.families.entry(body).or_default().general = Some(InstanceId(self.instances.len() as u32));
            return self.add_instance(body, params.into());
        };
        for (index, &ty) in params.iter().enumerate() {
            let old = self.instance(id).params[index];
            let new = self.types.union(old, ty);
            if new != old {
                self.instances[id.0 as usize].params[index] = new;
                self.enqueue(id);
            }
        }
        id
    }

    fn add_instance(&mut self, body: BodyId, params: Signature) -> InstanceId {
        let id = InstanceId(self.instances.len() as u32);
        let (result, facts, callers) = Default::default();
        let (is_exposed, is_queued) = (false, false);
        self.instances.push(Instance { body, params, result, facts, callers, is_exposed, is_queued });
        self.families.entry(body).or_default().instances.push(id);
        if self.nesting < MAX_NESTING {
            self.analyse(id)
        } else {
            self.enqueue(id)
        }
        id
    }

    /// The result of a call from the current instance.
    fn call(&mut self, function: FunctionId, args: &[Type]) -> Type {
        self.note_call(effects::Node::Function(function));
        if args.iter().any(|arg| arg.is_never()) {
            return Type::NEVER;
        }
        if self.budget < 0 && self.phase != Phase::Frozen {
            return Type::ANY;
        }
        let id = self.instance_for(BodyId { function, looped: None }, args);
        let Some(caller) = self.current else {
            self.settle();
            return self.instance(id).result;
        };
        let instance = &mut self.instances[id.0 as usize];
        if instance.callers.last() != Some(&caller) {
            instance.callers.push(caller);
        }
        instance.result
    }

    /// Notes a call that no instruction shows.
    fn root(&mut self, function: FunctionId, args: &[Type]) -> InstanceId {
        self.instance_for(BodyId { function, looped: None }, args)
    }

    fn enqueue(&mut self, id: InstanceId) {
        if !std::mem::replace(&mut self.instances[id.0 as usize].is_queued, true) {
            self.queue.push_back(id);
        }
    }

    fn settle(&mut self) {
        while self.budget >= 0 || self.phase != Phase::Solving {
            if let Some(atom) = self.escaping.pop() {
                self.expose(atom);
            } else if let Some(id) = self.queue.pop_front() {
                self.instances[id.0 as usize].is_queued = false;
                self.analyse(id);
            } else {
                return;
            }
        }
    }

    fn analyse(&mut self, id: InstanceId) {
        let outer = (self.current.replace(id), self.origin, self.effects.observed);
        self.nesting += 1;
        let (facts, result) =
            self.with_graph(self.instance(id).body, |solver, graph, looped| solver.follow(id, graph, looped));
        self.nesting -= 1;
        (self.current, self.origin, self.effects.observed) = outer;
        let result = self.types.union(self.instance(id).result, result);
        let instance = &mut self.instances[id.0 as usize];
        instance.facts = Rc::new(facts);
        if std::mem::replace(&mut instance.result, result) != result {
            let is_exposed = instance.is_exposed;
            std::mem::take(&mut instance.callers).into_iter().for_each(|caller| self.enqueue(caller));
            if is_exposed {
                self.escape(result);
            }
        }
    }
}
