//! A file whose bytes the session holds back.
//!
//! Their loss may be found, and raised, by something else that the program does, under a `catch` that was meant for other
//! errors. So the file remembers it, and raises it at its own next `write` or `close` too.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use nyash_kernel::{Destination, ErrorKind, Raised, Session};

pub struct HeldFile {
    file: Arc<File>,
    path: String,
    /// Whether the file has yet to raise `loss`. It spares each write the lock.
    is_loss_due: AtomicBool,
    loss: Mutex<String>,
}

impl Destination for HeldFile {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        (&*self.file).write_all(bytes)
    }

    fn fail(&self, error: io::Error) -> String {
        let message = format!("cannot write `{}`: {error}", self.path);
        self.loss.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&message);
        self.is_loss_due.store(true, Relaxed);
        message
    }
}

impl HeldFile {
    pub fn new(file: Arc<File>, path: &str) -> Arc<Self> {
        Arc::new(Self { file, path: path.to_owned(), is_loss_due: false.into(), loss: Mutex::default() })
    }

    #[inline]
    pub fn write(self: &Arc<Self>, session: &Session, bytes: &[u8]) -> Result<(), Raised> {
        self.raise_loss(session)?;
        session.write_held(self, bytes).inspect_err(|_| self.note_raised(session))
    }

    /// Afterwards the session no longer shares the file, whether this fails or not.
    pub fn finish(&self, session: &Session) -> Result<(), Raised> {
        session.send_held().inspect_err(|_| self.note_raised(session))?;
        self.raise_loss(session)
    }

    #[inline]
    fn raise_loss(&self, session: &Session) -> Result<(), Raised> {
        if !self.is_loss_due.load(Relaxed) {
            return Ok(());
        }
        let message = self.loss.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let raised = session.raise(ErrorKind::Io, message);
        self.note_raised(session);
        Err(raised)
    }

    /// The `exit` of a signal may have taken the error's place, and then the finaliser still has to report it.
    #[cold]
    fn note_raised(&self, session: &Session) {
        if session.signal().is_none() {
            self.is_loss_due.store(false, Relaxed);
        }
    }
}
