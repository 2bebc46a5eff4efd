//! JSONBox. `serde_json` reads and writes the text, and values are built and walked directly, with no tree between.

mod big;
mod parse;
mod stringify;

use nyash_kernel::{Of, ProvidedClass, Provider, Signature, Storage};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;

pub fn provider() -> Provider {
    let class = LazyClass::new("JSONBox", Storage::Stateless, methods);
    Provider::new("kernel:json@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("parse", 1..=2, Signature::gives(Of::Foreign), |c| {
            parse::parse(c.session, c.str(0)?, parse::Rules::of(c)?)
        }))
        .static_method(method("stringify", 1..=2, gives::TEXT.displaying(), |c| {
            stringify::stringify(c.session, &c.args[0], c.optional(1, Call::count)?.unwrap_or(0))
        }))
}
