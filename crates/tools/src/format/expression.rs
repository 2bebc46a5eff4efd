//! The layout of expressions and patterns.
//!
//! A line is broken before an operator or a dot, never before a `(` or `[` or after a `?`, where a line break
//! would change the meaning.

use nyash_syntax::ast::*;
use nyash_syntax::lexer::TokenKind as T;

use super::sequence::Separator;
use super::writer::{Gap, Writer};

/// A chain of this many method calls may be broken to fit; a shorter one breaks its arguments.
const LONG_CHAIN: usize = 3;

impl Writer<'_> {
    pub fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Name(_) | ExprKind::Me | ExprKind::Error => {
                self.copy()
            }
            ExprKind::Integer(_) | ExprKind::Float(_) => {
                if self.at(T::Minus) {
                    self.prefix();
                }
                self.copy();
            }
            ExprKind::String(_) | ExprKind::Interpolation(_) => self.copy_to(expr.span.end),
            ExprKind::Array(elements) if elements.iter().all(is_atom) => self.rows(elements),
            ExprKind::Array(parts) | ExprKind::Tuple(parts) => self.list(parts, Gap::Soft, Self::expression),
            ExprKind::Range(range) => self.range(range),
            ExprKind::Spread(items) => {
                self.copy();
                // The parser supplies the name after a bare `...`.
                if items.span != expr.span {
                    self.expression(items);
                }
            }
            ExprKind::Map(entries) => self.list(entries, Gap::Soft, Self::entry),
            ExprKind::Lambda(lambda) => {
                self.signature(&lambda.signature, self.token.end);
                self.body(&lambda.body);
            }
            ExprKind::New(new) => {
                self.words(
                    new.generics.as_ref().map_or(new.name.ident.span.end, |generics| generics.span.end),
                );
                self.arguments(&new.args);
            }
            ExprKind::From(call) => {
                self.words(call.method.span.end);
                self.arguments(&call.args);
            }
            ExprKind::ExternCall(call) => {
                self.copy();
                self.space();
                self.copy();
                self.arguments(&call.args);
            }
            ExprKind::Variant(value) => self.variant_value(value),
            ExprKind::Paren(inner) => self.enclosed(inner),
            ExprKind::Assign(assignment) => self.assignment(assignment),
            ExprKind::Unary { operand, .. } => {
                self.prefix();
                self.expression(operand);
            }
            ExprKind::Binary { first, rest } => self.operators(first, rest.iter().map(|next| &next.operand)),
            ExprKind::Pipe { value, stages } => self.operators(value, stages.iter()),
            ExprKind::Conditional { branches, otherwise } => self.conditional(branches, otherwise),
            ExprKind::Chain { base, links } => self.chain(base, links),
            ExprKind::Block(block) => self.group(|w| w.block(block)),
            ExprKind::If(node) => self.group(|w| w.if_expression(node)),
            ExprKind::Match(node) => self.match_expression(node),
            ExprKind::Try(node) => self.group(|w| w.try_expression(node)),
        }
    }

    fn enclosed(&mut self, inner: &Expr) {
        self.copy();
        self.expression(inner);
        self.copy();
    }

    /// It is never broken, since `step` is a keyword only on the line of the range's end.
    fn range(&mut self, range: &Range) {
        self.expression(&range.start);
        self.copy();
        self.expression(&range.end);
        if let Some(step) = &range.step {
            self.copy_spaced();
            self.expression(step);
        }
    }

    fn prefix(&mut self) {
        let is_word = self.token.kind.is_word();
        let touches = self.at(T::Minus)
            && !self.source(self.token.end, self.peek().end).starts_with(char::is_whitespace);
        self.copy();
        if is_word {
            self.space();
        } else if touches {
            self.gap(Gap::Glue);
        }
    }

    fn entry(&mut self, entry: &Entry) {
        match &entry.key {
            Some(key) if self.token_at(key.span.end).kind == T::Colon => self.key(),
            Some(key) => {
                self.expression(key);
                self.copy_spaced();
            }
            None => {}
        }
        self.expression(&entry.value);
    }

    /// `name: `, or in a pattern also `"name" => `.
    fn key(&mut self) {
        self.copy();
        if self.at(T::FatArrow) {
            self.space();
        }
        self.copy();
        self.space();
    }

    fn variant_value(&mut self, value: &VariantValue) {
        self.words(value.name.span.end);
        match &value.parts {
            Parts::None => {}
            Parts::Positional(args) => self.arguments(args),
            Parts::Named(parts) => {
                self.space();
                self.list(parts, Gap::Line, |w, (_, value)| {
                    w.key();
                    w.expression(value);
                });
            }
        }
    }

    fn operators<'e>(&mut self, first: &Expr, rest: impl Iterator<Item = &'e Expr>) {
        self.group(|w| {
            w.expression(first);
            w.indented(|w| {
                for operand in rest {
                    w.leading_operator();
                    w.expression(operand);
                }
            });
        });
    }

    /// An operator that starts a line if its group is broken. One that ended a line leaves its comments there.
    fn leading_operator(&mut self) {
        let ends_line = self.peek().starts_line;
        self.break_if(self.token.starts_line || ends_line);
        self.gap(Gap::Line);
        if ends_line {
            let operator = self.skip();
            self.write(operator);
        } else {
            self.copy();
        }
        self.space();
    }

    fn conditional(&mut self, branches: &[(Expr, Expr)], otherwise: &Expr) {
        if let [(condition, value)] = branches {
            return self.operators(condition, [value, otherwise].into_iter());
        }
        // A ladder has a line for each condition and its value.
        self.group(|w| {
            w.expression(&branches[0].0);
            w.indented(|w| {
                for (index, (_, value)) in branches.iter().enumerate() {
                    w.copy_spaced();
                    w.expression(value);
                    w.leading_operator();
                    w.expression(branches.get(index + 1).map_or(otherwise, |(condition, _)| condition));
                }
            });
        });
    }

    fn chain(&mut self, base: &Expr, links: &[Link]) {
        let is_method = |link: &Link| matches!(link.kind, LinkKind::Method { .. });
        let starts_line = |w: &Self, index: usize| {
            let previous_end = index.checked_sub(1).map_or(base.span.end, |before| links[before].span.end);
            let token = w.token_at(previous_end);
            token.starts_line && matches!(token.kind, T::Dot | T::QuestionDot)
        };
        let broken = (0..links.len()).any(|index| starts_line(self, index));
        let breakable = broken || links.iter().filter(|link| is_method(link)).count() >= LONG_CHAIN;
        // The first call stays with its receiver, unless the author parted them.
        let first_call =
            links.iter().position(|link| is_method(link) || matches!(link.kind, LinkKind::Call(_)));
        let breaks_before = |w: &Self, index| {
            starts_line(w, index) || (breakable && is_method(&links[index]) && Some(index) > first_call)
        };
        let Some(first_break) = (0..links.len()).find(|&index| breaks_before(self, index)) else {
            self.expression(base);
            return links.iter().for_each(|link| self.link(link));
        };
        self.group(|w| {
            w.break_if(broken);
            w.expression(base);
            links[..first_break].iter().for_each(|link| w.link(link));
            w.indented(|w| {
                for (index, link) in links.iter().enumerate().skip(first_break) {
                    if breaks_before(w, index) {
                        w.gap(if w.previous == "?" { Gap::Line } else { Gap::Soft });
                    }
                    w.link(link);
                }
            });
        });
    }

    fn link(&mut self, link: &Link) {
        match &link.kind {
            LinkKind::Field { name, .. } => self.dotted(name),
            LinkKind::Method { name, args, .. } => {
                self.dotted(name);
                self.arguments(args);
            }
            LinkKind::Call(args) => self.arguments(args),
            LinkKind::Index(index) => self.enclosed(index),
            LinkKind::Propagate => {
                self.copy();
                self.after_propagation();
            }
        }
    }

    fn dotted(&mut self, name: &Ident) {
        self.copy();
        self.copy_to(name.span.end);
    }

    /// Keeps a postfix `?` from becoming part of `?.`, `??` or a conditional.
    fn after_propagation(&mut self) {
        match self.token.kind {
            T::Dot | T::DotDot | T::DotDotEqual | T::Question | T::QuestionDot => self.space(),
            T::OpenParen | T::OpenBracket | T::OpenBrace | T::If | T::Name | T::Box => self.gap(Gap::Hard),
            _ => {}
        }
    }

    fn if_expression(&mut self, node: &If) {
        for (index, (condition, body)) in node.branches.iter().enumerate() {
            if index > 0 {
                self.continuing_keyword();
            }
            self.copy();
            self.space();
            self.expression(condition);
            self.gap(Gap::Aligned);
            self.block(body);
        }
        if let Some(body) = &node.otherwise {
            self.continuing_keyword();
            self.block(body);
        }
    }

    /// `else`, `catch` or `cleanup`.
    fn continuing_keyword(&mut self) {
        self.gap(Gap::Aligned);
        self.copy();
        self.gap(Gap::Aligned);
    }

    fn try_expression(&mut self, node: &Try) {
        if node.form == TryForm::Keyword {
            self.copy();
            self.gap(Gap::Aligned);
        }
        self.block(&node.body);
        for catch in &node.catches {
            self.continuing_keyword();
            self.words(catch.body.span.start);
            self.gap(Gap::Aligned);
            self.block(&catch.body);
        }
        if let Some(cleanup) = &node.cleanup {
            self.continuing_keyword();
            self.block(cleanup);
        }
    }

    fn match_expression(&mut self, node: &Match) {
        self.copy();
        self.space();
        self.expression(&node.subject);
        self.gap(Gap::Aligned);
        self.group(|w| w.braces(&node.arms, Self::arm));
    }

    fn arm(&mut self, arm: &Arm) -> Separator {
        self.pattern(&arm.pattern);
        if let Some(guard) = &arm.guard {
            self.copy_spaced();
            self.expression(guard);
        }
        self.copy_spaced();
        self.expression(&arm.body);
        if matches!(arm.body.kind, ExprKind::Block(_)) { Separator::Inline(",") } else { Separator::Comma }
    }

    pub fn pattern(&mut self, pattern: &Pattern) {
        match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Binding(_) => self.copy(),
            PatternKind::Literal(value) | PatternKind::Target(value) => self.expression(value),
            PatternKind::Sequence { parts, .. } => self.list(parts, Gap::Soft, Self::pattern),
            PatternKind::Keys(parts) => self.list(parts, Gap::Soft, Self::keyed_part),
            PatternKind::Rest(rest) => {
                self.copy();
                if let Some(rest) = rest {
                    self.pattern(rest);
                }
            }
            PatternKind::Named(named) => self.named_pattern(named),
            PatternKind::Alternatives(patterns) => self.group(|w| {
                for (index, pattern) in patterns.iter().enumerate() {
                    if index > 0 {
                        w.leading_operator();
                    }
                    w.pattern(pattern);
                }
            }),
        }
    }

    fn named_pattern(&mut self, named: &NamedPattern) {
        self.words(named.name.span().end);
        match &named.parts {
            Parts::None => {}
            Parts::Positional(parts) => self.list(parts, Gap::Soft, Self::pattern),
            Parts::Named(parts) => {
                self.space();
                self.list(parts, Gap::Line, Self::keyed_part);
            }
        }
    }

    fn keyed_part(&mut self, (name, pattern): &(Ident, Pattern)) {
        if name.span != pattern.span {
            self.key();
        }
        self.pattern(pattern);
    }
}

/// A literal or a name, perhaps with a sign.
fn is_atom(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Null | ExprKind::Bool(_) | ExprKind::Integer(_) | ExprKind::Float(_) => true,
        ExprKind::String(_) | ExprKind::Name(_) => true,
        ExprKind::Unary { operand, .. } => is_atom(operand),
        _ => false,
    }
}
