//! PathBox's short methods that read or change what a file is.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use nyash_kernel::{Outcome, Raised};
use nyash_os::files;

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
    let modified = attempt(c, "look at", |_| about.modified()).map(unix_milliseconds)?;
    let entries = [
        ("kind", c.session.text(kind)?),
        ("size", about.len().cast_signed().into()),
        ("modified", modified.into()),
        ("mode", i64::from(files::mode(&about) & RIGHTS).into()),
    ];
    record(c.session, entries)
}

/// Rounded down.
fn unix_milliseconds(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_millis().try_into().unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_nanos().div_ceil(1_000_000)).map_or(i64::MIN, |time| -time),
    }
}

pub fn symlink(c: &Call) -> Result<(), Raised> {
    let (target, path) = (system::path(c, 0)?, system::path(c, 1)?);
    files::symlink(target.as_ref(), path.as_ref()).map_err(|error| failed(c.session, "make the link", path, error))
}

pub fn chmod(c: &Call) -> Result<(), Raised> {
    let given = c.integer(1)?;
    let Some(mode) = u32::try_from(given).ok().filter(|&mode| mode <= RIGHTS) else {
        return Err(c.unusable(format_args!("needs a mode up to 0o777, in octal as 0o755 is, not {given}")));
    };
    attempt(c, "change the mode of", |path| files::set_mode(path.as_ref(), mode))
}

pub fn write_text(c: &Call) -> Result<(), Raised> {
    let (path, bytes) = (system::path(c, 0)?, c.str(1)?.as_bytes());
    c.session.poll()?;
    if file::is_stream(path) {
        return file::write_whole(c.session, path, bytes);
    }
    attempt(c, "write", |path| Replacement::of(path.as_ref(), bytes)?.put_in_place())
}
