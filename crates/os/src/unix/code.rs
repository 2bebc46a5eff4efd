//! Machine code that the process did not start with.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

pub use libloading::os::unix::Library;
use libloading::os::unix::{RTLD_LOCAL, RTLD_NOW};

/// Whether the JIT can make code for this machine.
pub const HAS_JIT: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
/// Whether code from LLVM can be loaded, and carried by an executable.
pub const HAS_LLVM: bool = HAS_JIT && cfg!(target_os = "linux");

/// An undefined symbol fails now, not in the middle of a call.
///
/// # Safety
/// It runs the library's code.
pub unsafe fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: by the contract.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
}

/// A file that is on no disk, and a name that opens it.
pub fn memory_file() -> io::Result<(File, String)> {
    cfg_select! {
        target_os = "linux" => {
            // SAFETY: the name is a C string, and nothing else owns a new descriptor.
            unsafe {
                match libc::memfd_create(c"nyash".as_ptr(), libc::MFD_CLOEXEC) {
                    -1 => Err(io::Error::last_os_error()),
                    number => Ok((std::os::fd::FromRawFd::from_raw_fd(number), format!("/proc/self/fd/{number}"))),
                }
            }
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// The same on a disk, under `perf record`. That sets this variable for what it runs, and looks for names only afterwards, in files
/// that are still there. So this one is left in the folder where Cranelift, on the same sign, leaves the JIT's names.
pub fn file_for_perf() -> Option<io::Result<(File, String)>> {
    std::env::var_os("PERF_BUILDID_DIR")?;
    // Each worker loads a copy of its own. Perf takes any name that starts with `perf-` for a map file.
    let unique = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let name = format!("/tmp/nyash-perf-{}-{unique}.so", std::process::id());
    Some(File::options().write(true).create_new(true).mode(0o600).open(&name).map(|file| (file, name)))
}

/// The last segment of the running executable, if it is read-only.
pub fn last_segment() -> Option<&'static [u8]> {
    cfg_select! {
        all(target_os = "linux", target_pointer_width = "64") => {
            // SAFETY: the system maps the executable's segment headers, and says where.
            let segments = unsafe {
                let [address, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|key| libc::getauxval(key));
                std::slice::from_raw_parts(address as *const libc::Elf64_Phdr, count as usize)
            };
            let last = |kind| segments.iter().rfind(|segment| segment.p_type == kind);
            let base = segments.as_ptr() as u64 - last(libc::PT_PHDR)?.p_vaddr;
            let segment = last(libc::PT_LOAD).filter(|segment| segment.p_flags == libc::PF_R)?;
            // SAFETY: a read-only segment is mapped, and stays as it is, for the life of the process.
            Some(unsafe { std::slice::from_raw_parts((base + segment.p_vaddr) as *const u8, segment.p_filesz as usize) })
        }
        _ => None,
    }
}
