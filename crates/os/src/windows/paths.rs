//! A path may have `\` or `/` between its parts, and a drive or a share before them.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

pub fn slashed(path: &str) -> Cow<'_, str> {
    path.replace('\\', "/").into()
}

/// Such as `C:\`, `\\server\share\` or `\`.
pub fn root(path: &[u8]) -> &[u8] {
    let text = path.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let prefix = match Path::new(text).components().next() {
        Some(Component::Prefix(prefix)) => prefix.as_os_str().len(),
        _ => 0,
    };
    &path[..prefix + usize::from(matches!(path.get(prefix), Some(b'/' | b'\\')))]
}

/// Without `\\?\`, unless it needs that.
pub(crate) fn canonical(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

pub fn temporary_folder() -> PathBuf {
    std::env::temp_dir()
}

/// There a drive comes after a `/`, and a share is its server's name and a path.
pub fn from_uri(path: Vec<u8>) -> Option<PathBuf> {
    let path = String::from_utf8(path).ok()?;
    Some(path.strip_prefix('/').map_or_else(|| format!("//{path}").into(), PathBuf::from))
}

pub fn for_uri(path: &Path) -> Vec<u8> {
    let path = slashed(&path.to_string_lossy()).into_owned();
    path.strip_prefix("//").map_or_else(|| format!("/{path}"), String::from).into()
}
