//! A child's exit status. In a process that ignores SIGCHLD, the system throws it away, so while any child
//! is held, on any thread, the signal has its default action, which also does nothing.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use nix::errno::Errno;
use libc::{SA_NOCLDWAIT, SIG_DFL, SIG_IGN, SIGCHLD};
use nix::unistd::Pid;

struct Calls {
    under_way: usize,
    /// The host's action, if it has been replaced.
    replaced: Option<libc::sigaction>,
}

static CALLS: Mutex<Calls> = Mutex::new(Calls { under_way: 0, replaced: None });

/// Children that end while this lives can be waited for.
pub struct StatusesKept(());

impl StatusesKept {
    pub fn new() -> Self {
        let mut calls = CALLS.lock().unwrap_or_else(PoisonError::into_inner);
        calls.under_way += 1;
        // SAFETY: all zeros is a valid action, the pointers are to locals, and any handler is the host's own.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGCHLD, null(), &mut action);
            if action.sa_sigaction == SIG_IGN || action.sa_flags & SA_NOCLDWAIT != 0 {
                calls.replaced = Some(action);
                action.sa_flags &= !SA_NOCLDWAIT;
                if action.sa_sigaction == SIG_IGN {
                    action.sa_sigaction = SIG_DFL;
                }
                libc::sigaction(SIGCHLD, &action, null_mut());
            }
        }
        Self(())
    }
}

impl Drop for StatusesKept {
    fn drop(&mut self) {
        let mut calls = CALLS.lock().unwrap_or_else(PoisonError::into_inner);
        calls.under_way -= 1;
        if calls.under_way == 0
            && let Some(action) = calls.replaced.take()
        {
            // SAFETY: this is the action that the system gave.
            unsafe { libc::sigaction(SIGCHLD, &action, null_mut()) };
            // The host never waits for its own children, so those that have ended meanwhile would stay as zombies.
            while let Ok(Some(_)) = try_wait(Pid::from_raw(-1)) {}
        }
    }
}

/// `nix` would fail on a child that a real-time signal has ended.
pub fn try_wait(child: Pid) -> Result<Option<ExitStatus>, Errno> {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    let ended = Errno::result(unsafe { libc::waitpid(child.as_raw(), &mut status, libc::WNOHANG) })?;
    Ok((ended != 0).then(|| ExitStatus::from_raw(status)))
}
