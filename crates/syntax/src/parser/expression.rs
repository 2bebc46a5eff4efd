//! Operators. Binary ones are parsed by precedence climbing, and each run of one precedence is one flat node.

use super::{Parse, Parser, T, push, starts_expression};
use crate::Span;
use crate::ast::*;
use crate::lexer::Token;

/// The precedence of `==`: the loosest operator that `not` applies to.
const EQUALITY: u8 = 4;

fn binary_operator(kind: T) -> Option<(BinaryOp, u8)> {
    Some(match kind {
        T::QuestionQuestion => (BinaryOp::Coalesce, 1),
        T::BarBar | T::Or => (BinaryOp::Or, 2),
        T::AmpAmp | T::And => (BinaryOp::And, 3),
        T::EqualEqual => (BinaryOp::Equal, EQUALITY),
        T::BangEqual => (BinaryOp::NotEqual, EQUALITY),
        T::Less => (BinaryOp::Less, 5),
        T::LessEqual => (BinaryOp::LessEqual, 5),
        T::Greater => (BinaryOp::Greater, 5),
        T::GreaterEqual => (BinaryOp::GreaterEqual, 5),
        T::Bar => (BinaryOp::BitOr, 6),
        T::Caret => (BinaryOp::BitXor, 7),
        T::Amp => (BinaryOp::BitAnd, 8),
        T::Plus => (BinaryOp::Add, 9),
        T::Minus => (BinaryOp::Subtract, 9),
        T::LessLess => (BinaryOp::ShiftLeft, 10),
        T::GreaterGreater => (BinaryOp::ShiftRight, 10),
        T::Star => (BinaryOp::Multiply, 11),
        T::Slash => (BinaryOp::Divide, 11),
        T::Percent => (BinaryOp::Remainder, 11),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parse<Expr> {
        let first = self.operand()?;
        self.operators(first)
    }

    /// An expression that starts a statement or an arm's body. If it opens with a block, `if`, `match` or `try`,
    /// it ends at that `}` when what follows could be the next statement or arm.
    pub(super) fn leading_expression(&mut self) -> Parse<Expr> {
        if !matches!(self.token.kind, T::If | T::Match | T::OpenBrace) && !self.at_try() {
            return self.expression();
        }
        let first = self.primary()?;
        let next_starts = self.at(T::OpenParen) || self.at(T::OpenBracket) || self.at_sign(self.token);
        if next_starts && !matches!(first.kind, ExprKind::Map(_)) {
            return Ok(first);
        }
        let first = self.links(first)?;
        let first = self.raised(first)?;
        self.operators(first)
    }

    /// The expression between a keyword and its block.
    #[inline(never)]
    pub(super) fn head(&mut self) -> Parse<Expr> {
        let outer = self.head.replace(self.brackets.len());
        let value = self.nested(Self::expression);
        self.head = outer;
        value
    }

    /// The rest of the expression whose first operand has been read.
    #[inline(never)]
    fn operators(&mut self, first: Expr) -> Parse<Expr> {
        let value = self.operators_but_range(first)?;
        if self.at_range() { self.range(value) } else { Ok(value) }
    }

    #[inline]
    fn operators_but_range(&mut self, first: Expr) -> Parse<Expr> {
        let mut value = self.binary(first, 0)?;
        if self.at(T::Question) {
            value = self.conditional(value)?;
        }
        if self.at(T::Pipe) { self.pipe(value) } else { Ok(value) }
    }

    fn at_range(&self) -> bool {
        matches!(self.token.kind, T::DotDot | T::DotDotEqual)
    }

    #[inline(never)]
    fn range(&mut self, start: Expr) -> Parse<Expr> {
        let bound = |parser: &mut Self| {
            let first = parser.operand()?;
            parser.operators_but_range(first)
        };
        let is_inclusive = self.at(T::DotDotEqual);
        self.bump();
        let end = self.nested(bound)?;
        let has_step = !self.token.starts_line && self.eat_word("step");
        let step = if has_step { Some(self.nested(bound)?) } else { None };
        let span = self.since(start.span.start);
        Ok(Expr { kind: ExprKind::Range(Box::new(Range { start, end, is_inclusive, step })), span })
    }

    #[inline(never)]
    fn pipe(&mut self, value: Expr) -> Parse<Expr> {
        let mut stages = Vec::new();
        while self.eat(T::Pipe) {
            let stage = self.tighter_than(0)?;
            push(&mut stages, if self.at(T::Question) { self.conditional(stage)? } else { stage });
        }
        let span = self.since(value.span.start);
        Ok(Expr { kind: ExprKind::Pipe { value: Box::new(value), stages: stages.into() }, span })
    }

    #[inline(never)]
    fn conditional(&mut self, mut last: Expr) -> Parse<Expr> {
        if self.in_format_string() {
            let hint = "a `:` there starts the format, so write f\"{(a ? b : c)}\"";
            return Err(self.refuse(self.span(), "a conditional in a format string needs parentheses", hint));
        }
        let start = last.span.start;
        let mut branches = Vec::new();
        while self.at(T::Question) {
            let question = self.bump();
            let value = self.nested(Self::expression)?;
            if !self.at(T::Colon) && (!self.at(T::End) || self.in_head()) {
                let hint =
                    "a `?` before an expression starts `c ? a : b`; to unwrap a result there, write `(r?)`";
                return Err(self.refuse(question, "this conditional has no `:`", hint));
            }
            self.expect(T::Colon, "`:`")?;
            push(&mut branches, (last, value));
            last = self.tighter_than(0)?;
        }
        // `c ? 0..1 : 2..3` chooses between two ranges.
        if self.at_range() && branches.iter().any(|(_, value)| matches!(value.kind, ExprKind::Range(_))) {
            last = self.range(last)?;
        }
        let kind = ExprKind::Conditional { branches: branches.into(), otherwise: Box::new(last) };
        Ok(Expr { kind, span: self.since(start) })
    }

    #[inline]
    fn tighter_than(&mut self, precedence: u8) -> Parse<Expr> {
        let first = self.operand()?;
        self.binary(first, precedence)
    }

    /// A `-` that touches what follows it.
    fn at_sign(&self, token: Token) -> bool {
        token.kind == T::Minus && !self.text[token.end as usize..].starts_with(char::is_whitespace)
    }

    #[inline]
    fn operator(&self) -> Option<(BinaryOp, u8)> {
        binary_operator(self.token.kind)
            .filter(|_| !(self.breaks_line(self.token) && self.at_sign(self.token)))
    }

    /// Extends `first` by the operators that bind tighter than `floor`.
    #[inline]
    fn binary(&mut self, mut first: Expr, floor: u8) -> Parse<Expr> {
        while let Some((_, level)) = self.operator().filter(|&(_, level)| level > floor) {
            first = self.run(first, level)?;
        }
        Ok(first)
    }

    #[inline(never)]
    fn run(&mut self, first: Expr, level: u8) -> Parse<Expr> {
        let first = Box::new(first);
        let mut rest = Vec::new();
        while let Some((op, _)) = self.operator().filter(|&(_, next)| next == level) {
            let op_span = self.take_operator()?;
            push(&mut rest, Operation { op, op_span, operand: self.tighter_than(level)? });
        }
        Ok(Expr { span: self.since(first.span.start), kind: ExprKind::Binary { first, rest: rest.into() } })
    }

    #[inline(never)]
    fn take_operator(&mut self) -> Parse<Span> {
        let span = self.bump();
        if self.token.start != span.end {
            return Ok(span);
        }
        let both = span.to(self.span());
        match (&self.text[span.range()], self.token.kind) {
            (operator @ ("==" | "!="), T::Equal) => {
                let hint = format!("write `{operator}`, which never takes a string for a number");
                self.complain(both, &format!("Nyash has no `{operator}=`"), &hint);
                self.bump();
            }
            ("+", T::Plus) => return Err(self.refuse(both, "Nyash has no `++`", "write `n += 1`")),
            // `a--b` subtracts a negation.
            ("-", T::Minus) if self.peek().starts_line || !starts_expression(self.peek().kind) => {
                return Err(self.refuse(both, "Nyash has no `--`", "write `n -= 1`"));
            }
            _ => {}
        }
        Ok(span)
    }

    /// Whether the current word is followed on its line by something that can only be an operand of it.
    pub(super) fn before_operand(&self) -> bool {
        let next = self.peek();
        let apart = next.start > self.token.end;
        !self.breaks_line(next)
            && match next.kind {
                T::OpenBracket => apart,
                T::Minus => apart && self.at_sign(next),
                T::OpenBrace => false,
                kind => starts_expression(kind),
            }
    }

    #[inline]
    fn operand(&mut self) -> Parse<Expr> {
        if let Some(op) = self.prefix_operator() {
            return self.unary(op);
        }
        let base = self.primary()?;
        let base = self.links(base)?;
        self.raised(base)
    }

    #[inline]
    fn raised(&mut self, base: Expr) -> Parse<Expr> {
        if self.at(T::StarStar) { self.power(Box::new(base)) } else { Ok(base) }
    }

    #[inline(never)]
    fn power(&mut self, first: Box<Expr>) -> Parse<Expr> {
        let op_span = self.bump();
        let rest = [Operation { op: BinaryOp::Power, op_span, operand: self.nested(Self::operand)? }];
        Ok(Expr { span: self.since(first.span.start), kind: ExprKind::Binary { first, rest: rest.into() } })
    }

    #[inline]
    fn prefix_operator(&self) -> Option<UnaryOp> {
        let applies = || self.before_operand() || (self.peek().kind == T::OpenBrace && !self.in_head());
        match self.token.kind {
            T::Minus => Some(UnaryOp::Negate),
            T::Bang | T::Not => Some(UnaryOp::Not),
            T::Tilde => Some(UnaryOp::BitNot),
            T::Name if self.at_word("weak") && applies() => Some(UnaryOp::Weak),
            T::Name if self.at_word("await") && applies() => Some(UnaryOp::Await),
            _ => None,
        }
    }

    #[inline(never)]
    fn unary(&mut self, op: UnaryOp) -> Parse<Expr> {
        let loose = self.at(T::Not);
        let start = self.bump().start;
        if op == UnaryOp::Negate && self.at_smallest_integer() {
            self.bump();
            return Ok(Expr { kind: ExprKind::Integer(i64::MIN), span: self.since(start) });
        }
        let operand =
            self.nested(|parser| parser.tighter_than(if loose { EQUALITY - 1 } else { u8::MAX }))?;
        Ok(Expr { kind: ExprKind::Unary { op, operand: Box::new(operand) }, span: self.since(start) })
    }

    /// The one literal that exists only with its sign. A postfix operation would bind before the sign does.
    #[inline(never)]
    fn at_smallest_integer(&self) -> bool {
        self.at(T::Integer)
            && matches!(crate::literal::integer(self.source(self.token), true), Ok(i64::MIN))
            && !matches!(self.peek().kind, T::Dot | T::QuestionDot | T::StarStar)
    }

    #[inline]
    fn at_link(&self) -> bool {
        match self.token.kind {
            T::Dot | T::QuestionDot => true,
            T::OpenParen | T::OpenBracket => !self.breaks_line(self.token),
            T::Question => self.peek().starts_line || !starts_expression(self.peek().kind),
            _ => false,
        }
    }

    #[inline]
    fn links(&mut self, base: Expr) -> Parse<Expr> {
        if self.at_link() { self.chain(Box::new(base)) } else { Ok(base) }
    }

    #[inline(never)]
    fn chain(&mut self, base: Box<Expr>) -> Parse<Expr> {
        let mut links = Vec::new();
        while self.at_link() {
            let start = self.token.start;
            let kind = match self.token.kind {
                T::OpenParen => LinkKind::Call(self.arguments()?),
                T::OpenBracket => {
                    self.open(T::OpenBracket, "`[`")?;
                    let index = self.expression()?;
                    self.close(T::CloseBracket, "`]`")?;
                    LinkKind::Index(index)
                }
                T::Question => {
                    self.bump();
                    self.suspects.question_ends_line = self.token.starts_line;
                    LinkKind::Propagate
                }
                _ => {
                    let null_safe = self.at(T::QuestionDot);
                    let name = self.member_name();
                    if self.at(T::OpenParen) && self.at_link() {
                        LinkKind::Method { name, args: self.arguments()?, null_safe }
                    } else {
                        LinkKind::Field { name, null_safe }
                    }
                }
            };
            if links.is_empty()
                && self.at_variant()
                && let (ExprKind::Name(alias), LinkKind::Field { name, null_safe: false }) =
                    (&base.kind, &kind)
            {
                return self.qualified_variant(alias, base.span, name);
            }
            push(&mut links, Link { kind, span: self.since(start) });
        }
        Ok(Expr { span: self.since(base.span.start), kind: ExprKind::Chain { base, links: links.into() } })
    }

    /// `Md.Token::Rule` and its links, from the `::`.
    #[inline(never)]
    fn qualified_variant(&mut self, alias: &Text, span: Span, name: &Ident) -> Parse<Expr> {
        let alias = Some(Box::new(Ident { name: alias.clone(), span }));
        let value = self.variant_value(Path { alias, ident: name.clone() })?;
        self.links(value)
    }

    /// The name after a dot. A missing one is empty, so that an editor still sees what to complete.
    #[inline(never)]
    fn member_name(&mut self) -> Ident {
        let end = self.bump().end;
        self.word("a name after the dot").unwrap_or_else(|_| {
            self.eat(T::Integer);
            Ident { name: Text::new(), span: Span::new(self.file, end, end) }
        })
    }

    pub(super) fn arguments(&mut self) -> Parse<List<Expr>> {
        self.list(T::OpenParen, Self::element)
    }

    /// An expression that may be spread.
    #[inline]
    pub(super) fn element(&mut self) -> Parse<Expr> {
        if self.at(T::Ellipsis) { self.spread() } else { self.expression() }
    }

    #[inline(never)]
    pub(super) fn spread(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        // The rest of `[first, ...] = items` has no name.
        let items = match self.token.kind {
            T::CloseBracket | T::CloseParen | T::Comma => {
                Expr { kind: ExprKind::Name("_".into()), span: self.since(start) }
            }
            _ => self.expression()?,
        };
        self.finish(start, ExprKind::Spread(Box::new(items)))
    }
}
