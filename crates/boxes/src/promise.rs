//! Where the library vouches for what the optimiser and the collector take on trust.
//!
//! These are safe to call only so that each provider can read as a table. None leaves the crate, and every call in it
//! keeps the kernel's contract for the function that it stands for. `tests/boxes/signatures.rs` holds each method to its
//! signature, and the conformance suite holds each intrinsic to its method.

use nyash_kernel::{
    Arity, Contents, Drain, Intrinsic, NativeMethod, Outcome, Parcel, Raised, Session, Signature, Trace,
    Value,
};
use nyash_model::FunctionId;

pub(crate) fn method(
    name: &'static str,
    arity: Arity,
    signature: Option<Signature>,
    function: impl Fn(&Session, &Value, &[Value]) -> Outcome + Send + Sync + 'static,
) -> NativeMethod {
    // SAFETY: the library keeps values only in their own session, and see above.
    unsafe {
        let method = NativeMethod::trusted(name, arity, function);
        match signature {
            Some(signature) => method.with_signature(signature),
            None => method,
        }
    }
}

pub(crate) trait Inlined {
    fn inlined_as(self, intrinsic: Intrinsic) -> Self;
}

impl Inlined for NativeMethod {
    fn inlined_as(self, intrinsic: Intrinsic) -> Self {
        // SAFETY: see above.
        unsafe { self.with_intrinsic(intrinsic) }
    }
}

pub(crate) const fn contents<T>(trace: Trace<T>, drain: Drain<T>) -> Contents<T> {
    // SAFETY: each state of the library shows just the values that it owns, each once.
    unsafe { Contents::new(trace, drain) }
}

pub(crate) fn start_workers(
    session: &Session,
    function: FunctionId,
    calls: Vec<Parcel>,
    conclude: fn(&Session, Vec<Value>) -> Outcome,
) -> Outcome {
    // SAFETY: the signatures of WorkerBox say so.
    unsafe { session.start_workers(function, calls, conclude) }
}

pub(crate) fn unpack(session: &Session, parcel: Parcel) -> Result<Vec<Value>, Raised> {
    // SAFETY: only a channel unpacks, in a method that waits, and what was sent to it is among its items.
    unsafe { parcel.unpack(session) }
}
