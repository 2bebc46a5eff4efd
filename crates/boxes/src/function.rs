//! FunctionBox.

use nyash_kernel::{Intrinsic, ProvidedClass, Provider, Storage};

use crate::call::{OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::gives;
use crate::promise::Inlined;

pub fn provider() -> Provider {
    let class = LazyClass::new("FunctionBox", Storage::Builtin, methods);
    Provider::new("kernel:function@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .method(
            method("call", 0.., None, |c| c.session.call_value(c.this, c.args)).inlined_as(Intrinsic::Call),
        )
        .method(method("arity", 0, gives::INTEGER, |c| {
            Ok(c.session.program()[c.this.as_function().expect(OWN_RECEIVER)].takes.least as usize)
        }))
}
