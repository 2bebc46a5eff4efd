//! Frees shared channels that only shared channels hold, as one does that was sent to itself. No session's collector sees those.
//!
//! It works as that collector does: what has more handles than lie in the listed queues is a root. Those queues are all locked
//! meanwhile, so no handle enters or leaves one, and a new handle is only ever made from one that is outside.
//!
//! **Invariant.** No other code waits for a second queue's lock, or the list's, while it has that of a queue.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use nyash_kernel::Parcel;

use super::shared::{Shared, State};

/// The bytes that are sent between two collections: so many, or a quarter of what the last has kept.
const LEAST_BETWEEN: usize = 256 << 10;

/// The channels of one family that have held a channel.
#[derive(Default)]
pub struct Holders(Mutex<List>);

#[derive(Default)]
struct List {
    channels: Vec<Weak<State>>,
    sent: usize,
    kept: usize,
}

fn channels_in(parcel: &Parcel) -> impl Iterator<Item = &Shared> {
    parcel.states().filter_map(|state| (state as &dyn Any).downcast_ref())
}

impl Holders {
    /// Before a parcel is put in that channel.
    pub fn note(&self, channel: &Shared, parcel: &Parcel) {
        let mut list = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if channels_in(parcel).next().is_some() && !std::mem::replace(&mut channel.lock().is_listed, true) {
            list.channels.push(Arc::downgrade(&channel.0));
        }
        list.sent += parcel.footprint();
        if list.sent > LEAST_BETWEEN.max(list.kept / 4) {
            list.collect();
        }
    }
}

impl Drop for Holders {
    fn drop(&mut self) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).collect();
    }
}

impl List {
    fn collect(&mut self) {
        self.channels.retain(|channel| channel.strong_count() > 0);
        let channels: Vec<_> = self.channels.iter().filter_map(Weak::upgrade).map(Shared).collect();
        // It is dropped after the locks.
        let mut garbage = Vec::new();
        let mut queues: Vec<_> = channels.iter().map(Shared::lock).collect();
        let numbers: HashMap<_, _> =
            channels.iter().map(|channel| Arc::as_ptr(&channel.0)).zip(0..).collect();
        let held_by = |number: usize| {
            let held = queues[number].parcels.iter().flat_map(channels_in);
            held.filter_map(|channel| numbers.get(&Arc::as_ptr(&channel.0)).copied())
        };
        // One handle of each is in `channels`.
        let mut inside = vec![1; channels.len()];
        for number in (0..channels.len()).flat_map(held_by) {
            inside[number] += 1;
        }
        let is_root = |&number: &usize| Arc::strong_count(&channels[number].0) > inside[number];
        let mut reached: Vec<usize> = (0..channels.len()).filter(is_root).collect();
        let mut is_alive = vec![false; channels.len()];
        while let Some(number) = reached.pop() {
            if !std::mem::replace(&mut is_alive[number], true) {
                reached.extend(held_by(number));
            }
        }
        (self.sent, self.kept) = (0, 0);
        for (queue, is_alive) in queues.iter_mut().zip(is_alive) {
            if is_alive {
                self.kept += size_of::<State>() + queue.parcels.iter().map(Parcel::footprint).sum::<usize>();
            } else {
                garbage.push(std::mem::take(&mut queue.parcels));
            }
        }
    }
}
