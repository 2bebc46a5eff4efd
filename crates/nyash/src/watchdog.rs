//! Time limits. One thread watches all the sessions of a program, and ends when there are none.
//!
//! A call neither locks nor reads the clock: it only counts, as it starts and as it ends. The thread looks at the count
//! now and then, and times a call from when it first saw it. So a limit is never cut short, and is passed by one
//! [`pause`] at most.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nyash_kernel::{Halt, Interrupter};

use crate::{Error, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The time between two looks at a session with that limit.
fn pause(limit: Duration) -> Duration {
    (limit / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

#[derive(Default)]
pub(crate) struct Timer {
    watched: Mutex<Watched>,
    wake: Condvar,
}

#[derive(Default)]
struct Watched {
    sessions: BTreeMap<u64, Watch>,
    last_number: u64,
    /// The process in which the thread runs, if it does. A child that the host forks has to start its own.
    process: Option<u32>,
    /// How long the thread sleeps this time.
    sleep: Duration,
}

struct Watch {
    calls: Arc<AtomicU64>,
    limit: Duration,
    interrupter: Interrupter,
    /// The count of the latest call that was seen under way, and when that first was.
    seen: Option<(u64, Instant)>,
}

impl Watch {
    /// Halts a call that has taken too long, and gives the time until the next look.
    fn look(&mut self, now: Instant) -> Duration {
        let (calls, pause) = (self.calls.load(Ordering::Relaxed), pause(self.limit));
        if calls.is_multiple_of(2) {
            return pause;
        }
        self.seen.take_if(|(seen, _)| *seen != calls);
        // The clock is read after the count for a start, and before it for an end, so that no delay counts against the call.
        let (_, since) = *self.seen.get_or_insert_with(|| (calls, Instant::now()));
        let left = self.limit.saturating_sub(now.saturating_duration_since(since));
        if left.is_zero() {
            self.interrupter.interrupt(Halt::Timeout);
            return pause;
        }
        left.min(pause)
    }
}

impl Timer {
    pub fn watch(self: &Arc<Self>, limit: Duration, interrupter: Interrupter) -> Result<Watchdog> {
        let mut watched = self.lock();
        if watched.process.is_none_or(|process| process != std::process::id()) {
            let timer = self.clone();
            let thread = std::thread::Builder::new().name("nyash-timeout".into()).spawn(move || timer.run());
            thread.map_err(|error| Error::Setup(format!("cannot start the timer: {error}")))?;
            watched.process = Some(std::process::id());
        } else if pause(limit) < watched.sleep {
            self.wake.notify_one();
        }
        watched.last_number += 1;
        let number = watched.last_number;
        let calls = Arc::new(AtomicU64::new(0));
        watched.sessions.insert(number, Watch { calls: calls.clone(), limit, interrupter, seen: None });
        Ok(Watchdog { timer: self.clone(), number, calls })
    }

    fn run(&self) {
        let mut watched = self.lock();
        let mut last_number = 0;
        // It stays while sessions come and go, though it may never see one.
        while !watched.sessions.is_empty() || watched.last_number != last_number {
            last_number = watched.last_number;
            let now = Instant::now();
            let soonest = watched.sessions.values_mut().map(|watch| watch.look(now)).min();
            let sleep = soonest.unwrap_or(LONGEST_PAUSE);
            watched.sleep = sleep;
            watched = self.wake.wait_timeout(watched, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
        watched.process = None;
    }

    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One session's place with the timer.
pub(crate) struct Watchdog {
    timer: Arc<Timer>,
    number: u64,
    /// Odd while a call is under way. Only the session's thread writes it.
    calls: Arc<AtomicU64>,
}

/// The clock runs while this lives.
pub(crate) struct Running<'a>(&'a AtomicU64);

impl Watchdog {
    /// Starts the clock, unless an outer call has.
    #[inline]
    pub fn run(&self) -> Option<Running<'_>> {
        let calls = self.calls.load(Ordering::Relaxed);
        calls.is_multiple_of(2).then(|| {
            self.calls.store(calls + 1, Ordering::Relaxed);
            Running(&self.calls)
        })
    }
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(self.0.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.timer.lock().sessions.remove(&self.number);
    }
}
