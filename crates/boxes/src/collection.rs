//! What the collections share.

use nyash_kernel::{List, Outcome, Raised, Session};

/// Whether `test` holds for every item. It stops at the first that fails or raises.
pub fn all<T>(
    items: impl Iterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool, Raised>,
) -> Result<bool, Raised> {
    position(items, |item| test(item).map(|holds| !holds)).map(|failed| failed.is_none())
}

/// For a pass of a loop that makes boxes, which never fails for lack of memory. Now and then it looks at the limits.
#[inline]
pub fn pace(session: &Session, pass: usize) -> Result<(), Raised> {
    const STRIDE: usize = 1024;
    if pass % STRIDE == STRIDE - 1 { session.poll() } else { Ok(()) }
}

#[inline]
pub fn position<T>(
    items: impl Iterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool, Raised>,
) -> Result<Option<usize>, Raised> {
    for (index, item) in items.enumerate() {
        if test(item)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// A new array with room for `capacity` elements, or the first error among them.
#[inline]
pub fn try_collect(
    session: &Session,
    capacity: usize,
    mut elements: impl Iterator<Item = Outcome>,
) -> Outcome {
    new_list(session, capacity, |list| {
        elements.try_for_each(|element| {
            list.push(element?)?;
            pace(session, list.len())
        })
    })
}

#[inline(always)]
pub fn new_list(
    session: &Session,
    capacity: usize,
    fill: impl FnOnce(&List) -> Result<(), Raised>,
) -> Outcome {
    let array = session.list_with_capacity(capacity)?;
    fill(array.as_list().expect("it was made as a list")).map(|()| array)
}
