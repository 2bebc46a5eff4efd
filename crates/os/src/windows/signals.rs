//! The console's events stand for signals: Ctrl-C for SIGINT, Ctrl-Break for SIGTERM, and its closing for SIGHUP.
//!
//! The handler runs on a thread that the system starts, or on the timer's. Of the calls that the process may wait in, it breaks
//! only a read of stdin.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
use windows_sys::core::BOOL;

use super::streams;
use crate::{SIGHUP, SIGINT, SIGTERM, Signal};

/// The handler waits only as it writes its last words, and nothing tells beforehand whether a pipe has room for them.
const STALL: Duration = Duration::from_secs(2);

static HANDLER: OnceLock<fn(Option<Signal>)> = OnceLock::new();
static IS_CATCHING: AtomicBool = AtomicBool::new(false);

pub fn start_afresh() {
    streams::allow_colours();
}

pub struct Caught(bool);

pub fn catch(handler: fn(Option<Signal>)) -> Caught {
    if HANDLER.set(handler).is_ok() {
        // SAFETY: it may be called on any thread.
        unsafe { SetConsoleCtrlHandler(Some(on_event), true.into()) };
    }
    Caught(IS_CATCHING.swap(true, SeqCst))
}

impl Caught {
    pub fn undo(&self) {
        IS_CATCHING.store(self.0, SeqCst);
    }
}

extern "system" fn on_event(event: u32) -> BOOL {
    if !IS_CATCHING.load(SeqCst) {
        return false.into();
    }
    let number = match event {
        CTRL_C_EVENT => SIGINT,
        CTRL_BREAK_EVENT => SIGTERM,
        _ => SIGHUP,
    };
    handle(Some(Signal { number, sender: 0, at: Instant::now() }));
    if number == SIGHUP {
        // The system ends the process when this returns, or else after some seconds.
        thread::sleep(Duration::MAX);
    }
    true.into()
}

fn handle(signal: Option<Signal>) {
    let (handling, has_ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if has_ended.recv_timeout(STALL) == Err(RecvTimeoutError::Timeout) {
            exit_at_once(1)
        }
    });
    HANDLER.get().inspect(|handler| handler(signal));
    drop(handling);
    streams::interrupt_read();
}

pub fn held_back<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// No sender is known, so none is taken for that.
pub fn leader() -> u32 {
    u32::MAX
}

/// Its read cannot be ended.
pub fn wake_line_editor() {}

pub fn set_timer(after: Option<Duration>) {
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    static TIMER: LazyLock<Sender<Duration>> = LazyLock::new(|| {
        let (settings, received) = mpsc::channel();
        thread::spawn(move || {
            let mut wait = Duration::MAX;
            loop {
                wait = received.recv_timeout(wait).unwrap_or_else(|_: RecvTimeoutError| {
                    handle(None);
                    Duration::MAX
                });
            }
        });
        settings
    });
    if IS_STARTED.fetch_or(after.is_some(), SeqCst) || after.is_some() {
        _ = TIMER.send(after.unwrap_or(Duration::MAX));
    }
}

/// A shell knows the status of a process that Ctrl-C has ended.
fn status_for(signal: i32) -> i32 {
    if signal == SIGINT { STATUS_CONTROL_C_EXIT } else { 128 + signal }
}

pub fn die_of(signal: i32) -> ! {
    exit_at_once(status_for(signal))
}

pub fn exit_by(signal: i32) -> ! {
    std::process::exit(status_for(signal))
}

pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no conditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status.cast_unsigned()) };
    std::process::abort()
}
