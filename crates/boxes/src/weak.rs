//! WeakBox, and the program's handle on the cycle collector.

use nyash_kernel::{ProvidedClass, Provider, Storage};

use crate::call::method;
use crate::class::LazyClass;

pub fn provider() -> Provider {
    Provider::new("kernel:weak@1.0")
        .class(LazyClass::new("WeakBox", Storage::Builtin, methods))
        .function(method("env.gc.collect", 0, None, |c| Ok(c.session.collect_cycles())))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class.method(method("weak_to_strong / upgrade", 0, crate::gives::ITEM_OR_NULL, |c| {
        Ok(c.session.upgrade(c.this))
    }))
}
