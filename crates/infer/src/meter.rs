//! Counts the work of inference and of compiling, so that neither takes time or memory without bound.
//!
//! The unit is one visit of an instruction: about a tenth of a microsecond, and at most some tens of bytes. Counting, unlike
//! a clock, gives every run of a program the same code.

use std::cell::Cell;
use std::sync::Arc;

/// The work between two looks at whether the system still gives memory, and whether the work is still wanted.
const PROBE_EVERY: usize = 1 << 16;
/// More than that much work allocates, even if it doubles the largest table.
const HEADROOM: usize = 24 << 20;
/// Past any limit, with room to go on counting.
const STARVED: usize = usize::MAX / 2;

/// Says, given the count so far, whether to stop for good.
pub type Stop = Arc<dyn Fn(usize) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Meter {
    stop: Option<Stop>,
    spent: Cell<usize>,
    next_probe: Cell<usize>,
}

impl Meter {
    pub fn until(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }

    /// Once memory is short or it has been told to stop, the count is past every limit for good.
    #[inline]
    pub fn charge(&self, work: usize) {
        self.spent.update(|spent| spent + work);
        if self.spent.get() > self.next_probe.get() {
            self.probe();
        }
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    /// The count after that much more work.
    pub fn limit(&self, work: usize) -> usize {
        self.spent().saturating_add(work).min(STARVED - 1)
    }

    #[cold]
    fn probe(&self) {
        if self.stop.as_ref().is_some_and(|stop| stop(self.spent())) || !has_headroom(HEADROOM) {
            self.spent.update(|spent| spent.max(STARVED));
        }
        self.next_probe.set(self.spent() + PROBE_EVERY);
    }
}

/// Whether the system would give that much memory now. Rust's collections end the process if it refuses them, so work that
/// a program can do without asks first. The block is never touched.
pub fn has_headroom(bytes: usize) -> bool {
    let mut block = Vec::<u8>::new();
    let is_given = block.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(&block);
    is_given
}
