//! A program that needs neither its files nor a compiler: what `nyash build` puts in an executable.
//!
//! It is the sources and their native code. The declarations, and the source lines that errors quote, come from running
//! the front end again at each start, which is quick and numbers everything as it did before.

mod files;
mod providers;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use files::{Files, Recorder, Replay};
use nyash_aot::{Image, package};
use nyash_project::Project;
use providers::Providers;
use serde::{Deserialize, Serialize};

use crate::compile::on_large_stack;
use crate::{Error, Nyash, Result, SessionBuilder, Source, WholeRun};

/// The limits of each run. There are none by default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RunLimits {
    /// Keeping this is the job of whoever runs the session, with its [`WholeRun::interrupter`].
    pub timeout: Option<Duration>,
    pub max_memory: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Standalone<'a> {
    #[serde(borrow)]
    files: Files<'a>,
    /// The project file's path and text.
    project: Option<(OsString, String)>,
    sandbox: bool,
    plugins: bool,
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
        let mut recorder = Recorder::new(&source.file, self.loader(&source, &project));
        let program = on_large_stack(|| self.compile_in(&project, source.file, &mut recorder))?;
        if program.0.has_host_code {
            return Err(Error::Setup("an executable cannot carry the host's functions and boxes".into()));
        }
        Ok(Standalone {
            image: program.build_image(program.whole_run_settings(limits.timeout.is_some()))?,
            providers: on_large_stack(|| Ok(Providers::of(&program, self.providers.factories())))?,
            files: recorder.files,
            project: project.file().map(|file| (file.into(), project.text().into())),
            sandbox: self.sandbox,
            plugins: self.plugins,
            limits,
        })
    }
}

impl Standalone<'_> {
    /// The one that the running executable carries.
    pub fn of_this_process() -> Result<Option<Standalone<'static>>> {
        let damaged = |error| Error::Setup(format!("this executable is damaged: {error}"));
        package::payload().map(postcard::from_bytes).transpose().map_err(damaged)
    }

    /// A copy of `runner` that carries it. That is an executable, built with this very library, that calls
    /// [`Self::of_this_process`].
    pub fn executable(&self, runner: &[u8]) -> Result<Vec<u8>> {
        let payload =
            postcard::to_extend(self, Vec::new()).map_err(|error| Error::Setup(error.to_string()))?;
        package::pack(runner, &payload)
            .ok_or_else(|| Error::Setup("the runner is not a 64-bit ELF executable".into()))
    }

    /// The files that it was made from, as messages name them.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.files.names().map(Path::new).chain(self.project.iter().map(|project| Path::new(&project.0)))
    }

    pub fn limits(&self) -> RunLimits {
        self.limits
    }

    /// Libraries are sought in `folder`, and then where the project file says. `prepare` gives the session its host
    /// and its arguments.
    pub fn session(
        &self,
        folder: &Path,
        prepare: impl FnOnce(SessionBuilder) -> SessionBuilder,
    ) -> Result<WholeRun> {
        let project = self.project.as_ref().map(|(file, text)| Project::from_text(file.into(), text.clone()));
        let project =
            project.transpose().map_err(|error| Error::Setup(error.to_string()))?.unwrap_or_default();
        let mut nyash = Nyash::new().sandbox(self.sandbox).plugins(self.plugins);
        nyash.library_folder = Some(folder.to_owned());
        let program =
            on_large_stack(|| nyash.compile_in(&project, self.files.root(), &mut Replay(&self.files)))?;
        self.providers.check(program.runtime()).map_err(Error::Setup)?;

        let session = program.session_builder().max_memory(self.limits.max_memory.unwrap_or(usize::MAX));
        let session = if self.limits.timeout.is_some() { session.interruptible() } else { session };
        // SAFETY: the sources are those of the image, and the providers have been checked.
        let session =
            prepare(session).assemble_with(|session| unsafe { program.engine_with(&self.image, session) });
        session.map(WholeRun)
    }
}
