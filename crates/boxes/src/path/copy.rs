//! `PathBox.copy`. The copy is made under a temporary name beside its place, and renamed once it is whole.

use std::fs::{self, File, FileType, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf, is_separator};

use nyash_kernel::{Raised, Session};
use nyash_os::files::{self, identity};
use nyash_os::{Canonical, Link};

use super::entry::named_entry;
use super::walk::Walk;
use super::{or_current, remove};
use crate::call::Call;
use crate::system::{self, failed, is_absence};
use crate::{draft, file};

/// The limits are looked at after so many bytes.
const PIECE: u64 = 8 << 20;
/// The copy is ours, so it must not run with our rights: set-user-ID and set-group-ID are dropped.
const KEPT_OF_MODE: u32 = 0o1777;

pub fn copy(c: &Call) -> Result<(), Raised> {
    let (from, to) = (system::path(c, 0)?, system::path(c, 1)?);
    let copier = Copier { session: c.session, to };
    let from = named_entry(from).unwrap_or(from.as_ref());
    let refused = |error| copier.failure(from, error);
    let source = fs::symlink_metadata(from).map_err(refused)?;
    let to = place_for(from, &source, to).map_err(refused)?;

    let kind = source.file_type();
    let (file, draft) = draft::make_beside(to, |name| begin(from, kind, name)).map_err(refused)?.into_parts();
    let draft = draft.keep().map_err(|error| refused(error.into()))?;
    let filled = match file {
        Some(file) => copier.fill_file(from, file),
        None if kind.is_dir() => copier.fill_tree(from, &source, &draft),
        None => Ok(()),
    };
    filled.and_then(|()| fs::rename(&draft, to).map_err(refused)).inspect_err(|_| _ = remove::discard(&draft))
}

/// Where the copy goes, if it may.
fn place_for<'a>(from: &Path, source: &Metadata, to: &'a str) -> io::Result<&'a Path> {
    let refuse = |reason| Err(io::Error::other(reason));
    let Some(place) = named_entry(to).filter(|_| source.is_dir() || !to.ends_with(is_separator)) else {
        return refuse("give the copy's own name, not that of the folder to put it in");
    };
    match fs::symlink_metadata(place) {
        Err(error) if is_absence(&error) => {}
        Err(error) => return Err(error),
        Ok(_) if leads_to(from, place) || leads_to(place, from) => {
            return refuse("they are the same file");
        }
        Ok(old) if old.is_dir() => {
            if !source.is_dir() || place.read_dir()?.next().is_some() {
                return refuse("a folder has that name; give the copy's own name, or remove the folder first");
            }
        }
        Ok(old) if source.is_dir() || !old.is_file() && !old.is_symlink() => {
            return refuse("something of another kind has that name");
        }
        // Whoever names `/bin` or `/dev/stdout` does not mean to replace that link.
        Ok(_) if !source.is_symlink() && file::is_stream(to) => {
            return refuse("a link to something of another kind has that name");
        }
        Ok(old) if old.is_file() => draft::expect_writable(&old)?,
        Ok(_) => {}
    }
    if source.is_dir() {
        let folder = or_current(place.parent().unwrap_or(place)).canonical()?;
        if folder.ancestors().any(|folder| leads_to(folder, from)) {
            return refuse("the copy would be inside its source");
        }
    }
    Ok(place)
}

/// Whether the entry at `path` is that at `other`, or a link to it.
fn leads_to(path: &Path, other: &Path) -> bool {
    let other = identity(other, Link::Refused);
    other.is_some() && [Link::Refused, Link::Followed].into_iter().any(|link| identity(path, link) == other)
}

/// Makes a link, or an empty folder or file that is private until it is filled. Gives the file.
fn begin(from: &Path, kind: FileType, to: &Path) -> io::Result<Option<File>> {
    if kind.is_file() {
        files::create(to, 0o600).map(Some)
    } else if kind.is_dir() {
        files::private_folders().create(to).map(|()| None)
    } else if kind.is_symlink() {
        files::symlink(&fs::read_link(from)?, to).map(|()| None)
    } else {
        Err(io::Error::other("it is a pipe, a socket or a device"))
    }
}

fn kept_mode(source: &Metadata) -> u32 {
    files::mode(source) & KEPT_OF_MODE
}

struct Copier<'a> {
    session: &'a Session,
    /// As the program has named it.
    to: &'a str,
}

impl Copier<'_> {
    fn fill_file(&self, from: &Path, mut copy: File) -> Result<(), Raised> {
        let refused = |error| self.failure(from, error);
        // A link or a pipe may have taken its place meanwhile.
        let mut options = File::options();
        files::never_block(&mut options, Link::Refused);
        let source = options.read(true).open(from).map_err(refused)?;
        loop {
            self.session.poll()?;
            if io::copy(&mut (&source).take(PIECE), &mut copy).map_err(refused)? < PIECE {
                break;
            }
        }
        source.metadata().and_then(|about| files::set_mode_of(&copy, kept_mode(&about))).map_err(refused)?;
        files::close(copy).map_err(refused)
    }

    fn fill_tree(&self, from: &Path, source: &Metadata, copy: &Path) -> Result<(), Raised> {
        // The folders that are being filled, by depth. Each gets its mode afterwards, since that may forbid writing.
        let mut open: Vec<(PathBuf, u32)> = vec![(copy.to_owned(), kept_mode(source))];
        let mut walk = Walk::at(from);
        walk.enter(self.session)?.map_err(|error| self.failure(from, error))?;
        loop {
            self.session.poll()?;
            let kind = walk.advance();
            for (folder, mode) in open.drain(walk.depth()..).rev() {
                files::set_mode(&folder, mode).map_err(|error| self.failure(from, error))?;
            }
            let Some(kind) = kind else { return Ok(()) };
            let (from, to) = (walk.path().to_owned(), open[walk.depth() - 1].0.join(walk.name()));
            let refused = |error| self.failure(&from, error);
            if let Some(file) = begin(&from, kind, &to).map_err(refused)? {
                self.fill_file(&from, file)?;
            } else if kind.is_dir() {
                open.push((to, kept_mode(&fs::symlink_metadata(&from).map_err(refused)?)));
                walk.enter(self.session)?.map_err(refused)?;
            }
        }
    }

    fn failure(&self, from: &Path, error: io::Error) -> Raised {
        failed(self.session, &format!("copy `{}` to", from.display()), self.to, error)
    }
}
