//! What is compiled: an entry to every function that can run, with all that it calls.
//!
//! Two kinds of function would cost clang much more time than they could save, so they stay bytecode, and only their loops
//! are compiled: those that are huge, and in a large program, those that are seldom called. [`effort`] says how hard
//! clang works on the rest.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_mir::graph::BlockId;
use nyash_mir::{MirFunction, MirModule};
use nyash_model::FunctionId;
use nyash_opt::{Budget, EntryPoint, Heat, Meter, Optimizer, Unit};

use crate::effort::{self, Bid, Effort};
use crate::image::{Door, Image};
use crate::module::Module;
use crate::repeats::{self, PASSES};
use crate::{Clang, translate};

/// Inference gets a few seconds.
const BUDGET: Budget = Budget { inference: 30_000_000, ..Budget::WHILE_RUNNING }.only_on_inference();
/// The MIR instructions of the largest function, or loop, that is compiled.
const MAX_SIZE: usize = 4_000;
/// The MIR instructions of the largest program that is compiled whether or not it is worth it.
const SMALL_PROGRAM: usize = 10_000;

/// Code is right only for sessions that agree with these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    pub optimize: bool,
    /// A host may call functions and hand in values.
    pub host_calls: bool,
    /// Every loop looks for an interrupt.
    pub interruptible: bool,
}

/// A program in LLVM IR.
pub struct Plan {
    module: Module,
    doors: Vec<Door>,
    /// For each of the module's functions.
    efforts: Vec<Effort>,
}

impl Plan {
    /// It fails if memory is short, or if verification finds a fault in the optimiser itself.
    pub fn new(mir: &Arc<MirModule>, settings: Settings) -> Result<Self, String> {
        let Settings { optimize, host_calls, interruptible } = settings;
        let settings = nyash_opt::Settings {
            optimize,
            open_world: host_calls,
            interruptible,
            is_thrifty: false,
            budget: BUDGET,
            ..Default::default()
        };
        let mut optimizer = Optimizer::new(mir.clone(), settings, None, Meter::default());
        let running: Vec<_> = mir.ids().filter(|&id| optimizer.can_run(id)).collect();
        let size = |id: &FunctionId| mir.function(*id).graph.size();
        let mut bytecode: HashSet<_> = running.iter().copied().filter(|id| size(id) > MAX_SIZE).collect();
        let calls = repeats::calls_in_a_run(mir, &running);
        if !host_calls && running.iter().map(size).sum::<usize>() > SMALL_PROGRAM {
            bytecode.extend(running.iter().filter(|id| calls[id] < PASSES));
        }
        let heat = |id| if bytecode.contains(&id) { Heat::Cold } else { Heat::Warm(0) };

        let (mut module, mut doors) = (Module::default(), Vec::new());
        let mut heats = Vec::new();
        for &function in &running {
            let places = if bytecode.contains(&function) {
                small_loops(mir.function(function)).map(Some).collect()
            } else {
                vec![None]
            };
            for looped in places {
                let point = looped.map_or(EntryPoint::Function(function), |n| EntryPoint::Loop(function, n));
                let unit = optimizer.compile(point, None, &heat)?;
                optimizer.confirm(&unit);
                translate::unit(&unit, function, &optimizer, &mut module);
                heats.extend(heats_of(&unit, function, &optimizer, &calls));
                doors.push(Door { function, looped, guards: unit.guards, never_waits: unit.never_waits });
            }
        }
        let bids: Vec<_> = module.sizes().zip(heats).map(|(size, heat)| Bid { size, heat }).collect();
        let efforts = if optimize { effort::share_out(&bids) } else { vec![Effort::Least; bids.len()] };
        Ok(Self { module, doors, efforts })
    }

    /// As one module.
    pub fn ir(&self) -> String {
        self.module.text()
    }

    pub fn build(self, clang: &Clang) -> Result<Image<'static>, String> {
        let library = Cow::Owned(clang.shared_library(&self.module.parts(&self.efforts))?);
        Ok(Image { library, symbols: self.module.into_symbols(), doors: self.doors })
    }
}

/// The [`Bid::heat`] of each of [`Unit::functions`], for a unit that enters `entered`.
fn heats_of(
    unit: &Unit,
    entered: FunctionId,
    optimizer: &Optimizer,
    calls: &HashMap<FunctionId, u32>,
) -> Vec<f64> {
    let calls_of = |id| f64::from(calls.get(&id).copied().unwrap_or(PASSES));
    let mut heats = Vec::new();
    for (id, instance) in &unit.instances {
        // A function that calls itself is a loop around all of its code.
        let passes = if instance.callees().any(|callee| callee == *id) { PASSES } else { 1 };
        heats
            .push(calls_of(optimizer.function_of(*id)) * f64::from(passes) * effort::runs_per_call(instance));
    }
    heats.push(calls_of(entered) * effort::runs_per_call(&unit.entry));
    heats
}

/// The numbers of the loops that are small enough. Inner ones too, since the VM makes the first pass of an outer one.
fn small_loops(function: &MirFunction) -> impl Iterator<Item = usize> {
    (0..function.loops.len()).filter(|&number| {
        let blocks = function.loops[number].blocks.clone().map(|id| &function.graph[BlockId(id)]);
        blocks.map(|block| block.insts.len()).sum::<usize>() <= MAX_SIZE
    })
}
