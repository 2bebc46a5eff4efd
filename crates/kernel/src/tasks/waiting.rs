//! Waiting, as providers see it.
//!
//! A task leaves its [`Ticket`] with whatever it waits for, and waits. A ticket is good for that one wait, so nobody need take it back.
//! Where a turn cannot end, as in a finaliser, the wait *blocks* the session instead.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::{MAIN, TaskId};
use crate::ending::Cleaning;
use crate::errors::Pending;
use crate::{ErrorKind, Raised, Session};

/// Stands for whichever task blocks the session.
const BLOCKED: TaskId = MAIN - 1;

/// The one wait that needs neither a task nor anything outside to end it.
const SLEEP: &str = "for some time";

/// Names one wait of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    task: TaskId,
    number: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// For messages, after "waits": "to receive from a channel".
    pub what: &'static str,
    /// By [`crate::Host::monotonic_time`]. With zero, the task only lets those run that are ready.
    pub until: Option<Duration>,
    /// Whether something other than a task may end it, such as a thread or a socket.
    pub is_outside: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Cancellation {
    #[default]
    NotAsked,
    Asked,
    /// Even a handler is cut short.
    Forced,
    Delivered,
}

/// What the session holds for the task whose turn it is.
pub(super) struct Aside {
    suspended_errors: Vec<Option<Pending>>,
    data_depth: usize,
    cleaning: Cleaning,
}

impl super::Task {
    fn must_leave(&self) -> bool {
        self.cancellation == Cancellation::Forced
            || self.cancellation == Cancellation::Asked && !self.is_shielded
    }
}

impl Session {
    /// For the next wait of the code that is running.
    #[inline]
    pub fn ticket(&self) -> Ticket {
        match self.may_end_turn().then(|| self.tasks.turn.get().task) {
            Some(task) => Ticket { task, number: self.tasks.with(task, |task| task.ticket) },
            None => Ticket { task: BLOCKED, number: self.tasks.blocked.get() },
        }
    }

    /// Whether its wait has yet to end.
    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        ticket.number
            == if ticket.task == BLOCKED {
                self.tasks.blocked.get()
            } else {
                self.tasks.with(ticket.task, |task| task.ticket)
            }
    }

    /// Ends that wait, and gives whether it had not ended yet. The task runs after those that are ready already.
    #[inline]
    pub fn wake(&self, ticket: Ticket) -> bool {
        let is_waiting = self.is_waiting(ticket);
        if is_waiting && ticket.task == BLOCKED {
            self.tasks.blocked.set(self.tasks.next_serial());
        } else if is_waiting {
            self.make_ready(ticket.task, false);
        }
        is_waiting
    }

    /// Lets other tasks run until the ticket is woken. Gives false if the time is up first. It raises if the task is cancelled, if
    /// the run ends, or for the main task if nothing can end the wait.
    ///
    /// Any box may be used or finalised meanwhile, so the caller holds no borrow. Nothing may point into the caller's stack.
    pub fn wait(&self, wait: Wait) -> Result<bool, Raised> {
        let id = self.tasks.turn.get().task;
        if !self.may_end_turn() {
            return self.block(wait);
        } else if id == MAIN {
            self.begin_wait(MAIN, wait);
            self.run_others().inspect_err(|_| self.abandon_wait(MAIN))?;
            return Ok(self.tasks.with(MAIN, |task| !task.has_timed_out));
        }
        self.poll()?;
        let is_shielded = self.is_in_handler();
        self.tasks.with(id, |task| task.is_shielded = is_shielded);
        self.leave_if_cancelled(id)?;
        self.begin_wait(id, wait);
        let suspended_errors = self.suspended.borrow_mut().split_off(self.tasks.turn.get().suspended_errors);
        let aside =
            Aside { suspended_errors, data_depth: self.data_depth.get(), cleaning: self.take_cleaning() };
        self.go_on(self.tasks.fibers.suspend(self, aside)?)
    }

    /// Waits until `attempt` gives something, or gives `None` if the time is up first. An attempt that fails leaves a ticket, and must
    /// do no harm if it is made again: in WebAssembly, a task goes on by calling the whole method anew.
    #[inline]
    pub fn wait_until<T>(
        &self,
        wait: Wait,
        mut attempt: impl FnMut() -> Result<Option<T>, Raised>,
    ) -> Result<Option<T>, Raised> {
        let mut is_in_time = self.tasks.fibers.take_replayed().map_or(Ok(true), |aside| self.go_on(aside))?;
        while is_in_time {
            if let Some(found) = attempt()? {
                return Ok(Some(found));
            }
            is_in_time = self.wait(wait)?;
        }
        Ok(None)
    }

    /// Whether [`Self::wait_until`] has just failed only so that the method is called anew.
    #[inline]
    pub fn will_replay(&self) -> bool {
        self.tasks.fibers.will_replay()
    }

    /// Waits for a future of Rust's, or gives `None` if the time is up first.
    pub fn block_on<T>(
        &self,
        until: Option<Duration>,
        future: impl Future<Output = T>,
    ) -> Result<Option<T>, Raised> {
        self.wait_for_future(Wait { what: "for something outside", until, is_outside: true }, future)
    }

    /// The same for one that needs other tasks to run. Where none can, it raises rather than wait for ever.
    pub fn block_on_tasks<T>(
        &self,
        what: &'static str,
        future: impl Future<Output = T>,
    ) -> Result<T, Raised> {
        let output =
            self.wait_for_future(Wait { what, until: None, is_outside: self.may_end_turn() }, future)?;
        Ok(output.expect("the wait has no end in time"))
    }

    fn wait_for_future<T>(&self, wait: Wait, future: impl Future<Output = T>) -> Result<Option<T>, Raised> {
        // Others may point into a future that has been polled, so it cannot stay on the stack.
        let mut future: Pin<Box<_>> = Box::pin(future);
        self.wait_until(wait, || {
            loop {
                let ticket = self.ticket();
                match future.as_mut().poll(&mut Context::from_waker(&self.waker())) {
                    Poll::Ready(output) => return Ok(Some(output)),
                    Poll::Pending if self.is_waiting(ticket) => return Ok(None),
                    // The poll has run a finaliser that waited, and that has heard the call.
                    Poll::Pending => {}
                }
            }
        })
    }

    pub fn sleep(&self, duration: Duration) -> Result<(), Raised> {
        let until =
            if duration.is_zero() { duration } else { self.host().monotonic_time().saturating_add(duration) };
        self.wait_until(Wait { what: SLEEP, until: Some(until), is_outside: false }, || Ok(None::<()>))
            .map(drop)
    }

    /// Has a task leave from its wait, or from the next one if it is running or in a handler.
    pub(super) fn cancel(&self, id: TaskId, cancellation: Cancellation) {
        let must_wake = self.tasks.with(id, |task| {
            if task.cancellation == Cancellation::NotAsked || cancellation == Cancellation::Forced {
                task.cancellation = cancellation;
            }
            task.wait.is_some() && task.must_leave()
        });
        if must_wake {
            self.make_ready(id, false);
        }
    }

    #[inline]
    pub(crate) fn may_end_turn(&self) -> bool {
        let turn = self.tasks.turn.get();
        !turn.is_pinned
            && self.finalising.get() == turn.finalising
            && !self.is_in_explicit_finaliser()
            && (turn.task == MAIN || self.tasks.fibers.can_suspend(self))
    }

    fn go_on(&self, aside: Aside) -> Result<bool, Raised> {
        self.suspended.borrow_mut().extend(aside.suspended_errors);
        self.data_depth.set(aside.data_depth);
        self.restore_cleaning(aside.cleaning);
        let id = self.tasks.turn.get().task;
        if let Some(halt) = self.halt() {
            return Err(self.stop(halt));
        }
        self.leave_if_cancelled(id)?;
        Ok(self.tasks.with(id, |task| !task.has_timed_out))
    }

    fn leave_if_cancelled(&self, id: TaskId) -> Result<(), Raised> {
        if !self.tasks.with(id, |task| task.must_leave()) {
            return Ok(());
        }
        self.tasks.with(id, |task| {
            (task.cancellation, task.ticket) = (Cancellation::Delivered, self.tasks.next_serial())
        });
        Err(self.begin_to_leave())
    }

    fn begin_wait(&self, id: TaskId, wait: Wait) {
        let ticket = self.tasks.with(id, |task| {
            task.wait = Some(wait);
            task.ticket
        });
        self.tasks.outside.waits.update(|waits| waits + usize::from(wait.is_outside));
        match wait.until {
            Some(Duration::ZERO) => self.make_ready(id, true),
            Some(until) => _ = self.tasks.timers.borrow_mut().insert((until, ticket), id),
            None => {}
        }
    }

    /// Its ticket is stale from now on. One that has only taken a ticket so far is running, and stays so.
    pub(super) fn make_ready(&self, id: TaskId, has_timed_out: bool) {
        let (wait, ticket) = self.tasks.with(id, |task| {
            task.has_timed_out = has_timed_out;
            (task.wait.take(), std::mem::replace(&mut task.ticket, self.tasks.next_serial()))
        });
        let Some(wait) = wait else { return };
        self.tasks.outside.waits.update(|waits| waits - usize::from(wait.is_outside));
        if let Some(until) = wait.until.filter(|until| !until.is_zero()) {
            self.tasks.timers.borrow_mut().remove(&(until, ticket));
        }
        self.tasks.ready.borrow_mut().push_back(id);
    }

    pub(super) fn abandon_wait(&self, id: TaskId) {
        self.make_ready(id, false);
        self.tasks.ready.borrow_mut().retain(|&ready| ready != id);
    }

    fn block(&self, wait: Wait) -> Result<bool, Raised> {
        let ticket = self.ticket();
        let outcome = self.block_for(ticket, wait);
        self.wake(ticket);
        outcome
    }

    fn block_for(&self, ticket: Ticket, wait: Wait) -> Result<bool, Raised> {
        let turn = self.tasks.turn.get();
        let is_finalising = self.finalising.get() > turn.finalising || self.is_in_explicit_finaliser();
        // Otherwise it is WebAssembly that cannot leave this place, and to block would change the order of the tasks.
        let may_block = is_finalising || turn.is_pinned;
        if !may_block || !wait.is_outside && wait.what != SLEEP {
            let place = if is_finalising {
                "a finaliser"
            } else {
                "a function that the host or the library has called here"
            };
            let message = format!("{place} cannot wait {}, since no other task may run", wait.what);
            return Err(self.raise(ErrorKind::Value, message));
        }
        loop {
            self.poll()?;
            self.take_wakes();
            if !self.is_waiting(ticket) {
                return Ok(true);
            } else if wait.until.is_some_and(|until| until <= self.host().monotonic_time()) {
                return Ok(false);
            }
            self.idle(wait.until, wait.is_outside, false)?;
        }
    }
}
