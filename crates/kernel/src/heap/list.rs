//! The storage of arrays. The first few elements live in the cell; more move to a block.
//!
//! A block may have free places before the elements too, so both ends gain and lose one in amortised constant time.

use std::ops::Range;

use super::layout::{INLINE_ITEMS, ListCell, VALUE_SIZE, inline_items};
use super::pages::owner;
use crate::{ClassId, Outcome, Raised, Raw, Session, Tag, Value};

/// A list of up to this many elements moves them all rather than make room before them.
const SHORT: usize = 32;
/// The fewest places in a block.
const FIRST_BLOCK: usize = 16;
/// A block of up to this many places is kept however few of them are in use.
const ALWAYS_KEPT: usize = 128;

/// A view of an array's storage. Code that it calls may change it, so it lends no references.
#[repr(transparent)]
pub struct List(Value);

impl Value {
    #[inline]
    pub fn as_list(&self) -> Option<&List> {
        // SAFETY: `List` is a transparent wrapper.
        (self.tag() == Tag::List).then(|| unsafe { &*(self as *const Value).cast::<List>() })
    }
}

impl List {
    #[inline(always)]
    fn cell(&self) -> *mut ListCell {
        self.0.raw().cell().cast()
    }

    /// The elements, for one operation during which no other code runs.
    #[allow(clippy::mut_from_ref)]
    #[inline(always)]
    unsafe fn items(&self) -> &mut [Raw] {
        // SAFETY: the view keeps the cell alive, and its first `len` items are initialised.
        unsafe { std::slice::from_raw_parts_mut((*self.cell()).items, (*self.cell()).len) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        // SAFETY: the view keeps the cell alive.
        unsafe { (*self.cell()).len }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value> {
        // SAFETY: the list keeps its elements alive.
        unsafe { self.items().get(index).map(|item| item.retain().into_value()) }
    }

    /// The elements by position, no further than the length then or now.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..self.len()).map_while(|index| self.get(index))
    }

    /// Stores a value and gives the old one. The index must be inside.
    #[inline]
    pub fn replace(&self, index: usize, value: Value) -> Value {
        // SAFETY: the element owns a count, which is exchanged for another.
        unsafe { std::mem::replace(&mut self.items()[index], value.into_raw()).into_value() }
    }

    #[inline]
    pub fn push(&self, value: Value) -> Result<(), Raised> {
        self.reserve(1)?;
        // SAFETY: there is room for one more.
        unsafe {
            (*self.cell()).items.add(self.len()).write(value.into_raw());
            (*self.cell()).len += 1;
        }
        Ok(())
    }

    /// Appends the elements at some positions of another list, which must be inside it.
    pub fn extend_from(&self, source: &List, positions: Range<usize>) -> Result<(), Raised> {
        self.reserve(positions.len())?;
        // SAFETY: the source keeps its elements alive, and no other code runs while they are copied.
        unsafe { self.write(source.items()[positions].iter().copied()) };
        Ok(())
    }

    pub fn push_many(&self, value: &Value, count: usize) -> Result<(), Raised> {
        self.reserve(count)?;
        // SAFETY: the value is alive.
        unsafe { self.write(std::iter::repeat_n(value.raw(), count)) };
        Ok(())
    }

    /// Retains and appends live values, for which there is room.
    #[inline(always)]
    unsafe fn write(&self, values: impl ExactSizeIterator<Item = Raw>) {
        // SAFETY: by the contract.
        unsafe {
            let end = (*self.cell()).items.add(self.len());
            (*self.cell()).len += values.len();
            values.enumerate().for_each(|(index, value)| end.add(index).write(value.retain()));
        }
    }

    /// The first position of an element that is `==` to the value.
    pub fn position(&self, session: &Session, sought: &Value) -> Result<Option<usize>, Raised> {
        // SAFETY: comparing runs no Nyash code, unless it raises, which ends the search.
        let mut items = unsafe { Raw::as_values(self.items()) }.iter();
        let mut compared = Ok(false);
        let found = items.position(|item| {
            compared = match (item.as_integer(), sought.as_integer()) {
                (Some(a), Some(b)) => Ok(a == b),
                _ => session.poll().and_then(|()| session.equal(item, sought)),
            };
            compared != Ok(false)
        });
        compared.map(|_| found)
    }

    #[inline]
    pub fn pop(&self) -> Option<Value> {
        // SAFETY: the last element's count passes to the result.
        unsafe {
            let last = *self.items().last()?;
            (*self.cell()).len -= 1;
            Some(last.into_value())
        }
    }

    /// Removes the elements at the end that are plain values, and so have no finaliser.
    pub fn pop_plain(&self) {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive. Each count is given up once, and releasing a text runs no other code.
        unsafe {
            let mut len = self.len();
            while len > 0 && (*(*cell).items.add(len - 1)).tag <= Tag::Text {
                len -= 1;
                let last = (*cell).items.add(len).read();
                if last.tag == Tag::Text {
                    drop(last.into_value());
                }
            }
            (*cell).len = len;
        }
    }

    /// The index must be at most the length. The elements on its shorter side move.
    pub fn insert(&self, index: usize, value: Value) -> Result<(), Raised> {
        if self.len() <= SHORT || index >= self.len() / 2 {
            self.push(value)?;
            // SAFETY: this only reorders.
            unsafe { self.items()[index..].rotate_right(1) };
            return Ok(());
        }
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive. A list this long is in a block, which has `front` free places first.
        unsafe {
            if (*cell).front == 0 {
                self.centre()?;
            }
            (*cell).items = (*cell).items.sub(1);
            (*cell).front -= 1;
            (*cell).len += 1;
            (*cell).capacity += 1;
            (*cell).items.write(value.into_raw());
            self.items()[..=index].rotate_left(1);
        }
        Ok(())
    }

    /// Moves the elements from the start of their block to its middle, with room on both sides for a quarter more.
    #[cold]
    fn centre(&self) -> Result<(), Raised> {
        self.reserve(self.len() / 2)?;
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive, and the elements stay within the capacity.
        unsafe {
            let front = ((*cell).capacity - self.len()) / 2;
            (*cell).items.add(front).copy_from((*cell).items, self.len());
            (*cell).items = (*cell).items.add(front);
            (*cell).front = front;
            (*cell).capacity -= front;
        }
        Ok(())
    }

    /// The elements on the shorter side of the index move, so an array serves as a queue.
    pub fn remove(&self, index: usize) -> Option<Value> {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive, and the removed element's count passes to the result.
        unsafe {
            if index < self.len() / 2 && !is_inline(cell) {
                let removed = self.items()[index];
                if index > 0 {
                    self.items().copy_within(..index, 1);
                }
                ((*cell).items, (*cell).front) = ((*cell).items.add(1), (*cell).front + 1);
                ((*cell).len, (*cell).capacity) = ((*cell).len - 1, (*cell).capacity - 1);
                return Some(removed.into_value());
            }
        }
        // SAFETY: this only reorders.
        unsafe { self.items().get_mut(index..).filter(|rest| !rest.is_empty())?.rotate_left(1) };
        self.pop()
    }

    /// Gives back a block of which less than an eighth is in use.
    #[inline]
    pub fn trim(&self) {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive, and `front` is set once the items are in a block.
        unsafe {
            if !is_inline(cell) && (*cell).front + (*cell).capacity > ALWAYS_KEPT.max(self.len() * 8) {
                self.shrink();
            }
        }
    }

    /// If the system refuses the smaller block, the old one stays.
    #[cold]
    fn shrink(&self) {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive. The new block has room for the elements, and the old is then unused.
        unsafe {
            let session = owner(cell.cast());
            let capacity = (self.len() * 2).max(FIRST_BLOCK);
            let items = session.heap.blocks.allocate(capacity * VALUE_SIZE).cast::<Raw>();
            if !items.is_null() {
                items.copy_from_nonoverlapping((*cell).items, self.len());
                session.free_items(cell);
                ((*cell).items, (*cell).capacity, (*cell).front) = (items, capacity, 0);
                session.charge(capacity * VALUE_SIZE);
            }
        }
    }

    pub fn reverse(&self) {
        // SAFETY: this only reorders.
        unsafe { self.items().reverse() }
    }

    /// Empties the list and gives what it held.
    pub fn take(&self) -> Result<Vec<Value>, Raised> {
        let mut values = Vec::new();
        // SAFETY: the view keeps the cell alive, and the elements' counts pass to the result.
        unsafe {
            let refused = |_| owner(self.cell().cast()).out_of_memory(self.len() * VALUE_SIZE);
            values.try_reserve_exact(self.len()).map_err(refused)?;
            values.extend(self.items().iter().map(|item| item.into_value()));
            (*self.cell()).len = 0;
        }
        Ok(values)
    }

    #[inline]
    pub fn reserve(&self, more: usize) -> Result<(), Raised> {
        // SAFETY: the view keeps the cell alive.
        if more <= unsafe { (*self.cell()).capacity } - self.len() { Ok(()) } else { self.grow(more) }
    }

    #[cold]
    fn grow(&self, more: usize) -> Result<(), Raised> {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive. Items outside the cell are in a block of the capacity's size.
        unsafe {
            let session = owner(cell.cast());
            if !is_inline(cell) && (*cell).front > 0 {
                let front = std::mem::take(&mut (*cell).front);
                (*cell).items.sub(front).copy_from((*cell).items, self.len());
                ((*cell).items, (*cell).capacity) = ((*cell).items.sub(front), (*cell).capacity + front);
                // Unless that has made much room, the next time would come too soon.
                if front >= more.max(self.len() / 2) {
                    return Ok(());
                }
            }
            let old = (*cell).capacity;
            let capacity = self.len().saturating_add(more).max(old * 2).max(FIRST_BLOCK);
            let size = capacity.saturating_mul(VALUE_SIZE);
            let outside = if is_inline(cell) { 0 } else { old * VALUE_SIZE };
            session.admit(size - outside)?;
            let items = if is_inline(cell) {
                session.heap.blocks.allocate(size).cast::<Raw>()
            } else {
                session.heap.blocks.grow((*cell).items.cast(), outside, size).cast()
            };
            if items.is_null() {
                return Err(session.out_of_memory(size));
            }
            if is_inline(cell) {
                items.copy_from_nonoverlapping((*cell).items, self.len());
            }
            ((*cell).items, (*cell).capacity, (*cell).front) = (items, capacity, 0);
            session.charge(size - outside);
        }
        Ok(())
    }
}

#[inline(always)]
unsafe fn is_inline(cell: *mut ListCell) -> bool {
    // SAFETY: the caller passes a list cell.
    unsafe {
        (*cell).capacity == (*cell).header.slots as usize
            && (*cell).items == cell.byte_add(INLINE_ITEMS).cast()
    }
}

impl Session {
    /// An empty array of the kernel's own storage, with room for `capacity` elements.
    #[inline]
    pub fn list_with_capacity(&self, capacity: usize) -> Outcome {
        let inline = inline_items(capacity);
        let size = INLINE_ITEMS + inline * VALUE_SIZE;
        let cell = self.allocate(size, ClassId::LIST.0, inline as u16, 0).cast::<ListCell>();
        // SAFETY: the cell is fresh, with room for `inline` items.
        let list = List(unsafe {
            ((*cell).items, (*cell).len, (*cell).capacity) = (cell.byte_add(INLINE_ITEMS).cast(), 0, inline);
            Raw::of(Tag::List, cell).into_value()
        });
        list.reserve(capacity)?;
        Ok(list.0)
    }

    /// An array of the kernel's own storage.
    #[inline]
    pub fn list(&self, values: impl IntoIterator<Item = Value>) -> Outcome {
        let mut values = values.into_iter();
        let list = List(self.list_with_capacity(values.size_hint().0)?);
        values.try_for_each(|value| list.push(value))?;
        Ok(list.0)
    }

    #[inline(always)]
    pub(super) unsafe fn free_items(&self, cell: *mut ListCell) {
        // SAFETY: the caller passes a list whose items are not used again.
        unsafe {
            if !is_inline(cell) {
                let size = ((*cell).front + (*cell).capacity) * VALUE_SIZE;
                self.discharge(size);
                self.heap.blocks.free((*cell).items.sub((*cell).front).cast(), size);
            }
        }
    }
}
