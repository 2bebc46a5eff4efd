//! The storage of buffers: a vector, with its address and length where compiled code can find them.
//!
//! Compiled code also adds bytes, so the vector's own length is right only during a change.

use std::cell::{Cell, Ref, RefCell};

#[repr(C)]
pub struct Bytes {
    pub(super) start: Cell<*mut u8>,
    pub(super) len: Cell<usize>,
    /// How many of them compiled code may write: none, from when they are lent until they next change.
    pub(super) writable: Cell<usize>,
    /// The length up to which it may add to them, which is 0 for as long.
    pub(super) room: Cell<usize>,
    vector: RefCell<Vec<u8>>,
}

impl Bytes {
    pub fn new(mut vector: Vec<u8>) -> Self {
        let (start, len, room) = (vector.as_mut_ptr().into(), vector.len(), vector.capacity().into());
        Self { start, len: len.into(), writable: len.into(), room, vector: vector.into() }
    }

    #[inline]
    pub fn borrow(&self) -> Ref<'_, [u8]> {
        self.writable.set(0);
        self.room.set(0);
        // SAFETY: so many of the vector's bytes have been written, and none changes while they are lent.
        Ref::map(self.vector.borrow(), |vector| unsafe {
            std::slice::from_raw_parts(vector.as_ptr(), self.len.get())
        })
    }

    #[inline]
    pub fn change<R>(&self, work: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let mut vector = self.vector.borrow_mut();
        // SAFETY: so many have been written, within the capacity.
        unsafe { vector.set_len(self.len.replace(0)) };
        self.writable.set(0);
        self.room.set(0);
        let result = work(&mut vector);
        self.start.set(vector.as_mut_ptr());
        self.len.set(vector.len());
        self.writable.set(vector.len());
        self.room.set(vector.capacity());
        result
    }
}
