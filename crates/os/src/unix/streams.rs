//! The standard streams, without the standard library's buffers and locks. So all of it is safe in a signal's handler.

use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use crate::Standard;

/// A pipe that is ready takes this much without waiting.
pub const PIPE_PIECE: usize = libc::PIPE_BUF;

/// From stdin. A signal interrupts it.
pub fn read(buffer: &mut [u8]) -> io::Result<usize> {
    retrying(Standard::Input, |mut file| file.read(buffer))
}

/// A terminal that has been closed is a reader that has gone. An error would cut short the clean-up that SIGHUP starts.
pub fn write(stream: Standard, bytes: &[u8]) -> io::Result<usize> {
    retrying(stream, |mut file| match file.write(bytes) {
        Err(error) if is_hang_up(&error, file) => Err(io::ErrorKind::BrokenPipe.into()),
        written => written,
    })
}

/// Whether the stream can be read or written within that time. A signal interrupts it.
pub fn is_ready_within(stream: Standard, spell: Duration) -> io::Result<bool> {
    wait_for(stream, spell.as_millis() as i32)
}

/// A copy of the stream that no child inherits, and that a [`redirect`] leaves as it is.
pub fn set_aside(stream: Standard) -> io::Result<File> {
    // SAFETY: the standard streams stay open.
    unsafe { BorrowedFd::borrow_raw(stream as i32) }.try_clone_to_owned().map(File::from)
}

/// Puts a file or a pipe in the stream's place, for this process and its children.
pub fn redirect(stream: Standard, to: impl Into<OwnedFd>) -> io::Result<()> {
    let to = to.into();
    // SAFETY: both are open, and a standard stream has no owner that would close it.
    if unsafe { libc::dup2(to.as_raw_fd(), stream as i32) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn wait_for(stream: Standard, milliseconds: i32) -> io::Result<bool> {
    let events = if stream == Standard::Input { libc::POLLIN } else { libc::POLLOUT };
    // SAFETY: the pointer is to one `pollfd`.
    match unsafe { libc::poll(&mut libc::pollfd { fd: stream as i32, events, revents: 0 }, 1, milliseconds) } {
        -1 => Err(io::Error::last_os_error()),
        ready => Ok(ready == 1),
    }
}

/// Waits, if the process that started this one has left the stream non-blocking.
fn retrying(stream: Standard, mut attempt: impl FnMut(&File) -> io::Result<usize>) -> io::Result<usize> {
    // SAFETY: the standard streams stay open, and this file is never dropped.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(stream as i32) });
    loop {
        match attempt(&file) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => _ = wait_for(stream, -1)?,
            result => return result,
        }
    }
}

fn is_hang_up(error: &io::Error, file: &File) -> bool {
    error.raw_os_error() == Some(libc::EIO) && file.metadata().is_ok_and(|about| about.file_type().is_char_device())
}
