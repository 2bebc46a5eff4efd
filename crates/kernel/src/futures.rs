//! The FutureBox of `nowait`: a value or an error, and whether anyone has asked for it.

use nyash_model::hir::UnaryOp;

use crate::dispatch::slots_of;
use crate::layout::HAS_FINALISER;
use crate::protocol::refusal;
use crate::{ClassId, Outcome, Raised, Session, Tag, Value};

const CONTENT: u32 = 0;
/// Null for a value. For an error, whether it has been asked for.
const ASKED: u32 = 1;

impl Session {
    /// A future that holds a value, or an error that has been caught.
    pub fn future(&self, result: Result<Value, Value>) -> Value {
        let (flags, slots) = match result {
            Ok(value) => (0, [value, Value::NULL]),
            Err(error) => (HAS_FINALISER, [error, false.into()]),
        };
        self.record(Tag::Record, ClassId::FUTURE, flags, slots.into_iter())
    }

    /// `await future`
    pub fn await_future(&self, future: &Value) -> Outcome {
        if future.class() != ClassId::FUTURE {
            return Err(self.refuse(|found| refusal::operand(UnaryOp::Await, found), future));
        }
        let slots = slots_of(future);
        if slots.get(ASKED).is_null() {
            return Ok(slots.get(CONTENT));
        }
        slots.replace(ASKED, true.into());
        Err(self.throw(slots.get(CONTENT)))
    }

    pub(crate) fn finalise_future(&self, future: &Value) -> Result<(), Raised> {
        let slots = slots_of(future);
        if slots.get(ASKED).as_bool() == Some(false) { Err(self.throw(slots.get(CONTENT))) } else { Ok(()) }
    }
}
