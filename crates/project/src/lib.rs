//! The project file, `nyash.toml`, its [`packages`], and the way from the target of a `using` to a file on disk.
//!
//! A run without a project file pays for a few look-ups of names, and one without a `using` touches no other file.
//! The tables that configure plugins are not read here: [`Project::source`] leads to them.

mod loader;
mod modules;
pub mod packages;
mod reach;
mod scope;
mod toml_file;

use std::fmt;
use std::path::{Path, PathBuf};

pub use nyash_model::LoadError;
use nyash_os::Canonical;
use nyash_os::rights::{self, User};

pub use crate::loader::FileLoader;
use crate::modules::Modules;
pub use crate::modules::is_shared_library;
use crate::packages::{Declared, Graph};
use crate::reach::Reach;
use crate::scope::Scope;
pub use crate::scope::has_source_extension;
pub use crate::toml_file::{Fault, Item, TomlFile, Warning};

/// In the order of preference.
pub const FILE_NAMES: [&str; 2] = ["hako.toml", "nyash.toml"];

/// The default is the project of a script that has no project file.
#[derive(Clone, Debug, Default)]
pub struct Project {
    source: Option<TomlFile>,
    env: Vec<(String, String)>,
    unusable_env: Vec<(String, Fault)>,
    modules: Modules,
    declared: Declared,
    warnings: Vec<Warning>,
    is_incidental: bool,
}

/// A project file, or a manifest, that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectError {
    pub file: PathBuf,
    /// The line and the column, if the fault has a place.
    pub place: Option<(u32, u32)>,
    pub message: String,
}

impl ProjectError {
    fn new(file: &Path, message: impl ToString) -> Self {
        Self { file: file.to_owned(), place: None, message: message.to_string() }
    }
}

impl fmt::Display for ProjectError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = self.place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        write!(f, "{}{place}: {}", self.file.display(), self.message)
    }
}

impl std::error::Error for ProjectError {}

impl From<ProjectError> for LoadError {
    fn from(error: ProjectError) -> Self {
        Self::new(error.to_string())
    }
}

impl Project {
    /// The project of a script or, without one, of the working directory. `nyash_root` is the value of `NYASH_ROOT`.
    pub fn find(script: Option<&Path>, nyash_root: Option<&Path>) -> Result<Self, ProjectError> {
        let start = script_folder(script);
        if let Some(file) = start.ancestors().find_map(file_in) {
            let project = Self::open_found(&file, None)?;
            return Ok(Self { is_incidental: script.is_none(), ..project });
        }
        match nyash_root.filter(|folder| !folder.as_os_str().is_empty()).and_then(file_in) {
            Some(file) => Self::open_found(&file, rights::owner_of(&file)),
            None => Ok(Self::default()),
        }
    }

    /// A project file can load native code, so one that another user has left or changed must not be obeyed.
    fn open_found(file: &Path, also_trusted: Option<User>) -> Result<Self, ProjectError> {
        rights::check_writers(file, also_trusted).map_err(|reason| {
            let advice = "if you trust it, name it with `--config`";
            ProjectError::new(
                file,
                format!("this project file could load native code, and {reason}; {advice}"),
            )
        })?;
        Self::open(file)
    }

    /// Reads a project file that the user has named.
    pub fn open(file: &Path) -> Result<Self, ProjectError> {
        Self::of(TomlFile::read(file)?)
    }

    /// The file need not have been saved.
    pub fn of(source: TomlFile) -> Result<Self, ProjectError> {
        let (project, warnings) = source.parse(|root| {
            let mut project =
                Self { modules: Modules::read(root), declared: Declared::read(root), ..Self::default() };
            for item in root.entries_of("env", &mut Vec::new()) {
                match item.as_variable() {
                    Ok(value) => project.env.push((item.key.to_owned(), value)),
                    Err(fault) => project.unusable_env.push((item.key.to_owned(), fault)),
                }
            }
            project
        })?;
        Ok(Self { source: Some(source), warnings, ..project })
    }

    pub fn source(&self) -> Option<&TomlFile> {
        self.source.as_ref()
    }

    /// The absolute path of the project file.
    pub fn file(&self) -> Option<&Path> {
        self.source.as_ref().map(TomlFile::path)
    }

    /// Whether it only lies above the working directory of code that has no file. That code is not the project's, so
    /// it may use what the project offers, but nothing is changed for it unasked.
    pub fn is_incidental(&self) -> bool {
        self.is_incidental
    }

    /// The table `[env]`: defaults for a session's copy of the environment. An incidental project gives none.
    pub fn env(&self) -> &[(String, String)] {
        if self.is_incidental { &[] } else { &self.env }
    }

    /// The names of `[env]` whose values no variable can hold.
    pub fn unusable_env(&self) -> &[(String, Fault)] {
        if self.is_incidental { &[] } else { &self.unusable_env }
    }

    /// The bad entries of the tables that are read here, and for each member of the workspace, those of its manifest or
    /// why it cannot be read.
    pub fn warnings(&self) -> Vec<Result<Warning, ProjectError>> {
        let mut warnings: Vec<_> = self.warnings.iter().cloned().map(Ok).collect();
        let Some(source) = &self.source else { return warnings };
        for member in &self.modules.members {
            let above =
                || Some(file_above(source.folder())?.with_file_name(member)).filter(|file| file.exists());
            let own = source.folder().join(member);
            let manifest = if own.exists() { own } else { above().unwrap_or(own) };
            match TomlFile::read(&manifest).and_then(|file| Modules::default().read_manifest(&file)) {
                Ok(found) => warnings.extend(found.into_iter().map(Ok)),
                Err(error) => warnings.push(Err(error)),
            }
        }
        warnings
    }

    /// The loader for a script or, without one, for text that stands in the working directory.
    pub fn loader(&self, script: Option<&Path>) -> FileLoader {
        FileLoader::new(self, script)
    }

    /// `name` under `[package]`.
    pub fn name(&self) -> Option<&str> {
        self.declared.name()
    }

    /// The file that other packages get by importing this one, if the project has one.
    pub fn main_file(&self) -> Option<PathBuf> {
        let places = self.declared.main_places(self.source.as_ref()?.folder(), self.name()?).ok()?;
        places.iter().find(|place| place.exists()).or(places.last()).cloned()
    }

    /// The names under `[dependencies]`.
    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.declared.dependencies.keys().map(String::as_str)
    }

    /// Whether a module table gives that name, which then comes before a dependency's.
    pub fn has_module(&self, name: &str) -> bool {
        let Modules { aliases, bundles, files, libraries, .. } = &self.modules;
        aliases.contains_key(name)
            || bundles.contains_key(name)
            || files.contains_key(name)
            || libraries.iter().any(|library| library == name)
    }

    /// The graph of its packages, with none but its own opened yet.
    pub fn graph(&self) -> Graph {
        self.graph_for(None)
    }

    /// Without a project file, paths start at the script's folder.
    fn graph_for(&self, script: Option<&Path>) -> Graph {
        let folder = self.source.as_ref().map_or_else(|| script_folder(script), |file| file.folder().into());
        Graph::new(self.declared.clone(), Scope::new(self.modules.clone(), folder, Reach::Anywhere))
    }
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The next project file above a project's folder, unless others can write it. A path of the lower file that is absent is
/// also tried from there.
pub fn file_above(folder: &Path) -> Option<PathBuf> {
    let file = folder.canonical().ok()?.ancestors().skip(1).find_map(file_in)?;
    rights::check_writers(&file, None).is_ok().then_some(file)
}

/// The folder that a script is really in. A pipe, or a file that is not saved yet, is where its name says.
fn script_folder(script: Option<&Path>) -> PathBuf {
    let script = script.map(|script| script.canonical().unwrap_or_else(|_| script.to_owned()));
    let folder = script.as_deref().and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    folder.canonical().unwrap_or_else(|_| folder.to_owned())
}

/// The way to a path from a folder. Both are absolute, and the folder is canonical.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let path = path_clean::clean(path);
    pathdiff::diff_paths(&path, folder).unwrap_or(path)
}

/// A path as messages show it: from the working directory, if it is under that.
pub fn shown(path: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    let path: PathBuf = relative.unwrap_or(path).components().collect();
    nyash_os::paths::slashed(&path.to_string_lossy()).into_owned()
}

/// Nyash's part of the user's cache. That is where the XDG Base Directory Specification has it, which takes only absolute paths.
pub fn cache_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let usual = || std::env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(".cache"));
    Some(named.or_else(usual)?.join("nyash"))
}
