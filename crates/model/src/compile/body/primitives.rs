//! The functions that only the prelude can call, each of which is one operation.

use super::generator::ENDED;
use super::names::take_call;
use super::spell::{integer, primitive};
use super::{Lowering, constant};
use crate::TypeTest;
use crate::compile::resolve::Name;
use crate::hir::{CompareOp, Constant, Expr, ExprKind, Fault, Link, Primitive};

impl Lowering<'_> {
    /// For a call in the prelude of a function that is not declared there.
    pub(super) fn primitive_call(&mut self, name: Name, links: &mut Vec<Link>) -> Expr {
        let ((mut args, span), iterators) = (take_call(name, links), self.compiler.prelude().iterators);
        let mut refusal = |fault| match args.remove(0).kind {
            ExprKind::Constant(Constant::Text(message)) => Primitive::Refuse(fault, message),
            _ => unreachable!("the message is a literal"),
        };
        let operation = match name.text {
            "_end" => return constant(Constant::Variant(iterators.end), span),
            "_hasEnded" => {
                return primitive(Primitive::Part(0), args, span)
                    .compared(CompareOp::Equal, integer(ENDED, span));
            }
            "_isEnd" => Primitive::IsVariant(iterators.end),
            "_isIterator" => Primitive::Is(TypeTest::Method(iterators.pull, 0)),
            "_hasIterator" => Primitive::Is(TypeTest::Method(iterators.iterator, 0)),
            "_expectBound" => Primitive::ExpectBound,
            "_keys" => Primitive::LoopKeys,
            "_items" => Primitive::LoopItems { with_keys: false },
            "_values" => Primitive::LoopItems { with_keys: true },
            "_length" => Primitive::SequenceLength,
            "_item" => Primitive::SequenceItem,
            "_typeError" => refusal(Fault::Type),
            "_valueError" => refusal(Fault::Value),
            other => unreachable!("the prelude has no function `{other}`"),
        };
        primitive(operation, args, span)
    }
}
