//! The bytes behind long text: counted, append-only and never moved, so that many texts can share them.

use std::alloc::{Layout, alloc, dealloc};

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
}

impl TextBuffer {
    fn layout(capacity: usize) -> Layout {
        Layout::from_size_align(size_of::<Self>() + capacity, align_of::<Self>())
            .expect("the session admitted it")
    }

    /// An empty buffer that no text uses yet.
    pub fn new(session: &Session, capacity: usize) -> Result<*mut TextBuffer, Raised> {
        session.admit(capacity)?;
        // SAFETY: the size is not zero, and the header is written before anything reads it.
        unsafe {
            let buffer = alloc(Self::layout(capacity)).cast::<TextBuffer>();
            if buffer.is_null() {
                return Err(session.out_of_memory(capacity));
            }
            buffer.write(TextBuffer { texts: 0, used: 0, capacity, index: Vec::new() });
            session.charge(capacity);
            Ok(buffer)
        }
    }

    pub fn bytes(buffer: *mut TextBuffer) -> *mut u8 {
        buffer.wrapping_add(1).cast()
    }

    /// # Safety
    /// The buffer has room for `text`.
    pub unsafe fn append(buffer: *mut TextBuffer, text: &str) {
        // SAFETY: no text covers the bytes past `used`.
        unsafe {
            Self::bytes(buffer).add((*buffer).used).copy_from_nonoverlapping(text.as_ptr(), text.len());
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
                dealloc(buffer.cast(), Self::layout(capacity));
            }
        }
    }
}
