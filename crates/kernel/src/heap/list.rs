//! The storage of arrays. The first few elements live in the cell; more move to a block.
//!
//! A block may have free places before the elements too, so both ends gain and lose one in amortised constant time.

use std::ops::Range;

use super::blocks;
use super::elements::Elements;
use super::layout::{ALWAYS_KEPT, ELEMENT_SIZE, INLINE_ITEMS, ListCell, MAX_SLACK, VALUE_SIZE, inline_items};
use super::pages::owner;
use crate::{ClassId, Outcome, Raised, Raw, Session, Tag, Value};

/// A list of up to this many elements moves them all rather than make room before them.
const SHORT: usize = 32;
/// The fewest places in a block.
const FIRST_BLOCK: usize = 14;
/// So many elements are copied sooner one by one than by a call for each row.
const FEW: usize = 6;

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

    /// The place at a position, until the list next changes.
    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> Elements {
        // SAFETY: the view keeps the cell alive.
        unsafe { (*self.cell()).items.at(index) }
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
        (index < self.len()).then(|| unsafe { self.at(index).read().retain().into_value() })
    }

    /// The elements by position, no further than the length then or now.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.iter_from(0)
    }

    #[inline]
    pub fn iter_from(&self, start: usize) -> impl Iterator<Item = Value> {
        (start..self.len()).map_while(|index| self.get(index))
    }

    /// Stores a value and gives the old one. The index must be inside.
    #[inline]
    pub fn replace(&self, index: usize, value: Value) -> Value {
        assert!(index < self.len());
        // SAFETY: the element owns a count, which is exchanged for another.
        unsafe {
            let old = self.at(index).read();
            self.at(index).write(value.into_raw());
            old.into_value()
        }
    }

    #[inline]
    pub fn push(&self, value: Value) -> Result<(), Raised> {
        self.reserve(1)?;
        // SAFETY: there is room for one more.
        unsafe {
            self.at(self.len()).write(value.into_raw());
            (*self.cell()).len += 1;
        }
        Ok(())
    }

    /// Appends the elements at some positions of another list, which must be inside it.
    #[inline]
    pub fn extend_from(&self, source: &List, positions: Range<usize>) -> Result<(), Raised> {
        assert!(positions.start <= positions.end && positions.end <= source.len());
        self.reserve(positions.len())?;
        // SAFETY: there is room, the source keeps its elements alive, and no other code runs while they are copied.
        unsafe {
            let (start, end) = (source.at(positions.start), self.at(self.len()));
            if positions.len() <= FEW {
                for offset in 0..positions.len() {
                    end.at(offset).write(start.at(offset).read().retain());
                }
            } else {
                end.copy_from(start, positions.len());
                start.retain(positions.len());
            }
            (*self.cell()).len += positions.len();
        }
        Ok(())
    }

    pub fn push_many(&self, value: &Value, count: usize) -> Result<(), Raised> {
        self.reserve(count)?;
        // SAFETY: there is room, and the value is alive.
        unsafe {
            self.at(self.len()).fill(count, value.raw());
            (*self.cell()).len += count;
            if value.tag().is_counted() {
                (*value.raw().cell()).count += count as u64;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn pop(&self) -> Option<Value> {
        let last = self.len().checked_sub(1)?;
        // SAFETY: the last element's count passes to the result.
        unsafe {
            (*self.cell()).len = last;
            Some(self.at(last).read().into_value())
        }
    }

    /// Removes the elements at the end that are plain values, and so have no finaliser.
    pub fn pop_plain(&self) {
        let mut len = self.len();
        // SAFETY: the view keeps the cell alive. Each count is given up once, and releasing a text runs no other code.
        unsafe {
            if self.at(0).cells(len).next().is_none() {
                len = 0;
            }
            while len > 0
                && let last = self.at(len - 1).read()
                && last.tag <= Tag::Text
            {
                len -= 1;
                last.release();
            }
            (*self.cell()).len = len;
        }
    }

    /// The index must be at most the length. The elements on its shorter side move.
    pub fn insert(&self, index: usize, value: Value) -> Result<(), Raised> {
        let (cell, len) = (self.cell(), self.len());
        assert!(index <= len);
        // SAFETY: the view keeps the cell alive, and room is made on the side to which elements move.
        unsafe {
            if len <= SHORT || index >= len / 2 {
                self.reserve(1)?;
                self.at(index + 1).copy_from(self.at(index), len - index);
            } else {
                if front(cell) == 0 {
                    self.centre()?;
                }
                (*cell).items = (*cell).items.back(1);
                (*cell).capacity += 1;
                self.at(0).copy_from(self.at(1), index);
            }
            self.at(index).write(value.into_raw());
            (*cell).len += 1;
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
            self.at(front).copy_from(self.at(0), self.len());
            (*cell).items = self.at(front);
            (*cell).capacity -= front;
        }
        Ok(())
    }

    /// The elements on the shorter side of the index move, so an array serves as a queue.
    pub fn remove(&self, index: usize) -> Option<Value> {
        let cell = self.cell();
        let after = self.len().checked_sub(index)?.checked_sub(1)?;
        // SAFETY: the view keeps the cell alive, and the removed element's count passes to the result.
        unsafe {
            let removed = self.at(index).read();
            if index < after && !is_inline(cell) {
                if index > 0 {
                    self.at(1).copy_from(self.at(0), index);
                }
                (*cell).items = self.at(1);
                (*cell).capacity -= 1;
            } else {
                self.at(index).copy_from(self.at(index + 1), after);
            }
            (*cell).len -= 1;
            Some(removed.into_value())
        }
    }

    /// Gives back a block of which little is in use.
    #[inline]
    pub fn trim(&self) {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive.
        if unsafe { front(cell) + (*cell).capacity } > ALWAYS_KEPT.max(self.len() * MAX_SLACK) {
            self.shrink();
        }
    }

    /// If the system refuses the smaller block, the old one stays.
    #[cold]
    fn shrink(&self) {
        let cell = self.cell();
        // SAFETY: the view keeps the cell alive. The new block has room for the elements, and the old is then unused.
        unsafe {
            let session = owner(cell.cast());
            let capacity = places_for(self.len() * 2);
            let block = session.heap.blocks.allocate(capacity * ELEMENT_SIZE);
            if !block.is_null() {
                let items = Elements::within(block, capacity);
                items.copy_from(self.at(0), self.len());
                session.free_items(cell);
                ((*cell).items, (*cell).capacity) = (items, capacity);
                session.charge(capacity * ELEMENT_SIZE);
            }
        }
    }

    pub fn reverse(&self) {
        // SAFETY: this only reorders.
        unsafe { self.at(0).reverse(self.len()) }
    }

    /// Empties the list and gives what it held.
    pub fn take(&self) -> Result<Vec<Value>, Raised> {
        let mut values = Vec::new();
        // SAFETY: the view keeps the cell alive, and the elements' counts pass to the result.
        unsafe {
            let refused = |_| owner(self.cell().cast()).out_of_memory(self.len() * VALUE_SIZE);
            values.try_reserve_exact(self.len()).map_err(refused)?;
            let items = self.at(0);
            values.extend((0..self.len()).map(|index| items.at(index).read().into_value()));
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
            let front = front(cell);
            if front > 0 {
                let start = self.at(0).back(front);
                start.copy_from(self.at(0), self.len());
                ((*cell).items, (*cell).capacity) = (start, (*cell).capacity + front);
                // Unless that has made much room, the next time would come too soon.
                if front >= more.max(self.len() / 2) {
                    return Ok(());
                }
            }
            let (old, was_inline) = ((*cell).capacity, is_inline(cell));
            let capacity = places_for(self.len().saturating_add(more).max(old * 2));
            let size = capacity.saturating_mul(ELEMENT_SIZE);
            let outside = if was_inline { 0 } else { old * ELEMENT_SIZE };
            session.admit(size - outside)?;
            let block = match was_inline {
                true => session.heap.blocks.allocate(size),
                false => session.heap.blocks.grow(self.at(0).payloads.cast(), outside, size),
            };
            if block.is_null() {
                return Err(session.out_of_memory(size));
            }
            let items = Elements::within(block, capacity);
            if was_inline {
                items.copy_from(self.at(0), self.len());
            } else {
                items.marks.copy_from(Elements::within(block, old).marks, self.len());
            }
            ((*cell).items, (*cell).capacity) = (items, capacity);
            session.charge(size - outside);
        }
        Ok(())
    }
}

/// The places in the block that is taken for that many.
fn places_for(wanted: usize) -> usize {
    blocks::rounded(wanted.max(FIRST_BLOCK).saturating_mul(ELEMENT_SIZE)) / ELEMENT_SIZE
}

/// How many places before the elements are free. The marks of those lie between the last payload and the first mark.
#[inline(always)]
unsafe fn front(cell: *mut ListCell) -> usize {
    // SAFETY: the caller passes a list cell.
    unsafe { (*cell).items.marks.addr() - (*cell).items.at((*cell).capacity).payloads.addr() }
}

/// The elements of a list that have a count.
#[inline(always)]
pub(super) unsafe fn cells_of(cell: *mut ListCell) -> impl DoubleEndedIterator<Item = Raw> {
    // SAFETY: the caller passes a list cell, whose elements stay while the result is used.
    unsafe { (*cell).items.cells((*cell).len) }
}

/// Whether its elements lie in its cell, and have no counts.
#[inline(always)]
pub(super) unsafe fn is_bare_list(cell: *mut ListCell) -> bool {
    // SAFETY: the caller passes a list cell.
    unsafe { is_inline(cell) && (*cell).items.are_few_and_plain((*cell).len) }
}

#[inline(always)]
unsafe fn is_inline(cell: *mut ListCell) -> bool {
    // SAFETY: the caller passes a list cell.
    unsafe {
        (*cell).capacity == (*cell).header.slots as usize
            && (*cell).items.payloads == cell.byte_add(INLINE_ITEMS).cast()
    }
}

impl Session {
    /// An empty array of the kernel's own storage, with room for `capacity` elements.
    #[inline(always)]
    pub fn list_with_capacity(&self, capacity: usize) -> Outcome {
        let inline = inline_items(capacity);
        let size = INLINE_ITEMS + inline * ELEMENT_SIZE;
        let cell = self.allocate(size, ClassId::LIST.0, inline as u16, 0).cast::<ListCell>();
        // SAFETY: the cell is fresh, with room for `inline` items.
        let list = List(unsafe {
            (*cell).items = Elements::within(cell.byte_add(INLINE_ITEMS).cast(), inline);
            ((*cell).len, (*cell).capacity) = (0, inline);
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

    /// An array of a known number of values, or the first error among them. It is faster than pushing each.
    #[inline(always)]
    pub fn try_list(&self, values: impl ExactSizeIterator<Item = Outcome>) -> Outcome {
        let room = values.len();
        let list = List(self.list_with_capacity(room)?);
        let (cell, items) = (list.cell(), list.at(0));
        for (index, value) in (0..room).zip(values) {
            let value = value?;
            // SAFETY: there is room, and the elements stay where they are, since nothing else can reach the list.
            unsafe {
                items.at(index).write(value.into_raw());
                (*cell).len = index + 1;
            }
        }
        Ok(list.0)
    }

    #[inline(always)]
    pub(super) unsafe fn free_items(&self, cell: *mut ListCell) {
        // SAFETY: the caller passes a list whose items are not used again.
        unsafe {
            if !is_inline(cell) {
                let size = (front(cell) + (*cell).capacity) * ELEMENT_SIZE;
                self.discharge(size);
                self.heap.blocks.free((*cell).items.back(front(cell)).payloads.cast(), size);
            }
        }
    }
}
