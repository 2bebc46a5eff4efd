//! Opening and closing files, their modes, and links.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use crate::{Direction, Link};

/// Whether [`never_block`] heeds [`Link::Refused`].
pub const CAN_REFUSE_LINKS: bool = true;

/// Neither opening nor using the file will wait for a pipe's other end.
pub fn never_block(options: &mut OpenOptions, link: Link) {
    options.custom_flags(match link {
        Link::Followed => libc::O_NONBLOCK,
        Link::Refused => libc::O_NONBLOCK | libc::O_NOFOLLOW,
    });
}

/// Whether opening has failed only since a pipe has no reader yet.
pub fn lacks_reader(error: &io::Error, path: &str) -> bool {
    error.raw_os_error() == Some(libc::ENXIO) && fs::metadata(path).is_ok_and(|about| about.file_type().is_fifo())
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

/// Some file systems report a failed write only here.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// A file that must not exist yet, open for writing.
pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// For a lock on it, where there can be one.
pub fn open_folder(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// It makes folders that are for the user alone.
pub fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

pub fn mode(about: &Metadata) -> u32 {
    about.mode()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_mode_of(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// The same for all paths to one file, and for no other file. With [`Link::Refused`], a link has its own.
pub fn identity(path: &Path, link: Link) -> Option<(u64, u64)> {
    let about = match link {
        Link::Followed => path.metadata(),
        Link::Refused => path.symlink_metadata(),
    };
    about.ok().map(|about| (about.dev(), about.ino()))
}
