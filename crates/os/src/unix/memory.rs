//! The address space and the allocator.

use std::io;
use std::sync::{LazyLock, OnceLock};

use crate::stacks::DefaultStack;

const IS_LINUX: bool = cfg!(all(target_os = "linux", not(miri)));

/// The bytes that the process may map, by `ulimit -v` and `ulimit -d`, as they were when this was first asked.
#[inline]
pub fn address_space() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let limit = |resource| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the pointer is to a local.
            unsafe { libc::getrlimit(resource, &mut limit) };
            usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
        };
        if IS_LINUX { limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA)) } else { usize::MAX }
    });
    *BYTES
}

/// It is up to 64 KB on AArch64.
fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// For a large block that is about to be filled.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn prefer_huge_pages(block: *mut u8, size: usize) {
    #[cfg(target_os = "linux")]
    if IS_LINUX {
        // Whole pages, since advice on a part would split the mapping, which `realloc` could then no longer move.
        let before = block.addr() % page_size();
        // SAFETY: this advice changes no contents. If it is refused, nothing is lost.
        unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE) };
    }
}

/// Lets the system have the whole pages among these bytes, until they are next written.
///
/// # Safety
/// They are the caller's, and none of them is read before it is written.
pub unsafe fn give_back(block: *mut u8, size: usize) {
    if IS_LINUX {
        let page = page_size();
        let before = block.addr().next_multiple_of(page) - block.addr();
        let whole = size.saturating_sub(before) / page * page;
        // SAFETY: by the contract.
        unsafe { libc::madvise(block.wrapping_add(before).cast(), whole, libc::MADV_DONTNEED) };
    }
}

/// Makes all of a new stack writable.
pub(crate) fn open_up(stack: DefaultStack) -> io::Result<DefaultStack> {
    Ok(stack)
}

/// By default, glibc hands the top of its heap back as soon as 128 KiB of it are free. A program that builds and drops a
/// few megabytes again and again then spends as long in page faults as in its own work.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these settings change only where the allocator gets memory, and when it returns it.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        // Setting one threshold stops the other from adapting. Larger blocks grow without copying, and go back at once.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        if address_space() == usize::MAX {
            // Beyond this much, a second thread's heap grows by a system call for each page.
            libc::mallopt(libc::M_TOP_PAD, 8 << 20);
        }
    }
}

/// Has `handler`, which must be safe in a signal's, run when the process aborts.
pub fn before_abort(handler: fn()) {
    static HANDLER: OnceLock<fn()> = OnceLock::new();
    extern "C" fn on_abort(signal: libc::c_int) {
        HANDLER.get().inspect(|handler| handler());
        super::signals::die_of(signal)
    }
    HANDLER.get_or_init(|| handler);
    // SAFETY: the handler is safe at any moment.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as usize) };
}
