//! Compiles a whole program ahead of time, through LLVM.
//!
//! ```text
//! MIR ─ plan ─ low IR ─ translate ─ LLVM IR ─ clang ─ Image ─ Precompiled, a tier of the VM
//! ```
//! The IR is text and clang is a program, so nothing links against LLVM. An [`Image`] holds no address: it has a table
//! with a word for each symbol, which is filled when the image is loaded for a session. [`package`] carries bytes
//! inside a copy of an executable.

mod clang;
mod effort;
mod image;
mod module;
pub mod package;
mod plan;
mod repeats;
mod translate;

pub use clang::Clang;
pub use image::{Image, Precompiled};
pub use plan::{Plan, Settings};
