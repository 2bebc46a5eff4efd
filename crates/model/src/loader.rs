//! How source text reaches the compiler, which reads no file itself.

/// A file as it was saved, under the name that messages show.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Source {
    /// Takes text as well as bytes.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

/// Supplies the files that `using` and `include` name.
pub trait Loader {
    /// The name of the file that `target` means inside the file named `importer`. One file always has one name,
    /// which for the root is the name of its [`Source`].
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError>;

    /// The contents of a file that `find` has named.
    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError>;
}

/// Why a target gives no file. It is reported at the `using`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    pub message: String,
    /// Further lines, such as the places tried.
    pub note: Option<String>,
}

impl LoadError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), note: None }
    }
}

/// The loader of a program that must be a single file.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoImports;

impl Loader for NoImports {
    fn find(&mut self, target: &str, _: &str) -> Result<String, LoadError> {
        Ok(format!("`{target}`"))
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        Err(LoadError::new(format!("cannot import {name}: no other files are available here")))
    }
}

/// Whether the target of a `using` is a path, as opposed to a dotted name.
pub fn is_path(target: &str) -> bool {
    ["./", "../", "/"].iter().any(|start| target.starts_with(start))
        || [".hako", ".nyash"].iter().any(|end| target.ends_with(end))
}
