//! What a line of data is: it ends in LF, in CRLF, or in a CR alone.

use memchr::{memchr_iter, memchr2};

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

pub fn count_line_ends(bytes: &[u8]) -> usize {
    let lone_crs = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    memchr_iter(b'\n', bytes).count() + lone_crs.count()
}

/// The line and the column of a byte, as an editor counts them: from 1, in characters, and without a byte order mark.
pub fn place(text: &str, at: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(at)];
    let before = before.strip_prefix('\u{FEFF}').unwrap_or(before);
    let column = before.chars().rev().take_while(|character| !matches!(character, '\n' | '\r')).count();
    (count_line_ends(before.as_bytes()) + 1, column + 1)
}
