//! Every way in which a host runs code, writes into the heap or comes to hold a value.
//!
//! The Rust API and the bindings that are built on it come through here, and never ask the kernel for these themselves.
//! All else that they do is to copy data, which reads old values and makes fresh ones. Each function is called on the
//! session's stack, perhaps from inside the host's own code while the program runs.
//!
//! Each announces its crossing to the engine first. Where the kernel has no word for one, its operands are exposed.

use nyash_kernel::{
    Action, ClassId, ErrorKind, ExecutionSession, Handle, Outcome, Raised, Selector, Session, Value,
};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, GlobalId, Symbol};

/// Runs the initialisers, the top-level statements and the entry point.
pub(crate) fn start(session: &ExecutionSession, args: &[String]) -> Outcome {
    session.start(args)
}

/// Calls a top-level function, or else one of the library.
#[inline(always)]
pub fn call_named(session: &Session, name: &str, args: &[Value]) -> Outcome {
    match session.top_level_function(name, args.len())? {
        Some(function) => call_top_level(session, function, args),
        None => {
            session.announce(Action::Expose, None, args);
            session.call_extern(name, args)
        }
    }
}

#[inline(always)]
fn call_top_level(session: &Session, function: FunctionId, args: &[Value]) -> Outcome {
    session.announce(Action::Call(function), None, args);
    // SAFETY: a top-level function has no receiver or closure.
    unsafe { nyash_kernel::unchecked::call_function(session, function, args) }
}

/// A top-level function as a value.
pub fn function(session: &Session, name: &str, arity: usize) -> Outcome {
    match session.top_level_function(name, arity)? {
        Some(function) => Ok(session.constant(Constant::Function(function))),
        None => Err(session.raise(ErrorKind::Name, format!("the program has no function `{name}`"))),
    }
}

#[inline(always)]
pub fn call_value(session: &Session, callee: &Value, args: &[Value]) -> Outcome {
    session.announce(Action::CallValue, Some(callee), args);
    session.call_value(callee, args)
}

/// A method's name, looked up in one program.
#[derive(Clone, Copy)]
pub struct MethodName<'a> {
    pub text: &'a str,
    /// None if the program never writes it, which leaves only the library's methods.
    pub symbol: Option<Symbol>,
}

impl<'a> MethodName<'a> {
    #[inline]
    pub fn new(session: &Session, text: &'a str) -> Self {
        Self { text, symbol: session.program().names.find(text) }
    }
}

#[inline(always)]
pub fn call_method(session: &Session, receiver: &Value, name: MethodName, args: &[Value]) -> Outcome {
    session.announce(name.symbol.map_or(Action::Expose, Action::CallMethod), Some(receiver), args);
    match name.symbol {
        Some(name) => session.ny_call_method(receiver, Selector { name, from: None }, args),
        None => session.call_method(receiver, name.text, args),
    }
}

pub fn new_box(session: &Session, class: ClassId, args: &[Value]) -> Outcome {
    let is_declared = session.runtime().declared_box(class).is_some();
    session.announce(if is_declared { Action::New(class) } else { Action::Expose }, None, args);
    session.ny_new_box(class, args)
}

/// For a static box, it gives the one instance.
pub(crate) fn new_box_named(session: &Session, name: &str, args: &[Value]) -> Outcome {
    match session.program().box_id(name) {
        Some(id) => new_box(session, session.runtime().box_class(id), args),
        None => new_box(session, session.provided_class(name)?, args),
    }
}

pub(crate) fn global(session: &Session, id: GlobalId) -> Value {
    session.announce(Action::GetGlobal(id), None, &[]);
    session.global(id)
}

pub(crate) fn set_global(session: &Session, id: GlobalId, value: Value) {
    session.announce(Action::SetGlobal(id), Some(&value), &[]);
    session.set_global(id, value);
}

/// It may run a property.
pub(crate) fn get_field(session: &Session, receiver: &Value, name: &str) -> Outcome {
    session.announce(on_field(session, name, Action::GetField), Some(receiver), &[]);
    session.get_field_named(receiver, name)
}

pub(crate) fn set_field(session: &Session, receiver: &Value, name: &str, value: Value) -> Result<(), Raised> {
    session.announce(on_field(session, name, Action::SetField), Some(receiver), std::slice::from_ref(&value));
    session.set_field_named(receiver, name, value)
}

fn on_field(session: &Session, name: &str, action: fn(Symbol) -> Action) -> Action {
    session.program().names.find(name).map_or(Action::Expose, action)
}

/// What one of the host's futures is about to hold. The optimiser takes those for foreign, so the value becomes foreign too.
pub(crate) fn complete(session: &Session, value: Value) -> Value {
    session.announce(Action::Expose, Some(&value), &[]);
    value
}

/// It may run `toString`.
pub(crate) fn display(session: &Session, value: &Value) -> Outcome {
    session.display(value)
}

/// From now on, the host may use the value in any crossing.
pub fn hold(session: &Session, value: Value) -> Handle {
    session.handles().insert(value)
}

/// It may run finalisers. Gives whether the handle was alive.
pub fn release(session: &Session, handle: Handle) -> bool {
    session.handles().release(handle)
}

/// It may run finalisers.
pub(crate) fn collect_cycles(session: &Session) -> usize {
    session.collect_cycles()
}
