//! The hash table behind maps and sets, which keeps the order of insertion.
//!
//! Entries lie in that order in one vector, each with its hash. A small table is searched from the start; a larger one
//! has an index of positions, unless its keys are consecutive integers, which say their own. Removal leaves a hole, and
//! the holes are closed once they outnumber the entries.
//!
//! No method runs Nyash code: what a table lets go of, it gives to the caller to release.

use std::cell::RefCell;
use std::mem;

use hashbrown::HashTable;
use nyash_kernel::{ErrorKind, Raised, Session, Tag, Value};

use crate::call::to_index;

/// Up to this many entries need no index.
const SMALL: usize = 8;
const FIRST_CAPACITY: usize = 4;
/// The hash of a hole, which no key has.
const HOLE: u32 = 0;
/// What the index takes for each entry at most: a position and a control byte, in a table a little under half full.
const INDEX_BYTES: usize = 12;

#[derive(Clone, Default)]
struct Entry<V> {
    key: Value,
    value: V,
    hash: u32,
}

impl<V> Entry<V> {
    /// Where the run of integers starts in which this entry would be at that position.
    fn run_start(&self, position: usize) -> Option<i64> {
        self.key.as_integer().map(|key| key.wrapping_sub(position as i64))
    }
}

#[derive(Default)]
struct Contents<V> {
    entries: Vec<Entry<V>>,
    /// With more than `SMALL` entries, holes included, there is one of these two.
    index: HashTable<u32>,
    /// What each key, an integer, exceeds its position by.
    run_start: Option<i64>,
    holes: usize,
}

/// `V` is a value for a map, and `()` for a set.
#[derive(Default)]
pub struct Table<V>(RefCell<Contents<V>>);

/// Spreads a stored hash over the 64 bits that the index uses.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<V: Default> Contents<V> {
    /// The key's hash, and its position if it is present.
    #[inline(always)]
    fn locate(&self, session: &Session, key: &Value) -> Result<(u32, Option<usize>), Raised> {
        if let Some(text) = key.as_text() {
            let hash = session.text_hash(text);
            let same =
                |other: &Value| other.identity() == key.identity() || other.as_str() == Some(text.as_str());
            Ok((hash, self.search(hash, 0, same)))
        } else if let Some(integer) = key.as_integer() {
            let hash = (session.hash(key)? as u32).max(1);
            let same = |other: &Value| match other.as_integer() {
                Some(other) => other == integer,
                None => other.tag() == Tag::Float && session.equal(other, key) == Ok(true),
            };
            Ok((hash, self.search(hash, integer, same)))
        } else {
            self.locate_any(session, key)
        }
    }

    #[inline(never)]
    fn locate_any(&self, session: &Session, key: &Value) -> Result<(u32, Option<usize>), Raised> {
        let (hash, mut compared) = ((session.hash(key)? as u32).max(1), Ok(false));
        let found = self.search(hash, key.as_float().map_or(0, |float| float as i64), |other| {
            compared = session.equal(other, key);
            compared != Ok(false)
        });
        compared.map(|_| (hash, found))
    }

    /// `integer` is the one that the key equals. If there is none, any will do.
    #[inline(always)]
    fn search(&self, hash: u32, integer: i64, mut same: impl FnMut(&Value) -> bool) -> Option<usize> {
        let mut fits = |entry: &Entry<V>| entry.hash == hash && same(&entry.key);
        if self.entries.len() <= SMALL {
            self.entries.iter().position(fits)
        } else if let Some(start) = self.run_start {
            let position = to_index(integer.wrapping_sub(start));
            self.entries.get(position).is_some_and(fits).then_some(position)
        } else {
            self.index.find(widen(hash), |&at| fits(&self.entries[at as usize])).map(|&at| at as usize)
        }
    }

    /// Adds an entry whose key is absent.
    #[inline]
    fn append(&mut self, session: &Session, owner: &Value, entry: Entry<V>) -> Result<(), Raised> {
        let (position, hash) = (self.entries.len(), entry.hash);
        if position == self.entries.capacity() {
            self.reserve(session, owner, (position * 2).max(FIRST_CAPACITY))?;
        }
        self.entries.push(entry);
        if position > SMALL && self.run_start.is_none() {
            let Self { entries, index, .. } = self;
            index.insert_unique(widen(hash), position as u32, |&at| widen(entries[at as usize].hash));
        } else if position == SMALL
            || position > SMALL && self.entries[position].run_start(position) != self.run_start
        {
            self.reindex();
        }
        Ok(())
    }

    /// Makes room for `capacity` entries, in the index too, so that adding them cannot fail.
    #[inline(never)]
    fn reserve(&mut self, session: &Session, owner: &Value, capacity: usize) -> Result<(), Raised> {
        let bytes = footprint::<V>(capacity);
        if capacity > u32::MAX as usize {
            return Err(session.out_of_memory(bytes));
        }
        session.set_footprint(owner, bytes)?;
        let mut index = HashTable::new();
        let has_index = capacity <= SMALL || index.try_reserve(capacity, |_| 0).is_ok();
        if !has_index || self.entries.try_reserve_exact(capacity - self.entries.len()).is_err() {
            return Err(session.out_of_memory(bytes));
        }
        // Reading the entries in order is faster than letting the old index grow, which would visit them at random.
        self.index = index;
        self.reindex();
        Ok(())
    }

    fn reindex(&mut self) {
        let Self { entries, index, run_start, .. } = self;
        index.clear();
        if entries.len() <= SMALL {
            return;
        }
        let present = entries.iter().enumerate().filter(|(_, entry)| entry.hash != HOLE);
        let mut starts = present.clone().map(|(position, entry)| entry.run_start(position));
        *run_start = starts.next().flatten().filter(|&start| starts.all(|other| other == Some(start)));
        if run_start.is_none() {
            for (position, entry) in present {
                index.insert_unique(widen(entry.hash), position as u32, |&at| {
                    widen(entries[at as usize].hash)
                });
            }
        }
    }

    fn take(&mut self, session: &Session, owner: &Value, position: usize) -> Entry<V> {
        if self.entries.len() <= SMALL {
            return self.entries.remove(position);
        }
        let entry = mem::take(&mut self.entries[position]);
        if let Ok(indexed) = self.index.find_entry(widen(entry.hash), |&at| at as usize == position) {
            indexed.remove();
        }
        self.holes += 1;
        if self.holes * 2 > self.entries.len() {
            self.close_holes(session, owner);
        }
        entry
    }

    #[cold]
    fn close_holes(&mut self, session: &Session, owner: &Value) {
        self.entries.retain(|entry| entry.hash != HOLE);
        self.holes = 0;
        // Clearing the index costs its capacity, so that must stay in proportion to what is left.
        self.entries.shrink_to((self.entries.len() * 4).max(SMALL * 2));
        self.index.clear();
        self.index.shrink_to(self.entries.capacity(), |_| 0);
        self.reindex();
        shrink_footprint(session, owner, footprint::<V>(self.entries.capacity()));
    }
}

fn footprint<V>(capacity: usize) -> usize {
    capacity.saturating_mul(size_of::<Entry<V>>() + if capacity > SMALL { INDEX_BYTES } else { 0 })
}

fn shrink_footprint(session: &Session, owner: &Value, bytes: usize) {
    // It fails only by ending the run, which the next safepoint notices.
    _ = session.set_footprint(owner, bytes);
}

/// `owner` is the box whose state holds the table, and which is charged for its memory.
impl<V: Clone + Default> Table<V> {
    #[inline]
    pub fn len(&self) -> usize {
        let contents = self.0.borrow();
        contents.entries.len() - contents.holes
    }

    #[inline]
    pub fn get(&self, session: &Session, key: &Value) -> Result<Option<V>, Raised> {
        let contents = self.0.borrow();
        Ok(contents.locate(session, key)?.1.map(|position| contents.entries[position].value.clone()))
    }

    #[inline]
    pub fn has(&self, session: &Session, key: &Value) -> Result<bool, Raised> {
        Ok(self.0.borrow().locate(session, key)?.1.is_some())
    }

    /// Gives the value that the key had.
    #[inline]
    pub fn insert(
        &self,
        session: &Session,
        owner: &Value,
        key: &Value,
        value: &V,
    ) -> Result<Option<V>, Raised> {
        let mut contents = self.0.borrow_mut();
        match contents.locate(session, key)? {
            (_, Some(position)) => {
                Ok(Some(mem::replace(&mut contents.entries[position].value, value.clone())))
            }
            _ if key.as_float().is_some_and(f64::is_nan) => {
                Err(session
                    .raise(ErrorKind::Value, "NaN cannot be a key or a member, since it equals nothing"))
            }
            (hash, None) => {
                contents.append(session, owner, Entry { key: key.clone(), value: value.clone(), hash })?;
                Ok(None)
            }
        }
    }

    /// Gives the stored key and its value.
    pub fn remove(
        &self,
        session: &Session,
        owner: &Value,
        key: &Value,
    ) -> Result<Option<(Value, V)>, Raised> {
        let mut contents = self.0.borrow_mut();
        let taken = contents.locate(session, key)?.1.map(|position| contents.take(session, owner, position));
        Ok(taken.map(|entry| (entry.key, entry.value)))
    }

    /// Fills an empty table with the entries of another.
    pub fn copy_from(&self, session: &Session, owner: &Value, source: &Self) -> Result<(), Raised> {
        let mut contents = self.0.borrow_mut();
        contents.reserve(session, owner, source.len())?;
        contents.entries.extend(source.0.borrow().entries.iter().filter(|entry| entry.hash != HOLE).cloned());
        contents.reindex();
        Ok(())
    }

    /// Empties the table, and gives what it held.
    pub fn clear(&self, session: &Session, owner: &Value) -> impl Iterator<Item = (Value, V)> + use<V> {
        shrink_footprint(session, owner, 0);
        self.drain()
    }

    /// As [`Self::clear`], for a box that is being freed. A hole is a null key with the default value.
    pub fn drain(&self) -> impl Iterator<Item = (Value, V)> + use<V> {
        self.0.take().entries.into_iter().map(|entry| (entry.key, entry.value))
    }

    /// The entries in order. The table may change between two of them, and the walk still ends.
    pub fn iter(&self) -> impl Iterator<Item = (Value, V)> {
        let end = self.0.borrow().entries.len();
        (0..end).filter_map(|position| {
            let contents = self.0.borrow();
            let entry = contents.entries.get(position).filter(|entry| entry.hash != HOLE)?;
            Some((entry.key.clone(), entry.value.clone()))
        })
    }

    /// Shows each entry without touching a count, as the collector needs.
    pub fn trace(&self, mut visit: impl FnMut(&Value, &V)) {
        self.0.borrow().entries.iter().for_each(|entry| visit(&entry.key, &entry.value));
    }
}
