//! Reads and writes of fields, variables and elements.

use nyash_infer::{Shape, Type};
use nyash_kernel::layout;
use nyash_mir::graph::{Terminator, ValueId};
use nyash_mir::{Op, Place};
use nyash_model::hir::Constant;

use super::build::{Builder, MirSite, NO_VALUE, Use, types_of};
use super::{Kind, TypedValue};

impl Builder<'_> {
    /// Nothing follows the read of a slot that never holds anything.
    pub fn load(&mut self, kind: Kind, args: &[Use], ty: Type) -> ValueId {
        let value = self.simple(kind, args, Some(TypedValue::owned(ty)));
        if ty.is_never() {
            self.terminate(Terminator::Unreachable);
        }
        value
    }

    pub fn length(&mut self, list: Use) -> Use {
        (self.load(Kind::Length, &[list], Type::INTEGER), Type::INTEGER)
    }

    pub fn element(&mut self, args: &[Use], ty: Type) -> ValueId {
        self.load(Kind::Element, args, ty)
    }

    /// Whether a field may still have its first null here, which its type need not show.
    fn is_initialising(&self) -> bool {
        self.stack.last().is_some_and(|&function| self.solver.is_initialising(function))
    }

    /// A global has no holder.
    fn holders(&mut self, holder: Option<Use>) -> Type {
        holder.map_or_else(|| self.solver.of_shape(Shape::Globals), |(_, ty)| ty)
    }

    pub fn get(&mut self, holder: Option<Use>, slot: u32, ty: Type) -> ValueId {
        self.get_number(holder, slot, ty, None)
    }

    /// The same, with the type that the slot has in such a holder.
    pub fn read_slot(&mut self, holder: Use, slot: u32) -> ValueId {
        let held = self.solver.read(holder.1, slot);
        self.get(Some(holder), slot, held)
    }

    /// `only` is the one number that the slot ever holds, if there is one.
    pub fn get_number(
        &mut self,
        holder: Option<Use>,
        slot: u32,
        ty: Type,
        only: Option<Constant>,
    ) -> ValueId {
        let holders = self.holders(holder);
        let safe = !self.is_initialising() && self.solver.always_has_slot(holders, slot);
        self.load(Kind::Get { slot, safe, only }, holder.as_slice(), ty)
    }

    pub fn set(&mut self, holder: Option<Use>, slot: u32, value: Use) {
        let holders = self.holders(holder);
        let mut held = self.solver.read(holders, slot);
        if holder.is_none() || self.is_initialising() || self.solver.may_be_vacant(holders, slot) {
            held = self.solver.types.union(held, Type::NULL);
        }
        self.simple(Kind::Set { slot, held }, &[holder.as_slice(), &[value]].concat(), None);
    }

    /// An [`Op::Load`] or an [`Op::Store`].
    pub fn variable(&mut self, site: MirSite, place: Place, args: &[Use]) -> ValueId {
        let (holders, slot) = self.solver.place(place, &types_of(args));
        let holder = match place {
            Place::Global(_) => None,
            Place::Shared | Place::Capture(_) => Some(args[0]),
            Place::SharedCapture(index) => {
                Some((self.get(Some(args[0]), layout::FIRST_CAPTURE + index, holders), holders))
            }
        };
        let value = match site.op {
            Op::Load(Place::Global(id)) => {
                self.get_number(holder, slot, site.ty, self.solver.only_number_in_global(id))
            }
            Op::Load(_) => self.get(holder, slot, site.ty),
            _ => {
                self.set(holder, slot, args[args.len() - 1]);
                NO_VALUE
            }
        };
        if let (Place::SharedCapture(_), Some(cell)) = (place, holder) {
            self.release(cell);
        }
        value
    }
}
