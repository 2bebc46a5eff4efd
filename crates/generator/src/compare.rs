//! Runs one program on several engines, and holds each to what the interpreter did.

use std::fmt;
use std::path::Path;
use std::process::Command;

use nyash::{Backend, JitSettings, Nyash, Program, SessionBuilder, Source};
use serde::{Deserialize, Serialize};

use crate::excerpt;
use crate::files::{Folder, HEADING, MAIN_FILE};
use crate::host::{needs_host, with_host};
use crate::play::play;
use crate::script::{Step, script_of};
use crate::write::TWINS_DIFFER;

/// Far more than a generated program needs.
const MAX_MEMORY: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Engine {
    Interpreter,
    Vm,
    /// The VM, on the program without the declarations that are found to be unused.
    Excerpt,
    /// With a threshold of 0 all is compiled at once; with a small one, loops are entered midway.
    Jit {
        threshold: u32,
        mode: Mode,
        /// The code tests each claim of inference, and freed cells are poisoned.
        checked: bool,
    },
    /// Runs nothing, but verifies the MIR and the result of each pass. A debug build of the JIT also does that as it goes.
    Verifier,
    /// What `nyash build` makes.
    Built,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Plain,
    /// There is no inference across the program.
    OpenWorld,
    Interruptible,
    Unoptimised,
}

impl Engine {
    /// Those on which a seed's program is compared with the interpreter. Compiling takes most of the time, so the seeds
    /// take turns at the JIT's settings, and only a few are verified.
    pub fn for_seed(seed: u64) -> Vec<Self> {
        let threshold = [0, 1, 2, 0, 3, 2, 5][(seed % 7) as usize];
        let mode = match seed % 20 {
            0 | 5 | 10 => Mode::OpenWorld,
            1 => Mode::Interruptible,
            2 => Mode::Unoptimised,
            _ => Mode::Plain,
        };
        let verifier = seed.is_multiple_of(31).then_some(Self::Verifier);
        let excerpt = seed.is_multiple_of(11).then_some(Self::Excerpt);
        let jit = |checked| Self::Jit { threshold, mode, checked };
        // The tests of claims are uses and calls too: no loop that has one is streamlined, and Cranelift does not optimise.
        let unchecked = seed.is_multiple_of(3).then(|| jit(false));
        [Self::Vm, jit(true)].into_iter().chain(unchecked).chain(excerpt).chain(verifier).collect()
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Interpreter => f.write_str("the interpreter"),
            Self::Vm => f.write_str("the VM"),
            Self::Excerpt => f.write_str("the excerpt"),
            Self::Jit { threshold, mode, checked } => {
                let checked = if checked { ", checked" } else { "" };
                write!(f, "the JIT (threshold {threshold}, {mode:?}{checked})")
            }
            Self::Verifier => f.write_str("the verifier"),
            Self::Built => f.write_str("the executable"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The program did not compile, or did not pass the verifier.
    Refused,
    Difference,
    /// A generator did not do what its twin did, which is the same body as a plain function.
    Twins,
    Leak,
    Crash,
    Hang,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub engine: Engine,
    pub kind: Kind,
    pub detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} on {}: {}", self.kind, self.engine, self.detail.trim_end())
    }
}

/// All that a run shows. Finalisers print, so their order is part of it.
struct Behaviour {
    output: String,
    errors: String,
    status: i32,
}

/// Gives the first fault. `starting` hears of each engine before it runs, in case the process does not survive it.
pub fn compare(source: &str, engines: &[Engine], mut starting: impl FnMut(Engine)) -> Result<(), Fault> {
    starting(Engine::Interpreter);
    let input = Input::new(source)?;
    let program = input.compile()?;
    let script = script_of(source).map_err(refused(Engine::Interpreter))?;
    let expected = run(&program, &script, Engine::Interpreter)?;
    if let Some(line) = expected.output.lines().find(|line| line.starts_with(TWINS_DIFFER)) {
        return Err(Fault { engine: Engine::Interpreter, kind: Kind::Twins, detail: line.to_owned() });
    }
    engines.iter().try_for_each(|&engine| {
        starting(engine);
        let found = match engine {
            Engine::Verifier => return program.verify().map_err(refused(engine)),
            // A host may ask for anything.
            Engine::Excerpt if input.needs_host || !script.is_empty() => return Ok(()),
            Engine::Excerpt => run(&excerpt::compile(&input.source).map_err(refused(engine))?, &[], engine),
            _ => run(&program, &script, engine),
        };
        agree(&expected, &found?, engine)
    })
}

/// The same for the executable that the command at `nyash` builds. A program that needs a host cannot be built, and passes.
pub fn compare_built(source: &str, nyash: &Path) -> Result<(), Fault> {
    if needs_host(source) {
        return Ok(());
    }
    let fault = |kind, detail| Fault { engine: Engine::Built, kind, detail };
    let failed = |error: std::io::Error| fault(Kind::Refused, error.to_string());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // Both read the same files, since traces name them.
    let folder = Folder::with(source).map_err(failed)?;
    let (main_file, built) = (folder.main_file(), folder.path().join("built"));
    let program = Source::read(&main_file).and_then(|source| Nyash::new().compile(source));
    let expected = run(&program.map_err(refused(Engine::Interpreter))?, &[], Engine::Interpreter)?;
    let mut build = Command::new(std::path::absolute(nyash).map_err(failed)?);
    let build = build.arg("build").arg(&main_file).arg("-o").arg(&built).output().map_err(failed)?;
    if !build.status.success() {
        return Err(fault(Kind::Refused, text(&build.stderr)));
    }
    let run = Command::new(built).output().map_err(failed)?;
    let status = run.status.code().ok_or_else(|| fault(Kind::Crash, run.status.to_string()))?;
    agree(
        &expected,
        &Behaviour { output: text(&run.stdout), errors: text(&run.stderr), status },
        Engine::Built,
    )
}

/// A program that is ready to be compiled. Only one that has several files is written to disk.
struct Input {
    source: Source,
    needs_host: bool,
    _folder: Option<Folder>,
}

impl Input {
    fn new(text: &str) -> Result<Self, Fault> {
        let folder = text.contains(HEADING).then(|| Folder::with(text)).transpose();
        let folder = folder.map_err(refused(Engine::Interpreter))?;
        let source = match &folder {
            Some(folder) => Source::read(folder.main_file()).map_err(refused(Engine::Interpreter))?,
            None => Source::new(MAIN_FILE, text),
        };
        Ok(Self { source, needs_host: needs_host(text), _folder: folder })
    }

    fn compile(&self) -> Result<Program, Fault> {
        let nyash = if self.needs_host { with_host(Nyash::new()) } else { Nyash::new() };
        nyash.compile(self.source.clone()).map_err(refused(Engine::Interpreter))
    }
}

/// Compiles a generated program, with the files and the host that it needs.
pub fn compile(source: &str) -> Result<Program, Fault> {
    Input::new(source)?.compile()
}

fn refused<E: fmt::Display>(engine: Engine) -> impl Fn(E) -> Fault {
    move |error| Fault { engine, kind: Kind::Refused, detail: error.to_string() }
}

fn session_builder(program: &Program, engine: Engine) -> SessionBuilder {
    let builder = program.session_builder().max_memory(MAX_MEMORY);
    match engine {
        Engine::Interpreter => builder.backend(Backend::Interpreter),
        Engine::Vm | Engine::Excerpt => builder.backend(Backend::Vm),
        Engine::Jit { threshold, mode, checked: check_proofs } => {
            let optimize = mode != Mode::Unoptimised;
            let settings = JitSettings {
                threshold,
                optimize,
                open_world: mode == Mode::OpenWorld,
                check_proofs,
                only: true,
                ..Default::default()
            };
            let builder = builder.backend(Backend::Jit).jit_settings(settings);
            if mode == Mode::Interruptible { builder.interruptible() } else { builder }
        }
        Engine::Verifier | Engine::Built => unreachable!("{engine} has no session"),
    }
}

/// Without a script, the program runs as the command would run it.
fn run(program: &Program, script: &[Step], engine: Engine) -> Result<Behaviour, Fault> {
    let (behaviour, live_cells) = if script.is_empty() {
        let session = session_builder(program, engine).build_whole_run().map_err(refused(engine))?;
        let status = session.run().map_err(refused(engine))?;
        let live_cells = session.live_cells();
        let captured = session.finish();
        (Behaviour { output: captured.output, errors: captured.errors, status }, live_cells)
    } else {
        let played = play(script, || session_builder(program, engine).build()).map_err(refused(engine))?;
        (Behaviour { output: played.log, errors: played.errors, status: 0 }, played.live_cells)
    };
    match live_cells {
        0 => Ok(behaviour),
        cells => {
            Err(Fault { engine, kind: Kind::Leak, detail: format!("{cells} cells are alive at the end") })
        }
    }
}

/// What the interpreter writes to stdout, with the outcome of each step of the program's script in its place.
pub fn transcript(source: &str) -> Result<String, Fault> {
    let script = script_of(source).map_err(refused(Engine::Interpreter))?;
    Ok(run(&compile(source)?, &script, Engine::Interpreter)?.output)
}

fn agree(expected: &Behaviour, found: &Behaviour, engine: Engine) -> Result<(), Fault> {
    let status = (expected.status != found.status)
        .then(|| format!("the status is {}, and should be {}", found.status, expected.status));
    let differences = [
        first_difference("stdout", &expected.output, &found.output),
        first_difference("stderr", &expected.errors, &found.errors),
        status,
    ];
    match differences.into_iter().flatten().collect::<Vec<_>>().join("\n") {
        detail if detail.is_empty() => Ok(()),
        detail => Err(Fault { engine, kind: Kind::Difference, detail }),
    }
}

fn first_difference(stream: &str, expected: &str, found: &str) -> Option<String> {
    (expected != found).then(|| {
        let same = expected.split('\n').zip(found.split('\n')).take_while(|(a, b)| a == b).count();
        let [expected, found] =
            [expected, found].map(|text| text.split('\n').nth(same).unwrap_or("(the end)"));
        format!("line {} of {stream} is `{found}`, and should be `{expected}`", same + 1)
    })
}
