//! The native stack that a session runs on: one large reservation, whatever thread the host calls from.
//!
//! ```text
//! high | ordinary calls | RESERVE: finalisers and handlers | SLACK: the largest frame, and library code | low
//! ```
//! Only the part that is used takes memory, but all of it counts toward a limit on the address space, so under such a
//! limit it is smaller. WebAssembly has no second stack, so there the caller's own is used.
//!
//! A session has a stack only while it runs. Between calls its thread keeps that at hand, so that a call takes no lock, and
//! when a session ends it goes back to the runtime's pool.

#[cfg(not(target_family = "wasm"))]
use corosensei::stack::{DefaultStack, Stack};
use nyash_os::memory::address_space;

use crate::{Halt, Raised, Session};

const WASM: bool = cfg!(target_family = "wasm");
const MAX_USABLE: usize = if WASM {
    2 << 20
} else if cfg!(feature = "system-cells") {
    // A memory checker takes time for every byte that is reserved.
    32 << 20
} else {
    256 << 20
};
pub(crate) const RESERVE: usize = if WASM { 256 << 10 } else { 4 << 20 };
const SLACK: usize = 16 << 20;

/// The part for ordinary calls. A small address space is mostly left to the heap, and from 1 GiB on, nothing is given up.
#[inline]
fn usable() -> usize {
    let space = address_space();
    MAX_USABLE.min(if space < 512 << 20 { space / 8 } else { space / 4 })
}

/// What a session with that limit on memory may use of it.
pub(crate) fn allowance(max_memory: usize) -> usize {
    usable().min(max_memory / 2)
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr() as usize
}

/// Runs `work` on a stack that is large enough for source nested to the limit.
pub fn on_large_stack<R>(work: impl FnOnce() -> R) -> std::io::Result<R> {
    StackPool::default().run(work)
}

/// Stacks that no session is running on, kept since mapping one costs more than a short run.
#[derive(Default)]
pub(crate) struct StackPool {
    #[cfg(not(target_family = "wasm"))]
    idle: std::sync::Mutex<Vec<DefaultStack>>,
}

#[cfg(not(target_family = "wasm"))]
thread_local! {
    /// The stack that a session of this thread last ran on. It is boxed so that each call moves only one word.
    static AT_HAND: std::cell::Cell<Option<Box<DefaultStack>>> = const { std::cell::Cell::new(None) };
}

#[cfg(not(target_family = "wasm"))]
impl StackPool {
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> std::io::Result<R> {
        let mut stack = self.take()?;
        let result = corosensei::on_stack(&mut stack, work);
        self.put(stack);
        Ok(result)
    }

    /// As [`Self::run`], on the stack that the thread has at hand. `work` is given the stack's highest address.
    #[inline(always)]
    fn run_at_hand<R>(&self, work: impl FnOnce(usize) -> R) -> std::io::Result<R> {
        // A thread that is ending has nothing at hand, and keeps nothing.
        let mut stack = AT_HAND
            .try_with(std::cell::Cell::take)
            .ok()
            .flatten()
            .map_or_else(|| self.take().map(Box::new), Ok)?;
        let top = stack.base().get();
        // The switch would copy a result as a whole, which stalls the processor just after its parts have been written.
        let mut result = None;
        corosensei::on_stack(&mut *stack, || result = Some(work(top)));
        if let Ok(Some(other)) = AT_HAND.try_with(|at_hand| at_hand.replace(Some(stack))) {
            self.put(*other);
        }
        Ok(result.expect("the work has run"))
    }

    /// Takes over the stack that the thread has at hand, so that its memory goes when the runtime does.
    pub fn take_back(&self) {
        if let Ok(Some(stack)) = AT_HAND.try_with(std::cell::Cell::take) {
            self.put(*stack);
        }
    }

    #[cold]
    pub fn take(&self) -> std::io::Result<DefaultStack> {
        let reused = self.idle.lock().unwrap_or_else(std::sync::PoisonError::into_inner).pop();
        reused.map_or_else(|| nyash_os::stacks::new(usable() + RESERVE + SLACK), Ok)
    }

    #[cold]
    pub fn put(&self, stack: DefaultStack) {
        self.idle.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push(stack);
    }
}

#[cfg(target_family = "wasm")]
impl StackPool {
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> std::io::Result<R> {
        Ok(work())
    }

    fn run_at_hand<R>(&self, work: impl FnOnce(usize) -> R) -> std::io::Result<R> {
        Ok(work(stack_pointer()))
    }

    pub fn take_back(&self) {}
}

impl Session {
    /// Runs `work` on the session's stack. A host does all that may run Nyash code, or release a value, inside this.
    #[inline(always)]
    pub fn enter<R>(&self, work: impl FnOnce() -> Result<R, Raised>) -> Result<R, Raised> {
        /// Puts back the limit that the session had.
        struct Leave<'a>(&'a Session, usize);
        impl Drop for Leave<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.set_stack_limit(self.1);
            }
        }

        let limit = self.stack_limit.get();
        if limit != 0 && self.is_on_own_stack() {
            return work();
        }
        let result = self.runtime.stacks.run_at_hand(|top| {
            let _leave = Leave(self, limit);
            self.set_stack_limit(top.saturating_sub(self.stack_allowance).max(1));
            let result = work();
            // The host may look at a file as soon as it has its turn.
            match result {
                Ok(_) => self.send_held()?,
                Err(_) => self.send_held_or_report(),
            }
            result
        });
        result.unwrap_or_else(|_| Err(self.stop(Halt::OutOfMemory)))
    }

    /// A session that is running may be entered again from another's stack, where its limit means nothing.
    #[inline]
    fn is_on_own_stack(&self) -> bool {
        let depth = (self.stack_limit.get() + self.stack_allowance).wrapping_sub(stack_pointer());
        WASM || depth < usable() + RESERVE + SLACK / 2
    }
}
