//! When a program that waits for the compiler can afford to.
//!
//! A run may end at any moment, and all that was compiled just before is then lost. So compiling may take only a head start, a
//! share of the time so far, and what compiled code has already saved. However long a run turns out to be, it then takes little
//! longer than on the VM alone.
//!
//! Compiling is charged by its count of work and not by the clock, so that the head start buys the same code on a busy machine.

use std::cell::Cell;
use std::time::{Duration, Instant};

const HEAD_START: Duration = Duration::from_micros(3000);
/// What a unit of [`nyash_opt::Unit::work`] takes.
const NANOS_PER_WORK: u64 = 60;
const SHARE_OF_RUN: f64 = 0.17;
/// What compiled code is taken to save for each second that it runs. Arithmetic saves ten times this, and library calls nothing.
const SAVED_BY_CODE: f64 = 0.7;
/// After an entry shorter than this, the clock is left alone for so many, which are taken to be as long.
const BRIEF: Duration = Duration::from_micros(10);
const UNTIMED: u32 = 63;
/// So much of an entry's time saves nothing: that of the clock, and of going in and out.
const CROSSING: Duration = Duration::from_nanos(100);
/// Inference comes first, all at once. It is expected to take this long for each function that has run, up to a limit.
const INFERENCE: Duration = Duration::from_micros(100);
const MOST_INFERENCE: Duration = Duration::from_millis(6);

pub(crate) struct Earnings {
    began: Instant,
    compiling: Cell<Duration>,
    /// With what has yet to be done of the units that have been begun.
    charged: Cell<Duration>,
    in_code: Cell<Duration>,
    untimed: Cell<u32>,
    is_timing: Cell<bool>,
}

impl Earnings {
    pub fn new() -> Self {
        let (compiling, charged, in_code, untimed, is_timing) = Default::default();
        Self { began: Instant::now(), compiling, charged, in_code, untimed, is_timing }
    }

    /// Without the time that was spent waiting for the compiler.
    pub fn age(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.compiling.get())
    }

    pub fn cover_charges(&self) -> bool {
        self.charged.get() < self.allowance()
    }

    pub fn cover_inference(&self, functions: usize) -> bool {
        (INFERENCE * functions as u32).min(MOST_INFERENCE) < self.allowance()
    }

    fn allowance(&self) -> Duration {
        let age = self.age();
        HEAD_START + age.mul_f64(SHARE_OF_RUN) + self.in_code.get().min(age).mul_f64(SAVED_BY_CODE)
    }

    pub fn charge(&self, work: usize) {
        self.charged.update(|charged| charged + Duration::from_nanos(work as u64 * NANOS_PER_WORK));
    }

    /// Runs the compiler.
    pub fn wait_for(&self, compile: impl FnOnce()) {
        let start = Instant::now();
        compile();
        self.compiling.update(|spent| spent + start.elapsed());
    }

    /// Runs compiled code.
    #[inline(always)]
    pub fn earn<R>(&self, run: impl FnOnce() -> R) -> R {
        let timer = match self.untimed.get().checked_sub(1) {
            Some(left) => {
                self.untimed.set(left);
                None
            }
            None => self.start_timer(),
        };
        let result = run();
        if let Some(timer) = timer {
            self.stop_timer(timer);
        }
        result
    }

    /// An entry inside one that is being timed is part of that.
    #[cold]
    fn start_timer(&self) -> Option<Duration> {
        if self.is_timing.replace(true) {
            self.untimed.set(UNTIMED);
            return None;
        }
        Some(self.age())
    }

    #[cold]
    fn stop_timer(&self, start: Duration) {
        let time = self.age().saturating_sub(start);
        let untimed = if time < BRIEF { UNTIMED } else { 0 };
        self.in_code.update(|sum| sum + time.saturating_sub(CROSSING) * (1 + untimed));
        self.untimed.set(untimed);
        self.is_timing.set(false);
    }
}
