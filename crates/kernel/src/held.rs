//! Bytes that a program has written to a file, and that the session holds back so that many writes take one system call.
//!
//! It holds the bytes of one destination at most, and sends them before anything outside could notice the delay: before it
//! writes elsewhere, waits, calls a plugin or an embedder's provider, returns to its host or ends. A library method that
//! reaches a file or a process calls [`Session::send_held`] first. So writes keep their order, whatever they go to.
//!
//! A failure is raised by whichever of those found it, which then does not go ahead. The bytes are behind a lock so that
//! a signal's handler can send them when it has to end the process. See [`crate::Interrupter::try_last_send`].

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{ErrorKind, Failure, Raised, Session};

/// A write of this size gains nothing by waiting.
const CAPACITY: usize = 32 * 1024;

/// Where held bytes go.
pub trait Destination: Send + Sync {
    /// It may be called in a signal's handler, so it does not allocate, lock, or wait for a reader.
    fn send(&self, bytes: &[u8]) -> io::Result<()>;

    /// Tells it that bytes have been lost, and gives the message of the IOError.
    fn fail(&self, error: io::Error) -> String;
}

#[derive(Default)]
struct Waiting {
    destination: Option<Arc<dyn Destination>>,
    bytes: Vec<u8>,
}

#[derive(Clone, Default)]
pub(crate) struct Held(Arc<Mutex<Waiting>>);

impl Held {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_send(&self) -> Option<io::Result<()>> {
        self.0.try_lock().ok().map(|mut waiting| waiting.send())
    }
}

impl Waiting {
    fn send(&mut self) -> io::Result<()> {
        let sent = self.destination.as_ref().map_or(Ok(()), |destination| destination.send(&self.bytes));
        self.bytes.clear();
        sent
    }
}

/// A session that a panic has passed through is never finished.
impl Drop for Waiting {
    fn drop(&mut self) {
        _ = self.send();
    }
}

impl Session {
    /// Writes bytes now or later. The session shares the destination until it has sent them.
    #[inline]
    pub fn write_held<D: Destination + 'static>(&self, to: &Arc<D>, bytes: &[u8]) -> Result<(), Raised> {
        if self.holds_for.get() == Arc::as_ptr(to).addr() {
            let mut waiting = self.held.lock();
            if bytes.len() <= CAPACITY - waiting.bytes.len() {
                waiting.bytes.extend_from_slice(bytes);
                return Ok(());
            }
        }
        self.start_holding(to.clone(), bytes)
    }

    fn start_holding(&self, to: Arc<dyn Destination>, bytes: &[u8]) -> Result<(), Raised> {
        self.send_held()?;
        if bytes.len() >= CAPACITY {
            return to.send(bytes).map_err(|error| self.raise(ErrorKind::Io, to.fail(error)));
        }
        let mut waiting = self.held.lock();
        if waiting.bytes.try_reserve_exact(CAPACITY).is_err() {
            return Err(self.out_of_memory(CAPACITY));
        }
        waiting.bytes.extend_from_slice(bytes);
        self.holds_for.set(Arc::as_ptr(&to).addr());
        waiting.destination = Some(to);
        Ok(())
    }

    /// Sends what is held, if anything is.
    #[inline]
    pub fn send_held(&self) -> Result<(), Raised> {
        if self.holds_for.get() == 0 { Ok(()) } else { self.send_or_raise() }
    }

    #[inline(never)]
    fn send_or_raise(&self) -> Result<(), Raised> {
        let Err(message) = self.let_go() else { return Ok(()) };
        // The end of a run would take the place of the error.
        if let Err(ended) = self.poll() {
            self.report_loss(message);
            return Err(ended);
        }
        Err(self.raise(ErrorKind::Io, message))
    }

    /// For when another failure is under way, or there is no program left to catch this one.
    pub(crate) fn send_held_or_report(&self) {
        if self.holds_for.get() != 0
            && let Err(message) = self.let_go()
        {
            self.report_loss(message);
        }
    }

    #[inline(never)]
    fn let_go(&self) -> Result<(), String> {
        self.holds_for.set(0);
        let mut waiting = self.held.lock();
        match (waiting.send(), waiting.destination.take()) {
            (Err(error), Some(destination)) => Err(destination.fail(error)),
            _ => Ok(()),
        }
    }

    fn report_loss(&self, message: String) {
        let kind = ErrorKind::Io.name().to_owned();
        self.report(&Failure::Error { kind, message, trace: Vec::new(), omitted: 0 });
    }
}
