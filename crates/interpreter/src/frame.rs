//! One call of a function: its variables, and the ways in which its code can stop early.

use nyash_kernel::{Outcome, Raised, Record, Selector, Session, Value, unchecked};
use nyash_model::hir::{Function, FunctionKind, Label, LocalId, Variable};
use nyash_model::{FunctionId, Span, Symbol};

/// Why an expression has no value.
pub enum Leave {
    /// An error is under way in the session, and this frame has added its place.
    Error,
    Break,
    Continue,
    Return(Value),
    To(Label, Value),
}

pub type Flow<T = Value> = Result<T, Leave>;

pub struct Frame<'a> {
    pub session: &'a Session,
    function: &'a Function,
    pub closure: Option<&'a Value>,
    /// Null outside a variable's scope. A shared variable has its cell here.
    locals: Vec<Value>,
}

#[inline(never)]
pub fn call(session: &Session, id: FunctionId, inputs: &[Value]) -> Outcome {
    session.safepoint()?;
    let function = &session.program()[id];
    let (closure, parameters) = match function.kind {
        FunctionKind::Lambda => (inputs.first(), &inputs[1..]),
        FunctionKind::Plain | FunctionKind::Method => (None, inputs),
    };
    let mut frame = Frame { session, function, closure, locals: vec![Value::NULL; function.locals.len()] };
    (0..).zip(parameters).for_each(|(id, value)| frame.declare(LocalId(id), value.clone()));
    let result = frame.block(&function.body);
    (0..parameters.len() as u32).rev().for_each(|id| frame.release(LocalId(id)));
    match result {
        Ok(value) | Err(Leave::Return(value)) => Ok(value),
        Err(Leave::Error) => Err(Raised),
        Err(Leave::Break | Leave::Continue | Leave::To(..)) => {
            unreachable!("the model keeps these inside the function")
        }
    }
}

pub fn slots(value: &Value) -> &Record {
    value.as_record().expect("closures, shared variables and variants have slots")
}

impl Frame<'_> {
    /// The outcome of an operation at that place.
    pub fn at<T>(&self, place: Span, outcome: Result<T, Raised>) -> Flow<T> {
        outcome.map_err(|_| {
            _ = self.session.locate(place);
            Leave::Error
        })
    }

    pub fn selector(&self, name: Symbol) -> Selector {
        Selector { name, from: self.function.owner }
    }

    pub fn declare(&mut self, id: LocalId, value: Value) {
        let local = &self.function.locals[id.0 as usize];
        self.locals[id.0 as usize] = if local.is_shared() && !local.adopts_cell {
            // SAFETY: a shared local is read and written only through its cell.
            unsafe { unchecked::shared_variable(self.session, value) }
        } else {
            value
        };
    }

    pub fn release(&mut self, id: LocalId) {
        self.locals[id.0 as usize] = Value::NULL;
    }

    /// What a closure takes to capture the variable: its cell if it is shared, and otherwise its value.
    pub fn storage(&self, variable: Variable) -> Value {
        match variable {
            Variable::Local(id) => self.locals[id.0 as usize].clone(),
            Variable::Capture(index) => slots(self.closure.expect("only lambdas capture")).capture(index),
            Variable::Global(id) => self.session.global(id),
        }
    }

    #[inline(never)]
    pub fn read(&self, variable: Variable) -> Value {
        let storage = self.storage(variable);
        if self.is_shared(variable) { slots(&storage).get(0) } else { storage }
    }

    pub fn write(&mut self, variable: Variable, value: Value) {
        let old = match variable {
            Variable::Global(id) => return self.session.set_global(id, value),
            Variable::Local(id) if !self.is_shared(variable) => {
                std::mem::replace(&mut self.locals[id.0 as usize], value)
            }
            // SAFETY: any other variable that is assigned is shared, so this is its cell.
            _ => unsafe { unchecked::replace_slot(slots(&self.storage(variable)), 0, value) },
        };
        drop(old);
    }

    fn is_shared(&self, variable: Variable) -> bool {
        match variable {
            Variable::Local(id) => self.function.locals[id.0 as usize].is_shared(),
            Variable::Capture(index) => self.function.captures[index as usize].shared,
            Variable::Global(_) => false,
        }
    }
}
