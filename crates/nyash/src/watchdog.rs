//! A session's time limit: one thread, which sleeps until the deadline of the call under way.
//!
//! Starting a call only stores a deadline. The thread never sleeps for longer than the limit, so it needs no waking.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nyash_kernel::{Halt, Interrupter};

use crate::Result;

/// Keeps the thread of a session with a tiny limit from spinning while the session is idle.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

pub(crate) struct Watchdog {
    limit: Duration,
    deadline: Arc<Mutex<Option<Instant>>>,
    /// Dropping it ends the thread.
    _alive: mpsc::Sender<()>,
}

/// The clock runs while this lives.
pub(crate) struct Running<'a>(&'a Watchdog);

impl Watchdog {
    pub fn start(limit: Duration, interrupter: Interrupter) -> Result<Self> {
        let (alive, dropped) = mpsc::channel();
        let deadline = Arc::new(Mutex::new(None));
        let watched = deadline.clone();
        let watch = move || loop {
            let left = lock(&watched).map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return interrupter.interrupt(Halt::Timeout);
            }
            let sleep = left.unwrap_or(limit).max(SHORTEST_SLEEP);
            if dropped.recv_timeout(sleep) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        };
        let thread = std::thread::Builder::new().name("nyash-timeout".into()).spawn(watch);
        thread.map_err(|error| crate::Error::Setup(format!("cannot start the timer: {error}")))?;
        Ok(Self { limit, deadline, _alive: alive })
    }

    /// Starts the clock, unless an outer call has.
    pub fn run(&self) -> Option<Running<'_>> {
        let mut deadline = lock(&self.deadline);
        deadline.is_none().then(|| {
            *deadline = Instant::now().checked_add(self.limit);
            Running(self)
        })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *lock(&self.0.deadline) = None;
    }
}

fn lock(deadline: &Mutex<Option<Instant>>) -> MutexGuard<'_, Option<Instant>> {
    deadline.lock().unwrap_or_else(PoisonError::into_inner)
}
