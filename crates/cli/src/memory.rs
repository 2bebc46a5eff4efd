//! Tunes the system's allocator and watches for its refusals, which only the owner of a process may do.
//!
//! A session asks for large amounts in a way that may fail. Where Rust asks in a way that may not, as the compiler does, it
//! aborts on a refusal. An allocator cannot tell the two apart, so it only notes the refusal, and an abort that follows
//! one becomes an error with status 1.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::stdio;

static WAS_REFUSED: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: NotingRefusals = NotingRefusals;

struct NotingRefusals;

#[inline(always)]
fn noted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        WAS_REFUSED.store(true, Ordering::Relaxed);
    }
    block
}

// SAFETY, for all that follows: each call goes to the system's allocator, under the same contract.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl GlobalAlloc for NotingRefusals {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        noted(unsafe { System.realloc(block, layout, size) })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn report_refusals() {
    extern "C" fn on_abort(signal: libc::c_int) {
        if WAS_REFUSED.load(Ordering::Relaxed) {
            stdio::try_last_flush();
            stdio::print_error("error: the system has no more memory for the run\n");
            // SAFETY: it ends the process without running any of its code.
            unsafe { libc::_exit(1) }
        }
        crate::signals::die_of(signal)
    }
    // SAFETY: the handler is safe at any moment.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as usize) };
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
        // Beyond this much, a second thread's heap grows by a system call for each page.
        libc::mallopt(libc::M_TOP_PAD, 8 << 20);
    }
}
