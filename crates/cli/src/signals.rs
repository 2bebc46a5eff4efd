//! Ends a run on Ctrl-C, SIGTERM or SIGHUP, or at its time limit.
//!
//! It uses signals and no thread, since a second thread slows start-up and every allocation after it. The handler passes
//! the request to the session, which ends in good order: as by `exit` for a signal, and with a halt at the limit. The
//! process then dies of the signal, which is how a shell knows to stop its own loop too.
//!
//! Until the session has noticed, a timer ticks, which breaks any system call that it waits in. The handler itself flushes
//! the output and files, and ends the process at a second signal, after [`DEADLINE`], or after [`GRACE`] if the session has not
//! noticed and has no clean-up to lose. Only such a session has compiled loops that never poll.
//!
//! At a terminal's prompt, Ctrl-C never ends the process, and a second one halts the entry.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use libc::{SIG_DFL, SIG_IGN, SIGALRM, SIGHUP, SIGINT, SIGTERM, c_int, pid_t};
use nyash::{Halt, Interrupter};

use crate::stdio;

const TICK: Duration = Duration::from_millis(25);
const GRACE: Duration = Duration::from_millis(250);
const DEADLINE: Duration = Duration::from_secs(5);
/// Within this time, one request may arrive twice. See [`Received::is_echoed_by`].
const ECHO: Duration = Duration::from_millis(100);
const SIGNALS: [c_int; 4] = [SIGALRM, SIGINT, SIGTERM, SIGHUP];

/// It is locked only with all signals blocked, so a handler never waits for its own thread.
static STATE: Mutex<State> = Mutex::new(State {
    guards: 0,
    is_at_terminal_prompt: false,
    signal: None,
    is_signal_unsent: false,
    run: None,
});
/// Whether a signal has come, or the limit has passed.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
/// The signal to die of once the exit handlers have run, or 0.
static LAST_SIGNAL: AtomicI32 = AtomicI32::new(0);

struct State {
    guards: usize,
    is_at_terminal_prompt: bool,
    signal: Option<Received>,
    is_signal_unsent: bool,
    run: Option<Run>,
}

#[derive(Clone, Copy)]
struct Received {
    number: c_int,
    sender: pid_t,
    at: Instant,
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

/// Undoes what the parent process has done to signals. SIGHUP and SIGINT stay ignored if they are, since `nohup` and a
/// shell's `&` do that on purpose.
pub fn start_afresh() {
    extern "C" fn do_nothing(_: c_int) {}
    extern "C" fn die_of_last_signal() {
        let signal = LAST_SIGNAL.load(SeqCst);
        if signal != 0 {
            // SAFETY: null stands for every stream of C's, which a plugin may have written to.
            unsafe { libc::fflush(null_mut()) };
            die_of(signal)
        }
    }

    // SAFETY: the handlers are safe at any moment, and the pointer is to a local.
    unsafe {
        libc::signal(libc::SIGCHLD, SIG_DFL);
        libc::signal(SIGTERM, SIG_DFL);
        // A write past the limit on a file's size then fails as on a full disk. A handler is not passed on to children.
        libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize);
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, null_mut());
        // The first to be added is the last to run, after those that shut plugins down.
        libc::atexit(die_of_last_signal);
    }
}

/// While this lives, a signal does not end the process at once. The last one to be dropped dies of it.
#[must_use]
pub struct Guard {
    previous: [libc::sigaction; SIGNALS.len()],
}

/// For work that has something to put away, such as a temporary file.
pub fn put_off() -> Guard {
    with_state(|state| {
        state.guards += 1;
        Guard { previous: SIGNALS.map(install) }
    })
}

impl Drop for Guard {
    fn drop(&mut self) {
        let fatal = with_state(|state| {
            state.guards -= 1;
            let fatal = state.fatal_signal().filter(|_| state.guards == 0);
            if fatal.is_none() {
                for (signal, previous) in SIGNALS.into_iter().zip(&self.previous) {
                    // A tick may still be on its way.
                    if signal != SIGALRM {
                        // SAFETY: this is the action that the system gave for the signal.
                        unsafe { libc::sigaction(signal, previous, null_mut()) };
                    }
                }
            }
            fatal
        });
        if let Some(signal) = fatal {
            LAST_SIGNAL.store(signal.number, SeqCst);
            std::process::exit(128 + signal.number)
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

/// From now on, Ctrl-C ends only the code that is being watched, if there is any. Another signal wakes the line editor.
pub fn enter_terminal_prompt() {
    with_state(|state| state.is_at_terminal_prompt = true);
}

/// Whether a signal has come, or the limit has passed. Safe in a signal handler.
pub fn is_stopping() -> bool {
    IS_STOPPING.load(SeqCst)
}

/// Whether a signal has come that the process will die of.
pub fn is_dying() -> bool {
    is_stopping() && with_state(|state| state.fatal_signal().is_some())
}

fn with_state<R>(work: impl FnOnce(&mut State) -> R) -> R {
    // SAFETY: all zeros is a valid set, and the pointers are to locals.
    let previous = unsafe {
        let (mut all, mut previous) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut previous);
        previous
    };
    let result = work(&mut STATE.lock().unwrap_or_else(PoisonError::into_inner));
    // SAFETY: this is the set that the system gave.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, null_mut()) };
    result
}

/// Gives the action that the signal had before.
fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, the pointers are to locals, and the handler is safe at any moment.
    unsafe {
        let mut previous: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut previous);
        if previous.sa_sigaction != SIG_IGN || signal == SIGALRM {
            // Without SA_RESTART, a system call that waits ends early.
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, null_mut());
        }
        previous
    }
}

extern "C" fn handle(number: c_int, about: &libc::siginfo_t, _: *mut c_void) {
    // The code that was interrupted may be about to read it.
    let errno = errno::errno();
    // SAFETY: these signals all name a sender, which is 0 for the system.
    let sender = unsafe { about.si_pid() };
    with_state(|state| {
        if number == SIGINT && state.is_at_terminal_prompt && sender as u32 == std::process::id() {
            return;
        }
        if number != SIGALRM {
            state.receive(Received { number, sender, at: Instant::now() });
        }
        state.act();
    });
    errno::set_errno(errno);
}

impl Received {
    /// A parent such as `sudo` passes on the signal that its whole group got, and `timeout`, which leads its group, signals
    /// first its child and then the group.
    fn is_echoed_by(&self, next: &Self) -> bool {
        // SAFETY: it only reads the id.
        let leader = unsafe { libc::getpgrp() };
        next.at - self.at < ECHO && (next.sender != self.sender || next.sender == leader)
    }
}

impl State {
    fn is_fatal(&self, signal: &Received) -> bool {
        signal.number != SIGINT || !self.is_at_terminal_prompt
    }

    fn fatal_signal(&self) -> Option<Received> {
        self.signal.filter(|signal| self.is_fatal(signal))
    }

    fn receive(&mut self, new: Received) {
        if let Some(first) = self.fatal_signal() {
            if !first.is_echoed_by(&new) {
                self.try_last_flush();
                die_of(first.number)
            }
        } else if self.is_fatal(&new) || self.signal.is_none() && self.run.is_some() {
            self.signal = Some(new);
            self.is_signal_unsent = true;
        } else if let (Some(first), Some(run)) = (self.signal, &mut self.run)
            && !first.is_echoed_by(&new)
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
        IS_STOPPING.store(is_stopping, SeqCst);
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
            // A write that is under way is waited for.
            !is_noticed && !is_worth_waiting && waited >= GRACE && self.try_last_flush()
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
            // SAFETY: it ends the process without running any of its code.
            unsafe { libc::_exit(1) }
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
                // SAFETY: it goes to the line editor's handler, which ends its read, or to ours, which passes it over.
                unsafe { libc::raise(SIGINT) };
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

/// Sends SIGALRM once, after that long, or else stops the timer.
fn set_timer(after: Option<Duration>) {
    let time = |time: Duration| libc::timeval {
        tv_sec: time.as_secs().min(i32::MAX as u64) as _,
        tv_usec: time.subsec_micros() as _,
    };
    let after = after.map_or(Duration::ZERO, |after| after.saturating_add(Duration::from_micros(1)));
    let timer = libc::itimerval { it_value: time(after), it_interval: time(Duration::ZERO) };
    // SAFETY: the pointer is to a local.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) };
}

pub fn die_of(signal: c_int) -> ! {
    // SAFETY: these calls are safe in a handler, and the pointer is to a local.
    unsafe {
        let mut only = std::mem::zeroed();
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, signal);
        libc::signal(signal, SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, null_mut());
        libc::raise(signal);
        libc::_exit(128 + signal)
    }
}
