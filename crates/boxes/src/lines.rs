//! What a line of data is: it ends in LF, in CRLF, or in a CR alone.

use memchr::memchr2;

/// The lines of a text, without their ends. There is none after a final line end.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (line, rest) = text.split_at(memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len()));
        text = &rest[if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) }..];
        Some(line)
    })
}
