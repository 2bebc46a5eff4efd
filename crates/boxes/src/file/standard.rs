//! The standard streams, when a program names them by a path such as `/dev/stdout`.
//!
//! They are the host's. Opening the path anew would overtake what `print` has buffered, miss what `readLine` has read
//! ahead, and empty a file that the output is being added to.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nyash_kernel::{Raised, Session, Stream};

use crate::scratch::append_bytes;
use crate::system::failed;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub enum Standard {
    Input,
    Output(Stream),
}

const NAMES: [(Standard, [&str; 3]); 3] = [
    (Standard::Input, ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]),
    (Standard::Output(Stream::Output), ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]),
    (Standard::Output(Stream::Error), ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"]),
];

/// The stream that a path names, itself or through links, as a container's log file does.
pub fn named_by(path: &str) -> Option<Standard> {
    let mut path = PathBuf::from(path);
    for _ in 0..MAX_LINKS {
        if let Some((stream, _)) =
            NAMES.iter().find(|(_, names)| names.iter().any(|name| path == Path::new(name)))
        {
            return Some(*stream);
        }
        path = path.parent()?.join(fs::read_link(&path).ok()?);
    }
    None
}

/// As with a file, other readers see the bytes at once.
pub fn write(session: &Session, stream: Stream, bytes: &[u8]) -> Result<(), Raised> {
    session.write_bytes(stream, bytes)?;
    session.flush()
}

pub fn read_rest(session: &Session, path: &str) -> Result<Vec<u8>, Raised> {
    session.flush()?;
    let mut bytes = Vec::new();
    loop {
        session.poll()?;
        session.admit(bytes.len())?;
        match session.host().read_bytes() {
            Ok(more) if more.is_empty() => return Ok(bytes),
            Ok(more) => append_bytes(session, &mut bytes, &more)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                // A host may end a read early when it interrupts the run.
                session.poll()?;
                return Err(failed(session, "read", path, error));
            }
        }
    }
}
