//! A Nyash program with its names resolved.
//!
//! The model is pure data: it holds no run-time value and reads no file. Every engine starts from a [`Program`],
//! which [`compile`] makes from source text.

mod arities;
mod body;
mod compile;
mod format;
pub mod hir;
mod inherited;
mod library;
mod loader;
mod names;
mod namespace;
mod observation;
mod program;
mod sorted_map;
pub mod walk;

pub use arities::Arities;
pub use compile::{
    CompileErrors, Compiler, Meaning, compile, compile_and_find_unused, compile_observed, excerpt,
    is_exported,
};
pub use inherited::{Entry, Inherited};
pub use library::{COMPILED_TYPES, Library, Methods, RANGE, Supplier};
pub use loader::{LoadError, Loader, NoImports, Package, SourceFile, is_path};
pub use names::{Names, Symbol};
pub use namespace::{Alias, Candidates, Declaration, Declared, Referent, Sought};
pub use nyash_syntax::{Diagnostic, FileId, SourceMap, Span};
pub use observation::{Mark, MarkId, Observation};
pub use program::*;
