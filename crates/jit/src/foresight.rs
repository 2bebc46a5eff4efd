//! How long a run will last, where that can be told from its outermost loop.
//!
//! Such a loop knows how many passes it has left, and they are taken to be as long as those that have been watched.

use std::cell::Cell;
use std::time::Duration;

use nyash_vm::{Profile, Progress};

const BETWEEN_LOOKS: Duration = Duration::from_micros(200);
/// The first passes are slow, since they load their code.
const SHORTEST_WATCH: Duration = Duration::from_millis(1);
/// In seconds. It pays for any compiling.
const LONGEST: f64 = 3600.0;

#[derive(Default)]
pub(crate) struct Foresight {
    /// The first look at the latest loop, and the run's age then.
    first: Cell<Option<(Progress, Duration)>>,
    next_look: Cell<Duration>,
    length: Cell<Duration>,
}

impl Foresight {
    /// Gives whether it was time to.
    pub fn look(&self, profile: &dyn Profile, age: Duration) -> bool {
        let is_due = age >= self.next_look.get();
        if is_due {
            self.next_look.set(age + BETWEEN_LOOKS + age / 32);
            profile.progress().into_iter().for_each(|now| self.note(now, age));
        }
        is_due
    }

    fn note(&self, now: Progress, age: Duration) {
        match self.first.get() {
            Some((first, then)) if first.of == now.of && first.passes_left >= now.passes_left => {
                if age < then + SHORTEST_WATCH {
                    return;
                }
                // The first look may have come at the start of a pass, and this one at the end of another.
                let watched = first.passes_left - now.passes_left + 1;
                let rest = age.saturating_sub(then).as_secs_f64() * now.passes_left as f64 / watched as f64;
                self.length.set(age + Duration::from_secs_f64(rest.min(LONGEST)));
            }
            _ => {
                self.first.set(Some((now, age)));
                self.length.take();
            }
        }
    }

    /// By the latest look.
    pub fn length(&self) -> Duration {
        self.length.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn foreseen(looks: &[(u64, u64, u64)]) -> u128 {
        let foresight = Foresight::default();
        for &(of, passes_left, millis) in looks {
            foresight.note(Progress { of, passes_left }, Duration::from_millis(millis));
        }
        foresight.length().as_millis()
    }

    #[test]
    fn the_passes_that_are_left_take_as_long_as_those_watched() {
        assert_eq!(foreseen(&[(1, 100, 1000), (1, 91, 2000)]), 11_100);
        assert_eq!(foreseen(&[(1, 9, 1000), (1, 9, 2000)]), 11_000);
    }

    #[test]
    fn looks_at_different_runs_of_loops_say_nothing() {
        assert_eq!(foreseen(&[(1, 100, 1000), (2, 99, 2000), (2, 100, 3000)]), 0);
    }

    #[test]
    fn a_later_look_corrects_an_earlier() {
        assert_eq!(foreseen(&[(1, 100, 1000), (1, 100, 2000), (1, 1, 3000)]), 3020);
        assert_eq!(foreseen(&[(1, 100, 1000), (1, 100, 2000), (2, 5, 3000)]), 0);
    }
}
