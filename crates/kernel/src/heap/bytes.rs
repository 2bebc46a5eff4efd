//! The storage of buffers: a vector, with its address and length where compiled code can find them.

use std::cell::{Cell, Ref, RefCell};

#[repr(C)]
pub struct Bytes {
    pub(super) start: Cell<*mut u8>,
    pub(super) len: Cell<usize>,
    /// How many of them compiled code may write: none, from when they are lent until they next change.
    pub(super) writable: Cell<usize>,
    vector: RefCell<Vec<u8>>,
}

impl Bytes {
    pub fn new(mut vector: Vec<u8>) -> Self {
        let (start, len) = (vector.as_mut_ptr(), vector.len());
        Self { start: start.into(), len: len.into(), writable: len.into(), vector: vector.into() }
    }

    #[inline]
    pub fn borrow(&self) -> Ref<'_, [u8]> {
        self.writable.set(0);
        Ref::map(self.vector.borrow(), Vec::as_slice)
    }

    #[inline]
    pub fn change<R>(&self, work: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let mut vector = self.vector.borrow_mut();
        self.len.set(0);
        self.writable.set(0);
        let result = work(&mut vector);
        self.start.set(vector.as_mut_ptr());
        self.len.set(vector.len());
        self.writable.set(vector.len());
        result
    }
}
