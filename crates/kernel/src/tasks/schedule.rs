//! What the main task does while it waits, and how a run ends that has tasks.
//!
//! Tasks run in the order in which they became ready. A *round* is those that were ready when it began. Timers and the outside are
//! looked at only between rounds, so they cost a busy run little, and no task can starve them.

use std::cell::Cell;
use std::time::Duration;

use super::waiting::Cancellation;
use super::{MAIN, TaskId};
use crate::{ErrorKind, Raised, Session};

/// While tasks are busy, the reactor gets a turn this often.
const REACTOR_INTERVAL: Duration = Duration::from_millis(1);

/// When a host should poll again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// There is no task.
    Never,
    Now,
    In(Duration),
    /// Tasks wait, but none for a time.
    WhenWoken,
}

#[derive(Default)]
pub(super) struct Schedule {
    left_in_round: Cell<usize>,
    reactor_due: Cell<Duration>,
    /// Whether the end of the entry point waits for the tasks, as it does in a whole run.
    joins_at_end: Cell<bool>,
    is_cancelling: Cell<bool>,
    has_deadlock: Cell<bool>,
}

impl Session {
    /// Gives a turn to each task that is ready, and never blocks.
    pub fn poll_tasks(&self) -> Result<Due, Raised> {
        if !self.is_main_and_free() {
            return Err(
                self.raise(ErrorKind::Value, "tasks cannot be polled from inside a task or a finaliser")
            );
        }
        self.turn_reactor(Duration::ZERO, true)?;
        self.begin_round()?;
        for _ in 0..self.tasks.schedule.left_in_round.take() {
            let Some(id) = self.tasks.ready.borrow_mut().pop_front() else { break };
            self.resume(id)?;
        }
        let next = self.next_timer().map(|until| until.saturating_sub(self.host().monotonic_time()));
        // Nothing tells the host of a socket.
        let reactor = self.tasks.outside.has_reactor() && self.tasks.outside.is_expected();
        Ok(match next.into_iter().chain(reactor.then_some(REACTOR_INTERVAL)).min() {
            _ if !self.tasks.ready.borrow().is_empty() => Due::Now,
            Some(Duration::ZERO) => Due::Now,
            Some(left) => Due::In(left),
            None if self.tasks.table.borrow().alive() == 0 => Due::Never,
            None => Due::WhenWoken,
        })
    }

    /// Waits until no task is left. A deadlock is reported. After that or any failure, the tasks are cancelled.
    pub fn join_tasks(&self) -> Result<(), Raised> {
        let mut outcome = Ok(());
        while outcome.is_ok() && self.tasks.table.borrow().alive() > 0 {
            outcome = self.wait_for_last_task();
        }
        if outcome.is_err() && self.tasks.schedule.has_deadlock.take() {
            self.cancel_tasks();
            self.report(&self.take_failure());
            outcome = Ok(());
        }
        self.cancel_tasks();
        outcome
    }

    /// Cancels all tasks, latest first, and runs them to their end. Any error under way waits meanwhile. Gives whether there were any.
    pub fn cancel_tasks(&self) -> bool {
        if self.tasks.table.borrow().alive() == 0 || !self.is_main_and_free() {
            return false;
        }
        let (schedule, mut cancellation) = (&self.tasks.schedule, Cancellation::Asked);
        let (under_way, was_cancelling) = (self.pending.take(), schedule.is_cancelling.replace(true));
        // Handlers may start more.
        while self.tasks.table.borrow().alive() > 0 {
            let all = self.tasks.table.borrow().latest_first();
            if self.halt().is_some() {
                self.end_halted(&all);
                continue;
            }
            all.iter().for_each(|&id| self.cancel(id, cancellation));
            // Some may have been ready already.
            let age = |&id: &TaskId| std::cmp::Reverse(self.tasks.with(id, |task| task.serial));
            self.tasks.ready.borrow_mut().make_contiguous().sort_by_key(age);
            if self.wait_for_tasks(&all).is_err() {
                // Short of a deadlock among the handlers, that is an `exit` or a halt, and the run is ending anyway.
                cancellation = if schedule.has_deadlock.take() { Cancellation::Forced } else { cancellation };
                self.pending.take();
            }
        }
        schedule.is_cancelling.set(was_cancelling);
        drop(self.pending.replace(under_way));
        true
    }

    /// For a whole run, or an entry at the prompt.
    pub fn join_tasks_at_end(&self) {
        self.tasks.schedule.joins_at_end.set(true);
    }

    /// What the start function does before it releases its locals, however it is left.
    pub fn settle_tasks(&self) -> Result<(), Raised> {
        if !self.tasks.schedule.joins_at_end.get() {
            Ok(())
        } else if self.suspended.borrow().iter().any(Option::is_some) {
            self.cancel_tasks();
            Ok(())
        } else {
            self.join_tasks()
        }
    }

    /// Until the main task, which has begun to wait, is ready again.
    pub(super) fn run_others(&self) -> Result<(), Raised> {
        let schedule = &self.tasks.schedule;
        schedule.has_deadlock.set(false);
        loop {
            if schedule.left_in_round.get() == 0 {
                self.begin_round()?;
            }
            schedule.left_in_round.update(|left| left.saturating_sub(1));
            let next = self.tasks.ready.borrow_mut().pop_front();
            match next {
                Some(MAIN) => return Ok(()),
                Some(id) => self.resume(id)?,
                None => {
                    let (until, is_outside) = (self.next_timer(), self.tasks.outside.is_expected());
                    if until.is_none() && !is_outside {
                        return Err(self.deadlock());
                    }
                    let needs_kin =
                        until.is_none() && !self.tasks.outside.is_expected_beside(self.kin.waits.get());
                    let _stuck =
                        needs_kin.then(|| self.get_stuck().ok_or_else(|| self.deadlock())).transpose()?;
                    self.idle(until, is_outside, !schedule.is_cancelling.get())?;
                    self.observer().inspect(|observer| observer.idle(self));
                    schedule.left_in_round.set(0);
                    if self.tasks.outside.has_reactor() {
                        schedule.reactor_due.set(self.host().monotonic_time() + REACTOR_INTERVAL);
                    }
                }
            }
        }
    }

    fn is_main_and_free(&self) -> bool {
        let turn = self.tasks.turn.get();
        turn.task == MAIN && !turn.is_pinned && self.finalising.get() == 0 && !self.is_in_explicit_finaliser()
    }

    fn begin_round(&self) -> Result<(), Raised> {
        self.poll()?;
        let (schedule, has_reactor) = (&self.tasks.schedule, self.tasks.outside.has_reactor());
        if has_reactor || self.next_timer().is_some() {
            let now = self.host().monotonic_time();
            if has_reactor && now >= schedule.reactor_due.get() {
                schedule.reactor_due.set(now + REACTOR_INTERVAL);
                self.turn_reactor(Duration::ZERO, !schedule.is_cancelling.get())?;
            }
            // What has happened in time counts, even if the session was too busy to see it.
            self.take_wakes();
            while let Some(id) = self.timer_up(now) {
                self.make_ready(id, true);
            }
        }
        self.take_wakes();
        schedule.left_in_round.set(self.tasks.ready.borrow().len());
        Ok(())
    }

    fn next_timer(&self) -> Option<Duration> {
        self.tasks.timers.borrow().first_key_value().map(|((until, _), _)| *until)
    }

    fn timer_up(&self, now: Duration) -> Option<TaskId> {
        self.tasks
            .timers
            .borrow()
            .first_key_value()
            .filter(|((until, _), _)| *until <= now)
            .map(|(_, &id)| id)
    }

    /// Each only releases what it holds, since no code runs any more.
    fn end_halted(&self, all: &[TaskId]) {
        all.iter().for_each(|&id| self.make_ready(id, false));
        self.tasks.ready.borrow_mut().clear();
        for &id in all {
            _ = self.resume(id);
            self.pending.take();
        }
    }

    #[cold]
    fn deadlock(&self) -> Raised {
        self.tasks.schedule.has_deadlock.set(true);
        self.raise_deadlock()
    }
}
