//! The JIT: the tier to which the VM offers hot functions and loops.
//!
//! It asks the optimiser for a unit (the hot code with its warm callees), translates that with Cranelift, and enters it.
//! An entry point may be compiled a few times, for different tags of its inputs; the last time, for all that can reach
//! it. If compiling passes its budget, is refused memory or executable pages, or fails in any other way, the code stays on the
//! VM and is counted. Code that has begun to run is never run again.
//!
//! | Type | There is one for each | It holds |
//! |---|---|---|
//! | [`SharedJit`] | program | the latest worlds, and the thread that compiles |
//! | `World` | set of things that hosts have done | what was proved, and the code that relies on it |
//! | [`Jit`] | session | the entries that it has taken from its world |

mod backend;
mod background;
mod choice;
mod earnings;
mod foresight;
mod links;
mod program;
mod shared;
mod tier;
mod translate;
mod witness;
mod world;

use std::sync::Arc;

use nyash_kernel::JitSettings;
use nyash_mir::MirModule;
use nyash_opt::{Budget, Optimizer, Settings};
pub use nyash_opt::{Place, Stage};
pub use program::Inspector;
pub use shared::SharedJit;
pub use tier::Jit;
pub use witness::Witness;

/// Whether Cranelift can make code for this machine.
pub fn is_supported() -> bool {
    nyash_os::code::HAS_JIT
}

/// Optimises every function that can run, and verifies the result of each pass. Gives the text of the `stage`, if any.
pub fn inspect(mir: &Arc<MirModule>, controls: JitSettings, stage: Option<Stage>) -> Result<String, String> {
    let settings = Settings { verify: true, list: stage, ..settings(controls) };
    Optimizer::compile_all(mir, settings).map(Optimizer::listing)
}

fn settings(controls: JitSettings) -> Settings {
    let budget = Budget::WHILE_RUNNING;
    Settings {
        optimize: controls.optimize,
        open_world: controls.open_world,
        check_proofs: controls.check_proofs,
        budget: if controls.only { budget.only_on_inference() } else { budget },
        ..Settings::default()
    }
}

/// A panic in the compiler is caught, and leaves nothing half done that its lock guards.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
