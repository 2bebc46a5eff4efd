//! A function value that a provider calls many times.

use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use crate::dispatch::slots_of;
use crate::{Outcome, Raw, Session, Value};

/// [`Session::call_value`] with `N` arguments, with the function looked up once.
pub struct Callback<'a, const N: usize> {
    session: &'a Session,
    callee: &'a Value,
    /// Unless calling it raises: the function, and its input before the arguments if it has one.
    target: Option<(FunctionId, Option<Value>)>,
}

impl<'a, const N: usize> Callback<'a, N> {
    pub fn new(session: &'a Session, callee: &'a Value) -> Self {
        let id = callee.as_function().filter(|&id| session.program()[id].arity as usize == N);
        let first = |id: FunctionId| match session.program()[id].kind {
            FunctionKind::Plain => None,
            FunctionKind::Lambda => Some(callee.clone()),
            FunctionKind::Method => Some(slots_of(callee).capture(0)),
        };
        Self { session, callee, target: id.map(|id| (id, first(id))) }
    }

    #[inline(always)]
    pub fn call(&self, args: [&Value; N]) -> Outcome {
        #[repr(C)]
        struct Inputs<const N: usize>(Raw, [Raw; N]);

        let args = args.map(Value::words);
        // SAFETY: the arguments and `self` are borrowed throughout, and `Inputs` is `N + 1` values in a row.
        unsafe {
            match &self.target {
                Some((id, Some(first))) => {
                    let inputs = Inputs(first.raw(), args);
                    self.session
                        .run_function(*id, std::slice::from_raw_parts((&raw const inputs).cast(), N + 1))
                }
                Some((id, None)) => self.session.run_function(*id, Raw::as_values(&args)),
                None => self.session.call_value(self.callee, Raw::as_values(&args)),
            }
        }
    }
}
