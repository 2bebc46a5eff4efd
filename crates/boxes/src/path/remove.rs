//! Removes a tree. Each name is sought in a folder that is already open, so a link that another process puts in a folder's
//! place meanwhile leads nowhere. `fs::remove_dir_all` is as careful, but no limit could end it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use nyash_kernel::Raised;

use super::entry::named_entry;
use crate::call::{Call, quoted};
use crate::system::{self, failed};

/// A folder with more folders than this in it is read again for the others, so that memory stays small.
const BATCH: usize = 1024;

pub fn remove_all(c: &Call) -> Result<(), Raised> {
    let given = system::path(c, 0)?;
    let Some(path) = named_entry(given) else {
        let refused = "refuses the root, the empty path, `.` and `..`, so it leaves";
        return Err(c.unusable(format_args!("{refused} {} alone", quoted(given))));
    };
    let refused = |path: &Path, error| failed(c.session, "remove", &path.to_string_lossy(), error);
    Removal { unlocks: false, poll: &|| c.session.poll(), refused: &refused }.run(path)
}

/// Removes a temporary tree of ours, to the end, and with any folders in it that have been made read-only.
pub fn discard(path: &Path) -> io::Result<()> {
    Removal { unlocks: true, poll: &|| Ok(()), refused: &|_, error| error }.run(path)
}

struct Removal<'a, E> {
    unlocks: bool,
    poll: &'a dyn Fn() -> Result<(), E>,
    refused: &'a dyn Fn(&Path, io::Error) -> E,
}

struct Folder {
    handle: OwnedFd,
    /// In the folder before it. That of the first is the whole path.
    name: OsString,
    /// Entries that may be folders.
    waiting: Vec<OsString>,
    is_read: bool,
}

impl<E> Removal<'_, E> {
    fn run(&self, path: &Path) -> Result<(), E> {
        let mut open: Vec<Folder> = Vec::new();
        self.take(&mut open, path.into())?;
        while let Some(folder) = open.last_mut() {
            if let Some(name) = folder.waiting.pop() {
                self.take(&mut open, name)?;
            } else if !folder.is_read {
                self.sweep(&mut open)?;
            } else if let Some(Folder { name, .. }) = open.pop() {
                self.unlink(&open, &name, UnlinkatFlags::RemoveDir)?;
            }
        }
        Ok(())
    }

    /// Opens an entry of the innermost folder, or removes it if it is no folder.
    fn take(&self, open: &mut Vec<Folder>, name: OsString) -> Result<(), E> {
        (self.poll)()?;
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let enter = || openat(innermost(open), &*name, flags, Mode::empty());
        let entered = match enter() {
            Err(Errno::EACCES) if self.unlocks => {
                fchmodat(innermost(open), &*name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)
                    .and_then(|()| enter())
            }
            entered => entered,
        };
        match entered {
            Ok(handle) => {
                if self.unlocks {
                    _ = fchmod(&handle, Mode::S_IRWXU);
                }
                open.push(Folder { handle, name, waiting: Vec::new(), is_read: false });
                Ok(())
            }
            Err(Errno::ENOENT) => Ok(()),
            Err(Errno::ENOTDIR | Errno::ELOOP) => self.unlink(open, &name, UnlinkatFlags::NoRemoveDir),
            Err(error) => Err(self.failure(open, Some(&name), error.into())),
        }
    }

    /// Removes the files of the innermost folder, and notes its other entries.
    fn sweep(&self, open: &mut [Folder]) -> Result<(), E> {
        let unreadable = |error| self.failure(open, None, error);
        let handle = innermost(open).try_clone_to_owned().map_err(unreadable)?;
        let mut listing = Dir::from_fd(handle).map_err(|error| unreadable(error.into()))?;
        let mut waiting = Vec::new();
        // Dropping the iterator rewinds the folder.
        for entry in listing.iter() {
            (self.poll)()?;
            let entry = entry.map_err(|error| unreadable(error.into()))?;
            match (OsStr::from_bytes(entry.file_name().to_bytes()), entry.file_type()) {
                (name, _) if name == "." || name == ".." => {}
                (name, Some(Type::Directory) | None) => waiting.push(name.to_owned()),
                (name, Some(_)) => self.unlink(open, name, UnlinkatFlags::NoRemoveDir)?,
            }
            if waiting.len() == BATCH {
                break;
            }
        }
        let folder = open.last_mut().expect("a folder is open");
        (folder.is_read, folder.waiting) = (waiting.len() < BATCH, waiting);
        Ok(())
    }

    fn unlink(&self, open: &[Folder], name: &OsStr, kind: UnlinkatFlags) -> Result<(), E> {
        match unlinkat(innermost(open), name, kind) {
            Ok(()) | Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(()),
            Err(error) => Err(self.failure(open, Some(name), error.into())),
        }
    }

    fn failure(&self, open: &[Folder], name: Option<&OsStr>, error: io::Error) -> E {
        let path: PathBuf = open.iter().map(|folder| &*folder.name).chain(name).collect();
        (self.refused)(&path, error)
    }
}

fn innermost(open: &[Folder]) -> BorrowedFd<'_> {
    open.last().map_or(AT_FDCWD, |folder| folder.handle.as_fd())
}
