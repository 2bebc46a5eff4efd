//! The typed IR: an instance's MIR with dynamic dispatch turned into tests, and small callees inlined.
//!
//! Values are still Nyash values and ownership is still explicit, so MIR's verifier applies. Each instruction records its
//! operands' types as they are known at that place, and the slots that it may read and write.

mod build;
mod dispatch;
mod each;
mod effects;
mod inline;
mod leaving;
mod method_tables;
mod results;
mod slots;
mod tables;

pub use build::{Callees, build};
pub use dispatch::takes_any_number;
use nyash_infer::{InstanceId, Locations, Type, TypeList};
use nyash_kernel::{ClassId, Intrinsic, Tag};
use nyash_mir::graph::{Graph, Inst};
use nyash_mir::verify::{Operation, Ownership};
use nyash_mir::{Op, Position};
use nyash_model::FunctionId;
use nyash_model::hir::Constant;

use crate::PlaceId;

pub type TypedGraph = Graph<Typed, TypedValue>;

#[derive(Clone, Copy, Debug)]
pub struct TypedValue {
    pub ty: Type,
    pub ownership: Ownership,
}

impl TypedValue {
    /// What a test gives.
    pub const ANSWER: Self = Self { ty: Type::BOOL, ownership: Ownership::Bool };

    /// A value that its holder must release, if it is a cell.
    pub fn owned(ty: Type) -> Self {
        Self { ty, ownership: if ty.is_counted() { Ownership::Owned } else { Ownership::Plain } }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Typed {
    pub kind: Kind,
    pub operands: TypeList,
    /// Where the slots of its [`Typed::effects`] may be. The writes include those of its callees and of finalisers.
    pub reads: Locations,
    pub writes: Locations,
    /// The list that it makes or reads may be a table instead, which stands for that part of its entries.
    pub view: Option<View>,
    pub place: PlaceId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    Keys,
    Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// As in MIR. The low IR has the cases inline that the operands' types make likely.
    Mir(Op),
    /// `slots!..`: a record, variant or closure.
    Make { tag: Tag, class: ClassId, flags: u16 },
    /// `elements!..`: a short array.
    MakeList,
    /// `key, value!, ..`: a small map whose keys are distinct string literals.
    MakeMap(ClassId),
    /// `holder`, or no operand for a global. If the result is borrowed, nothing is retained.
    /// It is `safe` if every member of the operand's type has the slot, so that it depends on no test but of that type.
    /// If the slot only ever holds null or one number, that is `only`.
    Get { only: Option<Constant>, slot: u32, safe: bool },
    /// `holder, value!`, or just the value for a global. The slot holds a `held`.
    Set { slot: u32, held: Type },
    /// `x`: whether it is one of a type's members, and alive if the type is `mortal`.
    Is { ty: Type, mortal: bool },
    /// `inputs..`
    Call(InstanceId),
    /// `receiver`: the address that the method table of this number has for its class, or 0.
    LookUp(u32),
    /// `address, inputs..`: a call of what was found there.
    CallAt(u32),
    /// A call of a provider's method or function. An array's elements are `held`s.
    Native {
        op: Op,
        class: Option<ClassId>,
        intrinsic: Option<Intrinsic>,
        ignores_receiver: bool,
        held: Type,
    },
    /// `list`: its length.
    Length,
    /// `list, position, length`: the element, or null outside. Without the length, the position is known to be inside.
    Element,
    /// `position, values..`: the value at that position, or the last if there is none before it. None has a count.
    Pick,
    /// `list, count`: makes room for that many more elements.
    Reserve,
    /// `list, value!`: adds an element, for which room has just been made.
    Append,
    /// `table, key`: the key's position, or -1.
    Find,
    /// `record, key`: whether a fixed record has that literal key at this position.
    HasKeyAt(usize),
    /// `table, position`: the value there.
    Entry,
    /// `table, position, value!`. The table's values are `held`s.
    SetEntry { held: Type },
    /// Adds the place of an inlined call to the trace.
    Locate,
    /// `value`: writes a home, on the way out of compiled code. It is in the VM's frame if that is a loop's.
    Spill { home: u32, is_in_frame: bool, takes: bool },
    /// Whether the world that the code was compiled for has ended.
    HasWorldEnded,
    /// Has the VM run the rest of a function, whose homes have just been spilled. An error or a detour is then under way.
    Resume(FunctionId, Position),
}

impl Operation for Typed {
    fn takes(&self, index: usize, count: usize) -> bool {
        match self.kind {
            Kind::Mir(op) => op.takes(index, count),
            Kind::Make { .. } | Kind::MakeList => true,
            Kind::Spill { takes, .. } => takes,
            Kind::HasWorldEnded | Kind::Resume(..) | Kind::LookUp(_) | Kind::CallAt(_) => false,
            Kind::MakeMap(_) => index % 2 == 1,
            Kind::Set { .. } | Kind::SetEntry { .. } | Kind::Append => index + 1 == count,
            Kind::Get { .. } | Kind::Is { .. } | Kind::Call(_) | Kind::Native { .. } | Kind::Locate => false,
            Kind::Length | Kind::Element | Kind::Reserve | Kind::Find | Kind::Entry => false,
            Kind::Pick | Kind::HasKeyAt(_) => false,
        }
    }
}

pub fn is(inst: &Inst<Typed>, op: Op) -> bool {
    inst.op.kind == Kind::Mir(op)
}
