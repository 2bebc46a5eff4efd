//! Resolves the target of a `using`: lists the places where its file could be, and takes the first that exists.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use nyash_model::{LoadError, Loader, is_path};

use crate::modules::Modules;
use crate::scope::{Scope, has_source_extension};
use crate::{Project, file_above, script_folder, shown};

/// What a `using` of a shared library imports. It is empty, since a plugin's boxes need no import.
const LIBRARY_FILE: &str = "<shared library>";

#[derive(Clone, Debug)]
pub struct FileLoader {
    /// The project's own, and then those of [`Self::look_above`].
    scopes: Vec<Scope>,
    has_looked_above: bool,
    project_folder: Option<PathBuf>,
    script: Option<PathBuf>,
    is_confined: bool,
    /// Each file that has been named, from its canonical path and back.
    names: HashMap<PathBuf, String>,
    paths: HashMap<String, PathBuf>,
}

impl FileLoader {
    pub(crate) fn new(modules: Modules, project_folder: Option<&Path>, script: Option<&Path>) -> Self {
        let folder = project_folder.map_or_else(|| script_folder(script), Path::to_owned);
        Self {
            scopes: vec![Scope::new(modules, folder)],
            has_looked_above: false,
            project_folder: project_folder.map(Path::to_owned),
            script: script.map(Path::to_owned),
            is_confined: false,
            names: HashMap::new(),
            paths: HashMap::new(),
        }
    }

    /// Reads only source files under the project's or the script's folder, wherever links lead.
    pub fn confined(self) -> Self {
        Self { is_confined: true, ..self }
    }

    /// The file that has been given that name.
    pub fn path_of(&self, name: &str) -> Option<&Path> {
        self.paths.get(name).map(PathBuf::as_path)
    }

    /// An importer that this loader has not named is the script.
    fn folder_of(&mut self, importer: &str) -> PathBuf {
        if !self.paths.contains_key(importer)
            && let Some(script) = self.script.as_ref().and_then(|script| script.canonicalize().ok())
        {
            self.name(script, |_| importer.to_owned());
        }
        let folder = self.paths.get(importer).and_then(|path| path.parent());
        folder.map_or_else(|| script_folder(self.script.as_deref()), Path::to_owned)
    }

    fn name(&mut self, file: PathBuf, make: impl FnOnce(&Path) -> String) -> String {
        let name = self.names.entry(file.clone()).or_insert_with(|| make(&file)).clone();
        self.paths.insert(name.clone(), file);
        name
    }

    /// A nested project may be written to run from the project above it. So its tables are tried from that folder too, and
    /// then that project's own. Gives whether there is more to try.
    fn look_above(&mut self) -> bool {
        if std::mem::replace(&mut self.has_looked_above, true) || self.is_confined {
            return false;
        }
        let Some(file) = self.project_folder.as_deref().and_then(file_above) else { return false };
        let folder = file.parent().unwrap_or(&file);
        let own = self.scopes[0].modules.clone();
        let theirs = Project::open(&file).map(|project| project.modules);
        self.scopes.extend([own].into_iter().chain(theirs).map(|modules| Scope::new(modules, folder.into())));
        true
    }

    fn places(&mut self, scope: usize, target: &str, beside: &Path) -> Result<Vec<PathBuf>, LoadError> {
        let bounds = self.bounds();
        let scope = &mut self.scopes[scope];
        let target = scope.follow_aliases(target)?;
        if let Some(places) = scope.listed(&target, |file| is_within(bounds.as_deref(), file))? {
            return Ok(places);
        }
        if is_path(&target) {
            let folders = [beside].into_iter().chain(self.project_folder.is_some().then_some(&*scope.folder));
            return Ok(folders.map(|folder| folder.join(&target)).collect());
        }
        scope.searched(&target, beside)
    }

    /// The only folders that may be read, in a sandbox.
    fn bounds(&self) -> Option<Vec<PathBuf>> {
        let folders = || self.project_folder.iter().cloned().chain([script_folder(self.script.as_deref())]);
        self.is_confined.then(|| folders().flat_map(|folder| folder.canonicalize()).collect())
    }

    /// The canonical path of the file at that place. A sandbox does not even learn whether other files exist.
    fn source_at(&self, place: &Path) -> Option<PathBuf> {
        let file = place
            .canonicalize()
            .ok()
            .filter(|file| file.is_file() && is_within(self.bounds().as_deref(), file))?;
        (has_source_extension(&file) || !self.is_confined).then_some(file)
    }

    fn not_found(&self, target: &str, places: &[PathBuf], is_deferred: bool) -> LoadError {
        let mut seen = HashSet::new();
        let tried =
            places.iter().filter(|&place| seen.insert(place)).map(|place| format!("\n  {}", shown(place)));
        let mut note = format!("tried:{}", tried.collect::<String>());
        for fault in self.scopes[0].modules.nameless_faults.iter().filter(|_| !is_path(target)) {
            note += &format!("\npassed over {fault}");
        }
        if self.is_confined {
            note += "\nthe sandbox allows only source files under the project's or the script's folder";
        }
        LoadError { message: format!("cannot find `{target}`"), note: Some(note), is_deferred }
    }
}

impl Loader for FileLoader {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let beside = self.folder_of(importer);
        if self.scopes[0].modules.libraries.contains(&self.scopes[0].follow_aliases(target)?) {
            return Ok(LIBRARY_FILE.into());
        }
        let (mut tried, mut scope) = (Vec::new(), 0);
        while scope < self.scopes.len() || self.look_above() {
            let places = self.places(scope, target, &beside)?;
            if let Some(file) = places.iter().find_map(|place| self.source_at(place)) {
                return Ok(self.name(file, shown));
            }
            tried.extend(places);
            scope += 1;
        }
        let own = &self.scopes[0];
        Err(self.not_found(target, &tried, own.is_optional(&own.follow_aliases(target)?)))
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        if name == LIBRARY_FILE {
            return Ok(Vec::new());
        }
        let path = self.path_of(name).ok_or(std::io::ErrorKind::NotFound.into());
        path.and_then(std::fs::read).map_err(|error| LoadError::new(format!("cannot read {name}: {error}")))
    }
}

fn is_within(bounds: Option<&[PathBuf]>, file: &Path) -> bool {
    bounds.is_none_or(|folders| {
        file.canonicalize().is_ok_and(|file| folders.iter().any(|folder| file.starts_with(folder)))
    })
}
