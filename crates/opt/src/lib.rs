//! The optimiser, which the JIT and the LLVM compiler share.
//!
//! ```text
//! MIR, and its types ─ typed IR (specialised, dispatched, inlined) ─ passes ─ low IR ─ passes
//! ```
//! Nothing is ever deoptimised. Where [`nyash_infer`] proves a type, the code tests nothing; where the proof is weak, it
//! tests a tag or a class, has the known cases inline, and leaves the rest to the kernel's general route. The optimiser names
//! no library box or method: what it knows of them comes from their providers' signatures and intrinsics.

mod intake;
mod listing;
pub mod low;
mod passes;
mod places;
mod settings;
mod typed;

use std::sync::Arc;

use foldhash::HashSet;
use intake::Intake;
use nyash_infer::{BodyId, Solver, Type, TypeList, has_headroom, home_slot};
pub use nyash_infer::{InstanceId, Meter};
use nyash_kernel::{Tag, TagSet};
use nyash_mir::MirModule;
use nyash_mir::graph::ValueId;
use nyash_model::FunctionId;
use nyash_native::{Claim, Guard};
pub use passes::{Pass, PassChanges};
pub use places::{Place, PlaceId};
pub use settings::{Budget, HostWorld, Settings, Stage};

/// In an open world, the work that is spent on a unit's callees before they are taken to give anything.
const OPEN_BUDGET: usize = 80_000;
/// What each request gives back to the budget for compiling: this much, and more for each instruction of its function.
const REFUND: usize = 200_000;
const REFUND_PER_INSTRUCTION: usize = 1_000;
/// What one instruction of the low IR costs in the passes and the back end.
const WORK_PER_INSTRUCTION: usize = 50;
/// The instructions of the low IR past which a call costs little beside the function, and a second copy of it much.
const BULKY: usize = 250;
const BYTES_PER_INSTRUCTION: usize = 4 << 10;

/// How much a function has run, as far as the compiler cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    Unused,
    /// Calls of it go through the VM, unless it is tiny.
    Cold,
    /// It is compiled with its caller. Of several receivers, the one with the greatest number is tested for first.
    Warm(u64),
}

/// Where compiled code is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryPoint {
    Function(FunctionId),
    /// By its number in the function's MIR.
    Loop(FunctionId, usize),
}

impl EntryPoint {
    pub fn function(self) -> FunctionId {
        let (Self::Function(id) | Self::Loop(id, _)) = self;
        id
    }
}

/// What one request compiles.
pub struct Unit {
    /// It takes the address of the inputs, or of the frame, and returns as [`nyash_native::Entry`] expects.
    pub entry: low::Function,
    /// The instances that it needs and that no confirmed unit has.
    pub instances: Vec<(InstanceId, low::Function)>,
    pub guards: Box<[Guard]>,
    /// Of its entry point's whole function.
    pub never_waits: bool,
    /// What each [`nyash_native::Symbol::Claim`] in it stands for.
    pub claims: Vec<Claim>,
    /// All that has been done since the last unit, with the back end's share of this one, in the units of a [`Budget`].
    pub work: usize,
}

impl Unit {
    /// The instances, and then the entry.
    pub fn functions(&self) -> impl Iterator<Item = &low::Function> {
        self.instances.iter().map(|(_, function)| function).chain([&self.entry])
    }
}

pub struct Optimizer {
    solver: Solver,
    settings: Settings,
    confirmed: HashSet<InstanceId>,
    /// The functions of those instances, and the ones among them that have come out large.
    compiled: HashSet<FunctionId>,
    bulky: HashSet<FunctionId>,
    changes: PassChanges,
    numbering: low::Numbering,
    listing: String,
    /// The meter's count at which the current request fails.
    limit: usize,
    /// Its count at the end of the last unit.
    accounted: usize,
    /// A request is under way. If one finds this set, the one before has panicked, and inference may be half done.
    is_busy: bool,
}

impl Optimizer {
    /// Runs whole-program inference, if the settings allow it.
    pub fn new(mir: Arc<MirModule>, settings: Settings, host: Option<HostWorld>, meter: Meter) -> Self {
        let (is_closed, crossings) =
            (settings.optimize && !settings.open_world, host.map(|host| host.crossings));
        let closed = is_closed
            .then(|| Solver::whole_program(mir.clone(), crossings, meter.clone(), settings.budget.inference));
        let solver = closed.flatten().unwrap_or_else(|| Solver::open(mir, meter));
        Self {
            limit: solver.types.meter.limit(settings.budget.compiling),
            solver,
            settings,
            confirmed: HashSet::default(),
            compiled: HashSet::default(),
            bulky: HashSet::default(),
            changes: PassChanges::new(),
            numbering: low::Numbering::in_world(host.map_or(0, |host| host.number)),
            listing: String::new(),
            accounted: 0,
            is_busy: false,
        }
    }

    /// Compiles every function that can run, with all its callees taken to be warm.
    pub fn compile_all(mir: &Arc<MirModule>, settings: Settings) -> Result<Self, String> {
        let mut optimizer = Self::new(
            mir.clone(),
            Settings { budget: settings.budget.only_on_inference(), ..settings },
            None,
            Meter::default(),
        );
        for id in mir.ids() {
            if optimizer.can_run(id) {
                let unit = optimizer.compile(EntryPoint::Function(id), None, &|_| Heat::Warm(0))?;
                optimizer.confirm(&unit);
            }
        }
        Ok(optimizer)
    }

    /// Each function that has been compiled, at the stage that the settings ask for.
    pub fn listing(self) -> String {
        self.listing
    }

    /// Whether inference has covered the whole program.
    pub fn knows_whole_program(&self) -> bool {
        !self.solver.is_open()
    }

    /// It is empty unless the settings ask to verify.
    pub fn pass_changes(&self) -> &PassChanges {
        &self.changes
    }

    /// Whether a run can call the function at all.
    pub fn can_run(&self, function: FunctionId) -> bool {
        self.solver.can_run(function)
    }

    /// Compiles an entry point for whatever can reach it. Given `seen`, the tag that each input or home has now, it may
    /// compile for just such values instead; the unit's guards say which it accepts.
    ///
    /// It fails past the budget, when memory is short, or if verification finds a fault in the optimiser itself.
    pub fn compile(
        &mut self,
        point: EntryPoint,
        seen: Option<&dyn Fn(u32) -> Tag>,
        heat: &dyn Fn(FunctionId) -> Heat,
    ) -> Result<Unit, String> {
        if std::mem::replace(&mut self.is_busy, true) {
            return Err("the optimiser has failed before".into());
        }
        let body = match point {
            EntryPoint::Function(function) => BodyId { function, looped: None },
            EntryPoint::Loop(function, number) => BodyId { function, looped: Some(number) },
        };
        let unit = self.admit(body).and_then(|()| self.unit(body, seen, heat));
        self.is_busy = false;
        unit
    }

    /// Sets the limit of a new request.
    fn admit(&mut self, body: BodyId) -> Result<(), String> {
        let size = self.solver.with_graph(body, |_, graph, _| graph.size());
        let meter = &self.solver.types.meter;
        let left = self.limit.saturating_sub(meter.spent()) + REFUND + REFUND_PER_INSTRUCTION * size;
        self.limit = meter.limit(left.min(self.settings.budget.compiling));
        self.afford(size)
    }

    /// Fails unless the request may go on, with a function of that size.
    fn afford(&self, size: usize) -> Result<(), String> {
        if size > self.settings.budget.function_size {
            Err(self.too_large())
        } else if self.solver.types.meter.spent() > self.limit {
            Err("it takes too much time or memory".into())
        } else if size > 100 && !has_headroom(size * BYTES_PER_INSTRUCTION) {
            Err("the system has too little memory".into())
        } else {
            Ok(())
        }
    }

    fn too_large(&self) -> String {
        format!("it takes more than {} instructions", self.settings.budget.function_size)
    }

    fn unit(
        &mut self,
        body: BodyId,
        seen: Option<&dyn Fn(u32) -> Tag>,
        heat: &dyn Fn(FunctionId) -> Heat,
    ) -> Result<Unit, String> {
        let (params, guards) = self.inputs(body, seen);
        self.numbering.claims.clear();
        self.solver.grant(OPEN_BUDGET);
        // Past half of its budget a unit takes in no more callees, so that it can finish those that it has.
        let half = self.limit.midpoint(self.solver.types.meter.spent());
        let intake =
            Intake::new(self.solver.mir.clone(), self.compiled.clone(), self.settings.budget.callees);
        let heat = &|callee| intake.admit(callee, heat(callee));
        let root = self.solver.solve(body, &params);
        let entry = match body.looped {
            None => low::adapter(&mut self.solver, root),
            Some(_) => self.function(root, Some(&guards), heat)?,
        };
        let mut pending: Vec<_> = entry.callees().collect();
        let mut started = HashSet::default();
        let mut instances = Vec::new();
        while let Some(id) = pending.pop() {
            if !self.confirmed.contains(&id) && started.insert(id) {
                let most =
                    if self.solver.types.meter.spent() > half { Heat::Cold } else { Heat::Warm(u64::MAX) };
                let function = self.function(id, None, &|callee| heat(callee).min(most))?;
                pending.extend(function.callees());
                instances.push((id, function));
            }
        }
        let spent = self.solver.types.meter.spent();
        let work = spent - std::mem::replace(&mut self.accounted, spent);
        let (never_waits, claims) =
            (self.solver.never_waits(body.function), std::mem::take(&mut self.numbering.claims));
        Ok(Unit { entry, instances, guards, never_waits, claims, work })
    }

    /// The types that a body is compiled for, and the guards that let in only those.
    fn inputs(&mut self, body: BodyId, seen: Option<&dyn Fn(u32) -> Tag>) -> (TypeList, Box<[Guard]>) {
        self.solver.with_graph(body, |solver, graph, looped| {
            let inputs = graph.blocks[0].params.iter().map(|&param| {
                let position = home_slot(graph[param].home);
                let value = looped.map_or(param, |looped| looped.origins[param.index()]);
                let ty = input_type(solver, body.function, value, seen.map(|seen| seen(position)));
                (ty, Guard { position, tags: solver.types.tags(ty) })
            });
            let (types, guards): (TypeList, Vec<_>) = inputs.unzip();
            (types, guards.into())
        })
    }

    /// Notes that a unit's instances now exist, so later units only call them.
    pub fn confirm(&mut self, unit: &Unit) {
        self.confirmed.extend(unit.instances.iter().map(|instance| instance.0));
        self.compiled.extend(unit.instances.iter().map(|&(id, _)| self.solver.instance(id).body.function));
        let large = unit
            .instances
            .iter()
            .filter(|(_, function)| function.graph.size() > BULKY && self.settings.is_thrifty);
        self.bulky.extend(large.map(|&(id, _)| self.solver.instance(id).body.function));
    }

    /// The machine types of the parameters and results of an instance.
    pub fn signature(&self, id: InstanceId) -> low::MachineSignature {
        low::signature(&self.solver, id)
    }

    pub fn function_of(&self, id: InstanceId) -> FunctionId {
        self.solver.instance(id).body.function
    }

    /// Such as `Person.greet/0`.
    pub fn name_of(&self, function: FunctionId) -> String {
        nyash_mir::print::function_name(self.solver.runtime().program(), function)
    }

    fn function(
        &mut self,
        id: InstanceId,
        frame: Option<&[Guard]>,
        heat: &dyn Fn(FunctionId) -> Heat,
    ) -> Result<low::Function, String> {
        let settings = self.settings;
        let name = self.solver.describe(id);
        let in_function = |fault| format!("in {name}, {fault}");
        // An inlined function has no safepoint at its entry.
        let inlines = settings.optimize && !self.solver.finalisers_may_exit();

        let tables = settings.is_thrifty.then_some(&mut self.numbering.tables);
        let callees = typed::Callees { heat, bulky: &self.bulky, tables, inlines };
        let mut places = Vec::new();
        let noted = settings.notes_places.then_some(&mut places);
        let mut graph = typed::build(&mut self.solver, id, callees, self.limit, noted);
        self.afford(graph.size())?;
        passes::optimise_typed(&mut graph, &mut self.solver, settings, &mut self.changes)
            .map_err(in_function)?;
        if settings.list == Some(Stage::Typed) {
            self.listing += &listing::typed(&self.solver, &name, &graph);
        }

        // Lowering claims nothing of a box in cold code, which all clean-up must be: a host may have finalised what it releases.
        graph.spread_cold();
        let function = low::lower(&mut self.solver, id, &graph, frame, &mut self.numbering, settings);
        let mut function = low::Function { places, ..function.ok_or_else(|| self.too_large())? };
        // The passes take out about half.
        self.afford(function.graph.size() / 2)?;
        passes::optimise_low(&mut function.graph, settings, &mut self.changes).map_err(in_function)?;
        if settings.list == Some(Stage::Low) {
            self.listing += &listing::low(&self.solver, &function);
        }
        self.solver.types.meter.charge(WORK_PER_INSTRUCTION * function.graph.size());
        self.afford(function.graph.size())?;
        Ok(function)
    }
}

/// Cells do not record where they were made, so an entry assumes the union over all callers, narrowed by tag.
fn input_type(solver: &mut Solver, function: FunctionId, value: ValueId, seen: Option<Tag>) -> Type {
    let all = solver.anywhere(function, value);
    let tags = solver.types.tags(all).without(TagSet::of(Tag::Null));
    match seen {
        // One kind of value or null is cheap as it is, and not worth compiling twice.
        Some(tag) if tags.only().is_none() => solver.types.with_tags(all, TagSet::of(tag)),
        _ => all,
    }
}
