//! The operators that are written in terms of others: `**`, and what `?.` and `??` do to a map's absent key.

use super::spell::{choice, integer};
use super::{Lowering, block, block_expr, chain, constant, local};
use crate::hir::{BinaryOp, CompareOp, Constant, Expr, ExprKind, Link, LinkKind, POWER};
use crate::{Span, TypeTest};

/// Up to this literal exponent, an integer is multiplied by itself.
const MAX_MULTIPLIED: i64 = 4;

impl Lowering<'_> {
    /// `a is IntegerBox && b is IntegerBox && b >= 0 ? a.#power(b) : MathBox.pow(a, b)`, less what a literal `b` decides.
    #[inline(never)]
    pub(super) fn power(&mut self, base: Expr, exponent: Expr, span: Span) -> Expr {
        let mut statements = Vec::new();
        let base = local(self.keep("#base", base, &mut statements), span);
        let exponent = match exponent.kind {
            ExprKind::Constant(_) => exponent,
            _ => local(self.keep("#exponent", exponent, &mut statements), span),
        };
        let math = self.intern("MathBox");
        self.compiler.use_library_type(math);
        let inexact = Expr {
            kind: ExprKind::Extern(self.intern("MathBox.pow"), vec![base.clone(), exponent.clone()]),
            span,
        };
        let is_integer = self.is_of_library(base.clone(), "IntegerBox");
        let value = match exponent.kind {
            ExprKind::Constant(Constant::Integer(times @ 1..=MAX_MULTIPLIED)) => {
                let factor = Link { kind: LinkKind::Binary(BinaryOp::Multiply, base.clone()), span };
                choice(is_integer, chain(base, vec![factor; times as usize - 1], span), inexact)
            }
            ExprKind::Constant(Constant::Integer(0..)) => {
                choice(is_integer, self.method(base, POWER, [exponent]), inexact)
            }
            ExprKind::Constant(_) => inexact,
            _ => {
                let is_natural = exponent.clone().compared(CompareOp::GreaterOrEqual, integer(0, span));
                let tests = [self.is_of_library(exponent.clone(), "IntegerBox"), is_natural];
                let is_exact = chain(
                    is_integer,
                    tests.map(|test| Link { kind: LinkKind::And(test), span }).into(),
                    span,
                );
                choice(is_exact, self.method(base, POWER, [exponent]), inexact)
            }
        };
        block_expr(block(statements, value), span)
    }

    /// Lets an absent key be null directly before or after each `?.`.
    pub(super) fn forgive_around_skips(&mut self, links: &mut [Link]) {
        for at in 0..links.len() {
            if matches!(links[at].kind, LinkKind::SkipIfNull) {
                links[at.saturating_sub(1)..]
                    .iter_mut()
                    .take(2 + at.min(1))
                    .for_each(|link| self.forgive(link));
            }
        }
    }

    /// The same for the last link of what stands before `??`.
    pub(super) fn forgive_last_link(&mut self, operand: &mut Expr) {
        if let ExprKind::Chain(_, links) = &mut operand.kind {
            links.last_mut().into_iter().for_each(|link| self.forgive(link));
        }
    }

    /// `.key` becomes `it has entries ? it.get("key") : it.key`.
    fn forgive(&mut self, link: &mut Link) {
        let (&LinkKind::Field(key), span) = (&link.kind, link.span) else { return };
        let holder = self.temporary("#holder", span);
        let entry = self.method(local(holder, span), "get", [constant(Constant::Text(key), span)]);
        let field = local(holder, span).then(LinkKind::Field(key));
        link.kind =
            LinkKind::With(holder, choice(local(holder, span).passes(TypeTest::Entries), entry, field));
    }
}
