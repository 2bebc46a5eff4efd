//! Puts a mark before each statement of a program that is observed. See [`crate::Observation`].

use super::spell::primitive;
use super::{Lowering, block, block_expr};
use crate::hir::{Expr, Primitive, Statement};
use crate::{Mark, MarkId, Observation, Span};

pub(super) fn reaching(id: MarkId) -> Statement {
    Statement::Expr(primitive(Primitive::Mark(id), [], Span::default()))
}

impl Lowering<'_> {
    #[inline]
    pub(super) fn mark(&mut self, span: Span, out: &mut Vec<Statement>) -> Option<MarkId> {
        let is_wanted =
            self.compiler.program.observes(Observation::Statements) && !self.compiler.builtins.is_compiling;
        is_wanted.then(|| self.add_mark(span, out))
    }

    #[cold]
    fn add_mark(&mut self, span: Span, out: &mut Vec<Statement>) -> MarkId {
        let marks = &mut self.compiler.program.marks;
        let id = MarkId(marks.len() as u32);
        marks.push(Mark { span, function: self.scopes.function() });
        out.push(reaching(id));
        id
    }

    /// An expression that counts as a statement, and stands at that place.
    #[inline(never)]
    pub(super) fn marked(&mut self, value: Expr, span: Span) -> Expr {
        let (mut before, place) = (Vec::new(), value.span);
        if self.mark(span, &mut before).is_some() { block_expr(block(before, value), place) } else { value }
    }
}
