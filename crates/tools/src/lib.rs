//! Tools that read Nyash source without running it.

#[cfg(feature = "check")]
pub mod check;
pub mod format;
#[cfg(feature = "server")]
pub mod manual;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod workspace;
