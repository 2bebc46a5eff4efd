//! The operations in whose terms the model writes patterns, generators and iterators.

use nyash_kernel::{Outcome, Session, Value, unchecked};
use nyash_model::hir::Primitive;

use crate::frame::slots;

#[inline(never)]
pub fn perform(session: &Session, primitive: Primitive, args: &mut Vec<Value>) -> Outcome {
    Ok(match primitive {
        Primitive::Is(test) => session.runtime().passes(args[0].class(), test).into(),
        Primitive::IsVariant(id) => (args[0].class() == session.runtime().variant_class(id)).into(),
        Primitive::ExpectBound => session.range_bound(&args[0]).map(|_| Value::NULL)?,
        Primitive::Refuse(fault, wanted) => {
            return Err(session.misfit(fault.into(), &session.program()[wanted], &args[0]));
        }
        // SAFETY: here and below, this is what the model's own code says.
        Primitive::Make(id) => unsafe { unchecked::builtin_box(session, id, args.drain(..)) },
        Primitive::Part(slot) => slots(&args[0]).get(slot),
        Primitive::Fill(slot) | Primitive::Vacate(slot) => {
            let value = args.remove(1);
            // SAFETY: as above.
            drop(unsafe { unchecked::replace_slot(slots(&args[0]), slot, value) });
            Value::NULL
        }
        // SAFETY: as above.
        Primitive::NewCell => unsafe { unchecked::shared_variable(session, args.remove(0)) },
        Primitive::LoopKeys => session.loop_keys(&args[0])?,
        Primitive::LoopItems { with_keys } => session.loop_items(&args[0], with_keys)?,
        Primitive::SequenceLength => session.sequence_length(&args[0])?.into(),
        Primitive::SequenceItem => session.sequence_item(&args[0], session.range_bound(&args[1])?)?,
        Primitive::Mark(id) => session.reach(id).map(|()| Value::NULL)?,
        Primitive::Yield | Primitive::YieldAll => unreachable!("the model has rewritten each generator"),
    })
}
