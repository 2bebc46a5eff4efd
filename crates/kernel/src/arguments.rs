//! From the arguments that a call writes to the inputs that a function takes: defaults, the rest, and spreading.

use nyash_model::FunctionId;
use nyash_model::hir::Constant;
use smallvec::SmallVec;

use crate::{Outcome, Session, Value};

impl Session {
    /// Runs a function on the session's engine. `inputs` start with the receiver or closure, if it takes one, and go on with the
    /// arguments as they are written.
    #[inline(always)]
    pub(crate) fn call_function(&self, id: FunctionId, inputs: &[Value]) -> Outcome {
        let function = &self.program()[id];
        if inputs.len() == function.inputs() && !function.takes.has_rest() {
            self.run_function(id, inputs)
        } else {
            self.call_adapting(id, inputs)
        }
    }

    #[inline(never)]
    fn call_adapting(&self, id: FunctionId, inputs: &[Value]) -> Outcome {
        let (program, function) = (self.program(), &self.program()[id]);
        let given = inputs.len() + function.arity as usize - function.inputs();
        if !function.takes.accepts(given) {
            return Err(self.wrong_arity(&function.name, given, |arity| function.takes.accepts(arity)));
        }
        let (fixed, rest) = inputs.split_at(function.fixed_inputs().min(inputs.len()));
        let mut all: SmallVec<[Value; 8]> = fixed.iter().cloned().collect();
        if let Some(absent) = program.absent {
            all.resize_with(function.fixed_inputs(), || self.constant(Constant::Variant(absent)));
        }
        if function.takes.has_rest() {
            all.push(self.array_literal(rest.iter().cloned())?);
        }
        self.run_function(id, &all)
    }

    /// Lends the operands of a call, with the elements of the last in its place.
    #[inline(never)]
    pub fn spreading(&self, operands: &[Value], call: impl FnOnce(&[Value]) -> Outcome) -> Outcome {
        let (array, first) = operands.split_last().expect("a call that spreads has an array");
        let count = self.sequence_length(array)?;
        let _room = crate::Counted::new(self, count as usize * size_of::<Value>())?;
        let mut all = Vec::with_capacity(first.len() + count as usize);
        all.extend_from_slice(first);
        for position in 0..count {
            all.push(self.sequence_item(array, position)?);
        }
        call(&all)
    }
}
