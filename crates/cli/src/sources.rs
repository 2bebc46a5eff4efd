//! Finds the source files that PATH arguments name, for `check`, `fmt` and `test`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nyash_project::has_source_extension;
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;

/// What other tools fill, with nothing that the project has written.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

/// Each file that `paths` name, and the sources under each folder, once. No path means the working directory.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    find_where(paths, has_source_extension)
}

/// The same, with `wanted` choosing among the files under a folder.
pub fn find_where(paths: &[PathBuf], wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Failure> {
    let (files, unreadable) = search(paths, wanted);
    unreadable.into_iter().next().map_or(Ok(files), |first| Err(Failure::message(first.message)))
}

pub struct Unreadable {
    pub path: PathBuf,
    pub message: String,
}

/// The same, going on past what cannot be read. A folder's files come in the order of their names; hidden ones and
/// symbolic links are passed over, so that a search stays inside its folder.
pub fn search(paths: &[PathBuf], wanted: impl Fn(&Path) -> bool) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let working_directory = [PathBuf::from(".")];
    let (mut files, mut failures, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for root in if paths.is_empty() { &working_directory } else { paths } {
        let walk = WalkDir::new(root).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
            let Ok(entry) = entry.map_err(|error| failures.push(unreadable(root, &error))) else { continue };
            let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
            let is_source = match entry.depth() {
                0 => !entry.path().is_dir(),
                _ => entry.file_type().is_file() && wanted(path),
            };
            if is_source && seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
                files.push(path.to_owned());
            }
        }
    }
    (files, failures)
}

fn is_skipped(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    name.as_encoded_bytes().starts_with(b".") || SKIPPED_FOLDERS.iter().any(|&skipped| name == skipped)
}

fn unreadable(root: &Path, error: &walkdir::Error) -> Unreadable {
    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
    let path = error.path().unwrap_or(root);
    Unreadable { message: format!("cannot read {}: {cause}", path.display()), path: path.to_owned() }
}
