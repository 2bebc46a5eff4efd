//! What each operation and each intrinsic may do besides giving its result: the one table that the verifier, inference and
//! every pass consult.
//!
//! Both matches are exhaustive, and a lint forbids a wildcard, so a new operation does not compile until it has a row.
//! A row may claim too much, which costs speed. It must never claim too little.
#![deny(clippy::wildcard_enum_match_arm)]

use nyash_kernel::{Intrinsic, Selector, Tag};
use nyash_model::hir::{BinaryOp, Constant, UnaryOp};

use crate::verify::{Operation, Ownership};
use crate::{Op, Place, Test};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    /// The slots that it reads and writes itself. Those of a cell that it makes do not count, since nothing else can see them.
    pub reads: Slots,
    pub writes: Slots,
    /// It may give up the last count on a box, or collect cycles, and so run finalisers.
    pub frees: bool,
    /// What it may run, whose own effects are then its effects too.
    pub calls: Calls,
    /// It may make the heap grow.
    pub allocates: bool,
    pub raises: Raises,
    /// It does something that the other columns have no word for, such as changing the error under way.
    pub changes_session: bool,
}

/// Slots of an operation's first operand, or a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    None,
    Variable(Place),
    Numbered(u32),
    /// The field of that name, in each class that stores one.
    Member(Selector),
    /// Every field of a declared box.
    Fields,
    /// The elements of a list and their number, the values of a table, or the content of a result or a future.
    Items,
    /// The keys of a table, and their positions.
    Keys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    Nothing,
    /// The `toString` of any box that its operands reach.
    Display,
    /// The `toString` of any box that the error under way reaches.
    DisplayOfError,
    /// The function or the provider's method that its operands choose.
    Callee,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raises {
    Never,
    Sometimes,
    Always,
}

impl Effects {
    pub const NONE: Self = Self {
        reads: Slots::None,
        writes: Slots::None,
        frees: false,
        calls: Calls::Nothing,
        allocates: false,
        raises: Raises::Never,
        changes_session: false,
    };
    /// A function or a method may do anything that its own code, or its signature, allows.
    pub const CALL: Self = Self::NONE.calling(Calls::Callee).allocating().raising();
    const DISPLAY: Self = Self::NONE.calling(Calls::Display).allocating().raising();
    const FAILS: Self = Self { raises: Raises::Always, ..Self::NONE };
    const ON_ERRORS: Self = Self { changes_session: true, ..Self::NONE };
    const OBSERVED: Self =
        Self { changes_session: true, ..Self::NONE }.calling(Calls::Callee).allocating().freeing();

    pub const fn reading(self, reads: Slots) -> Self {
        Self { reads, ..self }
    }

    pub const fn writing(self, writes: Slots) -> Self {
        Self { writes, ..self }
    }

    pub const fn freeing(self) -> Self {
        Self { frees: true, ..self }
    }

    pub const fn calling(self, calls: Calls) -> Self {
        Self { calls, ..self }
    }

    pub const fn allocating(self) -> Self {
        Self { allocates: true, ..self }
    }

    pub const fn raising(self) -> Self {
        Self { raises: Raises::Sometimes, ..self }
    }

    /// Of a method that has this intrinsic, in its common case and in every other.
    pub fn of_intrinsic(intrinsic: Intrinsic) -> Self {
        use Intrinsic::*;
        let (none, items) = (Self::NONE, Self::NONE.reading(Slots::Items));
        match intrinsic {
            ListLength | ListIsEmpty | ListFirst | ListLast | BytesLength => items,
            ResultIs(_) | ResultContent(_) => items,
            ListGet | BytesGet | BytesRead => items.raising(),
            BytesSet | BytesPush | BytesWrite => items.writing(Slots::Items).allocating().raising(),
            ListSet => items.writing(Slots::Items).freeing().allocating().raising(),
            ListPush => items.writing(Slots::Items).allocating().raising(),
            ListPop => items.writing(Slots::Items),
            // The typed IR takes these apart. What is left whole is a plain call.
            TableGet | TableHas | TableSet | ListEach(_) | Is | TypeName | TuplePart | TupleLength => {
                Self::CALL
            }
            ListAt | TableGetOrCall | Equal | Require | Call => Self::CALL,
            ResultValue | ErrorKind | ErrorMessage => Self::CALL,
            NewList | NewMap | NewResult(_) => none.allocating(),
            TableLength | TableIsEmpty => none.reading(Slots::Keys),
            TableKeys | TableValues => items.allocating().raising(),
            TextLength | TextIsEmpty | FloatConstant(_) => none,
            Unboxed(function) if function.is_pure() => none.raising(),
            Unboxed(function) if function.result() != Tag::Float => {
                Self { changes_session: true, ..none }.raising()
            }
            // Counts change with no effect that says so.
            Unboxed(_) | OwnsLastSlot => Self { changes_session: true, ..none },
            // The session keeps one string of each character, so these make a bounded number.
            TextCharAt | TextAt | TextCharCode | Character => none.raising(),
            TextSubstring => none.allocating().raising(),
            SquareRoot | ToFloat | Absolute | Minimum | Maximum | Clamp | Sign | IsNaN => none.raising(),
            Floor | Ceiling | Round | Truncate | WrappingAdd | WrappingMultiply => none.raising(),
            FloorDivide | Modulo => none.raising(),
        }
    }
}

impl Op {
    #[inline]
    pub fn effects(self) -> Effects {
        use Op::*;
        let (none, makes) = (Effects::NONE, Effects::NONE.allocating());
        match self {
            Const(_) | Retain | Move => none,
            Release | Assign => none.freeing(),
            Load(place) => none.reading(Slots::Variable(place)),
            Store(place) => none.writing(Slots::Variable(place)).freeing(),

            BinOp(BinaryOp::Add) | Show(_) | Format(_) => Effects::DISPLAY,
            BinOp(BinaryOp::Multiply) => Effects::CALL,
            // What has `compareTo` never comes to a `Compare`, nor does a tuple in a program that declares one.
            BinOp(_) | Compare(_) | Truth | Expect(_) | Is(Test::Ok) => none.raising(),
            Is(Test::Null | Test::Type(_) | Test::Variant(_) | Test::Selector(_)) => none,
            Unary(UnaryOp::Not | UnaryOp::Negate | UnaryOp::Invert) => none.raising(),
            Unary(UnaryOp::Await) => Effects::CALL.reading(Slots::Items),
            Unary(UnaryOp::Weak) | Join => makes.raising(),

            NewShared | NewBox(_) | NewVariant(_) | Make(_) | NewClosure(_) => makes,
            Abandon => none.writing(Slots::Fields).freeing(),
            Part(slot) => none.reading(Slots::Numbered(slot)),
            Fill(slot) | Vacate(slot) => none.writing(Slots::Numbered(slot)).freeing(),
            GetField(selector) => Effects::CALL.reading(Slots::Member(selector)),
            SetField(selector) => Effects::CALL.writing(Slots::Member(selector)).freeing(),

            // A provider may have taken over ArrayBox, and a literal that fails releases its elements.
            NewArray => Effects::CALL.freeing(),
            NewProvided(_) | NewMap | Call(_) | BoxCall(_) | CallValue | ExternCall(_) => Effects::CALL,
            ParentCall { .. } | LoopKeys | LoopItems { .. } => Effects::CALL,
            Spread(_) => Effects::CALL.freeing(),
            SequenceLength | SequenceItem => Effects::CALL.reading(Slots::Items),
            Safepoint => none.freeing().raising(),

            Throw | Fail(..) | NoMatch | Refuse(..) | Construct(_) => Effects::FAILS.freeing(),
            ErrorFits(_) => Effects::ON_ERRORS,
            Catch => Effects::ON_ERRORS.freeing().allocating(),
            SuspendError => Effects::ON_ERRORS.raising(),
            ResumeError => Effects::ON_ERRORS.freeing(),
            SupersedeError => Effects::ON_ERRORS.freeing().calling(Calls::DisplayOfError),

            // A debugger may stop at either, and run any code there. Only a mark lets it raise.
            Mark(_) => Effects::OBSERVED.raising(),
            Observe(_) => Effects::OBSERVED,
        }
    }

    pub fn can_raise(self) -> bool {
        self.effects().raises != Raises::Never
    }

    pub fn always_raises(self) -> bool {
        self.effects().raises == Raises::Always
    }

    /// What it yields, if anything.
    pub fn result(self) -> Option<Ownership> {
        use Op::*;
        Some(match self {
            Release | Store(_) | Expect(_) | Abandon | SetField(_) | Safepoint => return None,
            Fill(_) | Vacate(_) | Refuse(..) | Mark(_) | Observe(_) => return None,
            Make(_) | Spread(_) => Ownership::Owned,
            Throw | Fail(..) | NoMatch | SuspendError | ResumeError | SupersedeError => return None,
            Compare(_) | Truth | Is(_) | ErrorFits(_) | Unary(UnaryOp::Not) | Const(Constant::Bool(_)) => {
                Ownership::Bool
            }
            Const(Constant::Null | Constant::Integer(_) | Constant::Float(_)) => Ownership::Plain,
            Const(_) => Ownership::Borrowed,
            BinOp(BinaryOp::Add | BinaryOp::Multiply) | Unary(UnaryOp::Weak | UnaryOp::Await) => {
                Ownership::Owned
            }
            BinOp(_) | Unary(UnaryOp::Negate | UnaryOp::Invert) | SequenceLength => Ownership::Plain,
            Retain | Move | Assign | Load(_) | Show(_) | Format(_) | Join | Part(_) | GetField(_) => {
                Ownership::Owned
            }
            NewShared | NewBox(_) | Construct(_) | NewProvided(_) | NewVariant(_) | NewArray | NewMap => {
                Ownership::Owned
            }
            NewClosure(_) | Call(_) | BoxCall(_) | CallValue | ExternCall(_) => Ownership::Owned,
            ParentCall { .. } | LoopKeys | LoopItems { .. } | SequenceItem | Catch => Ownership::Owned,
        })
    }
}

impl Operation for Op {
    fn takes(&self, index: usize, count: usize) -> bool {
        use Op::*;
        match self {
            Release | Assign | NewShared | NewVariant(_) | NewArray | NewClosure(_) => true,
            Make(_) => true,
            Mark(_) | Observe(_) => false,
            Move | Store(_) | SetField(_) | Fill(_) | Vacate(_) | Throw => index + 1 == count,
            Const(_) | Retain | Load(_) | BinOp(_) | Compare(_) | Unary(_) | Truth | Is(_) | Expect(_) => {
                false
            }
            Show(_) | Format(_) | Join | NewBox(_) | Abandon | Construct(_) | NewProvided(_) | NewMap => {
                false
            }
            Part(_) | GetField(_) | Call(_) | BoxCall(_) | CallValue | ExternCall(_) | ParentCall { .. } => {
                false
            }
            LoopKeys | LoopItems { .. } | SequenceLength | SequenceItem | Safepoint | Fail(..) | NoMatch => {
                false
            }
            ErrorFits(_) | Catch | SuspendError | ResumeError | SupersedeError | Spread(_) | Refuse(..) => {
                false
            }
        }
    }
}
