mod file;
mod packages;
mod targets;

use std::path::PathBuf;

/// A temporary folder, with a space and an accent in its name.
struct Tree {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("café tree").tempdir().unwrap();
        let tree = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        files.iter().for_each(|(name, text)| tree.write(name, text.as_bytes()));
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }
}
