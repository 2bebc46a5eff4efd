//! The digits of numbers that are too large for an integer.
//!
//! `serde_json` hands such a number over as a float, and does not say how it was written. So this finds the same
//! numbers in the text, in the same order. It reads nothing until the first one is asked for.

/// The least magnitude that no integer has, but for the smallest.
pub const BEYOND_INTEGERS: f64 = -(i64::MIN as f64);

/// The rest of a JSON text, from a place outside its strings.
pub struct BigNumbers<'a>(pub &'a str);

impl<'a> Iterator for BigNumbers<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let rest = &self.0[self.0.find(|c| matches!(c, '"' | '-' | '0'..='9'))?..];
            let token;
            (token, self.0) = rest.split_at(token_len(rest));
            let is_large = |number: f64| number.abs() >= BEYOND_INTEGERS;
            if token.parse::<i64>().is_err() && token.parse().is_ok_and(is_large) {
                return Some(token);
            }
        }
    }
}

/// The length of the string or the number that the text starts with.
fn token_len(text: &str) -> usize {
    let end = if text.starts_with('"') {
        let mut is_escaped = true;
        let closes = |byte| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && byte == b'\\';
            !was_escaped && byte == b'"'
        };
        text.bytes().position(closes).map(|quote| quote + 1)
    } else {
        text.find(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
    };
    end.unwrap_or(text.len())
}
