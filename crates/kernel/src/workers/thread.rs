//! A worker's run, and all that it shares with the task that waits for it.

use std::iter::Enumerate;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use nyash_model::FunctionId;

use super::family::{Family, Member};
use super::relay::{Relay, Surroundings};
use super::{EngineMaker, Parcel, lock};
use crate::{
    Action, ExecutionSession, Failure, Halt, Interrupter, JitSettings, Limits, NyashRuntime, Raised, Session,
};

/// The status with which a worker leaves that has been told to.
const TERMINATED: i32 = 128 + nyash_os::SIGTERM;

/// What a worker inherits.
pub(super) struct Setting {
    runtime: Arc<NyashRuntime>,
    engines: Arc<EngineMaker>,
    limits: Limits,
    jit: JitSettings,
    arguments: Vec<String>,
    surroundings: Arc<Surroundings>,
}

pub(super) struct Job {
    function: FunctionId,
    setting: Setting,
    /// Those that no worker has taken yet.
    calls: Mutex<Enumerate<std::vec::IntoIter<Parcel>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    interrupters: Vec<Interrupter>,
    stop: Option<Stop>,
    ended: usize,
    waker: Option<Waker>,
    /// Each with the position of its call.
    results: Vec<(usize, Parcel)>,
    /// The first.
    failure: Option<Report>,
    /// The first `exit`, which may have come after that.
    exit: Option<i32>,
    has_reported: bool,
}

#[derive(Clone)]
pub(super) enum Stop {
    /// In good order, with handlers and finalisers.
    Leave,
    Halt(Halt),
}

/// How a worker has failed.
pub(super) enum Report {
    Thrown(Parcel),
    Exit(i32),
    Halted(Halt),
}

impl Setting {
    pub fn of(parent: &Session) -> Self {
        Self {
            runtime: parent.runtime.clone(),
            engines: parent.kin.engines.borrow().clone().expect("the session can start workers"),
            limits: Limits { interruptible: true, ..parent.limits },
            jit: parent.jit_settings(),
            arguments: parent.arguments.borrow().clone(),
            surroundings: Arc::new(Surroundings::of(parent.host())),
        }
    }
}

impl Stop {
    fn send(&self, interrupter: &Interrupter) {
        match self {
            Self::Leave => interrupter.terminate(),
            Self::Halt(halt) => interrupter.interrupt(halt.clone()),
        }
    }
}

impl State {
    fn stop(&mut self, stop: Stop) {
        self.interrupters.iter().for_each(|interrupter| stop.send(interrupter));
        if !matches!(self.stop, Some(Stop::Halt(_))) {
            self.stop = Some(stop);
        }
    }
}

impl Job {
    pub fn new(function: FunctionId, calls: Vec<Parcel>, setting: Setting) -> Self {
        Self { function, setting, calls: Mutex::new(calls.into_iter().enumerate()), state: Mutex::default() }
    }

    pub fn stop(&self, stop: Stop) {
        lock(&self.state).stop(stop);
    }

    /// Whether so many workers have. If not, the waker is woken when the next does.
    pub fn has_ended(&self, workers: usize, waker: Waker) -> bool {
        let mut state = lock(&self.state);
        state.waker = Some(waker);
        state.ended == workers
    }

    /// Whether a worker has written an error to stderr.
    pub fn has_reported(&self) -> bool {
        lock(&self.state).has_reported
    }

    pub fn has_failed(&self) -> bool {
        lock(&self.state).failure.is_some()
    }

    pub fn exit(&self) -> Option<i32> {
        lock(&self.state).exit
    }

    pub fn take_results(&self) -> Result<Vec<Parcel>, Report> {
        let mut state = lock(&self.state);
        let mut results = std::mem::take(&mut state.results);
        results.sort_by_key(|result| result.0);
        state.failure.take().map_or_else(|| Ok(results.into_iter().map(|result| result.1).collect()), Err)
    }

    /// All that a worker's thread does.
    pub fn work(&self, member: Member) {
        let family = member.family();
        if catch_unwind(AssertUnwindSafe(|| self.run_session(family))).is_err() {
            self.fail(family, Report::Halted(Halt::Internal("a worker panicked".into())));
        }
        // The channels among these may be the last that another session waits for.
        lock(&self.calls).by_ref().for_each(drop);
        let mut state = lock(&self.state);
        state.ended += 1;
        state.waker.take().into_iter().for_each(Waker::wake);
        // Until its parent has been woken it counts as running, or that might look like a deadlock.
        drop(member);
    }

    fn fail(&self, family: &Family, report: Report) {
        let mut state = lock(&self.state);
        match (&state.stop, &report) {
            // That is only how it was stopped.
            (Some(Stop::Halt(_)), _) | (Some(Stop::Leave), Report::Exit(TERMINATED)) => return,
            (_, Report::Halted(halt)) => family.halt(halt.clone()),
            (_, &Report::Exit(status)) => _ = state.exit.get_or_insert(status),
            _ => {}
        }
        state.failure.get_or_insert(report);
        state.stop(Stop::Leave);
    }

    fn run_session(&self, family: &Arc<Family>) {
        let Setting { runtime, engines, limits, jit, arguments, surroundings } = &self.setting;
        let host = Rc::new(Relay::new(family.clone(), surroundings.clone()));
        let mut session = ExecutionSession::with_host(runtime.clone(), host.clone(), *limits);
        session.limit_stack(family.stack_of_worker());
        session.kin.is_worker.set(true);
        session.kin.engines.replace(Some(engines.clone()));
        session.kin.family.get_or_init(|| family.clone());
        session.declare_footprint(0);
        session.set_jit_settings(*jit);
        session.arguments.replace(arguments.clone());
        match engines(&session) {
            // SAFETY: by the contract of `allow_workers`, and the invariant of this module's parent.
            Ok(engine) => unsafe { session.set_engine(engine) },
            Err(reason) => return self.fail(family, Report::Halted(Halt::Internal(reason))),
        }
        {
            let (mut state, interrupter) = (lock(&self.state), session.interrupter());
            state.stop.iter().for_each(|stop| stop.send(&interrupter));
            state.interrupters.push(interrupter);
        }
        let mut results = Vec::new();
        let entered = session.enter(|| {
            let outcome = session.initialise().and_then(|()| self.make_calls(&session, &mut results));
            if outcome.and_then(|()| session.join_tasks()).is_err() {
                session.begin_to_end();
                self.fail(family, session.take_report());
            }
            Ok(())
        });
        if entered.is_err() {
            self.fail(family, session.take_report());
        }
        session.finish();
        let late = session.halt().map(Report::Halted).or(session.take_late_exit().map(Report::Exit));
        late.into_iter().for_each(|report| self.fail(family, report));
        host.end_lines();
        let mut state = lock(&self.state);
        state.results.append(&mut results);
        state.has_reported |= session.has_reported();
    }

    fn make_calls(&self, session: &Session, results: &mut Vec<(usize, Parcel)>) -> Result<(), Raised> {
        loop {
            let next = lock(&self.calls).next();
            let Some((position, call)) = next else { return Ok(()) };
            // SAFETY: by the contract of `start_workers`, and none of the program's code is running.
            let args = unsafe { call.unpack(session) }?;
            let result = session.call_function(self.function, &args)?;
            session.deliver_exit()?;
            results.push((position, session.pack(&[result], &|_| "result".into())?));
        }
    }
}

impl Session {
    /// In a worker, the start function returns after the initialisers.
    fn initialise(&self) -> Result<(), Raised> {
        let (program, args) = (self.program(), [self.arguments()?]);
        self.kin.is_initialising.set(true);
        for &earlier in &program.earlier_starts {
            self.announce(Action::Call(earlier), None, &args);
            // The prompt has shown that error, and has gone on without those globals.
            match self.call_function(earlier, &args) {
                Err(Raised) if self.error_fits(None) => drop(self.catch()),
                outcome => drop(outcome?),
            }
        }
        let outcome = self.call_function(program.start, &args);
        self.kin.is_initialising.set(false);
        outcome.map(drop)
    }

    /// An error that cannot be copied gives way to the TypeError that says so.
    fn take_report(&self) -> Report {
        while self.error_fits(None) {
            if let Ok(parcel) = self.pack(&[self.catch()], &|_| "error".into()) {
                return Report::Thrown(parcel);
            }
        }
        match self.take_failure() {
            Failure::Exit(status) => Report::Exit(status),
            Failure::Halted(halt, _) => Report::Halted(halt),
            Failure::Error { .. } => unreachable!("every error has been caught"),
        }
    }
}
