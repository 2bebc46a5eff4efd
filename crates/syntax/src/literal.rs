//! The values of literals: numbers, string escapes and format specifications.

use std::num::IntErrorKind;

use crate::ast::{Align, FormatSpec, Size, Text};

pub enum NumberError {
    Malformed,
    IntegerTooLarge,
    FloatTooLarge,
}

/// The value of an integer token that follows a `-` if `negative`.
pub fn integer(token: &str, negative: bool) -> Result<i64, NumberError> {
    let (radix, digits) = match token.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &token[2..]),
        [b'0', b'b' | b'B', ..] => (2, &token[2..]),
        [b'0', b'o' | b'O', ..] => (8, &token[2..]),
        _ => (10, token),
    };
    let magnitude = match digits.contains('_') {
        true => u64::from_str_radix(&digits.replace('_', ""), radix),
        false => u64::from_str_radix(digits, radix),
    };
    let magnitude = magnitude.map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow => NumberError::IntegerTooLarge,
        _ => NumberError::Malformed,
    })?;
    if radix != 10 {
        // These spell out bits, the sign's among them.
        let bits = magnitude.cast_signed();
        return Ok(if negative { bits.wrapping_neg() } else { bits });
    }
    let value = if negative { -i128::from(magnitude) } else { i128::from(magnitude) };
    i64::try_from(value).map_err(|_| NumberError::IntegerTooLarge)
}

pub fn float(token: &str) -> Result<f64, NumberError> {
    match token.replace('_', "").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(NumberError::FloatTooLarge),
        Err(_) => Err(NumberError::Malformed),
    }
}

pub fn raw_string(token: &str) -> Text {
    let quoted = token[1..].trim_matches('#');
    quoted[1..quoted.len() - 1].replace("\r\n", "\n").into()
}

/// Reads the escape or the carriage return that starts `text`: how many bytes it takes, and its character, or
/// `None` for a code that is no character.
pub fn escape(text: &str) -> (usize, Option<char>) {
    let character = match text.as_bytes() {
        [b'\r', b'\n', ..] | [b'\\', b'n', ..] => '\n',
        [b'\r', ..] => return (1, Some('\r')),
        [_, b't', ..] => '\t',
        [_, b'r', ..] => '\r',
        [_, b'0', ..] => '\0',
        [_, b'b', ..] => '\u{8}',
        [_, b'f', ..] => '\u{C}',
        [_, same @ (b'\\' | b'"' | b'\'' | b'/'), ..] => char::from(*same),
        [_, b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            return (4, u8::from_str_radix(&text[2..4], 16).ok().map(char::from));
        }
        [_, b'u', ..] => return unicode_escape(text).unwrap_or((1, Some('\\'))),
        _ => return (1, Some('\\')),
    };
    (2, Some(character))
}

/// `None` if what follows `\u` has neither form, as in `"C:\users"`.
fn unicode_escape(text: &str) -> Option<(usize, Option<char>)> {
    if let Some(braced) = text.strip_prefix("\\u{") {
        let digits = braced.bytes().take_while(u8::is_ascii_hexdigit).count();
        let code = u32::from_str_radix(&braced[..digits], 16).ok();
        let closed = digits > 0 && braced[digits..].starts_with('}');
        return closed.then(|| (digits + 4, code.and_then(char::from_u32)));
    }
    let unit = |text: &str| {
        let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let units = std::iter::once(unit(text)?).chain(unit(&text[6..]));
    Some(match char::decode_utf16(units).next()? {
        Ok(character) => (6 * character.len_utf16(), Some(character)),
        Err(_) => (6, None),
    })
}

/// Reads the part of a format specification that comes before its width, and moves `rest` past it.
pub fn format_flags(rest: &mut &str) -> FormatSpec {
    let align = |c| match c? {
        '<' => Some(Align::Left),
        '>' => Some(Align::Right),
        '^' => Some(Align::Centre),
        _ => None,
    };
    let mut spec = FormatSpec::default();
    let mut chars = rest.chars();
    let first = chars.next();
    if let Some(align) = align(chars.next()).filter(|_| first != Some('}')) {
        (spec.fill, spec.align, *rest) = (first, Some(align), chars.as_str());
    } else if let Some(align) = align(first) {
        (spec.align, *rest) = (Some(align), &rest[1..]);
    }
    spec.sign = one_of("+- ", rest);
    spec.zero = one_of("0", rest).is_some();
    spec
}

/// Takes a width or a precision that is written in digits.
pub fn format_size(rest: &mut &str) -> Option<Size> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let value = digits.parse().ok()?;
    *rest = after;
    Some(Size::Fixed(value))
}

/// Takes the first character of `rest` if it is one of these.
pub fn one_of(choices: &str, rest: &mut &str) -> Option<char> {
    let first = rest.chars().next().filter(|&first| choices.contains(first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}
