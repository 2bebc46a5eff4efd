//! The queue of a channel that several sessions have. It holds parcels, and wakes by the same rule as that of one session.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;

use nyash_kernel::{Outcome, Parcel, Portable, Raised, Session, Value};

use super::cycles::Holders;
use super::{Channel, TO_RECEIVE, TO_SEND};

#[derive(Clone)]
pub struct Shared(pub Arc<State>);

pub struct State {
    queue: Mutex<Queue>,
    holders: Weak<Holders>,
}

#[derive(Default)]
pub struct Queue {
    pub parcels: VecDeque<Parcel>,
    /// Among the [`Holders`].
    pub is_listed: bool,
    capacity: usize,
    is_closed: bool,
    /// By [`Side`], and then by the order in which they came.
    waiters: [BTreeMap<u64, Waker>; 2],
    arrivals: u64,
}

#[derive(Clone, Copy)]
enum Side {
    Sender,
    Receiver,
}

impl Queue {
    fn is_ready_for(&self, side: Side) -> bool {
        self.is_closed
            || match side {
                Side::Sender => self.parcels.len() < self.capacity,
                Side::Receiver => !self.parcels.is_empty(),
            }
    }

    fn wake_one(&mut self, side: Side) {
        self.waiters[side as usize].pop_first().into_iter().for_each(|(_, waker)| waker.wake());
    }
}

pub fn pack(session: &Session, message: Value) -> Result<Parcel, Raised> {
    session.pack(&[message], &|_| "message".into())
}

impl Shared {
    pub fn new(session: &Session, capacity: usize) -> Self {
        let queue = Mutex::new(Queue { capacity, ..Queue::default() });
        Self(Arc::new(State { queue, holders: Arc::downgrade(&session.family_local()) }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, parcel: &Parcel) {
        if let Some(holders) = self.0.holders.upgrade() {
            holders.note(self, parcel);
        }
    }

    /// Takes over what was sent while one session had the channel.
    pub fn adopt(&self, parcels: Vec<Parcel>) {
        parcels.iter().for_each(|parcel| self.note(parcel));
        self.lock().parcels.extend(parcels);
    }

    pub fn close(&self) {
        let mut queue = self.lock();
        queue.is_closed = true;
        let waiters = std::mem::take(&mut queue.waiters);
        waiters.into_iter().flat_map(BTreeMap::into_values).for_each(Waker::wake);
    }

    /// Gives false if it is closed.
    pub fn send(&self, session: &Session, message: &Value) -> Result<bool, Raised> {
        let parcel = pack(session, message.clone())?;
        self.note(&parcel);
        let mut queue = self.ready_for(session, Side::Sender)?;
        if !queue.is_closed {
            queue.parcels.push_back(parcel);
            queue.wake_one(Side::Receiver);
        }
        Ok(!queue.is_closed)
    }

    /// Gives null once it is closed and empty.
    pub fn receive(&self, session: &Session) -> Outcome {
        let mut queue = self.ready_for(session, Side::Receiver)?;
        let Some(parcel) = queue.parcels.pop_front() else { return Ok(Value::NULL) };
        queue.wake_one(Side::Sender);
        drop(queue);
        Ok(crate::promise::unpack(session, parcel)?.swap_remove(0))
    }

    fn ready_for(&self, session: &Session, side: Side) -> Result<MutexGuard<'_, Queue>, Raised> {
        let (wait, mut place) = ([TO_SEND, TO_RECEIVE][side as usize], None);
        let waited = session.wait_for_kin(wait, || {
            let mut queue = self.lock();
            place.map(|place| queue.waiters[side as usize].remove(&place));
            if queue.is_ready_for(side) {
                return Ok(Some(queue));
            }
            queue.arrivals += 1;
            let place = *place.get_or_insert(queue.arrivals);
            queue.waiters[side as usize].insert(place, session.waker());
            Ok(None)
        });
        waited.map(|queue| queue.expect("the wait has no limit")).inspect_err(|_| {
            let mut queue = self.lock();
            if place.is_some_and(|place| queue.waiters[side as usize].remove(&place).is_none()) {
                queue.wake_one(side);
            }
        })
    }
}

impl Portable for Shared {
    fn unpack(&self, session: &Session) -> Outcome {
        let channel = Channel { shared: self.clone().into(), ..Channel::default() };
        channel.begin_to_share(session);
        session.native(channel)
    }

    fn into_parcels(self: Box<Self>) -> Vec<Parcel> {
        let last = Arc::into_inner(self.0).and_then(|state| state.queue.into_inner().ok());
        last.map_or_else(Vec::new, |queue| queue.parcels.into())
    }
}
