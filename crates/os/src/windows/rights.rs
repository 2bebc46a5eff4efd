//! A file has an owner and a list of rights. As for git, it is trusted by its owner alone.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{GetSecurityInfo, SE_FILE_OBJECT, SetSecurityInfo};
use windows_sys::Win32::Security::{
    ACL, CopySid, DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, GetTokenInformation, IsWellKnownSid,
    OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, PSID, SE_DACL_PROTECTED,
    TOKEN_QUERY, TOKEN_USER, TokenUser, UNPROTECTED_DACL_SECURITY_INFORMATION, WinBuiltinAdministratorsSid,
    WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::READ_CONTROL;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{checked, files};
use crate::Link;

/// A security identifier, which has at most 68 bytes, and then zeros.
pub type User = [u32; 17];

/// The other two point into the descriptor.
struct Security {
    descriptor: PSECURITY_DESCRIPTOR,
    owner: PSID,
    rights: *mut ACL,
}

fn coded(error: u32) -> io::Result<()> {
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error as i32)) }
}

impl Security {
    fn of(file: &File) -> io::Result<Self> {
        let mut this = Self { descriptor: null_mut(), owner: null_mut(), rights: null_mut() };
        let (file, wanted) = (file.as_raw_handle(), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        let Self { descriptor, owner, rights } = &mut this;
        // SAFETY: the file is open, and the pointers are to a local.
        coded(unsafe { GetSecurityInfo(file, SE_FILE_OBJECT, wanted, owner, null_mut(), rights, null_mut(), descriptor) })?;
        Ok(this)
    }
}

impl Drop for Security {
    fn drop(&mut self) {
        // SAFETY: it is null, or the system has allocated it for us.
        unsafe { LocalFree(self.descriptor) };
    }
}

/// # Safety
/// It is null or a security identifier.
unsafe fn copy_of(identifier: PSID) -> io::Result<User> {
    if identifier.is_null() {
        return Err(io::Error::other("it has no owner"));
    }
    let mut user = User::default();
    // SAFETY: by the contract, and the room is that of a local.
    checked(unsafe { CopySid(size_of::<User>() as u32, user.as_mut_ptr().cast(), identifier) }).map(|()| user)
}

fn this_user() -> io::Result<User> {
    let (mut token, mut room, mut length) = (null_mut(), [0usize; 16], 0);
    // SAFETY: the pointers are to locals. The room fits a `TOKEN_USER` with its identifier, and the token is ours to close.
    unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let _closed = OwnedHandle::from_raw_handle(token);
        checked(GetTokenInformation(token, TokenUser, room.as_mut_ptr().cast(), size_of_val(&room) as u32, &mut length))?;
        copy_of((*room.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

fn owner(file: &Path, link: Link) -> io::Result<User> {
    let file = File::options().access_mode(READ_CONTROL).custom_flags(files::flags(link)).open(file)?;
    let security = Security::of(&file)?;
    // SAFETY: the system has given it, and its descriptor is alive.
    unsafe { copy_of(security.owner) }
}

pub fn owner_of(file: &Path) -> Option<User> {
    owner(file, Link::Followed).ok()
}

/// The system and the group of administrators stand for root.
pub fn check_writers(file: &Path, also_trusted: Option<User>) -> io::Result<()> {
    let user = this_user()?;
    for link in [Link::Refused, Link::Followed] {
        let mut owner = owner(file, link)?;
        let is_known = owner == user || Some(owner) == also_trusted;
        // SAFETY: it is a copy of an identifier.
        let is_root = |kind| unsafe { IsWellKnownSid(owner.as_mut_ptr().cast(), kind) != 0 };
        if !is_known && ![WinBuiltinAdministratorsSid, WinLocalSystemSid].into_iter().any(is_root) {
            return Err(io::Error::other("it belongs to another user"));
        }
    }
    Ok(())
}

/// `new` came from [`files::create`].
pub fn copy(old: &File, new: &File) -> io::Result<()> {
    let (security, mut control, mut revision) = (Security::of(old)?, 0, 0);
    // SAFETY: the descriptor is alive, the other pointers are to locals, and the file is open.
    unsafe {
        checked(GetSecurityDescriptorControl(security.descriptor, &mut control, &mut revision))?;
        let inheritance = match control & SE_DACL_PROTECTED {
            0 => UNPROTECTED_DACL_SECURITY_INFORMATION,
            _ => PROTECTED_DACL_SECURITY_INFORMATION,
        };
        let (new, wanted) = (new.as_raw_handle(), DACL_SECURITY_INFORMATION | inheritance);
        coded(SetSecurityInfo(new, SE_FILE_OBJECT, wanted, null_mut(), null_mut(), security.rights, null()))
    }
}
