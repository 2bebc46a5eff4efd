//! Builds the JoinIR of conditionals, `match` and handlers.

use nyash_kernel::Extent;
use nyash_model::Span;
use nyash_model::hir::{self, Arm, Catch, CompareOp, Expr, Pattern};

use super::builder::{Builder, Exit};
use super::{Label, Node, Operand};
use crate::{Op, Test};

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
                if builder.is_observed() {
                    catches.iter().for_each(|catch| builder.enter(Extent::Catch(catch.filter), None));
                }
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

    pub fn labelled(&mut self, name: hir::Label, body: &Expr, target: Option<Label>) {
        self.scope(|builder, end| {
            builder.exits.push(Exit { name, target, end });
            builder.deliver(body, target);
            builder.exits.pop();
        });
    }

    pub fn leave(&mut self, name: hir::Label, value: &Expr) {
        let exit = self.exits.iter().rfind(|exit| exit.name == name);
        let Exit { target, end, .. } = *exit.expect("a `Leave` is inside its label");
        self.arm(target, end, |builder| builder.deliver(value, target));
    }
}
