//! Windows sets memory aside for every writable page, though it gives none until the page is used.

use std::io;
use std::sync::LazyLock;

use corosensei::stack::Stack;
use windows_sys::Win32::System::Memory::{MEM_COMMIT, PAGE_READWRITE, VirtualAlloc};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

use crate::stacks::DefaultStack;

const PAGE: usize = 4 << 10;

/// What the system could still set aside.
#[inline]
pub fn address_space() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
        // SAFETY: the pointer is to a local, which has its size.
        let asked = super::checked(unsafe { GlobalMemoryStatusEx(&mut status) });
        asked.ok().and_then(|()| status.ullAvailPageFile.try_into().ok()).unwrap_or(usize::MAX)
    });
    *BYTES
}

pub fn prefer_huge_pages(_: *mut u8, _: usize) {}

/// # Safety
/// It does nothing.
pub unsafe fn give_back(_: *mut u8, _: usize) {}

/// A stack would otherwise grow page by page, and only while it is the one in use. Its lowest page stays as the guard.
pub(crate) fn open_up(mut stack: DefaultStack) -> io::Result<DefaultStack> {
    let lowest = stack.limit().get() + PAGE;
    // SAFETY: those pages are reserved for the stack, and nothing runs on it yet.
    if unsafe { VirtualAlloc(lowest as *const _, stack.base().get() - lowest, MEM_COMMIT, PAGE_READWRITE) }.is_null() {
        return Err(io::Error::last_os_error());
    }
    stack.update_teb_fields(lowest, 0);
    Ok(stack)
}

pub fn keep_freed_memory() {}

/// An abort runs no handler here.
pub fn before_abort(_: fn()) {}
