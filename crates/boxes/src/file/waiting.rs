//! System calls on a pipe or a device, whose other end may never answer.
//!
//! None of them blocks. The wait is here instead, in short spells, so the limits hold in any host, signals or none.

use std::fs::{File, OpenOptions};
use std::io;

use nyash_kernel::{POLL_INTERVAL, Raised, Session};
use nyash_os::{Direction, Link, files};

/// The outer error is the end of the run, and the inner one the system's.
pub type Waited<T> = Result<io::Result<T>, Raised>;

pub fn open(session: &Session, options: &mut OpenOptions, path: &str, link: Link) -> Waited<File> {
    files::never_block(options, link);
    loop {
        match options.open(path) {
            Err(error) if is_passing(&error) || files::lacks_reader(&error, path) => {
                session.poll()?;
                session.flush()?;
                std::thread::sleep(POLL_INTERVAL);
            }
            opened => return Ok(opened),
        }
    }
}

/// Returns once the file can be read or written. What the program has printed is shown before any wait.
pub fn until_ready(session: &Session, file: &File, direction: Direction) -> Result<(), Raised> {
    let mut spell = std::time::Duration::ZERO;
    while !files::is_ready_within(file, direction, spell) {
        session.poll()?;
        session.flush()?;
        spell = POLL_INTERVAL;
    }
    Ok(())
}

/// Whether the call only has to be made again.
pub fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}
