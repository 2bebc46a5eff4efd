//! `env.run` and `env.spawn`, which ask nothing of the host's signals and change nothing for its other threads.
//!
//! | Module | Its job |
//! |---|---|
//! | `run`, `spawn` | The two calls, and ProcessBox |
//! | `request` | Their arguments and options |
//! | `running` | Waits for a child within the session's limits |
//! | `child` | Starts a program, serves its streams, and ends it |
//! | `family` | Finds what that program has started in turn |
//! | `reaping` | Gets its status, also in a host that ignores SIGCHLD |

use nyash_kernel::{Of, Provider, Signature};

use crate::system::{on_unix, system_method};
use crate::{buffer, gives};

cfg_select! {
    all(unix, feature = "system") => {
        mod child;
        mod family;
        mod reaping;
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
        .function(system_method("env.run", 2..=3, REPORT.waiting(), on_unix!(run::run)))
        .function(system_method("env.spawn", 2..=3, gives::fresh("ProcessBox"), on_unix!(spawn::spawn)))
}
