//! Stacks other than a thread's own, for `corosensei`.

use std::io;

pub use corosensei::stack::DefaultStack;
use corosensei::stack::{Stack, StackPointer};

/// Any part of it may be written at any time, also from another stack.
pub fn new(bytes: usize) -> io::Result<DefaultStack> {
    DefaultStack::new(bytes).and_then(crate::memory::open_up)
}

/// A stack from some address down.
pub struct Part {
    base: StackPointer,
    limit: StackPointer,
    #[cfg(windows)]
    bounds: corosensei::stack::StackTebFields,
}

impl Part {
    /// # Safety
    /// `base` is aligned and in the stack, which came from [`new`] and outlives every use of the part.
    #[inline]
    pub unsafe fn of(stack: &DefaultStack, base: usize) -> Self {
        Self {
            base: StackPointer::new(base).expect("it is in the stack"),
            limit: stack.limit(),
            #[cfg(windows)]
            bounds: stack.teb_fields(),
        }
    }
}

// SAFETY: it is aligned, and it ends with its stack's guard page.
unsafe impl Stack for Part {
    #[inline]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.limit
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        self.bounds
    }

    /// They change only when a stack grows, which these never do.
    #[cfg(windows)]
    fn update_teb_fields(&mut self, _: usize, _: usize) {}
}
