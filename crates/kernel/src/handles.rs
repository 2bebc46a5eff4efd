//! Numbers that stand for values outside Rust. A handle is a root until it is released, and is never issued twice.
//!
//! The values lie in a row of slots, which are reused. Whoever remembers a handle's [`Slot`] reads it without a search.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

/// Where a handle's value lies, for as long as the handle lives.
#[derive(Clone, Copy, Debug)]
pub struct Slot(usize);

#[derive(Default)]
pub struct HandleRegistry(RefCell<Table>);

#[derive(Default)]
struct Table {
    last: u64,
    slots: Vec<Option<Root>>,
    free: Vec<Slot>,
    live: HashMap<Handle, Slot>,
}

struct Root {
    handle: Handle,
    value: Value,
    /// The number of releases that end it.
    count: u64,
}

impl Table {
    fn root(&mut self, handle: Handle) -> Option<&mut Root> {
        self.slots[self.live.get(&handle)?.0].as_mut()
    }
}

impl HandleRegistry {
    pub fn insert(&self, value: Value) -> Handle {
        let table = &mut *self.0.borrow_mut();
        table.last += 1;
        let handle = Handle(table.last);
        let slot = table.free.pop().unwrap_or_else(|| {
            table.slots.push(None);
            Slot(table.slots.len() - 1)
        });
        table.slots[slot.0] = Some(Root { handle, value, count: 1 });
        table.live.insert(handle, slot);
        handle
    }

    /// The value, unless the handle is stale.
    pub fn get(&self, handle: Handle) -> Option<Value> {
        self.get_at(self.slot(handle)?, handle)
    }

    pub fn slot(&self, handle: Handle) -> Option<Slot> {
        self.0.borrow().live.get(&handle).copied()
    }

    /// [`Self::get`], for a handle that has had that slot.
    #[inline(always)]
    pub fn get_at(&self, slot: Slot, handle: Handle) -> Option<Value> {
        // SAFETY: nothing borrows the table while a value is cloned.
        let table = unsafe { self.0.try_borrow_unguarded() }.ok()?;
        let root = table.slots.get(slot.0)?.as_ref()?;
        (root.handle == handle).then(|| root.value.clone())
    }

    /// Gives whether the handle was live, as `release` does.
    pub fn retain(&self, handle: Handle) -> bool {
        self.0.borrow_mut().root(handle).map(|root| root.count += 1).is_some()
    }

    pub fn release(&self, handle: Handle) -> bool {
        let mut table = self.0.borrow_mut();
        let Some(root) = table.root(handle) else { return false };
        root.count -= 1;
        if root.count == 0
            && let Some(slot) = table.live.remove(&handle)
        {
            table.free.push(slot);
            let root = table.slots[slot.0].take();
            // The value's finaliser may use the table.
            drop(table);
            drop(root);
        }
        true
    }

    pub fn live(&self) -> usize {
        self.0.borrow().live.len()
    }

    /// Releases the latest first.
    pub(crate) fn clear(&self) {
        let table = self.0.replace_with(|table| Table { last: table.last, ..Table::default() });
        let mut roots: Vec<_> = table.slots.into_iter().flatten().collect();
        roots.sort_unstable_by_key(|root| std::cmp::Reverse(root.handle));
        drop(roots);
    }
}
