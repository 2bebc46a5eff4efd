//! Stable sorting of arrays. It works on a copy, which replaces the contents only if nothing has raised.
//!
//! Keys of one plain type are packed into integers, which the standard library sorts without a branch. Anything else
//! goes to a merge sort of our own, since a comparator may raise, and the standard one panics if it is inconsistent.

use std::cmp::Ordering;
use std::{mem, slice};

use nyash_kernel::{ErrorKind, List, Raised, Session, Tag, Value};

use crate::scratch::{collect, vec_with_capacity};

/// Runs up to this length are sorted by insertion.
const SHORT_RUN: usize = 6;

/// By `<`.
pub fn by_value(session: &Session, list: &List) -> Result<(), Raised> {
    if list.iter().all(|item| item.tag() == Tag::Integer) {
        let mut integers = collect(session, list.len(), list.iter().filter_map(|item| item.as_integer()))?;
        integers.sort_unstable();
        integers
            .into_iter()
            .enumerate()
            .for_each(|(index, integer)| drop(list.replace(index, integer.into())));
        return Ok(());
    }
    let mut items = collect(session, list.len(), list.iter())?;
    let order = order_of(session, &items, |a, b| Ok(session.order(a, b)?.unwrap_or(Ordering::Equal)))?;
    fill(list, order.into_iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By `key(x)`, which is called once for each element.
pub fn by_key(session: &Session, list: &List, key: &Value) -> Result<(), Raised> {
    let mut items = collect(session, list.len(), list.iter())?;
    let mut keys = vec_with_capacity(session, items.len())?;
    for item in &items {
        keys.push(session.call_value(key, slice::from_ref(item))?);
    }
    let order = order_of(session, &keys, |a, b| compare_keys(session, a, b))?;
    fill(list, order.into_iter().map(|ranked| mem::take(&mut items[ranked.index()])))
}

/// By the sign of `compare(a, b)`.
pub fn by_comparator(session: &Session, list: &List, compare: &Value) -> Result<(), Raised> {
    let mut items = collect(session, list.len(), list.iter())?;
    merge_sort(session, &mut items, |a, b| {
        let sign = session.call_value(compare, &[a.clone(), b.clone()])?;
        sign.as_number().map(|sign| sign > 0.0).ok_or_else(|| {
            let message =
                format!("a comparator gives a number, such as `a - b`, not {}", session.type_name(&sign));
            session.raise(ErrorKind::Type, message)
        })
    })?;
    fill(list, items.into_iter())
}

/// Replaces the contents. What a callback has added meanwhile is released afterwards.
fn fill(list: &List, mut sorted: impl Iterator<Item = Value>) -> Result<(), Raised> {
    let _old = list.take();
    sorted.try_for_each(|item| list.push(item))
}

fn compare_keys(session: &Session, a: &Value, b: &Value) -> Result<Ordering, Raised> {
    let (Some(a), Some(b)) = (a.as_list(), b.as_list()) else {
        return Ok(session.order(a, b)?.unwrap_or(Ordering::Equal));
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

/// An integer whose order, among keys of one type, never contradicts theirs. Strings may share one and yet differ.
fn rank(key: &Value) -> Option<u64> {
    const SIGN: u64 = 1 << 63;
    if let Some(text) = key.as_str() {
        let (mut prefix, len) = ([0; 8], text.len().min(8));
        prefix[..len].copy_from_slice(&text.as_bytes()[..len]);
        return Some(u64::from_be_bytes(prefix));
    }
    if let Some(float) = key.as_float().filter(|float| !float.is_nan()) {
        // Adding zero makes the two zeros one.
        let bits = (float + 0.0).to_bits();
        return Some(if bits & SIGN == 0 { bits | SIGN } else { !bits });
    }
    key.as_integer().map(|integer| integer as u64 ^ SIGN)
}

/// The indices of the keys in sorted order.
fn order_of(
    session: &Session,
    keys: &[Value],
    compare: impl Fn(&Value, &Value) -> Result<Ordering, Raised>,
) -> Result<Vec<Ranked>, Raised> {
    let mut order = vec_with_capacity(session, keys.len())?;
    let is_after = |a: &Ranked, b: &Ranked| Ok(compare(&keys[a.index()], &keys[b.index()])?.is_gt());
    let ranks = keys.iter().map_while(|key| rank(key).filter(|_| key.tag() == keys[0].tag()));
    order.extend(ranks.enumerate().map(|(index, rank)| Ranked::new(rank, index)));
    if order.len() < keys.len() {
        order.clear();
        order.extend((0..keys.len()).map(|index| Ranked::new(0, index)));
        merge_sort(session, &mut order, is_after)?;
        return Ok(order);
    }
    order.sort_unstable();
    if keys.first().is_some_and(|key| key.tag() == Tag::Text) {
        let mut ties = order.chunk_by_mut(|a, b| a.rank() == b.rank()).filter(|tie| tie.len() > 1);
        ties.try_for_each(|tie| merge_sort(session, tie, is_after))?;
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
    sort_run(session, items, &mut vec_with_capacity(session, spare)?, &mut is_after)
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
