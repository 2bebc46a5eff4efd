//! Tunes the system's allocator, which only the owner of a process may do.

/// By default, glibc hands the top of its heap back as soon as 128 KiB of it are free. A program that builds and drops a
/// few megabytes again and again then spends as long in page faults as in its own work.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these settings change only where the allocator gets memory, and when it returns it.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        // Setting one threshold stops the other from adapting. Larger blocks grow without copying, and go back at once.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
    }
}
