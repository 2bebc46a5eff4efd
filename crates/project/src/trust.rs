//! Whether a file that leads to native code can have been written only by those whom the user trusts.

use std::io;
use std::path::Path;

/// The user who owns a file, wherever links lead.
#[cfg(unix)]
pub fn owner_of(file: &Path) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::uid(&file.metadata().ok()?))
}

/// Fails with the reason if anyone can write the file but the user, root and the user `also_trusted`.
///
/// The user's own group may, since many systems give each user one and make every file writable by it.
#[cfg(unix)]
pub fn check_writers(file: &Path, also_trusted: Option<u32>) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;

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
#[cfg(target_os = "linux")]
fn has_access_list(file: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(file.as_os_str().as_encoded_bytes()) else { return false };
    // SAFETY: both are C strings, and with no room given, it only says the size.
    unsafe { libc::getxattr(path.as_ptr(), c"system.posix_acl_access".as_ptr(), std::ptr::null_mut(), 0) > 0 }
}

#[cfg(all(unix, not(target_os = "linux")))]
fn has_access_list(_: &Path) -> bool {
    false
}

#[cfg(not(unix))]
pub fn owner_of(_: &Path) -> Option<u32> {
    None
}

#[cfg(not(unix))]
pub fn check_writers(_: &Path, _: Option<u32>) -> io::Result<()> {
    Ok(())
}
