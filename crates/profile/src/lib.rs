//! Reports on a run: where its time goes, which cycles keep a `fini` waiting, and which lines it reaches. Only the command links
//! this crate, and it gives text for the command to print.

mod coverage;
mod cycles;
mod time;

pub use coverage::{Counter, Coverage};
pub use cycles::Cycles;
pub use time::{Profile, Profiler};

/// A report is still worth having after a panic elsewhere.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A file's name or a line of source, as one line that a terminal, XML or LCOV takes for plain text.
fn plain(text: &str) -> String {
    text.replace('\t', " ")
        .replace(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'), "\u{FFFD}")
}

/// Such as `1 cycle` or `2 cycles`.
fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
