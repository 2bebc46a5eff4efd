//! The flags for coverage, which a run and `nyash test` share.

use std::path::{Path, PathBuf};

use clap::Args;
use nyash::{Nyash, Observation};
use nyash_project::has_source_extension;

use crate::failure::Failure;
use crate::report_file::ReportFile;

#[derive(Args)]
pub struct CoverageFlags {
    /// Show the lines that did not run, and write lcov.info
    #[arg(long)]
    coverage: bool,
    /// The same, with this file in place of lcov.info
    #[arg(long, value_name = "FILE", value_parser = parse_output)]
    coverage_output: Option<PathBuf>,
}

/// As when the flag's own file is left out, and it takes the program's.
fn parse_output(name: &str) -> Result<PathBuf, &'static str> {
    if has_source_extension(Path::new(name)) { Err("it is named as a source file") } else { Ok(name.into()) }
}

impl CoverageFlags {
    pub fn is_on(&self) -> bool {
        self.coverage || self.coverage_output.is_some()
    }

    pub fn prepare(&self, compiler: Nyash) -> Nyash {
        if self.is_on() { compiler.observed(Observation::Statements) } else { compiler }
    }

    /// If coverage is on.
    pub fn file(&self) -> Result<Option<ReportFile>, Failure> {
        let path = self.coverage_output.as_deref().unwrap_or(Path::new("lcov.info"));
        self.is_on().then(|| ReportFile::new(path, "TN:")).transpose()
    }
}
