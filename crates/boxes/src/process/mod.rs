//! `env.run`, which asks nothing of the host's signals and changes nothing for its other threads.
//!
//! | Module | Its job |
//! |---|---|
//! | `run` | The call: its arguments, its limits and its result |
//! | `child` | Starts a program, serves its streams, and ends it if the run ends first |
//! | `family` | Finds what that program has started in turn |
//! | `reaping` | Gets its status, also in a host that ignores SIGCHLD |

use nyash_kernel::{Of, Provider, Signature};

use crate::buffer;
use crate::system::system_method;

#[cfg(all(unix, feature = "system"))]
mod child;
#[cfg(all(unix, feature = "system"))]
mod family;
#[cfg(all(unix, feature = "system"))]
mod reaping;
#[cfg(all(unix, feature = "system"))]
mod run;

#[cfg(all(unix, feature = "system"))]
use self::run::run;

const PART: Of = Of::Either(&[Of::Integer, Of::Text, buffer::FRESH.result]);
const REPORT: Signature = Signature::gives(Of::New { class: "MapBox", items: &PART, keys: &Of::Text });

pub fn provider() -> Provider {
    Provider::new("kernel:process@1.0").function(system_method("env.run", 2..=3, REPORT, run))
}

#[cfg(not(all(unix, feature = "system")))]
fn run(c: &crate::call::Call) -> nyash_kernel::Outcome {
    Err(crate::system::failed(c.session, "run", c.str(0)?, "this host cannot start programs"))
}
