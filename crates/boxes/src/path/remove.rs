//! Removes a tree, through [`folders`], which no link can lead astray. `fs::remove_dir_all` is as careful, but no limit could end it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use nyash_kernel::Raised;
use nyash_os::{Found, folders};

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
    handle: folders::Folder,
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
            } else if let Some(name) = open.pop().map(|closed| closed.name) {
                self.unlink(&open, &name, true)?;
            }
        }
        Ok(())
    }

    /// Opens an entry of the innermost folder, or removes it if it is no folder.
    fn take(&self, open: &mut Vec<Folder>, name: OsString) -> Result<(), E> {
        (self.poll)()?;
        match folders::open(innermost(open), &name, self.unlocks) {
            Ok(Found::Folder(handle)) => open.push(Folder { handle, name, waiting: Vec::new(), is_read: false }),
            Ok(Found::Other) => self.unlink(open, &name, false)?,
            Ok(Found::Nothing) => {}
            Err(error) => return Err(self.failure(open, Some(&name), error)),
        }
        Ok(())
    }

    /// Removes the files of the innermost folder, and notes its other entries.
    fn sweep(&self, open: &mut [Folder]) -> Result<(), E> {
        let (last, mut waiting, mut swept) = (open.len() - 1, Vec::new(), Ok(()));
        let listed = folders::list(&open[last].handle, &mut |name, may_be_folder| {
            swept = (self.poll)();
            if may_be_folder {
                waiting.push(name.to_owned());
            } else if swept.is_ok() {
                swept = self.unlink(open, name, false);
            }
            swept.is_ok() && waiting.len() < BATCH
        });
        swept?;
        listed.map_err(|error| self.failure(open, None, error))?;
        (open[last].is_read, open[last].waiting) = (waiting.len() < BATCH, waiting);
        Ok(())
    }

    fn unlink(&self, open: &[Folder], name: &OsStr, is_folder: bool) -> Result<(), E> {
        folders::remove(innermost(open), name, is_folder).map_err(|error| self.failure(open, Some(name), error))
    }

    fn failure(&self, open: &[Folder], name: Option<&OsStr>, error: io::Error) -> E {
        let path: PathBuf = open.iter().map(|folder| &*folder.name).chain(name).collect();
        (self.refused)(&path, error)
    }
}

fn innermost(open: &[Folder]) -> Option<&folders::Folder> {
    open.last().map(|folder| &folder.handle)
}
