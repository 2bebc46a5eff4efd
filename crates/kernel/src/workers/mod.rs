//! Workers: calls that run in other sessions of the same program, each on a thread of its own.
//!
//! A worker's session runs the start function as far as the end of the initialisers, and then one top-level function, once or for
//! several lists of arguments. In its parent it is a task, which waits for the thread. The host's session and all workers under it
//! are a *family*.
//!
//! | Module | Its job |
//! |---|---|
//! | this | The parent's side: starting workers, waiting for them and stopping them |
//! | [`thread`] | A worker's run |
//! | [`parcel`], [`unpack`] | Copying values from one session to another |
//! | [`family`] | The limits that they share, and their deadlocks |
//! | [`relay`] | A worker's host, whose output the host's session writes |
//!
//! # Why what inference has proved holds in a worker
//!
//! Inference has one heap, and does not say *when* a slot gets a value: a global, and a field of a static box, may always be null. So its
//! solution holds as well for several sessions at once, each of which does part of what the program may do.
//!
//! **Invariant.** A worker runs only code that inference has followed, and the copy of a value is a member of every type that the
//! original is.
//!
//! - The initialisers are the start function's own, and the signature of a method that starts a worker says that it calls the function
//!   with the originals. A channel's copy is the channel, so what is sent to either is an item of both.
//! - A copy has the class of its original, and holds in each slot a copy of what that does. So it needs no `birth`: it is as complete as
//!   the original, and a box that is passed on during its construction is already taken to show its first nulls.
//! - A map that may be a record is laid out as one: its entries lie in its cell, in order, under the session's own cells for the literals.
//! - What a host has done to one session may show in its values. So a parcel carries its sender's [`crate::Crossing`]s, which the
//!   receiver admits first. That may end its world, and so only a method that waits unpacks one.

mod family;
mod parcel;
mod relay;
mod thread;
mod unpack;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use nyash_model::FunctionId;

use self::family::Family;
pub(crate) use self::family::STEP;
pub use self::parcel::{Parcel, Portable};
use self::thread::{Job, Report, Setting, Stop};
use crate::errors::Pending;
use crate::{Crossing, Engine, ErrorKind, Halt, Outcome, Raised, Session, Value, Wait};

/// Makes the engine of a worker's session, on its thread.
pub type EngineMaker = dyn Fn(&Session) -> Result<Rc<dyn Engine>, String> + Send + Sync;

const FOR_A_WORKER: Wait = Wait { what: "for a worker", until: None, is_outside: true };
/// Enough address space for the stacks of one session.
const SPACE_PER_WORKER: usize = 1 << 30;

/// A session's place in its family.
#[derive(Default)]
pub(crate) struct Kin {
    pub engines: RefCell<Option<Arc<EngineMaker>>>,
    family: OnceCell<Arc<Family>>,
    is_worker: Cell<bool>,
    is_initialising: Cell<bool>,
    /// The bytes that the family counts for this session, and those that it last did for all else.
    declared: Cell<usize>,
    pub others_footprint: Cell<usize>,
    /// How many of its waits only another session can end.
    pub waits: Cell<usize>,
    /// The latest that it has sent, and admitted.
    sent_crossings: RefCell<Option<Arc<[Crossing]>>>,
    admitted_crossings: RefCell<Option<Arc<[Crossing]>>>,
}

/// The threads of one job. Dropping it ends them.
struct Crew<'a> {
    session: &'a Session,
    job: Arc<Job>,
    threads: Vec<JoinHandle<()>>,
}

impl Kin {
    /// For a new engine, which has been told of no crossing.
    pub fn forget_crossings(&self) {
        self.sent_crossings.take();
        self.admitted_crossings.take();
    }
}

impl Session {
    pub fn is_worker(&self) -> bool {
        self.kin.is_worker.get()
    }

    /// Raises unless this session can start workers.
    #[inline]
    pub fn expect_workers(&self) -> Result<(), Raised> {
        let (kind, message) = if cfg!(target_family = "wasm") || self.kin.engines.borrow().is_none() {
            (ErrorKind::Io, "a worker needs a thread, which this host lacks")
        } else if !self.program().has_workers {
            (ErrorKind::Value, "this program names nothing that starts workers, so it cannot start one")
        } else if self.kin.is_initialising.get() {
            (ErrorKind::Value, "an initialiser cannot start a worker, since each worker runs it again")
        } else {
            return Ok(());
        };
        Err(self.raise(kind, message))
    }

    /// Has workers call a plain function with the values of each parcel, on as many cores as help. Gives the future of what
    /// `conclude` makes of the results, which are in order. The first error stops them all.
    ///
    /// # Safety
    /// The caller is a method whose signature says that it makes those calls, gives their results only so, and waits.
    pub unsafe fn start_workers(
        &self,
        function: FunctionId,
        calls: Vec<Parcel>,
        conclude: fn(&Session, Vec<Value>) -> Outcome,
    ) -> Outcome {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.expect_workers()?;
        let room = (crate::address_space() / SPACE_PER_WORKER).min(self.family().vacancies()).max(1);
        let count = if calls.len() > 1 { calls.len().min(*CORES).min(room) } else { calls.len() };
        let job = Arc::new(Job::new(function, calls, Setting::of(self)));
        self.start_native_task(move |session| {
            let mut crew = Crew { session, job, threads: Vec::new() };
            let worked = (0..count).try_for_each(|_| crew.hire()).and_then(|()| crew.wait());
            worked.inspect_err(|_| crew.cancel())?;
            conclude(session, crew.results()?)
        })
    }
}

impl Crew<'_> {
    fn hire(&mut self) -> Result<(), Raised> {
        let refusal =
            |reason| self.session.raise(ErrorKind::Memory, format!("cannot start a worker: {reason}"));
        let member = self.session.family().enrol().map_err(refusal)?;
        let job = self.job.clone();
        let builder = std::thread::Builder::new().name("nyash-worker".into());
        let thread = builder.spawn(move || job.work(member)).map_err(|error| refusal(error.to_string()))?;
        self.threads.push(thread);
        Ok(())
    }

    fn wait(&self) -> Result<(), Raised> {
        let has_ended = || Ok(self.job.has_ended(self.threads.len(), self.session.waker()).then_some(()));
        self.session.wait_for_kin(FOR_A_WORKER, has_ended)?;
        self.session.relay_output();
        if self.job.has_reported() {
            self.session.reported.set(true);
        }
        Ok(())
    }

    /// Lets the workers clean up, while the reason for that waits. Their own failure takes the place of a cancellation, as a task's does.
    fn cancel(&self) {
        if self.session.halt().is_none() {
            self.job.stop(Stop::Leave);
            let reason = self.session.pending.take();
            if self.wait().is_ok() {
                match self.job.has_failed() && reason.as_ref().is_some_and(Pending::is_cancellation) {
                    true => drop(self.results()),
                    false => drop(self.session.pending.replace(reason)),
                }
            }
        }
    }

    fn results(&self) -> Result<Vec<Value>, Raised> {
        let session = self.session;
        // SAFETY: by the contract of `start_workers`, and a task runs only during a wait.
        let first =
            |parcel: Parcel| unsafe { parcel.unpack(session) }.map(|mut values| values.swap_remove(0));
        match self.job.take_results() {
            Ok(results) => results.into_iter().map(first).collect(),
            Err(Report::Thrown(error)) => {
                let error = first(error)?;
                // The error comes first, and the `exit` of a worker that it has stopped at the next safepoint.
                if let Some(status) = self.job.exit() {
                    session.deferred_exit.set(Some(status));
                    session.request_attention();
                }
                Err(session.throw(error))
            }
            Err(Report::Exit(status)) => Err(session.exit(status.into())),
            Err(Report::Halted(halt)) => Err(session.stop(halt)),
        }
    }
}

impl Drop for Crew<'_> {
    /// No thread outlives the task that stands for it.
    fn drop(&mut self) {
        self.job.stop(Stop::Halt(self.session.halt().unwrap_or(Halt::Interrupted)));
        // A worker may be waiting for room to print.
        while !self.job.has_ended(self.threads.len(), std::task::Waker::noop().clone()) {
            self.session.relay_output();
            std::thread::sleep(Duration::from_millis(1));
        }
        self.threads.drain(..).for_each(|thread| _ = thread.join());
        self.session.relay_output();
    }
}

/// Nothing that panics under one of these locks leaves its data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
