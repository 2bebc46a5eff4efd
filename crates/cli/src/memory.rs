//! Watches for the refusals of the system's allocator, which only the owner of a process may do.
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
    nyash_os::memory::before_abort(|| {
        if WAS_REFUSED.load(Ordering::Relaxed) {
            stdio::try_last_flush();
            stdio::print_error("error: the system has no more memory for the run\n");
            nyash_os::signals::exit_at_once(1)
        }
    });
}
