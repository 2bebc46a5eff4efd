//! Tables of a box's members that share what is inherited, so that a child costs only what it adds.
//!
//! A table is a chain of immutable layers. A child's is its parent's with one more on top, and a search goes down until
//! it finds the name, so it takes a step for each generation that has added anything. An entry keeps the position at
//! which it was first added, even when a higher layer replaces it. For fields, that position is the slot. A layer may
//! also put its entries before all those below it, so that a large parent is shared even when it is not the first.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

/// Members by name and arity. Fields and properties have the arity 0.
#[derive(Debug)]
pub struct Inherited<T>(Option<Arc<Layer<T>>>);

#[derive(Debug)]
struct Layer<T> {
    below: Inherited<T>,
    /// Of the whole table, of which this is the top.
    len: usize,
    /// What it adds to the position of each entry below it.
    shift: u32,
    /// The [`mark`] of each name, by which a search passes most layers of a long chain without looking inside.
    marks: u64,
    entries: Vec<Entry<T>>,
    /// Indices into `entries`.
    by_name: HashMap<Arc<str>, Vec<usize>>,
}

#[derive(Debug)]
pub struct Entry<T> {
    pub name: Arc<str>,
    pub arity: u32,
    /// In the table of which its layer is the top.
    position: u32,
    pub value: T,
}

impl<T> Clone for Inherited<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Inherited<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Drop for Layer<T> {
    /// A loop, since the chain may be too long for the stack of the host's thread.
    fn drop(&mut self) {
        while let Some(mut layer) = self.below.0.take().and_then(Arc::into_inner) {
            self.below.0 = layer.below.0.take();
        }
    }
}

fn mark(name: &str) -> u64 {
    1 << (foldhash::fast::FixedState::default().hash_one(name) % 64)
}

impl<T> Layer<T> {
    fn named(&self, name: &str) -> impl Iterator<Item = &Entry<T>> + use<'_, T> {
        self.by_name.get(name).into_iter().flatten().map(|&index| &self.entries[index])
    }

    fn find(&self, name: &str, arity: u32) -> Option<&Entry<T>> {
        self.named(name).find(|entry| entry.arity == arity)
    }
}

impl<T> Inherited<T> {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |top| top.len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// From the top down.
    fn layers(&self) -> impl Iterator<Item = &Layer<T>> {
        std::iter::successors(self.0.as_deref(), |layer| layer.below.0.as_deref())
    }

    /// Each layer, with what those above it add to its positions.
    fn shifted_layers(&self) -> impl Iterator<Item = (u32, &Layer<T>)> {
        self.layers().scan(0, |shift, layer| Some((std::mem::replace(shift, *shift + layer.shift), layer)))
    }

    /// An entry, after its position.
    pub fn locate(&self, name: &str, arity: u32) -> Option<(u32, &Entry<T>)> {
        let mark = mark(name);
        let mut layers = self.shifted_layers().filter(|(_, layer)| layer.marks & mark != 0);
        layers.find_map(|(shift, layer)| layer.find(name, arity).map(|entry| (shift + entry.position, entry)))
    }

    pub fn get(&self, name: &str, arity: u32) -> Option<&Entry<T>> {
        self.locate(name, arity).map(|(_, entry)| entry)
    }

    /// One for each arity, in their order.
    pub fn named(&self, name: &str) -> Vec<&Entry<T>> {
        let mark = mark(name);
        let layers = self.layers().filter(|layer| layer.marks & mark != 0);
        let mut found: Vec<_> = layers.flat_map(|layer| layer.named(name)).collect();
        found.sort_by_key(|entry| entry.arity);
        found.dedup_by_key(|entry| entry.arity);
        found
    }

    /// In the order of their positions.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let mut all = vec![None; self.len()];
        for (shift, layer) in self.shifted_layers() {
            for entry in &layer.entries {
                all[(shift + entry.position) as usize].get_or_insert(&entry.value);
            }
        }
        all.into_iter().flatten()
    }

    /// Every entry of every layer, the replaced ones too. Nothing is paid for those that are not taken.
    pub fn history(&self) -> impl Iterator<Item = &Entry<T>> {
        self.layers().flat_map(|layer| &layer.entries)
    }

    /// Every entry of some tables, the replaced ones too. What they share is visited once.
    pub fn union<'a>(tables: impl IntoIterator<Item = &'a Self>) -> Vec<&'a Entry<T>> {
        let (mut seen, mut entries) = (HashSet::default(), Vec::new());
        for table in tables {
            let unseen = table.layers().take_while(|&layer| seen.insert(std::ptr::from_ref(layer)));
            entries.extend(unseen.flat_map(|layer| &layer.entries));
        }
        entries
    }

    /// The entries that `other` may lack or have otherwise, in the order of their positions. It does not look through
    /// what the two inherit from one ancestor, unless that is the shorter way.
    pub(crate) fn not_shared_with(&self, other: &Self) -> Vec<&Entry<T>> {
        let own: HashSet<_> = self.layers().map(std::ptr::from_ref).collect();
        let common = other.layers().find(|&layer| own.contains(&std::ptr::from_ref(layer)));
        let common = common.filter(|common| other.len() - common.len < common.len);
        let is_above = |layer: &&Layer<T>| common.is_none_or(|common| !std::ptr::eq(*layer, common));
        let others = other.layers().take_while(|layer| common.is_some() && is_above(layer));
        let candidates = self.layers().take_while(is_above).chain(others).flat_map(|layer| &layer.entries);
        let mut entries: Vec<_> =
            candidates.filter_map(|entry| self.locate(&entry.name, entry.arity)).collect();
        entries.sort_by_key(|&(position, _)| position);
        entries.dedup_by_key(|&mut (position, _)| position);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    /// A copy of `front`, followed by this table, which is shared. There is none if the two have an entry in common.
    pub(crate) fn after(&self, front: &Self) -> Option<Self>
    where
        T: Clone,
    {
        if front.history().any(|entry| self.get(&entry.name, entry.arity).is_some()) {
            return None;
        }
        let mut copy = Self::default().extend();
        for entry in front.not_shared_with(&Self::default()) {
            copy.set(&entry.name, entry.arity, entry.value.clone());
        }
        copy.0.shift = front.len() as u32;
        copy.0.len += self.len();
        copy.0.below = self.clone();
        Some(copy.finish())
    }

    /// Starts a table that has all that this one has.
    pub(crate) fn extend(&self) -> Extension<T> {
        Extension(Layer {
            below: self.clone(),
            len: self.len(),
            shift: 0,
            marks: 0,
            entries: Vec::new(),
            by_name: HashMap::default(),
        })
    }
}

/// A table whose top layer is being filled.
pub(crate) struct Extension<T>(Layer<T>);

impl<T> Extension<T> {
    pub fn get(&self, name: &str, arity: u32) -> Option<&Entry<T>> {
        self.0.find(name, arity).or_else(|| self.0.below.get(name, arity))
    }

    /// Adds an entry at the end, or replaces one in its place.
    pub fn set(&mut self, name: &Arc<str>, arity: u32, value: T) {
        let layer = &mut self.0;
        let indices = layer.by_name.entry(name.clone()).or_default();
        if let Some(&index) = indices.iter().find(|&&index| layer.entries[index].arity == arity) {
            layer.entries[index].value = value;
            return;
        }
        let position = layer.below.locate(name, arity).map_or(layer.len as u32, |(position, _)| position);
        layer.marks |= mark(name);
        layer.len = layer.len.max(position as usize + 1);
        indices.push(layer.entries.len());
        layer.entries.push(Entry { name: name.clone(), arity, position, value });
    }

    pub fn finish(self) -> Inherited<T> {
        if self.0.entries.is_empty() { self.0.below.clone() } else { Inherited(Some(Arc::new(self.0))) }
    }
}
