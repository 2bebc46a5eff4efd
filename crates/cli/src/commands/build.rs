//! `nyash build FILE`: writes a copy of the runner that carries the compiled program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use clap::{Args, ValueHint};
use nyash::{Backend, RunLimits, Source, Standalone};
use nyash_os::{Link, files};
use nyash_project::{has_source_extension, shown};

use crate::failure::{Failure, Outcome};
use crate::options::{JitFlags, Limits, Options};
use crate::{draft, packages, runner, signals, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash build                             Build the project's main file
  nyash build report.nyash                Write ./report
  nyash build report.nyash -o bin/sales   Write bin/sales
  nyash build --sandbox --timeout 2 quiz.nyash   Every run of ./quiz has these limits";

#[derive(Args)]
pub struct Arguments {
    /// The program [default: the project's main file]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// The executable [default: FILE's name without its extension, or the package's name]
    #[arg(short, long, visible_alias = "emit-exe", value_name = "EXE")]
    output: Option<PathBuf>,
    /// The clang to use, in place of `clang` or `clang-NN` on the path
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Put the project file's [env] values in the executable, where anyone can read them
    #[arg(long)]
    embed_env: bool,
    /// Skip the optimiser
    #[arg(long)]
    no_optimize: bool,
    #[command(flatten)]
    limits: Limits,
}

pub fn main(Arguments { file, output, clang, config, embed_env, no_optimize, limits }: Arguments) -> Outcome {
    let (file, name) = match file {
        Some(file) => (file.clone(), file.file_stem().unwrap_or_default().into()),
        None => main_of_project(config.as_deref())?,
    };
    let options =
        Options { backend: Backend::Llvm, clang, config, no_optimize, limits, jit: JitFlags::default() };
    let source = Source::read(&file)?;
    if let Some(output) = output {
        return emit(&options, source, &output, embed_env);
    }
    check_is_older_build(&name).map_err(|error| cannot_write(&name, error))?;
    emit(&options, source, &name, embed_env)
}

/// Its main file, and the name of its executable.
fn main_of_project(config: Option<&Path>) -> Result<(PathBuf, PathBuf), Failure> {
    let project = packages::project_here(config)?;
    let name = project.name().and_then(|name| Path::new(name).file_name());
    let main = project.main_file().zip(name).map(|(file, name)| (shown(&file).into(), name.into()));
    main.ok_or_else(|| Failure::Usage("name a FILE to build, or give `name` under `[package]`".into()))
}

pub fn emit(options: &Options, source: Source, output: &Path, embed_env: bool) -> Outcome {
    let limits = RunLimits { timeout: options.limits.timeout, max_memory: options.limits.max_memory };
    // Clang works in a temporary folder, and the executable starts as a temporary file.
    let _guard = signals::put_off();
    let program = options.compiler()?.embed_env(embed_env).standalone(source, limits)?;
    if signals::is_dying() {
        return Ok(1);
    }
    let runner = read_runner()?;
    check_replaceable(output, program.inputs()).map_err(|error| cannot_write(output, error))?;
    write_whole(output, &program.executable(&runner)?).map_err(|error| cannot_write(output, error))?;
    if !program.omitted_variables().is_empty() {
        let names = program.omitted_variables().join(", ");
        let advice = "set them where it runs, or build with `--embed-env`";
        stdio::print_error(&format!("note: the executable leaves out [env]: {names}; {advice}\n"));
    }
    Ok(0)
}

fn cannot_write(output: &Path, error: io::Error) -> Failure {
    Failure::message(format!("cannot write {}: {error}", output.display()))
}

/// A file that the user has not named may be anything, so only what a build has made is replaced.
fn check_is_older_build(output: &Path) -> io::Result<()> {
    let Ok(existing) = output.symlink_metadata() else { return Ok(()) };
    let may_run = existing.is_file() && files::mode(&existing) & 0o111 != 0;
    let reason = if may_run && Standalone::is_carried_by(&fs::read(output)?) {
        return Ok(());
    } else if existing.is_file() {
        "it is not an executable that `nyash build` made; name it, or another, with `-o`"
    } else {
        "it is not a regular file; name another with `-o`"
    };
    Err(io::Error::other(reason))
}

/// It is installed beside this command, and must be of the same build, since compiled code knows its layouts.
fn read_runner() -> Result<Vec<u8>, Failure> {
    let this = std::env::current_exe()
        .map_err(|error| Failure::message(format!("cannot find this command: {error}")))?;
    let path = this.with_file_name(runner::NAME);
    let read = Command::new(&path).arg("--version").output().and_then(|said| match said.stdout {
        version if version == runner::version().as_bytes() => fs::read(&path),
        _ => Err(io::Error::other("it is from another build of Nyash")),
    });
    read.map_err(|error| {
        let advice = "it is built and installed together with `nyash`, and must stay beside it";
        Failure::message(format!("cannot use {}: {error}; {advice}", path.display()))
    })
}

fn check_replaceable<'a>(output: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let Ok(existing) = output.metadata() else { return Ok(()) };
    let identity = files::identity(output, Link::Followed);
    let is_input = inputs.any(|input| files::identity(input, Link::Followed) == identity);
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
