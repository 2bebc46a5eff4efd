//! A program together with the kinds of crossing that its hosts have made: what was proved of that, and the code that relies on it.
//!
//! A world's crossings never change. A session whose host makes a new kind leaves for another world, and the rest stay.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use nyash_kernel::{Crossing, Tag};
use nyash_model::FunctionId;
use nyash_native::Entry;
use nyash_opt::{Budget, EntryPoint, Heat, HostWorld, Meter, Optimizer, Settings, Unit};

use crate::backend::Backend;
use crate::program::Program;
use crate::{earnings, lock};

/// A callee that has had this share of the threshold's entries is compiled with its caller.
const WARM_SHARE: u64 = 200;
/// The work of inference that takes about five milliseconds.
const QUICK: usize = 60_000;

pub(crate) struct World {
    program: Arc<Program>,
    pub number: u64,
    settings: Settings,
    /// Only if a host may call in.
    crossings: Option<HashSet<Crossing>>,
    /// Made when the first code gets hot.
    compiler: Mutex<Option<Compiler>>,
    pub jobs: Mutex<HashMap<EntryPoint, Vec<Arc<Job>>>>,
}

struct Compiler {
    optimizer: Optimizer,
    /// Made for the first unit, by when the optimiser has seen that memory is not short.
    backend: Option<Arc<Mutex<Backend>>>,
    /// The time of inference, until a job takes it for its own.
    unaccounted: Duration,
}

/// A request for one version of an entry point.
pub(crate) struct Job {
    pub point: EntryPoint,
    /// It is locked while work on it is under way.
    progress: Mutex<Progress>,
    /// None if its world ended first.
    outcome: OnceLock<Option<Result<Compiled, String>>>,
    pub is_queued: AtomicBool,
    /// What has been done of it that no session has been charged for.
    pub uncharged: AtomicUsize,
}

struct Progress {
    request: Option<Request>,
    /// What the optimiser has made of that, until it is translated.
    unit: Option<Unit>,
    time: Duration,
}

pub(crate) struct Request {
    /// The tag that each input or home had, if the version is to be for just those.
    pub seen: Option<HashMap<u32, Tag>>,
    /// By function.
    pub entries: Vec<u64>,
    pub threshold: u32,
}

pub(crate) struct Compiled {
    pub entry: Entry,
    pub saving: f64,
    /// How many of the program's constants a session must have linked.
    pub constants: usize,
    pub functions: Vec<FunctionId>,
    /// A line for each function, for people.
    pub report: Vec<String>,
    pub phis: u64,
    pub bool_phis: u64,
    /// It owns the code, which may still be running when its world has gone.
    _backend: Arc<Mutex<Backend>>,
}

impl Job {
    pub fn new(point: EntryPoint, request: Request) -> Self {
        let progress = Mutex::new(Progress { request: Some(request), unit: None, time: Duration::ZERO });
        Self { point, progress, outcome: OnceLock::new(), is_queued: false.into(), uncharged: 0.into() }
    }

    pub fn outcome(&self) -> Option<&Result<Compiled, String>> {
        self.outcome.get()?.as_ref()
    }

    pub fn is_pending(&self) -> bool {
        self.outcome.get().is_none()
    }

    /// Waits for it, if it has been left to the background.
    pub fn settle(&self) {
        if self.is_queued.load(Ordering::Relaxed) {
            self.outcome.wait();
        }
    }

    pub fn time(&self) -> Duration {
        lock(&self.progress).time
    }

    pub fn refuse(&self, reason: String) {
        _ = self.outcome.set(Some(Err(reason)));
    }

    pub fn abandon(&self) {
        _ = self.outcome.set(None);
    }
}

impl World {
    pub fn new(
        program: Arc<Program>,
        number: u64,
        settings: Settings,
        crossings: Option<HashSet<Crossing>>,
    ) -> Self {
        Self { program, number, settings, crossings, compiler: Mutex::default(), jobs: Mutex::default() }
    }

    pub fn is_for(&self, settings: Settings, has_host: bool) -> bool {
        self.settings == settings && self.crossings.is_some() == has_host
    }

    pub fn crossings(&self) -> impl Iterator<Item = &Crossing> {
        self.crossings.iter().flatten()
    }

    pub fn covers(&self, crossing: &Crossing) -> bool {
        self.settings.open_world || self.crossings.as_ref().is_some_and(|all| all.contains(crossing))
    }

    /// Does what is left of a job, which needs a large stack. Most of that is translating the unit, so it first asks whether to
    /// go on.
    pub fn work_on(&self, job: &Job, affords: &dyn Fn() -> bool) {
        let mut progress = lock(&job.progress);
        if job.outcome.get().is_some() {
            return;
        }
        let (mut compiler, start) = (lock(&self.compiler), Instant::now());
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let compiler = compiler.get_or_insert_with(|| self.new_compiler(Arc::new(usize::MAX.into())));
            progress.time += std::mem::take(&mut compiler.unaccounted);
            if let Some(request) = progress.request.take() {
                let work =
                    progress.unit.insert(self.optimise(&mut compiler.optimizer, job.point, &request)?).work;
                job.uncharged.store(work, Ordering::Relaxed);
            }
            progress
                .unit
                .take_if(|_| affords())
                .map(|unit| self.translate(compiler, job.point, unit))
                .transpose()
        }));
        progress.time += start.elapsed();
        if let Some(outcome) = attempt.unwrap_or_else(|_| Err("the compiler panicked".into())).transpose() {
            _ = job.outcome.set(Some(outcome));
        }
    }

    pub fn work_in_background(&self, job: &Job) {
        let mut work = || self.work_on(job, &|| true);
        match self.program.witness.get() {
            Some(witness) => witness.in_background(&mut work),
            None => work(),
        }
    }

    /// Runs inference now, unless that takes more work than a run should wait for. Gives whether it has been run.
    pub fn solve_if_quick(&self) -> bool {
        let Ok(mut compiler) = self.compiler.try_lock() else { return false };
        if compiler.is_none() {
            let (most, start) = (Arc::new(AtomicUsize::new(QUICK)), Instant::now());
            let made = catch_unwind(AssertUnwindSafe(|| self.new_compiler(most.clone())));
            // The meter sets it to 0 if it stops.
            *compiler = made.ok().filter(|_| most.swap(usize::MAX, Ordering::Relaxed) != 0);
            if let Some(compiler) = &mut *compiler {
                compiler.unaccounted = start.elapsed();
            }
        }
        compiler.is_some()
    }

    fn new_compiler(&self, most: Arc<AtomicUsize>) -> Compiler {
        let program = self.program.clone();
        let meter = Meter::until(Arc::new(move |spent| {
            let stops = |limit| (spent > limit).then_some(0);
            program.is_gone.load(Ordering::Relaxed)
                || most.fetch_update(Ordering::Relaxed, Ordering::Relaxed, stops).is_ok()
        }));
        let crossings: Vec<_> = self.crossings().cloned().collect();
        let host = self.crossings.as_ref().map(|_| HostWorld { number: self.number, crossings: &crossings });
        let settings = Settings { notes_places: self.program.witness.get().is_some(), ..self.settings };
        let optimizer = Optimizer::new(self.program.mir.clone(), settings, host, meter);
        Compiler { optimizer, backend: None, unaccounted: Duration::ZERO }
    }

    fn optimise(
        &self,
        optimizer: &mut Optimizer,
        point: EntryPoint,
        request: &Request,
    ) -> Result<Unit, String> {
        // A huge callee must not keep its callers on the VM with it.
        let is_modest =
            |id| self.program.mir.function(id).graph.size() < Budget::WHILE_RUNNING.function_size / 8;
        let heat = |id: FunctionId| match request.entries[id.0 as usize] {
            entries if entries * WARM_SHARE >= request.threshold.into() && is_modest(id) => {
                Heat::Warm(entries)
            }
            0 => Heat::Unused,
            _ => Heat::Cold,
        };
        let seen = request.seen.as_ref().map(|seen| |position| seen[&position]);
        optimizer.compile(point, seen.as_ref().map(|seen| seen as _), &heat)
    }

    fn translate(&self, compiler: &mut Compiler, point: EntryPoint, unit: Unit) -> Result<Compiled, String> {
        let optimizer = &mut compiler.optimizer;
        let backend = match &mut compiler.backend {
            Some(backend) => backend,
            none => none.insert(Arc::new(Mutex::new(Backend::new(
                self.program.clone(),
                self.settings.check_proofs,
            )?))),
        };
        if let Some(inspect) = &self.program.inspector {
            inspect(&unit)?;
        }
        let (code, sizes) = lock(backend).define(optimizer, &unit)?;
        optimizer.confirm(&unit);

        let functions = unit.instances.iter().map(|instance| optimizer.function_of(instance.0));
        let blocks = unit.functions().flat_map(|function| &function.graph.blocks[1..]);
        let report = unit.functions().zip(sizes).map(|(function, size)| {
            format!("compiled {}: {} instructions, {size} bytes", function.name, function.graph.size())
        });
        Ok(Compiled {
            saving: earnings::saving(&unit),
            constants: lock(&self.program.constants).in_order.len(),
            functions: functions.chain([point.function()]).collect(),
            report: report.collect(),
            phis: blocks.map(|block| block.params.len() as u64).sum(),
            bool_phis: unit.functions().map(|function| u64::from(function.bool_phis)).sum(),
            // SAFETY: that is the unit's entry function, and the backend lives as long as the entry does.
            entry: unsafe { Entry::new(unit.guards.clone(), unit.never_waits, code) },
            _backend: backend.clone(),
        })
    }
}
