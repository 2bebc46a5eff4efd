//! A program's source files, recorded as one compilation reads them, for another to read again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nyash_model::{LoadError, Loader, Source};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Files<'a> {
    root: String,
    #[serde(borrow)]
    contents: BTreeMap<String, Bytes<'a>>,
    /// The name of the file that a target means in an importer.
    found: BTreeMap<(String, String), String>,
}

/// Serde borrows a `Cow` only where it is a field.
#[derive(Serialize, Deserialize)]
struct Bytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl Files<'_> {
    pub fn root(&self) -> Source {
        Source::new(&self.root, &*self.contents[&self.root].0)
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
    pub fn new(root: &Source, loader: Box<dyn Loader>) -> Self {
        let contents = [(root.name.clone(), Bytes(root.bytes.clone().into()))].into();
        Self { loader, files: Files { root: root.name.clone(), contents, found: BTreeMap::new() } }
    }
}

impl Loader for Recorder {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let name = self.loader.find(target, importer)?;
        self.files.found.insert((target.into(), importer.into()), name.clone());
        Ok(name)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        let bytes = self.loader.read(name)?;
        self.files.contents.insert(name.into(), Bytes(bytes.clone().into()));
        Ok(bytes)
    }
}

pub(super) struct Replay<'a>(pub &'a Files<'a>);

impl Loader for Replay<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        self.0.found.get(&(target.into(), importer.into())).cloned().ok_or_else(|| absent(target))
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        self.0.contents.get(name).map(|bytes| bytes.0.to_vec()).ok_or_else(|| absent(name))
    }
}

fn absent(name: &str) -> LoadError {
    LoadError::new(format!("`{name}` is not in this executable"))
}
