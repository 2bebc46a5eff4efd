//! MIR's operations. Each line gives the operands; those marked `!` are taken, and the rest are borrowed.
//! [`crate::perform`] says what each does, and [`crate::effects`] what that may touch.

use nyash_kernel::protocol::Sequence;
use nyash_kernel::{Callee, ClassId, Extent, NativeMethod, NyashRuntime, Selector};
use nyash_model::hir::{BinaryOp, CompareOp, Constant, Fault, FormatSpec, LocalId, UnaryOp};
use nyash_model::{BoxId, FunctionId, GlobalId, MarkId, Symbol, TypeTest, VariantId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Const(Constant),
    /// `x`: another count on it.
    Retain,
    /// `x!`
    Release,
    /// `x!`: the same value in another home. In JoinIR, the temporaries that it has outlived may come before it.
    Move,
    /// `new!, old!`: the new value in the old one's home. Releases the old.
    Assign,
    /// The place's operand, if it has one.
    Load(Place),
    /// The place's operand, if it has one, and `value!`. Stores, then releases the old value.
    Store(Place),
    /// `value!`: a cell for a variable.
    NewShared,

    BinOp(BinaryOp),
    Compare(CompareOp),
    Unary(UnaryOp),
    /// `x`: as a condition.
    Truth,
    Is(Test),
    /// `x`: raises unless it is as expected.
    Expect(Expectation),
    /// `x`: itself if it is text or an immediate, else its display form. As an operand of `+`, null raises.
    Show(Option<Side>),
    /// `x`: as text.
    Format(FormatSpec),
    /// `parts..`: their display forms as one string. Each is text or an immediate.
    Join,

    /// A declared box with null fields. Calls of its initialisers and its `birth` follow.
    NewBox(BoxId),
    /// `box`: marks it dead after its construction has raised.
    Abandon,
    /// `args..`: the general route to a declared box, for a number of arguments that no `birth` takes.
    Construct(BoxId),
    /// `args..`
    NewProvided(Symbol),
    /// `parts!..`
    NewVariant(VariantId),
    /// `slots!..`: an iterator or a range. Its other slots are vacant: they hold null, and are not read.
    Make(BoxId),
    /// `elements!..`
    NewArray,
    /// `key, value, ..`
    NewMap,
    /// `captures!..`
    NewClosure(FunctionId),
    /// `x`: a part of a variant, a slot of a generator, or the content of a result.
    Part(u32),
    /// `generator, value!`
    Fill(u32),
    /// `generator, null!`: releases what the slot holds.
    Vacate(u32),
    /// `receiver`
    GetField(Selector),
    /// `receiver, value!`
    SetField(Selector),

    /// `inputs..`: one for each parameter.
    Call(FunctionId),
    /// `receiver, args..`
    BoxCall(Selector),
    /// `function, args..`
    CallValue,
    /// `args..`
    ExternCall(Symbol),
    /// `me, args..`
    ParentCall {
        parent: Symbol,
        method: Option<Symbol>,
    },
    /// `operands.., array`: that call, with the array's elements as its last arguments.
    Spread(Callable),

    /// `subject`: the sequences that a `for` walks. See the kernel's `iterate.rs`.
    LoopKeys,
    LoopItems {
        with_keys: bool,
    },
    /// `sequence`
    SequenceLength,
    /// `sequence, position`
    SequenceItem,
    /// Starts each pass of a loop.
    Safepoint,

    /// `value!`
    Throw,
    /// `operands..`
    Fail(Fault, Symbol),
    /// `subject`
    NoMatch,
    /// `x`: as `Fail`, with a message that goes on to say what it is.
    Refuse(Fault, Symbol),
    /// Whether a `catch` with this filter handles the error under way.
    ErrorFits(Option<TypeTest>),
    /// Takes the error under way.
    Catch,
    /// Around a handler that runs because of an error. The first fails, and the handler is skipped, if the run is halted.
    SuspendError,
    ResumeError,
    SupersedeError,

    /// The next two are only in a program that is observed, which the VM alone runs. A statement is about to run.
    Mark(MarkId),
    Observe(Event),
}

/// What [`nyash_kernel::Observer`]'s method of the same name is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    /// `value`
    Enter(Extent),
    Leave,
    /// `value`
    Assign(LocalId),
}

/// What can be given arguments that are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Callable {
    Function(FunctionId),
    Box(BoxId),
    Method(Selector),
    Value,
    Extern(Symbol),
    Provided(Symbol),
    Parent { parent: Symbol, method: Option<Symbol> },
}

impl Callable {
    /// The call, as it is with arguments that are written out. A function's and a box's may need others first.
    pub fn op(self) -> Op {
        match self {
            Self::Function(id) => Op::Call(id),
            Self::Box(id) => Op::Construct(id),
            Self::Method(selector) => Op::BoxCall(selector),
            Self::Value => Op::CallValue,
            Self::Extern(name) => Op::ExternCall(name),
            Self::Provided(name) => Op::NewProvided(name),
            Self::Parent { parent, method } => Op::ParentCall { parent, method },
        }
    }
}

/// A variable that is not an SSA value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Global(GlobalId),
    /// `cell`
    Shared,
    /// `closure`: what it captured, which is a cell if the variable is shared.
    Capture(u32),
    /// `closure`: the variable in the cell that it captured.
    SharedCapture(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Test {
    Null,
    Type(TypeTest),
    Variant(VariantId),
    /// Raises for what is no ResultBox.
    Ok,
    /// Whether a handler's selector is this number.
    Selector(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expectation {
    RangeBound,
    /// What `compareTo` gives.
    Order,
    Alive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Left,
    Right,
}

impl Op {
    /// For the two operations that begin a `for`: the sequence that it takes from a box of that class, unless it refuses that.
    pub fn sequence(self, runtime: &NyashRuntime, class: ClassId) -> Option<Sequence> {
        let iteration = runtime.iteration(class);
        if let Self::LoopItems { with_keys } = self {
            iteration.items(with_keys)
        } else {
            Some(iteration.keys())
        }
    }

    /// The provider's method that makes that sequence, if one does.
    pub fn snapshot_method(self, runtime: &NyashRuntime, class: ClassId) -> Option<&NativeMethod> {
        let Sequence::Snapshot(name) = self.sequence(runtime, class)? else { return None };
        let Callee::Native(method) = runtime.resolve_method(class, name, 0, None) else { return None };
        Some(method)
    }
}
