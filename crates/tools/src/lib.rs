//! Tools that read Nyash source without running it.

pub mod format;
