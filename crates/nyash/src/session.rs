//! One run of a program, as a host sees it.
//!
//! All that may run Nyash code goes through [`Session::enter`], which switches to the session's stack and starts its
//! clock. A [`Value`] borrows the session for each operation, so the last of those, and never one in the middle of a
//! call, is what finishes a session that its owner has dropped.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use nyash_kernel::{
    self as kernel, Callers, Due, ErrorKind, ExecutionSession, Host, Interrupter, JitSettings, JitStats,
    Limits, NyashRuntime, Observer, Pace,
};
use nyash_model::{GlobalId, Observation, Sought};

use crate::console::Console;
use crate::convert::Within;
use crate::error::{Attempt, OrError};
use crate::watchdog::Watchdog;
use crate::{
    Arguments, Backend, Error, FromNyash, IntoNyash, Method, Program, Result, Value, backend, crossing,
};

/// The settings of a session, from [`Program::session_builder`].
#[must_use]
pub struct SessionBuilder {
    program: Program,
    backend: Backend,
    jit: JitSettings,
    limits: Limits,
    timeout: Option<Duration>,
    args: Vec<String>,
    console: Console,
    observer: Option<Rc<dyn Observer>>,
    prepare: Option<Box<Preparation>>,
}

type Preparation = dyn Fn(&kernel::Session) + Send + Sync;

impl SessionBuilder {
    pub(crate) fn new(program: &Program) -> Self {
        Self {
            program: program.clone(),
            backend: program.0.backend,
            jit: program.0.jit,
            limits: Limits { sandbox: program.0.sandbox, ..Limits::default() },
            timeout: None,
            args: Vec::new(),
            observer: None,
            console: Console {
                defaults: program.0.variables.clone(),
                script_path: program.0.path.clone(),
                ..Console::default()
            },
            prepare: None,
        }
    }

    /// In place of the program's.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// In place of the program's.
    pub fn jit_settings(self, jit: JitSettings) -> Self {
        Self { jit, ..self }
    }

    /// What `main(args)` receives.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { args: args.into_iter().map(Into::into).collect(), ..self }
    }

    /// Halts the session when one call from the host takes longer than this. No limit by default.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self.interruptible() }
    }

    /// Halts the session when its heap passes this many bytes. No limit by default.
    pub fn max_memory(mut self, bytes: usize) -> Self {
        self.limits.max_memory = bytes;
        self
    }

    /// Makes every compiled loop look for an interrupt, at a small cost. [`Self::timeout`] implies it.
    pub fn interruptible(mut self) -> Self {
        self.limits.interruptible = true;
        self
    }

    /// The lines that the program reads from stdin. None by default.
    pub fn input(self, text: &str) -> Self {
        self.console.input.replace(nyash_boxes::lines(text).map(String::from).collect());
        self
    }

    /// Sets a variable in the session's environment, which has none of the process's.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.console.variables.push((name.into(), value.into()));
        self
    }

    /// Gives the program's input and output to a host of your own. By default, output is captured.
    pub fn host(mut self, host: Rc<dyn Host>) -> Self {
        self.console.custom = Some(host);
        self
    }

    /// For a program that is [observed](crate::Nyash::observed).
    #[doc(hidden)]
    pub fn observer(self, observer: Rc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    pub fn build(self) -> Result<Session> {
        self.assemble(Callers::Announced, Pace::Latency)
    }

    /// For the command's reports. It is given the session, and later each worker's, on its thread and before it runs.
    #[doc(hidden)]
    pub fn preparing(self, prepare: impl Fn(&kernel::Session) + Send + Sync + 'static) -> Self {
        Self { prepare: Some(Box::new(prepare)), ..self }
    }

    /// A session that can only run from start to end, in the least CPU time: it waits for the compiler.
    /// If the program has anything to clean up, it is [interruptible](Self::interruptible), so that a signal reaches it.
    pub fn build_whole_run(mut self) -> Result<WholeRun> {
        self.limits.interruptible |= self.program.runtime().has_clean_up();
        self.assemble(Callers::Nobody, Pace::Throughput).map(WholeRun)
    }

    fn assemble(mut self, callers: Callers, pace: Pace) -> Result<Session> {
        let callers = callers.max(self.program.0.callers);
        let (backend, program) = (self.backend, self.program.clone());
        if program.runtime().program().observes(Observation::Statements) {
            return self.assemble_observed(callers, pace);
        }
        let prepare = self.prepare.take();
        self.assemble_with(move |session| {
            prepare.iter().for_each(|prepare| prepare(session));
            match backend {
                #[cfg(feature = "llvm")]
                Backend::Llvm => program.llvm_engine(session, callers != Callers::Nobody),
                _ => backend::engine(backend, &program.0.code, session, callers, pace),
            }
        })
    }

    fn assemble_observed(mut self, callers: Callers, pace: Pace) -> Result<Session> {
        let (program, observer) = (self.program.clone(), self.observer.take());
        let for_workers = observer.as_ref().and_then(|observer| observer.for_workers());
        let session = self.assemble_with(move |session| {
            if let Some(make) = for_workers.as_ref().filter(|_| session.is_worker()) {
                session.set_observer(make());
            }
            backend::engine(Backend::Vm, &program.0.code, session, callers, pace)
        })?;
        observer.into_iter().for_each(|observer| session.kernel().set_observer(observer));
        Ok(session)
    }

    /// An executable that comes only this way has no compiler linked in.
    pub(crate) fn assemble_with(
        mut self,
        engine: impl Fn(&kernel::Session) -> Result<Rc<dyn kernel::Engine>> + Send + Sync + 'static,
    ) -> Result<Session> {
        // A worker can be cancelled in any loop, and shares its code with this session.
        self.limits.interruptible |= self.program.runtime().program().has_workers;
        let console = Rc::new(Console { capacity: self.limits.max_memory, ..self.console });
        let mut kernel =
            ExecutionSession::with_host(self.program.runtime().clone(), console.clone(), self.limits);
        kernel.set_jit_settings(self.jit);
        let own = engine(&kernel)?;
        // SAFETY: it was made for this session, and for whoever may call in. This crate announces its own crossings.
        // A worker's is made in the same way.
        unsafe {
            kernel.set_engine(own);
            kernel.allow_workers(Arc::new(move |worker| engine(worker).map_err(|error| error.to_string())));
        }
        let watchdog =
            self.timeout.map(|limit| self.program.0.timer.watch(limit, kernel.interrupter())).transpose()?;
        Ok(Session(Rc::new_cyclic(|state| {
            kernel.local(|| Link(state.clone()));
            State { kernel, console, watchdog, args: self.args, stage: Cell::new(Stage::Fresh) }
        })))
    }
}

/// A heap, globals and output of its own, on one thread. Dropping it releases all that it holds and runs the finalisers.
pub struct Session(pub(crate) Rc<State>);

pub(crate) struct State {
    kernel: ExecutionSession,
    console: Rc<Console>,
    watchdog: Option<Watchdog>,
    args: Vec<String>,
    stage: Cell<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Fresh,
    Started,
    Finished,
}

/// The way from the kernel's session, which is all that a host function is given, back to its owner.
#[derive(Default)]
pub(crate) struct Link(Weak<State>);

impl Link {
    pub fn of(session: &kernel::Session) -> Option<Session> {
        session.local(Link::default).0.upgrade().map(Session)
    }
}

impl Session {
    /// Runs the initialisers, the top-level statements and the entry point, and gives their result. Globals stay.
    /// If that is an `Err` or an ErrorBox, and `R` is a type such as `()` that would discard it, it is an error.
    pub fn run<R: FromNyash>(&self) -> Result<R> {
        if self.0.stage.get() != Stage::Fresh {
            return Err(Error::AlreadyRun);
        }
        self.0.stage.set(Stage::Started);
        let start = || {
            let result = crossing::start(&self.0.kernel, &self.0.args)?;
            if size_of::<R>() == 0 {
                self.0.kernel.check_result(&result)?;
            }
            Ok(result)
        };
        self.enter(|session| call(session, (), |_| start()))
    }

    /// Calls a top-level function. Like all that follows, it first runs the program if [`Self::run`] has not.
    #[inline]
    pub fn call<R: FromNyash>(&self, name: &str, args: impl Arguments) -> Result<R> {
        self.after_start(|session| call(session, args, |args| crossing::call_named(session, name, args)))
    }

    /// The top-level function that takes `arity` arguments, as a value that [`Value::call`] calls without a look-up.
    pub fn function(&self, name: &str, arity: usize) -> Result<Value> {
        self.after_start(|session| call(session, (), |_| crossing::function(session, name, arity)))
    }

    /// Looks up a method's name once, to call it on many values.
    pub fn method(&self, name: &str) -> Method {
        Method::new(self, name)
    }

    /// `new NAME(args)`, for a declared or a library box. For a static box, it gives the one instance.
    pub fn new_box(&self, name: &str, args: impl Arguments) -> Result<Value> {
        self.after_start(|session| call(session, args, |args| crossing::new_box_named(session, name, args)))
    }

    /// Reads a variable that the program declares as `global`.
    pub fn global<T: FromNyash>(&self, name: &str) -> Result<T> {
        self.after_start(|session| {
            Ok(T::from_nyash(&crossing::global(session, find_global(session, name)?), Within(session))?)
        })
    }

    pub fn set_global(&self, name: &str, value: impl IntoNyash) -> Result<()> {
        self.after_start(|session| {
            crossing::set_global(session, find_global(session, name)?, value.into_nyash(Within(session))?);
            Ok(())
        })
    }

    /// Makes a value once, to pass it many times or to see what the program does to it.
    pub fn value(&self, value: impl IntoNyash) -> Result<Value> {
        self.enter(|session| Ok(Value::hold(session, value.into_nyash(Within(session))?)?))
    }

    /// Gives a turn to each task that is ready, and says when the next is due. It never waits.
    pub fn poll(&self) -> Result<Due> {
        self.after_start(|session| {
            // The finaliser of a task's value may have called `exit`, or passed a limit.
            let polled = session.poll_tasks().and_then(|due| session.safepoint().map(|()| due));
            polled.and_then(|due| session.flush().map(|()| due)).or_boxed_error(session)
        })
    }

    /// For a host that sleeps between polls: this is woken when a future is completed, on the thread that does so.
    pub fn set_waker(&self, waker: Waker) {
        self.0.kernel.set_poll_waker(Some(waker));
    }

    /// Collects cycles now, and gives the number of boxes freed.
    pub fn collect_cycles(&self) -> Result<usize> {
        self.enter(|session| Ok(crossing::collect_cycles(session)))
    }

    /// What the program has written to stdout since this was last called.
    pub fn take_output(&self) -> String {
        String::from_utf8_lossy(&self.0.console.output.take()).into_owned()
    }

    /// The same for stderr, where the errors of implicit finalisers also go.
    pub fn take_errors(&self) -> String {
        String::from_utf8_lossy(&self.0.console.errors.take()).into_owned()
    }

    /// Halts the session from any thread. See [`SessionBuilder::interruptible`].
    pub fn interrupter(&self) -> Interrupter {
        self.0.kernel.interrupter()
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        self.0.kernel.runtime()
    }

    pub fn jit_stats(&self) -> JitStats {
        self.0.kernel.jit_stats()
    }

    /// The heap cells that are alive. After [`Self::end`], any is a leak.
    pub fn live_cells(&self) -> usize {
        self.0.kernel.live_cells()
    }

    /// Ends the session as dropping it does, and gives what was captured and not taken, finalisers' output included.
    pub fn finish(self) -> Captured {
        self.finish_if_last();
        Captured { output: self.take_output(), errors: self.take_errors() }
    }

    /// Ends the session, and gives whether it did so within its limits, and no implicit finaliser has raised an error
    /// or called `exit`. The reason has been written to the session's stderr.
    pub fn finish_cleanly(mut self) -> bool {
        let was_halted = self.0.kernel.halt().is_some();
        let ended = self.end();
        let kernel = &self.0.kernel;
        match &ended {
            Err(Error::Halted(halt)) => kernel.report(&kernel::Failure::Halted(halt.clone(), Vec::new())),
            // There is nowhere left to say that stderr failed.
            Err(exit @ Error::Exit(_)) => {
                _ = kernel.host().write(kernel::Stream::Error, exit.report(false).as_bytes())
            }
            _ => {}
        }
        !was_halted && ended.is_ok()
    }

    /// Ends the session, whose output can still be taken. It fails if that passes a limit, or if an implicit finaliser,
    /// now or earlier, has raised an error or called `exit`.
    pub fn end(&mut self) -> Result<()> {
        // SAFETY: a call that is under way has a `Session` of its own, and then this one ends nothing.
        unsafe { self.end_shared() }
    }

    /// [`Self::end`], for a binding whose finalisers use the same `Session`.
    ///
    /// # Safety
    /// No call through this `Session` is under way.
    #[doc(hidden)]
    pub unsafe fn end_shared(&self) -> Result<()> {
        let kernel = &self.0.kernel;
        let was_halted = kernel.halt().is_some();
        self.finish_if_last();
        if let Some(halt) = kernel.halt().filter(|_| !was_halted) {
            return Err(Error::Halted(halt));
        }
        if let Some(status) = kernel.take_late_exit() {
            return Err(Error::Exit(status));
        }
        if kernel.has_reported() {
            let errors = String::from_utf8_lossy(&self.0.console.errors.borrow()).into_owned();
            return Err(Error::of_kind(ErrorKind::Value, format!("a finaliser failed\n{errors}").trim_end()));
        }
        Ok(())
    }

    /// The kernel's view of a session whose program has run, and may be halted, for bindings that are built on this crate.
    ///
    /// # Safety
    /// `work` brings in no value of another session, and leaves to [`crossing`] all that is done there.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn with_kernel<R>(&self, work: impl FnOnce(&kernel::Session) -> Result<R>) -> Result<R> {
        self.0.console.expect_idle()?;
        self.start_if_fresh()?;
        self.enter_even_if_halted(|session| Ok(work(session)?))
    }

    /// State that a binding keeps with the session. See [`kernel::Session::local`].
    #[doc(hidden)]
    pub fn local<T: Default + 'static>(&self) -> Rc<T> {
        self.0.kernel.local(T::default)
    }

    #[inline(always)]
    fn start_if_fresh(&self) -> Result<()> {
        if self.0.stage.get() == Stage::Fresh {
            std::hint::cold_path();
            self.run::<()>()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn after_start<R>(&self, work: impl FnOnce(&kernel::Session) -> Attempt<R>) -> Result<R> {
        self.start_if_fresh()?;
        self.enter(work)
    }

    #[inline]
    pub(crate) fn kernel(&self) -> &kernel::Session {
        &self.0.kernel
    }

    #[inline(always)]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&kernel::Session) -> Attempt<R>) -> Result<R> {
        self.0.console.expect_idle()?;
        self.enter_even_if_halted(
            #[cfg_attr(not(target_family = "wasm"), inline(always))]
            |session| {
                session.poll().or_boxed_error(session)?;
                work(session)
            },
        )
    }

    #[inline(always)]
    pub(crate) fn enter_even_if_halted<R>(
        &self,
        work: impl FnOnce(&kernel::Session) -> Attempt<R>,
    ) -> Result<R> {
        if self.0.stage.get() == Stage::Finished {
            return Err(Error::SessionEnded);
        }
        let _clock = self.0.watchdog.as_ref().and_then(Watchdog::run);
        let session = self.kernel();
        let entered = session.enter(
            #[cfg_attr(not(target_family = "wasm"), inline(always))]
            || Ok(work(session)),
        );
        entered.or_boxed_error(session).flatten().map_err(|error| *error)
    }

    #[inline]
    fn finish_if_last(&self) {
        if Rc::strong_count(&self.0) == 1 {
            self.0.finish();
        }
    }
}

impl State {
    fn finish(&self) {
        if self.stage.get() != Stage::Finished {
            let _clock = self.watchdog.as_ref().and_then(Watchdog::run);
            self.kernel.finish();
            self.stage.set(Stage::Finished);
        }
    }
}

impl Drop for Session {
    #[inline]
    fn drop(&mut self) {
        self.finish_if_last();
    }
}

/// What a program wrote to stdout and to stderr.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Captured {
    pub output: String,
    pub errors: String,
}

/// A session that runs as the command does. See [`SessionBuilder::build_whole_run`].
pub struct WholeRun(pub(crate) Session);

impl WholeRun {
    /// Runs the program to its end, finalisers included. It writes an uncaught error to the session's stderr, and
    /// gives the exit status.
    pub fn run(&self) -> Result<i32> {
        let state = &self.0.0;
        if state.stage.get() != Stage::Fresh {
            return Err(Error::AlreadyRun);
        }
        state.stage.set(Stage::Started);
        let _clock = state.watchdog.as_ref().and_then(Watchdog::run);
        let status = state.kernel.run(&state.args);
        state.stage.set(Stage::Finished);
        Ok(status)
    }

    /// Says that the process will end as soon as the run has. If no box has a finaliser, the run then does not free what is left
    /// at its end, nor drop any of the host's values in that.
    pub fn end_with_process(&self) {
        self.0.0.kernel.end_with_process();
    }

    pub fn interrupter(&self) -> Interrupter {
        self.0.interrupter()
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        self.0.runtime()
    }

    /// The settings as they are now; the program may have changed them.
    pub fn jit_settings(&self) -> JitSettings {
        self.0.kernel().jit_settings()
    }

    pub fn jit_stats(&self) -> JitStats {
        self.0.jit_stats()
    }

    /// The heap cells that are alive. After the run, any is a leak.
    pub fn live_cells(&self) -> usize {
        self.0.live_cells()
    }

    pub fn finish(self) -> Captured {
        self.0.finish()
    }
}

/// Converts the arguments, makes the call, and converts its result.
#[inline(always)]
pub(crate) fn call<R: FromNyash>(
    session: &kernel::Session,
    args: impl Arguments,
    call: impl FnOnce(&[kernel::Value]) -> kernel::Outcome,
) -> Attempt<R> {
    let result = args.pass(Within(session), |args| call(args).or_boxed_error(session))??;
    // A limit may have been passed where no error can be raised, as in an implicit finaliser.
    session.poll().or_boxed_error(session)?;
    Ok(R::from_nyash(&result, Within(session))?)
}

fn find_global(session: &kernel::Session, name: &str) -> Result<GlobalId> {
    let program = session.program();
    program.global_id(name).ok_or_else(|| {
        let hint = program.hint_for_host(name, Sought::Anything).map(|hint| format!("; {hint}"));
        Error::of_kind(ErrorKind::Name, format_args!("no global `{name}`{}", hint.unwrap_or_default()))
    })
}
