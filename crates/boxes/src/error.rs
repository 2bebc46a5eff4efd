//! ErrorBox, and the functions that end a run or a call: `assert` and `exit`.

use nyash_kernel::{
    ErrorKind, Intrinsic, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value,
};
use nyash_model::hir::DIFFERENCE;

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::promise::Inlined;
use crate::{difference, gives};

pub fn provider() -> Provider {
    let class = LazyClass::new("ErrorBox", Storage::Builtin, methods);
    Provider::new("kernel:error@1.0")
        .class(class)
        .function(method("assert", 1, gives::NULL, assert).inlined_as(Intrinsic::Require))
        .function(method("assert", 2, gives::NULL.displaying(), assert).inlined_as(Intrinsic::Require))
        .function(method(DIFFERENCE, 2, gives::TEXT.displaying(), |c| {
            c.session.text(&difference::describe(c.session, &c.args[0], &c.args[1])?)
        }))
        .function(method("exit", 1, Signature::gives(Of::Nothing), |c| {
            Err::<Value, _>(c.session.exit(c.integer(0)?))
        }))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("ErrorBox", 1..=2, gives::fresh("ErrorBox"), new))
        .method(
            method("kind", 0, gives::TEXT, |c| Ok(c.this.as_error().expect(OWN_RECEIVER).0))
                .inlined_as(Intrinsic::ErrorKind),
        )
        .method(
            method("message", 0, gives::TEXT, |c| Ok(c.this.as_error().expect(OWN_RECEIVER).1))
                .inlined_as(Intrinsic::ErrorMessage),
        )
        .method(method("trace", 0, gives::TEXT, |c| c.session.text(&c.session.error_trace(c.this))))
}

fn new(c: &Call) -> Outcome {
    c.text(0)?;
    let kind = match c.optional(1, Call::text)? {
        Some(_) => c.args[1].clone(),
        None => c.session.text("Error")?,
    };
    Ok(c.session.error_box(kind, c.args[0].clone()))
}

fn assert(c: &Call) -> Result<(), Raised> {
    if c.session.truth(&c.args[0])? {
        return Ok(());
    }
    let message = c.args.get(1).map(|message| c.session.display(message)).transpose()?;
    Err(c
        .session
        .raise(ErrorKind::Assertion, message.as_ref().and_then(Value::as_str).unwrap_or("assertion failed")))
}
