//! Tells Valgrind of stack that is used without a stack pointer over it. It takes all below that pointer for freed.
//!
//! This does nothing unless the feature `system-cells` is on, and Valgrind runs the process.

use std::ops::Range;

/// The bytes below the stack pointer that a function may use, and that Valgrind takes to be usable at all times.
const RED_ZONE: usize = 128;

#[inline(always)]
pub fn allow(stack: Range<usize>) {
    /// `VG_USERREQ__MAKE_MEM_DEFINED` of `memcheck.h`, and its five arguments.
    const MAKE_DEFINED: usize = 0x4d43_0002;
    let _request = [MAKE_DEFINED, stack.start - RED_ZONE, stack.len() + RED_ZONE, 0, 0, 0];
    #[cfg(all(feature = "system-cells", target_arch = "x86_64"))]
    // SAFETY: to a processor, these turn one register all the way round, and swap another with itself.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") _request.as_ptr(), inout("rdx") 0_usize => _, options(nostack),
        );
    }
}
