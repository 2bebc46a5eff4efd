//! `match` and its patterns.

use super::{Parse, Parser, T};
use crate::ast::*;

impl Parser<'_> {
    pub(super) fn match_expression(&mut self) -> Parse<Expr> {
        let start = self.bump().start;
        let mut node = Box::new(Match { subject: self.head()?, arms: List::default() });
        node.arms = self.braced(Self::arm)?;
        self.finish(start, ExprKind::Match(node))
    }

    fn arm(&mut self) -> Parse<Arm> {
        let (pattern, guard) = self.arm_head()?;
        let body = self.leading_expression()?;
        self.end_arm()?;
        Ok(Arm { pattern, guard, body })
    }

    #[inline(never)]
    fn arm_head(&mut self) -> Parse<(Pattern, Option<Expr>)> {
        if self.at(T::Else) || (self.at_word("case") && !matches!(self.peek().kind, T::FatArrow | T::If)) {
            let hint = "an arm is `pattern => value`, and `_ => value` takes whatever is left";
            return Err(self.refuse(self.span(), "expected a pattern", hint));
        }
        let pattern = self.pattern()?;
        let guard = if self.eat(T::If) { Some(self.expression()?) } else { None };
        self.expect(T::FatArrow, "`=>`")?;
        Ok((pattern, guard))
    }

    #[inline(never)]
    fn end_arm(&mut self) -> Parse<()> {
        if self.assignment_operator().is_some() {
            let hint = "put it in a block: `pattern => { x = 1 }`";
            return Err(self.refuse(self.span(), "an assignment is a statement", hint));
        }
        let after_block = self.text[..self.previous_end as usize].ends_with('}');
        let at_end = matches!(self.token.kind, T::CloseBrace | T::Semicolon | T::End);
        match self.eat(T::Comma) || after_block || at_end || self.token.starts_line {
            true => Ok(()),
            false => Err(self.expected("`,` or `}`")),
        }
    }

    fn pattern(&mut self) -> Parse<Pattern> {
        let first = self.single_pattern()?;
        if !self.at(T::Bar) {
            return Ok(first);
        }
        let start = first.span.start;
        let mut alternatives = vec![first];
        while self.eat(T::Bar) {
            alternatives.push(self.single_pattern()?);
        }
        Ok(Pattern { kind: PatternKind::Alternatives(alternatives.into()), span: self.since(start) })
    }

    fn single_pattern(&mut self) -> Parse<Pattern> {
        let start = self.token.start;
        let kind = match self.token.kind {
            T::Null | T::True | T::False | T::Integer | T::Float | T::String | T::RawString => {
                PatternKind::Literal(self.literal(None))
            }
            T::Minus if matches!(self.peek().kind, T::Integer | T::Float) => {
                self.bump();
                PatternKind::Literal(self.literal(Some(start)))
            }
            T::Name => self.named_pattern()?,
            _ => return Err(self.expected("the start of a pattern")),
        };
        if self.at(T::DotDot) {
            return Err(self.refuse(
                self.span(),
                "a pattern cannot be a range",
                "use a guard: `n if n < 10 =>`",
            ));
        }
        Ok(Pattern { kind, span: self.since(start) })
    }

    /// Whether a dot follows the name here, and then what would be a type or an enum if it stood alone.
    fn at_qualified_type(&self) -> bool {
        let dot = self.peek();
        dot.kind == T::Dot && {
            let second = self.after(dot);
            self.source(second).starts_with(char::is_uppercase)
                || matches!(self.after(second).kind, T::OpenParen | T::ColonColon)
        }
    }

    fn named_pattern(&mut self) -> Parse<PatternKind> {
        let mut name = if self.at_qualified_type() { self.path("a type")? } else { self.take_ident().into() };
        let mut enum_name = None;
        if self.eat(T::ColonColon) {
            enum_name = Some(std::mem::replace(&mut name, self.word("a variant's name")?.into()));
        }
        let parts = match self.token.kind {
            T::OpenParen => Parts::Positional(self.list(T::OpenParen, Self::pattern)?),
            T::OpenBrace => Parts::Named(self.list(T::OpenBrace, Self::named_part)?),
            T::Dot => {
                let hint =
                    "a variant is `Shape::Empty`; to compare with a value, use a guard: `x if x == a.b =>`";
                return Err(self.refuse(self.span(), "a pattern cannot read a field", hint));
            }
            _ if enum_name.is_some() || name.ident.name.starts_with(char::is_uppercase) => Parts::None,
            _ if name.ident.name == "_" => return Ok(PatternKind::Wildcard),
            _ => return Ok(PatternKind::Binding(name.ident)),
        };
        Ok(PatternKind::Named(Box::new(NamedPattern { enum_name, name, parts })))
    }

    fn named_part(&mut self) -> Parse<(Ident, Pattern)> {
        if self.token.kind.is_word() && self.peek().kind == T::Colon {
            let name = self.take_ident();
            self.bump();
            return Ok((name, self.pattern()?));
        }
        let name = self.name("a part's name")?;
        Ok((name.clone(), Pattern { span: name.span, kind: PatternKind::Binding(name) }))
    }
}
