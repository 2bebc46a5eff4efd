//! Packages: what a project depends on, and where those files are.
//!
//! `[dependencies]` gives each package a folder or a [`Request`] to git. The [`Lock`] pins each request to a commit, and the
//! [`Cache`] has the files of each commit. A [`Graph`] opens packages as they are asked for, so a program pays only for
//! those that it uses. Nothing here runs git or writes to the project: the command does, and may lend a [`Fetcher`].

mod cache;
mod declared;
mod graph;
mod lock;
mod request;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nyash_model::LoadError;

pub use self::cache::{Cache, Entry, is_fetched};
pub(crate) use self::declared::Declared;
pub use self::graph::Graph;
pub use self::lock::{Lock, Pin};
pub use self::request::{Commit, Reference, Request};
use crate::{file_in, script_folder, shown};

/// Gets what the project of that file lacks, and completes its lock file.
pub type Fetcher = Arc<dyn Fn(&Path) -> Result<(), LoadError> + Send + Sync>;

/// Where a loader gets git packages. By default it only looks in the user's cache.
#[derive(Clone, Default)]
pub struct Supply {
    /// In place of the user's.
    pub cache: Option<PathBuf>,
    pub fetcher: Option<Fetcher>,
}

/// Finds the git packages of one project.
#[derive(Clone, Default)]
pub(crate) struct Locked {
    pub supply: Supply,
    lock: Lock,
}

impl Locked {
    /// The folder of a request's entry in the cache.
    pub fn locate(&mut self, project_file: &Path, request: &Request) -> Result<PathBuf, LoadError> {
        let cache = self.supply.cache.clone().map_or_else(Cache::of_user, |folder| Ok(Cache::at(folder)))?;
        let entry_in = |lock: &Lock| Some(cache.entry(lock.commit(request)?)).filter(|entry| entry.exists());
        if let Some(entry) = entry_in(&self.lock) {
            return Ok(entry);
        }
        // At the prompt, the file may have gained it since it was last read.
        self.lock = Lock::of_project(project_file)?;
        if entry_in(&self.lock).is_none()
            && let Some(fetch) = &self.supply.fetcher
        {
            fetch(project_file)?;
            self.lock = Lock::of_project(project_file)?;
        }
        entry_in(&self.lock).ok_or_else(|| problem("it has not been fetched", how_to_fetch(project_file)))
    }
}

fn how_to_fetch(project_file: &Path) -> String {
    let nearest = script_folder(None).ancestors().find_map(file_in);
    match project_file.parent().filter(|folder| file_in(folder).as_deref() == Some(project_file)) {
        _ if nearest.as_deref() == Some(project_file) => "run `nyash fetch`".into(),
        Some(folder) => format!("run `nyash fetch` in {}", folder.display()),
        None => format!("run `nyash fetch --config {}`", shown(project_file)),
    }
}

/// What is wrong, and the way out.
pub fn problem(message: impl Into<String>, advice: impl Into<String>) -> LoadError {
    LoadError { note: Some(advice.into()), ..LoadError::new(message) }
}

/// How every error about a package starts.
const CANNOT_USE: &str = "cannot use the package";

/// Names the package that an error is about, unless it names one already.
pub(crate) fn blame(package: &str, error: LoadError) -> LoadError {
    if error.message.starts_with(CANNOT_USE) {
        return error;
    }
    LoadError { message: format!("{CANNOT_USE} {package}: {}", error.message), ..error }
}
