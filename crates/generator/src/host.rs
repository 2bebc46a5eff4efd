//! The host of the programs that need one. It takes, keeps, returns and calls back their values.

use nyash::{Class, Nyash, Value};

use crate::play::with_player;

/// Whether a program names any of the host's functions or boxes. No built executable has them.
pub(crate) fn needs_host(source: &str) -> bool {
    source.contains("host") || source.contains("Host")
}

struct HostCell(Value);

pub(crate) fn with_host(nyash: Nyash) -> Nyash {
    let cell = Class::<HostCell>::new("HostCell")
        .constructor(HostCell)
        .method("get", |this: &mut HostCell| this.0.clone())
        .method("swap", |this: &mut HostCell, value: Value| std::mem::replace(&mut this.0, value));
    let nyash = with_player(nyash)
        .class(cell)
        .function("hostReturn", |value: Value| value)
        .function("hostGet", |holder: Value, name: String| holder.get::<Value>(&name))
        .function("hostSet", |holder: Value, name: String, value: Value| holder.set(&name, value));
    macro_rules! callers {
        ($nyash:expr, $([$($arg:ident)*])*) => {
            $nyash$(
                .function("hostCall", |callee: Value, $($arg: Value),*| callee.call::<Value>(($($arg,)*)))
                .function("hostSend", |receiver: Value, name: String, $($arg: Value),*| {
                    receiver.call_method::<Value>(&name, ($($arg,)*))
                })
            )*
        };
    }
    callers!(nyash, [] [a] [a b] [a b c] [a b c d])
}
