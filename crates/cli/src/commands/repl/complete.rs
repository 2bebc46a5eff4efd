//! What Tab offers. This reads the text before the cursor; the session knows the names.

use nyash::Prompt;
use nyash_syntax::lexer::{KEYWORDS, Token, TokenKind};

use super::COMMANDS;
use super::highlight::tokens;

const INDENT: &str = "    ";

/// Where the word before the cursor starts, and what it may become. At the start of a line, Tab indents.
pub fn complete(prompt: &Prompt, before: &str) -> (usize, Vec<String>) {
    if before.rsplit('\n').next().is_some_and(|line| line.trim().is_empty()) {
        return (before.len(), vec![INDENT.into()]);
    }
    let mut tokens: Vec<_> = tokens(before).take_while(|token| token.kind != TokenKind::End).collect();
    let word = tokens.pop_if(|last| last.kind.is_word() && last.range().end == before.len());
    let (start, names) = if before.starts_with('.') {
        (0, COMMANDS.map(String::from).into())
    } else {
        (word.map_or(before.len(), |word| word.range().start), names_after(prompt, before, &tokens))
    };
    (start, names.into_iter().filter(|name| name.starts_with(&before[start..])).collect())
}

fn names_after(prompt: &Prompt, text: &str, mut tokens: &[Token]) -> Vec<String> {
    use TokenKind::{
        CloseBracket, ColonColon, Dot, Float, Integer, Name, QuestionDot, RawString, UnclosedString,
    };
    let is_dot = |token: &Token| matches!(token.kind, Dot | QuestionDot | ColonColon);
    if tokens.last().is_some_and(|last| last.kind == UnclosedString) {
        return Vec::new();
    }
    let mut path = Vec::new();
    while let [rest @ .., receiver, dot] = tokens
        && is_dot(dot)
    {
        path.push(match receiver.kind {
            Name => &text[receiver.range()],
            TokenKind::String | RawString => "StringBox",
            Integer => "IntegerBox",
            Float => "FloatBox",
            CloseBracket if ends_in_array_literal(rest) => "ArrayBox",
            // Only running it would tell.
            _ => return Vec::new(),
        });
        tokens = rest;
    }
    path.reverse();
    let mut names = prompt.completions(&path);
    if path.is_empty() {
        names.extend(KEYWORDS.iter().copied().map(String::from));
        names.sort_unstable();
    }
    names
}

/// Whether a `]` after these tokens closes an array, and not an index.
fn ends_in_array_literal(tokens: &[Token]) -> bool {
    use TokenKind::{CloseBracket, CloseParen, Name, OpenBracket, String};
    let mut depth = 1;
    let open = tokens.iter().rposition(|token| {
        depth += i32::from(token.kind == CloseBracket) - i32::from(token.kind == OpenBracket);
        depth == 0
    });
    let is_operand = |token: &Token| matches!(token.kind, Name | CloseBracket | CloseParen | String);
    open.is_some_and(|open| !tokens[..open].last().is_some_and(is_operand))
}
