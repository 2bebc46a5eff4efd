//! How source text reaches the compiler, which reads no file itself.

/// A file as it was saved, under the name that messages show.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl SourceFile {
    /// Takes text as well as bytes.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

/// Supplies the files that `using` and `include` name.
pub trait Loader {
    /// The name of the file that `target` means inside the file named `importer`. One file always has one name,
    /// which for the root is the name of its [`SourceFile`].
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError>;

    /// The contents of a file that `find` has named.
    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError>;

    /// The package of the root, or of a file that `find` has named.
    fn package(&self, _name: &str) -> Package {
        Package::default()
    }
}

/// Files that see each other's names without an alias. The default is the program's own; each dependency is another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Package {
    /// The same for all files of a package, and for no others. It is 0 for the root's.
    pub id: u32,
    /// For messages only, since two versions of a package share it. It is empty for the root's.
    pub name: String,
    /// Its files are copies in the cache, which tools must not edit.
    pub is_fetched: bool,
}

/// Why a target gives no file. It is reported at the `using`, unless it is deferred.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    pub message: String,
    /// Further lines, such as the places tried.
    pub note: Option<String>,
    /// The program still compiles, and a use of the alias raises NameError with the message and the note. Only `find`
    /// defers.
    pub is_deferred: bool,
}

impl LoadError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), note: None, is_deferred: false }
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
