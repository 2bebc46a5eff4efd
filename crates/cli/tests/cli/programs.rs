//! Every program in the repository, on every engine: conformance cases, examples, the manual's and the benchmarks.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::case::Case;
use crate::engines::{CHECKED, ENGINES, Engine};
use crate::process::{Folder, repository};

#[derive(Clone)]
struct Program {
    name: String,
    origin: Origin,
    case: Case,
}

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    /// A block of a page, which is saved as [`BLOCK_FILE`].
    Block(String),
}

const BLOCK_FILE: &str = "example.nyash";
/// Each run of clang takes a good part of a second, so only one in this many conformance cases goes through it.
/// `tests/conformance/run --engines aot` builds them all.
const LLVM_SAMPLE: usize = 8;

pub fn trials() -> Vec<Trial> {
    let groups = [files("tests/conformance"), files("examples"), blocks(), benchmarks()];
    assert!(groups.iter().all(|group| !group.is_empty()), "a group of programs was not found");
    let through_llvm = llvm_trials(groups[0].iter().step_by(LLVM_SAMPLE).chain(&groups[3]));
    let debugged = groups[0].iter().cloned();
    let debugged: Vec<_> = debugged
        .map(|program| {
            Trial::test(format!("debugger::{}", program.name), move || Ok(program.check_debugged()?))
        })
        .collect();
    let correct = groups.iter().flatten().filter(|program| !program.case.is_faulty()).cloned();
    let checks: Vec<_> = correct
        .map(|program| Trial::test(format!("check::{}", program.name), move || Ok(program.pass_checker()?)))
        .collect();
    let trials = groups.into_iter().flatten().flat_map(|program| {
        let runs = ENGINES.iter().chain(CHECKED).map(|&engine| {
            let program = program.clone();
            Trial::test(format!("{}::{}", engine.name, program.name), move || Ok(program.check(engine)?))
        });
        let mut trials: Vec<_> = runs.collect();
        trials.push(Trial::test(format!("verify::{}", program.name), move || Ok(program.verify()?)));
        trials
    });
    let formatted = Trial::test("programs::conformance_cases_do_the_same_once_formatted", || {
        Ok(check_formatted("tests/conformance")?)
    });
    trials.chain(checks).chain([formatted]).chain(debugged).chain(through_llvm).collect()
}

/// By turns as a built executable and inside the command, where leaks show.
fn llvm_trials<'a>(programs: impl Iterator<Item = &'a Program>) -> Vec<Trial> {
    let llvm = Engine::of("llvm", nyash::Backend::Llvm);
    let trials = programs.cloned().enumerate().map(|(index, program)| match index % 2 {
        0 => Trial::test(format!("llvm::built::{}", program.name), move || Ok(program.check_built()?)),
        _ => Trial::test(format!("llvm::{}", program.name), move || Ok(program.check(llvm)?)),
    });
    trials.collect()
}

/// Their comments are read again, since the line on which an error is expected may have moved.
fn check_formatted(start: &str) -> Result<(), String> {
    let copy = walkdir::WalkDir::new(repository().join(start)).into_iter().map(Result::unwrap);
    let copy = copy.filter(|entry| entry.path().is_file());
    let folder = copy.fold(Folder::new(), |folder, file| {
        folder.with(&name_of(file.path()), fs::read(file.path()).unwrap())
    });
    assert!(folder.nyash().args(["fmt"]).run().stdout.lines().count() > 50, "few cases were changed");
    let vm = Engine::of("vm", nyash::Backend::Vm);
    let failures = files(start).into_iter().filter_map(|Program { name, case: before, .. }| {
        let path = folder.path(&name);
        let case = case_of(&path);
        assert_eq!(case.stdout, before.stdout, "{name}");
        let failure = Program { name: name.clone(), origin: Origin::File(path), case }.check(vm).err()?;
        Some(format!("{name}: {failure}\n"))
    });
    let failures: String = failures.collect();
    if failures.is_empty() { Ok(()) } else { Err(failures) }
}

impl Program {
    fn check_built(&self) -> Result<(), String> {
        let (folder, path) = self.place();
        // Outside the program's own folder, which it may list.
        let elsewhere = Folder::new();
        let built = elsewhere.path("built");
        let build = folder.nyash().args(["build", "--embed-env", "-o"]).args([&built, path]).run();
        let _turn = self.take_turn();
        let executable = folder.executable(built.to_str().unwrap());
        let run = || executable.args(&self.case.args).stdin(&self.case.stdin).run();
        self.case.check(&if build.status == 0 { run() } else { build })
    }

    fn place(&self) -> (Folder, &Path) {
        match &self.origin {
            Origin::File(path) => (Folder::new(), &**path),
            Origin::Block(text) => (Folder::new().with(BLOCK_FILE, text), Path::new(BLOCK_FILE)),
        }
    }

    fn pass_checker(&self) -> Result<(), String> {
        let (folder, path) = self.place();
        let ended = folder.nyash().args(["check"]).args([path]).run();
        if ended.status == 0 { Ok(()) } else { Err(ended.stderr) }
    }

    /// `--verify` says nothing, unless the program is meant not to compile.
    fn verify(&self) -> Result<(), String> {
        let (folder, path) = self.place();
        let ended = folder.nyash().args(["--verify"]).args([path]).run();
        if self.case.is_compile_error { self.case.check(&ended) } else { Case::default().check(&ended) }
    }

    fn check(&self, engine: Engine) -> Result<(), String> {
        let (folder, path) = self.place();
        let nyash = folder.checking_leaks_on(engine).args([path]).args(["--"]).args(&self.case.args);
        let _turn = self.take_turn();
        self.case.check(&nyash.stdin(&self.case.stdin).run())
    }

    /// The debugger still follows every statement, call and variable once it is detached.
    fn check_debugged(&self) -> Result<(), String> {
        let (folder, path) = self.place();
        let nyash = folder.checking_leaks().args(["debug", "-x", "detach"]).args([path]).args(["--"]);
        let mut ended = nyash.args(&self.case.args).stdin(&self.case.stdin).run();
        // Two lines say where it has stopped first.
        if ended.stderr.starts_with("at ") {
            ended.stderr = ended.stderr.split_inclusive('\n').skip(2).collect();
        }
        self.case.check(&ended)
    }

    /// A benchmark may write a temporary file of a fixed name, so its runs take turns.
    fn take_turn(&self) -> Option<fs::File> {
        self.name.starts_with("bench/").then(|| {
            let turn = fs::File::open(repository().join(&self.name)).unwrap();
            turn.lock().unwrap();
            turn
        })
    }
}

/// Files under `lib` are only ever imported. The tests of `nyash-plugin` build and run the examples under `plugins`.
const OTHER_FOLDERS: [&str; 3] = ["lib", "plugins", "target"];

/// The files in or under `start` that are wanted.
fn find(start: &str, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(repository().join(start)).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| OTHER_FOLDERS.iter().all(|name| entry.file_name() != *name));
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(move |path| path.is_file() && wanted(&path.file_name().unwrap().to_string_lossy()))
}

fn name_of(path: &Path) -> String {
    path.strip_prefix(repository()).unwrap().to_string_lossy().trim_start_matches("tests/").to_owned()
}

fn case_of(path: &Path) -> Case {
    let bytes = fs::read(path).unwrap();
    Case::parse(&path.file_name().unwrap().to_string_lossy(), &encoding_rs::UTF_8.decode(&bytes).0)
}

fn files(folder: &str) -> Vec<Program> {
    let programs = find(folder, |name| name.ends_with(".nyash") || name.ends_with(".hako"))
        .map(|path| Program { name: name_of(&path), case: case_of(&path), origin: Origin::File(path) });
    programs.collect()
}

fn blocks() -> Vec<Program> {
    let pages = find("docs", |name| name.ends_with(".md")).chain(Some(repository().join("README.md")));
    let mut programs = Vec::new();
    for page in pages.filter(|page| page.exists()) {
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = (1..).zip(text.lines());
        while let Some((number, _)) = lines.find(|line| line.1.trim() == "```nyash") {
            let block = lines.by_ref().take_while(|line| line.1.trim() != "```");
            let block: String = block.flat_map(|line| [line.1, "\n"]).collect();
            let (name, case) = (format!("{}:{number}", name_of(&page)), Case::parse(BLOCK_FILE, &block));
            programs.push(Program { name, origin: Origin::Block(block), case });
        }
    }
    programs
}

fn benchmarks() -> Vec<Program> {
    let programs = find("bench", |name| name == "bench.toml").map(|path| {
        let table: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
        let mut case = Case::default();
        case.args = vec![table["small_size"].as_integer().unwrap().to_string()];
        case.stdout = table["small_expected"].as_str().unwrap().to_owned();
        Program {
            name: name_of(path.parent().unwrap()),
            origin: Origin::File(path.with_file_name("main.nyash")),
            case,
        }
    });
    programs.collect()
}
