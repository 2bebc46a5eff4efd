//! Finds the source files that PATH arguments name, for `check`, `fmt` and `test`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nyash_os::Canonical;
use walkdir::WalkDir;

use crate::failure::Failure;

/// What other tools fill, with nothing that the project has written.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Followed,
    /// So that a search stays inside its folder.
    PassedOver,
}

pub struct Unreadable {
    pub path: PathBuf,
    pub message: String,
}

#[derive(Default)]
pub struct Found {
    /// Each once. A folder's files come in the order of their names.
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<Unreadable>,
    /// The hidden files and folders, and the [`SKIPPED_FOLDERS`].
    pub passed_over: Vec<PathBuf>,
}

impl Found {
    /// Fails if anything could not be read.
    pub fn whole(self) -> Result<Self, Failure> {
        match self.unreadable.first() {
            Some(first) => Err(Failure::message(first.message.clone())),
            None => Ok(self),
        }
    }
}

/// Each file that `paths` name, and those under each folder that are `wanted`. No path means the working directory.
pub fn search(paths: &[PathBuf], wanted: impl Fn(&Path) -> bool, links: Links) -> Found {
    let working_directory = [PathBuf::from(".")];
    let mut found = Found::default();
    let mut seen = HashSet::new();
    for root in if paths.is_empty() { &working_directory } else { paths } {
        let mut walk =
            WalkDir::new(root).follow_links(links == Links::Followed).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    if !is_harmless(&error, &wanted) {
                        found.unreadable.push(unreadable(root, &error));
                    }
                    continue;
                }
            };
            let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
            if entry.depth() > 0 && is_skipped(path) {
                found.passed_over.push(path.to_owned());
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            let is_source = match entry.depth() {
                0 => !entry.path().is_dir(),
                _ => entry.file_type().is_file() && wanted(path),
            };
            if is_source && seen.insert(path.canonical().unwrap_or_else(|_| path.to_owned())) {
                found.files.push(path.to_owned());
            }
        }
    }
    found
}

fn is_skipped(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".") || SKIPPED_FOLDERS.iter().any(|&skipped| name == skipped)
}

/// A link to a folder that is being searched already, a broken link that is not named as a source, or what is skipped.
fn is_harmless(error: &walkdir::Error, wanted: impl Fn(&Path) -> bool) -> bool {
    let Some(path) = error.path().filter(|_| error.depth() > 0) else { return false };
    error.loop_ancestor().is_some()
        || is_skipped(path)
        || path.is_symlink() && !path.exists() && !wanted(path)
}

fn unreadable(root: &Path, error: &walkdir::Error) -> Unreadable {
    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
    let path = error.path().unwrap_or(root);
    Unreadable { message: format!("cannot read {}: {cause}", path.display()), path: path.to_owned() }
}
