//! A program of several files travels as one text, so that it can be printed, shrunk and sent like any other.
//!
//! The main file comes first. Each other one starts at a line `// file: NAME`.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub(crate) const MAIN_FILE: &str = "generated.nyash";
pub(crate) const HEADING: &str = "// file: ";

/// A program's files on disk, until it is dropped.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub fn with(program: &str) -> io::Result<Self> {
        let folder = Self(tempfile::tempdir()?);
        let mut files = program.split(HEADING);
        std::fs::write(folder.main_file(), files.next().unwrap_or_default())?;
        for file in files {
            let (name, text) = file.split_once('\n').unwrap_or((file, ""));
            std::fs::write(folder.path().join(name), text)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn main_file(&self) -> PathBuf {
        self.path().join(MAIN_FILE)
    }
}
