//! A program that needs neither its files nor a compiler: what `nyash build` puts in an executable.
//!
//! It is the sources and their native code. The declarations, and the source lines that errors quote, come from running
//! the front end again at each start, which is quick and numbers everything as it did before.

mod files;
mod providers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use files::{Files, Recorder, Replay};
use nyash_aot::{Image, package};
use providers::Providers;
use serde::{Deserialize, Serialize};

use crate::setup::Setup;
use crate::stack::on_large_stack;
use crate::{Error, Nyash, Result, SessionBuilder, Source, WholeRun};

/// The limits of each run. There are none by default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RunLimits {
    /// Keeping this is the job of whoever runs the session, with its [`WholeRun::interrupter`].
    pub timeout: Option<Duration>,
    pub max_memory: Option<usize>,
}

/// It holds machine code, so it cannot be made from bytes: only by a build, or from the running executable.
///
/// ```compile_fail,E0277
/// fn from_bytes<'a, T: serde::Deserialize<'a>>() {}
/// from_bytes::<nyash::Standalone>();
/// ```
pub struct Standalone<'a> {
    payload: Payload<'a>,
    /// What only its build knows.
    project_file: Option<PathBuf>,
    omitted_variables: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    files: Files<'a>,
    setup: Setup,
    sandbox: bool,
    limits: RunLimits,
    providers: Providers,
    #[serde(borrow)]
    image: Image<'a>,
}

impl Nyash {
    /// Compiles a program, and all that it imports, through clang. It may use the library and plugins, but nothing
    /// that the host has added.
    pub fn standalone(&self, source: Source, limits: RunLimits) -> Result<Standalone<'static>> {
        let project = self.project(&source)?;
        let mut setup = self.setup(&project).map_err(Error::Setup)?;
        #[cfg(feature = "plugins")]
        setup.plugins.settle();
        let omitted = if self.embed_env { Vec::new() } else { std::mem::take(&mut setup.variables) };
        let mut recorder = Recorder::new(&source.file, self.loader(&source, &project));
        let program = on_large_stack(|| {
            self.compile_in(&setup, None, |library| nyash_model::compile(source.file, &mut recorder, library))
        })?;
        if program.0.has_host_code() {
            return Err(Error::Setup("an executable cannot carry the host's functions and boxes".into()));
        }
        let payload = Payload {
            image: program.build_image(program.whole_run_settings(limits.timeout.is_some()))?,
            providers: on_large_stack(|| Ok(Providers::of(&program, self.providers.factories())))?,
            files: recorder.files,
            setup,
            sandbox: self.sandbox,
            limits,
        };
        Ok(Standalone {
            payload,
            project_file: project.file().map(Path::to_owned),
            omitted_variables: omitted.into_iter().map(|(name, _)| name).collect(),
        })
    }
}

impl Standalone<'static> {
    /// The one that the running executable carries.
    pub fn of_this_process() -> Result<Option<Standalone<'static>>> {
        let damaged = |error| Error::Setup(format!("this executable is damaged: {error}"));
        let payload = package::payload().map(postcard::from_bytes).transpose().map_err(damaged)?;
        Ok(payload.map(|payload| Standalone { payload, project_file: None, omitted_variables: Vec::new() }))
    }

    /// Whether these are the bytes of what [`Self::executable`] has made, in this version or another.
    pub fn is_carried_by(file: &[u8]) -> bool {
        package::is_packed(file)
    }

    /// A copy of `runner` that carries it. That is an executable, built with this very library, that calls
    /// [`Self::of_this_process`].
    pub fn executable(&self, runner: &[u8]) -> Result<Vec<u8>> {
        let payload = postcard::to_extend(&self.payload, Vec::new())
            .map_err(|error| Error::Setup(error.to_string()))?;
        package::pack(runner, &payload)
            .ok_or_else(|| Error::Setup("the runner is not a 64-bit ELF executable".into()))
    }

    /// The files that it was made from, as messages name them.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.payload.files.names().map(Path::new).chain(self.project_file.as_deref())
    }

    /// The names in the project file's `[env]` that were left out. See [`Nyash::embed_env`].
    pub fn omitted_variables(&self) -> &[String] {
        &self.omitted_variables
    }

    pub fn limits(&self) -> RunLimits {
        self.payload.limits
    }

    /// Libraries are sought only relative to `executable`. `prepare` gives the session its host and its arguments.
    #[cfg_attr(not(feature = "plugins"), allow(unused_variables))]
    pub fn session(
        &self,
        executable: &Path,
        prepare: impl FnOnce(SessionBuilder) -> SessionBuilder,
    ) -> Result<WholeRun> {
        let Payload { files, setup, sandbox, limits, providers, image } = &self.payload;
        #[cfg(feature = "plugins")]
        let setup = &Setup { plugins: setup.plugins.clone().shipped_with(executable), ..setup.clone() };
        let nyash = Nyash::new().sandbox(*sandbox);
        let program = on_large_stack(|| {
            nyash.compile_in(setup, Some(executable.to_owned()), |library| {
                nyash_model::compile(files.root(), &mut Replay(files), library)
            })
        })?;
        providers.check(program.runtime()).map_err(Error::Setup)?;

        let session = program.session_builder().max_memory(limits.max_memory.unwrap_or(usize::MAX));
        let session = if limits.timeout.is_some() { session.interruptible() } else { session };
        let image = image.clone();
        let session = prepare(session).assemble_with(move |session| {
            if !Arc::ptr_eq(session.runtime(), program.runtime()) {
                return Err(Error::Setup("`prepare` gave back the builder of another program".into()));
            }
            // SAFETY: the session's sources are those of the image, and its providers have been checked.
            unsafe { program.engine_with(&image, session) }
        });
        session.map(WholeRun)
    }
}
