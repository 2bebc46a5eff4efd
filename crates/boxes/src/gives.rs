//! The signatures that many methods share: they give a value and do nothing else.

use nyash_kernel::{Of, Signature};

pub const NULL: Signature = Signature::gives(Of::Null);
pub const BOOL: Signature = Signature::gives(Of::Bool);
pub const INTEGER: Signature = Signature::gives(Of::Integer);
pub const FLOAT: Signature = Signature::gives(Of::Float);
pub const TEXT: Signature = Signature::gives(Of::Text);
pub const TEXTS: Signature = Signature::gives(Of::List(&Of::Text));
pub const INTEGER_OR_NULL: Signature = Signature::gives(Of::Either(&[Of::Integer, Of::Null]));
pub const TEXT_OR_NULL: Signature = Signature::gives(Of::Either(&[Of::Text, Of::Null]));

/// What the receiver holds.
pub const ITEMS: Of = Of::Items(&Of::Receiver);
pub const ITEM_OR_NULL: Signature = Signature::gives(Of::Either(&[ITEMS, Of::Null]));
pub const LIST_OF_ITEMS: Signature = Signature::gives(Of::List(&ITEMS));

/// A new box of a class that holds no values.
pub const fn fresh(class: &'static str) -> Signature {
    holding(class, &Of::Nothing)
}

/// A new box of a class that holds items, but no keys.
pub const fn holding(class: &'static str, items: &'static Of) -> Signature {
    Signature::gives(Of::New { class, items, keys: &Of::Nothing })
}
