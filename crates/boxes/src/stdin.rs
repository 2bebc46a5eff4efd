//! Reads the host's input, for ConsoleBox and for a file that stands for it.

use std::io;

use nyash_kernel::{ErrorKind, Halt, Host, Outcome, Raised, Session, Value};

use crate::call::Call;
use crate::patience::Patience;

/// Who has to wait when no input is there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Task,
    /// For stdin as a file, since files let no other task run.
    Session,
}

impl Reader {
    /// One try at the host's input.
    #[inline]
    pub fn ask<T>(
        self,
        session: &Session,
        patience: &mut Patience,
        read: impl FnOnce(&dyn Host) -> io::Result<T>,
    ) -> Result<io::Result<T>, Raised> {
        let host = session.host();
        if self == Self::Session || patience.before_looking(session)? {
            return Ok(read(host));
        }
        host.let_reads_block(false);
        let answer = read(host);
        host.let_reads_block(true);
        Ok(match answer {
            // The caller tries again after either.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::ErrorKind::Interrupted.into()),
            answer => answer.inspect(|_| patience.note_progress()),
        })
    }
}

pub fn read_line(c: &Call, reader: Reader) -> Outcome {
    if !c.session.host().has_line_ready() {
        c.session.flush()?;
    }
    let mut patience = Patience::default();
    loop {
        c.session.poll()?;
        return match reader.ask(c.session, &mut patience, |host| host.read_line())? {
            Ok(line) => line.map_or(Ok(Value::NULL), |line| c.session.text(&line)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Err(c.session.stop(Halt::MemoryLimit))
            }
            Err(error) => Err(c.session.raise(ErrorKind::Io, format!("cannot read the input: {error}"))),
        };
    }
}
