//! The JIT: the tier to which the VM offers hot functions and loops.
//!
//! It asks the optimiser for a unit (the hot code with its warm callees), translates that with Cranelift, and enters it.
//! An entry point may be compiled a few times, for different tags of its inputs; the last time, for all that can reach
//! it. If compiling passes its budget, is refused memory or executable pages, or fails in any other way, the code stays on the
//! VM and is counted. Code that has begun to run is never run again.

mod backend;
mod translate;

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use backend::Backend;
use foldhash::{HashMap, HashSet};
use nyash_kernel::{Halt, JitSettings, JitStats, Outcome, Raw, Session, Stream, Value};
use nyash_mir::MirModule;
use nyash_mir::graph::BlockId;
use nyash_model::FunctionId;
use nyash_native::Entry;
pub use nyash_opt::Stage;
use nyash_opt::{Budget, EntryPoint, Heat, Optimizer, Settings, Unit};
use nyash_vm::{Profile, Tier};

/// How many times one entry point is compiled.
const MAX_VERSIONS: usize = 4;
/// A callee that has had this share of the threshold's entries is compiled with its caller.
const WARM_SHARE: u64 = 200;

type Versions = [OnceCell<Entry>; MAX_VERSIONS];

/// Looks at each unit before it is translated, and may refuse it.
pub type Inspector = dyn Fn(&Unit) -> Result<(), String>;

pub struct Jit {
    mir: Arc<MirModule>,
    host_calls: bool,
    inspector: Option<Box<Inspector>>,
    functions: Box<[OnceCell<Box<Versions>>]>,
    loops: RefCell<HashMap<EntryPoint, std::rc::Rc<Versions>>>,
    /// Made when the first code gets hot. It is dropped after the entries, which point into it.
    compiler: RefCell<Option<Compiler>>,
    compiled: RefCell<HashSet<FunctionId>>,
    stats: RefCell<JitStats>,
    entries: Cell<u64>,
}

struct Compiler {
    optimizer: Optimizer,
    backend: Backend,
}

/// Whether Cranelift can make code for this machine, in the convention that the helpers use.
pub fn is_supported() -> bool {
    cfg!(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))
}

/// Optimises every function that can run, and verifies the result of each pass. Gives the text of the `stage`, if any.
pub fn inspect(mir: &Arc<MirModule>, controls: JitSettings, stage: Option<Stage>) -> Result<String, String> {
    let settings = Settings { verify: true, list: stage, ..settings(controls) };
    Optimizer::compile_all(mir, settings).map(Optimizer::listing)
}

fn settings(controls: JitSettings) -> Settings {
    let budget = Budget::WHILE_RUNNING;
    Settings {
        optimize: controls.optimize,
        host_calls: controls.open_world,
        check_proofs: controls.check_proofs,
        budget: if controls.only { budget.only_on_inference() } else { budget },
        ..Settings::default()
    }
}

impl Jit {
    /// `host_calls` says that the program is not all there is: a host may call its functions and hand it values.
    pub fn new(mir: Arc<MirModule>, host_calls: bool) -> Self {
        Self {
            functions: mir.ids().map(|_| OnceCell::new()).collect(),
            mir,
            host_calls,
            inspector: None,
            loops: RefCell::default(),
            compiler: RefCell::default(),
            compiled: RefCell::default(),
            stats: RefCell::default(),
            entries: Cell::default(),
        }
    }

    pub fn with_inspector(self, inspector: Box<Inspector>) -> Self {
        Self { inspector: Some(inspector), ..self }
    }

    /// The version that accepts the values, compiled now if need be.
    ///
    /// # Safety
    /// `values` are the entry point's inputs, or its frame.
    #[inline(always)]
    unsafe fn version<'a>(
        &self,
        session: &Session,
        profile: &dyn Profile,
        point: EntryPoint,
        versions: &'a Versions,
        values: *const Raw,
    ) -> Option<&'a Entry> {
        // SAFETY: by the contract.
        unsafe {
            let known = versions.iter().map_while(OnceCell::get).find(|entry| entry.accepts(values));
            known.or_else(|| self.add_version(session, profile, point, versions, values))
        }
    }

    #[cold]
    unsafe fn add_version<'a>(
        &self,
        session: &Session,
        profile: &dyn Profile,
        point: EntryPoint,
        versions: &'a Versions,
        values: *const Raw,
    ) -> Option<&'a Entry> {
        let (start, count) = (Instant::now(), versions.iter().map_while(OnceCell::get).count());
        // SAFETY: the optimiser asks only for the inputs, or for homes that are in use.
        let seen = |position: u32| unsafe { (*values.add(position as usize)).tag };
        let seen = (count + 1 < MAX_VERSIONS).then_some(&seen as _);
        let attempt = catch_unwind(AssertUnwindSafe(|| self.compile(session, profile, point, seen)));
        let outcome = attempt.unwrap_or_else(|_| Err("the compiler panicked".into())).and_then(|entry| {
            // SAFETY: by the caller's contract.
            let slot = versions.get(count).filter(|_| unsafe { entry.accepts(values) });
            let entry = slot.ok_or("inference did not foresee these inputs")?.get_or_init(|| entry);
            if let EntryPoint::Function(id) = point {
                // SAFETY: it has just been compiled for this session, and the JIT goes only with the engine.
                unsafe { entry.offer(session, id) };
            }
            Ok(entry)
        });
        self.stats.borrow_mut().compile_ms += start.elapsed().as_secs_f64() * 1000.0;
        outcome.inspect_err(|reason| self.give_up(session, point, reason)).ok()
    }

    fn give_up(&self, session: &Session, point: EntryPoint, reason: &str) {
        self.stats.borrow_mut().trap += 1;
        let (EntryPoint::Function(id) | EntryPoint::Loop(id, _)) = point;
        let message =
            format!("cannot compile {}: {reason}", nyash_mir::print::function_name(session.program(), id));
        if session.jit_settings().only {
            _ = session.stop(Halt::Internal(message));
        } else {
            dump(session, || message);
        }
    }

    fn compile(
        &self,
        session: &Session,
        profile: &dyn Profile,
        point: EntryPoint,
        seen: Option<&dyn Fn(u32) -> nyash_kernel::Tag>,
    ) -> Result<Entry, String> {
        let controls = session.jit_settings();
        let mut compiler = self.compiler.borrow_mut();
        let Compiler { optimizer, backend } = match &mut *compiler {
            Some(compiler) => compiler,
            none => {
                let settings = Settings {
                    host_calls: self.host_calls || controls.open_world,
                    interruptible: session.limits().interruptible,
                    ..settings(controls)
                };
                none.insert(Compiler {
                    backend: Backend::new(controls.check_proofs)?,
                    optimizer: Optimizer::new(self.mir.clone(), settings),
                })
            }
        };
        // A huge callee must not keep its callers on the VM with it.
        let is_modest = |id| self.mir.function(id).graph.size() < Budget::WHILE_RUNNING.function_size / 8;
        let heat = |id| match profile.heat(id) {
            entries if entries * WARM_SHARE >= controls.threshold.into() && is_modest(id) => {
                Heat::Warm(entries)
            }
            0 => Heat::Unused,
            _ => Heat::Cold,
        };
        let unit = optimizer.compile(point, seen, &heat)?;
        self.inspector.iter().try_for_each(|inspect| inspect(&unit))?;
        let (code, sizes) = backend.define(session, optimizer, &unit)?;
        optimizer.confirm(&unit);

        let mut stats = self.stats.borrow_mut();
        let (EntryPoint::Function(id) | EntryPoint::Loop(id, _)) = point;
        self.compiled
            .borrow_mut()
            .extend(unit.instances.iter().map(|instance| optimizer.function_of(instance.0)).chain([id]));
        for (function, size) in unit.functions().zip(sizes) {
            stats.phi_total_slots +=
                function.graph.blocks[1..].iter().map(|block| block.params.len() as u64).sum::<u64>();
            stats.phi_b1_slots += u64::from(function.bool_phis);
            dump(session, || {
                format!("compiled {}: {} instructions, {size} bytes", function.name, function.graph.size())
            });
        }
        // SAFETY: that is the unit's entry function, and the backend lives as long as the entry does.
        Ok(unsafe { Entry::new(unit.guards, code) })
    }
}

fn dump(session: &Session, line: impl FnOnce() -> String) {
    if session.jit_settings().dump {
        // There is nowhere to say that stderr failed.
        _ = session.host().write(Stream::Error, format!("jit: {}\n", line()).as_bytes());
    }
}

impl Tier for Jit {
    fn call(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        inputs: &[Value],
    ) -> Option<Outcome> {
        let (versions, values) =
            (self.functions[id.0 as usize].get_or_init(Box::default), inputs.as_ptr().cast::<Raw>());
        // SAFETY: these are the function's inputs, and a VM offers only its own session's.
        unsafe {
            let Some(entry) = self.version(session, profile, EntryPoint::Function(id), versions, values)
            else {
                return session.poll().err().map(Err);
            };
            self.entries.set(self.entries.get() + 1);
            Some(entry.call(values))
        }
    }

    unsafe fn run_loop(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        number: usize,
        frame: *mut Raw,
    ) -> Option<BlockId> {
        let point = EntryPoint::Loop(id, number);
        let versions = self.loops.borrow_mut().entry(point).or_default().clone();
        // SAFETY: by the trait's contract, that is the loop's frame.
        unsafe {
            let entry = self.version(session, profile, point, &versions, frame)?;
            self.stats.borrow_mut().osr_entries += 1;
            Some(entry.run_loop(frame))
        }
    }

    fn stats(&self) -> JitStats {
        let stats = self.stats.borrow().clone();
        JitStats {
            compiled: self.compiled.borrow().len() as u64,
            exec_ok: self.entries.get() + stats.osr_entries,
            ..stats
        }
    }

    fn has_compiled(&self, id: FunctionId) -> bool {
        self.compiled.borrow().contains(&id)
    }
}
