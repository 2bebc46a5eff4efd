//! The standard streams, when a program names them by a path such as `/dev/stdout`.
//!
//! They are the host's. Opening the path anew would overtake what `print` has buffered, miss what `readLine` has read
//! ahead, and empty a file that the output is being added to.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nyash_kernel::{Raised, Session, Stream};

use crate::patience::Patience;
use crate::scratch::append_bytes;
use crate::stdin::Reader;
use crate::system::{MAX_LINKS, failed};

#[derive(Clone, Copy)]
pub enum Standard {
    Input,
    Output(Stream),
}

/// With their descriptors.
const STREAMS: [(Standard, &str); 3] =
    [(Standard::Input, "0"), (Standard::Output(Stream::Output), "1"), (Standard::Output(Stream::Error), "2")];

/// Where a process finds its own descriptors.
const FOLDERS: [&str; 3] = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"];

/// The stream that a path names, itself or through links, as `/dev/stdout` and a container's log file do.
pub fn named_by(path: &str) -> Option<Standard> {
    // These mean the same on a system that has no such files.
    match path {
        "/dev/stdin" => return Some(Standard::Input),
        "/dev/stdout" => return Some(Standard::Output(Stream::Output)),
        "/dev/stderr" => return Some(Standard::Output(Stream::Error)),
        _ => {}
    }
    let mut path = PathBuf::from(path);
    for _ in 0..MAX_LINKS {
        let (folder, name) = (path.parent()?, path.file_name()?);
        if let Some(&(stream, _)) = STREAMS.iter().find(|&&(_, descriptor)| name == descriptor)
            && has_own_descriptors(folder)
        {
            return Some(stream);
        }
        path = folder.join(fs::read_link(&path).ok()?);
    }
    None
}

/// Whether the path could name a stream even if it is no link.
pub fn ends_in_descriptor(path: &str) -> bool {
    Path::new(path).file_name().is_some_and(|name| STREAMS.iter().any(|&(_, descriptor)| name == descriptor))
}

fn has_own_descriptors(folder: &Path) -> bool {
    let folder = fs::canonicalize(Path::new(".").join(folder)).unwrap_or_else(|_| folder.to_owned());
    FOLDERS.iter().any(|own| fs::canonicalize(own).unwrap_or_else(|_| own.into()) == folder)
}

/// As with a file, other readers see the bytes at once.
pub fn write(session: &Session, stream: Stream, bytes: &[u8]) -> Result<(), Raised> {
    session.write_bytes(stream, bytes)?;
    session.flush()
}

/// At most that many bytes, and fewer only at the end.
pub fn read_bytes(session: &Session, path: &str, most: usize, reader: Reader) -> Result<Vec<u8>, Raised> {
    session.flush()?;
    let (mut bytes, mut patience) = (Vec::new(), Patience::default());
    while bytes.len() < most {
        session.poll()?;
        session.admit(bytes.len())?;
        let answer = reader.ask(session, &mut patience, |host| {
            if most == usize::MAX { host.read_bytes() } else { host.read_at_most(most - bytes.len()) }
        });
        match answer? {
            Ok(more) if more.is_empty() => break,
            Ok(more) => append_bytes(session, &mut bytes, &more)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                // A host may end a read early when it interrupts the run.
                session.poll()?;
                return Err(failed(session, "read", path, error));
            }
        }
    }
    Ok(bytes)
}
