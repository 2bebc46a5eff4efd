//! ResultBox.

use nyash_kernel::{Of, ProvidedClass, Provider, Signature, Storage, Value};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::gives;

const WRAPS: Signature = gives::holding("ResultBox", &Of::Arg(0));

const CONTENT: Of = Of::Items(&Of::Receiver);

pub fn provider() -> Provider {
    let class = LazyClass::new("ResultBox", Storage::Builtin, methods);
    Provider::new("kernel:result@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("ok", 1, WRAPS, |c| Ok(c.session.result(Ok(c.args[0].clone())))))
        .static_method(method("err", 1, WRAPS, |c| Ok(c.session.result(Err(c.args[0].clone())))))
        .method(method("isOk / is_ok", 0, gives::BOOL, |c| Ok(this(c).is_ok())))
        .method(method("isErr / is_err", 0, gives::BOOL, |c| Ok(this(c).is_err())))
        .method(method("getValue / get_value", 0, gives::ITEM_OR_NULL, |c| Ok(this(c).unwrap_or_default())))
        .method(method("getError / get_error", 0, gives::ITEM_OR_NULL, |c| {
            Ok(this(c).err().unwrap_or_default())
        }))
        .method(method("unwrap", 0, Signature::gives(CONTENT).throwing(CONTENT), |c| {
            this(c).map_err(|error| c.session.throw(error))
        }))
}

#[inline(always)]
fn this(c: &Call) -> Result<Value, Value> {
    c.this.as_result().expect(OWN_RECEIVER)
}
