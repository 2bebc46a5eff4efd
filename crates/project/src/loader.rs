//! Resolves the target of a `using`: lists the places where its file could be, and takes the first that exists.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use nyash_model::{LoadError, Loader, is_path};

use crate::modules::{Modules, Package};
use crate::{Fault, script_folder, shown};

/// In the order of preference.
const EXTENSIONS: [&str; 2] = ["hako", "nyash"];
const DEFAULT_ROOTS: [&str; 3] = ["apps", "lib", "."];

#[derive(Clone, Debug)]
pub struct FileLoader {
    modules: Modules,
    project_folder: Option<PathBuf>,
    script: Option<PathBuf>,
    is_confined: bool,
    /// Each file that has been named, from its canonical path and back.
    names: HashMap<PathBuf, String>,
    paths: HashMap<String, PathBuf>,
}

impl FileLoader {
    pub(crate) fn new(modules: Modules, project_folder: Option<&Path>, script: Option<&Path>) -> Self {
        Self {
            modules,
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

    fn follow_aliases<'a>(&'a self, first: &'a str) -> Result<&'a str, LoadError> {
        let (mut target, mut seen) = (first, HashSet::new());
        while let Some(next) = self.modules.aliases.get(target) {
            if !seen.insert(target) {
                return Err(LoadError::new(format!(
                    "the project's alias `{first}` leads in a circle through `{target}`"
                )));
            }
            target = used(next)?;
        }
        Ok(target)
    }

    /// A manifest that cannot be read matters only if a name is then not found.
    fn read_manifests(&mut self) {
        for manifest in std::mem::take(&mut self.modules.members) {
            if self.may_read(&manifest) {
                _ = self.modules.read_manifest(&manifest);
            } else {
                self.modules.nameless_faults.push(format!("{}: cannot be read", shown(&manifest)));
            }
        }
    }

    fn places(&mut self, target: &str, beside: &Path) -> Result<Vec<PathBuf>, LoadError> {
        if let Some(package) = self.modules.packages.get(target) {
            return Ok(package_places(used(package)?));
        }
        if !is_path(target) && !self.modules.files.contains_key(target) {
            self.read_manifests();
        }
        if let Some(file) = self.modules.files.get(target) {
            return Ok(vec![used(file)?.clone()]);
        }
        if is_path(target) {
            let folders = [beside].into_iter().chain(self.project_folder.as_deref());
            return Ok(folders.map(|folder| folder.join(target)).collect());
        }
        let mut places = Vec::new();
        let mut prefix_ends = [target.len()].into_iter().chain(target.rmatch_indices('.').map(|dot| dot.0));
        if let Some((end, root)) =
            prefix_ends.find_map(|end| Some((end, self.modules.roots.get(&target[..end])?)))
        {
            let own_name = target.rsplit('.').next().unwrap_or(target);
            places.extend(dotted(used(root)?, target.get(end + 1..).unwrap_or(own_name)));
        }
        let base = self.project_folder.clone().unwrap_or_else(|| script_folder(self.script.as_deref()));
        let roots =
            DEFAULT_ROOTS.iter().map(|root| base.join(root)).chain(self.modules.search_roots.iter().cloned());
        places.extend([beside.to_owned()].into_iter().chain(roots).flat_map(|root| dotted(&root, target)));
        Ok(places)
    }

    fn may_read(&self, file: &Path) -> bool {
        let folders = || self.project_folder.iter().cloned().chain([script_folder(self.script.as_deref())]);
        let is_inside = |file: PathBuf| {
            folders().flat_map(|folder| folder.canonicalize()).any(|folder| file.starts_with(folder))
        };
        !self.is_confined || file.canonicalize().is_ok_and(is_inside)
    }

    /// The canonical path of the file at that place. A sandbox does not even learn whether other files exist.
    fn source_at(&self, place: &Path) -> Option<PathBuf> {
        let file = place.canonicalize().ok().filter(|file| file.is_file() && self.may_read(file))?;
        (has_source_extension(&file) || !self.is_confined).then_some(file)
    }

    /// Projects with `[module_roots]` are written for a compiler that passes over a dotted name with no file.
    fn is_optional(&self, target: &str) -> bool {
        !self.modules.roots.is_empty() && target.contains('.') && !is_path(target)
    }

    fn not_found(&self, target: &str, places: &[PathBuf], is_deferred: bool) -> LoadError {
        let mut seen = HashSet::new();
        let tried =
            places.iter().filter(|&place| seen.insert(place)).map(|place| format!("\n  {}", shown(place)));
        let mut note = format!("tried:{}", tried.collect::<String>());
        for fault in self.modules.nameless_faults.iter().filter(|_| !is_path(target)) {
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
        let rewritten = self.follow_aliases(target)?.to_owned();
        let places = self.places(&rewritten, &beside)?;
        match places.iter().find_map(|place| self.source_at(place)) {
            Some(file) => Ok(self.name(file, shown)),
            None => Err(self.not_found(target, &places, self.is_optional(&rewritten))),
        }
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        let path = self.path_of(name).ok_or(std::io::ErrorKind::NotFound.into());
        path.and_then(std::fs::read).map_err(|error| LoadError::new(format!("cannot read {name}: {error}")))
    }
}

/// An entry that a `using` has come to, and which must therefore be good.
fn used<T>(entry: &Result<T, Fault>) -> Result<&T, LoadError> {
    entry.as_ref().map_err(LoadError::new)
}

pub fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn package_places(Package { path, main }: &Package) -> Vec<PathBuf> {
    match main {
        _ if !path.is_dir() => vec![path.clone()],
        Some(main) => vec![path.join(main)],
        None => with_extensions(path.join(path.file_name().unwrap_or_default())).into(),
    }
}

/// The files that `x.y` may be under a folder.
fn dotted(folder: &Path, name: &str) -> [PathBuf; 2] {
    with_extensions(name.split('.').fold(folder.to_owned(), |path, segment| path.join(segment)))
}

fn with_extensions(stem: PathBuf) -> [PathBuf; 2] {
    EXTENSIONS.map(|extension| stem.with_added_extension(extension))
}
