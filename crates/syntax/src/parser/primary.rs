//! Expressions that hold no operator of their own: literals, names, collections, lambdas, `new`, `if`, blocks.

use super::error::LAMBDA_HINT;
use super::{Failed, Parse, Parser, T, push};
use crate::ast::*;
use crate::lexer::{Token, token_at};
use crate::literal::{self, NumberError};

type Rule<'a> = fn(&mut Parser<'a>) -> Parse<Expr>;

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn primary(&mut self) -> Parse<Expr> {
        self.primary_rule()(self)
    }

    #[inline(never)]
    fn primary_rule(&self) -> Rule<'a> {
        match self.token.kind {
            T::Name => match self.source(self.token) {
                "fn" if self.at_lambda() => Self::lambda,
                "from" if self.before_name() && self.after(self.peek()).kind == T::Dot => Self::parent_call,
                "externcall" if self.at_extern_call() => Self::extern_call,
                "try" if self.at_try() => Self::try_expression,
                "throw" | "lambda" | "yield" if self.at_foreign_expression() => {
                    Self::refuse_foreign_expression
                }
                _ => Self::name_or_variant,
            },
            T::Me | T::Null | T::True | T::False | T::Integer | T::Float | T::String | T::RawString => {
                |parser| Ok(parser.literal(None))
            }
            T::Box if self.at_box_parameter() => Self::name_or_variant,
            T::FormatStart => Self::format_string,
            T::OpenParen => Self::paren,
            T::OpenBracket => Self::array,
            T::OpenMap => Self::map,
            T::OpenBrace if self.at_map() => Self::map,
            T::OpenBrace => Self::block_expression,
            T::Function => Self::lambda,
            T::New => Self::new_box,
            T::If => Self::if_expression,
            T::Match => Self::match_expression,
            _ => |parser| Err(parser.expected("an expression")),
        }
    }

    pub(super) fn finish(&self, start: u32, kind: ExprKind) -> Parse<Expr> {
        Ok(Expr { kind, span: self.since(start) })
    }

    /// The literal at the current token. `minus` is the place of a sign that belongs to it.
    pub(super) fn literal(&mut self, minus: Option<u32>) -> Expr {
        let span = self.span();
        let start = minus.unwrap_or(span.start);
        let source = self.source(self.token);
        let kind = match self.token.kind {
            T::String | T::RawString => return Expr { kind: ExprKind::String(self.string()), span },
            T::Me => Ok(ExprKind::Me),
            T::True | T::False => Ok(ExprKind::Bool(self.at(T::True))),
            T::Integer => literal::integer(source, minus.is_some()).map(ExprKind::Integer),
            T::Float => literal::float(source)
                .map(|value| ExprKind::Float(if minus.is_some() { -value } else { value })),
            _ => Ok(ExprKind::Null),
        };
        let kind = kind.unwrap_or_else(|error| {
            let (message, hint) = match error {
                NumberError::Malformed => {
                    ("this is not a number", "numbers look like `1_000`, `0xFF`, `0b101`, `1.5` or `2.5e-3`")
                }
                NumberError::IntegerTooLarge => (
                    "this integer does not fit in 64 bits",
                    "the largest is 9223372036854775807; a float such as `1e20` goes further",
                ),
                NumberError::FloatTooLarge => (
                    "this number is too large for a float",
                    r#"the largest is about 1.8e308; `"inf".toFloat()` is infinity"#,
                ),
            };
            self.complain(span, message, hint);
            ExprKind::Error
        });
        self.bump();
        Expr { kind, span: self.since(start) }
    }

    fn at_foreign_expression(&self) -> bool {
        let next = self.peek();
        match self.source(self.token) {
            "throw" => {
                !next.starts_line && matches!(next.kind, T::Name | T::New | T::String | T::FormatStart)
            }
            "yield" => {
                !next.starts_line
                    && matches!(next.kind, T::Name | T::Integer | T::String | T::Ellipsis)
                    && !self.declares_yield()
            }
            _ => self.before_name() && matches!(self.after(next).kind, T::Colon | T::Comma),
        }
    }

    fn refuse_foreign_expression(&mut self) -> Parse<Expr> {
        Err(match self.source(self.token) {
            "throw" => {
                self.refuse(self.span(), "`throw` is a statement", "put it in a block: `{ throw error }`")
            }
            "yield" => {
                self.refuse(self.span(), "`yield` is a statement", "put it in a block: `{ yield value }`")
            }
            _ => self.refuse(self.span(), "Nyash has no `lambda`", LAMBDA_HINT),
        })
    }

    /// A parameter may be called `box`, so the word is a value wherever it does not start a declaration.
    pub(super) fn at_box_parameter(&self) -> bool {
        self.at(T::Box) && !self.before_name()
    }

    fn name_or_variant(&mut self) -> Parse<Expr> {
        let name = self.take_ident();
        if self.at_variant() {
            return self.variant_value(name.into());
        }
        Ok(Expr { kind: ExprKind::Name(name.name), span: name.span })
    }

    /// In `f"{x::>5}"` the second colon is the fill.
    #[inline]
    pub(super) fn at_variant(&self) -> bool {
        self.at(T::ColonColon) && (self.peek().kind.is_word() || !self.in_format_string())
    }

    #[inline(never)]
    pub(super) fn variant_value(&mut self, enum_name: Path) -> Parse<Expr> {
        self.bump();
        let name = self.word("a variant's name")?;
        let parts = if self.at(T::OpenParen) && !self.breaks_line(self.token) {
            Parts::Positional(self.arguments()?)
        } else if self.at(T::OpenBrace) && self.peek().kind.is_word() && self.at_map() {
            Parts::Named(self.list(T::OpenBrace, |parser| {
                let part = parser.word("a part's name")?;
                parser.expect(T::Colon, "`:`")?;
                Ok((part, parser.expression()?))
            })?)
        } else {
            Parts::None
        };
        self.finish(
            enum_name.span().start,
            ExprKind::Variant(Box::new(VariantValue { enum_name, name, parts })),
        )
    }

    fn paren(&mut self) -> Parse<Expr> {
        let start = self.token.start;
        self.open(T::OpenParen, "`(`")?;
        if self.at(T::CloseParen) {
            return Err(self.not_a_value(start));
        }
        let mut inner = Box::new(self.element()?);
        if self.at(T::Comma) || matches!(inner.kind, ExprKind::Spread(_)) {
            return self.tuple(start, *inner);
        }
        if self.assignment_operator().is_some() {
            let start = inner.span.start;
            let assignment = self.assignment(*inner)?;
            inner = Box::new(self.finish(start, ExprKind::Assign(assignment))?);
        }
        self.close(T::CloseParen, "`)`")?;
        self.finish(start, ExprKind::Paren(inner))
    }

    #[inline(never)]
    fn tuple(&mut self, start: u32, first: Expr) -> Parse<Expr> {
        let mut parts = vec![first];
        while self.eat(T::Comma) && !self.at(T::CloseParen) {
            push(&mut parts, self.element()?);
        }
        self.close(T::CloseParen, "`,` or `)`")?;
        if parts.len() == 1 && !matches!(parts[0].kind, ExprKind::Spread(_)) {
            self.complain(self.since(start), "a tuple has two parts or more", "use an array: `[a]`");
        }
        self.finish(start, ExprKind::Tuple(parts.into()))
    }

    #[cold]
    #[inline(never)]
    fn not_a_value(&mut self, start: u32) -> Failed {
        match self.after_parameters(token_at(self.text, start)) {
            Some(next) if next.kind == T::FatArrow => {
                let arrow = crate::Span::new(self.file, next.start, next.end);
                self.refuse(arrow, "Nyash has no `=>` functions", LAMBDA_HINT)
            }
            _ => self.expected("an expression"),
        }
    }

    fn array(&mut self) -> Parse<Expr> {
        let start = self.token.start;
        let elements = self.list(T::OpenBracket, Self::element)?;
        self.finish(start, ExprKind::Array(elements))
    }

    /// Whether the `{` here opens a map when it is in the place of an expression.
    pub(super) fn at_map(&self) -> bool {
        let first = self.peek();
        let is_key = first.kind.is_word() || matches!(first.kind, T::String | T::RawString);
        matches!(first.kind, T::CloseBrace | T::Ellipsis) || (is_key && self.after(first).kind == T::Colon)
    }

    fn map(&mut self) -> Parse<Expr> {
        let Token { kind, start, .. } = self.token;
        let entries = self.list(kind, |parser| {
            if parser.at(T::Ellipsis) {
                return Ok(Entry { key: None, value: parser.spread()? });
            }
            let key = if kind == T::OpenMap { parser.arrow_key()? } else { parser.colon_key()? };
            Ok(Entry { key: Some(key), value: parser.expression()? })
        })?;
        self.finish(start, ExprKind::Map(entries))
    }

    #[inline(never)]
    fn arrow_key(&mut self) -> Parse<Expr> {
        let key = self.expression()?;
        if self.at(T::Colon) {
            let hint = "write `%{\"a\" => 1}`, or `{a: 1}` without the `%`";
            return Err(self.refuse(self.span(), "a `%{ }` map has `=>` after each key", hint));
        }
        self.expect(T::FatArrow, "`=>`")?;
        Ok(key)
    }

    #[inline(never)]
    fn colon_key(&mut self) -> Parse<Expr> {
        let span = self.span();
        let key = match self.token.kind {
            T::String | T::RawString => self.string(),
            _ => self.word("a name or a string as a key")?.name,
        };
        self.expect(T::Colon, "`:`")?;
        Ok(Expr { kind: ExprKind::String(key), span })
    }

    pub(super) fn block_expression(&mut self) -> Parse<Expr> {
        let block = self.block()?;
        if self.at_handler() {
            return self.handlers(block.span.start, TryForm::Block, block);
        }
        Ok(Expr { span: block.span, kind: ExprKind::Block(Box::new(block)) })
    }

    pub(super) fn at_try(&self) -> bool {
        self.at_word("try") && self.peek().kind == T::OpenBrace && !self.in_head()
    }

    fn try_expression(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let body = self.block()?;
        self.handlers(start, TryForm::Keyword, body)
    }

    /// `fn(x)` calls a variable named `fn`, unless a body of its own follows.
    fn at_lambda(&self) -> bool {
        let body =
            self.after_parameters(self.peek()).filter(|next| matches!(next.kind, T::OpenBrace | T::Equal));
        body.is_some() && !self.in_head()
    }

    fn lambda(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let mut lambda = Box::new(Lambda { signature: self.signature()?, body: Block::default() });
        (lambda.body, lambda.signature.yields) = self.noting_yields(Self::block)?;
        self.finish(start, ExprKind::Lambda(lambda))
    }

    fn new_box(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let name = self.path("a box's name")?;
        let generics = self.generics()?;
        if !self.at(T::OpenParen) && !self.at(T::End) {
            let hint = "write the box's own name and its arguments, even if there are none: `new Point()`";
            return Err(self.refuse(name.span(), "expected `(` after the box's name", hint));
        }
        let mut node = Box::new(New { name, generics, args: List::default() });
        node.args = self.arguments()?;
        self.finish(start, ExprKind::New(node))
    }

    fn parent_call(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let first = self.take_ident();
        let (parent, method) = self.owner_and_method(first, true)?;
        let mut node = Box::new(FromCall { parent, method, args: List::default() });
        node.args = self.arguments()?;
        self.finish(start, ExprKind::From(node))
    }

    fn at_extern_call(&self) -> bool {
        let symbol = self.peek();
        symbol.kind == T::String && !symbol.starts_line && self.after(symbol).kind == T::OpenParen
    }

    fn extern_call(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let mut node = Box::new(ExternCall { symbol: self.string(), args: List::default() });
        node.args = self.arguments()?;
        self.finish(start, ExprKind::ExternCall(node))
    }

    pub(super) fn at_foreign_else_if(&self) -> bool {
        self.at(T::Name)
            && matches!(self.source(self.token), "elif" | "elsif" | "elseif")
            && self.before_operand()
    }

    fn if_expression(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let mut branches = Vec::new();
        let otherwise = loop {
            let condition = self.condition()?;
            push(&mut branches, (condition, self.block()?));
            if self.at_foreign_else_if() {
                self.foreign_else_if();
            } else if !self.eat(T::Else) {
                break None;
            } else if !self.eat(T::If) {
                break Some(self.block()?);
            }
        };
        self.finish(start, ExprKind::If(Box::new(If { branches: branches.into(), otherwise })))
    }

    #[inline(never)]
    fn condition(&mut self) -> Parse<Expr> {
        let condition = self.head()?;
        if self.at(T::Equal) {
            let hint = "compare with `==`; to assign and test, write `(x = value)`";
            return Err(self.refuse(self.span(), "an assignment is not a condition", hint));
        }
        Ok(condition)
    }

    #[cold]
    #[inline(never)]
    fn foreign_else_if(&mut self) {
        self.complain(self.span(), &format!("Nyash has no `{}`", self.source(self.token)), "write `else if`");
        self.bump();
    }
}
