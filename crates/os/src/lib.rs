//! All that differs by operating system. No other crate asks which one it is on.
//!
//! `unix` and `windows` have the same modules with the same items. Those of `unix` say what each item does, and those of `windows` only
//! what is different there. `bare` has the few that a build for WebAssembly needs. What both share is beside them.
//!
//! | Module | What it is about |
//! |---|---|
//! | [`memory`], `stacks` | The address space, the allocator, and the stacks that sessions run on |
//! | [`paths`], [`files`], `folders`, [`rights`] | How paths are written; opening, modes and links; removing trees; who may write a file |
//! | `processes` | Starting a program, its pipes, and ending it with all that it has started |
//! | `signals`, `streams` | Ctrl-C, the timer and the standard streams, which only the owner of the process may use |
//! | `code` | Shared libraries, built executables and compiled code |
//! | `ticks` | A thread's CPU time, and interrupting it as that passes, for the profiler |

cfg_select! {
    unix => {
        mod unix;
        use unix as system;
    }
    windows => {
        mod windows;
        use windows as system;
    }
    _ => {
        mod bare;
        use bare as system;
    }
}
#[cfg(not(unix))]
mod plain_files;
#[cfg(any(unix, windows))]
pub mod stacks;
mod terms;
#[cfg(any(unix, windows))]
pub mod ticks;

pub use system::*;
pub use terms::*;

/// Declares functions, or a type of pointer to one, that return two words in two registers, as compiled code does. The C convention
/// does that, except on Windows, where System V's takes its place.
#[macro_export]
macro_rules! returning_pairs {
    ($(#[$about:meta])* pub type $name:ident = unsafe fn $params:tt -> $result:ty;) => {
        $(#[$about])*
        #[cfg(not(all(windows, target_arch = "x86_64")))]
        pub type $name = unsafe extern "C" fn $params -> $result;
        $(#[$about])*
        #[cfg(all(windows, target_arch = "x86_64"))]
        pub type $name = unsafe extern "sysv64" fn $params -> $result;
    };
    ($(unsafe fn $name:ident $params:tt -> $result:ty $body:block)*) => {$(
        #[cfg(not(all(windows, target_arch = "x86_64")))]
        unsafe extern "C" fn $name $params -> $result $body
        #[cfg(all(windows, target_arch = "x86_64"))]
        unsafe extern "sysv64" fn $name $params -> $result $body
    )*};
}
