//! ResultBox.

use nyash_kernel::{Intrinsic, NativeMethod, Of, ProvidedClass, Provider, Signature, Storage, Value};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::gives;
use crate::promise::Inlined;

const WRAPS: Signature = gives::holding("ResultBox", &Of::Arg(0));

const CONTENT: Of = Of::Items(&Of::Receiver);

pub fn provider() -> Provider {
    let class = LazyClass::new("ResultBox", Storage::Builtin, methods);
    Provider::new("kernel:result@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(wrap("ok", true))
        .static_method(wrap("err", false))
        .method(test("isOk / is_ok", true))
        .method(test("isErr / is_err", false))
        .method(content("getValue / get_value", true))
        .method(content("getError / get_error", false))
        .method(
            method("unwrap", 0, Signature::gives(CONTENT).throwing(CONTENT), |c| {
                this(c).map_err(|error| c.session.throw(error))
            })
            .inlined_as(Intrinsic::ResultValue),
        )
        .method(method("equals", 1, None, |c| match (this(c), c.args[0].as_result()) {
            (Ok(left), Some(Ok(right))) | (Err(left), Some(Err(right))) => {
                c.session.nested(|| c.session.equals(&left, &right))
            }
            _ => Ok(false),
        }))
}

fn wrap(name: &'static str, is_ok: bool) -> NativeMethod {
    let side = if is_ok { Ok } else { Err };
    method(name, 1, WRAPS, move |c| Ok(c.session.result(side(c.args[0].clone()))))
        .inlined_as(Intrinsic::NewResult(is_ok))
}

fn test(name: &'static str, is_ok: bool) -> NativeMethod {
    method(name, 0, gives::BOOL, move |c| Ok(this(c).is_ok() == is_ok)).inlined_as(Intrinsic::ResultIs(is_ok))
}

fn content(name: &'static str, is_ok: bool) -> NativeMethod {
    let read = move |c: &Call| Ok(if is_ok { this(c).ok() } else { this(c).err() }.unwrap_or_default());
    method(name, 0, gives::ITEM_OR_NULL, read).inlined_as(Intrinsic::ResultContent(is_ok))
}

#[inline(always)]
fn this(c: &Call) -> Result<Value, Value> {
    c.this.as_result().expect(OWN_RECEIVER)
}
