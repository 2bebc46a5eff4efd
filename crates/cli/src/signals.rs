//! Ends a run on Ctrl-C, on a request to terminate, or at its time limit.
//!
//! It uses signals and no thread, since a second thread slows start-up and every allocation after it. The handler
//! interrupts the session, which then ends in good order: providers' finalisers run and the output is flushed. From
//! then on a timer ticks. If the session has not noticed within [`GRACE_TICKS`], because it is in a compiled loop that
//! never polls or in a system call, the handler flushes the output and ends the process itself.
//!
//! At the prompt, Ctrl-C never ends the process, however long the session takes to notice.
//!
//! The handler can run between any two instructions, so it only tries locks, and leaves the rest to the next tick.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGTERM, c_int};
use nyash::{Halt, Interrupter};

use crate::stdio;

const TICK: Duration = Duration::from_millis(25);
const GRACE_TICKS: u32 = 10;
/// By then, a write that is under way is taken to be stuck, and is not waited for.
const LAST_TICK: u32 = 80;
const SIGNALS: [c_int; 4] = [SIGALRM, SIGINT, SIGTERM, SIGHUP];

static INTERRUPTER: Mutex<Option<Interrupter>> = Mutex::new(None);
/// The signal that is ending the run, or 0. SIGALRM is the time limit.
static CAUSE: AtomicI32 = AtomicI32::new(0);
static REQUESTED: AtomicBool = AtomicBool::new(false);
static TICKS_UNNOTICED: AtomicU32 = AtomicU32::new(0);
static SURVIVES_CTRL_C: AtomicBool = AtomicBool::new(false);

/// Signals reach the session while this lives. There is one at a time.
pub struct Watch {
    previous: [libc::sigaction; SIGNALS.len()],
}

pub fn watch(interrupter: Interrupter, timeout: Option<Duration>) -> Watch {
    *INTERRUPTER.lock().unwrap_or_else(PoisonError::into_inner) = Some(interrupter);
    CAUSE.store(0, SeqCst);
    REQUESTED.store(false, SeqCst);
    TICKS_UNNOTICED.store(0, SeqCst);
    let previous = SIGNALS.map(|signal| install(signal, handle));
    if let Some(timeout) = timeout {
        set_timer(timeout.max(Duration::from_micros(1)));
    }
    Watch { previous }
}

/// From now on, Ctrl-C ends only the code that is being watched, if there is any.
pub fn survive_ctrl_c() {
    SURVIVES_CTRL_C.store(true, SeqCst);
    install(SIGINT, do_nothing);
}

/// From now on, a write past the limit on a file's size fails as on a full disk, and does not kill the process.
pub fn survive_file_size_limit() {
    install(libc::SIGXFSZ, do_nothing);
}

/// Unlike an ignored signal, a handler is not passed on to child processes.
extern "C" fn do_nothing(_: c_int) {}

fn is_survived(signal: c_int) -> bool {
    signal == SIGINT && SURVIVES_CTRL_C.load(SeqCst)
}

pub fn is_stopping() -> bool {
    CAUSE.load(SeqCst) != 0
}

impl Watch {
    /// Dies of the signal that ended the run, if one did. That is how a shell knows to stop its own loop too.
    pub fn pass_on_signal(self) {
        drop(self);
        match CAUSE.swap(0, SeqCst) {
            0 | SIGALRM => {}
            signal if is_survived(signal) => {}
            signal => die_of(signal),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SIGALRM goes last, since another signal's handler would start the timer again.
        for (signal, previous) in SIGNALS.into_iter().zip(&self.previous).rev() {
            if signal == SIGALRM {
                set_timer(Duration::ZERO);
            }
            // SAFETY: this is the action that the system gave for the signal.
            unsafe { libc::sigaction(signal, previous, null_mut()) };
        }
    }
}

/// Gives the action that the signal had before.
fn install(signal: c_int, handler: extern "C" fn(c_int)) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, the pointers are to locals, and the handler is safe at any moment.
    unsafe {
        let (mut action, mut previous) = std::mem::zeroed::<(libc::sigaction, libc::sigaction)>();
        // Without SA_RESTART, a read of stdin ends early. One handler never interrupts another.
        action.sa_sigaction = handler as usize;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, &mut previous);
        // `nohup` and background jobs start with signals ignored, on purpose.
        if previous.sa_sigaction == libc::SIG_IGN && signal != SIGALRM {
            libc::sigaction(signal, &previous, null_mut());
        }
        previous
    }
}

/// Sends SIGALRM after `first`, and at every tick from then on. Zero stops it.
fn set_timer(first: Duration) {
    let time = |time: Duration| libc::timeval {
        tv_sec: time.as_secs().min(i32::MAX as u64) as _,
        tv_usec: time.subsec_micros() as _,
    };
    let timer = libc::itimerval { it_value: time(first), it_interval: time(TICK) };
    // SAFETY: the pointer is to a local.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) };
}

extern "C" fn handle(signal: c_int) {
    let is_first = CAUSE.compare_exchange(0, signal, SeqCst, SeqCst).is_ok();
    if is_first {
        set_timer(TICK);
    } else if matches!(signal, SIGTERM | SIGHUP) && is_survived(CAUSE.load(SeqCst)) {
        CAUSE.store(signal, SeqCst);
    }
    let cause = CAUSE.load(SeqCst);
    let Ok(interrupter) = INTERRUPTER.try_lock() else { return };
    let Some(interrupter) = &*interrupter else { return };
    if !REQUESTED.load(SeqCst) {
        let halt = if cause == SIGALRM { Halt::Timeout } else { Halt::Interrupted };
        return REQUESTED.store(interrupter.try_interrupt(halt), SeqCst);
    }
    if is_survived(cause) {
        return;
    }
    // A session that is closing its files is given time, but not against a second Ctrl-C or a write that is stuck.
    if signal == SIGINT {
        TICKS_UNNOTICED.store(LAST_TICK, SeqCst);
    } else if !interrupter.is_waiting() && !stdio::is_writing() {
        return;
    }
    let ticks = TICKS_UNNOTICED.fetch_add(1, SeqCst);
    if ticks >= GRACE_TICKS && (stdio::try_last_flush() || ticks >= LAST_TICK) {
        if cause == SIGALRM {
            stdio::print_error("error: the run passed its time limit\n");
            // SAFETY: it ends the process without running any of its code.
            unsafe { libc::_exit(1) }
        }
        die_of(cause)
    }
}

fn die_of(signal: c_int) -> ! {
    // SAFETY: these calls are safe in a handler, and the pointer is to a local.
    unsafe {
        let mut only = std::mem::zeroed();
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, null_mut());
        libc::raise(signal);
        libc::_exit(128 + signal)
    }
}
