//! PathBox's short methods that need Unix.

use std::fs::{self, Permissions};
use std::os::unix::fs::{self as unix, MetadataExt, PermissionsExt};

use nyash_kernel::{Outcome, Raised};

use super::attempt;
use crate::call::Call;
use crate::draft::Replacement;
use crate::file;
use crate::map::record;
use crate::system::{self, failed};

const RIGHTS: u32 = 0o777;

pub fn stat(c: &Call) -> Outcome {
    let about = attempt(c, "look at", fs::symlink_metadata)?;
    let kind = match about.file_type() {
        kind if kind.is_file() => "file",
        kind if kind.is_dir() => "dir",
        kind if kind.is_symlink() => "link",
        _ => "other",
    };
    let modified = about.mtime().saturating_mul(1000).saturating_add(about.mtime_nsec() / 1_000_000);
    let entries = [
        ("kind", c.session.text(kind)?),
        ("size", about.size().cast_signed().into()),
        ("modified", modified.into()),
        ("mode", i64::from(about.mode() & RIGHTS).into()),
    ];
    record(c.session, entries)
}

pub fn symlink(c: &Call) -> Result<(), Raised> {
    let (target, path) = (system::path(c, 0)?, system::path(c, 1)?);
    unix::symlink(target, path).map_err(|error| failed(c.session, "make the link", path, error))
}

pub fn chmod(c: &Call) -> Result<(), Raised> {
    let given = c.integer(1)?;
    let Some(mode) = u32::try_from(given).ok().filter(|&mode| mode <= RIGHTS) else {
        return Err(c.unusable(format_args!("needs a mode up to 0o777, in octal as 0o755 is, not {given}")));
    };
    attempt(c, "change the mode of", |path| fs::set_permissions(path, Permissions::from_mode(mode)))
}

pub fn write_text(c: &Call) -> Result<(), Raised> {
    let (path, bytes) = (system::path(c, 0)?, c.str(1)?.as_bytes());
    c.session.poll()?;
    if file::is_stream(path) {
        return file::write_whole(c.session, path, bytes);
    }
    attempt(c, "write", |path| Replacement::of(path.as_ref(), bytes)?.put_in_place())
}
