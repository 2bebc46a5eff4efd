//! Ends a run on Ctrl-C, SIGTERM or SIGHUP, or at its time limit.
//!
//! The handler passes the request to the session, which ends in good order: as by `exit` for a signal, and with a halt at the limit.
//! The process then dies of the signal, which is how a shell knows to stop its own loop too.
//!
//! Until the session has noticed, a timer ticks, which breaks any system call that it waits in. The handler itself flushes
//! the output and files, and ends the process at a second signal, after [`DEADLINE`], or after [`GRACE`] if the session has not
//! noticed and has no clean-up to lose. Only such a session has compiled loops that never poll.
//!
//! At a terminal's prompt, Ctrl-C never ends the process, and a second one halts the entry. Under the debugger, it first pauses.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nyash::{Halt, Interrupter};
use nyash_os::signals::{self as system, Caught, die_of, set_timer};
use nyash_os::{SIGINT, SIGTERM, Signal};

use crate::stdio;

const TICK: Duration = Duration::from_millis(25);
const GRACE: Duration = Duration::from_millis(250);
const DEADLINE: Duration = Duration::from_secs(5);
/// Within this time, one request may arrive twice. See [`is_echo`].
const ECHO: Duration = Duration::from_millis(100);

/// It is locked only with all signals blocked, so a handler never waits for its own thread.
static STATE: Mutex<State> = Mutex::new(State {
    guards: 0,
    is_at_terminal_prompt: false,
    pause: None,
    signal: None,
    is_signal_unsent: false,
    run: None,
});
/// Whether there is work left for [`before_forced_end`], and whether its moment has come.
static HAS_LAST_WORK: AtomicBool = AtomicBool::new(false);
static IS_LAST_WORK_DUE: AtomicBool = AtomicBool::new(false);

struct State {
    guards: usize,
    is_at_terminal_prompt: bool,
    /// What Ctrl-C sets under the debugger.
    pause: Option<Arc<AtomicBool>>,
    signal: Option<Signal>,
    is_signal_unsent: bool,
    run: Option<Run>,
}

struct Run {
    interrupter: Interrupter,
    at_stake: AtStake,
    limit: Option<Instant>,
    has_timed_out: bool,
    unsent_halt: Option<Halt>,
}

/// What is lost if the process ends before the session has noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtStake {
    Nothing,
    /// Handlers and finalisers, which run on a signal and not at a limit.
    CleanUp,
    /// A prompt's variables, which outlive a limit.
    Variables,
}

/// While this lives, a signal does not end the process at once. The last one to be dropped dies of it.
#[must_use]
pub struct Guard(Caught);

/// For work that has something to put away, such as a temporary file.
pub fn put_off() -> Guard {
    with_state(|state| {
        state.guards += 1;
        Guard(system::catch(handle))
    })
}

impl Drop for Guard {
    fn drop(&mut self) {
        let fatal = with_state(|state| {
            state.guards -= 1;
            let fatal = state.fatal_signal().filter(|_| state.guards == 0);
            if fatal.is_none() {
                self.0.undo();
            }
            fatal
        });
        if let Some(signal) = fatal {
            system::exit_by(signal.number)
        }
    }
}

/// Signals and the time limit reach the session while this lives. There is one at a time.
#[must_use]
pub struct Watch {
    _guard: Guard,
}

pub fn watch(interrupter: Interrupter, timeout: Option<Duration>, at_stake: AtStake) -> Watch {
    let guard = put_off();
    with_state(|state| {
        let limit = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        state.run = Some(Run { interrupter, at_stake, limit, has_timed_out: false, unsent_halt: None });
        state.act();
    });
    Watch { _guard: guard }
}

impl Drop for Watch {
    fn drop(&mut self) {
        with_state(|state| {
            state.run = None;
            state.signal = state.fatal_signal();
            state.act();
        });
    }
}

/// Has `work` done if a session does not notice a signal or its limit, before the handler ends the process. A handler can do
/// little, so that is on a thread of its own, while the session goes on.
pub fn before_forced_end(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let wait = || {
        while !IS_LAST_WORK_DUE.load(SeqCst) {
            std::thread::sleep(2 * TICK);
        }
        work();
        HAS_LAST_WORK.store(false, SeqCst);
    };
    // It starts with all signals blocked, so they still break the system calls of the session's thread.
    with_state(|_| std::thread::Builder::new().spawn(wait))?;
    HAS_LAST_WORK.store(true, SeqCst);
    Ok(())
}

/// From now on, Ctrl-C ends only the code that is being watched, if there is any. Another signal wakes the line editor.
pub fn enter_terminal_prompt() {
    with_state(|state| state.is_at_terminal_prompt = true);
}

/// As [`enter_terminal_prompt`], but Ctrl-C only sets that flag, unless it is set already.
pub fn enter_debugger(pause: Arc<AtomicBool>) {
    with_state(|state| (state.is_at_terminal_prompt, state.pause) = (true, Some(pause)));
}

/// Does what SIGTERM would, from any thread.
pub fn terminate() {
    handle(Some(Signal { number: SIGTERM, sender: std::process::id(), at: Instant::now() }));
}

/// Whether a signal has come that the process will die of.
pub fn is_dying() -> bool {
    stdio::is_stopping() && with_state(|state| state.fatal_signal().is_some())
}

fn with_state<R>(work: impl FnOnce(&mut State) -> R) -> R {
    system::held_back(|| work(&mut STATE.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Without a signal, the timer has ticked.
fn handle(signal: Option<Signal>) {
    with_state(|state| {
        match signal {
            // That one was for the line editor.
            Some(Signal { number: SIGINT, sender, .. })
                if state.is_at_terminal_prompt && sender == std::process::id() =>
            {
                return;
            }
            Some(Signal { number: SIGINT, .. })
                if state.pause.as_ref().is_some_and(|pause| !pause.swap(true, SeqCst)) =>
            {
                return;
            }
            Some(signal) => state.receive(signal),
            None => {}
        }
        state.act();
    });
}

/// A parent such as `sudo` passes on the signal that its whole group got, and `timeout`, which leads its group, signals
/// first its child and then the group.
fn is_echo(first: Signal, next: Signal) -> bool {
    next.at - first.at < ECHO && (next.sender != first.sender || next.sender == system::leader())
}

impl State {
    fn is_fatal(&self, signal: &Signal) -> bool {
        signal.number != SIGINT || !self.is_at_terminal_prompt
    }

    fn fatal_signal(&self) -> Option<Signal> {
        self.signal.filter(|signal| self.is_fatal(signal))
    }

    fn receive(&mut self, new: Signal) {
        if let Some(first) = self.fatal_signal() {
            if !is_echo(first, new) {
                self.try_last_flush();
                die_of(first.number)
            }
        } else if self.is_fatal(&new) || self.signal.is_none() && self.run.is_some() {
            self.signal = Some(new);
            self.is_signal_unsent = true;
        } else if let (Some(first), Some(run)) = (self.signal, &mut self.run)
            && !is_echo(first, new)
        {
            run.unsent_halt.get_or_insert(Halt::Interrupted);
        }
    }

    /// Does what is due, and sets the timer for what will be.
    fn act(&mut self) {
        let now = Instant::now();
        let limit = self.run.as_ref().and_then(|run| run.limit);
        let passed_limit = limit.filter(|&limit| limit <= now);
        let is_stopping = self.signal.is_some() || passed_limit.is_some();
        stdio::set_stopping(is_stopping);
        if !is_stopping {
            return set_timer(limit.map(|limit| limit - now));
        }
        let is_noticed = self.tell_session(passed_limit.is_some());
        let at_stake = self.run.as_ref().map_or(AtStake::CleanUp, |run| run.at_stake);
        let is_overdue = |since: Instant, is_worth_waiting: bool| {
            let waited = now - since;
            if waited >= DEADLINE {
                self.try_last_flush();
                return true;
            }
            let is_unheard = !is_noticed && waited >= GRACE;
            IS_LAST_WORK_DUE.fetch_or(is_unheard, SeqCst);
            // A write that is under way is waited for.
            is_unheard && !is_worth_waiting && self.try_last_flush() && !HAS_LAST_WORK.load(SeqCst)
        };
        let fatal = self.fatal_signal();
        if let Some(signal) = fatal
            && is_overdue(signal.at, at_stake != AtStake::Nothing)
        {
            die_of(signal.number)
        }
        if passed_limit.is_some_and(|limit| is_overdue(limit, at_stake == AtStake::Variables)) {
            stdio::print_error("error: the run passed its time limit\n");
            fatal.inspect(|signal| die_of(signal.number));
            system::exit_at_once(1)
        }
        // Once the session has noticed, ticks would only break the system calls of its clean-up.
        let moments = [
            (!is_noticed).then(|| now + TICK),
            fatal.map(|signal| signal.at + DEADLINE),
            passed_limit.map(|limit| limit + DEADLINE).or(limit),
        ];
        set_timer(moments.into_iter().flatten().min().map(|next| next - now));
    }

    /// Writes what the run holds back from a file and from stdout. It fails if the signal came in the middle of a write.
    fn try_last_flush(&self) -> bool {
        let sent = self.run.as_ref().map_or(Some(Ok(())), |run| run.interrupter.try_last_send());
        if let Some(Err(_)) = sent {
            stdio::print_error("error: cannot write the last bytes of a file\n");
        }
        stdio::try_last_flush() && sent.is_some()
    }

    /// Gives whether it has noticed all that it has been told.
    fn tell_session(&mut self, has_timed_out: bool) -> bool {
        let Some(run) = &mut self.run else {
            if self.is_at_terminal_prompt {
                system::wake_line_editor();
            }
            return false;
        };
        if has_timed_out && !run.has_timed_out {
            run.has_timed_out = true;
            run.unsent_halt = Some(Halt::Timeout);
        }
        // The session's lock may be taken, and then these wait for the next tick.
        run.unsent_halt.take_if(|halt| run.interrupter.try_interrupt(halt.clone()));
        if self.is_signal_unsent {
            self.is_signal_unsent =
                self.signal.is_some_and(|signal| !run.interrupter.try_signal(signal.number));
        }
        run.unsent_halt.is_none() && !self.is_signal_unsent && !run.interrupter.is_waiting()
    }
}
