//! Puts entries into the cache, whole or not at all.
//!
//! An entry is made under `drafts`, and one rename publishes it. Of two commands that race, the second finds the place
//! taken by the same files. Each holds a shared lock on `drafts` while it works there, so one that can lock it alone knows
//! that whatever is in it was left by a command that was killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use nyash_project::packages::{Cache, Entry, problem};
use nyash_project::{LoadError, shown};
use tempfile::TempDir;

use super::Result;

pub struct Draft {
    folder: TempDir,
    _share: File,
}

impl Draft {
    pub fn new(cache: &Cache) -> Result<Self> {
        let drafts = cache.folder().join("drafts");
        let make = || {
            // A package may be private.
            nyash_os::files::private_folders().recursive(true).create(&drafts)?;
            let share = nyash_os::files::open_folder(&drafts)?;
            if share.try_lock().is_ok() {
                for left in drafts.read_dir()?.flatten() {
                    _ = fs::remove_dir_all(left.path());
                }
            }
            // Where it cannot be locked, nobody sweeps it.
            _ = share.lock_shared();
            let draft = Self { folder: TempDir::new_in(&drafts)?, _share: share };
            fs::create_dir_all(Entry::files_in(&draft.entry()))?;
            Ok(draft)
        };
        make().map_err(|error| unwritable(cache.folder(), &error))
    }

    /// A free place, for what is not kept.
    pub fn scratch(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }

    pub fn entry(&self) -> PathBuf {
        self.folder.path().join("entry")
    }

    /// It takes the place of a damaged entry, and gives way to a whole one.
    pub fn publish(self, place: &Path) -> Result<()> {
        let publish = || {
            Entry::seal(&self.entry())?;
            let rename = || {
                fs::rename(self.entry(), place).or_else(|error| is_whole(place).then_some(()).ok_or(error))
            };
            rename().or_else(|_| {
                _ = fs::rename(place, self.folder.path().join("damaged"));
                rename()
            })
        };
        publish().map_err(|error| unwritable(place, &error))
    }
}

pub fn is_whole(entry: &Path) -> bool {
    Entry::open(entry).is_ok_and(|entry| entry.is_whole())
}

fn unwritable(place: &Path, error: &io::Error) -> LoadError {
    let advice = "set XDG_CACHE_HOME to a folder that you can write";
    problem(format!("cannot write to the cache at {}: {error}", shown(place)), advice)
}
