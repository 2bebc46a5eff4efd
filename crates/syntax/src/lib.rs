//! Nyash source text to a syntax tree.
//!
//! One parser serves the compiler, the formatter and the language server. It always gives a tree, keeps the
//! comments, and reports every syntax error of a file as a [`Diagnostic`]. It never reads a file.

pub mod ast;
mod diagnostic;
mod dump;
pub mod lexer;
mod literal;
mod parser;
mod source;
mod span;

pub use diagnostic::{Diagnostic, Label, Severity, render, suggest};
pub use dump::dump;
pub use parser::{MAX_NESTING, Parsed, ParsedBody, field_names, parse, parse_body, parse_outline};
pub use source::{DecodeError, Location, SourceMap, decode};
pub use span::{FileId, Span};
