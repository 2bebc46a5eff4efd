//! Colours for what is typed, and for the values that are echoed.

use std::ops::Range;

use clap::builder::styling::Style;
use nyash_syntax::lexer::{KEYWORDS, Token, TokenKind, comments_in, token_at};

use crate::style;

/// The tokens of any text, up to and with its end. A format string is one string.
pub fn tokens(text: &str) -> impl Iterator<Item = Token> {
    let read = |offset| match token_at(text, offset) {
        format @ Token { kind: TokenKind::FormatStart, start, .. } => {
            let Token { kind, end, .. } = token_at(text, start + 1);
            Token { kind, end, ..format }
        }
        token => token,
    };
    std::iter::successors(Some(read(0)), move |last| (last.kind != TokenKind::End).then(|| read(last.end)))
}

pub fn highlight(text: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    let mut add = |style: Style, range: Range<u32>| {
        let (start, end) = (range.start as usize, range.end as usize);
        out += &format!("{}{style}{}{style:#}", &text[copied..start], &text[start..end]);
        copied = end;
    };
    let mut previous: Option<Token> = None;
    for token in tokens(text) {
        for comment in comments_in(text, previous.map_or(0, |previous| previous.end)..token.start) {
            add(style::COMMENT, comment);
        }
        let is_member =
            previous.is_some_and(|previous| matches!(previous.kind, TokenKind::Dot | TokenKind::QuestionDot));
        let style = match is_plain_name(text, previous, token) {
            true => Style::new(),
            false => style_of(token.kind, &text[token.range()], is_member),
        };
        add(style, token.start..token.end);
        previous = Some(token);
    }
    out
}

/// `step` and `operator` are keywords in just one place each, and common names anywhere else.
fn is_plain_name(text: &str, previous: Option<Token>, token: Token) -> bool {
    use TokenKind::*;
    let ends_operand = |last: Token| match last.kind {
        Name => !KEYWORDS.contains(&&text[last.range()]) || &text[last.range()] == "step",
        kind => matches!(kind, Integer | CloseParen | CloseBracket),
    };
    match &text[token.range()] {
        "step" => token.starts_line || !previous.is_some_and(ends_operand),
        "operator" => {
            let symbol = token_at(text, token.end);
            !matches!(symbol.kind, Plus | Minus | Star | Slash | Percent)
                || token_at(text, symbol.end).kind != OpenParen
        }
        _ => false,
    }
}

fn style_of(kind: TokenKind, text: &str, is_member: bool) -> Style {
    use TokenKind::*;
    match kind {
        String | RawString | UnclosedString => style::STRING,
        UnclosedComment => style::COMMENT,
        _ if is_member => Style::new(),
        Integer | Float | True | False | Null => style::NUMBER,
        Name if text.starts_with(char::is_uppercase) => style::TYPE,
        Name if !KEYWORDS.contains(&text) => Style::new(),
        _ if kind.is_word() => style::KEYWORD,
        _ => Style::new(),
    }
}
