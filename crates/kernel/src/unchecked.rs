//! What only an engine calls. Nothing here checks its arguments against the program, and compiled code reads the
//! results without looking, so each is `unsafe`. A provider needs none of it.
//!
//! One rule covers them all: an engine may do to the heap exactly what the program's own code says, at the point where
//! the code says it. Each function's contract is what that means for its arguments.

use nyash_model::{BoxId, FunctionId, VariantId};

use crate::layout::Header;
use crate::{ClassId, Outcome, Raised, Raw, Record, Session, Value};

/// A cell of at least `size` bytes with a count of 1.
///
/// # Safety
/// The caller makes it a whole cell of its class, as [`crate::layout`] describes, before any other code runs.
#[inline(always)]
pub unsafe fn allocate(session: &Session, size: usize, class: u32, slots: u16, flags: u16) -> *mut Header {
    session.allocate(size, class, slots, flags)
}

/// A declared box with null fields, on which nothing has run yet.
///
/// # Safety
/// The caller goes on to run its initialisers and its constructor, or to [`abandon`] it.
#[inline]
pub unsafe fn blank_box(session: &Session, id: BoxId) -> Value {
    session.blank_box(id)
}

/// An iterator or a range, whose first slots are those.
///
/// # Safety
/// They are what the prelude or the generator takes them for, and taking them runs no Nyash code.
#[inline]
pub unsafe fn builtin_box(session: &Session, id: BoxId, slots: impl Iterator<Item = Value>) -> Value {
    session.declared_box(id, slots)
}

/// Marks a declared box dead and releases its fields, without its finaliser.
///
/// # Safety
/// Its construction has raised.
#[inline]
pub unsafe fn abandon(session: &Session, value: &Value) {
    session.abandon(value)
}

/// # Safety
/// The parts are as many as the variant has, and taking them runs no Nyash code.
#[inline]
pub unsafe fn variant(
    session: &Session,
    id: VariantId,
    parts: impl ExactSizeIterator<Item = Value>,
) -> Value {
    session.variant(id, parts)
}

/// A lambda with its captures, a method with its receiver, or a plain function with nothing.
///
/// # Safety
/// The captures are those that the function takes, each shared variable as its cell, and taking them runs no Nyash code.
#[inline]
pub unsafe fn closure(
    session: &Session,
    function: FunctionId,
    captures: impl ExactSizeIterator<Item = Value>,
) -> Value {
    session.closure(function, captures)
}

/// The cell of a variable that closures share. Its one slot is the variable.
///
/// # Safety
/// The cell never becomes a value of the program.
#[inline]
pub unsafe fn shared_variable(session: &Session, value: Value) -> Value {
    session.shared_variable(value)
}

/// Stores a value in a slot, and gives the old one.
///
/// # Safety
/// The slot is a shared variable, or a field that the program assigns or a generator fills. Others hold addresses and functions' numbers.
#[inline]
pub unsafe fn replace_slot(record: &Record, slot: u32, value: Value) -> Value {
    record.replace(slot, value)
}

/// Runs a function on the session's engine, with the arguments as a call writes them.
///
/// # Safety
/// A method's first input is a box that has the method, and a lambda's is its own closure.
#[inline]
pub unsafe fn call_function(session: &Session, function: FunctionId, inputs: &[Value]) -> Outcome {
    session.call_function(function, inputs)
}

/// The same, with a value for each of its parameters.
///
/// # Safety
/// As for [`call_function`], and the inputs are as [`nyash_model::hir::Function::arity`] says.
#[inline]
pub unsafe fn run_function(session: &Session, function: FunctionId, inputs: &[Value]) -> Outcome {
    session.run_function(function, inputs)
}

/// An empty map with room in its cell for that many entries.
///
/// # Safety
/// The class is the runtime's [`crate::NyashRuntime::own_map_class`].
#[inline]
pub unsafe fn empty_map(session: &Session, class: ClassId, entries: usize) -> Value {
    session.empty_map(class, entries)
}

/// Sends a result the way that an error would go, for compiled code whose world has ended.
///
/// # Safety
/// Nothing looks at what is under way before [`end_detour`] does.
pub unsafe fn detour(session: &Session, result: Value) -> Raised {
    session.detour(result)
}

/// The result of a [`detour`], or else the error that is under way. It is safe, and stands here for its use.
pub fn end_detour(session: &Session) -> Outcome {
    session.end_detour()
}

/// # Safety
/// As for [`crate::Engine::resume`].
pub unsafe fn resume(session: &Session, function: FunctionId, position: u64, homes: *mut Raw) -> Outcome {
    // SAFETY: by the contract.
    unsafe { session.engine().resume(session, function, position, homes) }
}
