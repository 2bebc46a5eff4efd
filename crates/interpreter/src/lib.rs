//! The engine that walks the tree. It is the plain reading of the language, and the others are tested against it.
//!
//! Dropping a [`Value`] releases it, so the order of drops here is the order of finalisers in the program. Rust
//! drops its own variables latest first, which is also Nyash's rule; a list of operands has a type that does the same.
//!
//! A Nyash call is several Rust calls deep. So that 100,000 of them fit on the session's stack, every kind of
//! expression has a function of its own that is not inlined, and the frame of the one that chooses stays small.
//! Only calls and loops check the stack: the slack below its limit holds an expression of any permitted depth.

mod control;
mod expression;
mod frame;
mod primitive;

use nyash_kernel::{Engine, Outcome, Session, Value};
use nyash_model::FunctionId;

#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

impl Engine for Interpreter {
    unsafe fn call(&self, session: &Session, function: FunctionId, inputs: &[Value]) -> Outcome {
        frame::call(session, function, inputs)
    }
}
