//! Safepoints: where a run notices a full stack, an interrupt, or a heap that wants collecting.
//!
//! One word serves for all three. It holds the stack's limit, so that a function entry needs only compare its stack
//! pointer with it; anything else that needs attention sets it to the maximum, which fails that comparison too.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::held::Held;
use crate::stack::{RESERVE, stack_pointer};
use crate::{ErrorKind, Halt, Raised, Session};

const ATTENTION: usize = usize::MAX;
const COLLECTS_OFTEN: bool = cfg!(feature = "collect-often");

/// Ends a session's run from any thread. It does nothing once the session is gone.
#[derive(Clone)]
pub struct Interrupter {
    request: Arc<Mutex<Request>>,
    held: Held,
}

struct Request {
    /// The address of the session's word, or 0.
    word: usize,
    halt: Option<Halt>,
    signal: Option<i32>,
}

impl Request {
    fn post(&mut self, halt: Halt) {
        self.halt.get_or_insert(halt);
        self.get_attention();
    }

    fn get_attention(&self) {
        if self.word != 0 {
            // SAFETY: the session clears the address, under the lock on this request, before it goes.
            unsafe { &*(self.word as *const AtomicUsize) }.store(ATTENTION, Ordering::SeqCst);
        }
    }
}

impl Interrupter {
    pub fn interrupt(&self, halt: Halt) {
        self.lock().post(halt);
    }

    /// For a signal handler, which must not wait for the code that it has interrupted. Gives whether it succeeded.
    pub fn try_interrupt(&self, halt: Halt) -> bool {
        self.request.try_lock().map(|mut request| request.post(halt)).is_ok()
    }

    /// As [`Self::try_interrupt`], but the run ends as by `exit(128 + signal)`, so its handlers and finalisers run.
    pub fn try_signal(&self, signal: i32) -> bool {
        let Ok(mut request) = self.request.try_lock() else { return false };
        request.signal.get_or_insert(signal);
        request.get_attention();
        true
    }

    /// Whether the session has yet to notice an interrupt or a signal. It never waits either.
    pub fn is_waiting(&self) -> bool {
        self.request.try_lock().is_ok_and(|request| request.halt.is_some() || request.signal.is_some())
    }

    /// For a signal handler that is about to end the process: sends the bytes that the session holds back from a file.
    /// It gives none if the signal came in the middle of a write.
    pub fn try_last_send(&self) -> Option<io::Result<()>> {
        self.held.try_send()
    }

    /// Has a worker leave as SIGTERM would.
    pub(crate) fn terminate(&self) {
        let mut request = self.lock();
        request.signal.get_or_insert(nyash_os::SIGTERM);
        request.get_attention();
    }

    /// Makes the session take its next safepoint.
    pub(crate) fn get_attention(&self) {
        self.lock().get_attention();
    }

    pub(crate) fn detach(&self) {
        self.lock().word = 0;
    }

    /// The halt and the signal that are waiting.
    pub(crate) fn take(&self) -> (Option<Halt>, Option<i32>) {
        let mut request = self.lock();
        (request.halt.take(), request.signal.take())
    }

    fn lock(&self) -> MutexGuard<'_, Request> {
        self.request.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The word while nothing has asked for attention.
#[inline]
fn resting_word(stack_limit: usize) -> usize {
    if COLLECTS_OFTEN { ATTENTION } else { stack_limit }
}

impl Session {
    /// Compiled loops that neither call nor allocate notice it only under [`crate::Limits::interruptible`].
    pub fn interrupter(&self) -> Interrupter {
        let word = &raw const self.safepoint_word as usize;
        let make = || Interrupter {
            request: Arc::new(Mutex::new(Request { word, halt: None, signal: None })),
            held: self.held.clone(),
        };
        self.interrupter.get_or_init(make).clone()
    }

    /// For function entries and loops. It may collect cycles, and so run finalisers.
    #[inline(always)]
    pub fn safepoint(&self) -> Result<(), Raised> {
        if self.wants_safepoint() { self.attend() } else { Ok(()) }
    }

    #[inline(always)]
    pub(crate) fn wants_safepoint(&self) -> bool {
        stack_pointer() < self.safepoint_word.load(Ordering::Relaxed)
    }

    /// Whether a safepoint has work to do, the stack aside.
    #[inline(always)]
    pub fn wants_attention(&self) -> bool {
        self.safepoint_word.load(Ordering::Relaxed) == ATTENTION
    }

    /// For long library calls: fails if the run has been ended, or the heap is far past its limit. It runs no Nyash code.
    #[inline]
    pub fn poll(&self) -> Result<(), Raised> {
        if self.wants_attention() { self.check_ended().and_then(|()| self.admit(0)) } else { Ok(()) }
    }

    /// The slow path of a safepoint.
    #[cold]
    #[inline(never)]
    pub fn attend(&self) -> Result<(), Raised> {
        // The word is reset first, so that an interrupt from now on sets it again.
        self.safepoint_word.store(resting_word(self.stack_limit.get()), Ordering::SeqCst);
        self.relay_output();
        self.declare_footprint(0);
        self.check_ended()?;
        let reserve = if self.may_use_reserve() { RESERVE } else { 0 };
        // Past the limit by a little at most, since this frame is below the one that asked.
        if stack_pointer() + reserve < self.stack_limit.get() {
            return Err(self.stack_overflow());
        }
        self.tidy_if_due();
        if self.heap.wants_collection() || COLLECTS_OFTEN && self.heap.affords_extra_collection() {
            if self.heap.wants_collection() {
                self.collect_what_is_due()
            } else {
                _ = self.collect_cycles()
            }
            self.declare_footprint(0);
            let footprint = self.heap.footprint() + self.kin.others_footprint.get();
            if footprint > self.limits.max_memory.max(self.tolerated_footprint.get()) {
                return Err(self.stop(Halt::MemoryLimit));
            }
        }
        self.deliver_exit()
    }

    /// For a session that goes on after it has passed its memory limit. Its variables may still hold too much, and the
    /// code that would let go of them needs a little room to run.
    pub(crate) fn tolerate_footprint(&self) {
        const ROOM: usize = 256 << 10;
        let (footprint, limit) = (self.heap.footprint(), self.limits.max_memory);
        let most = limit.saturating_add(limit / 2);
        self.tolerated_footprint.set(if footprint > limit { most.min(footprint + ROOM) } else { 0 });
    }

    /// Finalisers and handlers get more stack than other code, so that they can run while a StackOverflow unwinds.
    pub fn may_use_reserve(&self) -> bool {
        self.finalising.get() > 0 || !self.suspended.borrow().is_empty()
    }

    #[cold]
    pub fn stack_overflow(&self) -> Raised {
        self.raise(ErrorKind::StackOverflow, "too many nested calls")
    }

    pub(crate) fn request_attention(&self) {
        self.safepoint_word.store(ATTENTION, Ordering::Relaxed);
    }

    /// Outside the session's stack no code looks at the word, so it is left for the next entry, which then mostly finds it right.
    #[inline]
    pub(crate) fn set_stack_limit(&self, limit: usize) {
        self.stack_limit.set(limit);
        if limit == 0 {
            return;
        }
        let word = self.safepoint_word.load(Ordering::Relaxed);
        // A request for attention stays.
        if word != resting_word(limit) && word != ATTENTION {
            _ = self.safepoint_word.compare_exchange(
                word,
                resting_word(limit),
                Ordering::SeqCst,
                Ordering::SeqCst,
            );
        }
    }

    #[cold]
    fn check_ended(&self) -> Result<(), Raised> {
        self.notice_interrupts();
        match self.halt() {
            Some(halt) => Err(self.stop(halt)),
            None => self.deliver_ending(),
        }
    }

    /// Takes over what the interrupter has been asked for, and raises nothing yet.
    pub(crate) fn notice_interrupts(&self) {
        let Some(interrupter) = self.interrupter.get() else { return };
        let (halt, signal) = interrupter.take();
        if let Some(halt) = halt {
            self.halted.borrow_mut().get_or_insert(halt);
        }
        if let Some(signal) = signal {
            self.note_signal(signal);
        }
    }

    /// Raises the `exit` of an implicit finaliser, once no finaliser is running.
    pub(crate) fn deliver_exit(&self) -> Result<(), Raised> {
        match self.deferred_exit.get() {
            None => Ok(()),
            Some(_) if self.finalising.get() > 0 => {
                self.request_attention();
                Ok(())
            }
            Some(status) => {
                self.deferred_exit.set(None);
                Err(self.exit(status.into()))
            }
        }
    }
}
