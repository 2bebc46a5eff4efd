//! `nyash test`: compiles each test file once, and calls each of its tests in a session of its own.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use clap::Args;
use nyash::{Error, Halt, Host, Nyash, Program, Session, Source, Stream};
use nyash_os::Canonical;
use nyash_profile::{Counter, Coverage};
use nyash_project::has_source_extension;
use nyash_syntax::FileId;
use nyash_syntax::ast::Item;
use walkdir::WalkDir;

use crate::coverage::CoverageFlags;
use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::signals::AtStake;
use crate::sources::Links;
use crate::stdio::{self, StandardHost};
use crate::style::{self, paint};
use crate::{signals, sources};

pub const EXAMPLES: &str = "\
Examples:
  nyash test                              Run every test under the working directory
  nyash test tests/parser_test.nyash      Run the tests of one file
  nyash test --filter empty               Run the tests whose names hold `empty`
  nyash test --coverage                   Show the lines that no test reaches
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
    coverage: CoverageFlags,
    #[command(flatten)]
    options: Options,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    filtered_out: usize,
    /// The names of the tests that failed, and of the files that do not compile.
    failed: Vec<String>,
    /// Test files without a test. Each is a failure, since whatever it was meant to check has not run.
    empty_files: Vec<String>,
    /// What looks like a test and has not run, with the reason.
    skipped: BTreeSet<String>,
    coverage: Coverage,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let compiler = arguments.coverage.prepare(arguments.options.compiler()?);
    let lcov = arguments.coverage.file()?;
    let found = sources::search(&arguments.paths, is_test_file, Links::Followed).whole()?;
    let mut all: HashSet<_> = found.files.iter().flat_map(|file| file.canonical()).collect();
    let mut tally = Tally::default();
    for file in sources::search(&arguments.paths, has_source_extension, Links::Followed).files {
        if !is_test_file(&file) && file.canonical().is_ok_and(|path| all.insert(path)) {
            tally
                .skipped
                .extend(tests_in_text(&file).iter().map(|name| outside_test_file(file.display(), name)));
        }
    }
    for file in found.files.iter().take_while(|_| !stdio::has_lost_reader()) {
        arguments.run_file(&compiler, file, &all, &mut tally)?;
    }
    for place in found.passed_over.iter().filter(|place| has_other_test_file(place, &all)) {
        tally.skipped.insert(format!("{} (not searched; name it to run its tests)", place.display()));
    }
    if tally.passed == 0 && tally.failed.is_empty() && !stdio::has_lost_reader() {
        stdio::print(&tally.skipped_lines())?;
        return Err(Failure::message(match &arguments.filter {
            Some(text) if tally.filtered_out > 0 => format!("found no test with `{text}` in its name"),
            _ => "found no test; a test is a function named `test_*` in a file named `*_test.nyash`".into(),
        }));
    }
    tally
        .failed
        .extend(tally.empty_files.drain(..).map(|file| format!("{file}: it has no function `test_*`")));
    if arguments.coverage.is_on() {
        stdio::print(&format!("\n{}", tally.coverage.table()))?;
    }
    stdio::print(&tally.summary())?;
    // Without a reader, the tests were cut short.
    if let Some(lcov) = lcov.filter(|_| !stdio::has_lost_reader()) {
        lcov.write(&tally.coverage.lcov())?;
    }
    Ok((!tally.failed.is_empty()).into())
}

/// The tests of a file that is not going to be compiled, such as `test_money.nyash`.
fn tests_in_text(file: &Path) -> Vec<String> {
    let text = fs::read(file).ok().and_then(|bytes| nyash_syntax::decode(&bytes).ok());
    let Some(text) = text.filter(|text| text.contains("test_")) else { return Vec::new() };
    let names = || {
        let mut names = Vec::new();
        for item in nyash_syntax::parse(FileId(0), &text).file.items.iter() {
            if let Item::Function(function) = item
                && function.name.name.starts_with("test_")
            {
                names.push(function.name.name.to_string());
            }
        }
        names
    };
    nyash::kernel::on_large_stack(names).unwrap_or_default()
}

fn outside_test_file(file: impl Display, name: &str) -> String {
    format!("{file}: {name} (not in a test file)")
}

/// Whether a test file that is not among `all` is at or under that place.
fn has_other_test_file(place: &Path, all: &HashSet<PathBuf>) -> bool {
    let is_other = |file: &Path| file.canonical().is_ok_and(|file| !all.contains(&file));
    WalkDir::new(place)
        .into_iter()
        .flatten()
        .any(|entry| is_test_file(entry.path()) && is_other(entry.path()))
}

fn is_test_file(path: &Path) -> bool {
    has_source_extension(path)
        && path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"_test"))
}

impl Arguments {
    /// `all` has the canonical path of each file that the search has found.
    fn run_file(
        &self,
        compiler: &Nyash,
        file: &Path,
        all: &HashSet<PathBuf>,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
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
        tally.skipped.extend(misplaced_tests(&program, all));
        if chosen.is_empty() && others.is_empty() {
            tally.empty_files.push(file_name.clone().into_owned());
        }
        if !chosen.is_empty() {
            stdio::print(&heading)?;
        }
        let counter = self.coverage.is_on().then(|| Rc::new(Counter::new(program.runtime())));
        for name in chosen.into_iter().take_while(|_| !stdio::has_lost_reader()) {
            if self.run_test(&program, name, counter.clone())? {
                tally.passed += 1;
            } else {
                tally.failed.push(format!("{file_name}: {name}"));
            }
        }
        if let Some(counter) = counter {
            tally.coverage.add(&counter, |file| !is_test_file(Path::new(file)));
        }
        Ok(())
    }

    /// Runs and reports one test, and gives whether it passed.
    fn run_test(&self, program: &Program, name: &str, counter: Option<Rc<Counter>>) -> Result<bool, Failure> {
        // The name comes first, to show which test it is that hangs.
        stdio::print(&format!("  {name} ... "))?;
        let recorder = Rc::new(Recorder::default());
        let session = self.options.session(program).interruptible().host(recorder.clone());
        let session =
            counter.into_iter().fold(session, |session, counter| session.observer(counter)).build()?;
        let watch = signals::watch(session.interrupter(), self.options.limits.timeout, AtStake::CleanUp);
        let result = match call(&session, name) {
            Err(Error::Exit(_)) if signals::is_dying() => Err(Error::Halted(Halt::Interrupted)),
            result => result,
        };
        let passed = session.finish_cleanly() && result.is_ok();
        if passed {
            stdio::print(&(paint(style::PASSED, "ok") + "\n"))?;
        } else {
            let error = result.err().map(|error| error.report(stdio::colours_output()));
            let details = [Some(recorder.text()), error].into_iter().flatten().map(|text| indented(&text));
            stdio::print(&format!("{}\n{}", paint(style::FAILED, "FAILED"), details.collect::<String>()))?;
        }
        drop(watch);
        Ok(passed)
    }
}

/// In the order of the file. The tests of a file that it imports are that file's own.
fn tests_of(program: &Program) -> impl Iterator<Item = &str> {
    let model = program.runtime().program();
    let root = model[model.start].span.file;
    let own = model.named_functions.iter().filter(move |&&(_, id)| model[id].span.file == root);
    let mut seen = HashSet::new();
    own.map(|&(name, _)| &model[name]).filter(move |name| name.starts_with("test_") && seen.insert(*name))
}

/// The functions and methods that are named as tests, and that the search has not met as one.
fn misplaced_tests(program: &Program, all: &HashSet<PathBuf>) -> Vec<String> {
    let model = program.runtime().program();
    let root = model[model.start].span.file;
    let mut misplaced = Vec::new();
    for &(name, id) in model.named_functions.iter().filter(|&&(name, _)| model[name].starts_with("test_")) {
        let (name, function) = (&model[name], &model[id]);
        let file = model.sources.name(function.span.file);
        let mut namesakes = model.named_functions.iter().filter(|&&(other, _)| &model[other] == name);
        if function.span.file != root {
            let path = Path::new(file);
            let is_own = model.package(function.span.file).id == 0;
            if is_own && !is_test_file(path) && !path.canonical().is_ok_and(|path| all.contains(&path)) {
                misplaced.push(outside_test_file(file, name));
            }
        } else if function.arity > 0 && namesakes.any(|&(_, other)| model[other].arity == 0) {
            misplaced.push(format!("{file}: {name}/{} (it has parameters)", function.arity));
        }
    }
    for function in model.functions.iter().filter(|function| function.span.file == root) {
        if function.name.split_once('.').is_some_and(|(_, method)| method.starts_with("test_")) {
            let file = model.sources.name(root);
            misplaced.push(format!("{file}: {} (not a top-level function)", function.name));
        }
    }
    misplaced
}

/// A test also fails by returning false or an error, such as the one that a `?` has passed on.
fn call(session: &Session, name: &str) -> nyash::Result<()> {
    let run = |kernel: &nyash::kernel::Session| {
        let raised = |_| Error::take(kernel);
        let result = nyash::crossing::call_named(kernel, name, &[]).map_err(raised)?;
        if result.as_bool() == Some(false) || result.returned_error().is_some() {
            let shown = kernel.inspect(&result).map_err(raised)?;
            let message = format!("the test returned {}", shown.as_str().unwrap_or_default());
            return Err(Error::new("AssertionError", message));
        }
        if kernel.type_name(&result) == "IteratorBox" {
            return Err(Error::new(
                "AssertionError",
                "the test gave an iterator, which has not run; a test cannot `yield`",
            ));
        }
        drop(result);
        kernel.join_tasks().map_err(raised)?;
        // A finaliser may have called `exit`, or passed a limit.
        kernel.safepoint().map_err(raised)
    };
    // SAFETY: it passes no value in.
    unsafe { session.with_kernel(run) }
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
    fn skipped_lines(&self) -> String {
        self.skipped.iter().map(|what| format!("  skipped {what}\n")).collect()
    }

    fn summary(&self) -> String {
        let mut counts = format!("{} passed, {} failed", self.passed, self.failed.len());
        if !self.skipped.is_empty() {
            counts += &format!(", {} skipped", self.skipped.len());
        }
        if self.filtered_out > 0 {
            counts += &format!(", {} filtered out", self.filtered_out);
        }
        let names: String = self.failed.iter().map(|name| format!("  {name}\n")).collect();
        let skipped = self.skipped_lines();
        format!(
            "\n{}\n{names}{skipped}",
            paint(if names.is_empty() { style::PASSED } else { style::FAILED }, &counts)
        )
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

    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        StandardHost::default().environment_os()
    }

    fn colours_errors(&self) -> bool {
        stdio::colours_output()
    }
}
