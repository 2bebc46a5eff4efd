//! The sampling profiler.
//!
//! ```text
//! a tick ─ walk: the stack ─ tree: time by stack ─ profile: names and lines ─ table, flame, speedscope
//! ```
//! Each thread that runs a session is interrupted whenever it has used some CPU time, and the time since its last sample goes to the
//! stack that it is on. A thread that waits is not interrupted. Nothing unwinds the machine's stack: the session has a chain of
//! [`nyash_kernel::Activity`], from which the frames of the VM and of compiled code are found.
//!
//! **Invariant.** A tick allocates nothing and waits for nothing. If it cannot have the lock, its time goes to the next.

mod flame;
mod profile;
mod speedscope;
mod table;
mod tree;
mod walk;

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nyash_jit::{Place, Witness};
use nyash_kernel::{Activity, Session};
use nyash_native::SiteKey;
use nyash_os::ticks::{Registers, Ticker, thread_time};
use nyash_vm::BytecodeModule;
pub use profile::Profile;
use tree::{Frame, NodeId, Runtime, Tree};
use walk::{CodeMap, Stack};

use crate::lock;

/// Clones share one profile.
#[derive(Clone)]
pub struct Profiler {
    record: Arc<Record>,
    bytecode: Arc<BytecodeModule>,
    start: Instant,
}

struct Record(Mutex<State>);

struct State {
    code: CodeMap,
    tree: Tree,
    /// Room for the one that is being walked.
    stack: Stack,
    samples: u64,
    has_main_thread: bool,
}

impl Profiler {
    /// The program has no session yet. What this thread has done so far counts as loading it.
    pub fn new(program: &nyash::Program) -> Self {
        let loading = thread_time();
        let mut tree = Tree::new();
        tree.add(&[Frame::Runtime(Runtime::Loading)], loading);
        let state =
            State { code: CodeMap::new(), tree, stack: Stack::new(), samples: 0, has_main_thread: false };
        let record = Arc::new(Record(Mutex::new(state)));
        let start = Instant::now().checked_sub(loading).unwrap_or_else(Instant::now);
        Self { bytecode: program.trace(record.clone()), record, start }
    }

    /// Samples the calling thread until its session has finished. Any after the first is a worker's.
    pub fn follow(&self, session: &Session) -> io::Result<()> {
        let thread = Rc::new(Thread {
            record: self.record.clone(),
            innermost: session.innermost_activity(),
            is_worker: std::mem::replace(&mut lock(&self.record.0).has_main_thread, true),
            counted: Cell::new(thread_time()),
            last_stack: Cell::new(None),
        });
        // The session drops these in reverse order.
        session.local(|| thread.clone());
        let ticker = Ticker::start(Box::new(move |registers| thread.sample(registers)))?;
        session.local(|| ticker);
        Ok(())
    }

    /// Of the run so far.
    pub fn profile(&self) -> Profile {
        Profile::new(&lock(&self.record.0), &self.bytecode, self.start.elapsed())
    }
}

struct Thread {
    record: Arc<Record>,
    /// It lies in the session, which owns the ticker.
    innermost: *const AtomicPtr<Activity>,
    is_worker: bool,
    /// Its CPU time when it was last sampled.
    counted: Cell<Duration>,
    last_stack: Cell<Option<NodeId>>,
}

impl Thread {
    fn sample(&self, registers: Registers) {
        let Ok(mut state) = self.record.0.try_lock() else { return };
        let State { code, tree, stack, samples, .. } = &mut *state;
        // SAFETY: the session is alive, and this has interrupted its thread at those registers.
        let frames = unsafe { stack.walk((*self.innermost).load(Relaxed), registers, code, self.is_worker) };
        self.last_stack.set(Some(tree.add(frames, self.take_time())));
        *samples += 1;
    }

    fn take_time(&self) -> Duration {
        let now = thread_time();
        now.saturating_sub(self.counted.replace(now))
    }
}

impl Drop for Thread {
    /// The time since the last sample is likeliest to have been spent in the same way.
    fn drop(&mut self) {
        let tree = &mut lock(&self.record.0).tree;
        match self.last_stack.get() {
            Some(node) => tree.add_to(node, self.take_time()),
            None => _ = tree.add(&[Frame::Runtime(Runtime::Unsampled)], self.take_time()),
        }
    }
}

impl Witness for Record {
    fn add_places(&self, places: &[Place]) -> u32 {
        lock(&self.0).code.add_places(places)
    }

    fn add_call(&self, place: u32, site: SiteKey) -> u32 {
        lock(&self.0).code.add_call(place, site)
    }

    fn add_release(&self, place: u32) -> u32 {
        lock(&self.0).code.add_release(place)
    }

    fn add_code(&self, addresses: Range<usize>, places: Vec<(u32, u32)>) {
        lock(&self.0).code.add_code(addresses, places);
    }

    fn in_background(&self, work: &mut dyn FnMut()) {
        let start = thread_time();
        work();
        lock(&self.0).tree.add(&[Frame::Runtime(Runtime::SecondThread)], thread_time().saturating_sub(start));
    }
}
