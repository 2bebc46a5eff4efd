//! WorkerBox, by which a program calls a function on another core.

use nyash_kernel::{
    ErrorKind, Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature, Storage, Value,
};
use nyash_model::FunctionId;
use nyash_model::hir::{FunctionKind, IN_WORKER};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::promise::start_workers;

/// To the optimiser, a copy is its original.
const RUN: Signature =
    gives::holding("FutureBox", &Of::CallbackResult).calling(0, &[Of::ArgsFrom(1)]).in_worker();
const MAP: Signature =
    Signature::gives(Of::List(&Of::CallbackResult)).calling(1, &[Of::Items(&Of::Arg(0))]).in_worker();

pub fn provider() -> Provider {
    Provider::new("kernel:worker@1.0")
        .starting_tasks()
        .class(LazyClass::new("WorkerBox", Storage::Stateless, methods))
        .function(method(IN_WORKER, 0, gives::BOOL, |c| Ok(c.session.is_worker())))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class.static_method(method("run", 1.., RUN, run)).static_method(method("map", 2, MAP, map))
}

fn top_level_function(c: &Call, index: usize) -> Result<FunctionId, Raised> {
    c.session.expect_workers()?;
    let id = c.args[index].as_function().ok_or_else(|| c.wrong_type(index, "a top-level function"))?;
    let found = match c.session.program()[id].kind {
        FunctionKind::Plain => return Ok(id),
        FunctionKind::Lambda => "a lambda",
        FunctionKind::Method => "a method",
    };
    let message =
        format!("`{}` takes a top-level function, not {found}; pass what it needs as arguments", c.name);
    Err(c.session.raise(ErrorKind::Type, message))
}

fn run(c: &Call) -> Outcome {
    let function = top_level_function(c, 0)?;
    let args = c.session.pack(&c.args[1..], &|position| format!("args[{position}]"))?;
    start_workers(c.session, function, vec![args], |_, mut results| Ok(results.swap_remove(0)))
}

fn map(c: &Call) -> Outcome {
    let (function, items) = (top_level_function(c, 1)?, c.list(0)?);
    let mut calls = crate::scratch::vec_with_capacity(c.session, items.len())?;
    for (position, item) in items.iter().enumerate() {
        calls.push(c.session.pack(&[item], &|_| format!("items[{position}]"))?);
    }
    let all = |session: &Session, results: Vec<Value>| session.list(results);
    let future = start_workers(c.session, function, calls, all)?;
    c.session.await_own(&future)
}
