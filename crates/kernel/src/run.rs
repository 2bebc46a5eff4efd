//! The owner of a session, and the steps of a run.

use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use nyash_model::Static;
use nyash_model::hir::Constant;

use crate::dispatch::slots_of;
use crate::ending::exit_status;
use crate::{
    CapturedHost, Engine, ErrorKind, Failure, Host, Limits, NyashRuntime, Outcome, Printer, Raised, Session,
    Value,
};

/// Finalisers of cycles may make more cycles. After this many collections, what is left is left.
const FINAL_COLLECTIONS: usize = 64;

/// One run's state, for any engine. Dropping it finishes the run.
pub struct ExecutionSession {
    session: NonNull<Session>,
    leaves_heap: Cell<bool>,
}

impl ExecutionSession {
    /// A session without limits whose output nobody reads. Give it an engine before it runs.
    pub fn new(runtime: Arc<NyashRuntime>) -> Self {
        Self::with_host(runtime, Rc::new(CapturedHost::default()), Limits::default())
    }

    pub fn with_host(runtime: Arc<NyashRuntime>, host: Rc<dyn Host>, limits: Limits) -> Self {
        let session = NonNull::from(Box::leak(Box::new(Session::new(runtime, host, limits))));
        let this = Self { session, leaves_heap: Cell::new(false) };
        this.prepare_characters();
        this
    }

    /// # Safety
    /// The engine was made for this session and its runtime, whose program the model has compiled without errors. Code
    /// runs only inside [`Session::enter`], and [`Self::finish`] is not called while it does. If the engine takes the
    /// world for closed, the program is started once, and whoever calls into it by name, sets its globals or makes its
    /// boxes first announces that, to an engine that follows crossings.
    pub unsafe fn set_engine(&mut self, engine: Rc<dyn Engine>) {
        self.restart_links();
        self.crossings.restart(engine.follows_crossings());
        self.kin.forget_crossings();
        // SAFETY: `&mut self` shows that no code is running, and only this field is written.
        unsafe { (*self.session.as_ptr()).engine = Some(engine) }
    }

    /// Lets the program start workers.
    ///
    /// # Safety
    /// It makes engines as [`Self::set_engine`] requires, for sessions of this one's runtime. They follow crossings, or take the
    /// world for open, just if this one's does, and their loops can be interrupted.
    pub unsafe fn allow_workers(&self, engines: Arc<crate::EngineMaker>) {
        self.kin.engines.replace(Some(engines));
    }

    /// Before it has an engine.
    pub(crate) fn limit_stack(&mut self, bytes: usize) {
        // SAFETY: as in `set_engine`.
        unsafe { (*self.session.as_ptr()).stack_allowance = self.stack_allowance.min(bytes) }
    }

    /// Goes on with a runtime [`NyashRuntime::extended`] from this one's, and a fresh engine for it.
    /// A run that was halted may run again.
    ///
    /// # Safety
    /// The runtime is such a one, and the engine is as [`Self::set_engine`] requires.
    pub unsafe fn extend(
        &mut self,
        runtime: Arc<NyashRuntime>,
        make_engine: impl FnOnce(&Session) -> Rc<dyn Engine>,
    ) {
        _ = self.enter(|| Ok(self.cancel_tasks()));
        self.methods.take();
        self.protocol_methods.take();
        self.recent_stream.take();
        for recent in &self.recent_methods {
            recent.set(None);
        }
        self.halted.take();
        self.forget_ending();
        self.tolerate_footprint();
        // SAFETY: as in `set_engine`.
        unsafe {
            (*self.session.as_ptr()).engine = None;
            (*self.session.as_ptr()).globals.resize_with(runtime.program().globals.len(), Cell::default);
            (*self.session.as_ptr()).runtime = runtime;
        }
        // SAFETY: by the contract.
        unsafe { self.set_engine(make_engine(self)) };
    }

    /// Drops an interrupt or a signal that came too late for the code that it was meant for.
    pub fn forget_interrupts(&self) {
        self.interrupter.get().map(|interrupter| interrupter.take());
    }

    /// The process ends with this session, so if no box has anything to finalise, the heap is left to the system.
    pub fn end_with_process(&self) {
        // A memory checker would take that for a leak.
        self.leaves_heap.set(!self.runtime().declares_finalisers() && !cfg!(feature = "system-cells"));
    }

    /// Steps 1 to 3 of a run. Globals stay, so a host may go on to call functions.
    pub fn start(&self, args: &[String]) -> Outcome {
        self.enter(|| {
            self.arguments.replace(args.to_vec());
            let result = self.call_function(self.program().start, &[self.arguments()?])?;
            self.deliver_exit()?;
            Ok(result)
        })
    }

    /// The whole run. It reports an uncaught error on stderr, and gives the exit status.
    pub fn run(&self, args: &[String]) -> i32 {
        let whole = self.enter(|| {
            self.join_tasks_at_end();
            // The start function waits for the tasks that its program can start. These are any of the host's.
            let result = self.start(args).and_then(|result| self.join_tasks().map(|()| result));
            self.begin_to_end();
            // The report of a deadlock says where they were cancelled.
            self.cancel_tasks();
            let status = result.and_then(|result| self.status_of(&result)).unwrap_or_else(|_| self.settle());
            let was_halted = self.halt().is_some();
            self.finish();
            if let Some(halt) = self.halt().filter(|_| !was_halted || !self.reported.get()) {
                self.report(&Failure::Halted(halt, Vec::new()));
            }
            Ok(self.take_late_exit().unwrap_or(status))
        });
        self.final_status(whole.unwrap_or_else(|_| self.settle()))
    }

    /// Raises an error if the program's result is one, for a caller that has no other use for that result.
    pub fn check_result(&self, result: &Value) -> Result<(), Raised> {
        let Some(error) = result.returned_error() else { return Ok(()) };
        let mut message = Printer::new(self);
        message.text("the program returned an error: ")?;
        message.value(&error)?;
        Err(self.raise(ErrorKind::Value, &message.out))
    }

    /// The status that a program's result stands for.
    fn status_of(&self, result: &Value) -> Result<i32, Raised> {
        self.check_result(result)?;
        Ok(exit_status(result.as_integer().unwrap_or((result.as_bool() == Some(true)).into())))
    }

    /// Reports what is under way, and gives the status that it leads to.
    fn settle(&self) -> i32 {
        match self.take_failure() {
            Failure::Exit(status) => status,
            failure => {
                self.report(&failure);
                1
            }
        }
    }

    /// The status of an `exit` that an implicit finaliser called too late to end anything.
    pub fn take_late_exit(&self) -> Option<i32> {
        self.deferred_exit.take()
    }

    /// Whether an error has been written to stderr, such as one from an implicit finaliser.
    pub fn has_reported(&self) -> bool {
        self.reported.get()
    }

    /// Step 4 of a run: releases all that the session holds, and flushes the output. No code runs afterwards.
    pub fn finish(&self) {
        _ = self.enter(|| {
            self.begin_to_end();
            self.pending.take();
            self.cancel_tasks();
            self.handles.clear();
            // Finalisers may store into what has been released, so this goes on until nothing is held.
            let leaves_heap = self.leaves_heap.get()
                && !self.has_made_clean_up.get()
                && self.garbage_watcher.get().is_none();
            for _ in 0..if leaves_heap { 0 } else { FINAL_COLLECTIONS } {
                self.release_statics();
                let has_started_tasks = self.cancel_tasks();
                if self.collect_cycles() == 0 && !has_started_tasks && !self.statics_hold_cells() {
                    break;
                }
            }
            self.cancel_tasks();
            self.drop_reactor();
            self.locals.take().into_iter().rev().for_each(drop);
            self.send_held_or_report();
            self.reporting_errors(|| self.flush());
            self.is_finished.set(true);
            // SAFETY: no code is running, and none is of this world.
            unsafe { self.set_world(u64::MAX) };
            self.constants.take();
            self.characters.take();
            // A limit that was passed after the last safepoint counts too.
            self.notice_interrupts();
            Ok(())
        });
    }

    fn statics_hold_cells(&self) -> bool {
        self.program().statics.iter().any(|&held| match held {
            Static::Global(id) => self.global(id).tag().is_counted(),
            Static::Fields(id) => {
                let this = self.constant(Constant::StaticBox(id));
                (0..slots_of(&this).len()).any(|slot| slots_of(&this).get(slot).tag().is_counted())
            }
        })
    }

    fn release_statics(&self) {
        for &held in self.program().statics.iter().rev() {
            match held {
                Static::Global(id) => self.set_global(id, Value::NULL),
                Static::Fields(id) => self.release_fields(&self.constant(Constant::StaticBox(id))),
            }
        }
    }
}

impl std::ops::Deref for ExecutionSession {
    type Target = Session;

    #[inline]
    fn deref(&self) -> &Session {
        // SAFETY: the session lives until `drop`.
        unsafe { self.session.as_ref() }
    }
}

impl Drop for ExecutionSession {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.live_cells() > 0 {
            self.finish();
        }
        self.runtime.stacks.take_back();
        self.interrupter.get().inspect(|interrupter| interrupter.detach());
        if self.live_cells() == 0 {
            // SAFETY: it came from a `Box`, and no cell is left to find it.
            let session = &mut *unsafe { Box::from_raw(self.session.as_ptr()) };
            session.tasks.give_stack_back(&session.runtime);
        } else {
            // A value that someone still holds will release itself into this session, so it must stay.
            self.halted.replace(Some(crate::Halt::Interrupted));
        }
    }
}
