//! Whose turn it is at a box that a task must have to itself across its waits, such as a database in a transaction.
//!
//! The others queue. Each that is let through wakes the next, so a long queue costs no more for each than a short one.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use nyash_kernel::{Raised, Session, Ticket, Wait};

pub struct Turns {
    wait: Wait,
    /// The task that is inside [`Self::hold`].
    holder: Cell<Option<u64>>,
    queue: RefCell<VecDeque<Ticket>>,
}

impl Turns {
    /// `what` is as in a [`Wait`].
    pub fn new(what: &'static str) -> Self {
        let wait = Wait { what, until: None, is_outside: false };
        Self { wait, holder: Cell::default(), queue: RefCell::default() }
    }

    /// Until no other task holds the box.
    #[inline]
    pub fn wait(&self, session: &Session) -> Result<(), Raised> {
        if self.is_open(session) { Ok(()) } else { self.join_queue(session) }
    }

    /// Keeps the other tasks out while `work` runs. It follows a [`Self::wait`].
    pub fn hold<R>(&self, session: &Session, work: impl FnOnce() -> R) -> R {
        let outer = self.holder.replace(Some(session.task_number()));
        let result = work();
        self.holder.set(outer);
        self.wake_next(session);
        result
    }

    #[inline]
    fn is_open(&self, session: &Session) -> bool {
        self.holder.get().is_none_or(|holder| holder == session.task_number())
    }

    #[cold]
    fn join_queue(&self, session: &Session) -> Result<(), Raised> {
        self.queue.borrow_mut().push_back(session.ticket());
        let mut waited = session.wait(self.wait);
        while waited.is_ok() && !self.is_open(session) {
            // Another has taken the turn since this one was woken.
            self.queue.borrow_mut().push_front(session.ticket());
            waited = session.wait(self.wait);
        }
        self.wake_next(session);
        waited.map(drop)
    }

    fn wake_next(&self, session: &Session) {
        if self.holder.get().is_none() {
            let mut queue = self.queue.borrow_mut();
            while queue.pop_front().is_some_and(|ticket| !session.wake(ticket)) {}
        }
    }
}
