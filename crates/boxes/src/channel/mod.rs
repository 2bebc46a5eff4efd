//! ChannelBox: a queue of limited length between tasks.
//!
//! Each change wakes one task that it may let go on, the one that has waited longest, and that tries again. One that leaves instead,
//! because it is cancelled, wakes the next in its place.
//!
//! Once it has been copied to another session, its queue is a [`Shared`] one. Its own is then marked as closed, so that only the
//! rare cases have to ask which it is.

mod cycles;
mod shared;

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    Contents, Iteration, NyashBox, Of, Outcome, Packed, ProvidedClass, Provider, Raised, Session, Signature,
    Storage, Ticket, Tracer, Value, Wait,
};

use self::shared::Shared;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives::{self, ITEMS};

/// Without, sharing stays out of the browser's module.
const HAS_THREADS: bool = !cfg!(target_family = "wasm");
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
    shared: OnceCell<Shared>,
    /// It is not if one of its items could not be copied.
    is_shared: Cell<bool>,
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

    fn pack(&self, session: &Session, _: &mut Vec<Value>) -> Packed {
        if !HAS_THREADS {
            return Ok(None);
        }
        let shared = self.shared.get_or_init(|| Shared::new(session, self.capacity));
        // An item may lead back to this channel, which then counts as shared already.
        if !self.is_shared.replace(true) {
            let items = self.items.borrow().clone();
            let parcels = items.into_iter().map(|item| shared::pack(session, item));
            shared.adopt(parcels.collect::<Result<_, _>>().inspect_err(|_| self.is_shared.set(false))?);
            drop(self.items.take());
            self.is_closed.get().then(|| shared.close());
            self.begin_to_share(session);
        }
        Ok(Some(Box::new(shared.clone())))
    }
}

impl Channel {
    fn trace(&self, tracer: &mut Tracer) {
        self.items.borrow().iter().for_each(|item| tracer.visit(item));
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        self.items.take().into_iter().for_each(release);
    }

    fn shared(&self) -> Option<&Shared> {
        self.shared.get().filter(|_| HAS_THREADS && self.is_shared.get())
    }

    fn begin_to_share(&self, session: &Session) {
        self.is_shared.set(true);
        self.close_own(session);
    }

    fn close_own(&self, session: &Session) {
        self.is_closed.set(true);
        [&self.receivers, &self.senders].into_iter().for_each(|waiters| waiters.wake_all(session));
    }

    /// Waits for an item, and gives whether its own queue now has one.
    #[inline]
    fn advance(&self, session: &Session) -> Result<bool, Raised> {
        self.until(session, TO_RECEIVE, &self.receivers, Self::has_item)?;
        if self.has_item() { Ok(true) } else { self.fetch(session) }
    }

    #[cold]
    fn fetch(&self, session: &Session) -> Result<bool, Raised> {
        let item = self.shared().map_or(Ok(Value::NULL), |shared| shared.receive(session))?;
        self.items.borrow_mut().extend((!item.is_null()).then_some(item));
        Ok(self.has_item())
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
        .method(method(ADVANCE, 0, gives::BOOL.waiting(), |c| c.state::<Channel>().advance(c.session)))
        .method(method(TAKE, 0, Signature::gives(ITEMS).changing(), |c| {
            Ok(c.state::<Channel>().take(c.session))
        }))
        .method(method("close / fini", 0, gives::NULL, |c| {
            let channel = c.state::<Channel>();
            channel.close_own(c.session);
            channel.shared().inspect(|shared| shared.close());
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
        let is_sent = channel.shared().map_or(Ok(false), |shared| shared.send(c.session, &c.args[0]))?;
        return if is_sent { Ok(()) } else { Err(c.unusable("cannot send to a channel that is closed")) };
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
    channel.advance(c.session)?;
    Ok(channel.take(c.session))
}
