//! Stable sorting of arrays. It works on a copy, which replaces the contents only if nothing has raised.
//!
//! Keys of one plain type are packed into integers, which the standard library sorts without a branch. Long strings, arrays and
//! tuples are sorted so by their first part, and then each group that agrees in that by the next. Anything else goes to a merge sort
//! of our own, since a comparator may raise, and the standard one panics if it is inconsistent.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::mem;
use std::ops::Range;

use nyash_kernel::{Callback, ErrorKind, List, Raised, Session, Tag, Value};

use crate::scratch::CountedVec;

/// Runs up to this length are sorted by insertion.
const SHORT_RUN: usize = 4;
/// The bytes of a string that one rank holds.
const STEP: usize = 7;

/// By `<`.
pub fn by_value(session: &Session, list: &List) -> Result<(), Raised> {
    if list.iter().all(|item| item.tag() == Tag::Integer) {
        let mut integers =
            CountedVec::collect(session, list.len(), list.iter().filter_map(|item| item.as_integer()))?;
        integers.sort_unstable();
        integers.iter().enumerate().for_each(|(index, &integer)| drop(list.replace(index, integer.into())));
        return Ok(());
    }
    let mut items = CountedVec::collect(session, list.len(), list.iter())?;
    let order = order_of(session, &items, false)?;
    fill(session, list, order.iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By `key(x)`, which is called once for each element.
pub fn by_key(session: &Session, list: &List, key: &Callback<1>) -> Result<(), Raised> {
    let mut items = CountedVec::collect(session, list.len(), list.iter())?;
    let mut keys = CountedVec::with_capacity(session, items.len())?;
    for item in items.iter() {
        keys.push(key.call([item])?);
    }
    let order = order_of(session, &keys, true)?;
    fill(session, list, order.iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By the sign of `compare(a, b)`.
pub fn by_comparator(session: &Session, list: &List, compare: &Callback<2>) -> Result<(), Raised> {
    let items = CountedVec::collect(session, list.len(), list.iter())?;
    let mut order = CountedVec::collect(session, items.len(), items.iter())?;
    merge_sort(session, &mut order, |a, b| {
        let sign = compare.call([a, b])?;
        let is_after = sign.as_integer().map(|sign| sign > 0).or(sign.as_float().map(|sign| sign > 0.0));
        is_after.ok_or_else(|| {
            let message =
                format!("a comparator gives a number, such as `a - b`, not {}", session.type_name(&sign));
            session.raise(ErrorKind::Type, message)
        })
    })?;
    fill(session, list, order.iter().copied().cloned())
}

/// Replaces the contents. What a callback has added meanwhile is released afterwards.
fn fill(session: &Session, list: &List, mut sorted: impl Iterator<Item = Value>) -> Result<(), Raised> {
    // Plain values have no finaliser, and need no copy.
    if list.iter().all(|item| item.tag() <= Tag::Text) {
        list.pop_plain();
    }
    session.admit(list.len() * size_of::<Value>())?;
    let _old = list.take()?;
    sorted.try_for_each(|item| list.push(item))
}

/// By `<`, with NaN last. It polls, since two strings can be long, and an array can hold the same ones many times.
#[inline]
pub fn compare(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    if a.tag() == Tag::Text {
        session.poll()?;
    }
    match session.order(a, b)? {
        Some(order) => Ok(order),
        None => compare_unordered(session, a, b),
    }
}

/// One of the two is NaN, or a tuple that holds it.
#[cold]
fn compare_unordered(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    match (session.as_tuple(a), session.as_tuple(b)) {
        (Some(a), Some(b)) => compare_parts(session, a.iter().cloned(), b.iter().cloned(), compare),
        _ => Ok(is_nan(a).cmp(&is_nan(b))),
    }
}

pub fn is_nan(value: &Value) -> bool {
    value.as_float().is_some_and(f64::is_nan)
}

/// The same, but arrays compare as tuples do.
pub fn compare_keys(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    if let (Some(a), Some(b)) = (a.as_list(), b.as_list()) {
        return compare_parts(session, a.iter(), b.iter(), compare_keys);
    }
    match session.as_tuple(a).zip(session.as_tuple(b)) {
        Some((a, b)) => compare_parts(session, a.iter().cloned(), b.iter().cloned(), compare_keys),
        None => compare(session, a, b),
    }
}

/// Part by part, and then the shorter first.
fn compare_parts<Parts: Iterator<Item = Value>>(
    session: &Session,
    mut a: Parts,
    mut b: Parts,
    compare: fn(&Session, &Value, &Value) -> Result<Ordering, Raised>,
) -> Result<Ordering, Raised> {
    session.nested(|| {
        loop {
            match (a.next(), b.next()) {
                (Some(a), Some(b)) => match compare(session, &a, &b)? {
                    Ordering::Equal => {}
                    order => return Ok(order),
                },
                (a, b) => return Ok(a.is_some().cmp(&b.is_some())),
            }
        }
    })
}

/// A key's rank above its index, so that of two equal ranks the earlier sorts first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked(u128);

impl Ranked {
    fn new(rank: u64, index: usize) -> Self {
        Self(u128::from(rank) << 64 | index as u128)
    }

    fn rank(self) -> u64 {
        (self.0 >> 64) as u64
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// An integer that is ordered among those of its type as the number is.
#[inline]
pub fn number_rank(key: &Value) -> Option<u64> {
    const SIGN: u64 = 1 << 63;
    if let Some(float) = key.as_float().filter(|float| !float.is_nan()) {
        // Adding zero makes the two zeros one.
        let bits = (float + 0.0).to_bits();
        return Some(if bits & SIGN == 0 { bits | SIGN } else { !bits });
    }
    key.as_integer().map(|integer| integer as u64 ^ SIGN)
}

/// The first bytes, and below them how many there are, which is one more than `STEP` if the text goes on.
fn text_rank(bytes: &[u8]) -> u64 {
    let (mut rank, len) = ([0; STEP + 1], bytes.len().min(STEP + 1));
    rank[..len].copy_from_slice(&bytes[..len]);
    rank[STEP] = len as u8;
    u64::from_be_bytes(rank)
}

/// Keys that are in the order of their indices, and agree up to a place.
struct Group {
    positions: Range<usize>,
    /// The element that is next, if the keys are arrays or tuples.
    column: Option<usize>,
    /// The byte that is next, if that is a string.
    offset: usize,
}

/// The indices of the keys in sorted order.
fn order_of<'a>(
    session: &'a Session,
    keys: &[Value],
    allows_arrays: bool,
) -> Result<CountedVec<'a, Ranked>, Raised> {
    let mut order =
        CountedVec::collect(session, keys.len(), (0..keys.len()).map(|index| Ranked::new(0, index)))?;
    let has_columns = allows_arrays && keys.iter().all(|key| key.tag() == Tag::List)
        || keys.iter().all(|key| session.as_tuple(key).is_some());
    let mut next = Some(Group { positions: 0..keys.len(), column: has_columns.then_some(0), offset: 0 });
    let mut unsorted = Vec::new();
    while let Some(Group { positions, column, offset }) = next.take().or_else(|| unsorted.pop()) {
        session.poll()?;
        let mut start = positions.start;
        let group = &mut order[positions];
        let Some(tag) = rank_all(keys, group, column, offset) else {
            let compare = if allows_arrays { compare_keys } else { compare };
            merge_sort(session, group, |a, b| {
                Ok(compare(session, &keys[a.index()], &keys[b.index()])?.is_gt())
            })?;
            continue;
        };
        group.sort_unstable();
        for tie in group.chunk_by(|a, b| a.rank() == b.rank()) {
            let positions = start..start + tie.len();
            start = positions.end;
            if tie.len() == 1 {
                continue;
            }
            if tag == Tag::Text && usize::from(tie[0].rank() as u8) > STEP {
                unsorted.push(Group { positions, column, offset: offset + STEP });
            } else if let Some(column) = column {
                unsorted.push(Group { positions, column: Some(column + 1), offset: 0 });
            }
        }
    }
    Ok(order)
}

/// Ranks the keys of a group by what they have at a place, if that is of one plain type in all of them. Gives that type.
fn rank_all(keys: &[Value], group: &mut [Ranked], column: Option<usize>, offset: usize) -> Option<Tag> {
    let mut tag = None;
    for ranked in group {
        let element;
        let mut part = &keys[ranked.index()];
        if let Some(column) = column {
            element = match part.as_record() {
                Some(tuple) => (column < tuple.len() as usize).then(|| tuple.get(column as u32))?,
                None => part.as_list()?.get(column)?,
            };
            part = &element;
        }
        if *tag.get_or_insert(part.tag()) != part.tag() {
            return None;
        }
        let rank = match part.as_str() {
            Some(text) => text_rank(&text.as_bytes()[offset..]),
            None => number_rank(part)?,
        };
        *ranked = Ranked::new(rank, ranked.index());
    }
    tag
}

/// `is_after(a, b)` is asked only of an `a` that stood before `b`. After an error, some items may be missing.
fn merge_sort<T: Copy>(
    session: &Session,
    items: &mut [T],
    is_after: impl Fn(T, T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    if items.len() <= SHORT_RUN {
        return insertion_sort(items, &is_after);
    }
    let mut copy = CountedVec::collect(session, items.len(), items.iter().copied())?;
    sort_into(session, &mut copy, items, &is_after)
}

#[inline]
fn insertion_sort<T: Copy>(
    items: &mut [T],
    is_after: &impl Fn(T, T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    for mut index in 1..items.len() {
        while index > 0 && is_after(items[index - 1], items[index])? {
            items.swap(index - 1, index);
            index -= 1;
        }
    }
    Ok(())
}

/// Sorts `target`. `spare` starts as a copy of it, and the two change roles at each level.
fn sort_into<T: Copy>(
    session: &Session,
    spare: &mut [T],
    target: &mut [T],
    is_after: &impl Fn(T, T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    if target.len() <= SHORT_RUN {
        return insertion_sort(target, is_after);
    }
    session.poll()?;
    let middle = target.len() / 2;
    let (left, right) = spare.split_at_mut(middle);
    sort_into(session, &mut target[..middle], left, is_after)?;
    sort_into(session, &mut target[middle..], right, is_after)?;
    if !is_after(left[middle - 1], right[0])? {
        target.copy_from_slice(spare);
        return Ok(());
    }
    merge(spare, middle, target, is_after)
}

/// Merges the two sorted parts of `source`. No branch depends on an answer, which could not be predicted. It works from both
/// ends, so that the processor has one comparison to make while it waits for the other.
#[inline]
fn merge<T: Copy>(
    source: &[T],
    middle: usize,
    target: &mut [T],
    is_after: &impl Fn(T, T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    let mut left = 0..middle;
    let mut right = middle..source.len();
    while !left.is_empty() && !right.is_empty() {
        let (a, b) = (source[left.start], source[right.start]);
        let takes_right = is_after(a, b)?;
        target[left.start + right.start - middle] = select_unpredictable(takes_right, b, a);
        left.start += usize::from(!takes_right);
        right.start += usize::from(takes_right);
        if left.is_empty() || right.is_empty() {
            break;
        }
        let (a, b) = (source[left.end - 1], source[right.end - 1]);
        let takes_left = is_after(a, b)?;
        target[left.end + right.end - middle - 1] = select_unpredictable(takes_left, a, b);
        left.end -= usize::from(takes_left);
        right.end -= usize::from(!takes_left);
    }
    let place = left.start + right.start - middle;
    let rest = &source[if left.is_empty() { right } else { left }];
    target[place..place + rest.len()].copy_from_slice(rest);
    Ok(())
}
