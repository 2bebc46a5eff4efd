//! Linux and macOS.

pub mod code;
mod family;
pub mod files;
pub mod folders;
pub mod memory;
pub mod paths;
pub mod processes;
mod reaping;
pub mod rights;
pub mod signals;
pub mod streams;
