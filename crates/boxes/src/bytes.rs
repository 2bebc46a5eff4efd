//! An argument that may be a string or a buffer.

use std::cell::Ref;
use std::ops::Deref;

use nyash_kernel::Raised;

use crate::buffer::buffer_bytes;
use crate::call::Call;

/// Bytes that take a few milliseconds at most. Base64 and hexadecimal both have whole groups in so many.
pub const PIECE: usize = 3 << 16;

pub enum Bytes<'a> {
    Text(&'a str),
    Buffer(Ref<'a, [u8]>),
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Buffer(bytes) => bytes,
        }
    }
}

/// Let go of them before any Nyash code runs.
#[inline]
pub fn bytes<'a>(c: &Call<'a>, index: usize) -> Result<Bytes<'a>, Raised> {
    let value = &c.args[index];
    let bytes = value.as_str().map(Bytes::Text).or_else(|| buffer_bytes(value).map(Bytes::Buffer));
    bytes.ok_or_else(|| c.wrong_type(index, "a string or a buffer"))
}
