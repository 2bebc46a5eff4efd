//! Function bodies with every name resolved and the sugar taken out.
//!
//! The tree is only as deep as the source is nested: chains of operators, calls and `else if` are flat.
//! A node's span is the place that an error raised by that node reports.
//!
//! Each operation evaluates its operands left to right, acts, and then releases them last first.

use serde::{Deserialize, Serialize};

pub use crate::body::Body;
pub use crate::format::{Align, FORMAT, FormatSpec, Sign, Style};
use crate::{Arities, BoxId, FunctionId, GlobalId, MarkId, Span, Symbol, TypeTest, VariantId};

#[derive(Clone, Debug)]
pub struct Function {
    /// As traces and dumps show it, without the arity: `add`, `Person.greet`, `add.<lambda>`, `<top level>`.
    pub name: String,
    /// Covers the code of the body. A trace names the function with the smallest span around each of its places.
    pub span: Span,
    pub kind: FunctionKind,
    /// The box inside which the code is written, whose private members it may use.
    pub owner: Option<BoxId>,
    /// The number of its parameters. A call passes a value for each: [`crate::Program::absent`] for one that it leaves out, and
    /// an array for the rest.
    pub arity: u32,
    /// The numbers of arguments that a caller may write.
    pub takes: Arities,
    /// For the lambda that resumes a generator: the box that it makes in place of a closure. That has 0 in its first slot, and
    /// then the captures, where a closure has them.
    pub generator: Option<BoxId>,
    /// A method's `me`, then the parameters, then every other variable.
    pub locals: Vec<Local>,
    /// What a lambda takes from the function around it, in the order of declaration.
    pub captures: Vec<Capture>,
    /// Its value is the function's result. A body that yields null has no `value`.
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// Takes just its arguments. Static methods of ordinary boxes are plain too.
    Plain,
    /// Takes the receiver before its arguments, as local 0.
    Method,
    /// Takes its closure before its arguments. The closure is no local.
    Lambda,
}

impl Function {
    /// The number of values that a call passes.
    #[inline]
    pub fn inputs(&self) -> usize {
        self.arity as usize + usize::from(self.kind != FunctionKind::Plain)
    }

    /// How many of those come before the rest, if there is one.
    #[inline]
    pub fn fixed_inputs(&self) -> usize {
        self.inputs() - usize::from(self.takes.has_rest())
    }

    /// Whether that many arguments are passed just as they are written.
    #[inline]
    pub fn takes_as_written(&self, count: usize) -> bool {
        count == self.arity as usize && !self.takes.has_rest()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LocalId(pub u32);

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Symbol,
    pub span: Span,
    /// A lambda names it.
    pub captured: bool,
    /// It is the target of an `Assign` or `Update`, here or in a lambda.
    pub reassigned: bool,
    /// It is shared, and its `Let` is given the cell. A generator keeps the cell while it is suspended.
    pub adopts_cell: bool,
}

impl Local {
    /// Whether it lives in a heap cell of its own. Any other captured variable is copied into the closure.
    pub fn is_shared(&self) -> bool {
        self.captured && self.reassigned
    }
}

#[derive(Clone, Debug)]
pub struct Capture {
    pub name: Symbol,
    /// A local or a capture of the enclosing function.
    pub from: Variable,
    /// [`Local::is_shared`] of the variable where it is declared.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Local(LocalId),
    Capture(u32),
    Global(GlobalId),
}

/// A scope. Leaving it in any way runs its `Defer`s, latest first, and then releases its locals, latest first.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// Evaluated last, inside the scope. Without one the block yields null.
    pub value: Option<Box<Expr>>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// A lambda that names the local it initialises becomes a `Let` of null and an `Assign`.
    Let(LocalId, Expr),
    /// Evaluates and releases.
    Expr(Expr),
    /// `fini { }`. `try { a } cleanup { b }` is the block `{ Defer(b); a }`. Only an error leaves the handler early.
    Defer(Block),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// A value that is the same all through a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    Null,
    Bool(bool),
    Integer(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(Symbol),
    /// The one instance of a static box, which exists from the start.
    StaticBox(BoxId),
    /// A plain function as a value.
    Function(FunctionId),
    /// A variant that has no parts.
    Variant(VariantId),
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Constant(Constant),
    Variable(Variable),
    /// Evaluates the target's operands and then the value, stores, releases the old value, and yields the new.
    Assign(Box<Target>, Box<Expr>),
    /// `+=` and its kin: evaluates the target's operands once, reads it, evaluates the value, and goes on as `Assign`.
    Update(Box<Target>, BinaryOp, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// A value and the steps applied to it in turn.
    Chain(Box<Expr>, Vec<Link>),
    /// A call of a known function, with inputs that it accepts. For a method (`from P.m()`) `me` comes first.
    Call(FunctionId, Vec<Expr>),
    /// A library function by its dotted name: `print`, `env.console.log`, `MathBox.sqrt`. An unknown one raises.
    Extern(Symbol, Vec<Expr>),
    /// `new` of a declared box that is not static.
    New(BoxId, Vec<Expr>),
    /// `new` of a provider's box. An unknown one raises.
    NewProvided(Symbol, Vec<Expr>),
    /// `from P.method(..)` for a library parent. `me` is the first argument. `method` is `None` for its constructor.
    FromProvided {
        parent: Symbol,
        method: Option<Symbol>,
        args: Vec<Expr>,
    },
    /// The parts are in the order of declaration.
    Variant(VariantId, Vec<Expr>),
    Array(Vec<Expr>),
    /// Makes the provider's MapBox, then evaluates each pair and calls `set` with it.
    Map(Vec<(Expr, Expr)>),
    /// An f-string. Each part becomes text as soon as it has been evaluated.
    Format(Vec<FormatPart>),
    Lambda(FunctionId),
    Block(Block),
    /// The first branch whose condition holds, else the last expression, else null. `c ? a : b` is one too.
    If(Vec<(Expr, Expr)>, Option<Box<Expr>>),
    /// The subject is held until the arm is done. When no arm fits, MatchError is raised.
    Match(Box<Expr>, Vec<Arm>),
    /// The value of the body, or of the first clause that fits its error.
    Try(Box<Expr>, Vec<Catch>),
    /// The loops yield null. Without a condition it is endless.
    Loop(Option<Box<Expr>>, Block),
    ForRange(Box<ForRange>),
    ForEach(Box<ForEach>),
    Break,
    Continue,
    Return(Box<Expr>),
    Throw(Box<Expr>),
    /// A mistake that raises only when it is reached. The operands are evaluated first.
    Fail {
        kind: Fault,
        message: Symbol,
        operands: Vec<Expr>,
    },
    /// Only the last argument of a call or a `new`: an array that nothing else holds, whose elements are further arguments.
    Spread(Box<Expr>),
    Primitive(Primitive, Vec<Expr>),
    /// The value of the expression, or of a `Leave` inside it.
    Labelled(Label, Box<Expr>),
    Leave(Label, Box<Expr>),
    /// Evaluates the first. If that raises, it evaluates the second, which cannot, and the error goes on. It yields null.
    OnError(Box<Expr>, Box<Expr>),
    /// The first input of a lambda.
    Closure,
    /// The cell of a shared local.
    Cell(LocalId),
}

/// It is unique among those around it in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// An operation that no source spells, in whose terms the compiler writes patterns, generators and iterators. Each line gives the
/// operands. Nothing checks what is said of them here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// `x`
    Is(TypeTest),
    IsVariant(VariantId),
    /// `x`: raises unless it can be the bound of a range.
    ExpectBound,
    /// `x`: raises, with a message that goes on to say what it is.
    Refuse(Fault, Symbol),
    /// `slots..`: a built-in box. The slots after those are *vacant*: they hold null, and are not read.
    Make(BoxId),
    /// `x`: that slot of a variant or a built-in box.
    Part(u32),
    /// `box, value`
    Fill(u32),
    /// `box, null`: releases what the slot holds.
    Vacate(u32),
    /// `value`: the cell of a shared variable.
    NewCell,
    /// `subject`: the sequences that a `for` takes from a collection.
    LoopKeys,
    LoopItems {
        with_keys: bool,
    },
    /// `sequence`
    SequenceLength,
    /// `sequence, position`: the position is below the length that has just been read.
    SequenceItem,
    /// `value`, and for `yield ...`, `items`. Neither is left in a function that is complete.
    Yield,
    YieldAll,
    /// Tells the observer that a statement is about to run.
    Mark(MarkId),
}

/// The kinds of error that the compiler itself has a program raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    Name,
    Argument,
    Type,
    Value,
    Match,
    Depth,
}

#[derive(Clone, Debug)]
pub enum Target {
    Variable(Variable),
    Field(Expr, Symbol),
    /// Read with the method `get` and written with `set`.
    Index(Expr, Expr),
}

#[derive(Clone, Debug)]
pub struct Link {
    pub kind: LinkKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum LinkKind {
    Binary(BinaryOp, Expr),
    Compare(CompareOp, Expr),
    /// Both sides are conditions, and the result is a bool.
    And(Expr),
    Or(Expr),
    /// `??`
    OrElse(Expr),
    Field(Symbol),
    /// `a[i]` is the method `get`.
    Method(Symbol, Vec<Expr>),
    Call(Vec<Expr>),
    /// The `?` of `?.`: if the value is null, so is the whole chain.
    SkipIfNull,
    /// Postfix `?`
    Propagate,
    /// The expression, in which the local is the value so far.
    With(LocalId, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    /// `!` and `not`
    Not,
    /// `~`
    Invert,
    Weak,
    Await,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

impl BinaryOp {
    pub const ALL: [Self; 10] = {
        use BinaryOp::*;
        [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight]
    };

    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"][self as usize]
    }

    /// Whether it takes integers only.
    pub fn is_bitwise(self) -> bool {
        self as u8 >= Self::And as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum CompareOp {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl CompareOp {
    pub const ALL: [Self; 6] = {
        use CompareOp::*;
        [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]
    };

    pub fn symbol(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }
}

#[derive(Clone, Debug)]
pub struct FormatPart {
    /// Literal text is a constant.
    pub value: Expr,
    pub spec: Option<FormatSpec>,
}

/// The whole pattern is tested first. Then its locals are bound, left to right, in a scope around guard and body.
#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    /// `_`, or a name.
    Any(Option<LocalId>),
    /// Fits what is `==` to it.
    Literal(Constant),
    Type(TypeTest, Option<LocalId>),
    /// The parts are in the order of declaration.
    Variant(VariantId, Vec<Pattern>),
    /// Fits if one of them does. They bind nothing: alternatives that do become one arm each.
    OneOf(Vec<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Catch {
    /// `None` fits every error, as `Error` does.
    pub filter: Option<TypeTest>,
    /// The error is held, in a scope around the body, whether it has a name or not.
    pub binding: Option<LocalId>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct ForRange {
    /// Fresh on each pass, in a scope around the body.
    pub variable: LocalId,
    pub start: Expr,
    pub end: Expr,
    pub body: Block,
}

/// The subject is held until the loop ends, and is released after what was taken from it: the items, the keys, and then what its
/// `iterator` gave.
#[derive(Clone, Debug)]
pub struct ForEach {
    /// The first variable of `for k, v`. Both are fresh on each pass, in a scope around the body.
    pub key: Option<LocalId>,
    pub item: LocalId,
    pub subject: Expr,
    pub body: Block,
}

/// Starts the names of the members that only the compiler's own code uses. No program can write it.
pub const HIDDEN: char = '#';

/// Whether a method or function is one that only the language itself calls, since no program can write its name.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(HIDDEN)
}

/// The function that says where two values first differ, as a failed `assert(a.equals(b))` does after showing them.
pub const DIFFERENCE: &str = "#difference";
/// `#start(lambda)`: the function that starts the task of a `nowait`.
pub const START: &str = "#start";
/// The function by which the start function waits for the tasks, or cancels them if it is failing.
pub const SETTLE: &str = "#settle";
/// The function that tells the start function to return after the initialisers.
pub const IN_WORKER: &str = "#inWorker";
/// Of an iterator: the next item, or [`crate::Iterators::end`].
pub const PULL: &str = "#pull";
/// Gives what a `for` walks in place of the box.
pub const ITERATOR: &str = "iterator";
/// Gives a box its order.
pub const COMPARE_TO: &str = "compareTo";
/// `start.#passes(end, step, is_inclusive)`: how many integers a range has, or the largest integer if it has more.
pub const PASSES: &str = "#passes";
/// `value.#stepped(step)`: the sum, which wraps.
pub const STEPPED: &str = "#stepped";
/// `generator.#ownsChild()`: whether nothing but its last slot holds the box that is there.
pub const OWNS_CHILD: &str = "#ownsChild";
/// `base.#power(exponent)`, for integers.
pub const POWER: &str = "#power";

/// The method that gives what a `for` walks if it never makes a second pass. A map or a set
/// gives a copy of its first entry, so that the loop takes no snapshot of the rest; any other value gives itself.
pub const FIRST_ONLY: &str = "#first";
