//! The formatter: one style, with four spaces to a level and lines of 100 columns.
//!
//! It changes only white space and the optional `;` and `,`. Where the author broke a block, a list or a chain
//! over lines, it stays broken, an element to a line; what was on one line stays there if it fits. Comments stay
//! between the same tokens, and a run of blank lines becomes one.
//!
//! `statement` and `expression` walk the tree to choose the layout, `sequence` lays out whatever has elements,
//! and `writer` copies the source's own tokens and comments into a document of the `pretty` crate.

mod expression;
mod sequence;
mod statement;
mod writer;

use nyash_syntax::{Diagnostic, FileId, Span, dump, parse};

use writer::Writer;

/// The text in the standard style, with the line ends of its first line; or its syntax errors, as `FileId(0)`.
///
/// Like the parser, this recurses as deep as the source is nested.
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    let before = parse(FileId(0), text);
    if !before.diagnostics.is_empty() {
        return Err(before.diagnostics);
    }
    let arena = pretty::Arena::new();
    let mut writer = Writer::new(text, &arena);
    writer.file(&before.file);
    let formatted = writer.finish();

    // The result replaces the user's file, so a mistake here must not reach it.
    let after = parse(FileId(0), &formatted);
    let same = after.comments.len() == before.comments.len() && dump(&after.file) == dump(&before.file);
    if same && after.diagnostics.is_empty() {
        return Ok(formatted);
    }
    let error = Diagnostic::error(Span::default(), "formatting this file would change its meaning");
    Err(vec![error.with_hint("this is a bug in the formatter; please report it with the file")])
}
