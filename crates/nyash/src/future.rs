//! Futures that a host's function gives, and that the host completes later.
//!
//! Each is a task that waits for a slot, which any thread may fill. The value stays a Rust value until that task runs, so it is
//! converted, and announced as a crossing, on the session's own thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use nyash_kernel::{self as kernel, ErrorKind, HostCode};

use crate::binding::{Fallible, Plain, guarded};
use crate::convert::Within;
use crate::error::OrError;
use crate::{Answer, Error, IntoNyash, Result, crossing};

/// A future for a host's function or method to return, and the means to complete it.
pub fn future<T>() -> (HostFuture<T>, Completer<T>) {
    let slot = Arc::new(Slot(Mutex::new(Contents { outcome: None, waker: None, is_wanted: true })));
    (HostFuture(slot.clone()), Completer(Some(slot)))
}

/// The program gets it as a FutureBox.
#[must_use]
pub struct HostFuture<T>(Arc<Slot<T>>);

/// It may go to any thread that `T` may, and outlive the session. Dropping it unused fails the future with CancelledError.
pub struct Completer<T>(Option<Arc<Slot<T>>>);

struct Slot<T>(Mutex<Contents<T>>);

struct Contents<T> {
    outcome: Option<Result<T>>,
    waker: Option<Waker>,
    is_wanted: bool,
}

impl<T> Slot<T> {
    fn lock(&self) -> MutexGuard<'_, Contents<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Completer<T> {
    /// What `await` then gives.
    pub fn complete(mut self, value: T) {
        self.fill(|| Ok(value));
    }

    /// What `await` then raises.
    pub fn fail(mut self, error: Error) {
        self.fill(|| Err(error));
    }

    /// False once the program has cancelled the future, or the session has ended. Completing it then does nothing.
    pub fn is_wanted(&self) -> bool {
        self.0.as_ref().is_some_and(|slot| slot.lock().is_wanted)
    }

    fn fill(&mut self, outcome: impl FnOnce() -> Result<T>) {
        let Some(slot) = self.0.take() else { return };
        let mut contents = slot.lock();
        if contents.is_wanted {
            contents.outcome = Some(outcome());
        }
        let waker = contents.waker.take();
        drop(contents);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        self.fill(|| Err(Error::of_kind(ErrorKind::Cancelled, "the host has given this future up")));
    }
}

impl<T: 'static> HostFuture<T> {
    /// Starts its task, and gives the FutureBox.
    ///
    /// # Safety
    /// The program was compiled [with tasks](crate::Nyash::with_host_futures), and `convert` gives a value of this session.
    #[doc(hidden)]
    pub unsafe fn start(
        self,
        session: &kernel::Session,
        convert: impl FnOnce(&kernel::Session, T) -> Result<kernel::Value> + 'static,
    ) -> Result<kernel::Value> {
        let task = move |session: &kernel::Session| {
            let arrived = session.block_on(None, std::future::poll_fn(|context| self.poll(context)));
            session.pinned(|| {
                // A value that came too late has the host's `Drop`, whose panic must not unwind through an engine.
                _ = catch_unwind(AssertUnwindSafe(|| drop(self)));
                let outcome = arrived?.expect("the wait has no time limit");
                guarded(session, "future", || Ok(crossing::complete(session, convert(session, outcome?)?)))
            })
        };
        session.start_native_task(task).or_error(session)
    }

    fn poll(&self, context: &Context) -> Poll<Result<T>> {
        let mut contents = self.0.lock();
        contents.waker = Some(context.waker().clone());
        contents.outcome.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for HostFuture<T> {
    fn drop(&mut self) {
        let mut contents = self.0.lock();
        contents.is_wanted = false;
        let unused = contents.outcome.take();
        drop(contents);
        drop(unused);
    }
}

impl<T: IntoNyash + 'static> Answer<Plain> for HostFuture<T> {
    const IS_FUTURE: bool = true;

    fn answer(self, Within(session): Within) -> Result<kernel::Value> {
        // SAFETY: whatever registers a closure that gives a future compiles with tasks, and a conversion checks its session.
        unsafe { self.start(session, |session, value| value.into_nyash(Within(session))) }
    }

    fn promise() -> HostCode {
        HostCode::References
    }
}

impl<T: IntoNyash + 'static, E: Into<Error>> Answer<Fallible> for Result<HostFuture<T>, E> {
    const IS_FUTURE: bool = true;

    fn answer(self, within: Within) -> Result<kernel::Value> {
        self.map_err(Into::into)?.answer(within)
    }

    fn promise() -> HostCode {
        HostCode::References
    }
}
