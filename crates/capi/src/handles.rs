//! The numbers by which C knows a session's boxes and their types.

use nyash::crossing;
use nyash::kernel::{ClassId, Handle, Outcome, Session, Value};

use crate::status::Attempt;
use crate::{NyHandle, NyStatus};

pub(crate) fn type_id(class: ClassId) -> u32 {
    class.0 + 1
}

pub(crate) fn class(session: &Session, type_id: u32) -> Attempt<ClassId> {
    let known = (1..=session.runtime().classes().len()).contains(&(type_id as usize));
    known
        .then(|| ClassId(type_id - 1))
        .ok_or_else(|| NyStatus::BadType.because(format_args!("no type has the id {type_id}")))
}

pub(crate) fn hold(session: &Session, value: Value) -> Attempt<NyHandle> {
    let handle = crossing::hold(session, value);
    handle.0.try_into().map_err(|_| {
        crossing::release(session, handle);
        NyStatus::BadHandle.because("this session has used all of its handles")
    })
}

pub(crate) fn stale(handle: NyHandle) -> crate::status::Refusal {
    NyStatus::BadHandle.because(format_args!("handle {handle} is not alive"))
}

pub(crate) fn held(session: &Session, handle: NyHandle) -> Attempt<Value> {
    session.handles().get(Handle(handle.into())).ok_or_else(|| stale(handle))
}

/// The value, unless the call raised or the session was halted meanwhile.
pub(crate) fn settled(session: &Session, outcome: Outcome) -> Attempt<Value> {
    Ok(outcome.and_then(|value| session.poll().map(|()| value)).map_err(|_| nyash::Error::take(session))?)
}
