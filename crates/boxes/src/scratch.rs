//! Working memory whose size the program chooses. It is asked for first, so that too much is an error and no abort.
//!
//! Asking sets nothing aside. So memory that stays in use while more is asked for, or while Nyash code runs, is also
//! [`Counted`], as if it were part of the heap.

use std::ops::{Deref, DerefMut};

use nyash_kernel::{Counted, Raised, Session};

/// Bytes that take longer to copy than a poll takes.
const LARGE: usize = 64 * 1024;

pub fn vec_with_capacity<T>(session: &Session, capacity: usize) -> Result<Vec<T>, Raised> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    session.admit(bytes)?;
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| session.out_of_memory(bytes))?;
    Ok(items)
}

/// Collects at most `len` items.
pub fn collect<T>(session: &Session, len: usize, items: impl Iterator<Item = T>) -> Result<Vec<T>, Raised> {
    let mut collected = vec_with_capacity(session, len)?;
    collected.extend(items);
    Ok(collected)
}

/// A vector whose capacity is counted. It must not outgrow that.
pub struct CountedVec<'a, T> {
    items: Vec<T>,
    _counted: Counted<'a>,
}

impl<'a, T> CountedVec<'a, T> {
    pub fn with_capacity(session: &'a Session, capacity: usize) -> Result<Self, Raised> {
        let items = vec_with_capacity(session, capacity)?;
        Ok(Self { items, _counted: Counted::new(session, capacity * size_of::<T>())? })
    }

    /// Collects at most `len` items.
    pub fn collect(session: &'a Session, len: usize, items: impl Iterator<Item = T>) -> Result<Self, Raised> {
        let mut collected = Self::with_capacity(session, len)?;
        collected.extend(items);
        Ok(collected)
    }
}

impl<T> Deref for CountedVec<'_, T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for CountedVec<'_, T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

/// Adds to bytes that may never end, such as a file's. They can be no more than a string holds.
pub fn append_bytes(session: &Session, bytes: &mut Vec<u8>, more: &[u8]) -> Result<(), Raised> {
    reserve_bytes(session, bytes, more.len()).map(|()| bytes.extend_from_slice(more))
}

/// Makes room in such bytes.
pub fn reserve_bytes(session: &Session, bytes: &mut Vec<u8>, more: usize) -> Result<(), Raised> {
    if more > bytes.capacity() - bytes.len() {
        let len = bytes.len().saturating_add(more);
        if len > LARGE {
            session.poll()?;
        }
        // The capacity doubles, and is then filled without asking.
        session.admit_draft(len)?;
        bytes.try_reserve(more).map_err(|_| session.out_of_memory(len))?;
    }
    Ok(())
}
