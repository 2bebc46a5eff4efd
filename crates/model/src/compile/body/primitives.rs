//! The functions that only the prelude can call, each of which is one operation.

use super::generator::{ENDED, RUNNING};
use super::names::take_call;
use super::spell::{integer, primitive};
use super::{Lowering, constant};
use crate::compile::builtin::RESUME;
use crate::compile::resolve::Name;
use crate::hir::{Constant, Expr, ExprKind, Fault, Link, Primitive};
use crate::{Span, TypeTest};

impl Lowering<'_> {
    /// For a call in the prelude of a function that is not declared there.
    pub(super) fn primitive_call(&mut self, name: Name, links: &mut Vec<Link>) -> Expr {
        let ((args, span), iterators) = (take_call(name, links), self.compiler.prelude().iterators);
        let operation = match name.text {
            "_end" => return constant(Constant::Variant(iterators.end), span),
            "_typeError" => return raising(Fault::Type, args, span),
            "_valueError" => return raising(Fault::Value, args, span),
            "_stackOverflow" => return raising(Fault::Depth, args, span),
            "_ended" => return integer(ENDED, span),
            "_running" => return integer(RUNNING, span),
            "_isEnd" => Primitive::IsVariant(iterators.end),
            "_isIterator" => Primitive::Is(TypeTest::Method(iterators.pull, 0)),
            "_isDelegating" => Primitive::Is(TypeTest::Method(self.intern(RESUME), 0)),
            "_hasIterator" => Primitive::Is(TypeTest::Method(iterators.iterator, 0)),
            "_expectBound" => Primitive::ExpectBound,
            "_keys" => Primitive::LoopKeys,
            "_items" => Primitive::LoopItems { with_keys: false },
            "_values" => Primitive::LoopItems { with_keys: true },
            "_length" => Primitive::SequenceLength,
            "_item" => Primitive::SequenceItem,
            other => unreachable!("the prelude has no function `{other}`"),
        };
        primitive(operation, args, span)
    }
}

/// The arguments are a message, and perhaps the value that it goes on to describe.
fn raising(kind: Fault, mut args: Vec<Expr>, span: Span) -> Expr {
    let ExprKind::Constant(Constant::Text(message)) = args.remove(0).kind else {
        unreachable!("the message is a literal")
    };
    match args.is_empty() {
        true => Expr { kind: ExprKind::Fail { kind, message, operands: args }, span },
        false => primitive(Primitive::Refuse(kind, message), args, span),
    }
}
