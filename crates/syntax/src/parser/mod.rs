//! A recursive-descent parser that never backtracks.
//!
//! This module is the cursor: the current token, the open brackets and the limits. The grammar is in
//! `declaration`, `signature`, `statement`, `expression`, `primary`, `pattern`, `string` and `yields`; `error` words the diagnostics.
//! `outline` leaves the bodies of functions for later.
//!
//! A rule that cannot go on reports once and returns [`Failed`]. That unwinds to the nearest statement, member
//! or match arm, where `recovery` skips to the next one. A habit from another language is reported and then
//! read as what was meant. Most keywords are also valid names; a few tokens of lookahead tell which is meant.
//!
//! Rules that are not on every path of the recursion are `#[inline(never)]`, which keeps the frames of those
//! that are small enough for WebAssembly's stack.

mod declaration;
mod error;
mod expression;
mod outline;
mod pattern;
mod primary;
mod recovery;
mod signature;
mod statement;
mod string;
mod yields;

use std::cell::OnceCell;

pub use self::outline::{ParsedBody, field_names, parse_body, parse_outline};
use crate::ast::{File, Ident, List, Path, Text, Using};
use crate::lexer::{self, Token, TokenKind as T};
use crate::{Diagnostic, FileId, Span};

/// How deep brackets may nest, and separately prefix operators and conditions. The language promises 1,000
/// levels; the rest is room for the box and the method around them. Every later stage recurses this deep.
pub const MAX_NESTING: usize = 1024;

#[derive(Clone, Debug)]
pub struct Parsed {
    pub file: File,
    /// In source order, with their `//`, `#` or `/* */` and without a line end.
    pub comments: Vec<Span>,
    /// The syntax errors, in source order.
    pub diagnostics: Vec<Diagnostic>,
    /// The only fault is that the text ends too soon, so a prompt should ask for another line.
    pub unfinished: bool,
}

pub fn parse(file: FileId, text: &str) -> Parsed {
    parse_file(file, text, None)
}

fn parse_file(file: FileId, text: &str, skips_from: Option<u32>) -> Parsed {
    let fits = u32::try_from(text.len()).is_ok();
    let mut parser = Parser { skips_from, ..Parser::new(file, if fits { text } else { "" }, 0) };
    if !fits {
        parser.report(Diagnostic::error(parser.span(), "a source file must be smaller than 4 GiB"));
    }
    let items = parser.items();
    parser.check_comments();
    parser.diagnostics.sort_by_key(|diagnostic| diagnostic.span().start);
    Parsed {
        file: File { items, usings: parser.usings.into() },
        comments: parser.comments,
        diagnostics: parser.diagnostics,
        unfinished: parser.unfinished,
    }
}

/// Editors show a lone carriage return as a line end, so code after one would seem to be outside the comment.
fn hidden_line(text: &str, comment: Span) -> Option<Diagnostic> {
    let line = Some(&text[comment.range()]).filter(|comment| !comment.starts_with("/*"))?;
    let start = comment.start + line.trim_end().find('\r')? as u32;
    let span = Span { start, end: start + 1, ..comment };
    let error = Diagnostic::error(span, "a carriage return alone does not end this comment");
    Some(error.with_hint("save the file with LF or CRLF line ends"))
}

/// The error has been reported.
struct Failed;

type Parse<Node> = Result<Node, Failed>;

/// A bracket that is not closed yet. The `{` of a format string has the kind `FormatStart`.
#[derive(Clone, Copy)]
struct Open {
    kind: T,
    span: Span,
    /// The indentation of its line.
    indent: u32,
}

struct Parser<'a> {
    file: FileId,
    text: &'a str,
    token: Token,
    previous_end: u32,
    /// The indentation of the current token's line.
    indent: u32,
    brackets: Vec<Open>,
    /// Nesting that has no bracket: prefix operators and conditions.
    depth: usize,
    /// The most that `brackets` and `depth` have come to together.
    deepest: usize,
    /// Inside the head of an `if`, loop or `match`, how many brackets were open at its start.
    head: Option<usize>,
    /// In an outline, the offset from which bodies may be skipped.
    skips_from: Option<u32>,
    /// The innermost function has had a `yield` so far.
    has_yielded: bool,
    /// Whether the file has something of its own by the name `yield`, once that has been asked.
    declares_yield: OnceCell<bool>,

    usings: Vec<Using>,
    /// Only for [`field_names`].
    fields: Option<Vec<Text>>,
    comments: Vec<Span>,
    diagnostics: Vec<Diagnostic>,
    unfinished: bool,
    suspects: recovery::Suspects,
    /// The token at the last failure, at which nothing more is reported.
    failed_at: Option<u32>,
    /// The rest of the file is being ignored.
    stopped: bool,
}

impl<'a> Parser<'a> {
    fn new(file: FileId, text: &'a str, start: u32) -> Self {
        let mut parser = Parser {
            file,
            text,
            token: lexer::token_at("", 0),
            previous_end: 0,
            indent: 0,
            brackets: Vec::new(),
            depth: 0,
            deepest: 0,
            head: None,
            skips_from: None,
            has_yielded: false,
            declares_yield: OnceCell::new(),
            usings: Vec::new(),
            fields: None,
            comments: Vec::new(),
            diagnostics: Vec::new(),
            unfinished: false,
            suspects: recovery::Suspects::default(),
            failed_at: None,
            stopped: false,
        };
        parser.resume_at(start);
        parser.measure_indent();
        parser
    }

    fn check_comments(&mut self) {
        self.diagnostics.extend(self.comments.iter().find_map(|&comment| hidden_line(self.text, comment)));
    }

    /// Takes all text before `offset` as read.
    #[inline(never)]
    fn resume_at(&mut self, offset: u32) {
        let offset = if self.stopped { self.text.len() as u32 } else { offset };
        self.previous_end = offset;
        self.token = lexer::next_token(self.text, offset);
        if self.token.follows_comment {
            let comments = lexer::comments_in(self.text, offset..self.token.start);
            self.comments.extend(comments.map(|comment| Span::new(self.file, comment.start, comment.end)));
        }
        if self.token.starts_line {
            self.measure_indent();
        }
    }

    fn measure_indent(&mut self) {
        let before = &self.text.as_bytes()[self.previous_end as usize..self.token.start as usize];
        self.indent = before.iter().rev().take_while(|&&byte| byte != b'\n').count() as u32;
    }

    fn bump(&mut self) -> Span {
        let span = self.span();
        self.resume_at(span.end);
        span
    }

    fn after(&self, token: Token) -> Token {
        lexer::token_at(self.text, token.end)
    }

    fn peek(&self) -> Token {
        self.after(self.token)
    }

    #[inline]
    fn source(&self, token: Token) -> &'a str {
        &self.text[token.range()]
    }

    /// The text from the start of the current token on.
    fn rest(&self) -> &'a str {
        &self.text[self.token.start as usize..]
    }

    fn span(&self) -> Span {
        Span::new(self.file, self.token.start, self.token.end)
    }

    /// From `start` to the end of the last token read.
    fn since(&self, start: u32) -> Span {
        Span::new(self.file, start, self.previous_end.max(start))
    }

    fn at(&self, kind: T) -> bool {
        self.token.kind == kind
    }

    /// Inlined, it compares with a constant of a known length.
    #[inline(always)]
    fn at_word(&self, word: &str) -> bool {
        self.at(T::Name) && self.text.as_bytes().get(self.token.range()) == Some(word.as_bytes())
    }

    fn eat(&mut self, kind: T) -> bool {
        self.at(kind).then(|| self.bump()).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.at_word(word).then(|| self.bump()).is_some()
    }

    fn expect(&mut self, kind: T, what: &str) -> Parse<Span> {
        if self.at(kind) { Ok(self.bump()) } else { Err(self.expected(what)) }
    }

    fn take_ident(&mut self) -> Ident {
        Ident { name: self.source(self.token).into(), span: self.bump() }
    }

    /// A name that is not reserved.
    fn name(&mut self, what: &str) -> Parse<Ident> {
        if !self.at(T::Name) {
            if !self.token.kind.is_word() || self.token.starts_line {
                return Err(self.expected(what));
            }
            self.reserved_word(what);
        }
        Ok(self.take_ident())
    }

    /// A name, perhaps after an alias.
    fn path(&mut self, what: &str) -> Parse<Path> {
        let first = self.name(what)?;
        Ok(match self.eat(T::Dot) {
            true => Path { alias: Some(Box::new(first)), ident: self.name(what)? },
            false => first.into(),
        })
    }

    /// A name or a reserved word.
    fn word(&mut self, what: &str) -> Parse<Ident> {
        if self.token.kind.is_word() { Ok(self.take_ident()) } else { Err(self.expected(what)) }
    }

    /// Whether the token is first on its line, at a place where line breaks matter.
    fn breaks_line(&self, token: Token) -> bool {
        token.starts_line
            && self.brackets.last().is_none_or(|open| matches!(open.kind, T::OpenBrace | T::OpenMap))
    }

    /// Whether a `{` here would open the body of an `if`, loop or `match`.
    fn in_head(&self) -> bool {
        self.head == Some(self.brackets.len())
    }

    fn push_bracket(&mut self, kind: T, span: Span) -> Parse<()> {
        if self.brackets.len() == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.brackets.push(Open { kind, span, indent: self.indent });
        self.deepest = self.deepest.max(self.brackets.len() + self.depth);
        Ok(())
    }

    fn open(&mut self, kind: T, what: &str) -> Parse<()> {
        if !self.at(kind) {
            return Err(self.expected(what));
        }
        self.push_bracket(kind, self.span())?;
        self.bump();
        Ok(())
    }

    fn close(&mut self, kind: T, what: &str) -> Parse<()> {
        if !self.at(kind) {
            return Err(self.expected_closer(what));
        }
        self.brackets.pop();
        self.bump();
        Ok(())
    }

    /// Runs a rule that nests without a bracket.
    fn nested<Node>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<Node>) -> Parse<Node> {
        if self.depth == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        self.deepest = self.deepest.max(self.brackets.len() + self.depth);
        let node = rule(self);
        self.depth -= 1;
        node
    }

    /// Elements in brackets, with commas between them and perhaps after them.
    #[inline]
    fn list<Node>(
        &mut self,
        open: T,
        mut element: impl FnMut(&mut Self) -> Parse<Node>,
    ) -> Parse<List<Node>> {
        let (opener, close, closer) = match open {
            T::OpenParen => ("`(`", T::CloseParen, "`,` or `)`"),
            T::OpenBracket => ("`[`", T::CloseBracket, "`,` or `]`"),
            _ => ("`{`", T::CloseBrace, "`,` or `}`"),
        };
        self.open(open, opener)?;
        let mut elements = Vec::new();
        while !self.at(close) && !self.at(T::End) {
            push(&mut elements, element(self)?);
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.close(close, closer)?;
        Ok(elements.into())
    }

    /// One or more elements with commas between them.
    fn separated<Node>(&mut self, mut element: impl FnMut(&mut Self) -> Parse<Node>) -> Parse<List<Node>> {
        let mut elements = vec![element(self)?];
        while self.eat(T::Comma) {
            push(&mut elements, element(self)?);
        }
        Ok(elements.into())
    }
}

/// Most lists are short and end up with no room to spare. To move one to a new block takes less time than to resize its own.
#[inline]
fn push<Node>(list: &mut Vec<Node>, node: Node) {
    const SHORT: usize = 6;
    if list.len() < SHORT {
        let mut longer = Vec::with_capacity(list.len() + 1);
        longer.append(list);
        *list = longer;
    }
    list.push(node);
}

fn starts_expression(kind: T) -> bool {
    use T::*;
    matches!(kind, Name | Box | False | Function | If | Match | Me | New | Not | Null | True)
        || matches!(kind, Integer | Float | String | RawString | FormatStart | UnclosedString)
        || matches!(kind, OpenParen | OpenBracket | OpenBrace | OpenMap | Minus | Bang | Tilde)
}
