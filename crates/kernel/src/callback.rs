//! A function value that a provider calls many times.

use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use crate::dispatch::slots_of;
use crate::{Outcome, Raw, Session, Value};

/// [`Session::call_value`] with `N` arguments, with the function looked up once.
pub struct Callback<'a, const N: usize> {
    session: &'a Session,
    callee: &'a Value,
    /// None if calling it raises.
    function: Option<FunctionId>,
    /// The function's input before the arguments, if it has one.
    first: Option<Value>,
}

impl<'a, const N: usize> Callback<'a, N> {
    pub fn new(session: &'a Session, callee: &'a Value) -> Self {
        let id = callee.as_function().filter(|&id| session.program()[id].arity as usize == N);
        let first = |id: FunctionId| match session.program()[id].kind {
            FunctionKind::Plain => None,
            FunctionKind::Lambda => Some(callee.clone()),
            FunctionKind::Method => Some(slots_of(callee).capture(0)),
        };
        Self { session, callee, function: id, first: id.and_then(first) }
    }

    #[inline(always)]
    pub fn call(&self, args: [&Value; N]) -> Outcome {
        #[repr(C)]
        struct Inputs<const N: usize>(Raw, [Raw; N]);

        // The inputs are written once, in place: copying them just after would stall the processor.
        let inputs = Inputs(self.first.as_ref().map_or(Raw::NULL, Value::raw), args.map(Value::words));
        // SAFETY: the arguments and `self` are borrowed throughout, and `Inputs` is `N + 1` values in a row.
        let all = unsafe { std::slice::from_raw_parts((&raw const inputs).cast::<Value>(), N + 1) };
        match (self.function, &self.first) {
            (Some(id), Some(_)) => self.session.run_function(id, all),
            (Some(id), None) => self.session.run_function(id, &all[1..]),
            (None, _) => self.session.call_value(self.callee, &all[1..]),
        }
    }
}
