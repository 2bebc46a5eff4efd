//! The project file, `nyash.toml`, and the way from the target of a `using` to a file on disk.
//!
//! A run without a project file pays for a few look-ups of names, and one without a `using` touches no other file.
//! The tables that configure plugins are not read here: [`Project::file`] and [`Project::text`] lead to them.

mod loader;
mod modules;
mod toml_file;

use std::fmt;
use std::path::{Path, PathBuf};

use toml::de::DeValue;

pub use crate::loader::{FileLoader, has_source_extension};
use crate::modules::Modules;
use crate::toml_file::TomlFile;

/// In the order of preference.
const FILE_NAMES: [&str; 2] = ["hako.toml", "nyash.toml"];

/// The default is the project of a script that has no project file.
#[derive(Clone, Debug, Default)]
pub struct Project {
    source: Option<TomlFile>,
    env: Vec<(String, String)>,
    modules: Modules,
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

impl Project {
    /// The project of a script or, without one, of the working directory. `nyash_root` is the value of `NYASH_ROOT`.
    pub fn find(script: Option<&Path>, nyash_root: Option<&Path>) -> Result<Self, ProjectError> {
        let file_in =
            |folder: &Path| FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let start = script_folder(script);
        if let Some(file) = start.ancestors().find_map(file_in) {
            check_owner(&file)?;
            return Self::open(&file);
        }
        let nyash_root = nyash_root.filter(|folder| !folder.as_os_str().is_empty());
        nyash_root.and_then(file_in).map_or_else(|| Ok(Self::default()), |file| Self::open(&file))
    }

    /// Reads a project file that the user has named.
    pub fn open(file: &Path) -> Result<Self, ProjectError> {
        let TomlFile { path, text } = TomlFile::read(file)?;
        Self::from_text(path, text)
    }

    /// The project that has this [`Self::file`] and [`Self::text`]. The file need not exist any more.
    pub fn from_text(path: PathBuf, text: String) -> Result<Self, ProjectError> {
        let source = TomlFile { path, text };
        let root = source.parse()?;
        let mut env = Vec::new();
        for (name, value) in source.entries(&root, "env")? {
            let text = match value.get_ref() {
                DeValue::String(text) => text.to_string(),
                DeValue::Boolean(value) => u8::from(*value).to_string(),
                DeValue::Array(_) | DeValue::Table(_) => {
                    return Err(
                        source.error(value.span(), format!("`{name}` must be a string, number or boolean"))
                    );
                }
                DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                    .map_err(|error| source.error(value.span(), error))?
                    .to_string(),
                DeValue::Float(_) | DeValue::Datetime(_) => source.text[value.span()].to_owned(),
            };
            env.push((name.to_owned(), text));
        }
        let modules = Modules::read(&source, &root)?;
        drop(root);
        Ok(Self { source: Some(source), env, modules })
    }

    /// The absolute path of the project file.
    pub fn file(&self) -> Option<&Path> {
        self.source.as_ref().map(|source| &*source.path)
    }

    /// The text of the project file, which is valid TOML. It is empty if there is none.
    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.text)
    }

    /// The table `[env]`: defaults for a session's copy of the environment.
    pub fn env(&self) -> &[(String, String)] {
        &self.env
    }

    /// The loader for a script or, without one, for text that stands in the working directory.
    pub fn loader(&self, script: Option<&Path>) -> FileLoader {
        FileLoader::new(self.modules.clone(), self.source.as_ref().map(TomlFile::folder), script)
    }
}

/// The folder that a script is really in. A pipe, or a file that is not saved yet, is where its name says.
fn script_folder(script: Option<&Path>) -> PathBuf {
    let script = script.map(|script| script.canonicalize().unwrap_or_else(|_| script.to_owned()));
    let folder = script.as_deref().and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}

/// A project file can load native code, so one that another user has left above a script must not be obeyed.
#[cfg(unix)]
fn check_owner(file: &Path) -> Result<(), ProjectError> {
    use std::os::unix::fs::MetadataExt;

    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    for metadata in [file.symlink_metadata(), file.metadata()] {
        let owner = metadata.map_err(|error| ProjectError::new(file, error))?.uid();
        if owner != user && owner != 0 {
            let reason =
                format!("this project file belongs to another user ({owner}), and could load native code");
            return Err(ProjectError::new(
                file,
                format!("{reason}; if you trust it, name it with `--config`"),
            ));
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn check_owner(_: &Path) -> Result<(), ProjectError> {
    Ok(())
}
