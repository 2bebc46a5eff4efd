//! Text in encodings other than UTF-8, by the labels that the web knows them by.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use nyash_kernel::Raised;

use crate::call::{Call, quoted};
use crate::scratch::reserve_bytes;

pub fn named(c: &Call, label: &str) -> Result<&'static Encoding, Raised> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let examples = r#""windows-1252", "shift_jis" or "utf-16le""#;
        c.unusable(format_args!("needs an encoding such as {examples}, not {}", quoted(label)))
    })
}

/// Adds the UTF-8 of some bytes. At a fault it stops, and gives how many of them came before that.
pub fn decode(
    c: &Call,
    decoder: &mut Decoder,
    bytes: &[u8],
    is_last: bool,
    text: &mut Vec<u8>,
) -> Result<Option<usize>, Raised> {
    let start = text.len();
    let most = decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(usize::MAX);
    reserve_bytes(c.session, text, most)?;
    text.resize(start + most, 0);
    let (result, read, written) =
        decoder.decode_to_utf8_without_replacement(bytes, &mut text[start..], is_last);
    text.truncate(start + written);
    Ok(match result {
        DecoderResult::Malformed(len, after) => Some(read.saturating_sub(usize::from(len + after))),
        DecoderResult::InputEmpty | DecoderResult::OutputFull => None,
    })
}
