//! Parsing a file's declarations first, and each function's body when it is wanted.
//!
//! The tree of a large program takes ten times the memory of its text, and to get, visit and free that memory takes longer than
//! to parse. A compiler that takes one body at a time uses the same few pages again and again.
//!
//! The end of a body is found by its braces alone. That is right for any body without errors, unless it has a `using`, whose
//! target is not made of tokens. Such a body is parsed at once, which [`File::usings`](crate::ast::File::usings) needs anyway.
//! So is one with a `yield`, whose meaning depends on the whole file.

use super::{Parsed, Parser, T};
use crate::ast::{Block, Function, Ident, List, Text};
use crate::lexer::{Token, token_at};
use crate::{Diagnostic, FileId, Span};

/// As [`super::parse`], but it leaves out the bodies of most functions and methods, with their comments and errors.
/// Only a file that has no error, here or in [`parse_body`], is sure to be read as `parse` reads it.
pub fn parse_outline(file: FileId, text: &str) -> Parsed {
    super::parse_file(file, text, Some(0))
}

pub struct ParsedBody {
    pub block: Block,
    /// How deep its brackets, prefix operators and conditions go together.
    pub nesting: usize,
}

/// The body of a function that [`Function::skipped_at_depth`] marks, or its first error. `text` is the whole file.
pub fn parse_body(function: &Function, text: &str) -> Result<ParsedBody, Box<Diagnostic>> {
    let span = function.body.span;
    let mut parser = Parser::new(span.file, &text[..span.end as usize], span.start);
    for _ in 0..function.skipped_at_depth.unwrap_or(0) {
        _ = parser.push_bracket(T::OpenBrace, span);
    }
    let body = parser.block();
    if !parser.at(T::End) {
        parser.expected("the end of the function");
    }
    parser.check_comments();
    match (body, parser.diagnostics.into_iter().next()) {
        (_, Some(error)) => Err(Box::new(error)),
        (Ok(block), None) => Ok(ParsedBody { block, nesting: parser.deepest }),
        (Err(_), None) => unreachable!("a rule that fails has reported why"),
    }
}

/// The fields and properties that the declaration at `span` lists, and those that its code assigns as `me.name = ..`.
/// An outline does not show the latter. `text` is the whole file.
pub fn field_names(span: Span, text: &str) -> Vec<Text> {
    let mut parser = Parser::new(span.file, &text[..span.end as usize], span.start);
    parser.fields = Some(Vec::new());
    _ = parser.item();
    parser.fields.unwrap_or_default()
}

/// The bytes that can start a brace, a string or a comment.
const MATTERS: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'{' | b'}' | b'"' | b'\'' | b'#' | b'/');
        byte += 1;
    }
    table
};

impl Parser<'_> {
    pub(super) fn note_field(&mut self, name: &Ident) {
        if let Some(fields) = &mut self.fields {
            fields.push(name.name.clone());
        }
    }

    /// Moves past the body that starts here and gives an empty one in its place, if that may be done.
    #[inline(never)]
    pub(super) fn skip_body(&mut self) -> Option<Block> {
        let start = self.token.start;
        self.skips_from.filter(|&from| from <= start && self.at(T::OpenBrace) && self.brackets.len() <= 1)?;
        // No text is searched twice, even if it is refused.
        self.skips_from = self.end_of_braces();
        let end = self.skips_from?;
        let body = &self.text[start as usize..end as usize];
        let may_have_handler =
            matches!(self.source(token_at(self.text, end)), "catch" | "cleanup" | "finally");
        if may_have_handler || ["using", "include", "yield"].iter().any(|word| body.contains(word)) {
            return None;
        }
        self.resume_at(end);
        Some(Block { statements: List::default(), span: Span::new(self.file, start, end) })
    }

    /// The end of the `}` that closes the `{` here. Only the tokens that may hide or be a brace are read.
    fn end_of_braces(&self) -> Option<u32> {
        let bytes = self.text.as_bytes();
        let mut at = self.token.end as usize;
        let mut depth = 1;
        while depth > 0 {
            let found = at + bytes[at..].iter().position(|&byte| MATTERS[byte as usize])?;
            match bytes[found] {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ => {
                    // The word before a quote may be the `f` or the `r` of a string.
                    let in_word =
                        |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii();
                    at = found - bytes[at..found].iter().rev().take_while(in_word).count();
                    at = self.skip_tokens(at as u32, found as u32)? as usize;
                    continue;
                }
            }
            at = found + 1;
        }
        Some(at as u32)
    }

    /// Reads from `at` past the token or comment that holds the offset `past`, and gives where to go on.
    fn skip_tokens(&self, mut at: u32, past: u32) -> Option<u32> {
        while at <= past {
            let token = token_at(self.text, at);
            at = match token.kind {
                _ if token.start > past => token.start,
                _ => self.end_of_token(token)?,
            };
        }
        Some(at)
    }

    /// That of a whole format string, if the token starts one. There is none if that has an error.
    pub(super) fn end_of_token(&self, token: Token) -> Option<u32> {
        if token.kind != T::FormatStart {
            return Some(token.end);
        }
        let mut parser =
            Parser { declares_yield: false.into(), ..Parser::new(self.file, self.text, token.start) };
        let string = parser.format_string().ok().filter(|_| parser.diagnostics.is_empty())?;
        Some(string.span.end)
    }
}
