//! Finds clang, and has it turn LLVM IR into a shared library.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use crate::module::Part;

/// The versions that are sought by name, as in `clang-19`. The first is the oldest that reads the IR.
const VERSIONS: RangeInclusive<u32> = 15..=40;
const ADVICE: &str = "install clang 15 or later (on Debian or Ubuntu, `apt install clang-19`), or name one with `--clang PATH`";

fn expect_support() -> Result<(), String> {
    let refusal =
        "compiling through LLVM, as `nyash build` does, works only on Linux, for x86-64 and AArch64";
    if nyash_os::code::HAS_LLVM { Ok(()) } else { Err(refusal.into()) }
}

/// A clang that is new enough.
#[derive(Clone, Debug)]
pub struct Clang(PathBuf);

impl Clang {
    /// `clang` on the path if it will do, or else the newest `clang-NN`.
    pub fn find() -> Result<Self, String> {
        expect_support()?;
        let mut names = ["clang".into()].into_iter().chain(VERSIONS.rev().map(|n| format!("clang-{n}")));
        names.find_map(|name| Self::named(name.as_ref()).ok()).ok_or_else(|| {
            format!("compiling through LLVM needs clang, and none on the path will do; {ADVICE}")
        })
    }

    pub fn named(program: &Path) -> Result<Self, String> {
        expect_support()?;
        let clang = Self(program.to_owned());
        let version = clang.run(&["-dumpversion"], []).map_err(|error| format!("{error}; {ADVICE}"))?;
        match version.trim().split('.').next().and_then(|major| major.parse::<u32>().ok()) {
            Some(major) if major >= *VERSIONS.start() => Ok(clang),
            _ => Err(format!("{} has the version {:?}; {ADVICE}", program.display(), version.trim())),
        }
    }

    /// Compiles the parts, on all cores, and links them. The code is for any processor of this machine's architecture.
    pub(crate) fn shared_library(&self, parts: &[Part]) -> Result<Vec<u8>, String> {
        let failed = |error| format!("cannot use a temporary folder for clang: {error}");
        let folder = tempfile::TempDir::with_prefix("nyash-").map_err(failed)?;
        let file = |number: usize, extension: &str| folder.path().join(format!("{number}.{extension}"));
        let next = AtomicUsize::new(0);
        let work = || loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(part) = parts.get(number) else { return Ok::<_, String>(()) };
            fs::write(file(number, "ll"), &part.text).map_err(failed)?;
            let flags = [part.effort.flags(), &["-c", "-fPIC", "-Wno-override-module", "-o"]].concat();
            self.run(&flags, [file(number, "o"), file(number, "ll")])?;
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let others: Vec<_> = (1..cores.min(parts.len())).map(|_| scope.spawn(work)).collect();
            work()?;
            others.into_iter().try_for_each(|other| other.join().expect("running clang does not panic"))
        })?;
        let objects = (0..parts.len()).map(|number| file(number, "o"));
        self.run(&["-shared", "-nostdlib", "-o"], [file(0, "so")].into_iter().chain(objects))?;
        fs::read(file(0, "so")).map_err(|error| format!("{} made no library: {error}", self.0.display()))
    }

    /// Gives what it prints.
    fn run(&self, flags: &[&str], files: impl IntoIterator<Item = PathBuf>) -> Result<String, String> {
        let output = Command::new(&self.0).args(flags).args(files).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("cannot run {}: {error}", self.0.display()))?;
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "{} failed with {}\n{:.4000}",
                self.0.display(),
                output.status,
                errors.trim_end()
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
