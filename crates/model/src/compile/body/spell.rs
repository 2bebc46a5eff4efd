//! Short ways to write the HIR that no source spells out.

use super::Lowering;
use crate::hir::{
    Block, CompareOp, Constant, Expr, ExprKind, Label, Link, LinkKind, LocalId, Primitive, Statement, Target,
    Variable,
};
use crate::{Span, TypeTest, VariantId};

pub(super) fn constant(value: Constant, span: Span) -> Expr {
    Expr { kind: ExprKind::Constant(value), span }
}

pub(super) fn null(span: Span) -> Expr {
    constant(Constant::Null, span)
}

pub(super) fn integer(value: i64, span: Span) -> Expr {
    constant(Constant::Integer(value), span)
}

pub(super) fn boolean(value: bool, span: Span) -> Expr {
    constant(Constant::Bool(value), span)
}

pub(super) fn local(id: LocalId, span: Span) -> Expr {
    Expr { kind: ExprKind::Variable(Variable::Local(id)), span }
}

pub(super) fn chain(first: Expr, links: Vec<Link>, span: Span) -> Expr {
    if links.is_empty() { first } else { Expr { kind: ExprKind::Chain(Box::new(first), links), span } }
}

pub(super) fn block(statements: Vec<Statement>, value: Expr) -> Block {
    Block { statements, value: Some(Box::new(value)) }
}

pub(super) fn block_expr(block: Block, span: Span) -> Expr {
    Expr { kind: ExprKind::Block(block), span }
}

/// A block that yields null.
pub(super) fn sequence(statements: Vec<Statement>, span: Span) -> Expr {
    block_expr(Block { statements, value: None }, span)
}

pub(super) fn primitive(what: Primitive, operands: impl Into<Vec<Expr>>, span: Span) -> Expr {
    Expr { kind: ExprKind::Primitive(what, operands.into()), span }
}

pub(super) fn choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr { span: condition.span, kind: ExprKind::If(vec![(condition, then)], Some(Box::new(otherwise))) }
}

pub(super) fn when(condition: Expr, then: Expr) -> Statement {
    Statement::Expr(Expr { span: condition.span, kind: ExprKind::If(vec![(condition, then)], None) })
}

pub(super) fn unless(condition: Expr, then: Expr) -> Statement {
    let nothing = null(condition.span);
    Statement::Expr(choice(condition, nothing, then))
}

pub(super) fn labelled(label: Label, body: Expr) -> Expr {
    Expr { span: body.span, kind: ExprKind::Labelled(label, Box::new(body)) }
}

pub(super) fn leave(label: Label, value: Expr) -> Expr {
    Expr { span: value.span, kind: ExprKind::Leave(label, Box::new(value)) }
}

impl Expr {
    /// Leaves null in its place.
    pub(super) fn take(&mut self) -> Self {
        let span = self.span;
        std::mem::replace(self, null(span))
    }

    pub(super) fn then(self, kind: LinkKind) -> Self {
        let span = self.span;
        chain(self, vec![Link { kind, span }], span)
    }

    pub(super) fn compared(self, op: CompareOp, right: Self) -> Self {
        self.then(LinkKind::Compare(op, right))
    }

    pub(super) fn passes(self, test: TypeTest) -> Self {
        let span = self.span;
        primitive(Primitive::Is(test), [self], span)
    }

    pub(super) fn fits_variant(self, id: VariantId) -> Self {
        let span = self.span;
        primitive(Primitive::IsVariant(id), [self], span)
    }
}

impl Lowering<'_> {
    pub(super) fn assign_local(&mut self, id: LocalId, value: Expr) -> Statement {
        self.scopes.local(id).reassigned = true;
        let (target, span) = (Box::new(Target::Variable(Variable::Local(id))), value.span);
        Statement::Expr(Expr { kind: ExprKind::Assign(target, Box::new(value)), span })
    }

    /// Puts a value in a new variable of the compiler's own.
    pub(super) fn keep(&mut self, purpose: &str, value: Expr, out: &mut Vec<Statement>) -> LocalId {
        let id = self.temporary(purpose, value.span);
        out.push(Statement::Let(id, value));
        id
    }

    pub(super) fn method(&mut self, receiver: Expr, name: &str, args: impl Into<Vec<Expr>>) -> Expr {
        receiver.then(LinkKind::Method(self.intern(name), args.into()))
    }

    pub(super) fn is_of_library(&mut self, value: Expr, type_name: &str) -> Expr {
        value.passes(TypeTest::Library(self.intern(type_name)))
    }
}
