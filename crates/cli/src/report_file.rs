//! The file that a report goes to. A flag whose own file is left out takes the program's, so only an earlier report is replaced.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::draft::{Replacement, beside};
use crate::failure::Failure;

pub struct ReportFile(PathBuf);

impl ReportFile {
    /// It changes nothing, but fails now if the report could not be written, so that no long run is lost. Every report of its kind
    /// begins with `start`.
    pub fn new(path: &Path, start: &str) -> Result<Self, Failure> {
        let this = Self(path.to_owned());
        this.check(start).map_err(|error| this.cannot_write(error))?;
        Ok(this)
    }

    fn check(&self, start: &str) -> io::Result<()> {
        if self.is_stream() {
            return Ok(());
        }
        let mut found = Vec::new();
        match File::open(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            old => _ = old?.take(start.len() as u64).read_to_end(&mut found)?,
        }
        if !found.is_empty() && found != start.as_bytes() {
            return Err(io::Error::other("it is no earlier report of this kind; name another, or remove it"));
        }
        beside(&self.0, 0o600, b"").map(drop)
    }

    /// A pipe or a device.
    fn is_stream(&self) -> bool {
        self.0.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir())
    }

    pub fn write(&self, report: &str) -> Result<(), Failure> {
        let written = match self.is_stream() {
            true => fs::write(&self.0, report),
            false => Replacement::of(&self.0, report.as_bytes()).and_then(Replacement::save),
        };
        written.map_err(|error| self.cannot_write(error))
    }

    fn cannot_write(&self, error: io::Error) -> Failure {
        Failure::message(format!("cannot write {}: {error}", self.0.display()))
    }
}
