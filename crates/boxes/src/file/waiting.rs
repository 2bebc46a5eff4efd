//! System calls on a pipe or a device, whose other end may never answer.
//!
//! None of them blocks. The wait is here instead, in short spells, so the limits hold in any host, signals or none.

use std::fs::{File, OpenOptions};
use std::io;

use nyash_kernel::{POLL_INTERVAL, Raised, Session};

#[derive(Clone, Copy)]
pub enum Direction {
    In,
    Out,
}

/// What opening does if the last name of the path is a link.
#[derive(Clone, Copy)]
pub enum Link {
    Followed,
    Refused,
}

/// The outer error is the end of the run, and the inner one the system's.
pub type Waited<T> = Result<io::Result<T>, Raised>;

pub fn open(session: &Session, options: &mut OpenOptions, path: &str, link: Link) -> Waited<File> {
    platform::never_block(options, link);
    loop {
        match options.open(path) {
            Err(error) if is_passing(&error) || platform::lacks_reader(&error, path) => {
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
    while !platform::is_ready_within(file, direction, spell) {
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

#[cfg(all(unix, feature = "system"))]
mod platform {
    use std::fs::{self, File, OpenOptions};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    use std::time::Duration;

    use nix::errno::Errno;
    use nix::libc;
    use nix::poll::{PollFd, PollFlags, poll};

    use super::{Direction, Link};

    pub fn never_block(options: &mut OpenOptions, link: Link) {
        options.custom_flags(match link {
            Link::Followed => libc::O_NONBLOCK,
            Link::Refused => libc::O_NONBLOCK | libc::O_NOFOLLOW,
        });
    }

    pub fn lacks_reader(error: &io::Error, path: &str) -> bool {
        error.raw_os_error() == Some(libc::ENXIO)
            && fs::metadata(path).is_ok_and(|about| about.file_type().is_fifo())
    }

    /// A failure counts as ready, since the read or the write will then report it.
    pub fn is_ready_within(file: &File, direction: Direction, spell: Duration) -> bool {
        let events = match direction {
            Direction::In => PollFlags::POLLIN,
            Direction::Out => PollFlags::POLLOUT,
        };
        let ready = poll(&mut [PollFd::new(file.as_fd(), events)], spell.as_millis() as u16);
        !matches!(ready, Ok(0) | Err(Errno::EINTR))
    }
}

#[cfg(not(all(unix, feature = "system")))]
mod platform {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::time::Duration;

    pub fn never_block(_: &mut OpenOptions, _: super::Link) {}

    pub fn lacks_reader(_: &io::Error, _: &str) -> bool {
        false
    }

    pub fn is_ready_within(_: &File, _: super::Direction, _: Duration) -> bool {
        true
    }
}
