//! The arguments that may stand for an array.

use nyash_kernel::{List, Raised, Session, Tag, Value};

use crate::set::set_members;

pub const HOLDERS: &str = "an array, a tuple or a set (a range or an iterator needs `toArray()`)";

/// What one of the [`HOLDERS`] holds, which is what [`nyash_kernel::Of::Items`] says of it. An array is not copied.
#[inline]
pub fn as_array(session: &Session, holder: &Value) -> Result<Option<Value>, Raised> {
    if holder.tag() == Tag::List {
        return Ok(Some(holder.clone()));
    }
    match session.as_tuple(holder) {
        Some(parts) => session.list(parts.iter().cloned()).map(Some),
        None => set_members(holder).map(|members| session.list(members)).transpose(),
    }
}

#[inline]
pub fn list_of(array: &Value) -> &List {
    array.as_list().expect("it was made as a list")
}
