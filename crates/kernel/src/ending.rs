//! The `exit` that the world outside asks for, by a signal or by ceasing to read the output.
//!
//! It is raised once, at a safepoint, a poll or a write. It waits for as long as a finaliser or a handler runs, so it
//! neither cuts that clean-up short nor takes the place of the error or the `exit` that has led to it.

use crate::{Raised, Session, Value};

/// What a shell shows for a program that SIGPIPE has ended.
pub const READER_GONE: i32 = 141;

/// The system keeps only the low byte, and a count of 256 failures must not pass for success.
pub(crate) fn exit_status(number: i64) -> i32 {
    match number.rem_euclid(256) {
        0 if number != 0 => 1,
        byte => byte as i32,
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Ending {
    /// The first that was asked for.
    status: Option<i32>,
    signal: Option<i32>,
    is_under_way: bool,
    is_in_explicit_finaliser: bool,
}

/// Which clean-up a task is in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cleaning {
    is_in_handler: bool,
    is_in_explicit_finaliser: bool,
}

impl Session {
    /// The number of the signal that has asked the run to end, if one has.
    pub fn signal(&self) -> Option<i32> {
        self.ending.get().signal
    }

    pub(crate) fn note_signal(&self, signal: i32) {
        self.ending.update(|ending| Ending { signal: Some(signal), ..ending });
        self.ask_to_end(128 + signal);
    }

    pub(crate) fn ask_to_end(&self, status: i32) {
        self.ending.update(|ending| Ending { status: ending.status.or(Some(status)), ..ending });
    }

    /// From now on the run is ending anyway, so no `exit` is raised for the world outside.
    pub(crate) fn begin_to_end(&self) {
        self.ending.update(|ending| Ending { is_under_way: true, ..ending });
    }

    /// For a session that goes on after its run has ended. A halt skips the code that marks the end of a handler.
    pub(crate) fn forget_ending(&self) {
        self.ending.take();
        if let Some(flag) = self.program().in_handler {
            self.set_global(flag, Value::NULL);
        }
    }

    pub(crate) fn as_explicit_finaliser<R>(&self, run: impl FnOnce() -> R) -> R {
        let was = self.ending.get().is_in_explicit_finaliser;
        self.ending.update(|ending| Ending { is_in_explicit_finaliser: true, ..ending });
        let result = run();
        self.ending.update(|ending| Ending { is_in_explicit_finaliser: was, ..ending });
        result
    }

    #[inline]
    pub(crate) fn is_in_explicit_finaliser(&self) -> bool {
        self.ending.get().is_in_explicit_finaliser
    }

    #[inline]
    pub(crate) fn is_in_handler(&self) -> bool {
        self.program().in_handler.is_some_and(|flag| self.global(flag).as_bool() == Some(true))
    }

    /// For the end of a task's turn, or the start of another's.
    #[inline]
    pub(crate) fn take_cleaning(&self) -> Cleaning {
        let cleaning = Cleaning {
            is_in_handler: self.is_in_handler(),
            is_in_explicit_finaliser: self.is_in_explicit_finaliser(),
        };
        self.restore_cleaning(Cleaning::default());
        cleaning
    }

    #[inline]
    pub(crate) fn restore_cleaning(&self, Cleaning { is_in_handler, is_in_explicit_finaliser }: Cleaning) {
        self.ending.update(|ending| Ending { is_in_explicit_finaliser, ..ending });
        if let Some(flag) = self.program().in_handler {
            self.set_global(flag, if is_in_handler { true.into() } else { Value::NULL });
        }
    }

    fn is_cleaning_up(&self) -> bool {
        self.finalising.get() > 0 || self.is_in_explicit_finaliser() || self.is_in_handler()
    }

    pub(crate) fn deliver_ending(&self) -> Result<(), Raised> {
        let Ending { status: Some(status), is_under_way: false, .. } = self.ending.get() else {
            return Ok(());
        };
        if self.is_cleaning_up() {
            self.request_attention();
            return Ok(());
        }
        self.begin_to_end();
        Err(self.exit(self.deferred_exit.take().unwrap_or(status).into()))
    }

    /// The status of a run that has finished with `status`. A failure of the program's own comes first.
    pub(crate) fn final_status(&self, status: i32) -> i32 {
        let asked = self.ending.get().status;
        if status != 0 && Some(status) != asked {
            status
        } else if self.reported.get() {
            1
        } else {
            asked.unwrap_or(0)
        }
    }
}
