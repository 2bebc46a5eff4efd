//! TOMLBox, by TOML 1.1.

mod parse;
mod stringify;

use nyash_kernel::{Of, ProvidedClass, Provider, Signature, Storage};

use crate::call::method;
use crate::class::LazyClass;
use crate::gives;

pub fn provider() -> Provider {
    Provider::new("kernel:toml@1.0").class(LazyClass::new("TOMLBox", Storage::Stateless, methods))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        // It may hold times, which `Of::Data` does not cover.
        .static_method(method("parse", 1, Signature::gives(Of::Foreign), parse::parse))
        .static_method(method("stringify", 1, gives::TEXT, stringify::stringify))
}
