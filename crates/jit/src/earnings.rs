//! When a program that waits for the compiler can afford to.
//!
//! A run may end at any moment, and all that was compiled just before is then lost. So compiling may take only a head start, a
//! share of the time so far or of what [`Foresight`] expects, and what compiled code has already saved. However long a run turns
//! out to be, it then takes little longer than on the VM alone.
//!
//! A unit is charged by its count of work, which is known before most of that is done. If the clock then says more, the clock holds.

use std::cell::Cell;
use std::time::{Duration, Instant};

use nyash_native::Helper::{Perform, PerformOne, PerformTwo, PerformWatched};
use nyash_opt::low::Low;
use nyash_opt::{EntryPoint, Unit};
use nyash_vm::Profile;

use crate::foresight::Foresight;

const HEAD_START: Duration = Duration::from_micros(1800);
/// What a unit of [`Unit::work`] takes.
const NANOS_PER_WORK: u64 = 70;
const SHARE_OF_RUN: f64 = 0.19;
/// A loop's later passes may be far shorter, as when the first fill a cache. So no run is trusted to last more than so many times its age.
const MOST_FORESEEN: u32 = 8;
/// What compiled code is taken to save for each second that it runs: the least, and the most with and without calls of the library,
/// in which any share of that time may go. Arithmetic saves two to five times the last.
const LEAST_SAVED: f64 = 0.4;
const MOST_SAVED_WITH_LIBRARY: f64 = 2.5;
const MOST_SAVED: f64 = 5.0;
/// The instructions of the low IR that take as long as a call of the library, and as one of any other helper.
const LIBRARY_CALL: usize = 40;
const HELPER_CALL: usize = 10;
/// After an entry shorter than this, the clock is left alone for so many at the same point, which are taken to be as long.
const BRIEF: Duration = Duration::from_micros(10);
const UNTIMED: u8 = 63;
/// Entry points share so many counts of that.
const COUNTDOWNS: usize = 64;
/// So much of an entry's time saves nothing: that of the clock, and of going in and out.
const CROSSING: Duration = Duration::from_nanos(100);
/// Inference comes first, all at once. It is expected to take this long for each function that has run, up to a limit.
const INFERENCE: Duration = Duration::from_micros(100);
const MOST_INFERENCE: Duration = Duration::from_millis(6);
/// A unit is optimised before its cost is known. That is expected to take as long as inference, up to this.
const MOST_OPTIMISING: Duration = Duration::from_millis(3);

/// What a unit's code is taken to save for each second that it runs. A helper does what the VM would have, and some take long.
pub(crate) fn saving(unit: &Unit) -> f64 {
    let warm = unit.functions().flat_map(|function| &function.graph.blocks).filter(|block| !block.cold);
    let (mut own, mut library, mut helpers) = (1, 0, 0);
    for inst in warm.flat_map(|block| &block.insts) {
        match inst.op {
            Low::CallHelper(Perform | PerformOne | PerformTwo | PerformWatched) => library += LIBRARY_CALL,
            Low::CallHelper(_) => helpers += HELPER_CALL,
            _ => own += 1,
        }
    }
    let share_of_own = own as f64 / (own + library + helpers) as f64;
    let most = if library == 0 { MOST_SAVED } else { MOST_SAVED_WITH_LIBRARY };
    LEAST_SAVED + (most - LEAST_SAVED) * share_of_own.powi(3)
}

pub(crate) struct Earnings {
    began: Instant,
    compiling: Cell<Duration>,
    /// With what has yet to be done of the units that have been begun.
    charged: Cell<Duration>,
    saved: Cell<Duration>,
    untimed: [Cell<u8>; COUNTDOWNS],
    is_timing: Cell<bool>,
    foresight: Foresight,
}

impl Earnings {
    pub fn new() -> Self {
        let (compiling, charged, saved, is_timing, foresight) = Default::default();
        let untimed = [const { Cell::new(0) }; COUNTDOWNS];
        Self { began: Instant::now(), compiling, charged, saved, untimed, is_timing, foresight }
    }

    /// Without the time that was spent waiting for the compiler.
    pub fn age(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.compiling.get())
    }

    /// Gives whether it was time for another look.
    pub fn look_ahead(&self, profile: &dyn Profile) -> bool {
        self.foresight.look(profile, self.age())
    }

    /// How long the run is sure to last, or trusted to.
    pub fn length(&self) -> Duration {
        let age = self.age();
        self.foresight.length().clamp(age, age * MOST_FORESEEN)
    }

    pub fn cover_charges(&self) -> bool {
        self.charged.get() < self.allowance()
    }

    pub fn cover_inference(&self, functions: usize) -> bool {
        (INFERENCE * functions as u32).min(MOST_INFERENCE) < self.allowance()
    }

    /// Whether they also cover the start of one more unit.
    pub fn cover_optimising(&self, functions: usize) -> bool {
        self.charged.get() + (INFERENCE * functions as u32).min(MOST_OPTIMISING) < self.allowance()
    }

    fn allowance(&self) -> Duration {
        HEAD_START
            + self.length().mul_f64(SHARE_OF_RUN)
            + self.saved.get().min(self.age().mul_f64(MOST_SAVED))
    }

    pub fn charge(&self, work: usize) {
        self.charged.update(|charged| charged + Duration::from_nanos(work as u64 * NANOS_PER_WORK));
    }

    /// Runs the compiler.
    pub fn wait_for(&self, compile: impl FnOnce()) {
        let start = Instant::now();
        compile();
        self.compiling.update(|spent| spent + start.elapsed());
        self.charged.update(|charged| charged.max(self.compiling.get()));
    }

    /// Runs compiled code, which has that [`saving`].
    #[inline(always)]
    pub fn earn<R>(&self, point: EntryPoint, saving: f64, run: impl FnOnce() -> R) -> R {
        let number = match point {
            EntryPoint::Function(id) => id.0 as usize,
            EntryPoint::Loop(id, number) => id.0 as usize + 23 * (number + 1),
        };
        let untimed = &self.untimed[number % COUNTDOWNS];
        let timer = match untimed.get().checked_sub(1) {
            Some(left) => {
                untimed.set(left);
                None
            }
            None => self.start_timer(untimed),
        };
        let result = run();
        if let Some(timer) = timer {
            untimed.set(self.stop_timer(timer, saving));
        }
        result
    }

    /// An entry inside one that is being timed is part of that.
    #[cold]
    fn start_timer(&self, untimed: &Cell<u8>) -> Option<Duration> {
        if self.is_timing.replace(true) {
            untimed.set(UNTIMED);
            return None;
        }
        Some(self.age())
    }

    /// Gives how many entries it stands for besides.
    #[cold]
    fn stop_timer(&self, start: Duration, saving: f64) -> u8 {
        let time = self.age().saturating_sub(start);
        let untimed = if time < BRIEF { UNTIMED } else { 0 };
        self.saved
            .update(|sum| sum + (time.saturating_sub(CROSSING) * (1 + u32::from(untimed))).mul_f64(saving));
        self.is_timing.set(false);
        untimed
    }
}
