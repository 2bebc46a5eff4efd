//! A function value that a provider calls many times.

use std::cell::Cell;

use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use crate::dispatch::slots_of;
use crate::{NativeCode, Outcome, Raw, Session, Value};

/// [`Session::call_value`] with `N` arguments, with the function and its compiled code looked up once.
pub struct Callback<'a, const N: usize> {
    session: &'a Session,
    callee: &'a Value,
    /// None unless it takes just so many arguments.
    function: Option<FunctionId>,
    /// The function's input before the arguments, if it has one.
    first: Option<Value>,
    compiled: Cell<Option<Compiled<N>>>,
}

/// A function's direct entry, which accepts its first input.
#[derive(Clone, Copy)]
struct Compiled<const N: usize> {
    code: NativeCode,
    /// It may run only while this is the session's.
    world: u64,
    /// For each argument, a bit for every tag that the code accepts.
    accepts: [u16; N],
}

#[repr(C)]
struct Inputs<const N: usize>(Raw, [Raw; N]);

impl<'a, const N: usize> Callback<'a, N> {
    #[inline]
    pub fn new(session: &'a Session, callee: &'a Value) -> Self {
        let id = callee.as_function().filter(|&id| session.program()[id].takes_as_written(N));
        let first = |id: FunctionId| match session.program()[id].kind {
            FunctionKind::Plain => None,
            FunctionKind::Lambda => Some(callee.clone()),
            FunctionKind::Method => Some(slots_of(callee).capture(0)),
        };
        let this =
            Self { session, callee, function: id, first: id.and_then(first), compiled: Cell::new(None) };
        this.compiled.set(this.find_compiled());
        this
    }

    #[inline]
    fn find_compiled(&self) -> Option<Compiled<N>> {
        let entry = self.session.direct_entry(self.function?)?;
        let mut accepts = &entry.accepts[..];
        if let Some(first) = &self.first {
            accepts = has_tag(accepts[0], first).then_some(&accepts[1..])?;
        }
        Some(Compiled { code: entry.code, world: self.session.world(), accepts: *accepts.first_chunk()? })
    }

    #[inline(always)]
    pub fn call(&self, args: [&Value; N]) -> Outcome {
        // The inputs are written once, in place: copying them just after would stall the processor.
        let inputs = Inputs(self.first.as_ref().map_or(Raw::NULL, Value::raw), args.map(Value::words));
        // SAFETY: the arguments and `self` are borrowed throughout, and `Inputs` is `N + 1` values in a row.
        let all = unsafe { std::slice::from_raw_parts((&raw const inputs).cast::<Value>(), N + 1) };
        let inputs = &all[usize::from(self.first.is_none())..];
        match self.compiled.get() {
            Some(Compiled { code, world, accepts })
                if (0..N).all(|at| has_tag(accepts[at], args[at])) && self.session.world() == world =>
            {
                if self.session.wants_safepoint() {
                    return self.call_generally(inputs);
                }
                // SAFETY: by the contract of `set_direct_entry`, since the session keeps its engine while it is
                // borrowed and unfinished. A function only reads its inputs.
                unsafe { code(inputs.as_ptr().cast_mut().cast(), self.session).into_outcome() }
            }
            _ => self.call_generally(inputs),
        }
    }

    /// The function may be compiled, or compiled anew, by this call.
    #[inline(never)]
    fn call_generally(&self, inputs: &[Value]) -> Outcome {
        let Some(function) = self.function else { return self.session.call_value(self.callee, inputs) };
        let outcome = self.session.run_function(function, inputs);
        self.compiled.set(self.find_compiled());
        outcome
    }
}

#[inline(always)]
fn has_tag(tags: u16, value: &Value) -> bool {
    tags >> value.tag() as u16 & 1 != 0
}
