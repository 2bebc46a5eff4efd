//! Blocks and their statements.

use super::{BinaryOp, Binder, Expr, Function, List, Pattern, Using, Variable};
use crate::Span;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: List<Stmt>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// Any expression; `if`, `match`, `try` and blocks are expressions.
    Expr(Expr),
    /// `local`, `@` or `outbox`, with the handler of `local f = open() fini { .. }`.
    Local {
        variables: List<Variable<Binder>>,
        fini: Option<Box<Block>>,
    },
    Assign(Box<Assign>),
    Unpack(Box<Unpack>),
    /// `nowait name = value`; the value is always there.
    Nowait(Box<Variable>),
    /// `function f(..) { .. }` inside a block.
    Function(Box<Function>),
    /// `loop` or `while`. The parentheses of `loop(c)` are an [`ExprKind::Paren`].
    Loop(Box<Loop>),
    /// `for .. in ..` or `loop(.. in ..)`.
    For(Box<For>),
    Break,
    Continue,
    Return(Option<Expr>),
    /// In `yield ...items`, the value is an [`ExprKind::Spread`].
    Yield(Option<Expr>),
    Throw(Expr),
    /// `fini { .. }`
    Fini(Block),
    /// Does nothing where it stands; also listed in [`File::usings`].
    Using(Box<Using>),
}

#[derive(Clone, Debug)]
pub struct Assign {
    /// A [`ExprKind::Name`], or a [`ExprKind::Chain`] without `?.` that ends in a field or an index.
    pub target: Expr,
    /// `Add` for `+=`, and so on.
    pub op: Option<BinaryOp>,
    pub op_span: Span,
    pub value: Expr,
}

/// `(a, b.x) = value`
#[derive(Clone, Debug)]
pub struct Unpack {
    /// It has a [`PatternKind::Target`] where a declaration would have a name.
    pub pattern: Pattern,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub condition: Option<Expr>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct For {
    /// `k` in `for k, v in ..`
    pub key: Option<Binder>,
    pub variable: Binder,
    pub source: Expr,
    pub body: Block,
}
