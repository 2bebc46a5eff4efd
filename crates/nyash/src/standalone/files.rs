//! A program's source files, recorded as one compilation reads them, for another to read again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nyash_model::{LoadError, Loader, Package, SourceFile};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Files<'a> {
    root: String,
    #[serde(borrow)]
    contents: BTreeMap<String, Bytes<'a>>,
    /// The name of the file that a target means in an importer.
    found: BTreeMap<(String, String), Result<String, Deferred>>,
    /// The id and the name of each file's package, unless that is the program's own.
    packages: BTreeMap<String, (u32, String)>,
}

/// The only kind of [`LoadError`] that a program compiles with.
#[derive(Clone, Serialize, Deserialize)]
struct Deferred {
    message: String,
    note: Option<String>,
}

/// Serde borrows a `Cow` only where it is a field.
#[derive(Serialize, Deserialize)]
struct Bytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl Files<'_> {
    pub fn root(&self) -> SourceFile {
        SourceFile::new(&self.root, &*self.contents[&self.root].0)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.contents.keys().map(String::as_str)
    }
}

pub(super) struct Recorder {
    loader: Box<dyn Loader>,
    pub files: Files<'static>,
}

impl Recorder {
    pub fn new(root: &SourceFile, loader: Box<dyn Loader>) -> Self {
        let contents = [(root.name.clone(), Bytes(root.bytes.clone().into()))].into();
        let files =
            Files { root: root.name.clone(), contents, found: BTreeMap::new(), packages: BTreeMap::new() };
        Self { loader, files }
    }
}

impl Loader for Recorder {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let found = self.loader.find(target, importer);
        let kept = found.clone().map_err(|LoadError { message, note, .. }| Deferred { message, note });
        self.files.found.insert((target.into(), importer.into()), kept);
        found
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        let bytes = self.loader.read(name)?;
        self.files.contents.insert(name.into(), Bytes(bytes.clone().into()));
        let package = self.loader.package(name);
        if package.id != 0 {
            self.files.packages.insert(name.into(), (package.id, package.name));
        }
        Ok(bytes)
    }

    fn package(&self, name: &str) -> Package {
        self.loader.package(name)
    }
}

pub(super) struct Replay<'a>(pub &'a Files<'a>);

impl Loader for Replay<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let found = self.0.found.get(&(target.into(), importer.into())).ok_or_else(|| absent(target))?;
        found.clone().map_err(|Deferred { message, note }| LoadError { message, note, is_deferred: true })
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        self.0.contents.get(name).map(|bytes| bytes.0.to_vec()).ok_or_else(|| absent(name))
    }

    fn package(&self, name: &str) -> Package {
        let (id, name) = self.0.packages.get(name).cloned().unwrap_or_default();
        Package { id, name, is_fetched: false }
    }
}

fn absent(name: &str) -> LoadError {
    LoadError::new(format!("`{name}` is not in this executable"))
}
