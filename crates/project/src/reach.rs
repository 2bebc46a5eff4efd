//! Which files a package may read. Every file that a loader reads comes through here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nyash_model::LoadError;
use nyash_os::Canonical;

use crate::packages::Entry;
use crate::{TomlFile, has_source_extension, shown};

/// A dependency by `path` has the reach of the package that names it. What is out of reach seems not to exist.
#[derive(Clone, Debug, Default)]
pub enum Reach {
    #[default]
    Anywhere,
    /// Under these canonical folders, wherever links lead.
    Sandbox(Vec<PathBuf>),
    /// The files of one commit.
    Fetched(Arc<Entry>),
}

impl Reach {
    /// The canonical path of the file at that place.
    pub fn file_at(&self, place: &Path) -> Result<Option<PathBuf>, LoadError> {
        match self {
            Self::Fetched(entry) => entry.file_at(place),
            _ => Ok(place.canonical().ok().filter(|file| file.is_file() && self.holds(file))),
        }
    }

    /// The first of those places that has a file which may be imported.
    pub fn first_source(&self, places: &[PathBuf]) -> Result<Option<PathBuf>, LoadError> {
        let may_import = |file: &PathBuf| matches!(self, Self::Anywhere) || has_source_extension(file);
        let source_at = |place: &PathBuf| Ok(self.file_at(place)?.filter(may_import));
        places.iter().map(source_at).find_map(Result::transpose).transpose()
    }

    /// The canonical path of the folder at that place.
    pub fn folder_at(&self, place: &Path) -> Option<PathBuf> {
        place.canonical().ok().filter(|folder| folder.is_dir() && self.holds(folder))
    }

    /// It takes what [`Self::file_at`] gives.
    pub fn read(&self, file: &Path) -> Result<Vec<u8>, LoadError> {
        match self {
            Self::Fetched(entry) => entry.read(file),
            _ => std::fs::read(file)
                .map_err(|error| LoadError::new(format!("cannot read {}: {error}", shown(file)))),
        }
    }

    pub fn toml_at(&self, place: &Path) -> Result<Option<TomlFile>, LoadError> {
        let Some(file) = self.file_at(place)? else { return Ok(None) };
        Ok(Some(TomlFile::decode(place, &self.read(&file)?)?))
    }

    /// Why a file that exists may not have been found.
    pub fn rule(&self) -> Option<&'static str> {
        match self {
            Self::Anywhere => None,
            Self::Sandbox(_) => {
                Some("the sandbox allows only source files under the project's or the script's folder")
            }
            Self::Fetched(_) => Some("a git package can import only the source files of its own repository"),
        }
    }

    fn holds(&self, canonical: &Path) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Sandbox(folders) => folders.iter().any(|folder| canonical.starts_with(folder)),
            Self::Fetched(entry) => canonical.starts_with(entry.files()),
        }
    }
}
