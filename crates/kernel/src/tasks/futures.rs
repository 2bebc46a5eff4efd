//! A FutureBox: the task that is to fill it, or else a value or an error, and whether anyone has asked for that.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use nyash_model::hir::UnaryOp;

use super::waiting::Cancellation;
use super::{TaskId, Ticket, Wait};
use crate::dispatch::slots_of;
use crate::protocol::refusal;
use crate::{ClassId, ErrorKind, Outcome, Raised, Session, Tag, Value};

const CONTENT: u32 = 0;
/// Null for a value. For an error, whether it has been asked for. Until then, the task's id.
const STATE: u32 = 1;
/// When it was filled, which says which of several came first.
const MOMENT: u32 = 2;

/// One wait for some tasks.
pub(super) struct Watch {
    ticket: Ticket,
    /// How many must still end.
    left: Cell<usize>,
    /// Whether one that fails is enough.
    heeds_failure: bool,
}

/// The waits for all tasks of a list that may grow meanwhile.
#[derive(Default)]
pub struct Joins(RefCell<Vec<Rc<Watch>>>);

impl Watch {
    pub fn note(&self, session: &Session, has_failed: bool) {
        self.left.update(|left| left.saturating_sub(1));
        if self.left.get() == 0 || has_failed && self.heeds_failure {
            session.wake(self.ticket);
        }
    }
}

impl Value {
    /// For a FutureBox: whether its task has ended.
    pub fn is_ready(&self) -> bool {
        self.task().is_none()
    }

    fn task(&self) -> Option<TaskId> {
        (self.class() == ClassId::FUTURE)
            .then(|| slots_of(self).get(STATE).as_integer())?
            .map(|id| id as TaskId)
    }

    fn has_failed(&self) -> bool {
        slots_of(self).get(STATE).as_bool().is_some()
    }
}

fn earliest(futures: &[Value], test: fn(&Value) -> bool) -> Option<&Value> {
    futures
        .iter()
        .filter(|future| test(future))
        .min_by_key(|future| slots_of(future).get(MOMENT).as_integer())
}

fn for_a_task(until: Option<Duration>) -> Wait {
    Wait { what: "for another task", until, is_outside: false }
}

impl Session {
    /// A future that holds a value, or an error that has been caught.
    pub fn future(&self, result: Result<Value, Value>) -> Value {
        let future = self.pending_future(0);
        self.fill_future(&future, result, false);
        future
    }

    /// `await future`
    #[inline]
    pub fn await_future(&self, future: &Value) -> Outcome {
        self.await_until(future, None).map(Option::unwrap_or_default)
    }

    /// The same, or `None` if that time comes first.
    #[inline]
    pub fn await_until(&self, future: &Value, until: Option<Duration>) -> Result<Option<Value>, Raised> {
        if future.class() != ClassId::FUTURE {
            return Err(self.refuse(|found| refusal::operand(UnaryOp::Await, found), future));
        }
        self.wait_for_end(future, until)?;
        future.is_ready().then(|| self.content_of(future)).transpose()
    }

    /// The values of some futures, in order. The first error cancels the rest.
    pub fn await_all(&self, futures: &[Value]) -> Outcome {
        self.wait_until(for_a_task(None), || Ok(self.watch_all(futures).is_none().then_some(())))?;
        match earliest(futures, Value::has_failed) {
            Some(failed) => self.decide_by(failed, futures),
            None => self.list(futures.iter().map(|future| slots_of(future).get(CONTENT))),
        }
    }

    /// Waits until [`Self::await_all`] of a list would not. Whoever adds to the list meanwhile calls [`Self::add_to_joins`].
    pub fn wait_to_join(&self, futures: &RefCell<Vec<Value>>, joins: &Joins) -> Result<(), Raised> {
        let attempt = || {
            let Some(watch) = self.watch_all(&futures.borrow()) else { return Ok(Some(())) };
            let mut watches = joins.0.borrow_mut();
            watches.retain(|watch| self.is_waiting(watch.ticket));
            watches.push(watch);
            Ok(None)
        };
        self.wait_until(for_a_task(None), attempt).map(drop)
    }

    pub fn add_to_joins(&self, future: &Value, joins: &Joins) {
        for watch in joins.0.borrow().iter() {
            watch.left.update(|left| left + 1);
            match future.task() {
                Some(id) => self.add_watch(id, watch),
                None => watch.note(self, future.has_failed()),
            }
        }
    }

    /// The value or the error of the first of some futures to be ready. The rest are cancelled.
    pub fn await_first(&self, futures: &[Value]) -> Outcome {
        self.wait_until(for_a_task(None), || {
            let running: Vec<_> = futures.iter().filter_map(Value::task).collect();
            Ok(if running.len() < futures.len() { Some(()) } else { self.watch(&running, 1) })
        })?;
        self.decide_by(earliest(futures, Value::is_ready).expect("one is ready"), futures)
    }

    /// Has the task of a future leave from its wait, when it next runs.
    pub fn cancel_task(&self, future: &Value) {
        future.task().into_iter().for_each(|id| self.cancel(id, Cancellation::Asked));
    }

    /// `await future`, for a task that is part of the caller's work: however the caller leaves, that is cancelled. A caller that is
    /// cancelled itself waits for it to clean up, since nobody else could.
    pub fn await_own(&self, future: &Value) -> Outcome {
        self.await_future(future).inspect_err(|_| {
            self.cancel_task(future);
            let cancellation = self.pending.borrow_mut().take_if(|pending| pending.is_cancellation());
            if cancellation.is_some() && self.wait_for_end(future, None).is_ok() {
                self.pending.replace(cancellation);
            }
        })
    }

    #[inline]
    fn wait_for_end(&self, future: &Value, until: Option<Duration>) -> Result<(), Raised> {
        let attempt = || Ok(future.task().map_or(Some(()), |id| self.watch(&[id], 1)));
        self.wait_until(for_a_task(until), attempt).map(drop)
    }

    pub(crate) fn finalise_future(&self, future: &Value) -> Result<(), Raised> {
        let slots = slots_of(future);
        if slots.get(STATE).as_bool() == Some(false) { Err(self.throw(slots.get(CONTENT))) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn pending_future(&self, task: TaskId) -> Value {
        self.record(
            Tag::Record,
            ClassId::FUTURE,
            0,
            [Value::NULL, i64::from(task).into(), Value::NULL].into_iter(),
        )
    }

    /// Gives whether the task has failed. What no `catch` would take, other than its cancellation, stays under way.
    #[inline]
    pub(super) fn settle_future(&self, future: &Value, outcome: Outcome) -> bool {
        match outcome {
            Ok(value) => self.fill_future(future, Ok(value), false),
            Err(Raised) if self.error_fits(None) => self.fill_future(future, Err(self.catch()), false),
            Err(Raised) => {
                let mut under_way = self.pending.take();
                if let Some(cancellation) = under_way.take_if(|pending| pending.is_cancellation()) {
                    self.note_cancelled_in(cancellation.trace());
                }
                _ = self.raise(ErrorKind::Cancelled, "the task was cancelled");
                self.fill_future(future, Err(self.catch()), true);
                self.pending.replace(under_way);
            }
        }
        future.has_failed()
    }

    /// For the main task.
    pub(super) fn wait_for_tasks(&self, all: &[TaskId]) -> Result<(), Raised> {
        self.watch(all, all.len());
        self.wait_for_others()
    }

    /// The same for those that are yet to be started too.
    pub(super) fn wait_for_last_task(&self) -> Result<(), Raised> {
        self.tasks.last_call.set(Some(self.ticket()));
        self.wait_for_others()
    }

    fn wait_for_others(&self) -> Result<(), Raised> {
        self.wait(Wait { what: "for the others to end", ..for_a_task(None) }).map(drop)
    }

    #[inline]
    fn fill_future(&self, future: &Value, result: Result<Value, Value>, is_asked_for: bool) {
        let (slots, has_failed) = (slots_of(future), result.is_err());
        slots.replace(CONTENT, result.unwrap_or_else(|error| error));
        slots.replace(STATE, if has_failed { is_asked_for.into() } else { Value::NULL });
        slots.replace(MOMENT, (self.tasks.next_serial() as i64).into());
        if has_failed {
            slots.ask_for_finaliser();
            self.has_made_clean_up.set(true);
        }
    }

    #[inline]
    fn content_of(&self, future: &Value) -> Outcome {
        let slots = slots_of(future);
        if slots.get(STATE).is_null() {
            return Ok(slots.get(CONTENT));
        }
        slots.replace(STATE, true.into());
        Err(self.throw(slots.get(CONTENT)))
    }

    fn decide_by(&self, decisive: &Value, futures: &[Value]) -> Outcome {
        for future in futures {
            self.cancel_task(future);
            // A moment later it would have been cancelled, so its error is not reported as forgotten.
            if future.has_failed() {
                slots_of(future).replace(STATE, true.into());
            }
        }
        self.content_of(decisive)
    }

    /// Has the present ticket woken once so many of those tasks have ended. Like any attempt that must wait, it gives nothing.
    fn watch(&self, tasks: &[TaskId], count: usize) -> Option<()> {
        self.new_watch(tasks, count, false);
        None
    }

    /// Gives nothing if all have ended, or one has failed.
    fn watch_all(&self, futures: &[Value]) -> Option<Rc<Watch>> {
        let running: Vec<_> = futures.iter().filter_map(Value::task).collect();
        let is_over = running.is_empty() || futures.iter().any(Value::has_failed);
        (!is_over).then(|| self.new_watch(&running, running.len(), true))
    }

    fn new_watch(&self, tasks: &[TaskId], count: usize, heeds_failure: bool) -> Rc<Watch> {
        let watch = Rc::new(Watch { ticket: self.ticket(), left: Cell::new(count), heeds_failure });
        tasks.iter().for_each(|&id| self.add_watch(id, &watch));
        watch
    }

    fn add_watch(&self, id: TaskId, watch: &Rc<Watch>) {
        let mut watches = self.tasks.with(id, |task| std::mem::take(&mut task.watches));
        // A task that lives long may be given up on again and again.
        if watches.len() == watches.capacity() {
            watches.retain(|watch| self.is_waiting(watch.ticket));
            watches.reserve(watches.len());
        }
        watches.push(watch.clone());
        self.tasks.with(id, |task| task.watches = watches);
    }
}
