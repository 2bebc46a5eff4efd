//! Gives a new file the access rights of the one that it will replace, so that nobody gains any.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use xattr::FileExt;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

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
