//! Finds the globals and fields that stand for a constant: all that the program ever stores in them is one literal number.
//! They may still be null, but their number need not be loaded, and dividing by it needs no division.

use foldhash::HashMap;
use nyash_mir::{Home, Op, Place};
use nyash_model::hir::Constant;
use nyash_model::{GlobalId, Symbol};

use crate::Solver;
use crate::solver::Phase;
use crate::types::Type;

/// Fields are told apart by their names alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Global(GlobalId),
    Field(Symbol),
}

/// `None` for a variable that is given anything else.
#[derive(Default)]
pub(crate) struct Numbers(HashMap<Variable, Option<Constant>>);

impl Solver {
    /// `stored` is the home of the operation's last operand.
    pub(crate) fn note_store(&mut self, op: Op, stored: Home) {
        let variable = match op {
            Op::Store(Place::Global(id)) => Variable::Global(id),
            Op::SetField(selector) => Variable::Field(selector.name),
            _ => return,
        };
        let number = match stored {
            Home::Constant(number @ (Constant::Integer(_) | Constant::Float(_))) => Some(number),
            _ => None,
        };
        if self.phase == Phase::Solving {
            self.numbers.0.entry(variable).or_insert(number).take_if(|known| Some(*known) != number);
        }
    }

    /// Boxes of this type exist already, so their fields may hold any numbers.
    pub(crate) fn note_held(&mut self, holders: Type) {
        let runtime = self.runtime().clone();
        for case in self.types.cases(holders) {
            let declared = runtime.declared_box(case.class).map(|id| &runtime.program()[id]);
            for field in declared.iter().flat_map(|declared| declared.fields.iter()) {
                self.numbers.0.insert(Variable::Field(field.name), None);
            }
        }
    }

    pub fn only_number_in_global(&self, id: GlobalId) -> Option<Constant> {
        *self.numbers.0.get(&Variable::Global(id))?
    }

    pub fn only_number_in_field(&self, holders: Type, name: Symbol) -> Option<Constant> {
        let is_ours = |&atom: &crate::types::Atom| {
            let declared = self.runtime().declared_box(self.types.shape(atom).class());
            // A built-in box is made with its fields, which is no store.
            !self.has_escaped(atom) && declared.is_some_and(|id| !self.runtime().program()[id].is_builtin)
        };
        let number = (*self.numbers.0.get(&Variable::Field(name))?)?;
        (!holders.is_foreign() && self.types.atoms(holders).iter().all(is_ours)).then_some(number)
    }
}
