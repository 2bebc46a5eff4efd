//! HeapBox: a binary heap.
//!
//! A comparison may raise or call `compareTo`. So each change first makes all its comparisons and only then moves entries, and
//! meanwhile the heap refuses to be used.

use std::any::TypeId;
use std::cell::{Cell, RefCell, RefMut};
use std::cmp::Ordering;
use std::mem;

use nyash_kernel::{
    Callback, Contents, Intrinsic, NyashBox, Of, Outcome, Packed, Portable, ProvidedClass, Provider, Raised,
    Session, Signature, Storage, Tag, Tracer, Unboxed, Value,
};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives::{self, ITEMS};
use crate::promise::Inlined;
use crate::sort;

/// To the optimiser, a heap's keys are its function and what that has given.
const KEYS: Of = Of::Keys(&Of::Receiver);
const ORDERED: Of = Of::Either(&[ITEMS, KEYS]);
const KEYED: Signature =
    Signature::gives(Of::New { class: "HeapBox", items: &Of::Nothing, keys: &Of::Arg(0) });
const PUSH: Signature = gives::NULL
    .storing(Of::Arg(0))
    .storing_keys(Of::CallbackResult)
    .calling_among(KEYS, &[Of::Arg(0)])
    .ordering(ORDERED);
const FIRST_CAPACITY: usize = 8;

struct Heap {
    /// Null if the items are their own keys.
    function: RefCell<Value>,
    entries: RefCell<Vec<Entry>>,
    pushes: Cell<u64>,
}

#[derive(Default)]
struct Entry {
    /// That of the key's first number, which settles most comparisons.
    rank: u64,
    /// Its serial number, above a byte for the rank's kind. Only ranks of one kind can be compared, and the kind 0 has none.
    stamp: u64,
    key: Value,
    item: Value,
}

impl NyashBox for Heap {
    const CONTENTS: Contents<Self> = crate::promise::contents(Self::trace, Self::drain);

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.entries.try_borrow().ok()?.iter().map(|entry| entry.item.clone()).collect())
    }

    /// Not with a function, nor while it compares.
    fn pack(&self, _: &Session, held: &mut Vec<Value>) -> Packed {
        let entries = self.entries.try_borrow().ok().filter(|_| self.function.borrow().is_null());
        let Some(entries) = entries else { return Ok(None) };
        held.extend(entries.iter().map(|entry| entry.item.clone()));
        let serials = entries.iter().map(|entry| entry.stamp >> u8::BITS).collect();
        Ok(Some(Box::new(PackedHeap { serials, pushes: self.pushes.get() })))
    }
}

struct PackedHeap {
    serials: Vec<u64>,
    pushes: u64,
}

impl Portable for PackedHeap {
    fn unpack(&self, session: &Session) -> Outcome {
        session.native(Heap {
            function: RefCell::default(),
            entries: RefCell::default(),
            pushes: self.pushes.into(),
        })
    }

    fn fill(&self, session: &Session, this: &Value, held: &[Value]) -> Result<(), Raised> {
        session.set_footprint(this, held.len() * size_of::<Entry>())?;
        let entry = |(item, &serial): (&Value, _)| Entry::new(session, item.clone(), item.clone(), serial);
        let heap = this.state::<Heap>().expect("it was made as a heap");
        heap.entries.replace(held.iter().zip(&self.serials).map(entry).collect());
        Ok(())
    }

    fn footprint(&self) -> usize {
        size_of_val(&self.serials[..])
    }
}

/// Entries that are being compared are not shown to the collector, and so stay alive.
impl Heap {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(&self.function.borrow());
        for entry in self.entries.try_borrow().iter().flat_map(|entries| entries.iter()) {
            tracer.visit(&entry.key);
            tracer.visit(&entry.item);
        }
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        let entries = self.entries.try_borrow_mut().map(|mut entries| mem::take(&mut *entries));
        entries.into_iter().flatten().flat_map(|entry| [entry.key, entry.item]).for_each(&mut *release);
        release(self.function.take());
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("HeapBox", Storage::State(TypeId::of::<Heap>()), methods);
    Provider::new("kernel:heap@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("HeapBox", 0..=1, KEYED, |c| {
            c.optional(0, Call::callback::<1>)?;
            let function = c.args.first().cloned().unwrap_or_default().into();
            c.session.native(Heap { function, entries: RefCell::default(), pushes: Cell::new(0) })
        }))
        .method(method("push", 1, PUSH, push))
        .method(method("pop", 0, gives::ITEM_OR_NULL.changing().ordering(ORDERED), pop))
        .method(method("peek", 0, gives::ITEM_OR_NULL, |c| {
            Ok(entries(c)?.first().map_or(Value::NULL, |least| least.item.clone()))
        }))
        .method(
            method("length / size / len", 0, gives::INTEGER, |c| Ok(entries(c)?.len()))
                .inlined_as(Intrinsic::Unboxed(Unboxed::integer_of_state(length))),
        )
        .method(
            method("isEmpty", 0, gives::BOOL, |c| Ok(entries(c)?.is_empty()))
                .inlined_as(Intrinsic::Unboxed(Unboxed::bool_of_state(is_empty))),
        )
        .method(method("clear / fini", 0, gives::NULL.changing(), |c| {
            let _released = mem::take(&mut *entries(c)?);
            c.session.set_footprint(c.this, 0)
        }))
}

#[inline]
fn entries<'a>(c: &Call<'a>) -> Result<RefMut<'a, Vec<Entry>>, Raised> {
    let entries = c.state::<Heap>().entries.try_borrow_mut();
    entries.map_err(|_| c.unusable("cannot be used while the heap compares its items"))
}

extern "C" fn length(heap: &Heap) -> i64 {
    heap.entries.try_borrow_mut().map_or(Unboxed::DECLINED, |entries| entries.len() as i64)
}

extern "C" fn is_empty(heap: &Heap) -> i64 {
    heap.entries.try_borrow_mut().map_or(Unboxed::DECLINED, |entries| entries.is_empty().into())
}

impl Entry {
    #[inline(always)]
    fn new(session: &Session, key: Value, item: Value, serial: u64) -> Self {
        let parts = if key.tag() == Tag::Variant { session.as_tuple(&key) } else { None };
        let first = parts.and_then(<[Value]>::first).unwrap_or(&key);
        let (rank, kind) = match sort::number_rank(first) {
            Some(rank) => (rank, 2 * first.tag() as u8 + u8::from(parts.is_some())),
            None => (0, 0),
        };
        Self { rank, stamp: serial << u8::BITS | u64::from(kind), key, item }
    }

    #[inline(always)]
    fn is_before(&self, session: &Session, other: &Self) -> Result<bool, Raised> {
        if self.stamp as u8 == other.stamp as u8 && self.rank != other.rank {
            return Ok(self.rank < other.rank);
        }
        let order = sort::compare_keys(session, &self.key, &other.key)?;
        Ok(order.then(self.stamp.cmp(&other.stamp)) == Ordering::Less)
    }
}

fn parent(position: usize) -> usize {
    (position - 1) / 2
}

/// A gap holds only nulls, and so is not even read. Swapping instead would make each move wait for the one before.
#[inline(always)]
fn fill_gap(gap: &mut Entry, entry: Entry) {
    mem::forget(mem::replace(gap, entry));
}

fn push(c: &Call) -> Result<(), Raised> {
    let (session, heap, item) = (c.session, c.state::<Heap>(), &c.args[0]);
    let function = heap.function.borrow().clone();
    let key =
        if function.is_null() { item.clone() } else { Callback::new(session, &function).call([item])? };
    let entry = Entry::new(session, key, item.clone(), heap.pushes.replace(heap.pushes.get() + 1));
    let mut entries = entries(c)?;
    let last = entries.len();
    if last == entries.capacity() {
        let capacity = FIRST_CAPACITY.max(last * 2);
        let bytes = capacity.saturating_mul(size_of::<Entry>());
        session.set_footprint(c.this, bytes)?;
        entries.try_reserve_exact(capacity - last).map_err(|_| session.out_of_memory(bytes))?;
    }
    let mut place = last;
    while place > 0 && entry.is_before(session, &entries[parent(place)])? {
        place = parent(place);
    }
    entries.push(Entry::default());
    let mut gap = last;
    while gap > place {
        let above = mem::take(&mut entries[parent(gap)]);
        fill_gap(&mut entries[gap], above);
        gap = parent(gap);
    }
    fill_gap(&mut entries[gap], entry);
    Ok(())
}

/// The last entry fills the gap. It mostly belongs near a leaf, so its place is sought from there, which takes half the comparisons.
fn pop(c: &Call) -> Outcome {
    let (session, mut entries) = (c.session, entries(c)?);
    let Some((last, others)) = entries.split_last() else { return Ok(Value::NULL) };
    let mut place = 0;
    while let Some(left) = others.get(2 * place + 1) {
        let right = others.get(2 * place + 2);
        place = 2 * place + 1 + usize::from(right.map_or(Ok(false), |right| right.is_before(session, left))?);
    }
    while place > 0 && last.is_before(session, &others[place])? {
        place = parent(place);
    }
    let least = mem::take(&mut entries[0]);
    let (mut gap, last) = (0, entries.len() - 1);
    // Counted from 1, the positions on the way down are the leading bits of the place.
    for level in (0..(place + 1).ilog2()).rev() {
        let child = ((place + 1) >> level) - 1;
        let below = mem::take(&mut entries[child]);
        fill_gap(&mut entries[gap], below);
        gap = child;
    }
    let filling = mem::take(&mut entries[last]);
    fill_gap(&mut entries[gap], filling);
    entries.truncate(last);
    if entries.capacity() > FIRST_CAPACITY * entries.len().max(FIRST_CAPACITY) {
        let capacity = entries.len() * 2;
        entries.shrink_to(capacity);
        _ = session.set_footprint(c.this, entries.capacity() * size_of::<Entry>());
    }
    // Releasing the key may run a finaliser.
    drop(entries);
    Ok(least.item)
}
