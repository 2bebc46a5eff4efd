//! The `launch` request: the program, and what surrounds its run.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use nyash::{Host, Nyash, Observation, Program, Source, Stream, WholeRun};
use nyash_debug::Debugger;
use nyash_os::{Standard, streams};
use serde_json::Value;

use super::wire::{Request, Wire};
use crate::options::in_project;
use crate::stdio::StandardHost;

pub struct Launch {
    pub program: Program,
    /// As the editor has spelt it.
    pub path: PathBuf,
    pub debugs: bool,
    pub stops_at_entry: bool,
    args: Vec<String>,
    /// Without a value, one is removed.
    variables: Vec<(String, Option<String>)>,
}

impl Launch {
    pub fn new(request: &Request) -> Result<Self, String> {
        let path = request.required("program", Value::as_str)?;
        let flag = |name| request.optional(name, Value::as_bool).map(Option::unwrap_or_default);
        let (debugs, stops_at_entry) = (!flag("noDebug")?, flag("stopOnEntry")?);
        let args = request.optional("args", |args| {
            args.as_array()?.iter().map(|arg| arg.as_str().map(String::from)).collect()
        })?;
        let variables = request.optional("env", |variables| {
            let variable = |(name, value): (&String, &Value)| {
                (value.is_string() || value.is_null())
                    .then(|| (name.clone(), value.as_str().map(String::from)))
            };
            variables.as_object()?.iter().map(variable).collect()
        })?;
        if let Some(folder) = request.optional("cwd", Value::as_str)? {
            std::env::set_current_dir(folder).map_err(|error| format!("cannot work in {folder}: {error}"))?;
        }
        let compiler = Nyash::new().sandbox(flag("sandbox")?).fetcher(crate::packages::fetcher());
        let compiler = in_project(compiler, request.optional("config", Value::as_str)?.map(Path::new), false);
        let compiler = if debugs { compiler.observed(Observation::Frames) } else { compiler };
        let program = Source::read(path).and_then(|source| compiler.compile(source));
        let program = program.map_err(|error| error.report(false).trim_end().to_owned())?;
        if let Some(name) = request.optional("stdin", Value::as_str)? {
            File::open(name)
                .and_then(|file| streams::redirect(Standard::Input, file))
                .map_err(|error| format!("cannot read {name}: {error}"))?;
        }
        Ok(Self {
            program,
            path: std::path::absolute(path).map_err(|error| format!("cannot find {path}: {error}"))?,
            debugs,
            stops_at_entry,
            args: args.unwrap_or_default(),
            variables: variables.unwrap_or_default(),
        })
    }

    pub fn session(self, wire: Arc<Wire>, debugger: Option<Debugger>) -> nyash::Result<WholeRun> {
        let host = EditorHost { wire, standard: StandardHost::new(None), variables: self.variables };
        let session = self.program.session_builder().host(Rc::new(host)).args(self.args).interruptible();
        debugger
            .into_iter()
            .fold(session, |session, debugger| session.observer(Rc::new(debugger)))
            .build_whole_run()
    }
}

/// It sends each write at once, so that stdout and stderr keep their order.
struct EditorHost {
    wire: Arc<Wire>,
    standard: StandardHost,
    variables: Vec<(String, Option<String>)>,
}

impl Host for EditorHost {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.wire.output(stream, bytes);
        Ok(())
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        self.standard.read_line()
    }

    fn let_reads_block(&self, may_block: bool) {
        self.standard.let_reads_block(may_block);
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        self.standard.read_bytes()
    }

    fn read_at_most(&self, most: usize) -> io::Result<Vec<u8>> {
        self.standard.read_at_most(most)
    }

    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        let mut all = self.standard.environment_os();
        for (name, value) in &self.variables {
            all.retain(|(known, _)| known != &**name);
            all.extend(value.as_ref().map(|value| (name.into(), value.into())));
        }
        all
    }
}
