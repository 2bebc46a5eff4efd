//! How the command replaces a file: in one step, as the library does, and in the encoding that it had.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
pub use nyash_boxes::draft::{Replacement, beside};

/// The text in the encoding of the `old` bytes, and with their byte order mark.
pub fn encoded_like(old: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(old).unwrap_or((UTF_8, 0));
    let mut encoded = old[..mark].to_vec();
    // `encoding_rs` reads UTF-16, but does not write it.
    if encoding == UTF_16LE {
        encoded.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        encoded.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        encoded.extend(text.as_bytes());
    }
    encoded
}
