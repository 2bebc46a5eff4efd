//! The bytes behind long text: counted, append-only and never moved, so that many texts can share them.

use super::text::copy_short;
use crate::{Raised, Session};

/// Characters between two entries of the index.
pub(super) const STRIDE: usize = 16;

/// `capacity` bytes follow it.
#[repr(C)]
pub(super) struct TextBuffer {
    pub texts: usize,
    pub used: usize,
    pub capacity: usize,
    /// Where every `STRIDE`th character starts, as far as anything has asked.
    pub index: Vec<u32>,
    /// The position that was last sought, and where that character starts.
    pub cursor: (usize, usize),
}

impl TextBuffer {
    /// An empty buffer that no text uses yet.
    pub fn new(session: &Session, capacity: usize) -> Result<*mut TextBuffer, Raised> {
        session.admit(capacity)?;
        // SAFETY: the header is written before anything reads it.
        unsafe {
            let buffer = session.heap.blocks.allocate(size_of::<Self>() + capacity).cast::<TextBuffer>();
            if buffer.is_null() {
                return Err(session.out_of_memory(capacity));
            }
            buffer.write(TextBuffer { texts: 0, used: 0, capacity, index: Vec::new(), cursor: (0, 0) });
            session.charge(capacity);
            Ok(buffer)
        }
    }

    pub fn bytes(buffer: *mut TextBuffer) -> *mut u8 {
        buffer.wrapping_add(1).cast()
    }

    /// # Safety
    /// The buffer has room for `text`.
    #[inline(always)]
    pub unsafe fn append(buffer: *mut TextBuffer, text: &str) {
        // SAFETY: no text covers the bytes past `used`.
        unsafe {
            copy_short(text, Self::bytes(buffer).add((*buffer).used));
            (*buffer).used += text.len();
        }
    }

    /// # Safety
    /// A text that used the buffer is being freed.
    pub unsafe fn release(buffer: *mut TextBuffer, session: &Session) {
        // SAFETY: that text kept the buffer alive until now.
        unsafe {
            (*buffer).texts -= 1;
            if (*buffer).texts == 0 {
                let capacity = (*buffer).capacity;
                session.discharge(capacity);
                buffer.drop_in_place();
                session.heap.blocks.free(buffer.cast(), size_of::<Self>() + capacity);
            }
        }
    }
}
