//! The `nyash` command: the only code that takes settings from the environment, prints, runs git, or handles signals.
//!
//! Each subcommand is a module of `commands`, with a struct of its arguments and a function that gives the exit status.
//! `options` has the flags that several of them share.

mod commands;
mod coverage;
mod decoded;
mod draft;
mod environment;
mod excerpts;
mod failure;
mod memory;
mod options;
mod packages;
mod report_file;
mod reports;
pub mod runner;
mod running;
mod signals;
mod sources;
mod stdio;
mod style;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};
use nyash::WholeRun;

const EXAMPLES: &str = "\
Examples:
  nyash report.nyash sales.csv            Run a file; main(args) receives [\"sales.csv\"]
  nyash -c 'print(6 * 7)'                 Run code from the command line
  echo 'print(6 * 7)' | nyash -           Run code from stdin
  nyash --sandbox --timeout 2 --max-memory 64M untrusted.nyash
  nyash --dump-mir report.nyash           Show what the compiler makes of a file
  nyash                                   Try things out at the prompt
  nyash help test                         Show the flags and examples of a command";

/// Runs programs in Nyash, where everything is a Box
#[derive(Parser)]
#[command(name = "nyash", bin_name = "nyash", version, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, args_override_self = true)]
#[command(override_usage = "nyash [run] [FLAGS] FILE [ARGS]...\n       nyash COMMAND [ARGS]...")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: commands::run::Arguments,
}

// Only the chosen subcommand has its flags built, so that the others cost a run nothing.
#[derive(Subcommand)]
#[command(defer = true)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Run a program (the default)
    #[command(override_usage = "nyash run [FLAGS] FILE [ARGS]...", after_help = EXAMPLES)]
    Run(commands::run::Arguments),
    /// Write a program as a native executable, through LLVM
    #[command(after_help = commands::build::EXAMPLES)]
    Build(commands::build::Arguments),
    /// Start a project, with a program and a test
    #[command(after_help = commands::init::EXAMPLES)]
    Init(commands::init::Arguments),
    /// Add a package to the project, or change where it comes from
    #[command(after_help = commands::dependencies::EXAMPLES)]
    Add(commands::dependencies::Add),
    /// Remove a package from the project
    #[command(after_help = commands::dependencies::EXAMPLES)]
    Remove(commands::dependencies::Remove),
    /// Get the packages that the lock file names, and repair damaged copies
    #[command(after_help = commands::dependencies::EXAMPLES)]
    Fetch(commands::dependencies::Fetch),
    /// Move the lock file to what the tags and branches now name
    #[command(after_help = commands::dependencies::EXAMPLES)]
    Update(commands::dependencies::Update),
    /// List the provider of each type, or verify plugins
    #[command(after_help = commands::plugin::EXAMPLES)]
    Plugin(commands::plugin::Arguments),
    /// Run code as it is typed (also a bare `nyash` on a terminal)
    #[command(after_help = commands::repl::EXAMPLES)]
    Repl(commands::repl::Arguments),
    /// Run a program step by step, with breakpoints
    #[command(after_help = commands::debug::EXAMPLES)]
    Debug(commands::debug::Arguments),
    /// Format source files in place
    #[command(after_help = commands::fmt::EXAMPLES)]
    Fmt(commands::fmt::Arguments),
    /// Run each function `test_*` in the files `*_test.nyash`
    #[command(after_help = commands::test::EXAMPLES)]
    Test(commands::test::Arguments),
    /// Print the script that makes a shell complete this command
    #[command(after_help = commands::completions::EXAMPLES)]
    Completions(commands::completions::Arguments),
    /// Report mistakes, without running anything
    #[command(after_help = commands::check::EXAMPLES)]
    Check(commands::check::Arguments),
    /// Show what the manual says of a box, a method, a function or a keyword
    #[command(after_help = commands::doc::EXAMPLES)]
    Doc(commands::doc::Arguments),
    /// Serve an editor through the Language Server Protocol
    #[command(after_help = commands::lsp::EXAMPLES)]
    Lsp(commands::lsp::Arguments),
    /// Debug from an editor, through the Debug Adapter Protocol
    #[command(after_help = commands::dap::EXAMPLES)]
    Dap(commands::dap::Arguments),
}

/// Does what the arguments say, and ends the process. `after_run` sees a program's session once it has freed its heap.
pub fn main(args: impl IntoIterator<Item = OsString>, after_run: Option<&dyn Fn(&WholeRun)>) -> ! {
    prepare_process();
    let cli = Cli::try_parse_from(args).unwrap_or_else(|answer| exit_with(&answer));
    let outcome = match cli.command.unwrap_or(Command::Run(cli.run)) {
        Command::Run(arguments) => commands::run::main(arguments, after_run),
        Command::Build(arguments) => commands::build::main(arguments),
        Command::Init(arguments) => commands::init::main(&arguments),
        Command::Add(arguments) => arguments.run(),
        Command::Remove(arguments) => arguments.run(),
        Command::Fetch(arguments) => arguments.run(),
        Command::Update(arguments) => arguments.run(),
        Command::Plugin(arguments) => commands::plugin::main(arguments),
        Command::Repl(arguments) => commands::repl::main(&arguments.options),
        Command::Debug(arguments) => commands::debug::main(arguments, after_run),
        Command::Fmt(arguments) => commands::fmt::main(&arguments),
        Command::Test(arguments) => commands::test::main(&arguments),
        Command::Completions(arguments) => commands::completions::main(&arguments, Cli::command()),
        Command::Check(arguments) => commands::check::main(arguments),
        Command::Doc(arguments) => commands::doc::main(&arguments),
        Command::Lsp(arguments) => commands::lsp::main(arguments),
        Command::Dap(arguments) => commands::dap::main(arguments),
    };
    exit(outcome)
}

fn prepare_process() {
    nyash_os::signals::start_afresh();
    nyash_os::memory::keep_freed_memory();
    memory::report_refusals();
}

/// A command whose output was lost does not claim success.
fn exit(outcome: failure::Outcome) -> ! {
    std::process::exit(match outcome.unwrap_or_else(|failure| stdio::report(&failure)) {
        0 if stdio::has_lost_reader() => nyash::kernel::READER_GONE,
        status => status,
    })
}

/// Clap ignores a failure to write the help or the version.
fn exit_with(answer: &clap::Error) -> ! {
    if answer.use_stderr() {
        answer.exit();
    }
    let text = answer.render();
    let text = if stdio::colours_output() { text.ansi().to_string() } else { text.to_string() };
    exit(stdio::print(&text).map(|()| 0))
}
