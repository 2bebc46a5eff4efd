//! The temporary file through which the command replaces a file in one step.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use tempfile::{Builder, NamedTempFile};

use crate::permissions;

/// A file of these bytes in the folder of `path`. It is opened and written directly, since `tempfile` would put its
/// name, which means nothing to the user, into each error.
pub fn beside(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let create = |name: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(name);
    let mut draft = Builder::new().prefix(".nyash").make_in(path.parent().unwrap_or(path), create)?;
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
        if !path.try_exists()? {
            return Ok(Self { new: beside(path, 0o666, bytes)?, path: path.to_owned() });
        }
        let path = path.canonicalize()?;
        // A rename asks only whether the folder may be written.
        if fs::metadata(&path)?.permissions().readonly() {
            return Err(io::Error::other("the file is read-only"));
        }
        let old = fs::File::options().write(true).open(&path)?;
        let new = beside(&path, 0o600, bytes)?;
        permissions::copy(&old, new.as_file())?;
        Ok(Self { new, path })
    }

    pub fn save(self) -> io::Result<()> {
        self.new.as_file().sync_all()?;
        self.new.persist(&self.path)?;
        Ok(())
    }
}

/// The text in the encoding of the `old` bytes, and with their byte order mark.
pub fn encoded_like(old: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(old).unwrap_or((UTF_8, 0));
    let mut encoded = old[..mark].to_vec();
    // `encoding_rs` reads UTF-16, but does not write it.
    if encoding == UTF_16LE {
        encoded.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        encoded.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        encoded.extend(text.as_bytes());
    }
    encoded
}
