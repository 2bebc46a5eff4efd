//! `match`, and patterns wherever they stand.

use super::statement::unassignable;
use super::{MAX_NESTING, Parse, Parser, T};
use crate::ast::*;
use crate::lexer::Token;

type Rule<'a> = fn(&mut Parser<'a>) -> Parse<Pattern>;

impl<'a> Parser<'a> {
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
            T::OpenParen | T::OpenBracket | T::OpenBrace => return self.bracketed(Self::pattern),
            _ => return Err(self.expected("the start of a pattern")),
        };
        if matches!(self.token.kind, T::DotDot | T::DotDotEqual) {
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

    /// What a declaration declares.
    pub(super) fn binder(&mut self, what: &str) -> Parse<Binder> {
        Ok(match opens_pattern(self.token.kind) {
            true => Binder::Pattern(Box::new(self.bracketed(Self::declared_part)?)),
            false => Binder::Name(self.name(what)?),
        })
    }

    /// The token after what looks like a binder that starts at `first`.
    pub(super) fn after_binder(&self, first: Token) -> Option<Token> {
        let (mut token, mut depth) = (first, 0);
        loop {
            match token.kind {
                kind if opens_pattern(kind) && depth < MAX_NESTING => depth += 1,
                T::CloseParen | T::CloseBracket | T::CloseBrace if depth > 0 => depth -= 1,
                T::Comma | T::Colon | T::ColonColon | T::Ellipsis | T::Dot if depth > 0 => {}
                T::String | T::Integer if depth > 0 => {}
                kind if kind == T::Name || kind.is_word() && depth > 0 => {}
                _ => return None,
            }
            token = self.after(token);
            if depth == 0 {
                return Some(token);
            }
        }
    }

    fn declared_part(&mut self) -> Parse<Pattern> {
        if opens_pattern(self.token.kind) {
            return self.bracketed(Self::declared_part);
        }
        let name = self.name("a name")?;
        let span = name.span;
        if self.at(T::ColonColon) {
            return Err(self.refuse(
                span,
                "a variant is a pattern only in a `match`",
                "give it a name here, and match that",
            ));
        }
        Ok(Pattern {
            kind: if name.name == "_" { PatternKind::Wildcard } else { PatternKind::Binding(name) },
            span,
        })
    }

    /// A pattern in any of the three brackets, whose parts follow that rule.
    #[inline(never)]
    fn bracketed(&mut self, part: Rule<'a>) -> Parse<Pattern> {
        let Token { kind: open, start, .. } = self.token;
        let kind = match open {
            T::OpenBrace => PatternKind::Keys(self.list(open, |parser| parser.keyed_part(part))?),
            _ => {
                let parts = self.list(open, |parser| {
                    if parser.at(T::Ellipsis) { parser.rest_of(part) } else { part(parser) }
                })?;
                self.sequence(parts, open == T::OpenParen, start)
            }
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn sequence(&mut self, parts: List<Pattern>, is_round: bool, start: u32) -> PatternKind {
        let mut rests = parts.iter().filter(|part| matches!(part.kind, PatternKind::Rest(_)));
        match (rests.next(), rests.next()) {
            (_, Some(second)) => {
                self.complain(second.span, "a pattern can take the rest only once", "remove one `...`")
            }
            (None, _) if is_round && parts.len() < 2 => {
                let hint = "an array of one is `[x]`, and a name alone needs no brackets";
                self.complain(self.since(start), "a tuple has two parts or more", hint)
            }
            _ => {}
        }
        PatternKind::Sequence { parts, is_round }
    }

    fn rest_of(&mut self, part: Rule<'a>) -> Parse<Pattern> {
        let start = self.bump().start;
        let has_name = !matches!(self.token.kind, T::Comma | T::CloseParen | T::CloseBracket);
        let rest = if has_name { Some(Box::new(part(self)?)) } else { None };
        Ok(Pattern { kind: PatternKind::Rest(rest), span: self.since(start) })
    }

    fn keyed_part(&mut self, part: Rule<'a>) -> Parse<(Ident, Pattern)> {
        let span = self.span();
        if self.at(T::Ellipsis) {
            return Err(self.refuse(
                span,
                "a `{ }` pattern has no rest",
                "it ignores the keys that it does not name",
            ));
        }
        let is_string = matches!(self.token.kind, T::String | T::RawString);
        if !is_string && self.peek().kind != T::Colon {
            return self.named_part();
        }
        let key = if is_string { Ident { name: self.string(), span } } else { self.word("a key")? };
        self.expect(T::Colon, "`:`")?;
        Ok((key, part(self)?))
    }

    /// Whether `{name, age} =` starts here, which would not parse as an expression.
    pub(super) fn at_keys_to_assign(&self) -> bool {
        let second = || self.after(self.peek()).kind;
        self.at(T::OpenBrace)
            && matches!(second(), T::Comma | T::Colon | T::CloseBrace)
            && self.after_binder(self.token).is_some_and(|next| next.kind == T::Equal)
    }

    #[inline(never)]
    pub(super) fn unpack_keys(&mut self) -> Parse<StmtKind> {
        let pattern = self.assigned_part()?;
        self.unpack(pattern)
    }

    fn assigned_part(&mut self) -> Parse<Pattern> {
        if !opens_pattern(self.token.kind) {
            let target = self.expression()?;
            return self.as_targets(target);
        }
        let mut pattern = self.bracketed(Self::assigned_part)?;
        if let PatternKind::Keys(parts) = &mut pattern.kind {
            for (key, part) in parts.iter_mut().filter(|(key, part)| key.span == part.span) {
                part.kind =
                    PatternKind::Target(Expr { kind: ExprKind::Name(key.name.clone()), span: key.span });
            }
        }
        Ok(pattern)
    }

    /// The rest of an assignment to a pattern, from its `=`.
    pub(super) fn unpack(&mut self, pattern: Pattern) -> Parse<StmtKind> {
        self.bump();
        Ok(StmtKind::Unpack(Box::new(Unpack { pattern, value: self.expression()? })))
    }

    /// Reads an expression again as the pattern that it spells, now that a `=` has followed it.
    pub(super) fn as_targets(&mut self, Expr { kind, span }: Expr) -> Parse<Pattern> {
        let is_round = matches!(kind, ExprKind::Tuple(_));
        let kind = match kind {
            ExprKind::Tuple(parts) | ExprKind::Array(parts) => {
                let parts = parts.into_iter().map(|part| self.as_targets(part)).collect::<Parse<_>>()?;
                self.sequence(parts, is_round, span.start)
            }
            ExprKind::Spread(rest) if rest.span == span => PatternKind::Rest(None),
            ExprKind::Spread(rest) => PatternKind::Rest(Some(Box::new(self.as_targets(*rest)?))),
            ExprKind::Map(entries) => {
                let parts = entries.into_iter().map(|Entry { key, value }| match key {
                    Some(Expr { kind: ExprKind::String(name), span }) => {
                        Ok((Ident { name, span }, self.as_targets(value)?))
                    }
                    _ => Err(self.refuse(
                        span,
                        "this cannot be assigned to",
                        "the keys of a pattern are names or strings",
                    )),
                });
                PatternKind::Keys(parts.collect::<Parse<_>>()?)
            }
            ExprKind::Name(name) if name == "_" => PatternKind::Wildcard,
            kind => {
                let target = Expr { kind, span };
                if let Some(hint) = unassignable(&target) {
                    return Err(self.refuse(span, "this cannot be assigned to", hint));
                }
                self.note_assigned(&target);
                PatternKind::Target(target)
            }
        };
        Ok(Pattern { kind, span })
    }
}

fn opens_pattern(kind: T) -> bool {
    matches!(kind, T::OpenParen | T::OpenBracket | T::OpenBrace)
}
