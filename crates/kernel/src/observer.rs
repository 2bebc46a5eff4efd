//! How a debugger, or a count of coverage, follows a program that was compiled with an [`nyash_model::Observation`].

use std::cell::Ref;
use std::rc::Rc;
use std::sync::Arc;

use nyash_model::hir::LocalId;
use nyash_model::{FunctionId, MarkId, Observation, Span, TypeTest};
use serde::{Deserialize, Serialize};

use crate::{Failure, Raised, Session, Value};

/// Makes the observer of a worker's session, on its thread.
pub type ObserverMaker = dyn Fn() -> Rc<dyn Observer> + Send + Sync;

/// Something that lasts for a while in one task, with the value that [`Observer::enter`] is given for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Extent {
    /// A call of a function that the source spells out. The value is a lambda's closure, or null.
    Call(FunctionId),
    /// A named variable of the innermost call. The value is its own, or the cell in which it lives.
    Variable(LocalId),
    /// Code whose errors go to a `catch` with this filter.
    Catch(Option<TypeTest>),
}

/// All but the first two methods need [`Observation::Frames`].
///
/// **Invariant.** In each task, extents are left in the reverse of the order in which they were entered, however the code is left.
/// The value of an extent stays alive until it is left or assigned, so an observer need hold no count on it.
pub trait Observer {
    /// That statement is about to run. An error is raised in its place.
    fn statement(&self, session: &Session, mark: MarkId) -> Result<(), Raised>;

    /// Without one, workers are not observed.
    fn for_workers(&self) -> Option<Arc<ObserverMaker>> {
        None
    }

    fn enter(&self, _session: &Session, _extent: Extent, _value: &Value) {}

    /// The running task's latest extent has ended.
    fn leave(&self, _session: &Session) {}

    /// A variable of the innermost call, which does not live in a cell, is about to take that value.
    fn assign(&self, _session: &Session, _local: LocalId, _value: &Value) {}

    /// That error has just been raised at that place, and nothing has been left yet.
    fn raised(&self, _session: &Session, _error: &Value, _place: Span) {}

    /// Every task waits. This is called many times a second for as long as that lasts.
    fn idle(&self, _session: &Session) {}

    /// The program has called `env.debug.stop()`.
    fn stop(&self, _session: &Session) -> Result<(), Raised> {
        Ok(())
    }
}

impl Session {
    #[inline]
    pub fn observer(&self) -> Option<&dyn Observer> {
        self.observer.get().filter(|_| !cfg!(target_family = "wasm")).map(|observer| &**observer)
    }

    /// A session keeps its first.
    pub fn set_observer(&self, observer: Rc<dyn Observer>) {
        _ = self.observer.set(observer);
    }

    pub fn reach(&self, mark: MarkId) -> Result<(), Raised> {
        self.observer().map_or(Ok(()), |observer| observer.statement(self, mark))
    }

    /// For an engine that has just given [`Self::locate`] that place.
    #[inline]
    pub fn observe_error(&self, place: Span) {
        if let Some(observer) = self.observer()
            && self.program().observes(Observation::Frames)
            && let Some(error) = self.error_that_began_at(place)
        {
            observer.raised(self, &error, place);
        }
    }

    /// Whether an error, an `exit` or a cancellation is under way.
    pub fn is_unwinding(&self) -> bool {
        self.pending.borrow().is_some()
    }

    /// Runs an observer's own code, while any error under way waits and no other task gets a turn. An `exit` in it is raised again
    /// once the program goes on.
    pub fn aside<R>(&self, work: impl FnOnce() -> Result<R, Raised>) -> Result<R, Failure> {
        self.suspended.borrow_mut().push(self.pending.take());
        let result = self.undisturbed(work).map_err(|_| self.take_failure());
        if let Err(Failure::Exit(status)) = result {
            self.deferred_exit.set(Some(status));
            self.request_attention();
        }
        _ = self.resume_error();
        result
    }
}

/// Ways to look into a provider's box that run no code.
impl Value {
    /// What it shows the collector.
    pub fn held(&self) -> Vec<Value> {
        let mut held = Vec::new();
        self.as_native().inspect(|state| state.trace(&mut |value| held.push(value.raw())));
        // SAFETY: the box keeps them alive.
        held.into_iter().map(|raw| unsafe { raw.retain().into_value() }).collect()
    }

    /// See [`crate::NyashBox::items`].
    pub fn items(&self) -> Option<Vec<Value>> {
        self.as_native()?.items()
    }

    /// See [`crate::NyashBox::bytes`].
    pub fn bytes(&self) -> Option<Ref<'_, [u8]>> {
        self.as_native()?.bytes()
    }
}
