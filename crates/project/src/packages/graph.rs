//! The packages that have been opened, and which of them depend on which.
//!
//! A package is known by its canonical folder. So one commit is one package under any name or URL, and two commits of a
//! repository are two.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nyash_model::LoadError;
use nyash_os::Canonical;

use super::declared::Dependency;
use super::{Declared, Entry, Request, blame, problem};
use crate::modules::Modules;
use crate::reach::Reach;
use crate::scope::{Scope, used};
use crate::{FILE_NAMES, shown};

/// Takes a dependency's name and request, and gives the folder of its entry in the cache, which exists.
pub type Locate<'a> = dyn FnMut(&str, &Request) -> Result<PathBuf, LoadError> + 'a;

#[derive(Clone, Debug)]
pub struct Graph {
    /// The project's own is first.
    pub(crate) packages: Vec<Package>,
    /// By canonical folder, and for a git package also by entry.
    ids: HashMap<PathBuf, usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Package {
    /// What it was first called by another. It is empty for the project's own.
    pub name: String,
    pub declared: Declared,
    pub scope: Scope,
    /// It came from another machine, so it may name no repository on this one.
    is_remote: bool,
    /// Those of its dependencies that have been followed.
    followed: HashMap<String, usize>,
}

impl Graph {
    pub(crate) const ROOT: usize = 0;

    pub(crate) fn new(declared: Declared, scope: Scope) -> Self {
        let root =
            Package { name: String::new(), declared, scope, is_remote: false, followed: HashMap::new() };
        Self { packages: vec![root], ids: HashMap::new() }
    }

    /// Opens every package that the project needs, nearest first. A relative folder in a request starts at the project's.
    pub fn follow_all(&mut self, locate: &mut Locate) -> Result<(), LoadError> {
        if let Some(fault) = self.packages[Self::ROOT].declared.faults.first() {
            return Err(LoadError::new(fault));
        }
        let mut from = Self::ROOT;
        while let Some(package) = self.packages.get(from) {
            for name in Vec::from_iter(package.declared.dependencies.keys().cloned()) {
                self.follow(from, &name, locate)?;
            }
            from += 1;
        }
        Ok(())
    }

    /// The request of one of the project's own dependencies, as [`Self::follow_all`] would make it.
    pub fn request_of(&self, name: &str) -> Option<Request> {
        match self.packages[Self::ROOT].declared.dependencies.get(name)? {
            Ok(Dependency::Git(request)) => self.request_from(Self::ROOT, request).ok(),
            _ => None,
        }
    }

    /// Where the main file of one of the project's own dependencies should be, if it has been followed and has none.
    pub fn absent_main(&self, name: &str) -> Option<PathBuf> {
        let Package { declared, scope, .. } =
            &self.packages[*self.packages[Self::ROOT].followed.get(name)?];
        let places = declared.main_places(&scope.folder, name).ok()?;
        let last = places.last()?.strip_prefix(&scope.folder).ok()?;
        scope.reach.first_source(&places).ok()?.is_none().then(|| last.to_owned())
    }

    /// The package that another has under that name in its `[dependencies]`.
    pub(crate) fn follow(
        &mut self,
        from: usize,
        name: &str,
        locate: &mut Locate,
    ) -> Result<usize, LoadError> {
        if let Some(&id) = self.packages[from].followed.get(name) {
            return Ok(id);
        }
        if self.ids.is_empty() {
            self.ids.insert(self.canonical_folder(Self::ROOT), Self::ROOT);
        }
        let opened = self.open(from, name, locate).and_then(|id| self.refuse_circle(from, id).map(|()| id));
        let id = opened.map_err(|error| match from {
            Self::ROOT => blame(&format!("`{name}`"), error),
            _ => blame(&format!("`{name}`, a dependency of `{}`", self.packages[from].name), error),
        })?;
        self.packages[from].followed.insert(name.to_owned(), id);
        Ok(id)
    }

    fn open(&mut self, from: usize, name: &str, locate: &mut Locate) -> Result<usize, LoadError> {
        let Package { declared, scope, is_remote, .. } = &self.packages[from];
        match used(&declared.dependencies[name])? {
            Dependency::Path(path) => {
                let place = scope.folder.join(path);
                let folder = scope.reach.folder_at(&place).ok_or_else(|| {
                    let advice = scope.reach.rule().unwrap_or("correct its `path` in the project file");
                    problem(format!("cannot find the folder {}", shown(&place)), advice)
                })?;
                self.add(name, folder, scope.reach.clone(), *is_remote)
            }
            Dependency::Git(request) => {
                let request = self.request_from(from, request)?;
                let place = locate(name, &request)?;
                if let Some(&id) = self.ids.get(&place) {
                    return Ok(id);
                }
                let entry = Entry::open(&place)?;
                let (folder, is_remote) = (entry.files().to_owned(), !request.is_on_this_machine());
                let id = self.add(name, folder, Reach::Fetched(Arc::new(entry)), is_remote)?;
                self.ids.insert(place, id);
                Ok(id)
            }
        }
    }

    fn request_from(&self, from: usize, request: &Request) -> Result<Request, LoadError> {
        let package = &self.packages[from];
        let is_fetched = matches!(package.scope.reach, Reach::Fetched(_));
        if package.is_remote && request.is_on_this_machine() || is_fetched && request.is_relative() {
            let message = format!("a git package cannot name the local repository {}", request.url());
            return Err(problem(message, format!("use a version of `{}` that gives a URL", package.name)));
        }
        if !request.is_relative() {
            return Ok(request.clone());
        }
        Ok(request.rebased(&self.canonical_folder(from), &self.canonical_folder(Self::ROOT)))
    }

    fn canonical_folder(&self, id: usize) -> PathBuf {
        let folder = &self.packages[id].scope.folder;
        folder.canonical().unwrap_or_else(|_| folder.clone())
    }

    fn add(
        &mut self,
        name: &str,
        folder: PathBuf,
        reach: Reach,
        is_remote: bool,
    ) -> Result<usize, LoadError> {
        if let Some(&id) = self.ids.get(&folder) {
            return Ok(id);
        }
        let (declared, modules) = tables_in(&folder, &reach)?;
        let scope = Scope::new(modules, folder.clone(), reach);
        self.ids.insert(folder, self.packages.len());
        self.packages.push(Package {
            name: name.into(),
            declared,
            scope,
            is_remote,
            followed: HashMap::new(),
        });
        Ok(self.packages.len() - 1)
    }

    /// Fails if `to` already leads to `from`.
    fn refuse_circle(&self, from: usize, to: usize) -> Result<(), LoadError> {
        // Each step has a package, and the index of the step that led to it.
        let (mut steps, mut seen) = (vec![(to, None)], HashSet::from([to]));
        let mut at = 0;
        while steps[at].0 != from {
            let next = self.packages[steps[at].0].followed.values().filter(|&&id| seen.insert(id));
            steps.extend(next.map(|&id| (id, Some(at))));
            at += 1;
            if at == steps.len() {
                return Ok(());
            }
        }
        let backwards = std::iter::successors(Some(at), |&step| steps[step].1).map(|step| steps[step].0);
        let mut names: Vec<_> = [to].into_iter().chain(backwards).map(|id| self.shown_name(id)).collect();
        names.reverse();
        let advice = "remove one of these dependencies, or move what they share into a package of its own";
        Err(problem(format!("packages depend on each other in a circle: {}", names.join(" -> ")), advice))
    }

    fn shown_name(&self, id: usize) -> &str {
        match id {
            Self::ROOT => self.packages[id].declared.name().unwrap_or("this project"),
            _ => &self.packages[id].name,
        }
    }
}

/// All that counts of a dependency's project file. It needs none.
fn tables_in(folder: &Path, reach: &Reach) -> Result<(Declared, Modules), LoadError> {
    for name in FILE_NAMES {
        if let Some(file) = reach.toml_at(&folder.join(name))? {
            return Ok(file.parse(|root| (Declared::read(root), Modules::read(root)))?.0);
        }
    }
    Ok(Default::default())
}
