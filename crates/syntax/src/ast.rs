//! The syntax tree.
//!
//! The tree follows the source: parentheses are nodes, and where the language has two spellings for one thing
//! (`and` and `&&`, `while` and `loop`, `this` and `me`) the span leads back to the one that was written.
//! Nothing here is resolved or checked beyond the grammar.
//!
//! Chains are flat: binary operators, pipes, conditionals, postfix operations and `else if` are each a list, so
//! code that recurses over the tree goes only as deep as the source is nested. After a syntax error the tree
//! lacks the statement or member at fault, or holds an [`ExprKind::Error`] or a name that is empty.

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

// Declarations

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
    pub signature: Signature,
    /// With handlers after it, the body is a block of one [`Try`] of the form [`TryForm::Body`].
    pub body: Block,
    /// If [`parse_outline`](crate::parse_outline) has left `body` empty: how many brackets are open around it.
    pub skipped_at_depth: Option<u16>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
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
    pub signature: Signature,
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

// Statements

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

// Expressions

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
    pub signature: Signature,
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
