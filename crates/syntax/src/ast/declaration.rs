//! What a file declares.

use super::{Block, Expr, Ident, List, Param, Part, Path, Stmt, Text, Type};
use crate::Span;

#[derive(Clone, Debug, Default)]
pub struct File {
    pub items: List<Item>,
    /// Every `using` and `include` of the file in source order, those inside blocks and boxes too.
    pub usings: List<Using>,
}

#[derive(Clone, Debug)]
pub enum Item {
    Global(Box<Global>),
    Function(Box<Function>),
    Box(Box<BoxDecl>),
    Interface(Box<Interface>),
    Enum(Box<Enum>),
    /// A top-level statement, or a [`StmtKind::Using`].
    Stmt(Stmt),
}

impl Item {
    pub fn span(&self) -> Span {
        match self {
            Item::Global(global) => global.span,
            Item::Function(function) => function.span,
            Item::Box(declaration) => declaration.span,
            Item::Interface(interface) => interface.span,
            Item::Enum(declaration) => declaration.span,
            Item::Stmt(statement) => statement.span,
        }
    }
}

/// `using target [as Alias]` or `include "target"`.
#[derive(Clone, Debug)]
pub struct Using {
    /// Without quotes.
    pub target: Text,
    pub target_span: Span,
    pub alias: Option<Ident>,
    pub span: Span,
}

/// `global A = 1, B`
#[derive(Clone, Debug)]
pub struct Global {
    pub is_private: bool,
    pub variables: List<Variable>,
    pub span: Span,
}

/// One variable of a `local` or `global` declaration. A pattern always has a value.
#[derive(Clone, Debug)]
pub struct Variable<Name = Ident> {
    pub name: Name,
    pub annotation: Option<Box<Type>>,
    pub value: Option<Expr>,
}

/// A named function or a method; `birth` and `fini` are methods like any other.
#[derive(Clone, Debug)]
pub struct Function {
    /// `Dog` in the top-level `static function Dog.stray()`.
    pub owner: Option<Path>,
    /// That of `operator +` is `+`, and its span covers both words.
    pub name: Ident,
    pub is_static: bool,
    pub is_override: bool,
    pub is_private: bool,
    /// Another language's keyword before a method's name, such as `func`. It means nothing.
    pub stray_word: Option<Span>,
    pub signature: WrittenSignature,
    /// With handlers after it, the body is a block of one [`Try`] of the form [`TryForm::Body`].
    pub body: Block,
    /// If [`parse_outline`](crate::parse_outline) has left `body` empty: how many brackets are open around it.
    pub skipped_at_depth: Option<u16>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct WrittenSignature {
    pub generics: Option<Box<Type>>,
    pub params: List<Param>,
    pub result: Option<Box<Type>>,
    /// The body has a `yield` of its own, so the function is a generator.
    pub yields: bool,
}

#[derive(Clone, Debug)]
pub struct BoxDecl {
    pub name: Ident,
    /// `static box` or `flow`.
    pub is_static: bool,
    pub is_private: bool,
    pub generics: Option<Box<Type>>,
    pub parents: List<Path>,
    pub interfaces: List<Path>,
    pub members: List<Member>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Member {
    Field(Field),
    /// `init { .. }`, `public { .. }` or `private { .. }`. Each field of the last has `is_private` set.
    Fields {
        fields: List<Field>,
        span: Span,
    },
    Property(Box<Property>),
    Method(Box<Function>),
    /// Also listed in [`File::usings`].
    Using(Box<Using>),
}

impl Member {
    pub fn span(&self) -> Span {
        match self {
            Member::Field(field) => field.span,
            Member::Fields { span, .. } => *span,
            Member::Property(property) => property.span,
            Member::Method(method) => method.span,
            Member::Using(using) => using.span,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Ident,
    pub is_private: bool,
    pub is_weak: bool,
    pub annotation: Option<Box<Type>>,
    pub value: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Property {
    pub kind: PropertyKind,
    pub name: Ident,
    pub is_private: bool,
    pub annotation: Option<Box<Type>>,
    /// The expression after `=>`, an [`ExprKind::Block`], or an [`ExprKind::Try`] if handlers follow.
    pub body: Expr,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKind {
    Computed,
    Once,
    BirthOnce,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub name: Ident,
    pub is_private: bool,
    pub generics: Option<Box<Type>>,
    pub methods: List<InterfaceMethod>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct InterfaceMethod {
    pub name: Ident,
    pub signature: WrittenSignature,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub is_private: bool,
    pub generics: Option<Box<Type>>,
    pub variants: List<Variant>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Ident,
    pub parts: Parts<Type, Part>,
    pub span: Span,
}

/// What follows a variant's name, in a declaration, a value or a pattern.
#[derive(Clone, Debug)]
pub enum Parts<P, N> {
    /// `Empty`
    None,
    /// `Circle(..)`
    Positional(List<P>),
    /// `Rect { .. }`
    Named(List<N>),
}
