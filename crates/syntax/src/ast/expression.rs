//! Expressions, with `if`, `match` and `try`.

use super::{Assign, Block, Ident, List, Parts, Path, Pattern, Text, Type, WrittenSignature};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `null` or `void`.
    Null,
    Bool(bool),
    /// Not negative, except for `-9223372036854775808` and in patterns.
    Integer(i64),
    Float(f64),
    /// The value, with escapes read.
    String(Text),
    /// `f"..."`
    Interpolation(List<Segment>),
    Name(Text),
    /// `me` or `this`.
    Me,
    Array(List<Expr>),
    /// It has two parts or more.
    Tuple(List<Expr>),
    Range(Box<Range>),
    /// `...items`: only an argument, an element of an array, an entry of a map, or what is yielded.
    Spread(Box<Expr>),
    /// `%{k => v}` or `{k: v}`; a bare key of the latter is an [`ExprKind::String`].
    Map(List<Entry>),
    Lambda(Box<Lambda>),
    New(Box<New>),
    /// `from Parent.method(args)`
    From(Box<FromCall>),
    /// `externcall "symbol"(args)`
    ExternCall(Box<ExternCall>),
    /// `Shape::Circle(1.5)`
    Variant(Box<VariantValue>),
    Paren(Box<Expr>),
    /// Only directly inside [`ExprKind::Paren`].
    Assign(Box<Assign>),
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    /// Operators of one precedence, applied left to right. `rest` is not empty. `**` stands alone in it, and nests to the right.
    Binary {
        first: Box<Expr>,
        rest: List<Operation>,
    },
    /// `value |> stage |> stage`. A stage is any expression; if it is a chain that ends in a call, the value
    /// becomes that call's first argument.
    Pipe {
        value: Box<Expr>,
        stages: List<Expr>,
    },
    /// `a ? b : c ? d : otherwise`
    Conditional {
        branches: List<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// Postfix operations, applied left to right. `links` is not empty; `f(x)` is the name `f` and one call.
    Chain {
        base: Box<Expr>,
        links: List<Link>,
    },
    Block(Box<Block>),
    If(Box<If>),
    Match(Box<Match>),
    Try(Box<Try>),
    /// Stands where a syntax error was reported.
    Error,
}

#[derive(Clone, Debug)]
pub enum Segment {
    Text(Text),
    Value { value: Expr, spec: Option<Box<FormatSpec>> },
}

impl Segment {
    /// Its value, and then any width and precision in braces.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let (value, spec) = match self {
            Self::Text(_) => (None, None),
            Self::Value { value, spec } => (Some(value), spec.as_deref()),
        };
        value.into_iter().chain(spec.into_iter().flat_map(FormatSpec::computed))
    }
}

/// `[[fill]<|>|^][sign][0][width][,][.digits][letter]`
#[derive(Clone, Debug, Default)]
pub struct FormatSpec {
    pub fill: Option<char>,
    pub align: Option<Align>,
    /// `+`, `-` or a space.
    pub sign: Option<char>,
    pub zero: bool,
    pub width: Option<Size>,
    pub grouped: bool,
    pub digits: Option<Size>,
    /// One of `d f e % s x X o b`.
    pub letter: Option<char>,
}

impl FormatSpec {
    pub fn computed(&self) -> impl Iterator<Item = &Expr> {
        [&self.width, &self.digits].into_iter().filter_map(|size| match size {
            Some(Size::Computed(size)) => Some(&**size),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Align {
    Left,
    Right,
    Centre,
}

/// A width or a precision.
#[derive(Clone, Debug)]
pub enum Size {
    Fixed(u32),
    Computed(Box<Expr>),
}

/// `start..end` or `start..=end`, perhaps with `step n`.
#[derive(Clone, Debug)]
pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    pub step: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Without one, the value is an [`ExprKind::Spread`].
    pub key: Option<Expr>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Lambda {
    pub signature: WrittenSignature,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct New {
    pub name: Path,
    pub generics: Option<Box<Type>>,
    pub args: List<Expr>,
}

#[derive(Clone, Debug)]
pub struct FromCall {
    pub parent: Path,
    pub method: Ident,
    pub args: List<Expr>,
}

#[derive(Clone, Debug)]
pub struct ExternCall {
    /// Without quotes.
    pub symbol: Text,
    pub args: List<Expr>,
}

#[derive(Clone, Debug)]
pub struct VariantValue {
    pub enum_name: Path,
    pub name: Ident,
    pub parts: Parts<Expr, (Ident, Expr)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    /// `!` or `not`.
    Not,
    BitNot,
    Weak,
    Await,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub op: BinaryOp,
    pub op_span: Span,
    pub operand: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Coalesce,
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    BitOr,
    BitXor,
    BitAnd,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOp::Coalesce => "??",
            BinaryOp::Or => "||",
            BinaryOp::And => "&&",
            BinaryOp::Equal => "==",
            BinaryOp::NotEqual => "!=",
            BinaryOp::Less => "<",
            BinaryOp::LessEqual => "<=",
            BinaryOp::Greater => ">",
            BinaryOp::GreaterEqual => ">=",
            BinaryOp::BitOr => "|",
            BinaryOp::BitXor => "^",
            BinaryOp::BitAnd => "&",
            BinaryOp::Add => "+",
            BinaryOp::Subtract => "-",
            BinaryOp::ShiftLeft => "<<",
            BinaryOp::ShiftRight => ">>",
            BinaryOp::Multiply => "*",
            BinaryOp::Divide => "/",
            BinaryOp::Remainder => "%",
            BinaryOp::Power => "**",
        }
    }
}

/// One postfix operation. Its span starts at its own `.`, `?.`, `(`, `[` or `?`.
#[derive(Clone, Debug)]
pub struct Link {
    pub kind: LinkKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum LinkKind {
    /// `.name`, or `?.name` if `null_safe`.
    Field { name: Ident, null_safe: bool },
    /// `.name(args)`, or `?.name(args)` if `null_safe`.
    Method { name: Ident, args: List<Expr>, null_safe: bool },
    /// `(args)`
    Call(List<Expr>),
    /// `[index]`
    Index(Expr),
    /// `?`
    Propagate,
}

/// `if`, its `else if`s, and the final `else`.
#[derive(Clone, Debug)]
pub struct If {
    pub branches: List<(Expr, Block)>,
    pub otherwise: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Match {
    pub subject: Expr,
    pub arms: List<Arm>,
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Try {
    pub form: TryForm,
    pub body: Block,
    pub catches: List<Catch>,
    /// `cleanup` or `finally`.
    pub cleanup: Option<Block>,
}

/// How a [`Try`] was written. All forms mean the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryForm {
    /// `try { .. } catch ..`
    Keyword,
    /// `{ .. } catch ..`
    Block,
    /// `risky() catch ..`; the body is that one expression, with no braces.
    Call,
    /// Handlers after the body of a function, method or property.
    Body,
}

/// `catch (Kind name) { .. }`, `catch (name) { .. }` or `catch { .. }`.
#[derive(Clone, Debug)]
pub struct Catch {
    pub kind: Option<Path>,
    pub name: Option<Ident>,
    pub body: Block,
    pub span: Span,
}
