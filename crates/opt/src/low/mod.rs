//! The low IR: machine values, loads, stores and calls. All knowledge of layouts and of the language is spent in lowering
//! to it, so a back end translates one operation at a time.
//!
//! It has no error edges: a function returns a tag and a payload, and the tag [`nyash_native::JitValue::RAISED`] for an
//! error. Its terminators are jumps, branches, returns and `Unreachable`. Blocks are in reverse postorder, and the likelier
//! side of a branch is the earlier. A constant is a value that no instruction defines. Addresses are 64-bit integers.

mod bytes;
mod cells;
mod claims;
mod conditions;
mod emit;
mod intrinsics;
mod lists;
mod lower;
mod operators;
mod tables;

pub(crate) use lower::{Numbering, adapter, lower, signature};
use nyash_kernel::ClassId;
use nyash_mir::graph::Graph;
use nyash_native::{Helper, Symbol};

use crate::{InstanceId, Place};

pub type LowGraph = Graph<Low, LowValue>;

/// No list can get the memory for this many elements.
pub(crate) const MAX_LIST_LENGTH: i64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine {
    I64,
    F64,
    /// Only the outcome of a test, on its way to a branch or a select.
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Also a bool, as 0 or 1.
    Integer(i64),
    /// The bits of an `f64`.
    Float(u64),
    Address(Symbol),
}

#[derive(Clone, Copy, Debug)]
pub struct LowValue {
    pub machine: Machine,
    pub constant: Option<Constant>,
}

impl LowValue {
    pub fn integer(&self) -> Option<i64> {
        if let Some(Constant::Integer(value)) = self.constant { Some(value) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Low {
    /// It wraps. A divisor is neither 0 nor -1. A shift by less than 0 or more than 63 gives a value that reaches no effect.
    Int(IntOp),
    /// A signed add, subtract or multiply, whose `Second` says whether it overflowed. If so, the result reaches no effect.
    /// Between the passes, one without a `Second` has been proved not to overflow.
    Checked(IntOp),
    /// The second result of the `Checked` or the call that made its operand, which is the instruction just before.
    Second,
    Float(FloatOp),
    Compare(Comparison),
    /// `Equal`, `Less` or `LessOrEqual`, which are all false beside NaN.
    CompareFloats(Comparison),
    /// `condition, then, otherwise`
    Select,
    IntToFloat,
    /// Toward zero. The operand is in range.
    FloatToInt,
    /// The same 64 bits as the result's machine type.
    Reinterpret,
    /// `address`. Fewer than 8 bytes are extended with zeros. A store changes what it gives only if the two are in one
    /// region, and are `among` slots that meet.
    Load {
        offset: i32,
        bytes: u8,
        region: Region,
        among: u64,
    },
    /// `address, value`, of which the lowest 1, 4 or 8 bytes. One that fills a fresh cell is among no slots.
    Store {
        offset: i32,
        bytes: u8,
        region: Region,
        among: u64,
    },
    /// `value`: does nothing, but the value is to have been computed by here.
    Keep,
    /// The address of the function's [`Function::scratch`] bytes of stack.
    Scratch,
    /// `address`: whether the stack pointer is below the word there, which is read atomically.
    StackBelow,
    /// A condition that holds, though the passes do not know that: the end of the tests before a streamlined loop.
    Gate,
    Call(InstanceId),
    /// `address, operands..`: an instance from a [`MethodTable`], whose payload is an `I64`.
    CallAt,
    CallHelper(Helper),
    /// `address, operands..`: a provider's function in the C convention, which touches no cell's slots or count.
    CallUnboxed {
        is_pure: bool,
    },
}

impl Low {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call(_) | Self::CallAt | Self::CallHelper(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    DivideUnsigned,
    RemainderUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    /// It keeps the sign.
    ShiftRight,
}

impl IntOp {
    pub fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder | Self::DivideUnsigned | Self::RemainderUnsigned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// These take one operand.
    Negate,
    Absolute,
    SquareRoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    /// Less, unsigned.
    Below,
}

impl Comparison {
    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Below => (a as u64) < b as u64,
        }
    }
}

/// A load or store in one region never touches what one in another does, unless a call, or an access in `Allocator`,
/// comes between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Free lists and their links. Memory changes its region only by passing through these, so they may overlap anything.
    Allocator,
    Count,
    /// The class, slot count and flags.
    Class,
    /// Fields, captures, globals and the values of tables.
    Slot,
    /// This and the next are a buffer's too.
    ListLength,
    /// A list's capacity and the address of its elements.
    ListStorage,
    /// The payloads of lists' elements.
    Element,
    /// Their marks.
    Mark,
    /// What a buffer holds.
    Byte,
    /// A table's keys, their number and their address; and where a key was last found.
    Table,
    /// A text's length, address and bytes, which never change while it lives.
    Text,
    /// Tables of methods, and the words by which shared code finds its session's constants and globals.
    Link,
    /// The scratch bytes and the VM's frame.
    Stack,
}

impl Region {
    /// Whether the table of effects tells each store to it that is not to a fresh cell. Only a fresh cell is given a class.
    pub fn has_slots(self) -> bool {
        use Region::*;
        matches!(self, Class | Slot | ListLength | ListStorage | Element | Mark | Byte)
    }

    /// What every word that is loaded from it lies in, if that is known.
    pub fn range(self) -> Option<std::ops::Range<i64>> {
        match self {
            // Each count takes memory, which has far fewer bytes than this.
            Self::Count => Some(1..1 << 56),
            Self::ListLength => Some(0..MAX_LIST_LENGTH),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineSignature {
    pub params: Vec<Machine>,
    /// The payload's type. The tag before it is an `I64`.
    pub payload: Machine,
}

/// The instance that a call leads to for each class of receiver. In memory it has a word for each class from the first to the
/// last: the instance's address, or 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MethodTable(pub Vec<(ClassId, InstanceId)>);

impl MethodTable {
    pub fn classes(&self) -> std::ops::Range<u32> {
        self.0[0].0.0..self.0[self.0.len() - 1].0.0 + 1
    }
}

pub struct Function {
    /// With its types, for people.
    pub name: String,
    pub signature: MachineSignature,
    pub graph: LowGraph,
    pub scratch: u32,
    /// Those that it calls through, each with the number in its symbol.
    pub tables: Vec<(u32, MethodTable)>,
    /// How many of its phis carry a Nyash bool.
    pub bool_phis: u32,
    /// It is empty unless the settings ask for them.
    pub places: Vec<Place>,
}

impl Function {
    pub fn callees(&self) -> impl Iterator<Item = InstanceId> {
        let direct =
            self.graph.insts().filter_map(|inst| if let Low::Call(id) = inst.op { Some(id) } else { None });
        direct.chain(self.tables.iter().flat_map(|(_, table)| &table.0).map(|method| method.1))
    }
}
