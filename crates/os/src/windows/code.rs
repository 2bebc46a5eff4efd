//! Only plugins and the JIT bring code here.

use std::fs::File;
use std::io;
use std::path::Path;

pub use libloading::os::windows::Library;
use libloading::os::windows::{LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR};

pub const HAS_JIT: bool = cfg!(target_arch = "x86_64");
pub const HAS_LLVM: bool = false;

/// What it needs in turn is sought beside it and in the system, and not in the working directory.
///
/// # Safety
/// It runs the library's code.
pub unsafe fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // The loader wants `\` between the parts.
    let path: std::path::PathBuf = path.components().collect();
    // SAFETY: by the contract.
    unsafe { Library::load_with_flags(&path, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS) }
}

pub fn memory_file() -> io::Result<(File, String)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn file_for_perf() -> Option<io::Result<(File, String)>> {
    None
}

pub fn last_segment() -> Option<&'static [u8]> {
    None
}
