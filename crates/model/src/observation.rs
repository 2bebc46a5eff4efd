//! What a program that is compiled for a debugger, or for coverage, says about itself. Any other program has none of this.
//!
//! **Invariant.** Each statement of the source has one mark, which runs just before it does. A mark reads and holds no value, so
//! the program does the same with it as without. Code that the compiler makes up has none, nor has the prelude.
//!
//! These count as statements too: the last expression of a block, the condition of an `else if`, an arm or a property that is one
//! expression, and the initial value of a global or a field. A loop's mark runs again whenever a pass ends or continues.

use serde::{Deserialize, Serialize};

use crate::{FunctionId, Program, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Observation {
    /// Each statement that is about to run.
    Statements,
    /// Also each call, variable and `catch`, for as long as it lasts.
    Frames,
}

/// A position in [`Program::marks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MarkId(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// The whole statement, with those inside it.
    pub span: Span,
    pub function: FunctionId,
}

impl Program {
    /// A browser observes nothing, and this keeps the code for it out of the module.
    #[inline]
    pub fn observes(&self, what: Observation) -> bool {
        !cfg!(target_family = "wasm") && self.observation >= Some(what)
    }
}

impl std::ops::Index<MarkId> for Program {
    type Output = Mark;

    fn index(&self, id: MarkId) -> &Mark {
        &self.marks[id.0 as usize]
    }
}
