//! WebAssembly, which has no system. The code that reads files is compiled for it too, and its calls fail.

pub mod memory {
    #[inline]
    pub fn address_space() -> usize {
        usize::MAX
    }

    pub fn prefer_huge_pages(_: *mut u8, _: usize) {}

    /// # Safety
    /// It does nothing.
    pub unsafe fn give_back(_: *mut u8, _: usize) {}
}

#[path = "unix/paths.rs"]
pub mod paths;

pub mod files {
    pub use crate::plain_files::*;
}

pub mod rights {
    use std::io;
    use std::path::Path;

    pub type User = ();

    pub fn owner_of(_: &Path) -> Option<User> {
        None
    }

    pub fn check_writers(_: &Path, _: Option<User>) -> io::Result<()> {
        Ok(())
    }
}
