//! Numbers that stand for values outside Rust. A handle is a root until it is released, and is never issued twice.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

#[derive(Default)]
pub struct HandleRegistry {
    last: Cell<u64>,
    /// Each value, with the number of times that its handle has been retained.
    held: RefCell<HashMap<Handle, (Value, u64)>>,
}

impl HandleRegistry {
    pub fn insert(&self, value: Value) -> Handle {
        self.last.set(self.last.get() + 1);
        let handle = Handle(self.last.get());
        self.held.borrow_mut().insert(handle, (value, 1));
        handle
    }

    /// The value, unless the handle is stale.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<Value> {
        self.held.borrow().get(&handle).map(|(value, _)| value.clone())
    }

    /// Gives whether the handle was live, as `release` does.
    pub fn retain(&self, handle: Handle) -> bool {
        self.held.borrow_mut().get_mut(&handle).map(|(_, count)| *count += 1).is_some()
    }

    pub fn release(&self, handle: Handle) -> bool {
        let Some((value, count)) = self.held.borrow_mut().remove(&handle) else { return false };
        if count > 1 {
            self.held.borrow_mut().insert(handle, (value, count - 1));
        }
        true
    }

    pub fn live(&self) -> usize {
        self.held.borrow().len()
    }

    /// Releases the latest first.
    pub(crate) fn clear(&self) {
        let mut held: Vec<_> = self.held.take().into_iter().collect();
        held.sort_unstable_by_key(|(handle, _)| std::cmp::Reverse(*handle));
        drop(held);
    }
}
