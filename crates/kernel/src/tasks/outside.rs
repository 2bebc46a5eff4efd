//! What wakes a task from outside the session's own code: another thread, or a reactor that watches sockets.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::Ticket;
use crate::{Raised, Session};

/// How long a wait may keep the session from noticing an interrupt.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Takes the place of sleeping, in a session that has sockets to watch.
pub trait Reactor {
    /// Does what has become possible, and returns after `most`, or once [`Self::waker`] has been woken. It is also called now and then
    /// while tasks are busy. It starts no task unless it `may_start`.
    fn turn(&self, session: &Session, most: Duration, may_start: bool) -> Result<(), Raised>;

    fn waker(&self) -> Waker;

    /// Whether it may yet start a task, as a server does. Tasks that wait only for each other are then in no deadlock.
    fn is_listening(&self) -> bool {
        true
    }
}

#[derive(Default)]
pub(super) struct Outside {
    /// How many waits are for something outside.
    pub waits: Cell<usize>,
    reactor: RefCell<Option<Rc<dyn Reactor>>>,
    mailbox: OnceCell<Arc<Mailbox>>,
}

#[derive(Default)]
struct Mailbox {
    has_mail: AtomicBool,
    mail: Mutex<Mail>,
    arrival: Condvar,
}

#[derive(Default)]
struct Mail {
    woken: Vec<Ticket>,
    is_awaited: bool,
    /// The reactor's, and the host's.
    listeners: [Option<Waker>; 2],
}

struct Bell(Arc<Mailbox>, Ticket);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let mut mail = self.0.lock();
        mail.woken.push(self.1);
        if !self.0.has_mail.swap(true, Ordering::Release) {
            let (is_awaited, listeners) = (mail.is_awaited, mail.listeners.clone());
            drop(mail);
            is_awaited.then(|| self.0.arrival.notify_one());
            listeners.into_iter().flatten().for_each(Waker::wake);
        }
    }
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_mail(&self, most: Duration) {
        let mut mail = self.lock();
        mail.is_awaited = true;
        let waited = self.arrival.wait_timeout_while(mail, most, |mail| mail.woken.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.is_awaited = false;
    }
}

impl Outside {
    pub fn has_reactor(&self) -> bool {
        self.reactor.borrow().is_some()
    }

    /// Whether anything outside may yet make a task ready, or start one.
    pub fn is_expected(&self) -> bool {
        self.is_expected_beside(0)
    }

    /// The same, if so many of the waits are left out.
    pub fn is_expected_beside(&self, waits: usize) -> bool {
        self.waits.get() > waits
            || self.reactor.borrow().as_ref().is_some_and(|reactor| reactor.is_listening())
    }

    fn has_mail(&self) -> bool {
        self.mailbox.get().is_some_and(|mailbox| mailbox.has_mail.load(Ordering::Acquire))
    }

    fn mailbox(&self) -> &Arc<Mailbox> {
        self.mailbox.get_or_init(Arc::default)
    }
}

impl Session {
    /// Does what [`Self::wake`] does with the present [`Self::ticket`], from any thread.
    pub fn waker(&self) -> Waker {
        Arc::new(Bell(self.tasks.outside.mailbox().clone(), self.ticket())).into()
    }

    /// Tells another thread whether a task has been woken that the session has yet to look at.
    pub(crate) fn mail_probe(&self) -> impl Fn() -> bool + Send + use<> {
        let mailbox = self.tasks.outside.mailbox().clone();
        move || mailbox.has_mail.load(Ordering::Acquire)
    }

    /// A session has one at most, until its run has ended.
    pub fn set_reactor(&self, reactor: Rc<dyn Reactor>) {
        self.tasks.outside.mailbox().lock().listeners[0] = Some(reactor.waker());
        assert!(self.tasks.outside.reactor.replace(Some(reactor)).is_none(), "a session has one reactor");
    }

    /// For a host that polls: this is woken when another thread makes a task ready.
    pub fn set_poll_waker(&self, waker: Option<Waker>) {
        self.tasks.outside.mailbox().lock().listeners[1] = waker;
    }

    pub(crate) fn drop_reactor(&self) {
        self.tasks.outside.mailbox.get().inspect(|mailbox| mailbox.lock().listeners = Default::default());
        drop(self.tasks.outside.reactor.take());
    }

    #[inline]
    pub(super) fn take_wakes(&self) {
        if self.tasks.outside.has_mail() {
            let mailbox = self.tasks.outside.mailbox();
            let mut mail = mailbox.lock();
            mailbox.has_mail.store(false, Ordering::Relaxed);
            let woken = std::mem::take(&mut mail.woken);
            drop(mail);
            woken.into_iter().for_each(|ticket| _ = self.wake(ticket));
        }
    }

    /// Lets a little time pass, and no more than up to `until`.
    pub(super) fn idle(
        &self,
        until: Option<Duration>,
        is_outside: bool,
        may_start: bool,
    ) -> Result<(), Raised> {
        self.flush()?;
        let left = until.map(|until| until.saturating_sub(self.host().monotonic_time()));
        let most = left.map_or(POLL_INTERVAL, |left| left.min(POLL_INTERVAL));
        if self.tasks.outside.has_reactor() {
            return self.turn_reactor(most, may_start);
        } else if is_outside {
            self.tasks.outside.mailbox().await_mail(most);
        } else {
            self.host().sleep(most);
        }
        Ok(())
    }

    pub(super) fn turn_reactor(&self, most: Duration, may_start: bool) -> Result<(), Raised> {
        let Some(reactor) = self.tasks.outside.reactor.borrow().clone() else { return Ok(()) };
        let most = if self.tasks.outside.has_mail() { Duration::ZERO } else { most };
        // The main task is in a wait already.
        self.undisturbed(|| reactor.turn(self, most, may_start))
    }
}
