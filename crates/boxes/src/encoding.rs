//! EncodingBox: bytes as text, and text from the bytes of other encodings.

use base64::engine::general_purpose::PAD_INDIFFERENT;
use base64::{DecodeError, DecodeSliceError, Engine};
use nyash_kernel::{Outcome, ProvidedClass, Provider, Raised, Storage};

use crate::bytes::{PIECE, bytes};
use crate::call::{Call, method, quoted};
use crate::class::LazyClass;
use crate::scratch::{CountedVec, collect, vec_with_capacity};
use crate::{buffer, gives};

/// What each byte is in an address, and the length of that. RFC 3986 calls those that stand for themselves unreserved.
///
/// The crate `percent-encoding` hands over each escape by itself, which takes several times as long, and lets a stray `%` pass.
static IN_ADDRESS: [([u8; 3], u8); 256] = {
    const DIGITS: &[u8] = b"0123456789ABCDEF";
    let (mut forms, mut byte) = ([([0; 3], 0); 256], 0);
    while byte < forms.len() {
        forms[byte] = match byte as u8 {
            plain @ (b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~') => {
                ([plain, 0, 0], 1)
            }
            _ => ([b'%', DIGITS[byte / 16], DIGITS[byte % 16]], 3),
        };
        byte += 1;
    }
    forms
};

pub fn provider() -> Provider {
    Provider::new("kernel:encoding@1.0").class(LazyClass::new("EncodingBox", Storage::Stateless, methods))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("base64Encode", 1, gives::TEXT, |c| {
            encode(c, |len| len.div_ceil(3) * 4, |piece, digits| base64().encode_slice(piece, digits).is_ok())
        }))
        .static_method(method("base64Decode", 1, buffer::FRESH, base64_decode))
        .static_method(method("hexEncode", 1, gives::TEXT, |c| {
            encode(c, |len| 2 * len, |piece, digits| const_hex::encode_to_slice(piece, digits).is_ok())
        }))
        .static_method(method("hexDecode", 1, buffer::FRESH, hex_decode))
        .static_method(method("urlEncode", 1, gives::TEXT, url_encode))
        .static_method(method("urlDecode", 1, gives::TEXT, url_decode))
        .static_method(method("decode", 2, gives::TEXT, decode))
}

fn base64() -> &'static impl Engine {
    cfg_select! {
        any(target_arch = "x86_64", target_arch = "aarch64") => {
            use base64::engine::Simd;
            static ENGINE: std::sync::OnceLock<Simd> = std::sync::OnceLock::new();
            ENGINE.get_or_init(|| Simd::standard(PAD_INDIFFERENT))
        }
        _ => {
            use base64::engine::GeneralPurpose;
            static ENGINE: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, PAD_INDIFFERENT);
            &ENGINE
        }
    }
}

/// The text that `write` makes of each piece of the argument. Its length follows from the piece's.
fn encode(c: &Call, len: fn(usize) -> usize, write: fn(&[u8], &mut [u8]) -> bool) -> Outcome {
    let bytes = bytes(c, 0)?;
    c.session.ascii_text(len(bytes.len()), &mut |text| {
        for (piece, digits) in bytes.chunks(PIECE).zip(text.chunks_mut(len(PIECE))) {
            c.session.poll()?;
            assert!(write(piece, digits), "there is room for just its digits");
        }
        Ok(())
    })
}

fn zeros(c: &Call, len: usize) -> Result<Vec<u8>, Raised> {
    c.session.poll()?;
    collect(c.session, len, std::iter::repeat_n(0, len))
}

fn base64_decode(c: &Call) -> Outcome {
    let text = c.str(0)?;
    let mut bytes = zeros(c, base64::decoded_len_estimate(text.len()))?;
    let mut decoded = base64().decode_slice(text, &mut bytes);
    if decoded.is_err() {
        // Mail and certificates break it into lines, and addresses have two other digits.
        let digits = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        });
        decoded = base64().decode_slice(&**CountedVec::collect(c.session, text.len(), digits)?, &mut bytes);
    }
    let len = decoded.map_err(|error| match error {
        DecodeSliceError::DecodeError(DecodeError::InvalidByte(_, byte)) if byte != b'=' => {
            not_a_digit(c, "Base64", |digit| {
                digit.is_ascii_alphanumeric() || digit.is_ascii_whitespace() || "+/-_=".contains(digit)
            })
        }
        _ => c.unusable(format_args!("needs Base64, and {} is cut short or wrongly padded", quoted(text))),
    })?;
    bytes.truncate(len);
    buffer::adopt(c.session, bytes)
}

fn hex_decode(c: &Call) -> Outcome {
    let text = c.str(0)?;
    let mut bytes = zeros(c, text.len() / 2)?;
    match const_hex::decode_to_slice(text, &mut bytes) {
        Ok(()) => buffer::adopt(c.session, bytes),
        Err(_) if text.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Err(c.unusable(format_args!("needs two digits for each byte, not {} digit(s)", text.len())))
        }
        Err(_) => Err(not_a_digit(c, "hexadecimal digits", |digit| digit.is_ascii_hexdigit())),
    }
}

#[cold]
fn not_a_digit(c: &Call, wanted: &str, is_digit: fn(char) -> bool) -> Raised {
    let mut characters = c.args[0].as_str().unwrap_or_default().chars().enumerate();
    let (position, found) = characters.find(|&(_, digit)| !is_digit(digit)).unwrap_or_default();
    c.unusable(format_args!("needs {wanted}, and found {found:?} at position {position}"))
}

fn url_encode(c: &Call) -> Outcome {
    const PART: usize = 128;
    let (bytes, mut encoded) = (bytes(c, 0)?, [0; 3 * PART]);
    c.session.build_text(|printer| {
        bytes.chunks(PART).try_for_each(|part| {
            let mut len = 0;
            for &byte in part {
                let (form, used) = &IN_ADDRESS[usize::from(byte)];
                encoded[len..len + 3].copy_from_slice(form);
                len += usize::from(*used);
            }
            c.session.poll()?;
            printer.text(str::from_utf8(&encoded[..len]).expect("it is ASCII"))
        })
    })
}

fn url_decode(c: &Call) -> Outcome {
    let text = c.text(0)?;
    let encoded = text.as_str().as_bytes();
    let digit = |at: usize| char::from(*encoded.get(at)?).to_digit(16);
    let (mut bytes, mut at) = (vec_with_capacity(c.session, encoded.len())?, 0);
    while let Some(&byte) = encoded.get(at) {
        if byte != b'%' {
            bytes.push(byte);
            at += 1;
            continue;
        }
        let (Some(high), Some(low)) = (digit(at + 1), digit(at + 2)) else {
            let position = text.position(at);
            return Err(c.unusable(format_args!(
                "needs two hexadecimal digits after the `%` at position {position}"
            )));
        };
        bytes.push((high * 16 + low) as u8);
        at += 3;
        c.session.poll()?;
    }
    c.session.text_of_utf_8(&bytes).unwrap_or_else(|| {
        Err(c.unusable(format_args!(
            "needs escapes that spell UTF-8, unlike those of {}",
            quoted(text.as_str())
        )))
    })
}

#[cfg(feature = "encodings")]
fn decode(c: &Call) -> Outcome {
    let bytes = buffer::buffer_bytes(&c.args[0]).ok_or_else(|| c.wrong_type(0, "a buffer"))?;
    let (mut decoder, mut text) = (crate::charset::named(c, c.str(1)?)?.new_decoder(), Vec::new());
    for (start, piece) in (0..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
        c.session.poll()?;
        let is_last = start + piece.len() == bytes.len();
        if let Some(before) = crate::charset::decode(c, &mut decoder, piece, is_last, &mut text)? {
            let (encoding, at) = (decoder.encoding().name(), start + before);
            return Err(c.unusable(format_args!("needs {encoding}, which byte {at} is not")));
        }
    }
    c.session.text_of_utf_8(&text).expect("a decoder gives UTF-8")
}

#[cfg(not(feature = "encodings"))]
fn decode(c: &Call) -> Outcome {
    Err(crate::left_out::refusal(c.session, "`EncodingBox.decode`", "encodings"))
}
