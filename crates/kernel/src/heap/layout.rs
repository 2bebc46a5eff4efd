//! The one layout of cells and of the session's hot words, which every engine shares.
//!
//! ```text
//! every cell   count: u64 | class: u32 | slots: u16 | flags: u16
//! record       header | slots × value               (also variants, closures and shared variables)
//! list         header | payloads: *u64 | marks: *u8 | len | capacity | room for the first `slots` elements
//! text         header | bytes: *u8 | len: u32 | chars: u32 | the bytes, or its place in a shared buffer
//! native       header | type | footprint | the state
//! map          a native cell whose state is a table | room for the first `slots` entries
//! free         0 | the next free cell of this size
//! ```
//! Text keeps its hash where other cells keep `slots` and `flags`.

use std::mem::offset_of;

pub use super::elements::Elements;
use super::native::StateType;
use crate::{Bytes, Raw, Session, Table};

#[repr(C)]
pub struct Header {
    pub count: u64,
    pub class: u32,
    pub slots: u16,
    pub flags: u16,
}

/// The class has a finaliser that has not run for this cell.
pub const HAS_FINALISER: u16 = 1;
/// A WeakBox was made from it.
pub const WEAKLY_HELD: u16 = 2;
/// Its finalisation has begun, so weak references give null.
pub const FINALISED: u16 = 4;
/// It is a [`NativeCell`].
pub const NATIVE: u16 = 8;
/// The flags of a native cell that is a [`crate::Map`], which the kernel frees and traces without asking its state.
pub const MAP: u16 = NATIVE | 16;

/// The class of a cell that a session which checks proofs has freed. No link of a free list looks like it.
pub const POISONED: u32 = u32::MAX;

#[repr(C)]
pub struct ListCell {
    pub header: Header,
    pub items: Elements,
    pub len: usize,
    pub capacity: usize,
}

/// What a list's element takes: a payload and a mark.
pub const ELEMENT_SIZE: usize = size_of::<u64>() + 1;
/// What the mark of `true` has besides its tag.
pub const TRUE_MARK: u8 = 16;

/// It is ASCII exactly when `len == chars`. At least one byte is readable at `bytes`, and is 0 in the empty text.
/// Text of up to [`PACKED`] bytes follows its cell at once, filled up to that size with zeros.
#[repr(C)]
pub struct TextCell {
    pub header: Header,
    pub bytes: *const u8,
    pub len: u32,
    pub chars: u32,
}

#[repr(C)]
pub struct NativeCell {
    pub header: Header,
    pub state_type: &'static StateType,
    /// Bytes outside the cell that the state has declared.
    pub footprint: usize,
}

/// A key, with its tag made narrow to leave room for its hash, and its value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TableEntry {
    pub hash: u32,
    pub tag: u32,
    pub bits: u64,
    pub value: Raw,
}

/// Where a native cell's state starts.
pub const STATE: usize = size_of::<NativeCell>().next_multiple_of(GRAIN);
/// Offsets from a native cell whose state is a [`Table`]: the address of its entries, their number with the holes, and that of the
/// holes. The numbers take four bytes.
pub const TABLE_ENTRIES: usize = STATE + offset_of!(Table, entries);
pub const TABLE_USED: usize = STATE + offset_of!(Table, used);
pub const TABLE_HOLES: usize = STATE + offset_of!(Table, holes);

/// The same for [`Bytes`].
pub const BYTES_START: usize = STATE + offset_of!(Bytes, start);
pub const BYTES_LENGTH: usize = STATE + offset_of!(Bytes, len);
pub const BYTES_WRITABLE: usize = STATE + offset_of!(Bytes, writable);
pub const BYTES_ROOM: usize = STATE + offset_of!(Bytes, room);

/// Where a map's cell has room for its first entries, and for how many at most.
pub const INLINE_ENTRIES: usize = (STATE + size_of::<Table>()).next_multiple_of(GRAIN);
pub const MAX_INLINE_ENTRIES: usize = 12;
/// Where a text has its hash, once that is computed. A constant's always is.
pub const TEXT_HASH: usize = offset_of!(Header, slots);

/// The slot that the value of an entry in a map's cell would be, if the cell were a record.
pub const fn entry_slot(position: usize) -> u32 {
    let offset = INLINE_ENTRIES + position * size_of::<TableEntry>() + offset_of!(TableEntry, value);
    ((offset - HEADER_SIZE) / VALUE_SIZE) as u32
}

/// Text this short is compared, hashed and joined as two words.
pub const PACKED: usize = 16;

/// The empty text, and each text of one ASCII character, exists once in a session: compare those by address.
#[repr(C)]
pub struct CharacterCell {
    pub text: TextCell,
    pub bytes: [u8; PACKED],
}

/// The empty text follows the 128 characters.
pub const EMPTY_TEXT: usize = 128;

pub const VALUE_SIZE: usize = size_of::<Raw>();
pub const HEADER_SIZE: usize = size_of::<Header>();
/// Cell sizes are multiples of this.
pub const GRAIN: usize = 16;
/// Larger cells get an allocation of their own.
pub const MAX_POOLED: usize = if cfg!(feature = "system-cells") { 0 } else { 512 };
/// A closure's slot 0 holds its function's number; its captures, or a bound method's receiver, follow.
pub const FIRST_CAPTURE: u32 = 1;

/// A result has its content in slot 0, and a bool here.
pub const IS_OK: u32 = 1;
/// An error's two strings.
pub const ERROR_KIND: u32 = 0;
pub const ERROR_MESSAGE: u32 = 1;

/// Offsets from the session: the word that safepoints compare the stack pointer with, and the preallocated texts.
pub const SAFEPOINT_WORD: usize = offset_of!(Session, safepoint_word);
pub const CHARACTERS: usize = offset_of!(Session, heap.characters);
/// The same for the address of the globals, that of the table of constants, the world's number, and some words to spare.
pub const GLOBALS: usize = offset_of!(Session, links.globals);
pub const CONSTANTS: usize = offset_of!(Session, links.constants);
pub const WORLD: usize = offset_of!(Session, links.world);
pub const ACTIVITY: usize = offset_of!(Session, links.activity);
pub const SPARE_WORDS: usize = offset_of!(Session, links.spare);
pub const SPARE_COUNT: usize = 5;

/// The offset from the session of a text's cell, if it is one of the preallocated.
pub fn preallocated_text(text: &str) -> Option<usize> {
    let index = match *text.as_bytes() {
        [] => EMPTY_TEXT,
        [byte] => byte.into(),
        _ => return None,
    };
    Some(CHARACTERS + index * size_of::<CharacterCell>())
}

/// Where a list's cell has room for its first elements.
pub const INLINE_ITEMS: usize = size_of::<ListCell>().next_multiple_of(GRAIN);

/// A list keeps a block of up to this many places however few are in use, or of this many for each element.
pub const ALWAYS_KEPT: usize = 128;
pub const MAX_SLACK: usize = 8;

/// How many elements that room is for, in a list that is made for `len` of them.
pub const fn inline_items(len: usize) -> usize {
    match len {
        0 => inline_items(4),
        1..=16 => (len * ELEMENT_SIZE).next_multiple_of(GRAIN) / ELEMENT_SIZE,
        _ => 0,
    }
}

pub const fn slot_offset(slot: u32) -> usize {
    HEADER_SIZE + slot as usize * VALUE_SIZE
}

/// The offset from the session of the first free cell of a pooled size, which is null when there is none.
pub const fn free_list(size: usize) -> usize {
    offset_of!(Session, heap.free) + size / GRAIN * size_of::<usize>()
}

/// The second word of a header.
pub const fn header_word(class: u32, slots: u16, flags: u16) -> u64 {
    class as u64 | (slots as u64) << 32 | (flags as u64) << 48
}

/// The count that the marker for the end of an iterator starts with. No run can use it up, so compiled code need not keep it right.
/// The cell goes with its session's pages.
pub const LASTING: u64 = 1 << 58;
