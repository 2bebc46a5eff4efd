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
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::time::Duration;

    use crate::{Direction, Link};

    pub const CAN_REFUSE_LINKS: bool = false;

    pub fn never_block(_: &mut OpenOptions, _: Link) {}

    pub fn lacks_reader(_: &io::Error, _: &str) -> bool {
        false
    }

    pub fn is_ready_within(_: &File, _: Direction, _: Duration) -> bool {
        true
    }

    pub fn close(_: File) -> io::Result<()> {
        Ok(())
    }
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
