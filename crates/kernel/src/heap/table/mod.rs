//! The storage of maps and sets: a hash table that keeps the order of insertion.
//!
//! Entries lie in that order, each with its hash: in one block, or at first in the cell of a [`super::Map`].
//! [`index`] finds a key among them. Removal leaves a hole, except at the end, and the holes are closed once they outnumber the entries.
//!
//! No method but `clear` runs Nyash code: what a table lets go of, it gives to the caller to release.

mod index;

use std::cell::{Cell, OnceCell};
use std::ptr::null_mut;
use std::rc::Rc;

use smallvec::SmallVec;

use self::index::{Base, index_bytes};
use super::blocks::Blocks;
use super::layout::{MAX_INLINE_ENTRIES, STATE, TableEntry as Entry};
use crate::{ErrorKind, Outcome, Raised, Raw, Session, Tag, Tracer, Value};

/// Up to this many entries need no index.
const SMALL: usize = 8;
const FIRST_CAPACITY: usize = 4;
const MAX_CAPACITY: usize = 1 << 30;
/// No key has the hash 0.
const HOLE: Entry = Entry { hash: 0, tag: Tag::Null as u32, bits: 0, value: Raw::NULL };

/// A provider makes it the whole state of its box. The `owner` that methods take is that box, which pays for the memory.
#[derive(Default)]
#[repr(C)]
pub struct Table {
    pub(super) entries: Cell<*mut Entry>,
    /// Holes included.
    pub(super) used: Narrow,
    /// In a block, a power of two.
    capacity: Narrow,
    pub(super) holes: Cell<u32>,
    /// How many of the holes come before the first entry, so that a queue finds its oldest key at once.
    leading_holes: Cell<u32>,
    index: Cell<*mut u32>,
    /// With this, all keys are integers, and none is hashed to be found.
    base: Cell<Option<Base>>,
    /// Set once the entries have been in a block.
    blocks: OnceCell<Rc<Blocks>>,
}

/// A number of entries, in half a word, since every map has a table.
#[derive(Default)]
#[repr(transparent)]
pub(super) struct Narrow(Cell<u32>);

impl Narrow {
    #[inline(always)]
    fn get(&self) -> usize {
        self.0.get() as usize
    }

    #[inline(always)]
    fn set(&self, entries: usize) {
        self.0.set(entries as u32);
    }
}

impl Entry {
    #[inline(always)]
    fn key(&self) -> Raw {
        // SAFETY: the number was a tag's.
        Raw { tag: unsafe { std::mem::transmute::<u64, Tag>(self.tag.into()) }, bits: self.bits }
    }
}

impl Table {
    /// # Safety
    /// The value is a live box whose state is a table, as a table's intrinsic promises, and it outlives the result.
    #[inline(always)]
    pub unsafe fn of<'a>(value: Raw) -> &'a Table {
        // SAFETY: by the contract.
        unsafe { &*value.cell().byte_add(STATE).cast() }
    }

    /// # Safety
    /// There is room for that many entries at that place, for as long as the table lives. It never moves.
    #[inline(always)]
    pub(super) unsafe fn inline(entries: *mut Entry, room: usize) -> Self {
        let table = Self::default();
        table.entries.set(entries);
        table.capacity.set(room);
        table
    }

    /// Whether the entries, if it has any, lie in its box's cell.
    #[inline(always)]
    pub fn is_inline(&self) -> bool {
        self.blocks.get().is_none()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.used.get() - self.holes.get() as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn entry(&self, position: usize) -> Option<Entry> {
        // SAFETY: the entries that are in use are initialised.
        let entry = (position < self.used.get()).then(|| unsafe { self.entries.get().add(position).read() });
        entry.filter(|entry| entry.hash != HOLE.hash)
    }

    #[inline(always)]
    pub fn get(&self, session: &Session, key: &Value) -> Result<Option<Value>, Raised> {
        // SAFETY: the position has just been found, and the table keeps its values alive.
        let value = |position| unsafe { (*self.entries.get().add(position)).value.retain().into_value() };
        Ok(self.find(session, key)?.map(value))
    }

    /// Where a key's value is, for an engine that counts for itself. It gives none for a search that raises.
    #[inline(always)]
    pub fn place(&self, session: &Session, key: &Value) -> Option<*mut Raw> {
        let entry = self.entries.get().wrapping_add(self.find(session, key).ok()??);
        Some(entry.wrapping_byte_add(std::mem::offset_of!(Entry, value)).cast())
    }

    #[inline(always)]
    pub fn has(&self, session: &Session, key: &Value) -> Result<bool, Raised> {
        Ok(self.find(session, key)?.is_some())
    }

    /// Gives the value that the key had.
    #[inline]
    pub fn insert(
        &self,
        session: &Session,
        owner: &Value,
        key: &Value,
        value: &Value,
    ) -> Result<Option<Value>, Raised> {
        if let Some(position) = self.find(session, key)? {
            // SAFETY: the position has just been found, and its count is exchanged for another.
            return Ok(Some(unsafe {
                (&raw mut (*self.entries.get().add(position)).value)
                    .replace(value.clone().into_raw())
                    .into_value()
            }));
        }
        if key.as_float().is_some_and(f64::is_nan) {
            let message = "NaN cannot be a key or a member, since it equals nothing";
            return Err(session.raise(ErrorKind::Value, message));
        }
        let (hash, Raw { tag, bits }) = (session.hash(key)?, key.raw());
        self.append(session, owner, Entry { hash, tag: tag as u32, bits, value: value.raw() }).map(|()| None)
    }

    /// Adds an entry whose key is absent, and retains its key and value.
    #[inline(always)]
    fn append(&self, session: &Session, owner: &Value, entry: Entry) -> Result<(), Raised> {
        if self.used.get() == self.capacity.get() {
            self.grow(session, owner)?;
        }
        let position = self.used.get();
        self.prepare_index(session, &entry, position)?;
        // SAFETY: there is room for one more, and the caller's key and value are alive.
        unsafe {
            entry.key().retain();
            entry.value.retain();
            self.entries.get().add(position).write(entry);
            self.used.set(position + 1);
            if !self.index.get().is_null() {
                self.link(&entry, position);
            }
        }
        Ok(())
    }

    fn grow(&self, session: &Session, owner: &Value) -> Result<(), Raised> {
        let old = self.capacity.get();
        let capacity = (old * 2).next_power_of_two().max(FIRST_CAPACITY);
        let bytes = capacity.saturating_mul(size_of::<Entry>());
        if capacity > MAX_CAPACITY {
            return Err(session.out_of_memory(bytes));
        }
        session.set_footprint(owner, footprint(capacity))?;
        let blocks = self.blocks.get().unwrap_or(&session.heap.blocks);
        let had_index = self.index.get();
        // SAFETY: the blocks have the sizes of the old capacity. Nothing changes until both new ones are there.
        unsafe {
            let index = if had_index.is_null() { null_mut() } else { self.new_index(session, capacity)? };
            let has_block = old > 0 && !self.is_inline();
            let entries = match has_block {
                true => blocks.grow(self.entries.get().cast(), old * size_of::<Entry>(), bytes),
                false => blocks.allocate(bytes),
            };
            let unwanted = if entries.is_null() { (index, capacity) } else { (had_index, old) };
            if !unwanted.0.is_null() {
                blocks.free(unwanted.0.cast(), index_bytes(unwanted.1));
            }
            if entries.is_null() {
                return Err(session.out_of_memory(bytes));
            }
            if !has_block && old > 0 {
                entries.cast::<Entry>().copy_from_nonoverlapping(self.entries.get(), self.used.get());
            }
            self.blocks.get_or_init(|| session.heap.blocks.clone());
            self.entries.set(entries.cast());
            self.index.set(index);
        }
        self.capacity.set(capacity);
        self.fill_index();
        Ok(())
    }

    /// Gives the stored key and its value.
    #[inline]
    pub fn remove(
        &self,
        session: &Session,
        owner: &Value,
        key: &Value,
    ) -> Result<Option<(Value, Value)>, Raised> {
        let Some(position) = self.find(session, key)? else { return Ok(None) };
        // SAFETY: the position has just been found, and its counts pass to the result.
        let removed = unsafe {
            let entry = self.entries.get().add(position).replace(HOLE);
            if !self.index.get().is_null() {
                self.unlink(&entry, position);
            }
            (entry.key().into_value(), entry.value.into_value())
        };
        self.vacate(session, owner, position).map(|()| Some(removed))
    }

    /// After the entry at that position has gone.
    fn vacate(&self, session: &Session, owner: &Value, position: usize) -> Result<(), Raised> {
        // Only holes make a table shrink, or end a run.
        if position + 1 == self.used.get() && self.capacity.get() <= SMALL.max(position * 4) && !self.is_run()
        {
            self.used.set(position);
        } else {
            self.holes.set(self.holes.get() + 1);
            if position == self.leading_holes.get() as usize {
                let first = (position..self.used.get()).find(|&at| self.entry(at).is_some());
                self.leading_holes.set(first.unwrap_or(self.used.get()) as u32);
            }
        }
        if self.holes.get() as usize * 2 > self.used.get() {
            let is_snug = self.is_inline() || self.capacity.get() <= SMALL.max(self.used.get() * 2);
            if is_snug && !self.is_run() {
                self.close_holes();
            } else {
                self.rebuild(session, owner)?;
            }
        }
        Ok(())
    }

    /// Keeps the blocks, which a table that gains as many keys as it loses will fill again.
    #[inline(never)]
    fn close_holes(&self) {
        let mut kept = 0;
        for position in 0..self.used.get() {
            // SAFETY: both entries are in use, and the one that is overwritten is a hole or has been moved.
            unsafe {
                let entry = self.entries.get().add(position).read();
                self.entries.get().add(kept).write(entry);
                kept += usize::from(entry.hash != HOLE.hash);
            }
        }
        self.used.set(kept);
        self.holes.set(0);
        self.leading_holes.set(0);
        self.fill_index();
    }

    /// Builds the table again, so that its capacity, and the cost of the next time, stay in proportion to what is left.
    #[cold]
    fn rebuild(&self, session: &Session, owner: &Value) -> Result<(), Raised> {
        let fresh = Table::default();
        fresh.copy_from(session, &Value::NULL, self)?;
        drop(self.exchange(fresh));
        session.set_footprint(owner, footprint(self.capacity.get()))
    }

    /// Neither has entries in a cell.
    fn exchange(&self, other: Table) -> Table {
        self.entries.swap(&other.entries);
        self.used.0.swap(&other.used.0);
        self.capacity.0.swap(&other.capacity.0);
        self.holes.swap(&other.holes);
        self.leading_holes.swap(&other.leading_holes);
        self.index.swap(&other.index);
        self.base.swap(&other.base);
        // Blocks may go back to any session's list, since each came from the system.
        self.blocks.get().inspect(|&blocks| _ = other.blocks.get_or_init(|| blocks.clone()));
        other
    }

    /// Fills an empty table with the entries of another.
    pub fn copy_from(&self, session: &Session, owner: &Value, source: &Self) -> Result<(), Raised> {
        assert!(self.is_empty(), "only an empty table is filled");
        while self.capacity.get() < source.len() {
            self.grow(session, owner)?;
        }
        source.entries().try_for_each(|entry| self.append(session, owner, entry))
    }

    /// The same with those whose keys pass a test, which changes neither table. No key is hashed or sought again.
    #[inline]
    pub fn copy_some_from(
        &self,
        session: &Session,
        owner: &Value,
        source: &Self,
        passes: impl Fn(&Value) -> Result<bool, Raised>,
    ) -> Result<(), Raised> {
        assert!(self.is_empty(), "only an empty table is filled");
        for entry in source.entries() {
            // SAFETY: the source has just shown them alive. These counts keep them so, whatever the test does.
            let [key, _value] = [entry.key(), entry.value].map(|raw| unsafe { raw.retain().into_value() });
            if passes(&key)? {
                self.append(session, owner, entry)?;
            }
        }
        Ok(())
    }

    /// Empties the table, and then releases what it held.
    pub fn clear(&self, session: &Session, owner: &Value) {
        // It fails only by ending the run, which the next safepoint notices.
        _ = session.set_footprint(owner, 0);
        self.drain(&mut drop);
    }

    /// Empties the table, and then gives up each key and its value, in order, if they are cells.
    #[inline]
    pub fn drain(&self, release: &mut dyn FnMut(Value)) {
        if !self.is_inline() {
            return self.exchange(Table::default()).give_up(release);
        }
        let held: SmallVec<[Raw; 2 * MAX_INLINE_ENTRIES]> = self.contents().collect();
        self.used.set(0);
        self.close_holes();
        for raw in held.into_iter().filter(|raw| raw.tag.is_counted()) {
            // SAFETY: the table had a count on it, which is given up once.
            release(unsafe { raw.into_value() });
        }
    }

    /// For a table that nothing else can reach.
    #[inline]
    fn give_up(&self, mut release: impl FnMut(Value)) {
        let contents = self.contents();
        self.used.set(0);
        for raw in contents.filter(|raw| raw.tag.is_counted()) {
            // SAFETY: the table had a count on it, which is given up once.
            release(unsafe { raw.into_value() });
        }
    }

    /// Each key and then its value, with nulls for a hole. The entries must not move while the result is used.
    #[inline(always)]
    pub(super) fn contents(&self) -> impl Iterator<Item = Raw> + use<> {
        let entries = self.entries.get();
        // SAFETY: the entries that are in use are initialised.
        (0..self.used.get() * 2).map(move |at| unsafe {
            let entry = &*entries.add(at / 2);
            if at % 2 == 0 { entry.key() } else { entry.value }
        })
    }

    /// Gives back its memory, without releasing what it holds.
    ///
    /// # Safety
    /// The table is not used again.
    #[inline(always)]
    pub(super) unsafe fn forget_entries(&mut self) {
        if !self.is_inline() {
            self.used.set(0);
            // SAFETY: by the contract.
            unsafe { std::ptr::drop_in_place(self) }
        }
    }

    #[inline]
    fn entries(&self) -> impl Iterator<Item = Entry> {
        (self.leading_holes.get() as usize..self.used.get()).filter_map(|position| self.entry(position))
    }

    /// The entries in order. The table may change between two of them, and the walk still ends.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> {
        // SAFETY: each entry is retained as soon as it is read.
        self.entries()
            .map(|entry| unsafe { (entry.key().retain().into_value(), entry.value.retain().into_value()) })
    }

    #[inline]
    pub fn list_of_keys(&self, session: &Session) -> Outcome {
        self.list_of(session, |entry| entry.key())
    }

    #[inline]
    pub fn list_of_values(&self, session: &Session) -> Outcome {
        self.list_of(session, |entry| entry.value)
    }

    #[inline(always)]
    fn list_of(&self, session: &Session, part: impl Fn(Entry) -> Raw) -> Outcome {
        // SAFETY: each is retained as soon as it is read.
        let mut parts = self.entries().map(|entry| unsafe { part(entry).retain().into_value() });
        session.try_list((0..self.len()).map(|_| Ok(parts.next().unwrap_or_default())))
    }

    /// Shows each key and value without touching a count, as the collector needs.
    pub fn trace(&self, tracer: &mut Tracer) {
        for raw in self.contents() {
            // SAFETY: the table keeps it alive, and the collector does not change it.
            tracer.visit(unsafe { raw.as_value() });
        }
    }
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        self.give_up(drop);
        let Some(blocks) = self.blocks.get().filter(|_| self.capacity.get() > 0) else { return };
        // SAFETY: the blocks have the sizes of the capacity.
        unsafe {
            blocks.free(self.entries.get().cast(), self.capacity.get() * size_of::<Entry>());
            if !self.index.get().is_null() {
                blocks.free(self.index.get().cast(), index_bytes(self.capacity.get()));
            }
        }
    }
}

fn footprint(capacity: usize) -> usize {
    capacity.saturating_mul(size_of::<Entry>() + if capacity > SMALL { 4 * size_of::<u32>() } else { 0 })
}

/// The integer that a float is equal to.
pub(crate) fn whole(value: Raw) -> Option<i64> {
    let float = f64::from_bits(value.bits);
    let equals =
        |&integer: &i64| crate::compare_integer_to_float(integer, float).is_some_and(|order| order.is_eq());
    (value.tag == Tag::Float).then_some(float as i64).filter(equals)
}
