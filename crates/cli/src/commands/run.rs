//! `nyash [run] FILE`: compiles a program, then runs it or prints one of its forms.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, ValueHint};
use nyash::{Backend, Form, Program, Source, WholeRun};
use nyash_project::has_source_extension;

use crate::environment::variable;
use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::reports::ReportFlags;
use crate::running::{text, to_the_end};
use crate::{Cli, excerpts, signals, stdio};

#[derive(Args)]
pub struct Arguments {
    /// The program (`-` for stdin), then the arguments of its `main`
    #[arg(value_name = "FILE", trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    file: Vec<OsString>,
    /// Run this code in place of a file
    #[arg(short = 'c', value_name = "CODE", num_args = 1.., allow_hyphen_values = true)]
    code: Vec<OsString>,
    /// Write a native executable, as `nyash build` does, and do not run
    #[arg(long, value_name = "EXE", conflicts_with = "Inspection")]
    emit_exe: Option<PathBuf>,
    /// Put the project file's [env] values in that executable
    #[arg(long, requires = "emit_exe")]
    embed_env: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    inspection: Inspection,
}

#[derive(Args)]
#[command(next_help_heading = "Looking inside the compiler")]
struct Inspection {
    /// Print the file's syntax tree, and do not run
    #[arg(long)]
    dump_ast: bool,
    /// Print each function's scopes, loops and joins, and do not run
    #[arg(long)]
    dump_joinir: bool,
    /// Print the MIR, and do not run
    #[arg(long)]
    dump_mir: bool,
    /// Print the VM's bytecode, and do not run
    #[arg(long)]
    dump_bytecode: bool,
    /// Print the optimiser's typed IR, and do not run
    #[arg(long)]
    dump_typed: bool,
    /// Print the optimiser's low IR, and do not run
    #[arg(long)]
    dump_low: bool,
    /// Print the LLVM IR, and do not run
    #[arg(long)]
    dump_llvm: bool,
    /// Verify the MIR after every pass, and do not run
    #[arg(long)]
    verify: bool,
    /// Write the control-flow graphs for Graphviz [env: NYASH_JIT_DOT]
    #[arg(long, value_name = "FILE")]
    emit_cfg: Option<PathBuf>,
}

pub fn main(arguments: Arguments, after_run: Option<&dyn Fn(&WholeRun)>) -> Outcome {
    let Arguments { options, inspection, reports, .. } = &arguments;
    let has_program = !arguments.file.is_empty() || !arguments.code.is_empty();
    let has_job = inspection.dump_ast || inspection.replaces_run() || arguments.emit_exe.is_some();
    if has_job && reports.any() {
        return Err(Failure::Usage(
            "there is no run to report on, since another flag takes its place".into(),
        ));
    }
    if !has_program && !has_job && !reports.any() && std::io::stdin().is_terminal() {
        return super::repl::main(options);
    }
    let compiler = reports.coverage.prepare(options.compiler()?);
    let (source, args) = arguments.program()?;
    if let Some(output) = &arguments.emit_exe {
        return match args.first() {
            None => super::build::emit(options, source, output, arguments.embed_env),
            Some(arg) => {
                Err(Failure::Usage(format!("`{arg}` is an argument for the executable, not for its build")))
            }
        };
    }
    if inspection.dump_ast {
        stdio::print(&source.dump_ast()?)?;
        if !inspection.replaces_run() {
            return Ok(0);
        }
    }
    // Loading a library runs its code.
    let compiler = if inspection.replaces_run() { compiler.plugins(false) } else { compiler };
    let program = if inspection.shows_anything() || reports.coverage.is_on() {
        compiler.compile(source)
    } else {
        excerpts::compile(&compiler, source)
    }?;
    inspection.show(&program)?;
    if inspection.replaces_run() {
        return Ok(0);
    }

    let reports = reports.any().then(|| reports.start(&program, options.backend)).transpose()?;
    let session = reports.iter().fold(options.session(&program), |session, reports| reports.follow(session));
    // Clang works in a temporary folder.
    let guard = (options.backend == Backend::Llvm).then(signals::put_off);
    let session = session.args(args).build_whole_run()?;
    drop(guard);
    std::mem::forget((program, compiler));
    let run = || to_the_end(session, options.limits.timeout, after_run);
    match reports {
        Some(reports) => reports.after(run),
        None => run(),
    }
}

impl Arguments {
    /// The program, and the arguments of its `main`.
    fn program(&self) -> Result<(Source, Vec<String>), Failure> {
        let mut words = self.code.iter().chain(&self.file).peekable();
        let first =
            words.next().ok_or_else(|| Failure::Usage("name a FILE to run, or give -c CODE".into()))?;
        words.next_if(|word| *word == "--");
        let args = words.map(text).collect::<Result<_, _>>()?;
        let source = if !self.code.is_empty() {
            Source::new("<command line>", text(first)?).in_working_directory()
        } else if first == "-" {
            let bytes = stdio::read_all()
                .map_err(|error| Failure::message(format!("cannot read the program from stdin: {error}")))?;
            Source::new("<stdin>", bytes).in_working_directory()
        } else {
            read(Path::new(first))?
        };
        Ok((source, args))
    }
}

/// A misspelt subcommand arrives here, as the name of a file.
fn read(file: &Path) -> Result<Source, Failure> {
    Source::read(file).map_err(|error| {
        let cli = Cli::command();
        let commands = cli.get_subcommands().map(clap::Command::get_name);
        match nyash_syntax::suggest(&file.to_string_lossy(), commands).filter(|_| !file.exists()) {
            Some(command) => Failure::message(format!("{error}; did you mean `nyash {command}`?")),
            None => error.into(),
        }
    })
}

impl Inspection {
    fn forms(&self) -> impl Iterator<Item = Form> {
        let forms = [
            (self.dump_joinir, Form::JoinIr),
            (self.dump_mir, Form::Mir),
            (self.dump_bytecode, Form::Bytecode),
            (self.dump_typed, Form::Typed),
            (self.dump_low, Form::Low),
            (self.dump_llvm, Form::Llvm),
        ];
        forms.into_iter().filter_map(|(wanted, form)| wanted.then_some(form))
    }

    /// Whether the compiled program is looked at, in place of being run.
    fn replaces_run(&self) -> bool {
        self.verify || self.forms().next().is_some()
    }

    fn shows_anything(&self) -> bool {
        self.replaces_run() || self.graph_file().is_some()
    }

    fn graph_file(&self) -> Option<PathBuf> {
        self.emit_cfg.clone().or_else(|| variable("NYASH_JIT_DOT").map(PathBuf::from))
    }

    fn show(&self, program: &Program) -> Result<(), Failure> {
        if self.verify {
            program.verify()?;
        }
        if let Some(path) = self.graph_file() {
            // As when the flag's own file is left out, and it takes the program's.
            let written = match has_source_extension(&path) {
                true => Err(std::io::Error::other("it is named as a source file")),
                false => std::fs::write(&path, program.dump(Form::Dot)?),
            };
            written.map_err(|error| Failure::message(format!("cannot write {}: {error}", path.display())))?;
        }
        self.forms().try_for_each(|form| stdio::print(&program.dump(form)?))
    }
}
