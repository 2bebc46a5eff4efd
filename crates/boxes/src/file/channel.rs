//! What a path leads to, which is a file or one of the host's streams, and the calls that read or write all of one.

use nyash_kernel::{Outcome, Raised, Session};
use nyash_os::{Link, files};

use super::Mode;
use super::standard::{self, Standard};
use super::stream::{self, Stream};
use crate::buffer;
use crate::call::Call;
use crate::stdin::{self, Reader};
use crate::system::failed;

/// What messages call the input of ConsoleBox.
const INPUT: &str = "stdin";

pub enum Channel {
    File(Stream),
    Standard(Standard),
}

impl Channel {
    pub(super) fn open(session: &Session, path: &str, mode: Mode) -> Result<Self, Raised> {
        session.send_held()?;
        // Most paths end in no link, and so lead to no standard stream. Opening them shows that without another call.
        if files::CAN_REFUSE_LINKS
            && !standard::ends_in_descriptor(path)
            && let Ok(stream) = Stream::open(session, path, mode, Link::Refused)?
        {
            return Ok(Self::File(stream));
        }
        match (standard::named_by(path), mode) {
            (Some(input @ Standard::Input), Mode::Read | Mode::ReadWrite) => Ok(Self::Standard(input)),
            (Some(output @ Standard::Output(_)), Mode::Write | Mode::Append | Mode::ReadWrite) => {
                Ok(Self::Standard(output))
            }
            (Some(_), _) => Err(wrong_way(session, "open", path)),
            (None, _) => Stream::open(session, path, mode, Link::Followed)?
                .map(Self::File)
                .map_err(|error| failed(session, "open", path, error)),
        }
    }

    pub fn footprint(&self) -> usize {
        match self {
            Self::File(stream) => stream.footprint(),
            Self::Standard(_) => 0,
        }
    }

    pub fn read_buffer(&mut self, session: &Session, path: &str, most: usize) -> Outcome {
        let mut bytes = Vec::new();
        match self {
            Self::File(stream) => stream.read_bytes(session, path, &mut bytes, most)?,
            Self::Standard(Standard::Input) => {
                bytes = standard::read_bytes(session, path, most, Reader::Session)?
            }
            Self::Standard(Standard::Output(_)) => return Err(wrong_way(session, "read", path)),
        }
        fitted_buffer(session, bytes)
    }

    pub fn read_text(&mut self, session: &Session, path: &str) -> Outcome {
        match self {
            Self::File(stream) => stream.rest(session, path),
            Self::Standard(Standard::Input) => input_text(session, path, Reader::Session),
            Self::Standard(Standard::Output(_)) => Err(wrong_way(session, "read", path)),
        }
    }

    pub fn read_line(&mut self, c: &Call, path: &str) -> Outcome {
        match self {
            Self::File(stream) => stream.line(c.session, path),
            Self::Standard(Standard::Input) => stdin::read_line(c, Reader::Session),
            Self::Standard(Standard::Output(_)) => Err(wrong_way(c.session, "read", path)),
        }
    }

    pub fn write(&mut self, session: &Session, path: &str, bytes: &[u8]) -> Result<(), Raised> {
        match self {
            Self::File(stream) => stream.write(session, path, bytes),
            Self::Standard(Standard::Output(stream)) => standard::write(session, *stream, bytes),
            Self::Standard(Standard::Input) => Err(wrong_way(session, "write", path)),
        }
    }

    pub fn close(self, session: &Session, path: &str) -> Result<(), Raised> {
        match self {
            Self::File(stream) => stream.close(session, path),
            Self::Standard(_) => Ok(()),
        }
    }
}

pub(super) fn wrong_way(session: &Session, action: &str, path: &str) -> Raised {
    failed(session, action, path, "the standard input can only be read, and the outputs only written")
}

/// All the text of a file.
pub fn read_whole(session: &Session, path: &str) -> Outcome {
    Channel::open(session, path, Mode::Read)?.read_text(session, path)
}

/// The rest of the host's input, as text.
pub fn read_input(session: &Session) -> Outcome {
    input_text(session, INPUT, Reader::Task)
}

pub fn read_input_bytes(session: &Session) -> Outcome {
    fitted_buffer(session, standard::read_bytes(session, INPUT, usize::MAX, Reader::Task)?)
}

fn input_text(session: &Session, path: &str, reader: Reader) -> Outcome {
    let text = stream::decode(session, path, &standard::read_bytes(session, path, usize::MAX, reader)?, 0)?;
    session.text(&text)
}

fn fitted_buffer(session: &Session, mut bytes: Vec<u8>) -> Outcome {
    bytes.shrink_to_fit();
    buffer::adopt(session, bytes)
}

/// Whether the path leads to a standard stream, a pipe or a device, none of which can be replaced.
#[cfg(feature = "system")]
pub fn is_stream(path: &str) -> bool {
    match std::fs::symlink_metadata(path) {
        Ok(about) if !about.is_file() => {
            standard::named_by(path).is_some() || std::fs::metadata(path).is_ok_and(|end| !end.is_file())
        }
        Ok(_) => false,
        Err(_) => path.starts_with("/dev/") && standard::named_by(path).is_some(),
    }
}

/// Makes these bytes all that a file holds.
pub fn write_whole(session: &Session, path: &str, bytes: &[u8]) -> Result<(), Raised> {
    let mut channel = Channel::open(session, path, Mode::Write)?;
    channel.write(session, path, bytes)?;
    channel.close(session, path)
}
