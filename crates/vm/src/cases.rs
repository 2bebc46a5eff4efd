//! The common cases of operations, on values that the loop counts for itself.

use nyash_kernel::layout::{Elements, Header, ListCell};
use nyash_kernel::{Outcome, Raw, Session, Table, Tag};

#[inline(always)]
pub unsafe fn slot(record: Raw, index: usize) -> *mut Raw {
    record.cell().wrapping_add(1).cast::<Raw>().wrapping_add(index)
}

/// Stores a value, then releases the old one.
#[inline(always)]
pub unsafe fn replace(place: *mut Raw, value: Raw) {
    // SAFETY: the caller passes a place that owns its value, and a count to put there.
    unsafe {
        let old = Raw::load(place);
        *place = value;
        old.release();
    }
}

#[inline(always)]
pub unsafe fn class_of(value: Raw) -> u32 {
    // SAFETY: the caller passes a live value.
    if value.tag.is_counted() { unsafe { (*value.cell()).class } } else { value.tag as u32 }
}

#[inline(always)]
pub fn as_float(value: Raw) -> Option<f64> {
    match value.tag {
        Tag::Float => Some(f64::from_bits(value.bits)),
        Tag::Integer => Some(value.bits as i64 as f64),
        _ => None,
    }
}

#[inline(always)]
pub fn both(tag: Tag, b: Raw, c: Raw) -> bool {
    b.tag == tag && c.tag == tag
}

/// The place of an element, if the operands are a list and a position in it.
#[inline(always)]
pub unsafe fn element(list: Raw, index: Raw) -> Option<Elements> {
    let cell = list.cell().cast::<ListCell>();
    // SAFETY: the caller passes live values.
    unsafe {
        let is_inside = list.tag == Tag::List && index.tag == Tag::Integer && index.bits < (*cell).len as u64;
        is_inside.then(|| (*cell).items.at(index.bits as usize))
    }
}

/// Of a tag, or of an element's mark.
#[inline(always)]
pub fn is_number(tag: u8) -> bool {
    tag == Tag::Integer as u8 || tag == Tag::Float as u8
}

#[inline(always)]
pub unsafe fn read_retained(element: Elements) -> Raw {
    // SAFETY: the caller passes the place of an element, and a number's mark is its tag.
    unsafe {
        let mark = *element.marks;
        if is_number(mark) {
            return Raw {
                tag: std::mem::transmute::<u64, Tag>(mark.into()),
                bits: (*element.payloads).assume_init(),
            };
        }
        element.read().retain()
    }
}

/// The place of the value that a table has for a key, which is the cell of a text.
#[inline(never)]
pub unsafe fn entry(session: &Session, table: Raw, key: usize) -> Option<*mut Raw> {
    // SAFETY: the caller passes a live table and a live text.
    unsafe { Table::of(table).place(session, Raw { tag: Tag::Text, bits: key as u64 }.as_value()) }
}

#[inline(never)]
pub unsafe fn join_two(session: &Session, left: Raw, right: Raw) -> Outcome {
    // SAFETY: the caller passes live values.
    unsafe { session.join_two(left.as_value(), right.as_value()) }
}

/// The order of two strings, or of an integer and a float that is a number.
#[inline(never)]
pub unsafe fn order_of(b: Raw, c: Raw) -> Option<std::cmp::Ordering> {
    let order = nyash_kernel::compare_integer_to_float;
    // SAFETY: the caller passes live values.
    let (b, c) = unsafe { (b.as_value(), c.as_value()) };
    match (b.tag(), c.tag()) {
        (Tag::Integer, _) => order(b.as_integer()?, c.as_float()?),
        (Tag::Float, _) => order(c.as_integer()?, b.as_float()?).map(std::cmp::Ordering::reverse),
        _ => Some(b.as_text()?.order(c.as_text()?)),
    }
}

/// `b == c` where that needs no more than a look at the two.
#[inline(always)]
pub unsafe fn equality_of(b: Raw, c: Raw) -> Option<bool> {
    // SAFETY: the caller passes live values.
    unsafe {
        let has_parts = |variant: *mut Header| (*variant).slots != 0;
        match (b.tag, c.tag) {
            (Tag::Text, Tag::Text) => Some(b.as_value().as_text() == c.as_value().as_text()),
            (Tag::Float, Tag::Float) => Some(f64::from_bits(b.bits) == f64::from_bits(c.bits)),
            (Tag::Float, Tag::Integer) | (Tag::Integer, Tag::Float) => {
                Some(order_of(b, c).is_some_and(|order| order.is_eq()))
            }
            (Tag::Variant, Tag::Variant) if class_of(b) == class_of(c) => {
                (!has_parts(b.cell())).then_some(true)
            }
            // Their class may be ranked.
            (Tag::Native, Tag::Native) if b.bits != c.bits => None,
            (left, right) => Some(left == right && (left == Tag::Null || b.bits == c.bits)),
        }
    }
}
