//! WeakBox, and the program's handle on the cycle collector.

use nyash_kernel::{ProvidedClass, Provider, Storage};

use crate::call::method;

pub fn provider() -> Provider {
    let upgrade =
        method("weak_to_strong / upgrade", 0, crate::gives::ITEM_OR_NULL, |c| Ok(c.session.upgrade(c.this)));
    Provider::new("kernel:weak@1.0")
        .class(ProvidedClass::new("WeakBox", Storage::Builtin).method(upgrade))
        .function(method("env.gc.collect", 0, None, |c| Ok(c.session.collect_cycles())))
}
