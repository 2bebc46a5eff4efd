//! Windows.

pub mod code;
pub mod files;
pub mod folders;
pub mod memory;
pub mod paths;
pub mod processes;
pub mod rights;
pub mod signals;
pub mod streams;

use std::io;

/// For a call that gives 0 when it fails.
fn checked(succeeded: windows_sys::core::BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
