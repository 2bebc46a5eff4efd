//! The temporary file through which a file is replaced in one step. The command uses it too.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nyash_os::{files, rights};
use tempfile::{Builder, NamedTempFile};

use crate::system::MAX_LINKS;

/// Whatever `make` puts under a new name in the folder of `path`. It is made directly, since `tempfile` would put that
/// name, which means nothing to the user, into each error.
pub(crate) fn make_beside<T>(
    path: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    Builder::new().prefix(".nyash").make_in(path.parent().unwrap_or(path), make)
}

/// For a file that is to be replaced. A rename asks only whether its folder may be written.
pub(crate) fn expect_writable(old: &Metadata) -> io::Result<()> {
    if old.permissions().readonly() { Err(io::Error::other("the file is read-only")) } else { Ok(()) }
}

/// A file of these bytes in the folder of `path`.
pub fn beside(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = make_beside(path, |name| files::create(name, mode))?;
    draft.as_file_mut().write_all(bytes)?;
    Ok(draft)
}

/// The new contents of one of the user's files. At every moment the file is whole, either old or new. It keeps its
/// permissions, and a link to it stays a link.
pub struct Replacement {
    new: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    /// The file need not exist.
    pub fn of(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Ok(about) => Some(expect_writable(&about).and_then(|()| File::options().write(true).open(path))?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let path = end_of_links(path);
        let new = beside(&path, if old.is_some() { 0o600 } else { 0o666 }, bytes)?;
        if let Some(old) = old {
            rights::copy(&old, new.as_file())?;
        }
        Ok(Self { new, path })
    }

    /// Waits until the new contents are on the disk, and then puts them in place.
    pub fn save(self) -> io::Result<()> {
        self.new.as_file().sync_all()?;
        self.put_in_place()
    }

    pub(crate) fn put_in_place(self) -> io::Result<()> {
        let (file, draft) = self.new.into_parts();
        files::close(file)?;
        Ok(draft.persist(&self.path)?)
    }
}

/// Unlike `canonicalize`, it also follows a link to a file that is yet to be made.
fn end_of_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}
