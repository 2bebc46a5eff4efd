//! The signals that end a process, and a timer. It uses no thread, since a second one slows start-up and every allocation after it.
//!
//! So the handler may run at any moment, in the middle of any code but that of [`held_back`]. A signal or a tick also breaks the
//! system call that the process waits in.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use libc::{SIG_DFL, SIG_IGN, SIGALRM, SIGHUP, SIGINT, SIGTERM, c_int};
use nix::errno::Errno;

use crate::Signal;

const ENDING: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];

static HANDLER: OnceLock<fn(Option<Signal>)> = OnceLock::new();
/// The signal to die of once the exit handlers have run, or 0.
static LAST_SIGNAL: AtomicI32 = AtomicI32::new(0);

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

/// What the signals did before they were caught.
pub struct Caught([libc::sigaction; ENDING.len()]);

/// Has the process's one handler called for each signal, and with none for a tick.
pub fn catch(handler: fn(Option<Signal>)) -> Caught {
    HANDLER.get_or_init(|| handler);
    install(SIGALRM);
    Caught(ENDING.map(install))
}

impl Caught {
    /// Ticks are still handled, since one may be on its way.
    pub fn undo(&self) {
        for (signal, previous) in ENDING.into_iter().zip(&self.0) {
            // SAFETY: this is the action that the system gave for the signal.
            unsafe { libc::sigaction(signal, previous, null_mut()) };
        }
    }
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
    let errno = Errno::last_raw();
    // SAFETY: these signals all name a sender.
    let sender = unsafe { about.si_pid() } as u32;
    let signal = (number != SIGALRM).then(|| Signal { number, sender, at: Instant::now() });
    HANDLER.get().inspect(|handler| handler(signal));
    Errno::set_raw(errno);
}

/// No handler runs on this thread meanwhile.
pub fn held_back<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: all zeros is a valid set, and the pointers are to locals.
    let previous = unsafe {
        let (mut all, mut previous) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut previous);
        previous
    };
    let result = work();
    // SAFETY: this is the set that the system gave.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, null_mut()) };
    result
}

/// The process that leads this one's group.
pub fn leader() -> u32 {
    // SAFETY: it only reads the id.
    unsafe { libc::getpgrp() as u32 }
}

/// Ends a line editor's read, by a SIGINT from this very process.
pub fn wake_line_editor() {
    // SAFETY: it goes to the editor's handler, or to ours.
    unsafe { libc::raise(SIGINT) };
}

/// Ticks once, after that long, or else stops the timer.
pub fn set_timer(after: Option<Duration>) {
    let time = |time: Duration| libc::timeval {
        tv_sec: time.as_secs().min(i32::MAX as u64) as _,
        tv_usec: time.subsec_micros() as _,
    };
    let after = after.map_or(Duration::ZERO, |after| after.saturating_add(Duration::from_micros(1)));
    let timer = libc::itimerval { it_value: time(after), it_interval: time(Duration::ZERO) };
    // SAFETY: the pointer is to a local.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) };
}

/// Ends the process at once, so that its parent sees that signal.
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

/// As [`die_of`], after the handlers that `exit` runs.
pub fn exit_by(signal: i32) -> ! {
    LAST_SIGNAL.store(signal, SeqCst);
    std::process::exit(128 + signal)
}

/// Ends the process without running any of its code.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no conditions.
    unsafe { libc::_exit(status) }
}
