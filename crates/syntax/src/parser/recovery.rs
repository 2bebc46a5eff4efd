//! Going on after an error, without reporting its echoes.
//!
//! Brackets alone cannot say where a broken statement ends, since a missing one is a common mistake. So
//! indentation is the second witness: it ends the skipping, and points to the `{` that lost its `}`. It never
//! affects a file that has no error.

use super::{Parse, Parser, T, push};
use crate::ast::List;
use crate::{Diagnostic, Span};

/// Things that are valid so far, but would explain a later error better than the place where it shows.
#[derive(Default)]
pub(super) struct Suspects {
    /// A `{` whose `}` is indented less than it is.
    brace: Option<Span>,
    /// The opening quote of a string of several lines that ends touching a word.
    pub quote: Option<Span>,
    /// The last postfix `?` ended its line, as that of a conditional must not.
    pub question_ends_line: bool,
    /// Braces were left open, so a `}` too many is no news.
    pub unbalanced: bool,
}

/// The state at the start of a statement, member or arm.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    start: u32,
    indent: u32,
    brackets: usize,
}

impl Parser<'_> {
    pub(super) fn mark(&self) -> Mark {
        Mark { start: self.token.start, indent: self.indent, brackets: self.brackets.len() }
    }

    /// Statements, members or arms in braces, with optional `;` between them. One that fails is left out.
    #[inline]
    pub(super) fn braced<Node>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Parse<Node>,
    ) -> Parse<List<Node>> {
        self.open(T::OpenBrace, "`{`")?;
        let mut elements = Vec::new();
        while self.braces_go_on() {
            let mark = self.mark();
            match element(self) {
                Ok(node) => push(&mut elements, node),
                Err(_) => self.recover(mark),
            }
        }
        Ok(elements.into())
    }

    /// Whether another element follows. If none does, this closes the braces.
    #[inline(never)]
    fn braces_go_on(&mut self) -> bool {
        while self.eat(T::Semicolon) {}
        let abandoned =
            self.at(T::End) || (self.token.starts_line && self.indent == 0 && self.at_type_declaration());
        if !abandoned && !self.at(T::CloseBrace) {
            return true;
        }
        let Some(open) = self.brackets.pop() else { return false };
        if abandoned {
            self.unclosed_brace(open.span);
            return false;
        }
        if self.token.starts_line && self.indent < open.indent {
            self.suspects.brace.get_or_insert(open.span);
        } else if self.brackets.is_empty() {
            self.suspects.brace = None;
        }
        self.bump();
        false
    }

    #[cold]
    fn unclosed_brace(&mut self, innermost: Span) {
        let error =
            Diagnostic::error(self.suspects.brace.take().unwrap_or(innermost), "this `{` is never closed");
        self.suspects.unbalanced = true;
        if self.at(T::End) {
            self.fail_at_end(error.with_label("expected a `}` for it before the end of the file"));
        } else {
            self.fail(error.with_secondary(self.span(), "expected a `}` for it before this declaration"));
        }
    }

    /// Skips the rest of the element that started at `mark`, but parses the blocks in it for their own errors.
    #[cold]
    #[inline(never)]
    pub(super) fn recover(&mut self, mark: Mark) {
        let left_open = self.brackets.split_off(mark.brackets.min(self.brackets.len()));
        let mut braces =
            left_open.iter().filter(|open| matches!(open.kind, T::OpenBrace | T::OpenMap)).count();
        let first = crate::lexer::token_at(self.text, mark.start);
        let mut has_body = matches!(first.kind, T::If | T::Else | T::Loop | T::Function)
            || matches!(self.source(first), "while" | "for" | "fn" | "try" | "catch");
        let mut after_paren = self.text[..self.previous_end as usize].ends_with(')');
        loop {
            let moved = self.token.start > mark.start;
            match self.token.kind {
                T::End => return,
                T::CloseBrace if braces == 0 && (moved || !self.brackets.is_empty()) => return,
                T::CloseBrace if self.token.starts_line && self.indent < mark.indent => return,
                T::Semicolon if braces == 0 && left_open.is_empty() && !has_body => return,
                _ if moved && self.token.starts_line && self.indent <= mark.indent && !self.continues() => {
                    return;
                }
                T::OpenBrace if braces == 0 && (has_body || after_paren) && !self.at_map() => {
                    let _ = self.block();
                    continue;
                }
                T::OpenBrace | T::OpenMap => braces += 1,
                T::CloseBrace => braces = braces.saturating_sub(1),
                T::Match => {
                    has_body = false;
                    self.skip_to_brace();
                    after_paren = false;
                    continue;
                }
                T::FormatStart => {
                    self.skip_format_string(self.token.start);
                    continue;
                }
                _ => {}
            }
            after_paren = self.at(T::CloseParen) && first.kind != T::Match;
            self.bump();
        }
    }

    /// Skips a header up to its `{`, or to the end of its line.
    pub(super) fn skip_to_brace(&mut self) {
        while !matches!(self.token.kind, T::OpenBrace | T::CloseBrace | T::End) {
            self.bump();
            if self.token.starts_line {
                return;
            }
        }
    }

    /// Whether a line that starts with the current token belongs to the statement before it.
    fn continues(&self) -> bool {
        matches!(
            self.token.kind,
            T::CloseParen | T::CloseBracket | T::CloseBrace | T::OpenBrace | T::Else | T::Dot
        ) || self.at_handler()
            || self.at_foreign_else_if()
    }
}
