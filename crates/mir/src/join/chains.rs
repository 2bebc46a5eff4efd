//! Builds the JoinIR of chains of operators and calls, and of conditions, which become jumps.

use nyash_model::hir::{BinaryOp, CompareOp, Constant, Expr, ExprKind, Link, LinkKind, UnaryOp};
use nyash_model::{BoxId, Span};

use super::builder::{Builder, RETURN};
use super::{Label, Operand};
use crate::{Callable, Home, Op, Side, Test};

/// The most operands that one `Join` of a long `+` chain waits for.
const MAX_JOINED: usize = 32;

fn is_logical(link: &Link) -> bool {
    matches!(link.kind, LinkKind::And(_) | LinkKind::Or(_))
}

fn added(link: &Link) -> Option<&Expr> {
    if let LinkKind::Binary(BinaryOp::Add, right) = &link.kind { Some(right) } else { None }
}

fn is_text_literal(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Constant(Constant::Text(_)))
}

impl Builder<'_> {
    pub fn chain(&mut self, first: &Expr, links: &[Link]) -> Operand {
        if links.iter().any(|link| matches!(link.kind, LinkKind::SkipIfNull)) {
            self.yielding(|builder, label| {
                let value = builder.links(first, links, Some(label));
                builder.jump(label, Some(value));
            })
        } else {
            self.links(first, links, None)
        }
    }

    /// `skip` is where a null goes at `?.`.
    fn links(&mut self, first: &Expr, mut links: &[Link], skip: Option<Label>) -> Operand {
        let mut exact_box = match first.kind {
            ExprKind::New(id, _) | ExprKind::Constant(Constant::StaticBox(id)) => Some(id),
            _ => None,
        };
        let branching = |link: &Link| is_logical(link) || matches!(link.kind, LinkKind::OrElse(_));
        let mut value = match links.iter().rposition(branching) {
            Some(last) => {
                let (head, rest) = links.split_at(last + 1);
                (links, exact_box) = (rest, None);
                self.branching(first, head)
            }
            None => self.expr(first),
        };
        let mut is_text = matches!(self.info(value).home, Home::Constant(Constant::Text(_)));
        // A box with its own `+` need not give text for text.
        let adds_plainly = self.runtime.program().operator("+", 1).is_none();
        while let [link, rest @ ..] = links {
            let run = links.iter().take(MAX_JOINED).map_while(added).count();
            is_text = run >= 2 && (is_text || adds_plainly && added(link).is_some_and(is_text_literal));
            if is_text {
                (value, links) = (self.concatenate(value, &links[..run]), &links[run..]);
            } else {
                (value, links) = (self.link(value, link, exact_box.take(), skip), rest);
            }
        }
        value
    }

    fn link(
        &mut self,
        value: Operand,
        link: &Link,
        exact_box: Option<BoxId>,
        skip: Option<Label>,
    ) -> Operand {
        let span = link.span;
        let (op, args) = match &link.kind {
            LinkKind::Binary(op, right) => (Op::BinOp(*op), std::slice::from_ref(right)),
            LinkKind::Compare(op, right) => (Op::Compare(*op), std::slice::from_ref(right)),
            LinkKind::Field(name) => (Op::GetField(self.selector(*name)), &[][..]),
            LinkKind::Call(args) => return self.call(Callable::Value, Some(value), args, span),
            LinkKind::With(local, expr) => {
                let result = self.yielding(|builder, label| {
                    builder.declare(*local, value.again());
                    builder.deliver(expr, Some(label));
                });
                return self.outliving(&[value], result);
            }
            LinkKind::Method(name, args) => return self.method_call(value, *name, args, exact_box, span),
            LinkKind::SkipIfNull => {
                self.leave_unless(value, Test::Null, false, skip.expect("the chain has a scope"), span);
                return value;
            }
            LinkKind::Propagate => {
                self.leave_unless(value, Test::Ok, true, RETURN, span);
                (Op::Part(0), &[][..])
            }
            LinkKind::And(_) | LinkKind::Or(_) | LinkKind::OrElse(_) => {
                unreachable!("`branching` takes these")
            }
        };
        let args = self.operands(Some(value), args);
        self.operator(op, &args, span)
    }

    /// Jumps to `label` with the value, unless its test gives `stays`.
    fn leave_unless(&mut self, value: Operand, test: Test, stays: bool, label: Label, span: Span) {
        self.scope(|builder, stay| {
            let outcome = builder.value(Op::Is(test), &[value.again()], span);
            builder.jump_if(outcome, stays, stay, span);
            builder.jump(label, Some(value.again()));
        });
    }

    /// A run of `+` in which one of the first two operands is text, so that one string can be built for them all.
    fn concatenate(&mut self, first: Operand, links: &[Link]) -> Operand {
        let mut parts = vec![self.show(first, Some(Side::Left), links[0].span)];
        for (link, right) in links.iter().filter_map(|link| Some((link, added(link)?))) {
            let right = self.expr(right);
            parts.push(self.show(right, Some(Side::Right), link.span));
        }
        self.value(Op::Join, &parts, links[links.len() - 1].span)
    }

    pub fn show(&mut self, value: Operand, side: Option<Side>, span: Span) -> Operand {
        match self.info(value).home {
            Home::Constant(Constant::Text(_) | Constant::Integer(_)) => value,
            _ => self.value(Op::Show(side), &[value], span),
        }
    }

    /// A chain whose last link is `&&`, `||` or `??`.
    fn branching(&mut self, first: &Expr, links: &[Link]) -> Operand {
        let defaults = links.iter().rev().take_while(|link| matches!(link.kind, LinkKind::OrElse(_))).count();
        let (head, defaults) = links.split_at(links.len() - defaults);
        self.yielding(|builder, label| {
            if defaults.is_empty() {
                builder.scope(|builder, otherwise| {
                    builder.branch_on_chain(first, links, false, otherwise, first.span);
                    let yes = builder.constant(Constant::Bool(true));
                    builder.jump(label, Some(yes));
                });
                let no = builder.constant(Constant::Bool(false));
                return builder.jump(label, Some(no));
            }
            let (mut left, mut head) = (first, head);
            for link in defaults {
                let LinkKind::OrElse(right) = &link.kind else { continue };
                builder.scope(|builder, is_null| {
                    let value = builder.chain(left, head);
                    let outcome = builder.value(Op::Is(Test::Null), &[value.again()], link.span);
                    builder.jump_if(outcome, true, is_null, link.span);
                    builder.jump(label, Some(value));
                });
                (left, head) = (right, &[]);
            }
            builder.deliver(left, Some(label));
        })
    }

    /// Jumps to `label` if the truth of a condition `is` as given. `span` is the place of an error in that test.
    pub fn branch(&mut self, condition: &Expr, is: bool, label: Label, span: Span) {
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => self.branch(operand, !is, label, condition.span),
            ExprKind::Chain(first, links) => self.branch_on_chain(first, links, is, label, span),
            _ => {
                let value = self.expr(condition);
                self.jump_if(value, is, label, span);
            }
        }
    }

    fn branch_on_chain(&mut self, first: &Expr, links: &[Link], is: bool, label: Label, span: Span) {
        let last = links.last().map(|link| &link.kind);
        if !links.last().is_some_and(is_logical) {
            let (value, is) = match last {
                None => return self.branch(first, is, label, span),
                Some(LinkKind::Compare(op, Expr { kind: ExprKind::Constant(Constant::Null), .. }))
                    if op.is_equality() =>
                {
                    let value = self.chain(first, &links[..links.len() - 1]);
                    (self.value(Op::Is(Test::Null), &[value], span), is == (*op == CompareOp::Equal))
                }
                _ => (self.chain(first, links), is),
            };
            return self.jump_if(value, is, label, span);
        }
        // An operand with this truth settles the run of like operators at the end.
        let settles = matches!(last, Some(LinkKind::Or(_)));
        let is_like = |link: &&Link| is_logical(link) && matches!(link.kind, LinkKind::Or(_)) == settles;
        let (head, run) = links.split_at(links.len() - links.iter().rev().take_while(is_like).count());
        self.scope(|builder, past| {
            let settled = if settles == is { label } else { past };
            builder.branch_on_chain(first, head, settles, settled, run[0].span);
            for (index, link) in run.iter().enumerate() {
                let (LinkKind::And(right) | LinkKind::Or(right)) = &link.kind else { continue };
                let (is, label) = if index + 1 == run.len() { (is, label) } else { (settles, settled) };
                builder.branch(right, is, label, link.span);
            }
        });
    }
}
