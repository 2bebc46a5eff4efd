//! `env.run` and `env.spawn`.
//!
//! | Module | Its job |
//! |---|---|
//! | `run`, `spawn` | The two calls, and ProcessBox |
//! | `request` | Their arguments and options |
//! | `running` | Waits for a child within the session's limits |
//! | `child` | Starts a program, serves its streams, and ends it |

use nyash_kernel::{Of, Provider, Signature};

use crate::system::{system_method, with_system};
use crate::{buffer, gives};

cfg_select! {
    feature = "system" => {
        mod child;
        mod request;
        mod run;
        mod running;
        mod spawn;

        use spawn::class;
    }
    _ => {
        fn class() -> crate::class::LazyClass {
            crate::class::LazyClass::new("ProcessBox", nyash_kernel::Storage::Other, |class| class)
        }
    }
}

const PART: Of = Of::Either(&[Of::Integer, Of::Text, buffer::FRESH.result]);
const REPORT: Signature = Signature::gives(Of::New { class: "MapBox", items: &PART, keys: &Of::Text });

pub fn provider() -> Provider {
    Provider::new("kernel:process@1.0")
        .class(class())
        .function(system_method("env.run", 2..=3, REPORT.waiting(), with_system!(run::run)))
        .function(system_method("env.spawn", 2..=3, gives::fresh("ProcessBox"), with_system!(spawn::spawn)))
}
