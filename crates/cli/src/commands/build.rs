//! `nyash build FILE`: writes a copy of the runner that carries the compiled program.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use clap::{Args, ValueHint};
use nyash::{Backend, RunLimits, Source};
use nyash_project::has_source_extension;

use crate::failure::{Failure, Outcome};
use crate::options::{JitFlags, Limits, Options};
use crate::{draft, runner};

pub const EXAMPLES: &str = "\
Examples:
  nyash build report.nyash                Write ./report
  nyash build report.nyash -o bin/sales   Write bin/sales
  nyash build --sandbox --timeout 2 quiz.nyash   Every run of ./quiz has these limits";

#[derive(Args)]
pub struct Arguments {
    /// The program
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The executable [default: FILE's name without its extension]
    #[arg(short, long, visible_alias = "emit-exe", value_name = "EXE")]
    output: Option<PathBuf>,
    /// The clang to use, in place of `clang` or `clang-NN` on the path
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Skip the optimiser
    #[arg(long)]
    no_optimize: bool,
    #[command(flatten)]
    limits: Limits,
}

pub fn main(Arguments { file, output, clang, config, no_optimize, limits }: Arguments) -> Outcome {
    let options =
        Options { backend: Backend::Llvm, clang, config, no_optimize, limits, jit: JitFlags::default() };
    let output = output.unwrap_or_else(|| file.file_stem().unwrap_or_default().into());
    emit(&options, Source::read(&file)?, &output)
}

pub fn emit(options: &Options, source: Source, output: &Path) -> Outcome {
    let cannot_write = |error| Failure::message(format!("cannot write {}: {error}", output.display()));
    let runner = read_runner()?;
    let limits = RunLimits { timeout: options.limits.timeout, max_memory: options.limits.max_memory };
    let program = options.compiler()?.standalone(source, limits)?;
    check_replaceable(output, program.inputs()).map_err(cannot_write)?;
    write_whole(output, &program.executable(&runner)?).map_err(cannot_write)?;
    Ok(0)
}

/// It is installed beside this command, and must be of the same version, since compiled code knows its layouts.
fn read_runner() -> Result<Vec<u8>, Failure> {
    let this = std::env::current_exe()
        .map_err(|error| Failure::message(format!("cannot find this command: {error}")))?;
    let path = this.with_file_name(runner::NAME);
    let read = Command::new(&path).arg("--version").output().and_then(|said| match said.stdout {
        version if version == runner::version().as_bytes() => fs::read(&path),
        _ => Err(io::Error::other("it is of another version")),
    });
    read.map_err(|error| {
        let advice = "it is built and installed together with `nyash`, and must stay beside it";
        Failure::message(format!("cannot use {}: {error}; {advice}", path.display()))
    })
}

fn check_replaceable<'a>(output: &Path, inputs: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let Ok(existing) = output.metadata() else { return Ok(()) };
    let is_input = inputs
        .flat_map(Path::metadata)
        .any(|input| (input.dev(), input.ino()) == (existing.dev(), existing.ino()));
    let reason = match existing.is_file() {
        false => "it is not a regular file",
        true if is_input || has_source_extension(output) => "it is a source file",
        true => return Ok(()),
    };
    Err(io::Error::other(format!("{reason}; name another with `-o`")))
}

/// The file appears complete or not at all, even while an older one is running.
fn write_whole(output: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = output.parent().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder)?;
    }
    draft::beside(output, 0o777, bytes)?.persist(output)?;
    Ok(())
}
