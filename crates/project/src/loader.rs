//! Resolves the target of a `using`: lists the places where its file could be, and takes the first that exists.
//!
//! A file belongs to the package of its importer, unless it is reached through `[dependencies]`. Its own targets are then
//! sought by that package's tables, and within that package's [`Reach`].

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use nyash_model::{LoadError, Loader, Package, is_path};
use nyash_os::Canonical;

use crate::packages::{Graph, Locked, Supply, blame, is_fetched, problem};
use crate::reach::Reach;
use crate::scope::{Scope, dotted};
use crate::{Project, file_above, script_folder, shown};

const ROOT: usize = Graph::ROOT;
/// What a `using` of a shared library imports. It is empty, since a plugin's boxes need no import.
const LIBRARY_FILE: &str = "<shared library>";

#[derive(Clone)]
pub struct FileLoader {
    graph: Graph,
    locked: Locked,
    project_file: Option<PathBuf>,
    script: Option<PathBuf>,
    /// See [`Self::scopes_above`]. They are sought only once a target is not found.
    above: Option<Vec<Scope>>,
    /// Each file that has been named, from its canonical path and back.
    names: HashMap<PathBuf, String>,
    files: HashMap<String, File>,
}

#[derive(Clone)]
struct File {
    path: PathBuf,
    package: usize,
}

/// Where a target's file could be.
struct Places {
    package: usize,
    files: Vec<PathBuf>,
    /// The program compiles without it.
    is_optional: bool,
}

impl FileLoader {
    pub(crate) fn new(project: &Project, script: Option<&Path>) -> Self {
        Self {
            graph: project.graph_for(script),
            locked: Locked::default(),
            project_file: project.file().map(Path::to_owned),
            script: script.map(Path::to_owned),
            above: None,
            names: HashMap::new(),
            files: HashMap::new(),
        }
    }

    pub fn with_supply(mut self, supply: Supply) -> Self {
        self.locked.supply = supply;
        self
    }

    /// Reads only source files under the project's or the script's folder, wherever links lead, and the git packages that
    /// are locked and in the cache. It fetches none.
    pub fn confined(mut self) -> Self {
        let scope = &mut self.graph.packages[ROOT].scope;
        let folders = [scope.folder.clone(), script_folder(self.script.as_deref())];
        scope.reach = Reach::Sandbox(folders.iter().flat_map(|folder| folder.canonical()).collect());
        self.locked.supply.fetcher = None;
        Self { above: Some(Vec::new()), ..self }
    }

    /// The file that has been given that name.
    pub fn path_of(&self, name: &str) -> Option<&Path> {
        self.files.get(name).map(|file| &*file.path)
    }

    /// The package and the folder of an importer. One that this loader has not named is the script.
    fn home_of(&mut self, importer: &str) -> (usize, PathBuf) {
        if !self.files.contains_key(importer)
            && let Some(path) = self.script.as_ref().and_then(|script| script.canonical().ok())
        {
            let name = self.names.entry(path.clone()).or_insert_with(|| importer.to_owned());
            self.files.insert(name.clone(), File { path, package: ROOT });
        }
        let home = self.files.get(importer).and_then(|file| Some((file.package, file.path.parent()?.into())));
        home.unwrap_or_else(|| (ROOT, script_folder(self.script.as_deref())))
    }

    fn name(&mut self, path: PathBuf, package: usize) -> Result<String, LoadError> {
        let name = self.names.entry(path.clone()).or_insert_with(|| shown(&path));
        let first = self.files.entry(name.clone()).or_insert(File { path, package }).package;
        if first == package {
            return Ok(name.clone());
        }
        let [first, second] = [first, package].map(|id| match id {
            ROOT => "this project".to_owned(),
            _ => format!("the package `{}`", self.graph.packages[id].name),
        });
        let advice = "a file is in one package; import another package's file as `using package.file`";
        Err(problem(format!("{name} is imported as a file of {first}, and here of {second}"), advice))
    }

    fn places(&mut self, package: usize, target: &str, beside: &Path) -> Result<Places, LoadError> {
        let own = &mut self.graph.packages[package];
        let target = own.scope.follow_aliases(target)?;
        let mut places = Places { package, files: Vec::new(), is_optional: own.scope.is_optional(&target) };
        if let Some(files) = own.scope.listed(&target)? {
            return Ok(Places { files, ..places });
        }
        if is_path(&target) {
            let has_folder = package != ROOT || self.project_file.is_some();
            let folders = [beside].into_iter().chain(has_folder.then_some(&*own.scope.folder));
            return Ok(Places { files: folders.map(|folder| folder.join(&target)).collect(), ..places });
        }
        let (first, rest) =
            target.split_once('.').map_or((&*target, None), |(first, rest)| (first, Some(rest)));
        if own.declared.dependencies.contains_key(first) {
            let (locked, file) = (&mut self.locked, self.project_file.as_deref().unwrap_or(Path::new("")));
            let package =
                self.graph.follow(package, first, &mut |_, request| locked.locate(file, request))?;
            let files = self.offered_by(package, first, rest).map_err(|error| self.about(package, error))?;
            return Ok(Places { package, files, is_optional: false });
        }
        places.files = own.scope.searched(&target, beside)?;
        // A package's tests can then import it as its users do.
        if own.declared.name() == Some(first) {
            places.files.extend(self.offered_by(package, first, rest)?);
        }
        Ok(places)
    }

    /// The places of a package's main file, or of the file beside it that the `rest` of a dotted name gives.
    fn offered_by(
        &self,
        package: usize,
        called: &str,
        rest: Option<&str>,
    ) -> Result<Vec<PathBuf>, LoadError> {
        let package = &self.graph.packages[package];
        let mains = package.declared.main_places(&package.scope.folder, called).map_err(LoadError::new)?;
        Ok(match rest {
            Some(rest) => dotted(mains[0].parent().unwrap_or(&mains[0]), rest).into(),
            None => mains,
        })
    }

    /// A nested project may be written to run from the project above it. So its tables are tried from that folder too, and
    /// then that project's own.
    fn scopes_above(&self) -> Vec<Scope> {
        let own = &self.graph.packages[ROOT].scope;
        let Some(file) = self.project_file.as_ref().and_then(|_| file_above(&own.folder)) else {
            return Vec::new();
        };
        let tables = [own.modules.clone()].into_iter().chain(Project::open(&file).map(|above| above.modules));
        let folder = file.parent().unwrap_or(&file);
        tables.map(|modules| Scope::new(modules, folder.into(), Reach::Anywhere)).collect()
    }

    /// Adds the places that it tries.
    fn find_above(
        &mut self,
        target: &str,
        beside: &Path,
        tried: &mut Vec<PathBuf>,
    ) -> Result<Option<PathBuf>, LoadError> {
        let scopes = self.above.take().unwrap_or_else(|| self.scopes_above());
        for scope in self.above.insert(scopes) {
            let target = scope.follow_aliases(target)?;
            let places = match scope.listed(&target)? {
                Some(places) => places,
                None if is_path(&target) => vec![scope.folder.join(&target)],
                None => scope.searched(&target, beside)?,
            };
            if let Some(file) = scope.reach.first_source(&places)? {
                return Ok(Some(file));
            }
            tried.extend(places);
        }
        Ok(None)
    }

    fn about(&self, package: usize, error: LoadError) -> LoadError {
        if package == ROOT {
            error
        } else {
            blame(&format!("`{}`", self.graph.packages[package].name), error)
        }
    }

    fn not_found(&self, target: &str, home: usize, places: &Places) -> LoadError {
        let package = &self.graph.packages[places.package];
        let mut seen = HashSet::new();
        let tried = places.files.iter().filter(|&place| seen.insert(place));
        let mut note =
            format!("tried:{}", String::from_iter(tried.map(|place| format!("\n  {}", shown(place)))));
        let faults = package.scope.modules.nameless_faults.iter().chain(&package.declared.faults);
        for fault in faults.filter(|_| !is_path(target)) {
            note += &format!("\npassed over {fault}");
        }
        note.extend(package.scope.reach.rule().map(|rule| format!("\n{rule}")));
        if places.package == home && !is_path(target) {
            let first = target.split('.').next().unwrap_or(target);
            let near = nyash_syntax::suggest(first, package.declared.dependencies.keys().map(String::as_str));
            note.extend(
                near.filter(|&near| near != first)
                    .map(|near| format!("\ndid you mean the package `{near}`?")),
            );
        }
        LoadError {
            message: format!("cannot find `{target}`"),
            note: Some(note),
            is_deferred: places.is_optional,
        }
    }
}

impl Loader for FileLoader {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let (home, beside) = self.home_of(importer);
        let own = &self.graph.packages[ROOT].scope;
        if home == ROOT && own.modules.libraries.contains(&own.follow_aliases(target)?) {
            return Ok(LIBRARY_FILE.into());
        }
        let mut places = self.places(home, target, &beside).map_err(|error| self.about(home, error))?;
        let reach = &self.graph.packages[places.package].scope.reach;
        let mut found =
            reach.first_source(&places.files).map_err(|error| self.about(places.package, error))?;
        if found.is_none() && places.package == ROOT {
            found = self.find_above(target, &beside, &mut places.files)?;
        }
        self.name(found.ok_or_else(|| self.not_found(target, home, &places))?, places.package)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        if name == LIBRARY_FILE {
            return Ok(Vec::new());
        }
        let file =
            self.files.get(name).ok_or_else(|| LoadError::new(format!("no `using` has named {name}")))?;
        let bytes = self.graph.packages[file.package].scope.reach.read(&file.path);
        bytes.map_err(|error| self.about(file.package, error))
    }

    fn package(&self, name: &str) -> Package {
        let file = self.files.get(name);
        let id = file.map_or(ROOT, |file| file.package);
        // An editor may open a file of the cache as the script.
        let path = file.map(|file| &file.path).or(self.script.as_ref());
        let is_fetched = path.is_some_and(|path| is_fetched(path));
        Package { id: id as u32, name: self.graph.packages[id].name.clone(), is_fetched }
    }
}
