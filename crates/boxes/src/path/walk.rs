//! Goes through a tree in order of names, for `walk`, `glob` and `copy`.
//!
//! The kind of each entry comes with its name, so nothing is looked up and no link is followed. To sort a folder, all its
//! names are read at once. `walkdir` does that too, but would let no limit on time or memory end it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, is_separator};

use nyash_kernel::{Outcome, Raised, Session};

use super::not_text;
use crate::call::Call;
use crate::iterator;
use crate::system::{self, failed};

/// What is kept for an entry besides its name: the allocator's share, and its place in a vector that may be half empty.
const PER_ENTRY: usize = 16 + 2 * size_of::<(OsString, FileType)>();

pub struct Walk {
    /// Of the current entry, or at first of the start.
    path: OsString,
    name: OsString,
    folders: Vec<Folder>,
    footprint: usize,
}

struct Folder {
    /// What comes before the name of one of its entries.
    prefix: OsString,
    /// Those still to come, the last first.
    entries: Vec<(OsString, FileType)>,
    footprint: usize,
}

impl Walk {
    /// It stands at `start`, which it has yet to enter. From an empty start, paths are those in the working directory.
    pub fn at(start: impl AsRef<OsStr>) -> Self {
        Self { path: start.as_ref().into(), name: OsString::new(), folders: Vec::new(), footprint: 0 }
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// It is 1 for an entry of the start.
    pub fn depth(&self) -> usize {
        self.folders.len()
    }

    /// The path as a string, which raises unless it is UTF-8.
    pub fn text(&self, session: &Session) -> Outcome {
        session.text_of_utf_8(self.path.as_encoded_bytes()).unwrap_or_else(|| {
            let folder = self.path().parent().unwrap_or(self.path());
            Err(not_text(session, "list", &super::or_current(folder).to_string_lossy(), self.name()))
        })
    }

    /// Makes the entries of the current folder come next. Gives the system's error if there is no longer such a folder.
    pub fn enter(&mut self, session: &Session) -> Result<io::Result<()>, Raised> {
        let path = super::or_current(self.path());
        let refused = |error| failed(session, "list", &path.to_string_lossy(), error);
        let listing = match fs::read_dir(path) {
            Err(error) if system::is_absence(&error) => return Ok(Err(error)),
            listing => listing.map_err(refused)?,
        };
        let (mut entries, mut footprint) = (Vec::new(), 0);
        for entry in listing {
            session.poll()?;
            let entry = entry.map_err(refused)?;
            let name = entry.file_name();
            footprint += name.len() + PER_ENTRY;
            session.admit(self.footprint + footprint)?;
            entries.push((name, entry.file_type().map_err(refused)?));
        }
        entries.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        if self.path.as_encoded_bytes().last().is_some_and(|&last| !is_separator(last.into())) {
            self.path.push("/");
        }
        footprint += self.path.len();
        self.footprint += footprint;
        self.folders.push(Folder { prefix: self.path.clone(), entries, footprint });
        Ok(Ok(()))
    }

    /// Moves to the next entry, and gives its kind.
    pub fn advance(&mut self) -> Option<FileType> {
        loop {
            let folder = self.folders.last_mut()?;
            if let Some((name, kind)) = folder.entries.pop() {
                self.path.clone_from(&folder.prefix);
                self.path.push(&name);
                self.name = name;
                return Some(kind);
            }
            self.footprint -= folder.footprint;
            self.folders.pop();
        }
    }
}

/// A folder is read only after the program has had its path, so the program may first unlock it, or remove it.
pub fn walk(c: &Call) -> Outcome {
    let start = system::path(c, 0)?;
    if start.is_empty() {
        return Err(failed(c.session, "list", start, "the path is empty"));
    }
    let mut walk = Walk::at(start);
    walk.enter(c.session)?.map_err(|error| failed(c.session, "list", start, error))?;
    let (mut is_at_folder, mut counted) = (false, 0);
    iterator::new(c, move |c| {
        if is_at_folder {
            c.session.send_held()?;
            _ = walk.enter(c.session)?;
        }
        if counted != walk.footprint {
            counted = walk.footprint;
            c.session.set_footprint(c.this, counted)?;
        }
        let Some(kind) = walk.advance() else { return Ok(None) };
        is_at_folder = kind.is_dir();
        walk.text(c.session).map(Some)
    })
}
