//! The start of every executable that `nyash build` writes, each of which is a copy of `nyash-runner`.
//!
//! Nothing here leads to Cranelift, the optimiser or clap, so the linker leaves them out.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use nyash::Standalone;

use crate::failure::{Failure, Outcome};
use crate::running;
use crate::stdio::{self, StandardHost};

pub(crate) const NAME: &str = "nyash-runner";

/// It names the build too. The id of one of this crate's types changes with the compiler, the profile, and the versions and features of
/// all dependencies. `build.rs` adds the sources, which that leaves out.
pub(crate) fn version() -> String {
    let mut build = DefaultHasher::new();
    (TypeId::of::<Failure>(), env!("SOURCES_DIGEST")).hash(&mut build);
    format!("{NAME} {} (build {:016x})\n", env!("CARGO_PKG_VERSION"), build.finish())
}

/// Runs the program that this executable carries, with all of the process's arguments, and ends the process.
pub fn main() -> ! {
    crate::prepare_process();
    crate::exit(start())
}

fn start() -> Outcome {
    let args = std::env::args_os().skip(1).map(|arg| running::text(&arg)).collect::<Result<Vec<_>, _>>()?;
    let Some(program) = Standalone::of_this_process()? else {
        return match args == ["--version"] {
            true => stdio::print(&version()).map(|()| 0),
            false => {
                Err(Failure::message(format!("{NAME} has no program of its own; see `nyash help build`")))
            }
        };
    };
    let this = std::env::current_exe()
        .map_err(|error| Failure::message(format!("cannot find this executable: {error}")))?;
    let limits = program.limits();
    let session = program
        .session(&this, |session| session.host(Rc::new(StandardHost::new(limits.max_memory))).args(args))?;
    running::to_the_end(session, limits.timeout, None)
}
