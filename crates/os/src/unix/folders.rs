//! Folders that are held open while they are emptied. Each name is sought in one that is open already, so a link that another process
//! puts in a folder's place meanwhile leads nowhere. Without a folder, a name is a path.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::Found;

pub struct Folder(OwnedFd);

fn handle(folder: Option<&Folder>) -> BorrowedFd<'_> {
    folder.map_or(AT_FDCWD, |folder| folder.0.as_fd())
}

/// If it `unlocks`, a folder of the user's is first made readable and writable.
pub fn open(within: Option<&Folder>, name: &OsStr, unlocks: bool) -> io::Result<Found<Folder>> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let enter = || openat(handle(within), name, flags, Mode::empty());
    let entered = match enter() {
        Err(Errno::EACCES) if unlocks => {
            fchmodat(handle(within), name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink).and_then(|()| enter())
        }
        entered => entered,
    };
    match entered {
        Ok(opened) => {
            if unlocks {
                _ = fchmod(&opened, Mode::S_IRWXU);
            }
            Ok(Found::Folder(Folder(opened)))
        }
        Err(Errno::ENOENT) => Ok(Found::Nothing),
        Err(Errno::ENOTDIR | Errno::ELOOP) => Ok(Found::Other),
        Err(error) => Err(error.into()),
    }
}

/// Shows `visit` each name from the first, and whether that may be a folder's, for as long as it gives true.
pub fn list(folder: &Folder, visit: &mut dyn FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
    // Dropping the iterator rewinds the folder.
    for entry in Dir::from_fd(folder.0.try_clone()?)?.iter() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." && !visit(name, matches!(entry.file_type(), Some(Type::Directory) | None)) {
            break;
        }
    }
    Ok(())
}

/// A folder must be empty. What is not there counts as removed.
pub fn remove(within: Option<&Folder>, name: &OsStr, is_folder: bool) -> io::Result<()> {
    let kind = if is_folder { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir };
    match unlinkat(handle(within), name, kind) {
        Ok(()) | Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
