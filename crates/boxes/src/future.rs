//! FutureBox. `nowait` evaluates at once, so a future is always ready.

use nyash_kernel::{ProvidedClass, Provider, Storage};

use crate::call::method;
use crate::class::LazyClass;
use crate::gives;

pub fn provider() -> Provider {
    let class = LazyClass::new("FutureBox", Storage::Builtin, methods);
    Provider::new("kernel:future@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class.method(method("get", 0, None, |c| c.session.await_future(c.this))).method(method(
        "isReady",
        0,
        gives::BOOL,
        |_| Ok(true),
    ))
}
