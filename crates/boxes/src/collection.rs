//! What the collections share.

use nyash_kernel::{Raised, Session, Tag, Value};

/// Whether `test` holds for every item. It stops at the first that fails or raises.
pub fn all<T>(
    items: impl Iterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool, Raised>,
) -> Result<bool, Raised> {
    position(items, |item| test(item).map(|holds| !holds)).map(|failed| failed.is_none())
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

/// `left.equals(right)`
pub fn equals(session: &Session, left: &Value, right: &Value) -> Result<bool, Raised> {
    if left.tag() <= Tag::Text {
        return session.equal(left, right);
    }
    session.truth(&session.call_method(left, "equals", std::slice::from_ref(right))?)
}
