//! A project in a temporary folder. Each run gets a copy, and so libraries that nothing has loaded before.

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nyash::{Nyash, Program, Source};
use tempfile::TempDir;

use crate::engines::{ENGINES, Engine};

/// It ends inside the library's table, so a test can add keys to that.
pub const PROBE: &str =
    "[box_types]\nProbeBox = 60\nPartBox = 61\n[libraries.libprobe]\nboxes = ['ProbeBox', 'PartBox']";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub struct Project {
    folder: TempDir,
    files: Vec<String>,
}

pub struct Run {
    project: Project,
    pub engine: Engine,
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Project {
    pub fn new(config: &str) -> Self {
        Self { folder: TempDir::new().unwrap(), files: Vec::new() }.file("nyash.toml", config)
    }

    pub fn probe() -> Self {
        Self::new(PROBE).library("probe", &[])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn add(&mut self, name: &str) -> PathBuf {
        self.files.push(name.into());
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.path(name)
    }

    pub fn file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.add(name), contents).unwrap();
        self
    }

    /// Compiles `fixtures/NAME.c` to `libNAME`.
    pub fn library(self, name: &str, flags: &[&str]) -> Self {
        self.library_as(name, &format!("lib{name}"), flags)
    }

    pub fn library_as(self, fixture: &str, file: &str, flags: &[&str]) -> Self {
        self.compiled(&format!("crates/plugin/tests/fixtures/{fixture}.c"), file, flags)
    }

    pub fn compiled(mut self, source: &str, file: &str, flags: &[&str]) -> Self {
        let mut cc = Command::new("cc");
        cc.current_dir(repository()).args(["-shared", "-fPIC", source]).args(flags);
        assert!(cc.arg("-o").arg(self.add(&format!("{file}.{DLL_EXTENSION}"))).status().unwrap().success());
        self
    }

    /// A library that cargo has built beside the tests, as one of their dependencies.
    pub fn built(self, name: &str) -> Self {
        let built =
            std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}{name}.{DLL_EXTENSION}"));
        self.file(&format!("lib{name}.{DLL_EXTENSION}"), fs::read(built).unwrap())
    }

    fn copy(&self) -> Self {
        let empty = Self { folder: TempDir::new().unwrap(), files: Vec::new() };
        self.files.iter().fold(empty, |copy, name| copy.file(name, fs::read(self.path(name)).unwrap()))
    }

    /// `$HERE` in the program stands for the folder.
    pub fn compile(&self, nyash: Nyash, program: &str) -> nyash::Result<Program> {
        let program = program.replace("$HERE", self.path("").to_str().unwrap());
        nyash.compile(Source::new("main.nyash", program).as_if_at(self.path("main.nyash")))
    }

    /// Why the run does not start, with `./` for the folder.
    #[track_caller]
    pub fn refusal(&self, program: &str) -> String {
        let error = self.compile(Nyash::new(), program).unwrap_err();
        error.to_string().replace(self.path("").to_str().unwrap(), "./")
    }

    /// Runs the program on each engine.
    #[track_caller]
    pub fn run(&self, program: &str) -> Vec<Run> {
        let mut runs = Vec::new();
        for &engine in ENGINES {
            let project = self.copy();
            let compiled = project.compile(engine.configure(Nyash::new()), program);
            let compiled = compiled.unwrap_or_else(|error| panic!("{}", error.report(false)));
            let session = compiled.session_builder().build_whole_run().unwrap();
            let status = session.run().unwrap();
            assert_eq!(session.live_cells(), 0, "cells are alive after the run on {}", engine.name);
            let nyash::Captured { output, errors } = session.finish();
            runs.push(Run { project, engine, status, output, errors });
        }
        runs
    }

    #[track_caller]
    pub fn prints(&self, program: &str, lines: &[&str]) -> Vec<Run> {
        let runs = self.run(program);
        for Run { engine, status, output, errors, .. } in &runs {
            let found = (&**errors, output.lines().collect::<Vec<_>>(), *status);
            assert_eq!(found, ("", lines.to_vec(), 0), "on {}", engine.name);
        }
        runs
    }

    /// What the fixture `libNAME` has noted.
    pub fn log(&self, name: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path(&format!("lib{name}.{DLL_EXTENSION}.log")));
        log.unwrap_or_default().lines().map(String::from).collect()
    }
}

impl Run {
    pub fn log(&self, name: &str) -> Vec<String> {
        self.project.log(name)
    }

    pub fn count(&self, name: &str, line: &str) -> usize {
        self.log(name).iter().filter(|noted| *noted == line).count()
    }
}
