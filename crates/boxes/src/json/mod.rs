//! JSONBox, by RFC 8259. Values are built from the text and written to it directly, with no tree between. The tests hold
//! both ways to what `serde_json` does.

mod leads;
mod parse;
mod recent;
mod scan;
mod stringify;

use nyash_kernel::{Of, ProvidedClass, Provider, Signature, Storage};

#[cfg(feature = "network")]
pub use self::{parse::parse_plainly, stringify::with_compact};
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;

pub fn provider() -> Provider {
    let class = LazyClass::new("JSONBox", Storage::Stateless, methods);
    Provider::new("kernel:json@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("parse", 1..=2, Signature::gives(Of::Data), |c| {
            parse::parse(c.session, c.text(0)?, parse::Rules::of(c)?)
        }))
        .static_method(method("stringify", 1..=2, gives::TEXT.displaying(), |c| {
            stringify::stringify(c.session, &c.args[0], c.optional(1, Call::count)?.unwrap_or(0))
        }))
}
