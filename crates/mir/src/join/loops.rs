//! Builds the JoinIR of loops.
//!
//! In a program that can have iterators, each `for` over a value has a way for those beside the one for sequences. Inference takes
//! away the one that is not needed.

use nyash_model::Span;
use nyash_model::hir::{BinaryOp, Block, CompareOp, Constant, Expr, ExprKind, ForEach, ForRange, Variable};

use super::builder::{Builder, LoopLabels};
use super::{JoinInlineBoundary, Label, Loop, Node, Operand};
use crate::{Expectation, Op, Test};

impl Builder<'_> {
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

    fn leave_unless_below(&mut self, counter: Operand, end: Operand, exit: Label, span: Span) {
        let inside = self.value(Op::Compare(CompareOp::Less), &[counter, end], span);
        self.jump_if(inside, false, exit, span);
    }

    fn successor(&mut self, counter: Operand, span: Span) -> Operand {
        let args = [counter, self.constant(Constant::Integer(1))];
        self.value(Op::BinOp(BinaryOp::Add), &args, span)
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
        self.repeat(span, |builder| {
            builder.leave_unless_below(counter, end, exit, span);
            builder.pass(&range.body, exit, |builder| builder.declare_steady(range.variable, counter));
            let next = builder.successor(counter, span);
            builder.assign(counter, next);
        });
    }

    fn for_each(&mut self, each: &ForEach, exit: Label, span: Span) {
        let (iterators, place) = (self.runtime.program().iterators, each.subject.span);
        let pull = (iterators.map(|known| known.pull), 0);
        let subject = self.expr(&each.subject);
        let mut walked = self.hold(subject);
        if let Some(known) = iterators {
            let follow = |builder: &mut Self, _| builder.value(Op::Call(known.walked), &[walked], place);
            walked = self.if_it_has(walked, (Some(known.iterator), 0), follow, |_| walked).again();
        }
        let keys = each.key.map(|key| {
            let positions = |builder: &mut Self, _| builder.constant(Constant::Null);
            (
                key,
                self.if_it_has(walked, pull, positions, |builder| {
                    builder.value(Op::LoopKeys, &[walked], place)
                })
                .again(),
            )
        });
        let sequence =
            |builder: &mut Self| builder.value(Op::LoopItems { with_keys: keys.is_some() }, &[walked], place);
        let items = self.if_it_has(walked, pull, |_, _| walked, sequence).again();
        let zero = self.constant(Constant::Integer(0));
        let position = self.mutable(zero);
        self.repeat(span, |builder| {
            builder.pass(&each.body, exit, |builder| {
                // A key is there only once its item is. One that may come to hold something else must still be the older variable.
                let early_key = each.key.filter(|key| builder.function.locals[key.0 as usize].reassigned);
                if let Some(key) = early_key {
                    let null = builder.constant(Constant::Null);
                    builder.declare(key, null);
                }
                let item = builder.next_item(items, position, exit, place);
                builder.declare(each.item, item);
                if let Some((key, keys)) = keys {
                    let value = builder.value(Op::SequenceItem, &[keys, position], place);
                    if early_key.is_some() {
                        builder.write(Variable::Local(key), value)
                    } else {
                        builder.declare(key, value)
                    }
                }
            });
            // Only its keys need an iterator's position.
            let uncounted = (pull.0.filter(|_| keys.is_none()), 0);
            let next = builder.if_it_has(
                items,
                uncounted,
                |_, _| position,
                |builder| builder.successor(position, span),
            );
            builder.assign(position, next);
        });
    }

    /// Jumps to `exit` if there is none.
    fn next_item(&mut self, items: Operand, position: Operand, exit: Label, place: Span) -> Operand {
        let iterators = self.runtime.program().iterators;
        let pulled = |builder: &mut Self, selector| {
            let item = builder.value(Op::BoxCall(selector), &[items], place);
            let end = Test::Variant(iterators.expect("the program has iterators").end);
            let has_ended = builder.value(Op::Is(end), &[item.again()], place);
            builder.jump_if(has_ended, true, exit, place);
            item
        };
        self.if_it_has(items, (iterators.map(|known| known.pull), 0), pulled, |builder| {
            let length = builder.value(Op::SequenceLength, &[items], place);
            builder.leave_unless_below(position, length, exit, place);
            builder.value(Op::SequenceItem, &[items, position], place)
        })
    }
}
