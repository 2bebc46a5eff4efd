//! How a provider's state shows the collector the values that it holds.

use crate::Value;

/// Only the collector has one, so only it can look at values that it holds no count on.
pub struct Tracer<'a>(pub(crate) &'a mut dyn FnMut(&Value));

impl Tracer<'_> {
    #[inline]
    pub fn visit(&mut self, value: &Value) {
        (self.0)(value);
    }
}

/// Visits each value that the state owns.
pub type Trace<T> = fn(&T, &mut Tracer);
/// Gives up each value that the state owns, in the order of release.
pub type Drain<T> = fn(&T, &mut dyn FnMut(Value));

pub struct Contents<T: ?Sized> {
    pub(crate) trace: Trace<T>,
    pub(crate) drain: Drain<T>,
}

impl<T: ?Sized> Contents<T> {
    pub const HIDDEN: Self = Self { trace: |_, _| {}, drain: |_, _| {} };

    /// # Safety
    /// The collector subtracts what `trace` visits from the counts, and frees what has none left. So `trace` visits a
    /// value at most once for each count that this state alone owns, and the same values each time until other code has
    /// run. Both run while the heap is not whole: they do not panic, clone or drop a value, or use the session. All the
    /// values are of the box's own session.
    pub const unsafe fn new(trace: Trace<T>, drain: Drain<T>) -> Self {
        Self { trace, drain }
    }
}
