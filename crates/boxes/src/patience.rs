//! Waiting for a child or for stdin while there are other tasks.
//!
//! Nothing announces that a pipe is ready, so the caller looks without blocking, and sleeps in between. Each pause is a quarter longer
//! than the last, so an answer is noticed within a quarter of the time that it took, and within [`POLL_INTERVAL`].

use std::time::Duration;

use nyash_kernel::{POLL_INTERVAL, Raised, Session};

/// A child often answers at once, and nearly always ends as its pipes close.
pub const FIRST_PAUSE: Duration = Duration::from_micros(20);

pub fn longer(pause: Duration) -> Duration {
    (pause * 5 / 4).clamp(FIRST_PAUSE, POLL_INTERVAL)
}

/// The pauses of one call.
#[derive(Default)]
pub struct Patience {
    /// None before the first look, since what can finish at once lets no other task run.
    pause: Option<Duration>,
}

impl Patience {
    /// Comes before each look. Gives whether that may block, as it may when there is no other task.
    #[inline]
    pub fn before_looking(&mut self, session: &Session) -> Result<bool, Raised> {
        if !session.others_could_run() {
            return Ok(true);
        }
        if let Some(pause) = self.pause {
            session.sleep(pause)?;
        }
        self.pause = Some(longer(self.pause.unwrap_or_default()));
        Ok(false)
    }

    /// The look has found something. The other tasks still get a turn before the next, so that no stream can starve them.
    pub fn note_progress(&mut self) {
        self.pause = Some(Duration::ZERO);
    }
}
