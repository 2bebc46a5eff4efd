//! A Nyash program with its names resolved.
//!
//! The model is pure data: it holds no run-time value and reads no file. Every engine starts from a [`Program`].

pub mod hir;
mod names;
mod program;

pub use names::{Names, Symbol};
pub use nyash_syntax::{Diagnostic, FileId, SourceMap, Span};
pub use program::*;
