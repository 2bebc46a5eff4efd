//! The heavy boxes that this build has no Cargo feature for. Each keeps its name, so a program that only mentions it still
//! runs, and one that uses it is told why it cannot.

#![allow(dead_code, reason = "a build with every feature leaves nothing out")]

use nyash_kernel::{ErrorKind, Of, ProvidedClass, Provider, Raised, Session, Signature, Storage};

use crate::call::{Call, method};
use crate::class::LazyClass;

pub fn refusal(session: &Session, what: &str, feature: &str) -> Raised {
    let message = format!("{what} is left out of this build of Nyash, which lacks the feature `{feature}`");
    session.raise(ErrorKind::Io, message)
}

/// A module with the provider of such a box, which has these methods on its type's name.
macro_rules! left_out {
    ($module:ident, $name:literal, $feature:literal, [$($method:literal),*]) => {
        pub mod $module {
            pub fn provider() -> nyash_kernel::Provider {
                super::provider(concat!("kernel:", stringify!($module), "@1.0"), $name, |class| {
                    super::refusing(class, $name, $feature, &[$($method),*])
                })
            }
        }
    };
}

left_out!(csv, "CSVBox", "csv", ["read", "parse", "stringify"]);
left_out!(http, "HttpBox", "network", ["get", "post", "request", "serve", "response"]);
left_out!(tcp, "TcpBox", "network", ["connect", "listen"]);
left_out!(sqlite, "SqliteBox", "sqlite", []);
left_out!(toml, "TOMLBox", "toml", ["parse", "stringify"]);
left_out!(hash, "HashBox", "hashes", ["sha256", "sha1", "md5", "crc32", "hmacSha256"]);

fn provider(id: &'static str, name: &'static str, fill: fn(ProvidedClass) -> ProvidedClass) -> Provider {
    Provider::new(id).class(LazyClass::new(name, Storage::Other, fill))
}

fn refusing(
    class: ProvidedClass,
    name: &'static str,
    feature: &'static str,
    methods: &[&'static str],
) -> ProvidedClass {
    let refuse = move |c: &Call| Err::<(), _>(refusal(c.session, name, feature));
    let refusing = |called| method(called, 0.., Signature::gives(Of::Nothing), refuse);
    methods
        .iter()
        .copied()
        .map(refusing)
        .fold(class.constructor(refusing(name)), ProvidedClass::static_method)
}
