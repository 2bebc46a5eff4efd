//! `nyash test`: compiles each test file once, and calls each of its tests in a session of its own.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::Args;
use nyash::{Error, Host, Nyash, Program, Session, Source, Stream};
use nyash_project::has_source_extension;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::stdio::{self, StandardHost};
use crate::style::{self, paint};
use crate::{signals, sources};

pub const EXAMPLES: &str = "\
Examples:
  nyash test                              Run every test under the working directory
  nyash test tests/parser_test.nyash      Run the tests of one file
  nyash test --filter empty               Run the tests whose names hold `empty`
  nyash test --timeout 5                  Fail each test that takes longer than five seconds";

/// Of a test's output, this many of the last bytes are kept, since it may print in an endless loop.
const MAX_OUTPUT: usize = 1 << 20;

#[derive(Args)]
pub struct Arguments {
    /// Test files, or folders to search [default: the working directory]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names hold this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    filtered_out: usize,
    /// The names of the tests that failed, and of the files that do not compile.
    failed: Vec<String>,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (compiler, mut tally) = (arguments.options.compiler()?, Tally::default());
    for file in sources::find_where(&arguments.paths, is_test_file)? {
        arguments.run_file(&compiler, &file, &mut tally)?;
    }
    if tally.passed == 0 && tally.failed.is_empty() {
        return Err(Failure::message(match &arguments.filter {
            Some(text) if tally.filtered_out > 0 => format!("found no test with `{text}` in its name"),
            _ => "found no test; a test is a function named `test_*` in a file named `*_test.nyash`".into(),
        }));
    }
    stdio::print(&tally.summary())?;
    Ok((!tally.failed.is_empty()).into())
}

fn is_test_file(path: &Path) -> bool {
    has_source_extension(path)
        && path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"_test"))
}

impl Arguments {
    fn run_file(&self, compiler: &Nyash, file: &Path, tally: &mut Tally) -> Result<(), Failure> {
        let file_name = file.to_string_lossy();
        let heading = paint(style::HEADING, &file_name) + "\n";
        let program = match Source::read(file).and_then(|source| compiler.compile(source)) {
            Ok(program) => program,
            Err(error) => {
                tally.failed.push(file_name.into_owned());
                return stdio::print(&(heading + &indented(&error.report(stdio::colours_output()))));
            }
        };
        let is_chosen = |name: &&str| self.filter.as_ref().is_none_or(|text| name.contains(text));
        let (chosen, others): (Vec<_>, Vec<_>) = tests_of(&program).partition(is_chosen);
        tally.filtered_out += others.len();
        if !chosen.is_empty() {
            stdio::print(&heading)?;
        }
        for name in chosen {
            if self.run_test(&program, name)? {
                tally.passed += 1;
            } else {
                tally.failed.push(format!("{file_name}: {name}"));
            }
        }
        Ok(())
    }

    /// Runs and reports one test, and gives whether it passed.
    fn run_test(&self, program: &Program, name: &str) -> Result<bool, Failure> {
        // The name comes first, to show which test it is that hangs.
        stdio::print(&format!("  {name} ... "))?;
        let recorder = Rc::new(Recorder::default());
        let session = self.options.session(program).interruptible().host(recorder.clone()).build()?;
        let watch = signals::watch(session.interrupter(), self.options.limits.timeout);
        let result = call(&session, name);
        let passed = session.finish_cleanly() && result.is_ok();
        if passed {
            stdio::print(&(paint(style::PASSED, "ok") + "\n"))?;
        } else {
            let error = result.err().map(|error| error.report(stdio::colours_output()));
            let details = [Some(recorder.text()), error].into_iter().flatten().map(|text| indented(&text));
            stdio::print(&format!("{}\n{}", paint(style::FAILED, "FAILED"), details.collect::<String>()))?;
        }
        watch.pass_on_signal();
        Ok(passed)
    }
}

/// In the order of the file. The tests of a file that it imports are that file's own.
fn tests_of(program: &Program) -> impl Iterator<Item = &str> {
    let model = program.runtime().program();
    let root = model[model.start].span.file;
    let own = model.named_functions.iter().filter(move |&&(_, id)| model[id].span.file == root);
    let mut seen = std::collections::HashSet::new();
    own.map(|&(name, _)| &model[name]).filter(move |name| name.starts_with("test_") && seen.insert(*name))
}

/// A test also fails by returning false, or the error that a `?` has passed on.
fn call(session: &Session, name: &str) -> nyash::Result<()> {
    session.with_kernel(|kernel| {
        let raised = |_| Error::take(kernel);
        let result = kernel.call_named(name, &[]).map_err(raised)?;
        if result.as_bool() == Some(false) || matches!(result.as_result(), Some(Err(_))) {
            let shown = kernel.inspect(&result).map_err(raised)?;
            let message = format!("the test returned {}", shown.as_str().unwrap_or_default());
            return Err(Error::new("AssertionError", message));
        }
        // A finaliser may have called `exit`, or passed a limit.
        drop(result);
        kernel.safepoint().map_err(raised)
    })
}

/// A paragraph under a test's name.
fn indented(text: &str) -> String {
    let lines = text
        .trim_end()
        .lines()
        .map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") });
    lines.collect::<String>() + if text.is_empty() { "" } else { "\n" }
}

impl Tally {
    fn summary(&self) -> String {
        let mut counts = format!("{} passed, {} failed", self.passed, self.failed.len());
        if self.filtered_out > 0 {
            counts += &format!(", {} filtered out", self.filtered_out);
        }
        let names: String = self.failed.iter().map(|name| format!("  {name}\n")).collect();
        format!("\n{}\n{names}", paint(if names.is_empty() { style::PASSED } else { style::FAILED }, &counts))
    }
}

/// The host of a test. It keeps stdout and stderr together, in order, and has no input.
#[derive(Default)]
struct Recorder {
    bytes: RefCell<VecDeque<u8>>,
    dropped: Cell<usize>,
}

impl Recorder {
    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&Vec::from(self.bytes.take())).into_owned();
        match self.dropped.get() {
            0 => text,
            dropped => format!("({dropped} earlier bytes are not shown)\n{text}"),
        }
    }
}

impl Host for Recorder {
    fn write(&self, _: Stream, new: &[u8]) -> io::Result<()> {
        let mut bytes = self.bytes.borrow_mut();
        bytes.extend(new);
        let excess = bytes.len().saturating_sub(MAX_OUTPUT);
        bytes.drain(..excess);
        self.dropped.update(|dropped| dropped + excess);
        Ok(())
    }

    fn environment(&self) -> Vec<(String, String)> {
        StandardHost::default().environment()
    }

    fn colours_errors(&self) -> bool {
        stdio::colours_output()
    }
}
