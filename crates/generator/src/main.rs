//! `nyash-generate`: the generator's command. `docs/testing.md` describes it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Args, Parser};
use nyash_generator::{
    Coverage, Engine, Fault, Worker, compare_built, generate, is_driven, serve, shrink, transcript,
};

/// How many programs go by between two lines of progress.
const PROGRESS: u64 = 5000;

/// Writes random Nyash programs, and compares the engines on them.
#[derive(Parser)]
enum Command {
    /// Compare the engines on a range of seeds, and name each that fails
    Run {
        #[command(flatten)]
        seeds: Seeds,
        /// Only the programs that a host drives
        #[arg(long)]
        driven: bool,
        /// Leave out the JIT's runs that check no proofs, which take a third of the time
        #[arg(long)]
        checked_only: bool,
        /// Stop after this many faults
        #[arg(long, default_value_t = 10)]
        max_faults: u64,
        #[command(flatten)]
        builder: Builder,
        /// Build one program in this many
        #[arg(long, default_value_t = 100, requires = "build_with")]
        build_every: u64,
    },
    /// Print a seed's program
    Print { seed: u64 },
    /// Print what a program from `print` or `shrink` shows on the interpreter, with its host
    Play { file: PathBuf },
    /// Print a small program that fails as a seed's does
    Shrink {
        seed: u64,
        #[command(flatten)]
        builder: Builder,
    },
    /// List the MIR operations and the optimiser's passes that a range of seeds never reaches
    Coverage(Seeds),
    #[command(hide = true)]
    Serve,
}

#[derive(Args)]
struct Seeds {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// The number of programs
    #[arg(long, default_value_t = 1000)]
    count: u64,
}

#[derive(Args)]
struct Builder {
    /// Also compare executables, built by this `nyash` command
    #[arg(long, value_name = "NYASH")]
    build_with: Option<PathBuf>,
}

fn main() -> ExitCode {
    match execute(Command::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("nyash-generate: {error}");
            ExitCode::from(2)
        }
    }
}

/// Tells whether all went well.
fn execute(command: Command) -> io::Result<bool> {
    let (mut worker, mut out) = (Worker::new(std::env::current_exe()?), io::stdout());
    let mut check =
        |source: &str, engines: &[Engine], nyash: Option<&PathBuf>| -> io::Result<Option<Fault>> {
            let fault = worker.compare(source, engines)?.err();
            Ok(fault.or_else(|| compare_built(source, nyash?).err()))
        };
    match command {
        Command::Run { seeds, driven, checked_only, max_faults, builder, build_every } => {
            let (start, mut programs, mut faults) = (Instant::now(), 0, 0);
            for seed in seeds.range() {
                let nyash = builder.build_with.as_ref().filter(|_| seed.is_multiple_of(build_every));
                let source = generate(seed).source();
                let mut engines = Engine::for_seed(seed);
                engines
                    .retain(|engine| !(checked_only && matches!(engine, Engine::Jit { checked: false, .. })));
                if (!driven || is_driven(&source))
                    && let Some(fault) = check(&source, &engines, nyash)?
                {
                    writeln!(out, "seed {seed}: {fault}")?;
                    faults += 1;
                }
                programs += 1;
                let is_last = programs == seeds.count || faults >= max_faults.max(1);
                if is_last || programs.is_multiple_of(PROGRESS) {
                    writeln!(out, "{programs} programs, {faults} faults, {:.0?}", start.elapsed())?;
                }
                if is_last {
                    break;
                }
            }
            return Ok(faults == 0);
        }
        Command::Print { seed } => write!(out, "{}", generate(seed).source())?,
        Command::Play { file } => {
            let shown = transcript(&std::fs::read_to_string(file)?);
            write!(out, "{}", shown.map_err(|fault| io::Error::other(fault.to_string()))?)?;
        }
        Command::Shrink { seed, builder } => {
            let (draft, nyash) = (generate(seed), builder.build_with.as_ref());
            let Some(mut fault) = check(&draft.source(), &Engine::for_seed(seed), nyash)? else {
                return Err(io::Error::other(format!("the program of seed {seed} does not fail")));
            };
            let (engines, nyash) = match fault.engine {
                Engine::Built => (Vec::new(), nyash),
                engine => (vec![engine], None),
            };
            let mut trouble = Ok(());
            let small = shrink(draft, |source| match check(source, &engines, nyash) {
                Ok(Some(found)) if (found.engine, found.kind) == (fault.engine, fault.kind) => {
                    fault = found;
                    true
                }
                Ok(_) => false,
                Err(error) => {
                    trouble = Err(error);
                    false
                }
            });
            trouble?;
            write!(out, "{}", small.source())?;
            fault.to_string().lines().try_for_each(|line| writeln!(out, "// {line}"))?;
        }
        Command::Coverage(seeds) => {
            let mut coverage = Coverage::default();
            for seed in seeds.range() {
                let added = coverage.add(&generate(seed).source());
                added.map_err(|fault| io::Error::other(format!("seed {seed}: {fault}")))?;
            }
            write!(out, "{coverage}")?;
        }
        Command::Serve => serve()?,
    }
    Ok(true)
}

impl Seeds {
    fn range(&self) -> std::ops::Range<u64> {
        self.from..self.from.saturating_add(self.count)
    }
}
