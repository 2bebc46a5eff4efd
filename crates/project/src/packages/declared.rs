//! The tables `[package]` and `[dependencies]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Request;
use crate::scope::with_extensions;
use crate::toml_file::{Fault, Item};

const GIT_KEYS: [&str; 4] = ["git", "tag", "branch", "rev"];

#[derive(Clone, Debug, Default)]
pub struct Declared {
    name: Option<Result<String, Fault>>,
    main: Option<Result<String, Fault>>,
    pub dependencies: BTreeMap<String, Result<Dependency, Fault>>,
    /// Why there are none, if `dependencies` is no table.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub enum Dependency {
    /// As it is written.
    Path(PathBuf),
    Git(Request),
}

impl Declared {
    pub fn read(root: Item) -> Self {
        let of_package = |key| Some(root.get("package")?.get(key)?.string());
        let mut faults = Vec::new();
        let entries = root.entries_of("dependencies", &mut faults).into_iter();
        let dependencies = entries.map(|item| (item.key.to_owned(), Dependency::read(item))).collect();
        Self { name: of_package("name"), main: of_package("main"), dependencies, faults }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_ref()?.as_deref().ok()
    }

    /// The places of the main file. A package with no name of its own goes by the one that it is `called`.
    pub fn main_places(&self, folder: &Path, called: &str) -> Result<Vec<PathBuf>, Fault> {
        if let Some(main) = self.main.clone() {
            return Ok(vec![folder.join(main?)]);
        }
        let name = self.name.clone().transpose()?;
        Ok(with_extensions(folder.join(name.as_deref().unwrap_or(called))).into())
    }
}

impl Dependency {
    fn read(item: Item) -> Result<Self, Fault> {
        let path = item.get("path");
        if path.is_none() && item.get("git").is_none() {
            return Err(item.must_be("a table with `git` or `path`"));
        }
        if item.key.contains(|c: char| c == '.' || c.is_control()) {
            return Err(item.fault(format!("{:?} cannot be the name of a package", item.key)));
        }
        // Unlike a stray key elsewhere, a misspelt `tag` would silently give other code.
        let (known, wanted) = match path {
            Some(_) => (&["path"][..], "with `path` has no other key"),
            None => (&GIT_KEYS[..], "with `git` may have `tag`, `branch` or `rev`"),
        };
        if let Some(stray) = item.entries()?.into_iter().find(|entry| !known.contains(&entry.key)) {
            return Err(stray.fault(format!("`{}` has no meaning here: a dependency {wanted}", stray.key)));
        }
        match path {
            Some(path) => Ok(Self::Path(path.string()?.into())),
            None => Request::read(item).map(Self::Git),
        }
    }
}
