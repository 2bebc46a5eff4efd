//! What the collections share.

use nyash_kernel::{Raised, Session};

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
