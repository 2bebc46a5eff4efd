//! Which source each instruction is for, and which calls were inlined on the way there. Only a profiler asks for that.
//!
//! **Invariant.** No pass reads an instruction's place, so the code is the same with places as without. An instruction that a pass
//! makes has none, and counts with the one before it.

use nyash_mir::graph::Inst;
use nyash_model::{FunctionId, Span};

use crate::low::Low;

/// A position in the [`crate::low::Function::places`] of the function that is being compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PlaceId(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub function: FunctionId,
    pub span: Span,
    /// The call of that function, if it was inlined.
    pub caller: Option<PlaceId>,
}

impl PlaceId {
    /// The function as a whole, which is also what an instruction without a place has.
    pub const WHOLE: Self = Self(0);

    /// A low instruction never raises, so its span is free to carry this.
    pub fn of(inst: &Inst<Low>) -> Self {
        Self(inst.span.start)
    }

    pub(crate) fn as_span(self) -> Span {
        Span { start: self.0, ..Span::default() }
    }
}
