//! A mode says only whether a file is read-only, and no file is waited for.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_DELETE,
    GetFileInformationByHandle, WRITE_DAC,
};

use crate::Link;
pub use crate::plain_files::*;

/// It has its folder's rights, so nobody else can open it until it is closed.
pub fn create(path: &Path, _: u32) -> io::Result<File> {
    let access = GENERIC_READ | GENERIC_WRITE | WRITE_DAC;
    File::options().write(true).create_new(true).access_mode(access).share_mode(FILE_SHARE_DELETE).open(path)
}

pub fn open_folder(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(flags(Link::Followed)).open(path)
}

/// They have the rights of the folder above, which for the user's own temporary files and cache are private.
pub fn private_folders() -> DirBuilder {
    DirBuilder::new()
}

pub fn mode(about: &Metadata) -> u32 {
    match about.permissions().readonly() {
        _ if about.is_dir() => 0o777,
        true => 0o444,
        false => 0o666,
    }
}

/// On a folder, the mark means something else.
fn permissions(about: &Metadata, mode: u32) -> Permissions {
    let mut permissions = about.permissions();
    permissions.set_readonly(if about.is_dir() { permissions.readonly() } else { mode & 0o200 == 0 });
    permissions
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, permissions(&path.metadata()?, mode))
}

pub fn set_mode_of(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(permissions(&file.metadata()?, mode))
}

/// A link must say whether it leads to a folder, and is followed only if it is written with `\`.
pub fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    let target: PathBuf = target.components().collect();
    let is_folder = path.parent().is_some_and(|folder| folder.join(&target).is_dir());
    if is_folder { symlink_dir(target, path) } else { symlink_file(target, path) }
}

/// What opens a folder as well as a file.
pub(super) fn flags(link: Link) -> u32 {
    match link {
        Link::Followed => FILE_FLAG_BACKUP_SEMANTICS,
        Link::Refused => FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT,
    }
}

pub fn identity(path: &Path, link: Link) -> Option<(u64, u64)> {
    let file = File::options().access_mode(0).custom_flags(flags(link)).open(path).ok()?;
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the file is open, and the pointer is to a local.
    super::checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) }).ok()?;
    Some((about.dwVolumeSerialNumber.into(), u64::from(about.nFileIndexHigh) << 32 | u64::from(about.nFileIndexLow)))
}
