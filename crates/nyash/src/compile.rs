//! From source to a program: the project file, the front end, then the providers.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nyash_kernel::{BoxFactory, Callers, JitSettings, NyashRuntime, NyashRuntimeBuilder, Provider};
use nyash_model::{CompileErrors, Library, Loader, NoImports, Observation};
use nyash_project::Project;
use nyash_project::packages::{Fetcher, Supply};

use crate::backend::SharedCode;
use crate::binding::{gives_future, native_function};
use crate::setup::Setup;
use crate::stack::on_large_stack;
use crate::watchdog::Timer;
use crate::{Answer, Backend, Class, Error, FromNyash, HostFunction, Result, Session, SessionBuilder};

/// A browser has none, and its module is downloaded: this keeps the code that reads projects out of it.
const HAS_FILES: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

type Modelled = std::result::Result<nyash_model::Program, CompileErrors>;

/// A program's first file, and where it lies.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) file: nyash_model::SourceFile,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Origin {
    Nowhere,
    WorkingDirectory,
    File(PathBuf),
}

impl Source {
    /// Text, or the bytes of a file, that messages call by `name`. It finds no project file and imports nothing.
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        Self { file: nyash_model::SourceFile::new(name, text), origin: Origin::Nowhere }
    }

    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().to_string_lossy());
        let bytes =
            std::fs::read(path).map_err(|error| Error::Setup(format!("cannot read {name}: {error}")))?;
        Ok(Self::new(name, bytes).as_if_at(path))
    }

    /// Lets it find a project file and import other files, as if it had been read from that path.
    pub fn as_if_at(self, path: impl Into<PathBuf>) -> Self {
        Self { origin: Origin::File(path.into()), ..self }
    }

    /// The same, from the working directory. A project file that is found from there replaces no built-in type, and sets
    /// no variable.
    pub fn in_working_directory(self) -> Self {
        Self { origin: Origin::WorkingDirectory, ..self }
    }

    /// Where it lies, or is taken to.
    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            _ => None,
        }
    }
}

impl<T: Into<String>> From<T> for Source {
    fn from(text: T) -> Self {
        Self::new("<script>", text.into())
    }
}

/// A compiler: the functions and boxes that programs may use, and the settings that their sessions start with.
#[derive(Clone)]
#[must_use]
pub struct Nyash {
    pub(crate) providers: NyashRuntimeBuilder,
    /// Those that its providers bring.
    pub(crate) callers: Callers,
    pub(crate) backend: Backend,
    pub(crate) jit: JitSettings,
    pub(crate) sandbox: bool,
    #[cfg_attr(not(feature = "plugins"), allow(dead_code))]
    pub(crate) plugins: bool,
    project_file: Option<PathBuf>,
    fallback_root: Option<PathBuf>,
    packages: Supply,
    observation: Option<Observation>,
    #[cfg(feature = "llvm")]
    pub(crate) embed_env: bool,
    #[cfg(feature = "llvm")]
    clang: Option<PathBuf>,
}

impl Default for Nyash {
    fn default() -> Self {
        Self::new()
    }
}

impl Nyash {
    /// With the whole library.
    pub fn new() -> Self {
        let library = nyash_boxes::providers().into_iter();
        Self {
            providers: library.fold(NyashRuntimeBuilder::new(), NyashRuntimeBuilder::with_factory),
            ..Self::bare()
        }
    }

    /// With no library: programs have operators, their own boxes, and what the host adds.
    pub fn bare() -> Self {
        Self {
            providers: NyashRuntimeBuilder::new(),
            callers: Callers::Nobody,
            backend: Backend::default(),
            jit: JitSettings::default(),
            sandbox: false,
            plugins: true,
            project_file: None,
            fallback_root: None,
            packages: Supply::default(),
            observation: None,
            #[cfg(feature = "llvm")]
            embed_env: false,
            #[cfg(feature = "llvm")]
            clang: None,
        }
    }

    /// Adds a provider. It replaces any earlier one's boxes and functions of the same names.
    pub fn with_factory(self, factory: Arc<dyn BoxFactory>) -> Self {
        Self { providers: self.providers.with_factory(factory), callers: Callers::Anyone, ..self }
    }

    /// Adds a provider for a binding that is built on this crate.
    ///
    /// # Safety
    /// Each of its methods has a [`nyash_kernel::HostCode`], and each class is a host's.
    #[doc(hidden)]
    pub unsafe fn with_host_provider(self, provider: Provider) -> Self {
        Self { callers: self.callers.max(Callers::Announced), ..self.with_factory(Arc::new(provider)) }
    }

    /// If `has_any`, the host's code may run, and end the optimiser's world, whenever a program waits.
    #[doc(hidden)]
    pub fn with_host_futures(self, has_any: bool) -> Self {
        if has_any { Self { providers: self.providers.with_host_tasks(), ..self } } else { self }
    }

    /// Adds a closure as a library function.
    pub fn function<P, K>(self, name: &str, function: impl HostFunction<P, Output: Answer<K>>) -> Self {
        let this = self.with_host_futures(gives_future(&function));
        let function = native_function(name, name.to_owned(), function);
        // SAFETY: `binding` has made it so.
        unsafe { this.with_host_provider(Provider::new(format!("host:{name}")).function(function)) }
    }

    /// Adds a Rust type as a box. One type has one class.
    pub fn class<T>(self, class: Class<T>) -> Self {
        let this = self.with_host_futures(class.gives_futures);
        // SAFETY: `binding` has made it so.
        unsafe { this.with_host_provider(Provider::new(format!("host:{}", class.name)).class(class.class)) }
    }

    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    pub fn jit_settings(self, jit: JitSettings) -> Self {
        Self { jit, ..self }
    }

    /// Allows no files, processes, environment or shared libraries, and imports only from under the project's or the
    /// source's folder. Off by default.
    pub fn sandbox(self, sandbox: bool) -> Self {
        Self { sandbox, ..self }
    }

    /// Whether the shared libraries that a project file names are loaded. On by default.
    pub fn plugins(self, plugins: bool) -> Self {
        Self { plugins, ..self }
    }

    /// Names the project file, in place of the search from the source's folder.
    pub fn project_file(self, file: impl Into<PathBuf>) -> Self {
        Self { project_file: Some(file.into()), ..self }
    }

    /// The folder whose project file is used when that search finds none.
    pub fn fallback_root(self, folder: impl Into<PathBuf>) -> Self {
        Self { fallback_root: Some(folder.into()), ..self }
    }

    /// The folder of fetched packages, in place of `nyash/packages` in the user's cache. Only `nyash fetch` fills it.
    pub fn package_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { packages: Supply { cache: Some(folder.into()), ..self.packages }, ..self }
    }

    /// How the command gets a package that is missing. A sandbox never calls it.
    #[doc(hidden)]
    pub fn fetcher(self, fetcher: Fetcher) -> Self {
        Self { packages: Supply { fetcher: Some(fetcher), ..self.packages }, ..self }
    }

    /// Compiles for the command's debugger or its coverage. Such a program runs on the VM, whatever backend is chosen.
    #[doc(hidden)]
    pub fn observed(self, observation: Observation) -> Self {
        Self { observation: Some(observation), ..self }
    }

    /// The clang that compiles through LLVM, in place of `clang` or `clang-NN` on the path.
    #[cfg(feature = "llvm")]
    pub fn clang(self, program: impl Into<PathBuf>) -> Self {
        Self { clang: Some(program.into()), ..self }
    }

    /// Whether an executable holds the project file's `[env]`, where anyone can read it. Off by default.
    #[cfg(feature = "llvm")]
    pub fn embed_env(self, embed_env: bool) -> Self {
        Self { embed_env, ..self }
    }

    pub fn compile(&self, source: impl Into<Source>) -> Result<Program> {
        self.compile_by(source.into(), |_, root, loader, library| {
            nyash_model::compile_observed(root, loader, library, self.observation)
        })
    }

    /// As [`Self::compile`], with a stand-in for [`nyash_model::compile`]. It is not observed.
    #[doc(hidden)]
    pub fn compile_by(
        &self,
        source: Source,
        front_end: impl FnOnce(&Project, nyash_model::SourceFile, &mut dyn Loader, Library) -> Modelled,
    ) -> Result<Program> {
        on_large_stack(|| {
            let project = self.project(&source)?;
            let mut loader = self.loader(&source, &project);
            let path = source.path().map(Path::to_owned);
            let setup = self.setup(&project).map_err(Error::Setup)?;
            self.compile_in(&setup, path, |library| front_end(&project, source.file, &mut *loader, library))
        })
    }

    /// It needs a large stack.
    pub(crate) fn compile_in(
        &self,
        setup: &Setup,
        path: Option<PathBuf>,
        front_end: impl FnOnce(Library) -> Modelled,
    ) -> Result<Program> {
        let program = front_end(setup.library(&self.providers))
            .map_err(|errors| Error::compile(errors.sources, errors.diagnostics))?;
        let runtime =
            setup.providers(&self.providers, Some(&program)).and_then(|providers| providers.build(program));
        let runtime = runtime.map_err(Error::Setup)?;
        Ok(Program(Arc::new(Compiled {
            code: SharedCode::new(runtime.clone()),
            runtime,
            backend: self.backend,
            jit: self.jit,
            sandbox: self.sandbox,
            callers: self.callers,
            #[cfg(feature = "llvm")]
            images: crate::llvm::Images::new(self.clang.clone()),
            timer: Arc::default(),
            variables: setup.variables.clone(),
            path,
        })))
    }

    /// The project file that a source is compiled with.
    pub fn project(&self, source: &Source) -> Result<Project> {
        let project = match (&self.project_file, &source.origin) {
            (Some(_), _) if !HAS_FILES => return Err(Error::Setup("there are no files here".into())),
            (None, _) if !HAS_FILES => Ok(Project::default()),
            (Some(file), _) => Project::open(file),
            (None, Origin::Nowhere) => Ok(Project::default()),
            (None, _) => Project::find(source.path(), self.fallback_root.as_deref()),
        };
        project.map_err(|error| Error::Setup(error.to_string()))
    }

    pub(crate) fn loader(&self, source: &Source, project: &Project) -> Box<dyn Loader> {
        if !HAS_FILES {
            return Box::new(NoImports);
        }
        // Source that lies nowhere stands beside its project file, so that the working directory stays out of reach.
        let script = match (&source.origin, project.file()) {
            (Origin::Nowhere, None) => return Box::new(NoImports),
            (Origin::Nowhere, file) => file,
            _ => source.path(),
        };
        let loader = project.loader(script).with_supply(self.packages.clone());
        Box::new(if self.sandbox { loader.confined() } else { loader })
    }

    /// Compiles a program, runs it in a session of its own, and gives its result. Its output is dropped, so the
    /// error of a finaliser, which would go there, is an error of the call.
    pub fn eval<R: FromNyash>(&self, source: impl Into<Source>) -> Result<R> {
        let mut session = self.compile(source)?.session()?;
        let result = session.run()?;
        session.end().map(|()| result)
    }
}

/// A compiled program. Clones share it, and any thread may make sessions of it.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    runtime: Arc<NyashRuntime>,
    pub code: SharedCode,
    pub backend: Backend,
    pub jit: JitSettings,
    pub sandbox: bool,
    /// Those that the host's providers bring.
    pub callers: Callers,
    pub timer: Arc<Timer>,
    /// The project file's defaults for the environment.
    pub variables: Vec<(String, String)>,
    /// Its source file, or the executable that carries it.
    pub path: Option<PathBuf>,
    #[cfg(feature = "llvm")]
    pub images: crate::llvm::Images,
}

impl Compiled {
    #[cfg(feature = "llvm")]
    pub fn has_host_code(&self) -> bool {
        self.callers != Callers::Nobody
    }
}

impl Program {
    /// A session without limits, whose output is captured.
    pub fn session(&self) -> Result<Session> {
        self.session_builder().build()
    }

    pub fn session_builder(&self) -> SessionBuilder {
        SessionBuilder::new(self)
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        &self.0.runtime
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sources = &self.runtime().program().sources;
        f.debug_tuple("Program")
            .field(&sources.files().map(|file| sources.name(file)).collect::<Vec<_>>())
            .finish()
    }
}
