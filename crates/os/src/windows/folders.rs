//! Names are sought by whole paths. But a folder that is open here is shared only for reading, so no link can take its place.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt};
use std::path::PathBuf;

use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;

use super::files;
use crate::{Found, Link};

pub struct Folder {
    path: PathBuf,
    _held: File,
}

fn path_of(within: Option<&Folder>, name: &OsStr) -> PathBuf {
    within.map_or_else(|| name.into(), |folder| folder.path.join(name))
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn open(within: Option<&Folder>, name: &OsStr, _: bool) -> io::Result<Found<Folder>> {
    let path = path_of(within, name);
    let opened = path.symlink_metadata().and_then(|about| {
        let mut options = File::options();
        options.read(true).share_mode(FILE_SHARE_READ).custom_flags(files::flags(Link::Refused));
        about.is_dir().then(|| options.open(&path)).transpose()
    });
    match opened {
        Ok(Some(held)) if held.metadata()?.is_dir() => Ok(Found::Folder(Folder { path, _held: held })),
        Ok(_) => Ok(Found::Other),
        Err(error) if is_absence(&error) => Ok(Found::Nothing),
        Err(error) => Err(error),
    }
}

pub fn list(folder: &Folder, visit: &mut dyn FnMut(&OsStr, bool) -> bool) -> io::Result<()> {
    for entry in folder.path.read_dir()? {
        let entry = entry?;
        if !visit(&entry.file_name(), entry.file_type()?.is_dir()) {
            break;
        }
    }
    Ok(())
}

/// A link to a folder is removed as a folder is. What is read-only may first have to be made writable.
pub fn remove(within: Option<&Folder>, name: &OsStr, is_folder: bool) -> io::Result<()> {
    let path = path_of(within, name);
    let removed = path.symlink_metadata().and_then(|about| {
        let remove = if is_folder || about.file_type().is_symlink_dir() { fs::remove_dir } else { fs::remove_file };
        let mut permissions = about.permissions();
        match remove(&path) {
            Err(_) if permissions.readonly() && !about.is_symlink() => {
                #[allow(clippy::permissions_set_readonly_false, reason = "here it gives nobody any right")]
                permissions.set_readonly(false);
                fs::set_permissions(&path, permissions).and_then(|()| remove(&path))
            }
            removed => removed,
        }
    });
    removed.or_else(|error| if is_absence(&error) { Ok(()) } else { Err(error) })
}
