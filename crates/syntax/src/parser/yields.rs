//! `yield`, which is also a valid name.
//!
//! At the start of a statement it is the keyword before anything that could not follow a name. That leaves `yield(x)` and `yield` alone,
//! which are the keyword unless the file declares that name.

use super::{Parse, Parser, T, starts_expression};
use crate::ast::StmtKind;
use crate::lexer::{Token, token_at};

impl Parser<'_> {
    #[inline(never)]
    pub(super) fn yield_or_name(&mut self) -> Parse<StmtKind> {
        let next = self.peek();
        let is_alone = next.starts_line || matches!(next.kind, T::CloseBrace | T::Semicolon | T::End);
        let is_foreign = next.kind == T::Star && !self.text[..next.start as usize].ends_with(' ')
            || self.source(next) == "from"
                && self.source(self.after(self.after(next))) != "."
                && self.after(next).kind == T::Name;
        if is_foreign && !is_alone && !self.declares_yield() {
            return Err(self.refuse(
                self.span(),
                "this is another language's `yield`",
                "write `yield ...items`",
            ));
        }
        // It would count as a declaration, and the file's meaning would hang on a line break.
        if self.has_body_after(next) {
            let message = "this reads as a method named `yield`, but is not in a box";
            return Err(self.refuse(self.span(), message, "start the block on a line of its own"));
        }
        let is_keyword = match next.kind {
            _ if is_alone => !self.declares_yield(),
            T::OpenParen => !self.declares_yield(),
            T::OpenBrace | T::Ellipsis => true,
            _ => self.before_operand() || starts_expression(next.kind) && !self.declares_yield(),
        };
        if !is_keyword {
            return self.expression_statement();
        }
        self.bump();
        self.has_yielded = true;
        Ok(StmtKind::Yield(if is_alone { None } else { Some(self.element()?) }))
    }

    /// Parses the body of a function, and gives whether it is that of a generator.
    #[inline]
    pub(super) fn noting_yields<Node>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Parse<Node>,
    ) -> Parse<(Node, bool)> {
        let outer = std::mem::take(&mut self.has_yielded);
        let node = body(self);
        let yields = std::mem::replace(&mut self.has_yielded, outer);
        Ok((node?, yields))
    }

    pub(super) fn declares_yield(&self) -> bool {
        *self.declares_yield.get_or_init(|| self.seek_declaration_of_yield())
    }

    fn seek_declaration_of_yield(&self) -> bool {
        let (mut previous, mut token) = (token_at("", 0), token_at(self.text, 0));
        let mut brackets = Vec::new();
        while token.kind != T::End {
            match token.kind {
                T::OpenParen | T::OpenBracket | T::OpenBrace | T::OpenMap => brackets.push(token.kind),
                T::CloseParen | T::CloseBracket | T::CloseBrace => _ = brackets.pop(),
                T::Name
                    if self.source(token) == "yield"
                        && self.is_declared(previous, token, brackets.last()) =>
                {
                    return true;
                }
                _ => {}
            }
            (previous, token) = (token, token_at(self.text, self.end_of_token(token).unwrap_or(token.end)));
        }
        false
    }

    /// Whether a name is that of a function, a method, a parameter or a variable which is declared there.
    fn is_declared(&self, previous: Token, name: Token, bracket: Option<&T>) -> bool {
        let next = self.after(name);
        match self.source(previous) {
            "." | "?." => false,
            "function" | "fn" | "local" | "global" | "@" | "outbox" | "nowait" | "for" | "..." => true,
            "(" | "[" | "," if next.kind != T::Colon || bracket == Some(&T::OpenParen) => true,
            _ if previous.kind == T::Name && next.kind == T::CloseParen => true,
            _ => next.kind == T::FatArrow || self.has_body_after(next),
        }
    }

    /// Whether parameters start there, and a block follows them on their line.
    fn has_body_after(&self, open: Token) -> bool {
        self.after_parameters(open).is_some_and(|body| body.kind == T::OpenBrace && !body.starts_line)
    }
}
