//! Tells an observer of calls, variables and `catch`es. See [`nyash_kernel::Observer`] for the invariant.
//!
//! An extent is held like a value that comes just after its own, so the ScopeTracker leaves it on every way out, before that value goes.

use nyash_kernel::Extent;
use nyash_model::hir::{Constant, FunctionKind, LocalId, is_hidden};
use nyash_model::{FunctionId, Observation, Span};

use super::builder::Builder;
use super::{Node, Operand, Var};
use crate::verify::Ownership;
use crate::{Event, Home, Op};

impl Builder<'_> {
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.runtime.program().observes(Observation::Frames)
    }

    /// It lasts to the end of the scope.
    #[cold]
    pub fn enter(&mut self, extent: Extent, value: Option<Operand>) {
        let value = value.map_or_else(|| self.constant(Constant::Null), Operand::again);
        self.emit(Op::Observe(Event::Enter(extent)), &[value], Span::default());
        let held = self.add_var(Ownership::Owned, Home::Constant(Constant::Null));
        self.push(Node::Extent(held));
    }

    #[cold]
    pub fn enter_call(&mut self, id: FunctionId) {
        if self.function.span != Span::default() {
            let closure = Operand { var: Var(0), last: false };
            self.enter(Extent::Call(id), (self.function.kind == FunctionKind::Lambda).then_some(closure));
        }
    }

    #[cold]
    pub fn enter_variable(&mut self, local: LocalId, value: Operand) {
        if self.is_shown(local) {
            self.enter(Extent::Variable(local), Some(value));
        }
    }

    #[cold]
    pub fn announce_assignment(&mut self, local: LocalId, value: Operand) {
        if self.is_shown(local) {
            self.emit(Op::Observe(Event::Assign(local)), &[value.again()], Span::default());
        }
    }

    fn is_shown(&self, local: LocalId) -> bool {
        let name = &self.runtime.program()[self.function.locals[local.0 as usize].name];
        self.function.span != Span::default() && !is_hidden(name)
    }
}
