//! The syntax tree.
//!
//! The tree follows the source: parentheses are nodes, and where the language has two spellings for one thing
//! (`and` and `&&`, `while` and `loop`, `this` and `me`) the span leads back to the one that was written.
//! Nothing here is resolved or checked beyond the grammar.
//!
//! Chains are flat: binary operators, pipes, conditionals, postfix operations and `else if` are each a list, so
//! code that recurses over the tree goes only as deep as the source is nested. After a syntax error the tree
//! lacks the statement or member at fault, or holds an [`ExprKind::Error`] or a name that is empty.

mod declaration;
mod expression;
mod pattern;
mod statement;

pub use self::declaration::*;
pub use self::expression::*;
pub use self::pattern::*;
pub use self::statement::*;
use crate::Span;

/// A name or a string's value. Short ones need no allocation, and clones are cheap. Derefs to `str`.
pub type Text = ecow::EcoString;

pub type List<T> = Box<[T]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ident {
    pub name: Text,
    pub span: Span,
}

/// The name of a type where it is used: `Parser`, or `Md.Parser`.
#[derive(Clone, Debug)]
pub struct Path {
    pub alias: Option<Box<Ident>>,
    pub ident: Ident,
}

impl Path {
    pub fn span(&self) -> Span {
        self.alias.as_ref().map_or(self.ident.span, |alias| alias.span.to(self.ident.span))
    }
}

impl From<Ident> for Path {
    fn from(ident: Ident) -> Self {
        Self { alias: None, ident }
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.alias.iter().try_for_each(|alias| write!(f, "{}.", alias.name))?;
        f.write_str(&self.ident.name)
    }
}

/// An annotation, or the `<T, U>` after a name, in normal spelling: `MapBox<K, V>`. It has no effect on a run.
#[derive(Clone, Debug)]
pub struct Type {
    pub text: Text,
    pub span: Span,
}

/// What a `local`, a parameter or a `for` declares.
#[derive(Clone, Debug)]
pub enum Binder {
    Name(Ident),
    /// One in brackets, with only names and `_` inside.
    Pattern(Box<Pattern>),
}

impl Binder {
    pub fn span(&self) -> Span {
        match self {
            Self::Name(name) => name.span,
            Self::Pattern(pattern) => pattern.span,
        }
    }

    pub fn as_name(&self) -> Option<&Ident> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// In source order.
    pub fn names(&self) -> Vec<&Ident> {
        let (mut names, mut pending) = (Vec::new(), Vec::new());
        match self {
            Self::Name(name) => names.push(name),
            Self::Pattern(pattern) => pending.push(&**pattern),
        }
        while let Some(pattern) = pending.pop() {
            match &pattern.kind {
                PatternKind::Binding(name) => names.push(name),
                PatternKind::Sequence { parts, .. } => pending.extend(parts.iter().rev()),
                PatternKind::Keys(parts) => pending.extend(parts.iter().rev().map(|(_, part)| part)),
                PatternKind::Rest(rest) => pending.extend(rest.as_deref()),
                _ => {}
            }
        }
        names
    }
}

#[derive(Clone, Debug)]
pub struct Param {
    pub binder: Binder,
    pub annotation: Option<Box<Type>>,
    /// Every parameter after one that has a default has one too, or is the rest.
    pub default: Option<Box<Expr>>,
    /// `...name`, which only the last can be.
    pub is_rest: bool,
    pub span: Span,
}

/// A named part in the declaration of a variant.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: Ident,
    pub annotation: Option<Box<Type>>,
}
