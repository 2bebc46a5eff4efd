//! Who may write a file.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

pub type User = u32;

/// The user who owns a file, wherever links lead.
pub fn owner_of(file: &Path) -> Option<User> {
    Some(file.metadata().ok()?.uid())
}

/// Fails with the reason if anyone can write the file but the user, root and the user `also_trusted`.
///
/// The user's own group may, since many systems give each user one and make every file writable by it.
pub fn check_writers(file: &Path, also_trusted: Option<User>) -> io::Result<()> {
    const BY_GROUP: u32 = 0o020;
    const BY_ALL: u32 = 0o002;

    // SAFETY: they take nothing and cannot fail.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    let metadata = file.metadata()?;
    let owners = [file.symlink_metadata()?.uid(), metadata.uid()];
    let is_stranger = |&owner: &u32| owner != user && owner != 0 && Some(owner) != also_trusted;
    let reason = if let Some(owner) = owners.into_iter().find(is_stranger) {
        format!("it belongs to another user ({owner})")
    } else if metadata.mode() & BY_ALL != 0
        || metadata.mode() & BY_GROUP != 0 && (metadata.gid() != group || has_access_list(file))
    {
        "other users can write it (`chmod go-w` stops that)".to_owned()
    } else {
        return Ok(());
    };
    Err(io::Error::other(reason))
}

/// With such a list, the group's bits stand for all the users and groups that it names.
fn has_access_list(file: &Path) -> bool {
    matches!(xattr::get_deref(file, "system.posix_acl_access"), Ok(Some(_)))
}

/// Gives a new file the access rights of the one that it will replace, so that nobody gains any.
/// `new` is ours, and nobody else can open it yet.
pub fn copy(old: &File, new: &File) -> io::Result<()> {
    let before = old.metadata()?;
    let attributes = attributes_of(old)?;
    let has_acl = attributes.iter().any(|name| name.as_encoded_bytes().starts_with(b"system."));
    let mut mode = before.mode();
    // Only root may give a file away, but its owner may choose any group of their own.
    if new.metadata()?.gid() != before.gid() && fchown(new, None, Some(before.gid())).is_err() {
        if has_acl || mode >> 3 & 0o7 != mode & 0o7 {
            return Err(io::Error::other("you are not in its group, and another group would get its rights"));
        }
        mode &= !SET_GROUP_ID;
    }
    // A new file inherits the default ACL of its folder.
    for name in attributes_of(new)?.iter().filter(|name| !attributes.contains(name)) {
        new.remove_xattr(name)?;
    }
    for name in &attributes {
        if let Some(value) = old.get_xattr(name)?
            && new.get_xattr(name)?.as_ref() != Some(&value)
        {
            new.set_xattr(name, &value)?;
        }
    }
    if fchown(new, Some(before.uid()), None).is_err() {
        if has_acl {
            return Err(io::Error::other("it has an ACL, and the rights of its owner would pass to you"));
        }
        mode &= !SET_USER_ID;
    }
    new.set_permissions(Permissions::from_mode(mode))
}

/// The names of the extended attributes, which hold a file's ACL and its security label. Those that vouch for its contents
/// are left out.
fn attributes_of(file: &File) -> io::Result<Vec<OsString>> {
    const OF_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];
    match file.list_xattr() {
        Ok(names) => Ok(names.filter(|name| !OF_CONTENTS.iter().any(|other| name == other)).collect()),
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
