//! The file tests of what the optimiser makes. `tests/optimiser/README.md` describes their comments.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use nyash::Nyash;
use nyash_mir::MirModule;
use nyash_opt::{Optimizer, Pass, Settings, Stage};

struct FileTest {
    name: String,
    source: String,
}

/// A warm block of a listing.
struct Block<'a> {
    /// The header of its innermost loop.
    looped: Option<&'a str>,
    lines: Vec<&'a str>,
}

fn file_tests() -> Vec<FileTest> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/optimiser");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let programs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "nyash"));
    let read = |path: std::path::PathBuf| FileTest {
        name: path.file_name().unwrap().to_string_lossy().into(),
        source: fs::read_to_string(path).unwrap(),
    };
    programs.map(read).collect()
}

impl FileTest {
    fn comments(&self, word: &str) -> impl Iterator<Item = &str> {
        self.source.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(word))
    }

    /// The first check that fails, with the function that it is about.
    fn failure(&self, without: Option<Pass>) -> Option<String> {
        let mir = Arc::new(MirModule::new(Nyash::new().compile(&*self.source).unwrap().runtime().clone()));
        [(Stage::Typed, "typed "), (Stage::Low, "low ")].into_iter().find_map(|(stage, word)| {
            let settings = Settings { without, list: Some(stage), verify: true, ..Settings::default() };
            let mut checks = self.comments(word).peekable();
            checks.peek()?;
            let listing = Optimizer::compile_all(&mir, settings).unwrap().listing();
            checks.find_map(|check| {
                let (scope, claims) = check.split_once(": ").expect("a check has a colon");
                let (name, part) = scope.split_once(", ").unwrap_or((scope, ""));
                let mut functions = listing.split("\n\n");
                let function =
                    functions.find(|text| text.starts_with(&format!("function {name}("))).expect(name);
                (!holds(function, part, claims))
                    .then(|| format!("{}: `{word}{check}` fails in\n{function}", self.name))
            })
        })
    }
}

fn warm_blocks(function: &str) -> Vec<Block<'_>> {
    let blocks = function.split("\nbb").skip(1).map(|text| text.split_once(":\n").unwrap());
    let warm = blocks.filter(|(heading, _)| !heading.contains(" cold"));
    warm.map(|(heading, lines)| Block {
        looped: heading.split_once(" in loop ").map(|(_, header)| header),
        lines: [heading].into_iter().chain(lines.lines()).collect(),
    })
    .collect()
}

fn holds(function: &str, part: &str, claims: &str) -> bool {
    let blocks = warm_blocks(function);
    let holds_where = |is_inside: &dyn Fn(&Block) -> bool| {
        claims.split(", ").all(|claim| {
            if claim == "unbroken" {
                return blocks
                    .chunk_by(|a, b| is_inside(a) == is_inside(b))
                    .filter(|run| is_inside(&run[0]))
                    .count()
                    == 1;
            }
            let (count, text) = claim.split_once(' ').expect("a claim has a count");
            let lines = blocks.iter().filter(|block| is_inside(block)).flat_map(|block| &block.lines);
            lines.filter(|line| line.contains(text)).count()
                == if count == "no" { 0 } else { count.parse().unwrap() }
        })
    };
    let mut loops = blocks.iter().filter_map(|block| block.looped).peekable();
    let has_loops = loops.peek().is_some();
    let holds_in = |header| holds_where(&|block| block.looped == Some(header));
    match part {
        "" => holds_where(&|_| true),
        "each loop" => has_loops && loops.all(holds_in),
        "some loop" => loops.any(holds_in),
        _ => panic!("no part is called `{part}`"),
    }
}

#[test]
fn the_optimiser_makes_what_the_files_say() {
    let failures: Vec<_> = file_tests().iter().filter_map(|test| test.failure(None)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn each_pass_has_a_file_that_fails_without_it() {
    let tests = file_tests();
    let mut faults = Vec::new();
    for &pass in Pass::ALL {
        let own: Vec<_> =
            tests.iter().filter(|test| test.comments("pass: ").any(|name| name == pass.name())).collect();
        faults.extend(own.is_empty().then(|| format!("`{}` has no file test", pass.name())));
        let idle = own.iter().filter(|test| test.failure(Some(pass)).is_none());
        faults.extend(idle.map(|test| format!("{} holds without `{}`", test.name, pass.name())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
