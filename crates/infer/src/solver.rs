//! The instances of functions, and the queue of those that must be analysed again.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_kernel::{ClassId, Crossing, NyashRuntime, Selector, Tag, TagSet};
use nyash_mir::graph::{Graph, ValueId};
use nyash_mir::{MirModule, Op, ValueInfo};
use nyash_model::FunctionId;

use crate::body::cut_loop;
use crate::effects::{CallGraph, Node};
use crate::heap::Heap;
use crate::numbers::Numbers;
use crate::{BodyId, ITEMS, LoopBody, Meter, Origin, Target, Type, TypeList, Types, flow};

/// Instances of one function, past which its calls share one.
const MAX_INSTANCES: usize = 10;
/// What takes the place of that, and of the limit on a type's atoms, once a quarter of the budget has gone and once half has.
const COARSER: [(usize, usize); 2] = [(1, 64), (0, 8)];
/// What each instruction of a function that can run adds to the budget, so that no program is refused for its size alone.
const WORK_PER_INSTRUCTION: usize = 100;
/// What it takes to make an instruction of a function that has not run yet. It is counted, but is not taken from the budget.
const WORK_TO_LOWER: usize = 10;
/// How deep a new instance is analysed at once, which spares its caller a second visit.
const MAX_NESTING: usize = 40;
/// How deep lists of lists are compared, to see whether one instance serves both.
const MAX_LIST_DEPTH: usize = 3;
/// In an open world, a callee with more values than this is not looked into.
const MAX_CALLEE: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceId(pub u32);

pub struct Instance {
    pub body: BodyId,
    pub params: TypeList,
    pub result: Type,
    pub facts: Arc<flow::Facts>,
    callers: Vec<InstanceId>,
    /// Code that we cannot see gets its result.
    pub(crate) is_exposed: bool,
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
pub(crate) enum Phase {
    Solving,
    Frozen,
    Open,
}

pub struct Solver {
    pub mir: Arc<MirModule>,
    pub types: Types,
    pub instances: Vec<Instance>,
    pub(crate) phase: Phase,
    pub(crate) heap: Heap,
    pub(crate) calls: CallGraph,
    pub(crate) numbers: Numbers,
    pub(crate) targets: HashMap<(ClassId, Selector, usize), Target>,
    /// Functions that may store into a field that still has its first null.
    pub(crate) initialising: HashSet<FunctionId>,
    /// The instance and the instruction that are being analysed.
    pub(crate) current: Option<InstanceId>,
    pub(crate) origin: Origin,
    /// Whether the host announces all that it does, and code looks for the end of its world.
    pub(crate) follows_host: bool,
    /// It changes whenever a slot, a result or the set of atoms does.
    pub(crate) growth: usize,
    max_instances: usize,
    families: HashMap<BodyId, Family>,
    loops: HashMap<BodyId, Arc<LoopBody>>,
    queue: VecDeque<InstanceId>,
    nesting: usize,
    /// The meter's count at which solving gives up, and an open world stops looking into callees.
    limit: usize,
}

impl Solver {
    fn new(mir: Arc<MirModule>, phase: Phase, meter: Meter) -> Self {
        let mut types = Types::default();
        types.meter = meter;
        Self {
            calls: CallGraph::new(mir.runtime(), phase),
            mir,
            types,
            instances: Vec::new(),
            phase,
            heap: Heap::default(),
            numbers: Numbers::default(),
            targets: HashMap::default(),
            initialising: HashSet::default(),
            current: None,
            origin: Origin::default(),
            follows_host: false,
            growth: 0,
            max_instances: MAX_INSTANCES,
            families: HashMap::default(),
            loops: HashMap::default(),
            queue: VecDeque::new(),
            nesting: 0,
            limit: 0,
        }
    }

    pub fn open(mir: Arc<MirModule>, meter: Meter) -> Self {
        Self::new(mir, Phase::Open, meter)
    }

    /// Solves the whole program, with the `crossings` of a host that announces them. Its types get coarser as it uses up the
    /// budget, and only if that is not enough is all of it dropped.
    pub fn whole_program(
        mir: Arc<MirModule>,
        crossings: Option<&[Crossing]>,
        meter: Meter,
        budget: usize,
    ) -> Option<Self> {
        let mut solver = Self { follows_host: crossings.is_some(), ..Self::new(mir, Phase::Solving, meter) };
        solver.grant(budget);
        let args = solver.made_here(ClassId::LIST, 0, Type::TEXT, Type::NEVER);
        let start = solver.runtime().program().start;
        solver.root(start, &[args]);
        solver.settle();
        if let Some(crossings) = crossings {
            solver.cross_all(crossings, (start, args));
        }
        if solver.has_given_up() {
            return None;
        }
        for family in solver.families.values_mut() {
            family.solved = family.instances.len();
        }
        solver.close_call_graph();
        solver.types.freeze();
        solver.phase = Phase::Frozen;
        solver.max_instances = MAX_INSTANCES;
        Some(solver)
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        self.mir.runtime()
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    /// In an open world, callees are analysed only until this much more work has been done.
    pub fn grant(&mut self, budget: usize) {
        self.limit = self.types.meter.limit(budget);
    }

    pub(crate) fn is_past_limit(&self) -> bool {
        self.types.meter.spent() > self.limit
    }

    pub(crate) fn has_given_up(&self) -> bool {
        self.phase == Phase::Solving && self.is_past_limit()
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

    pub fn loop_body(&mut self, body: BodyId) -> Option<Arc<LoopBody>> {
        let (function, number) = (self.mir.function(body.function), body.looped?);
        let cut = || {
            let looped = cut_loop(function, number);
            self.types.meter.charge(looped.graph.size());
            Arc::new(looped)
        };
        Some(self.loops.entry(body).or_insert_with(cut).clone())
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
        let types: TypeList = solved.map(|instance| instance.facts.types[value.index()]).collect();
        self.types.union_all(&types)
    }

    /// A solved instance that accepts such inputs, for the compiler.
    pub fn solve(&mut self, body: BodyId, params: &[Type]) -> InstanceId {
        let id = self.instance_for(body, params);
        self.settle();
        id
    }

    /// The instance to call in place of a solved one. Lists from different places need no code of their own if they hold the same.
    pub fn shared_instance(&mut self, id: InstanceId) -> InstanceId {
        let (body, mut params) = (self.instance(id).body, self.instance(id).params.clone());
        for (input, param) in (0..).zip(&mut params) {
            if self.phase == Phase::Frozen && self.types.tags(*param).has(Tag::List) {
                let anywhere = self.anywhere(body.function, ValueId(input));
                let lists = self.types.with_tags(anywhere, TagSet::of(Tag::List));
                let wider = self.types.union(*param, lists);
                if self.differ_only_in_origin(*param, wider, MAX_LIST_DEPTH) {
                    *param = wider;
                }
            }
        }
        let shared = self.solve(body, &params);
        let [gives, should_give] = [shared, id].map(|id| self.types.tags(self.instance(id).result));
        if gives == should_give { shared } else { id }
    }

    fn differ_only_in_origin(&mut self, a: Type, b: Type, depth: usize) -> bool {
        if a == b || depth == 0 || a.is_foreign() || b.is_foreign() {
            return a == b;
        }
        let lists = [a, b].map(|ty| self.types.with_tags(ty, TagSet::of(Tag::List)));
        let [held_by_a, held_by_b] = lists.map(|lists| self.read(lists, ITEMS));
        self.types.tags(a) == self.types.tags(b)
            && self.types.difference(a, lists[0]) == self.types.difference(b, lists[1])
            && self.differ_only_in_origin(held_by_a, held_by_b, depth - 1)
    }

    fn instance_for(&mut self, body: BodyId, params: &[Type]) -> InstanceId {
        let family = self.families.entry(body).or_default();
        let exact = family.instances.iter().find(|id| *self.instances[id.0 as usize].params == *params);
        let count = family.instances.len() - family.solved;
        let general = family.general;
        match exact.filter(|&&id| Some(id) != general || self.phase != Phase::Solving) {
            Some(&id) => id,
            None if count < self.max_instances || body.looped.is_some() => {
                self.add_instance(body, params.into())
            }
            None if self.phase == Phase::Solving => self.widen(body, general, params),
            None => {
                let inputs =
                    (0..params.len() as u32).map(|input| self.anywhere(body.function, ValueId(input)));
                let params: TypeList = inputs.collect();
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

    fn add_instance(&mut self, body: BodyId, params: TypeList) -> InstanceId {
        let id = InstanceId(self.instances.len() as u32);
        self.instances.push(Instance {
            body,
            params,
            result: Type::NEVER,
            facts: Arc::default(),
            callers: Vec::new(),
            is_exposed: false,
            is_queued: false,
        });
        let family = self.families.entry(body).or_default();
        family.instances.push(id);
        if self.phase == Phase::Solving && family.instances.len() == 1 && !self.has_given_up() {
            let (left, is_pending) =
                (self.limit - self.types.meter.spent(), self.mir.is_pending(body.function));
            let size = self.mir.function(body.function).graph.size();
            self.types.meter.charge(if is_pending { WORK_TO_LOWER * size } else { 0 });
            self.grant(left + WORK_PER_INSTRUCTION * size);
        }
        if self.nesting < MAX_NESTING && !self.has_given_up() {
            self.analyse(id)
        } else {
            self.enqueue(id)
        }
        id
    }

    /// Whether a call of the function is taken to give anything, since finding out would cost too much.
    pub fn is_opaque(&self, function: FunctionId) -> bool {
        self.is_open() && self.mir.function(function).graph.values.len() > MAX_CALLEE
    }

    /// The result of a call from the current instance.
    pub(crate) fn call(&mut self, function: FunctionId, args: &[Type]) -> Type {
        self.note_call(Node::Function(function));
        if args.iter().any(|arg| arg.is_never()) {
            return Type::NEVER;
        }
        if self.is_past_limit() && self.phase != Phase::Frozen || self.is_opaque(function) {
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
    pub(crate) fn root(&mut self, function: FunctionId, args: &[Type]) -> InstanceId {
        self.types.meter.charge(1);
        self.instance_for(BodyId { function, looped: None }, args)
    }

    pub(crate) fn enqueue(&mut self, id: InstanceId) {
        if !std::mem::replace(&mut self.instances[id.0 as usize].is_queued, true) {
            self.queue.push_back(id);
        }
    }

    pub(crate) fn settle(&mut self) {
        while !self.has_given_up() {
            if let Some(atom) = self.next_to_expose() {
                self.expose(atom);
            } else if let Some(id) = self.queue.pop_front() {
                self.instances[id.0 as usize].is_queued = false;
                self.analyse(id);
            } else {
                return;
            }
        }
    }

    fn coarsen_if_due(&mut self) {
        let quarters = self.types.meter.spent() / (self.limit / 4 + 1);
        if let Some(step) =
            quarters.min(COARSER.len()).checked_sub(1).filter(|_| self.phase == Phase::Solving)
        {
            self.max_instances = self.max_instances.min(COARSER[step].0);
            self.types.max_atoms = self.types.max_atoms.min(COARSER[step].1);
        }
    }

    fn analyse(&mut self, id: InstanceId) {
        self.coarsen_if_due();
        let outer = (self.current.replace(id), self.origin, self.calls.observed);
        self.nesting += 1;
        let (facts, result) =
            self.with_graph(self.instance(id).body, |solver, graph, looped| solver.follow(id, graph, looped));
        self.nesting -= 1;
        (self.current, self.origin, self.calls.observed) = outer;
        let result = self.types.union(self.instance(id).result, result);
        let instance = &mut self.instances[id.0 as usize];
        instance.facts = Arc::new(facts);
        if std::mem::replace(&mut instance.result, result) != result {
            let is_exposed = instance.is_exposed;
            self.growth += 1;
            for caller in std::mem::take(&mut instance.callers) {
                self.enqueue(caller);
            }
            if is_exposed {
                self.escape(result);
            }
        }
    }
}
