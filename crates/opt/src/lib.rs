//! The optimiser, which the JIT and the LLVM compiler share.
//!
//! ```text
//! MIR ─ infer ─ typed IR (specialised, dispatched, inlined) ─ passes ─ low IR ─ passes
//! ```
//! Nothing is ever deoptimised. Where inference proves a type, the code tests nothing; where the proof is weak, it tests a
//! tag or a class, has the known cases inline, and leaves the rest to the kernel's general route. The optimiser names no
//! library box or method: what it knows of them comes from their providers' signatures and intrinsics.

mod body;
mod infer;
pub mod insight;
pub mod low;
mod passes;
mod typed;
mod types;

use std::sync::Arc;

use body::BodyId;
use foldhash::HashSet;
pub use infer::InstanceId;
use infer::{Signature, Solver};
use nyash_kernel::Tag;
use nyash_mir::MirModule;
use nyash_mir::graph::ValueId;
use nyash_model::FunctionId;
use nyash_native::{Guard, TagSet};
pub use passes::PassChanges;
use types::Type;

/// In an open world, the instructions that are visited in a unit's callees before they are taken to give anything.
const OPEN_BUDGET: usize = 50_000;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Without this there is no inference across the program, no inlining and no pass.
    pub optimize: bool,
    /// A host may call functions and hand in values, so the program is not all there is.
    pub host_calls: bool,
    /// Every loop needs a safepoint.
    pub interruptible: bool,
    /// Verifies the IR after each pass.
    pub verify: bool,
    /// The instructions that whole-program inference may visit. Past it, only local facts are used.
    pub budget: usize,
}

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

/// What one request compiles.
pub struct Unit {
    /// It takes the address of the inputs, or of the frame, and returns as [`nyash_native::Entry`] expects.
    pub entry: low::Function,
    /// The instances that it needs and that no confirmed unit has.
    pub instances: Vec<(InstanceId, low::Function)>,
    pub guards: Box<[Guard]>,
}

pub struct Optimizer {
    solver: Solver,
    settings: Settings,
    confirmed: HashSet<InstanceId>,
    changes: PassChanges,
}

impl Optimizer {
    /// Runs whole-program inference, if the settings allow it.
    pub fn new(mir: Arc<MirModule>, settings: Settings) -> Self {
        let sources = &mir.runtime().program().sources;
        // A visit is worth about a byte of source, so a far larger program need not even be tried.
        let may_fit = sources.files().map(|file| sources.text(file).len()).sum::<usize>() <= settings.budget;
        let closed = (settings.optimize && !settings.host_calls && may_fit)
            .then(|| Solver::whole_program(mir.clone(), settings.budget));
        Self {
            solver: closed.flatten().unwrap_or_else(|| Solver::open(mir)),
            settings,
            confirmed: HashSet::default(),
            changes: PassChanges::new(),
        }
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
    /// An error is a fault that verification has found in the optimiser itself.
    pub fn compile(
        &mut self,
        point: EntryPoint,
        seen: Option<&dyn Fn(u32) -> Tag>,
        heat: &dyn Fn(FunctionId) -> Heat,
    ) -> Result<Unit, String> {
        let body = match point {
            EntryPoint::Function(function) => BodyId { function, looped: None },
            EntryPoint::Loop(function, number) => BodyId { function, looped: Some(number) },
        };
        let inputs: Vec<(ValueId, u32)> = self.solver.with_graph(body, |_, graph, looped| {
            let origin = |param: ValueId| looped.map_or(param, |looped| looped.origins[param.index()]);
            graph.blocks[0]
                .params
                .iter()
                .map(|&param| (origin(param), body::slot(graph[param].home)))
                .collect()
        });
        let params = inputs
            .iter()
            .map(|&(value, home)| self.input_type(body.function, value, seen.map(|seen| seen(home))));
        let params: Signature = params.collect();
        let guards = inputs
            .iter()
            .zip(&params)
            .map(|(input, &ty)| Guard { position: input.1, tags: self.solver.types.tags(ty) });
        let guards: Box<[Guard]> = guards.collect();
        self.solver.grant(OPEN_BUDGET);
        let root = self.solver.solve(body, &params);
        let (mut pending, mut instances) = (Vec::new(), Vec::<(InstanceId, low::Function)>::new());
        let entry = match point {
            EntryPoint::Function(_) => low::adapter(&mut self.solver, root),
            EntryPoint::Loop(..) => self.function(root, Some(&guards), heat)?,
        };
        pending.extend(entry.callees());
        let mut started = HashSet::default();
        while let Some(id) = pending.pop() {
            if !self.confirmed.contains(&id) && started.insert(id) {
                let function = self.function(id, None, heat)?;
                pending.extend(function.callees());
                instances.push((id, function));
            }
        }
        Ok(Unit { entry, instances, guards })
    }

    /// Notes that a unit's instances now exist, so later units only call them.
    pub fn confirm(&mut self, unit: &Unit) {
        self.confirmed.extend(unit.instances.iter().map(|instance| instance.0));
    }

    /// The machine types of the parameters and results of an instance.
    pub fn signature(&self, id: InstanceId) -> low::Signature {
        low::signature(&self.solver, id)
    }

    pub fn function_of(&self, id: InstanceId) -> FunctionId {
        self.solver.instance(id).body.function
    }

    /// Cells do not record where they were made, so an entry assumes the union over all callers, narrowed by tag.
    fn input_type(&mut self, function: FunctionId, value: ValueId, seen: Option<Tag>) -> Type {
        let all = self.solver.anywhere(function, value);
        let (tags, null) = (self.solver.types.tags(all), TagSet::of(Tag::Null));
        match seen {
            // One kind of value or null is cheap as it is, and not worth compiling twice.
            Some(tag) if tags.without(null).only().is_none() => {
                self.solver.types.with_tags(all, TagSet::of(tag))
            }
            _ => all,
        }
    }

    fn function(
        &mut self,
        id: InstanceId,
        frame: Option<&[Guard]>,
        heat: &dyn Fn(FunctionId) -> Heat,
    ) -> Result<low::Function, String> {
        let name = self.solver.describe(id);
        let in_function = |fault| format!("in {name}, {fault}");
        // An inlined function has no safepoint at its entry.
        let inlines = self.settings.optimize && !self.solver.finalisers_may_exit();
        let mut graph = typed::build(&mut self.solver, id, heat, inlines);
        passes::optimise_typed(&mut graph, &self.solver, self.settings, &mut self.changes)
            .map_err(in_function)?;
        let mut function = low::lower(&mut self.solver, id, &graph, frame);
        passes::optimise_low(&mut function.graph, self.settings, &mut self.changes).map_err(in_function)?;
        Ok(function)
    }
}
