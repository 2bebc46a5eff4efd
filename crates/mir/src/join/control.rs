//! Builds the JoinIR of conditionals, `match`, handlers and loops.

use nyash_model::Span;
use nyash_model::hir::{
    Arm, BinaryOp, Block, Catch, CompareOp, Constant, Expr, ExprKind, ForEach, ForRange, Pattern,
};

use super::builder::{Builder, LoopLabels};
use super::{JoinInlineBoundary, Label, Loop, Node, Operand};
use crate::{Expectation, Op, Test};

impl Builder<'_> {
    /// Delivers an arm's value. Without a target, it then goes to `end`.
    fn arm(&mut self, target: Option<Label>, end: Label, deliver: impl FnOnce(&mut Self)) {
        deliver(self);
        if target.is_none() {
            self.jump(end, None);
        }
    }

    pub fn conditional(
        &mut self,
        branches: &[(Expr, Expr)],
        otherwise: Option<&Expr>,
        target: Option<Label>,
    ) {
        self.scope(|builder, end| {
            for (index, (condition, then)) in branches.iter().enumerate() {
                if index + 1 == branches.len() && otherwise.is_none() && target.is_none() {
                    builder.branch(condition, false, end, condition.span);
                    return builder.effect(then);
                }
                builder.scope(|builder, next| {
                    builder.branch(condition, false, next, condition.span);
                    builder.arm(target, end, |builder| builder.deliver(then, target));
                });
            }
            match otherwise {
                Some(otherwise) => builder.deliver(otherwise, target),
                None => builder.deliver_null(target),
            }
        });
    }

    pub fn matching(&mut self, subject: &Expr, arms: &[Arm], target: Option<Label>, span: Span) {
        self.scope(|builder, end| {
            let subject = builder.expr(subject);
            let subject = builder.hold(subject);
            for arm in arms {
                builder.scope(|builder, next| {
                    builder.test_pattern(&arm.pattern, subject, next, span);
                    builder.bind_pattern(&arm.pattern, subject);
                    arm.guard.iter().for_each(|guard| builder.branch(guard, false, next, guard.span));
                    builder.arm(target, end, |builder| builder.deliver(&arm.body, target));
                });
            }
            builder.emit(Op::NoMatch, &[subject], span);
        });
    }

    /// Jumps to `miss` unless the pattern fits.
    fn test_pattern(&mut self, pattern: &Pattern, subject: Operand, miss: Label, span: Span) {
        let fits = match pattern {
            Pattern::Any(_) => return,
            Pattern::Literal(constant) => {
                let args = [subject, self.constant(*constant)];
                self.value(Op::Compare(CompareOp::Equal), &args, span)
            }
            Pattern::Type(test, _) => self.value(Op::Is(Test::Type(*test)), &[subject], span),
            Pattern::Variant(id, _) => self.value(Op::Is(Test::Variant(*id)), &[subject], span),
            Pattern::OneOf(alternatives) => {
                return self.scope(|builder, hit| {
                    for alternative in alternatives {
                        builder.scope(|builder, next| {
                            builder.test_pattern(alternative, subject, next, span);
                            builder.jump(hit, None);
                        });
                    }
                    builder.jump(miss, None);
                });
            }
        };
        self.jump_if(fits, false, miss, span);
        let Pattern::Variant(_, parts) = pattern else { return };
        for (index, part) in (0..).zip(parts).filter(|(_, part)| !matches!(part, Pattern::Any(_))) {
            self.scope(|builder, _| {
                let value = builder.value(Op::Part(index), &[subject], span);
                builder.test_pattern(part, value.again(), miss, span);
            });
        }
    }

    fn bind_pattern(&mut self, pattern: &Pattern, subject: Operand) {
        match pattern {
            Pattern::Any(Some(local)) | Pattern::Type(_, Some(local)) => self.declare(*local, subject),
            Pattern::Variant(_, parts) => {
                let binds = |part: &Pattern| {
                    matches!(part, Pattern::Any(Some(_)) | Pattern::Type(_, Some(_)) | Pattern::Variant(..))
                };
                for (index, part) in (0..).zip(parts).filter(|(_, part)| binds(part)) {
                    let value = self.value(Op::Part(index), &[subject.again()], Span::default());
                    self.bind_pattern(part, value);
                }
            }
            _ => {}
        }
    }

    /// Jumps to `miss` unless the error under way fits, and otherwise takes it.
    fn catch(&mut self, filter: Option<nyash_model::TypeTest>, miss: Label) -> Operand {
        let fits = self.value(Op::ErrorFits(filter), &[], Span::default());
        self.jump_if(fits, false, miss, Span::default());
        self.value(Op::Catch, &[], Span::default())
    }

    pub fn attempt(&mut self, body: &Expr, catches: &[Catch], target: Option<Label>) {
        self.scope(|builder, end| {
            builder.scope_with(false, true, |builder, _| {
                builder.arm(target, end, |builder| builder.deliver(body, target));
            });
            for catch in catches {
                builder.scope(|builder, next| {
                    let error = builder.catch(catch.filter, next);
                    catch.binding.into_iter().for_each(|local| builder.declare(local, error));
                    builder.arm(target, end, |builder| builder.block(&catch.body, target));
                });
            }
            builder.push(Node::Raise);
        });
    }

    pub fn future(&mut self, body: &Expr, target: Option<Label>, span: Span) {
        let future = self.yielding(|builder, done| {
            builder.scope_with(false, true, |builder, _| {
                let value = builder.owned(body);
                let future = builder.value(Op::NewFuture { failed: false }, &[value], span);
                builder.jump(done, Some(future));
            });
            builder.scope(|builder, uncatchable| {
                let error = builder.catch(None, uncatchable);
                let future = builder.value(Op::NewFuture { failed: true }, &[error], span);
                builder.jump(done, Some(future));
            });
            builder.push(Node::Raise);
        });
        self.deliver_value(future, target);
    }

    pub fn any_loop(&mut self, expr: &Expr) {
        let span = expr.span;
        self.scope(|builder, exit| match &expr.kind {
            ExprKind::ForRange(range) => builder.for_range(range, exit, span),
            ExprKind::ForEach(each) => builder.for_each(each, exit, span),
            ExprKind::Loop(condition, body) => builder.repeat(span, |builder| {
                condition.iter().for_each(|condition| builder.branch(condition, false, exit, condition.span));
                builder.pass(body, exit, |_| {});
            }),
            _ => unreachable!("only loops come here"),
        });
    }

    fn repeat(&mut self, span: Span, build: impl FnOnce(&mut Self)) {
        let (label, body) = (self.new_label(), self.nested(build));
        self.push(Node::Loop(Box::new(Loop { label, boundary: JoinInlineBoundary::default(), body, span })));
    }

    /// One pass of a loop's body, after `declare` has made its variables.
    fn pass(&mut self, body: &Block, exit: Label, declare: impl FnOnce(&mut Self)) {
        self.scope(|builder, next| {
            declare(builder);
            builder.loops.push(LoopLabels { exit, next });
            builder.block(body, None);
            builder.loops.pop();
        });
    }

    /// Repeats `pass` while the counter is below what `end` gives.
    fn count(
        &mut self,
        counter: Operand,
        end: impl FnOnce(&mut Self) -> Operand,
        exit: Label,
        span: Span,
        pass: impl FnOnce(&mut Self),
    ) {
        self.repeat(span, |builder| {
            let args = [counter, end(builder)];
            let inside = builder.value(Op::Compare(CompareOp::Less), &args, span);
            builder.jump_if(inside, false, exit, span);
            pass(builder);
            let args = [counter, builder.constant(Constant::Integer(1))];
            let next = builder.value(Op::BinOp(BinaryOp::Add), &args, span);
            builder.assign(counter, next);
        });
    }

    fn for_range(&mut self, range: &ForRange, exit: Label, span: Span) {
        let start = self.expr(&range.start);
        let counter = self.mutable(start);
        let end = self.expr(&range.end);
        let end = self.hold(end);
        for (bound, expr) in [(counter, &range.start), (end, &range.end)] {
            if !matches!(expr.kind, ExprKind::Constant(Constant::Integer(_))) {
                self.emit(Op::Expect(Expectation::RangeBound), &[bound], expr.span);
            }
        }
        self.count(
            counter,
            |_| end,
            exit,
            span,
            |builder| {
                builder.pass(&range.body, exit, |builder| builder.declare_steady(range.variable, counter));
            },
        );
    }

    fn for_each(&mut self, each: &ForEach, exit: Label, span: Span) {
        let subject = self.expr(&each.subject);
        let (subject, place) = (self.hold(subject), each.subject.span);
        let keys = each.key.map(|key| (key, self.value(Op::LoopKeys, &[subject], place).again()));
        let items = self.value(Op::LoopItems { with_keys: keys.is_some() }, &[subject], place).again();
        let zero = self.constant(Constant::Integer(0));
        let position = self.mutable(zero);
        self.count(
            position,
            |builder| builder.value(Op::SequenceLength, &[items], place),
            exit,
            span,
            |builder| {
                builder.pass(&each.body, exit, |builder| {
                    for (local, sequence) in keys.into_iter().chain([(each.item, items)]) {
                        let value = builder.value(Op::SequenceItem, &[sequence, position], place);
                        builder.declare(local, value);
                    }
                });
            },
        );
    }
}
