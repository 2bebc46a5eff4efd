//! How paths are written. Programs and messages get them with `/` on every system.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

/// With `/` between its parts.
#[inline]
pub fn slashed(path: &str) -> Cow<'_, str> {
    path.into()
}

/// The start of a path that says where it leads from, if that is not the working directory.
#[inline]
pub fn root(path: &[u8]) -> &[u8] {
    &path[..usize::from(path.starts_with(b"/"))]
}

pub(crate) fn canonical(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Where `TMPDIR` names none.
pub fn temporary_folder() -> PathBuf {
    "/tmp".into()
}

/// From the decoded path of a `file:` URI.
pub fn from_uri(path: Vec<u8>) -> Option<PathBuf> {
    cfg_select! {
        unix => super::processes::word(path).ok().map(PathBuf::from),
        _ => String::from_utf8(path).ok().map(PathBuf::from),
    }
}

/// The reverse, for an absolute path.
pub fn for_uri(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}
