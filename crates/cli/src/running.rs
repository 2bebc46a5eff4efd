//! The parts of a run that the command shares with built executables.

use std::ffi::OsString;
use std::time::Duration;

use nyash::{JitSettings, JitStats, WholeRun};

use crate::failure::{Failure, Outcome};
use crate::signals::{self, AtStake};
use crate::stdio;

/// Runs the process's one session.
pub fn to_the_end(
    session: WholeRun,
    timeout: Option<Duration>,
    after_run: Option<&dyn Fn(&WholeRun)>,
) -> Outcome {
    let at_stake = if session.runtime().has_clean_up() { AtStake::CleanUp } else { AtStake::Nothing };
    let watch = signals::watch(session.interrupter(), timeout, at_stake);
    if after_run.is_none() {
        session.end_with_process();
    }
    let status = session.run()?;
    show_statistics(session.jit_settings(), || session.jit_stats());
    if let Some(after_run) = after_run {
        after_run(&session);
    }
    drop(watch);
    // The session has finished, and the process is about to give all memory back at once.
    std::mem::forget(session);
    Ok(status)
}

/// Replacing the bad bytes would hand the program the name of some other file.
pub fn text(word: &OsString) -> Result<String, Failure> {
    word.to_str()
        .map(String::from)
        .ok_or_else(|| Failure::Usage(format!("the argument {word:?} is not valid UTF-8")))
}

pub fn show_statistics(settings: JitSettings, stats: impl Fn() -> JitStats) {
    if settings.stats {
        stdio::print_error(&(stats().summary() + "\n"));
    }
    if settings.stats_json {
        stdio::print_error(&(stats().to_json() + "\n"));
    }
}
