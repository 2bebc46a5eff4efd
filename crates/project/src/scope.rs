//! Lists the places where the module tables of one project file would have a target.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nyash_model::{LoadError, is_path};

use crate::modules::{Bundle, Modules};
use crate::reach::Reach;
use crate::{Fault, shown};

/// In the order of preference.
const EXTENSIONS: [&str; 2] = ["hako", "nyash"];
const DEFAULT_ROOTS: [&str; 3] = ["apps", "lib", "."];

/// Module tables, with the folder that their paths start at.
#[derive(Clone, Debug)]
pub struct Scope {
    pub modules: Modules,
    pub folder: PathBuf,
    pub reach: Reach,
    has_read_manifests: bool,
}

impl Scope {
    pub fn new(modules: Modules, folder: PathBuf, reach: Reach) -> Self {
        Self { modules, folder, reach, has_read_manifests: false }
    }

    pub fn follow_aliases(&self, first: &str) -> Result<String, LoadError> {
        let (mut target, mut seen) = (first, HashSet::new());
        while let Some(next) = self.modules.aliases.get(target) {
            if !seen.insert(target) {
                return Err(LoadError::new(format!(
                    "the project's alias `{first}` leads in a circle through `{target}`"
                )));
            }
            target = used(next)?;
        }
        Ok(target.to_owned())
    }

    /// The places that an entry gives for this very name, if there is one.
    pub fn listed(&mut self, target: &str) -> Result<Option<Vec<PathBuf>>, LoadError> {
        if let Some(bundle) = self.modules.bundles.get(target) {
            return Ok(Some(self.bundle_places(used(bundle)?)));
        }
        if !is_path(target) && !self.modules.files.contains_key(target) {
            self.read_manifests();
        }
        self.modules.files.get(target).map(|file| Ok(vec![self.folder.join(used(file)?)])).transpose()
    }

    /// The places of a dotted name that no entry has. `beside` is the importer's folder.
    pub fn searched(&self, target: &str, beside: &Path) -> Result<Vec<PathBuf>, LoadError> {
        let mut places = Vec::new();
        let mut prefix_ends = [target.len()].into_iter().chain(target.rmatch_indices('.').map(|dot| dot.0));
        if let Some((end, root)) =
            prefix_ends.find_map(|end| Some((end, self.modules.roots.get(&target[..end])?)))
        {
            let own_name = target.rsplit('.').next().unwrap_or(target);
            places.extend(dotted(&self.folder.join(used(root)?), target.get(end + 1..).unwrap_or(own_name)));
        }
        let listed = self.modules.search_roots.iter().map(PathBuf::as_path);
        let roots = DEFAULT_ROOTS.map(Path::new).into_iter().chain(listed).map(|root| self.folder.join(root));
        places.extend([beside.to_owned()].into_iter().chain(roots).flat_map(|root| dotted(&root, target)));
        Ok(places)
    }

    /// Projects with `[module_roots]` are written for a compiler that passes over a dotted name with no file.
    pub fn is_optional(&self, target: &str) -> bool {
        !self.modules.roots.is_empty() && target.contains('.') && !is_path(target)
    }

    /// A manifest that cannot be read matters only if a name is then not found.
    fn read_manifests(&mut self) {
        if std::mem::replace(&mut self.has_read_manifests, true) {
            return;
        }
        for member in self.modules.members.clone() {
            let manifest = self.folder.join(member);
            let fault = match self.reach.toml_at(&manifest) {
                Ok(Some(file)) => self.modules.read_manifest(&file).err().map(|error| error.to_string()),
                Ok(None) => Some(format!("{}: cannot be read", shown(&manifest))),
                Err(error) => Some(error.message),
            };
            self.modules.nameless_faults.extend(fault);
        }
    }

    fn bundle_places(&self, Bundle { path, main }: &Bundle) -> Vec<PathBuf> {
        let path = self.folder.join(path);
        match main {
            _ if !path.is_dir() => vec![path],
            Some(main) => vec![path.join(main)],
            None => with_extensions(path.join(path.file_name().unwrap_or_default())).into(),
        }
    }
}

/// An entry that a `using` has come to, and which must therefore be good.
pub fn used<T>(entry: &Result<T, Fault>) -> Result<&T, LoadError> {
    entry.as_ref().map_err(LoadError::new)
}

pub fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

/// The files that `x.y` may be under a folder.
pub fn dotted(folder: &Path, name: &str) -> [PathBuf; 2] {
    with_extensions(name.split('.').fold(folder.to_owned(), |path, segment| path.join(segment)))
}

pub fn with_extensions(stem: PathBuf) -> [PathBuf; 2] {
    EXTENSIONS.map(|extension| stem.with_added_extension(extension))
}
