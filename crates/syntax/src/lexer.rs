//! Text to tokens.
//!
//! The lexer has no state: [`token_at`] gives the first token at or after an offset. So the parser looks ahead
//! without a buffer, and can restart it in the middle of a format string or of `>>`. It reports nothing: bad
//! text becomes a token that the parser explains. Only reserved words have a kind; other keywords are names.

use std::ops::Range;

/// The words that tools colour and complete: the reserved ones, and those that are special only where the grammar
/// expects them. Older spellings, such as `this`, are left out.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "and", "await", "birth", "box", "break", "catch", "cleanup", "continue", "else", "enum", "false",
    "fini", "fn", "for", "from", "function", "global", "if", "implements", "in", "interface", "local",
    "loop", "match", "me", "new", "not", "nowait", "null", "once", "operator", "or", "override",
    "private", "return", "static", "step", "throw", "true", "try", "using", "weak", "while", "yield",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum TokenKind {
    Name,
    And, Box, Break, Continue, Else, False, Function, If, Local, Loop, Match, Me, New, Not, Null, Or, Return,
    Static, True, Using,

    Integer, Float, String, RawString,
    /// The `f"` that opens a format string. The parser reads the rest.
    FormatStart,

    OpenParen, CloseParen, OpenBracket, CloseBracket, OpenBrace, CloseBrace,
    /// `%{`
    OpenMap,
    Comma, Semicolon, Colon, ColonColon, Dot, DotDot, DotDotEqual, Ellipsis, At, FatArrow,
    Question, QuestionDot, QuestionQuestion,
    Plus, Minus, Star, StarStar, Slash, Percent, Bang, Tilde, Caret, Amp, AmpAmp, Bar, BarBar, Pipe,
    Less, LessEqual, LessLess, Greater, GreaterEqual, GreaterGreater, EqualEqual, BangEqual,
    Equal, PlusEqual, MinusEqual, StarEqual, SlashEqual, PercentEqual,

    UnclosedString, UnclosedComment, Unknown, End,
}

impl TokenKind {
    /// A name or a reserved word.
    pub fn is_word(self) -> bool {
        self as u8 <= TokenKind::Using as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    /// A line break lies between the previous token and this one, perhaps inside a comment.
    pub starts_line: bool,
    /// A comment lies there.
    pub follows_comment: bool,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The first token at or after `offset`, which must be a character boundary.
pub fn token_at(text: &str, offset: u32) -> Token {
    next_token(text, offset)
}

/// As [`token_at`], for the parser's cursor, which so gets the token in registers.
#[inline(always)]
pub(crate) fn next_token(text: &str, offset: u32) -> Token {
    let bytes = text.as_bytes();
    let mut start = offset as usize;
    let (mut starts_line, mut follows_comment) = (false, false);
    while let Some(&byte) = bytes.get(start) {
        match byte {
            b' ' | b'\t' | b'\r' | 0x0B | 0x0C => start += 1,
            b'\n' => {
                starts_line = true;
                start += 1;
            }
            b'#' | b'/' => {
                let Some(end) = comment_end(text, start) else { break };
                follows_comment = true;
                starts_line |= bytes[start..end].contains(&b'\n');
                start = end;
            }
            0x80.. => match text[start..].chars().next() {
                Some(c) if c.is_whitespace() || c == '\u{FEFF}' => start += c.len_utf8(),
                _ => break,
            },
            _ => break,
        }
    }
    let (kind, end) = scan(text, start);
    Token { kind, starts_line, follows_comment, start: start as u32, end: end as u32 }
}

/// The comments in the gap between two tokens. A line comment does not include its line end.
pub fn comments_in(text: &str, gap: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let mut at = gap.start as usize;
    std::iter::from_fn(move || {
        let start = at + text.get(at..gap.end as usize)?.find(['#', '/'])?;
        at = comment_end(text, start)?;
        Some(start as u32..at as u32)
    })
}

fn comment_end(text: &str, start: usize) -> Option<usize> {
    let rest = &text[start..];
    match rest.as_bytes() {
        [b'#', ..] | [b'/', b'/', ..] => {
            let line = rest.find('\n').map_or(rest, |end| &rest[..end]);
            Some(start + line.trim_end_matches('\r').len())
        }
        [b'/', b'*', ..] => rest[2..].find("*/").map(|end| start + end + 4),
        _ => None,
    }
}

#[inline(always)]
fn scan(text: &str, start: usize) -> (TokenKind, usize) {
    use TokenKind::*;
    let (kind, length) = match &text.as_bytes()[start..] {
        [] => (End, 0),
        [b'f', b'"' | b'\'', ..] => (FormatStart, 2),
        [b'r', b'"' | b'\'' | b'#', ..] => return raw_string(text, start).unwrap_or((Name, start + 1)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let end = word_end(text, start);
            return (word_kind(&text.as_bytes()[start..end]), end);
        }
        [b'0'..=b'9', ..] => return number(text, start),
        [b'"' | b'\'', ..] => {
            return string_end(text, start).map_or((UnclosedString, text.len()), |end| (String, end));
        }
        [b'(', ..] => (OpenParen, 1),
        [b')', ..] => (CloseParen, 1),
        [b'[', ..] => (OpenBracket, 1),
        [b']', ..] => (CloseBracket, 1),
        [b'{', ..] => (OpenBrace, 1),
        [b'}', ..] => (CloseBrace, 1),
        [b',', ..] => (Comma, 1),
        [b';', ..] => (Semicolon, 1),
        [b'@', ..] => (At, 1),
        [b'~', ..] => (Tilde, 1),
        [b'^', ..] => (Caret, 1),
        [b':', b':', ..] => (ColonColon, 2),
        [b':', ..] => (Colon, 1),
        [b'.', b'.', b'.', ..] => (Ellipsis, 3),
        [b'.', b'.', b'=', ..] => (DotDotEqual, 3),
        [b'.', b'.', ..] => (DotDot, 2),
        [b'.', ..] => (Dot, 1),
        [b'?', b'.', b'.', ..] => (Question, 1),
        [b'?', b'.', ..] => (QuestionDot, 2),
        [b'?', b'?', ..] => (QuestionQuestion, 2),
        [b'?', ..] => (Question, 1),
        [b'+', b'=', ..] => (PlusEqual, 2),
        [b'+', ..] => (Plus, 1),
        [b'-', b'=', ..] => (MinusEqual, 2),
        [b'-', ..] => (Minus, 1),
        [b'*', b'*', ..] => (StarStar, 2),
        [b'*', b'=', ..] => (StarEqual, 2),
        [b'*', ..] => (Star, 1),
        [b'/', b'*', ..] => return (UnclosedComment, text.len()),
        [b'/', b'=', ..] => (SlashEqual, 2),
        [b'/', ..] => (Slash, 1),
        [b'%', b'{', ..] => (OpenMap, 2),
        [b'%', b'=', ..] => (PercentEqual, 2),
        [b'%', ..] => (Percent, 1),
        [b'!', b'=', ..] => (BangEqual, 2),
        [b'!', ..] => (Bang, 1),
        [b'&', b'&', ..] => (AmpAmp, 2),
        [b'&', ..] => (Amp, 1),
        [b'|', b'|', ..] => (BarBar, 2),
        [b'|', b'>', ..] => (Pipe, 2),
        [b'|', ..] => (Bar, 1),
        [b'<', b'=', ..] => (LessEqual, 2),
        [b'<', b'<', ..] => (LessLess, 2),
        [b'<', ..] => (Less, 1),
        [b'>', b'=', ..] => (GreaterEqual, 2),
        [b'>', b'>', ..] => (GreaterGreater, 2),
        [b'>', ..] => (Greater, 1),
        [b'=', b'=', ..] => (EqualEqual, 2),
        [b'=', b'>', ..] => (FatArrow, 2),
        [b'=', ..] => (Equal, 1),
        _ if text[start..].starts_with(unicode_ident::is_xid_start) => return (Name, word_end(text, start)),
        _ => return (Unknown, text.ceil_char_boundary(start + 1)),
    };
    (kind, start + length)
}

/// The ASCII bytes that a name is made of.
const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

#[inline(always)]
fn word_end(text: &str, mut at: usize) -> usize {
    while let Some(&byte) = text.as_bytes().get(at) {
        if IN_WORD[byte as usize] {
            at += 1;
        } else if byte.is_ascii() {
            break;
        } else {
            return text.len() - text[at..].trim_start_matches(unicode_ident::is_xid_continue).len();
        }
    }
    at
}

fn word_kind(word: &[u8]) -> TokenKind {
    match word {
        b"and" => TokenKind::And,
        b"box" => TokenKind::Box,
        b"break" => TokenKind::Break,
        b"continue" => TokenKind::Continue,
        b"else" => TokenKind::Else,
        b"false" => TokenKind::False,
        b"function" => TokenKind::Function,
        b"if" => TokenKind::If,
        b"local" => TokenKind::Local,
        b"loop" => TokenKind::Loop,
        b"match" => TokenKind::Match,
        b"me" | b"this" => TokenKind::Me,
        b"new" => TokenKind::New,
        b"not" => TokenKind::Not,
        b"null" | b"void" => TokenKind::Null,
        b"or" => TokenKind::Or,
        b"return" => TokenKind::Return,
        b"static" => TokenKind::Static,
        b"true" => TokenKind::True,
        b"using" => TokenKind::Using,
        _ => TokenKind::Name,
    }
}

/// Letters that touch a number belong to it, so `0xFF` is one token and `12px` is one mistake.
fn number(text: &str, start: usize) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    let digits = |at: usize| at + bytes[at..].iter().take_while(|b| matches!(b, b'0'..=b'9' | b'_')).count();
    let whole = digits(start);
    let mut end = whole;
    if let [b'.', b'0'..=b'9', ..] = bytes[end..] {
        end = digits(end + 1);
    }
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = bytes[end..] {
        end = digits(end + 2);
    }
    (if end == whole { TokenKind::Integer } else { TokenKind::Float }, word_end(text, end))
}

/// The end of the string whose opening quote is at `start`.
pub(crate) fn string_end(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = start + 1;
    while *bytes.get(at)? != bytes[start] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// `None` if the `r` at `start` is only a name before a `#` comment.
fn raw_string(text: &str, start: usize) -> Option<(TokenKind, usize)> {
    let after_hashes = text[start + 1..].trim_start_matches('#');
    let body = after_hashes.strip_prefix(['"', '\''])?;
    let closer = [&after_hashes[..1], &text[start + 1..text.len() - after_hashes.len()]].concat();
    Some(match body.find(&closer) {
        Some(end) => (TokenKind::RawString, text.len() - body.len() + end + closer.len()),
        None => (TokenKind::UnclosedString, text.len()),
    })
}
