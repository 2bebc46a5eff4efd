//! The patterns of `match`, and of whatever takes a value apart.

use super::{Expr, Ident, List, Parts, Path};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    /// `_`
    Wildcard,
    /// A null, bool, integer, float or string; a leading `-` is part of the number.
    Literal(Expr),
    /// A name, which in a `match` has no capital first.
    Binding(Ident),
    /// A type, a variant or a variable, which only the declarations can tell apart: `IntegerBox(n)`, `Shape::Empty`, `LIMIT`.
    Named(Box<NamedPattern>),
    /// `a | b`
    Alternatives(List<Pattern>),
    /// `(a, b)` or `[a, b]`, which mean the same.
    Sequence { parts: List<Pattern>, is_round: bool },
    /// `...` or `...name`: only a part of a sequence, and at most one.
    Rest(Option<Box<Pattern>>),
    /// `{name, age: years, "a b": c}`. The short form is given as `name: name`, where both have one span.
    Keys(List<(Ident, Pattern)>),
    /// In an [`Unpack`]: what [`Assign::target`] may be.
    Target(Expr),
}

#[derive(Clone, Debug)]
pub struct NamedPattern {
    pub enum_name: Option<Path>,
    /// After an enum's name, it has no alias.
    pub name: Path,
    /// The short form `Rect { w }` is given as `w: w`, a binding with the span of the name.
    pub parts: Parts<Pattern, (Ident, Pattern)>,
}
