//! The temporary file through which `build` and `fmt` replace a file in one step.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

/// A file of these bytes in the folder of `path`. It is opened and written directly, since `tempfile` would put its
/// name, which means nothing to the user, into each error.
pub fn beside(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let create = |name: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(name);
    let mut draft = Builder::new().prefix(".nyash").make_in(path.parent().unwrap_or(path), create)?;
    draft.as_file_mut().write_all(bytes)?;
    Ok(draft)
}
