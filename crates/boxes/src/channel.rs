//! ChannelBox: a queue of limited length between tasks.
//!
//! Each change wakes one task that it may let go on, the one that has waited longest, and that tries again. One that leaves instead,
//! because it is cancelled, wakes the next in its place.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    Contents, Iteration, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature, Storage,
    Ticket, Tracer, Value, Wait,
};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives::{self, ITEMS};

const DEFAULT_CAPACITY: usize = 64;
const TO_SEND: Wait = Wait { what: "to send to a channel", until: None, is_outside: false };
const TO_RECEIVE: Wait = Wait { what: "to receive from a channel", ..TO_SEND };

#[derive(Default)]
struct Channel {
    items: RefCell<VecDeque<Value>>,
    capacity: usize,
    is_closed: Cell<bool>,
    senders: Waiters,
    receivers: Waiters,
}

#[derive(Default)]
struct Waiters(RefCell<VecDeque<Ticket>>);

impl Waiters {
    fn join(&self, session: &Session) {
        let mut tickets = self.0.borrow_mut();
        // Those of tasks that were cancelled would pile up on a quiet channel.
        if tickets.len() == tickets.capacity() {
            tickets.retain(|&ticket| session.is_waiting(ticket));
            let len = tickets.len();
            tickets.reserve(len);
        }
        tickets.push_back(session.ticket());
    }

    #[inline]
    fn wake_one(&self, session: &Session) {
        let mut tickets = self.0.borrow_mut();
        while tickets.pop_front().is_some_and(|ticket| !session.wake(ticket)) {}
    }

    fn wake_all(&self, session: &Session) {
        self.0.take().into_iter().for_each(|ticket| _ = session.wake(ticket));
    }
}

impl NyashBox for Channel {
    const CONTENTS: Contents<Self> = crate::promise::contents(Self::trace, Self::drain);
}

impl Channel {
    fn trace(&self, tracer: &mut Tracer) {
        self.items.borrow().iter().for_each(|item| tracer.visit(item));
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        self.items.take().into_iter().for_each(release);
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.items.borrow().len() < self.capacity
    }

    #[inline]
    fn has_item(&self) -> bool {
        !self.items.borrow().is_empty()
    }

    /// Waits until the channel is ready in that way, or closed.
    #[inline]
    fn until(
        &self,
        session: &Session,
        wait: Wait,
        waiters: &Waiters,
        is_ready: fn(&Self) -> bool,
    ) -> Result<(), Raised> {
        let waited = session.wait_until(wait, || {
            let is_over = is_ready(self) || self.is_closed.get();
            (!is_over).then(|| waiters.join(session));
            Ok(is_over.then_some(()))
        });
        waited.map(drop).inspect_err(|_| _ = is_ready(self).then(|| waiters.wake_one(session)))
    }

    #[inline]
    fn take(&self, session: &Session) -> Value {
        self.senders.wake_one(session);
        self.items.borrow_mut().pop_front().unwrap_or_default()
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("ChannelBox", Storage::State(TypeId::of::<Channel>()), methods);
    Provider::new("kernel:channel@1.0").class(class.with_iteration(Iteration::Stream))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("ChannelBox", 0..=1, gives::fresh("ChannelBox"), |c| {
            match c.optional(0, Call::integer)?.unwrap_or(DEFAULT_CAPACITY as i64) {
                capacity @ 1.. => c
                    .session
                    .native(Channel { capacity: crate::call::to_index(capacity), ..Channel::default() }),
                capacity => Err(c.unusable(format_args!("needs a capacity of 1 or more, not {capacity}"))),
            }
        }))
        .method(method("send", 1, gives::NULL.storing(Of::Arg(0)).waiting(), send))
        .method(method("receive", 0, gives::ITEM_OR_NULL.changing().waiting(), receive))
        .method(method(ADVANCE, 0, gives::BOOL.waiting(), |c| {
            let channel = c.state::<Channel>();
            channel.until(c.session, TO_RECEIVE, &channel.receivers, Channel::has_item)?;
            Ok(channel.has_item())
        }))
        .method(method(TAKE, 0, Signature::gives(ITEMS).changing(), |c| {
            Ok(c.state::<Channel>().take(c.session))
        }))
        .method(method("close / fini", 0, gives::NULL, |c| {
            let channel = c.state::<Channel>();
            channel.is_closed.set(true);
            [&channel.receivers, &channel.senders]
                .into_iter()
                .for_each(|waiters| waiters.wake_all(c.session));
            Ok(())
        }))
}

fn send(c: &Call) -> Result<(), Raised> {
    let channel = c.state::<Channel>();
    if c.args[0].is_null() {
        return Err(c.unusable("cannot send null, which says that a channel is closed"));
    }
    channel.until(c.session, TO_SEND, &channel.senders, Channel::has_room)?;
    if channel.is_closed.get() {
        return Err(c.unusable("cannot send to a channel that is closed"));
    }
    let mut items = channel.items.borrow_mut();
    if items.len() == items.capacity() {
        let more = items.len().max(4);
        c.session.set_footprint(c.this, (items.len() + more) * size_of::<Value>())?;
        items.try_reserve_exact(more).map_err(|_| c.session.out_of_memory(more * size_of::<Value>()))?;
    }
    items.push_back(c.args[0].clone());
    channel.receivers.wake_one(c.session);
    Ok(())
}

fn receive(c: &Call) -> Outcome {
    let channel = c.state::<Channel>();
    channel.until(c.session, TO_RECEIVE, &channel.receivers, Channel::has_item)?;
    Ok(channel.take(c.session))
}
