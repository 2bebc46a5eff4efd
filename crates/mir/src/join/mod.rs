//! JoinIR: a function as nested scopes and loops over variables, before SSA.
//!
//! All control is a jump to a label. The label of a scope is its end, and that of a loop its start. A jump, like an
//! error, leaves every scope between there and the label.

mod boundary;
mod builder;
mod calls;
mod chains;
mod control;
mod expressions;
mod loops;
mod observed;
mod survey;

pub(crate) use builder::build;
use nyash_model::{FunctionId, Span};
use smallvec::SmallVec;

use crate::{Op, ValueInfo};

/// A variable or a temporary. They are numbered in the order in which they come into being.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Var(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub var: Var,
    /// It is a temporary, whose life ends with this use.
    pub last: bool,
}

impl Operand {
    /// The same value, for a use that is not its last.
    pub fn again(self) -> Self {
        Self { last: false, ..self }
    }
}

#[derive(Debug)]
pub struct JoinFunction {
    pub id: FunctionId,
    /// The inputs come first.
    pub vars: Vec<ValueInfo>,
    pub inputs: u32,
    pub homes: u32,
    pub labels: u32,
    /// Its result is the function's.
    pub body: Scope,
}

#[derive(Debug)]
pub enum Node {
    /// The result is held until its last use, or else to the end of the scope.
    Inst {
        result: Option<Var>,
        op: Op,
        args: SmallVec<[Operand; 2]>,
        span: Span,
    },
    /// Lets the latest result be assigned.
    Mutable(Var),
    Assign(Var, Operand),
    Scope(Box<Scope>),
    Loop(Box<Loop>),
    /// With the result, if the label's scope has one.
    Jump(Label, Option<Operand>),
    JumpIf {
        condition: Var,
        is: bool,
        label: Label,
    },
    /// Code that runs however the scope is left.
    Handler(Box<Handler>),
    /// An observer's extent, which ends with the scope. Its variable is owned, but has no value and a constant for a home.
    Extent(Var),
    /// Goes on with the error that is under way.
    Raise,
}

#[derive(Debug)]
pub struct Scope {
    pub label: Label,
    /// An error inside goes to its end too, and is still under way there.
    pub catches: bool,
    pub result: Option<Var>,
    /// The variables from outside that it assigns.
    pub params: Vec<Var>,
    pub body: Vec<Node>,
}

#[derive(Debug)]
pub struct Loop {
    pub label: Label,
    pub boundary: JoinInlineBoundary,
    /// Its end goes back to the start.
    pub body: Vec<Node>,
    pub span: Span,
}

/// How a loop meets the code around it.
#[derive(Debug, Default)]
pub struct JoinInlineBoundary {
    /// Variables from outside that it only reads.
    pub invariants: Vec<Var>,
    /// Variables from outside that it assigns, and so carries from pass to pass.
    pub carriers: Vec<Var>,
    /// Each label outside that it jumps to, with the carriers that are still in scope there.
    pub exit_bindings: Vec<(Label, Vec<Var>)>,
}

/// It is lowered once. The selector says where to go afterwards, and is 0 when an error is suspended.
#[derive(Debug)]
pub struct Handler {
    pub selector: Var,
    /// The value that the interrupted jump carries.
    pub carried: Var,
    /// The outcome of a test of the selector.
    pub chosen: Var,
    pub body: Vec<Node>,
}
