//! The user's copies of git packages.
//!
//! An entry is `<commit>/files`, the tree of that commit, with `<commit>/checksums` beside it. It is made elsewhere and
//! renamed into place, and never changes after that. Each file is compared with its checksum when it is read, so one that
//! was edited, cut short or deleted is an error, and not another program. That is a guard against accidents only.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nyash_model::LoadError;
use nyash_os::Canonical;

use super::{Commit, problem};
use crate::shown;

const FILES: &str = "files";
/// Records of eight hexadecimal digits, a path and a NUL, after eight such digits for all the records.
const CHECKSUMS: &str = "checksums";
const DIGITS: usize = 8;

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

#[derive(Debug)]
pub struct Entry {
    /// Canonical.
    files: PathBuf,
    /// By the path from `files`.
    checksums: BTreeMap<String, u32>,
}

impl Cache {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn of_user() -> Result<Self, LoadError> {
        match crate::cache_folder() {
            Some(folder) => Ok(Self::at(folder.join("packages"))),
            None => Err(problem("there is no home folder for the cache", "set XDG_CACHE_HOME to a folder")),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// It need not exist.
    pub fn entry(&self, commit: &Commit) -> PathBuf {
        self.folder.join(commit.as_str())
    }
}

/// Whether a file is in an entry of some cache.
pub fn is_fetched(file: &Path) -> bool {
    let is_entry = |folder: &Path| folder.file_name().and_then(|name| Commit::new(name.to_str()?)).is_some();
    file.ancestors().any(|folder| folder.ends_with(FILES) && folder.parent().is_some_and(is_entry))
}

impl Entry {
    pub fn files_in(entry: &Path) -> PathBuf {
        entry.join(FILES)
    }

    /// Finishes an entry whose files are there, and makes them read-only.
    pub fn seal(entry: &Path) -> io::Result<()> {
        let (files, mut records) = (Self::files_in(entry), String::new());
        for found in walkdir::WalkDir::new(&files).sort_by_file_name() {
            let found = found?;
            // No `using` can name a file whose name is not text.
            let name = found.path().strip_prefix(&files).ok().and_then(Path::to_str);
            let Some(name) = name.filter(|_| !found.file_type().is_dir()) else { continue };
            records += &format!("{:08x}{name}\0", checksum_of(found.path())?);
            if found.file_type().is_file() {
                let mut permissions = found.metadata()?.permissions();
                permissions.set_readonly(true);
                fs::set_permissions(found.path(), permissions)?;
            }
        }
        fs::write(entry.join(CHECKSUMS), format!("{:08x}{records}", crc32fast::hash(records.as_bytes())))
    }

    pub fn open(entry: &Path) -> Result<Self, LoadError> {
        fn split(record: &str) -> Option<(u32, &str)> {
            let (digits, rest) = record.split_at_checked(DIGITS)?;
            Some((u32::from_str_radix(digits, 16).ok()?, rest))
        }

        let list = entry.join(CHECKSUMS);
        let text = fs::read_to_string(&list).map_err(|error| unreadable(&list, &error))?;
        let whole = split(&text).filter(|&(sum, records)| sum == crc32fast::hash(records.as_bytes()));
        let records = whole.ok_or_else(|| changed(&list))?.1.split_terminator('\0').filter_map(split);
        let files = Self::files_in(entry);
        Ok(Self {
            files: files.canonical().map_err(|error| unreadable(&files, &error))?,
            checksums: records.map(|(sum, name)| (name.to_owned(), sum)).collect(),
        })
    }

    /// Reads every file.
    pub fn is_whole(&self) -> bool {
        self.checksums.iter().all(|(name, &sum)| checksum_of(&self.files.join(name)).ok() == Some(sum))
    }

    pub(crate) fn files(&self) -> &Path {
        &self.files
    }

    /// The canonical path of the commit's file at that place, if it has one there.
    pub(crate) fn file_at(&self, place: &Path) -> Result<Option<PathBuf>, LoadError> {
        match place.canonical() {
            Ok(file) => Ok(self.checksum(&file).map(|_| file)),
            Err(error) => match path_clean::clean(place) {
                file if self.checksum(&file).is_some() && file.symlink_metadata().is_err() => {
                    Err(unreadable(&file, &error))
                }
                _ => Ok(None),
            },
        }
    }

    /// It takes what [`Self::file_at`] gives.
    pub(crate) fn read(&self, file: &Path) -> Result<Vec<u8>, LoadError> {
        let bytes = fs::read(file).map_err(|error| unreadable(file, &error))?;
        if self.checksum(file) == Some(crc32fast::hash(&bytes)) { Ok(bytes) } else { Err(changed(file)) }
    }

    fn checksum(&self, file: &Path) -> Option<u32> {
        self.checksums.get(file.strip_prefix(&self.files).ok()?.to_str()?).copied()
    }
}

/// A link may lead anywhere, so it stands for its own text.
fn checksum_of(file: &Path) -> io::Result<u32> {
    Ok(match fs::read_link(file) {
        Ok(target) => crc32fast::hash(target.as_os_str().as_encoded_bytes()),
        Err(_) => crc32fast::hash(&fs::read(file)?),
    })
}

fn unreadable(file: &Path, error: &io::Error) -> LoadError {
    damaged(format!("cannot read {}: {error}", shown(file)))
}

fn changed(file: &Path) -> LoadError {
    damaged(format!("{} has changed", shown(file)))
}

fn damaged(cause: String) -> LoadError {
    problem(format!("its copy in the cache is damaged: {cause}"), "run `nyash fetch` to get it again")
}
