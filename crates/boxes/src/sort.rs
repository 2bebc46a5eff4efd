//! Stable sorting of arrays. It works on a copy, which replaces the contents only if nothing has raised.
//!
//! Keys of one plain type are packed into integers, which the standard library sorts without a branch. Anything else
//! goes to a merge sort of our own, since a comparator may raise, and the standard one panics if it is inconsistent.

use std::cmp::Ordering;
use std::mem;
use std::ops::Range;

use nyash_kernel::{Callback, ErrorKind, List, Raised, Session, Tag, Value};

use crate::scratch::CountedVec;

/// Runs up to this length are sorted by insertion.
const SHORT_RUN: usize = 6;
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
    let order = order_of(session, &items, |a, b| compare(session, a, b))?;
    fill(session, list, order.iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By `key(x)`, which is called once for each element.
pub fn by_key(session: &Session, list: &List, key: &Callback<1>) -> Result<(), Raised> {
    let mut items = CountedVec::collect(session, list.len(), list.iter())?;
    let mut keys = CountedVec::with_capacity(session, items.len())?;
    for item in items.iter() {
        keys.push(key.call([item])?);
    }
    let order = order_of(session, &keys, |a, b| compare_keys(session, a, b))?;
    fill(session, list, order.iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By the sign of `compare(a, b)`.
pub fn by_comparator(session: &Session, list: &List, compare: &Callback<2>) -> Result<(), Raised> {
    let mut items = CountedVec::collect(session, list.len(), list.iter())?;
    merge_sort(session, &mut items, |a, b| {
        let sign = compare.call([a, b])?;
        let is_after = sign.as_integer().map(|sign| sign > 0).or(sign.as_float().map(|sign| sign > 0.0));
        is_after.ok_or_else(|| {
            let message =
                format!("a comparator gives a number, such as `a - b`, not {}", session.type_name(&sign));
            session.raise(ErrorKind::Type, message)
        })
    })?;
    fill(session, list, items.drain(..))
}

/// Replaces the contents. What a callback has added meanwhile is released afterwards.
fn fill(session: &Session, list: &List, mut sorted: impl Iterator<Item = Value>) -> Result<(), Raised> {
    session.admit(list.len() * size_of::<Value>())?;
    let _old = list.take()?;
    sorted.try_for_each(|item| list.push(item))
}

/// By `<`, with NaN last. It polls, since two strings can be long, and an array can hold the same ones many times.
#[inline]
fn compare(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    if a.tag() == Tag::Text {
        session.poll()?;
    }
    Ok(session.order(a, b)?.unwrap_or_else(|| is_nan(a).cmp(&is_nan(b))))
}

pub fn is_nan(value: &Value) -> bool {
    value.as_float().is_some_and(f64::is_nan)
}

fn compare_keys(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    let (Some(a), Some(b)) = (a.as_list(), b.as_list()) else {
        return compare(session, a, b);
    };
    session.nested(|| {
        for (a, b) in a.iter().zip(b.iter()) {
            match compare_keys(session, &a, &b)? {
                Ordering::Equal => {}
                order => return Ok(order),
            }
        }
        Ok(a.len().cmp(&b.len()))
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
fn number_rank(key: &Value) -> Option<u64> {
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

/// Sorts by the first bytes, and then each group that agrees in those by the next.
fn sort_texts(session: &Session, keys: &[Value], order: &mut [Ranked]) -> Result<(), Raised> {
    let mut unsorted = vec![(0..order.len(), 0)];
    while let Some((Range { mut start, end }, offset)) = unsorted.pop() {
        session.poll()?;
        let group = &mut order[start..end];
        for ranked in group.iter_mut() {
            let text = keys[ranked.index()].as_str().unwrap_or_default();
            *ranked = Ranked::new(text_rank(&text.as_bytes()[offset..]), ranked.index());
        }
        group.sort_unstable();
        for tie in group.chunk_by(|a, b| a.rank() == b.rank()) {
            if tie.len() > 1 && usize::from(tie[0].rank() as u8) > STEP {
                unsorted.push((start..start + tie.len(), offset + STEP));
            }
            start += tie.len();
        }
    }
    Ok(())
}

/// The indices of the keys in sorted order.
fn order_of<'a>(
    session: &'a Session,
    keys: &[Value],
    compare: impl Fn(&Value, &Value) -> Result<Ordering, Raised>,
) -> Result<CountedVec<'a, Ranked>, Raised> {
    let ranks = keys.iter().enumerate().map(|(index, key)| Ranked::new(number_rank(key).unwrap_or(0), index));
    let mut order = CountedVec::collect(session, keys.len(), ranks)?;
    if keys.iter().all(|key| key.tag() == keys[0].tag() && number_rank(key).is_some()) {
        order.sort_unstable();
    } else if keys.iter().all(|key| key.tag() == Tag::Text) {
        sort_texts(session, keys, &mut order)?;
    } else {
        merge_sort(session, &mut order, |a, b| Ok(compare(&keys[a.index()], &keys[b.index()])?.is_gt()))?;
    }
    Ok(order)
}

/// `is_after(a, b)` is asked only of an `a` that stands before `b`. After an error, some items may be missing.
fn merge_sort<T: Default>(
    session: &Session,
    items: &mut [T],
    mut is_after: impl FnMut(&T, &T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    let spare = if items.len() > SHORT_RUN { items.len() / 2 } else { 0 };
    sort_run(session, items, &mut *CountedVec::with_capacity(session, spare)?, &mut is_after)
}

fn sort_run<T: Default>(
    session: &Session,
    items: &mut [T],
    left: &mut Vec<T>,
    is_after: &mut impl FnMut(&T, &T) -> Result<bool, Raised>,
) -> Result<(), Raised> {
    if items.len() <= SHORT_RUN {
        for mut index in 1..items.len() {
            while index > 0 && is_after(&items[index - 1], &items[index])? {
                items.swap(index - 1, index);
                index -= 1;
            }
        }
        return Ok(());
    }
    session.poll()?;
    let middle = items.len() / 2;
    sort_run(session, &mut items[..middle], left, is_after)?;
    sort_run(session, &mut items[middle..], left, is_after)?;
    if !is_after(&items[middle - 1], &items[middle])? {
        return Ok(());
    }
    left.clear();
    left.extend(items[..middle].iter_mut().map(mem::take));
    let mut right = middle;
    for (placed, item) in left.iter_mut().enumerate() {
        while right < items.len() && is_after(item, &items[right])? {
            items.swap(placed + right - middle, right);
            right += 1;
        }
        mem::swap(&mut items[placed + right - middle], item);
    }
    Ok(())
}
