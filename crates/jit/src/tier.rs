//! One session's side of the JIT: it takes entries from its world, and asks for those that are missing.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use nyash_kernel::{
    Callers, Crossing, Doing, Halt, JitSettings, JitStats, Outcome, Pace, Raw, Session, Stream, Tag, Value,
    address_space,
};
use nyash_mir::{Home, Liveness, Position};
use nyash_model::FunctionId;
use nyash_native::Entry;
use nyash_opt::{EntryPoint, Settings};
use nyash_vm::{Answer, Profile, Tier};

use crate::choice::Choice;
use crate::earnings::Earnings;
use crate::world::{Compiled, Job, Request, World};
use crate::{SharedJit, lock, settings};

/// How many times one entry point is compiled.
const MAX_VERSIONS: usize = 4;
/// A session keeps the code of every world that it has been in, since that may still be running. After this many, it takes the open one.
const MAX_WORLDS: u32 = 100;
/// Calls or passes between two looks at whether code is ready, or can be afforded.
const BETWEEN_OFFERS: u16 = 200;
/// With more hot entry points than this, no one of them is worth waiting for.
const MANY_POINTS: usize = 48;
/// Inference is not expected to be quick for a program with more functions than this.
const MANY_FUNCTIONS: usize = 400;
/// A run that will last this long, and does not wait for the compiler, has all of its hot code compiled, and all that will get hot.
const LONG_RUN: Duration = Duration::from_secs(2);

/// A second thread's stack and heap would take much of an address space that is smaller than this.
const ROOM_FOR_THREAD: usize = 2 << 30;

static MAY_START_THREAD: LazyLock<bool> = LazyLock::new(|| {
    address_space() >= ROOM_FOR_THREAD
        && std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
});

/// They point into the jobs that the session has taken.
type Versions = [Option<NonNull<Compiled>>; MAX_VERSIONS];

pub struct Jit {
    shared: Arc<SharedJit>,
    callers: Callers,
    pace: Pace,
    /// Even its first unit would be long in coming, or much of it is hot at once. The run then waits for no more code.
    is_large: Cell<bool>,
    /// Chosen when code gets hot.
    world: RefCell<Option<Arc<World>>>,
    worlds_left: Cell<u32>,
    functions: OnceCell<Box<[Cell<Versions>]>>,
    loops: RefCell<HashMap<EntryPoint, Versions>>,
    /// The jobs whose code it has taken, in any world.
    taken: RefCell<Vec<Arc<Job>>>,
    asked_for: RefCell<Vec<Arc<Job>>>,
    /// One that could not be afforded at once, and goes before any other.
    unfinished: Cell<Option<Arc<Job>>>,
    /// How many functions had run when the first code got hot.
    first_functions: OnceCell<usize>,
    choice: Choice,
    earnings: Earnings,
    failures: Cell<u64>,
    calls: Cell<u64>,
    loop_entries: Cell<u64>,
}

impl Jit {
    pub fn new(shared: Arc<SharedJit>, callers: Callers, pace: Pace) -> Self {
        Self {
            is_large: Cell::new(shared.program.mir.ids().count() > MANY_FUNCTIONS),
            shared,
            callers,
            pace,
            world: RefCell::default(),
            worlds_left: Cell::new(MAX_WORLDS),
            functions: OnceCell::new(),
            loops: RefCell::default(),
            taken: RefCell::default(),
            asked_for: RefCell::default(),
            unfinished: Cell::default(),
            first_functions: OnceCell::new(),
            choice: Choice::default(),
            earnings: Earnings::new(),
            failures: Cell::default(),
            calls: Cell::default(),
            loop_entries: Cell::default(),
        }
    }

    #[inline(always)]
    fn versions_of(&self, id: FunctionId) -> &Cell<Versions> {
        &self.functions.get_or_init(|| self.shared.program.mir.ids().map(|_| Cell::default()).collect())
            [id.0 as usize]
    }

    /// Runs the version that accepts the values.
    ///
    /// # Safety
    /// `values` are the entry point's inputs, or its frame, and `versions` are its.
    #[inline(always)]
    unsafe fn enter<R>(
        &self,
        session: &Session,
        profile: &dyn Profile,
        (point, versions): (EntryPoint, Versions),
        values: *const Raw,
        run: impl FnOnce(&Entry) -> R,
    ) -> Answer<R> {
        // SAFETY: by the contract, and the session keeps the jobs that it has taken.
        unsafe {
            let mut versions = versions.into_iter().map_while(|code| Some(code?.as_ref()));
            let code = match versions.find(|code| code.entry.accepts(values)) {
                Some(code) => code,
                None => match self.obtain(session, profile, point, values) {
                    Answer::Ran(code) => code.as_ref(),
                    Answer::Later(more) => return Answer::Later(more),
                    Answer::Never => return Answer::Never,
                },
            };
            Answer::Ran(self.earnings.earn(point, code.saving, || run(&code.entry)))
        }
    }

    fn world(&self, session: &Session) -> Arc<World> {
        let choose = || {
            let controls = session.jit_settings();
            let has_had_enough = self.worlds_left.replace(self.worlds_left.get().saturating_sub(1)) == 0;
            let open_world = self.callers == Callers::Anyone || controls.open_world || has_had_enough;
            let settings =
                Settings { open_world, interruptible: session.limits().interruptible, ..settings(controls) };
            let world =
                self.shared.world_for(settings, self.follows_crossings().then(|| session.crossings()));
            // SAFETY: it covers the session's crossings, and the session had no world.
            unsafe { session.set_world(world.number) };
            world
        };
        self.world.borrow_mut().get_or_insert_with(choose).clone()
    }

    #[cold]
    unsafe fn obtain(
        &self,
        session: &Session,
        profile: &dyn Profile,
        point: EntryPoint,
        values: *const Raw,
    ) -> Answer<NonNull<Compiled>> {
        // SAFETY: by the caller's contract.
        session.during(Doing::Compiling, |_| unsafe { self.find_or_ask(session, profile, point, values) })
    }

    /// Finds a version that accepts the values among those that any session has asked for, or asks for one.
    unsafe fn find_or_ask(
        &self,
        session: &Session,
        profile: &dyn Profile,
        point: EntryPoint,
        values: *const Raw,
    ) -> Answer<NonNull<Compiled>> {
        let (world, controls) = (self.world(session), session.jit_settings());
        let is_exact = controls.only || controls.threshold != JitSettings::default().threshold;
        if !is_exact {
            self.look_ahead(profile, controls.threshold);
            if !self.may_begin(profile) {
                return Answer::Later(BETWEEN_OFFERS);
            }
        }
        let waits = is_exact || self.waits_for(&world);
        let work_on = |job: &Arc<Job>| {
            self.earnings.wait_for(|| world.work_on(job, &|| self.has_earned(job) || is_exact));
            self.unfinished.set(job.outcome().is_none().then(|| job.clone()));
        };
        if let Some(job) = self.unfinished.take() {
            work_on(&job);
        }
        for version in 0..MAX_VERSIONS {
            let mut jobs = lock(&world.jobs);
            let versions = jobs.entry(point).or_default();
            let is_new = versions.len() == version;
            if is_new {
                if !is_exact && let Some(more) = self.put_off(point, profile, waits, controls.threshold) {
                    return Answer::Later(more);
                }
                // SAFETY: by the caller's contract.
                let seen = (version + 1 < MAX_VERSIONS).then(|| unsafe { self.tags_of(point, values) });
                let entries = self.shared.program.mir.ids().map(|id| profile.heat(id)).collect();
                versions.push(Arc::new(Job::new(
                    point,
                    Request { seen, entries, threshold: controls.threshold },
                )));
                self.asked_for.borrow_mut().push(versions[version].clone());
            }
            let job = versions[version].clone();
            drop(jobs);
            match job.outcome() {
                None if waits => work_on(&job),
                None => self.shared.do_in_background(&world, &job),
                Some(_) => {}
            }
            match job.outcome() {
                None => return Answer::Later(BETWEEN_OFFERS),
                Some(Err(reason)) => return self.give_up(session, point, reason),
                // SAFETY: by the caller's contract.
                Some(Ok(compiled)) if unsafe { compiled.entry.accepts(values) } => {
                    return Answer::Ran(self.take(session, &job, compiled));
                }
                Some(Ok(_)) if is_new && waits => break,
                Some(Ok(_)) => {}
            }
        }
        self.give_up(session, point, "inference did not foresee these inputs")
    }

    /// In a flat profile nearly all code would get hot at once, and late, with the second core idle until then. So a long run takes
    /// a function to be hot already if it will be so before the run is half over.
    fn look_ahead(&self, profile: &dyn Profile, threshold: u32) {
        if self.earnings.look_ahead(profile) && self.has_second_thread() && self.is_long() {
            let share = self.earnings.age().div_duration_f64(self.earnings.length() / 2);
            let warming = (f64::from(threshold) * share) as u64..threshold.into();
            let functions = self.shared.program.mir.ids().filter(|&id| warming.contains(&profile.heat(id)));
            functions.for_each(|id| profile.hasten(id, None));
        }
    }

    /// Any run is expected to last as long again as it has.
    fn is_long(&self) -> bool {
        self.earnings.length().max(self.earnings.age() * 2) >= LONG_RUN
    }

    fn has_second_thread(&self) -> bool {
        (self.pace == Pace::Latency || self.is_large.get()) && *MAY_START_THREAD
    }

    fn may_begin(&self, profile: &dyn Profile) -> bool {
        self.pace == Pace::Latency
            || self.has_second_thread()
            || self.earnings.cover_inference(self.first_functions(profile))
    }

    fn first_functions(&self, profile: &dyn Profile) -> usize {
        let count = || self.shared.program.mir.ids().filter(|&id| profile.heat(id) > 0).count();
        *self.first_functions.get_or_init(count)
    }

    fn waits_for(&self, world: &World) -> bool {
        if self.pace == Pace::Throughput && !self.is_large.get() && self.asked_for.borrow().is_empty() {
            self.earnings.wait_for(|| self.is_large.set(!world.solve_if_quick()));
        }
        self.is_large.update(|is_large| is_large || self.choice.offered() > MANY_POINTS);
        !self.has_second_thread()
    }

    /// Whether the run can afford all that has been begun, up to this job.
    fn has_earned(&self, latest: &Job) -> bool {
        self.earnings.charge(latest.uncharged.swap(0, Ordering::Relaxed));
        self.earnings.cover_charges()
    }

    /// How many more calls or passes are to come before an entry point is compiled.
    fn put_off(&self, point: EntryPoint, profile: &dyn Profile, waits: bool, threshold: u32) -> Option<u16> {
        let asked_for = self.asked_for.borrow();
        let is_busy = asked_for.last().is_some_and(|job| !waits && job.is_pending());
        let age = self.earnings.age();
        let is_choosy = waits || !self.is_long();
        // A second thread holds nothing up, but takes one job at a time, so that each is chosen by the latest counts.
        let must_wait = || match waits {
            true => {
                asked_for.last().is_some_and(|job| !self.has_earned(job))
                    || !self.earnings.cover_optimising(self.first_functions(profile))
            }
            false => is_busy && is_choosy && self.pace == Pace::Throughput,
        };
        let function = self.shared.program.mir.function(point.function());
        (self.choice.probation(point, age, threshold).filter(|_| is_choosy))
            .or_else(|| must_wait().then_some(BETWEEN_OFFERS))
            .or_else(|| self.choice.give_way(point, function, profile, age, is_busy))
    }

    /// The tag of each input of a function, or of each home that is in use at a loop's header.
    unsafe fn tags_of(&self, point: EntryPoint, values: *const Raw) -> HashMap<u32, Tag> {
        let function = self.shared.program.mir.function(point.function());
        let graph = &function.graph;
        let live = match point {
            EntryPoint::Function(_) => graph.blocks[0].params.to_vec(),
            EntryPoint::Loop(_, number) => {
                let header = function.loops[number].header();
                [&graph[header].params[..], &Liveness::new(graph).before(graph, header, 0)].concat()
            }
        };
        let homes = live.into_iter().filter_map(|value| match graph[value].home {
            Home::Slot(slot) => Some(slot),
            Home::Constant(_) => None,
        });
        // SAFETY: the caller passes the inputs or the frame, in which those are in use.
        homes.map(|slot| (slot, unsafe { (*values.add(slot as usize)).tag })).collect()
    }

    fn take(&self, session: &Session, job: &Arc<Job>, compiled: &Compiled) -> NonNull<Compiled> {
        self.taken.borrow_mut().push(job.clone());
        let code = NonNull::from(compiled);
        let add = |mut versions: Versions| {
            versions[versions.iter().flatten().count()] = Some(code);
            versions
        };
        // SAFETY: the program's constants only gain more, and the entry is of the session's world. Its job lives as long as this.
        unsafe {
            session.link_constants(&lock(&self.shared.program.constants).in_order[..compiled.constants]);
            if let EntryPoint::Function(id) = job.point {
                compiled.entry.offer(session, id);
                self.versions_of(id).update(add);
            } else {
                let mut loops = self.loops.borrow_mut();
                let versions = loops.entry(job.point).or_default();
                *versions = add(*versions);
            }
        }
        compiled.report.iter().for_each(|line| dump(session, line));
        code
    }

    fn give_up<T>(&self, session: &Session, point: EntryPoint, reason: &str) -> Answer<T> {
        self.failures.update(|failures| failures + 1);
        let name = nyash_mir::print::function_name(session.program(), point.function());
        let message = format!("cannot compile {name}: {reason}");
        if session.jit_settings().only {
            _ = session.stop(Halt::Internal(message));
        } else {
            dump(session, &message);
        }
        Answer::Never
    }
}

fn dump(session: &Session, line: &str) {
    if session.jit_settings().dump {
        // There is nowhere to say that stderr failed.
        _ = session.host().write(Stream::Error, format!("jit: {line}\n").as_bytes());
    }
}

fn code_of(job: &Job) -> Option<&Compiled> {
    job.settle();
    job.outcome()?.as_ref().ok()
}

impl Tier for Jit {
    fn call(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        inputs: &[Value],
    ) -> Answer<Outcome> {
        let (point, values) =
            ((EntryPoint::Function(id), self.versions_of(id).get()), inputs.as_ptr().cast());
        // SAFETY: these are the function's inputs, and a VM offers only its own session's.
        let answer = unsafe {
            self.enter(session, profile, point, values, |entry| {
                self.calls.update(|calls| calls + 1);
                entry.call(session, values)
            })
        };
        match answer {
            Answer::Never if let Err(raised) = session.poll() => Answer::Ran(Err(raised)),
            answer => answer,
        }
    }

    unsafe fn run_loop(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        number: usize,
        frame: *mut Raw,
    ) -> Answer<Position> {
        let point = EntryPoint::Loop(id, number);
        let versions = self.loops.borrow().get(&point).copied().unwrap_or_default();
        // SAFETY: by the trait's contract, that is the loop's frame.
        unsafe {
            self.enter(session, profile, (point, versions), frame, |entry| {
                self.loop_entries.update(|entries| entries + 1);
                entry.run_loop(session, frame)
            })
        }
    }

    fn follows_crossings(&self) -> bool {
        self.callers == Callers::Announced
    }

    fn admit(&self, session: &Session, crossing: &Crossing) {
        if self.world.borrow_mut().take_if(|world| !world.covers(crossing)).is_some() {
            self.functions.get().into_iter().flatten().for_each(|versions| _ = versions.take());
            self.loops.take();
            self.unfinished.take();
            // SAFETY: no code is of this world, and code that has called the host looks for the end of its own.
            unsafe { session.set_world(0) };
        }
    }

    /// They count what this session has asked to have compiled, and wait for that.
    fn stats(&self) -> JitStats {
        let asked_for = self.asked_for.borrow();
        let compiled = asked_for.iter().filter_map(|job| code_of(job));
        JitStats {
            compiled: compiled.clone().flat_map(|code| &code.functions).collect::<HashSet<_>>().len() as u64,
            compile_ms: asked_for.iter().fold(0.0, |sum, job| sum + job.time().as_secs_f64() * 1000.0),
            phi_total_slots: compiled.clone().map(|code| code.phis).sum(),
            phi_b1_slots: compiled.map(|code| code.bool_phis).sum(),
            trap: self.failures.get(),
            osr_entries: self.loop_entries.get(),
            exec_ok: self.calls.get() + self.loop_entries.get(),
            ..JitStats::default()
        }
    }

    fn has_compiled(&self, id: FunctionId) -> bool {
        let (taken, asked_for) = (self.taken.borrow(), self.asked_for.borrow());
        taken
            .iter()
            .chain(&*asked_for)
            .filter_map(|job| code_of(job))
            .any(|code| code.functions.contains(&id))
    }
}
