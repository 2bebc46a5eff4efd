//! How a table finds a key.
//!
//! | The table | Base | Index | A key is found |
//! |---|---|---|---|
//! | is small | no | no | by its hash, from the start |
//! | is a *run* of consecutive integers | yes | no | at the position by which it exceeds the base |
//! | has integers that lie close together | yes | yes | in the slot by which it exceeds the base |
//! | is any other | no | yes | by linear probing from the slot of its hash |
//!
//! A slot has a position, counted from 1. Where it is probed, it has the rest of the hash above that, so that a probe seldom reads
//! a wrong entry. A table looks for a base whenever its index is filled anyway, and gives it up at the first key that does not fit.

use std::hint::select_unpredictable;
use std::num::NonZeroI64;
use std::ptr::null_mut;

use super::{Entry, SMALL, Table, whole};
use crate::{Raised, Raw, Session, Tag, Text, Value};

/// Up to this capacity the index has four slots for each entry, which makes most searches one probe. Beyond it, two
/// miss the cache less.
const ROOMY: usize = 1 << 13;

/// An integer with its sign bit flipped, which leaves zero to mean none.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Base(NonZeroI64);

impl Base {
    #[inline(always)]
    fn new(base: i64) -> Option<Self> {
        NonZeroI64::new(base ^ i64::MIN).map(Self)
    }

    /// What a key exceeds it by, which for a lesser key is more than any table holds.
    #[inline(always)]
    fn offset_of(self, key: i64) -> usize {
        usize::try_from(key.wrapping_sub(self.0.get() ^ i64::MIN) as u64).unwrap_or(usize::MAX)
    }
}

impl Entry {
    #[inline(always)]
    fn integer(&self) -> Option<i64> {
        (self.tag == Tag::Integer as u32).then_some(self.bits as i64)
    }

    /// The base of the run in which this entry would be at that position.
    #[inline(always)]
    fn base_of_run(&self, position: usize) -> Option<Base> {
        Base::new(self.integer()?.wrapping_sub(position as i64))
    }
}

#[inline(always)]
fn index_slots(capacity: usize) -> usize {
    capacity * if capacity <= ROOMY { 4 } else { 2 }
}

pub(super) fn index_bytes(capacity: usize) -> usize {
    index_slots(capacity) * size_of::<u32>()
}

impl Table {
    /// The position of a key, until the table next gains or loses one. Only a key that is a variant can raise.
    #[inline(always)]
    pub fn find(&self, session: &Session, key: &Value) -> Result<Option<usize>, Raised> {
        let bits = key.raw().bits;
        if let Some(text) = key.as_text() {
            // SAFETY: the table keeps its keys alive.
            let same = |other: Raw| unsafe { other.as_value() }.as_text().is_some_and(|other| other == text);
            Ok(if self.base.get().is_some() { None } else { self.search(session.text_hash(text), same) })
        } else if key.tag() != Tag::Integer {
            self.find_any(session, key)
        } else if let Some(base) = self.base.get() {
            Ok(self.beyond(base, bits as i64))
        } else {
            Ok(self.search(session.hash_bits(bits), |other| match other.tag {
                Tag::Integer => other.bits == bits,
                tag => tag == Tag::Float && whole(other) == Some(bits as i64),
            }))
        }
    }

    /// [`Self::find`] for an integer, if one look settles it. That needs no frame and few registers.
    #[inline(always)]
    pub fn glance_for_integer(&self, session: &Session, key: i64) -> Option<Option<usize>> {
        if let Some(base) = self.base.get() {
            return Some(self.beyond(base, key));
        }
        self.glance(session.hash_bits(key as u64), |entry| {
            entry.bits == key as u64 && entry.tag == Tag::Integer as u32
        })
    }

    /// The same for a text.
    #[inline(always)]
    pub fn glance_for_text(&self, session: &Session, key: &Text) -> Option<Option<usize>> {
        key.packed().filter(|_| self.base.get().is_none())?;
        // SAFETY: the table keeps its keys alive.
        self.glance(session.text_hash(key), |entry| unsafe { entry.key().as_value().as_text() == Some(key) })
    }

    #[inline(always)]
    fn glance(&self, hash: u32, same: impl FnOnce(&Entry) -> bool) -> Option<Option<usize>> {
        let (entries, index) = (self.entries.get(), self.index.get());
        // SAFETY: the index has only positions that are in use.
        unsafe {
            let position = if index.is_null() {
                self.first_with(hash)
            } else {
                let mask = index_slots(self.capacity.get()) as u32 - 1;
                let slot = *index.add((hash & mask) as usize);
                (slot != 0).then(|| (slot & mask) as usize - 1)
            };
            position.map_or(Some(None), |position| same(&*entries.add(position)).then_some(Some(position)))
        }
    }

    /// In a table without an index. All entries are looked at, since where a search would stop is what a processor cannot guess.
    #[inline(always)]
    fn first_with(&self, hash: u32) -> Option<usize> {
        let used = self.used.get();
        // SAFETY: the entries that are in use are initialised.
        let has_hash = |at: usize| unsafe { (*self.entries.get().add(at)).hash } == hash;
        Some((0..used).rfold(used, |first, at| select_unpredictable(has_hash(at), at, first)))
            .filter(|&at| at < used)
    }

    #[inline(never)]
    fn find_any(&self, session: &Session, key: &Value) -> Result<Option<usize>, Raised> {
        if let Some(base) = self.base.get() {
            return Ok(whole(key.raw()).and_then(|integer| self.beyond(base, integer)));
        }
        let mut compared = Ok(false);
        let found = self.search(session.hash(key)?, |other| {
            // SAFETY: the table keeps its keys alive.
            compared = session.equal(unsafe { other.as_value() }, key);
            compared != Ok(false)
        });
        compared.map(|_| found)
    }

    #[inline(always)]
    fn beyond(&self, base: Base, key: i64) -> Option<usize> {
        let (offset, index) = (base.offset_of(key), self.index.get());
        if index.is_null() {
            return self.entry(offset).map(|_| offset);
        }
        // SAFETY: the slot is inside the index.
        let slot = (offset < index_slots(self.capacity.get())).then(|| unsafe { *index.add(offset) })?;
        (slot as usize).checked_sub(1)
    }

    pub(super) fn is_run(&self) -> bool {
        self.base.get().is_some() && self.index.get().is_null()
    }

    #[inline(always)]
    fn search(&self, hash: u32, mut same: impl FnMut(Raw) -> bool) -> Option<usize> {
        let (entries, index) = (self.entries.get(), self.index.get());
        // SAFETY: the index has only positions that are in use, and always some empty slots.
        unsafe {
            if index.is_null() {
                let is_it = |&at: &usize| (*entries.add(at)).hash == hash && same((*entries.add(at)).key());
                return (self.first_with(hash)?..self.used.get()).find(is_it);
            }
            let mask = index_slots(self.capacity.get()) as u32 - 1;
            let mut at = hash & mask;
            loop {
                let slot = *index.add(at as usize);
                if slot == 0 {
                    return None;
                }
                let position = (slot & mask) as usize - 1;
                if (slot ^ hash) & !mask == 0 && same((*entries.add(position)).key()) {
                    return Some(position);
                }
                at = (at + 1) & mask;
            }
        }
    }

    /// Before an entry is added at that position.
    #[inline(always)]
    pub(super) fn prepare_index(
        &self,
        session: &Session,
        entry: &Entry,
        position: usize,
    ) -> Result<(), Raised> {
        if position >= SMALL && self.index.get().is_null() && !self.is_inline() {
            let base = entry.base_of_run(position);
            if base.is_some() && base == self.base.get() {
                return Ok(());
            }
            self.start_run_or_index(session, base)?;
        }
        let has_slot = |base: Base| {
            entry.integer().is_some_and(|key| base.offset_of(key) < index_slots(self.capacity.get()))
        };
        if !self.index.get().is_null() && self.base.get().is_some_and(|base| !has_slot(base)) {
            self.link_all(None);
        }
        Ok(())
    }

    /// For a table that outgrows a search from the start, or whose run is broken, by an entry with that run.
    #[cold]
    fn start_run_or_index(&self, session: &Session, base: Option<Base>) -> Result<(), Raised> {
        let fits = |at| self.entry(at).is_none_or(|entry| entry.base_of_run(at) == base);
        if base.is_some() && (0..self.used.get()).all(fits) {
            self.base.set(base);
        } else {
            self.index.set(self.new_index(session, self.capacity.get())?);
            self.fill_index();
        }
        Ok(())
    }

    pub(super) fn new_index(&self, session: &Session, capacity: usize) -> Result<*mut u32, Raised> {
        let index = self.blocks.get().map_or(null_mut(), |blocks| blocks.allocate(index_bytes(capacity)));
        if index.is_null() { Err(session.out_of_memory(index_bytes(capacity))) } else { Ok(index.cast()) }
    }

    pub(super) fn fill_index(&self) {
        if !self.index.get().is_null() {
            self.link_all(self.base_of_keys());
        }
    }

    /// One from which each key has a slot. Most of the room is left above them.
    fn base_of_keys(&self) -> Option<Base> {
        let slots = index_slots(self.capacity.get()) as u64;
        let (least, most) = self.entries().try_fold((i64::MAX, i64::MIN), |(least, most), entry| {
            let key = entry.integer()?;
            Some((least.min(key), most.max(key))).filter(|(least, most)| most.abs_diff(*least) < slots)
        })?;
        let room = (slots - 1).checked_sub(most.abs_diff(least))?;
        Base::new(least.wrapping_sub_unsigned(room / 4))
    }

    /// The table has an index, in which each key has a slot from that base.
    fn link_all(&self, base: Option<Base>) {
        self.base.set(base);
        // SAFETY: the index has the size of the capacity.
        unsafe {
            self.index.get().write_bytes(0, index_slots(self.capacity.get()));
            for position in 0..self.used.get() {
                self.entry(position).inspect(|entry| self.link(entry, position));
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn link(&self, &Entry { hash, bits, .. }: &Entry, position: usize) {
        let (index, mask) = (self.index.get(), index_slots(self.capacity.get()) as u32 - 1);
        let mut at = hash & mask;
        // SAFETY: the caller has an index, which is at most half full, and has a slot for the key if it has a base.
        unsafe {
            if let Some(base) = self.base.get() {
                return index.add(base.offset_of(bits as i64)).write(position as u32 + 1);
            }
            while *index.add(at as usize) != 0 {
                at = (at + 1) & mask;
            }
            *index.add(at as usize) = hash & !mask | (position as u32 + 1);
        }
    }

    /// Empties an entry's slot, and moves up those after it that a search would otherwise no longer reach.
    pub(super) unsafe fn unlink(&self, &Entry { hash, bits, .. }: &Entry, position: usize) {
        let (index, mask) = (self.index.get(), index_slots(self.capacity.get()) as u32 - 1);
        // SAFETY: the caller has an index in which the entry is linked.
        unsafe {
            if let Some(base) = self.base.get() {
                return index.add(base.offset_of(bits as i64)).write(0);
            }
            let mut gap = hash & mask;
            while *index.add(gap as usize) & mask != position as u32 + 1 {
                gap = (gap + 1) & mask;
            }
            let mut at = (gap + 1) & mask;
            while let slot @ 1.. = *index.add(at as usize) {
                let home = (*self.entries.get().add((slot & mask) as usize - 1)).hash;
                if at.wrapping_sub(home) & mask >= at.wrapping_sub(gap) & mask {
                    *index.add(gap as usize) = slot;
                    gap = at;
                }
                at = (at + 1) & mask;
            }
            *index.add(gap as usize) = 0;
        }
    }
}
