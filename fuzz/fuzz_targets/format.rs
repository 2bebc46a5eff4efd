//! The formatter takes whatever parses, keeps its tree and its comments, and settles in one pass.

#![no_main]

use nyash_kernel::on_large_stack;
use nyash_syntax::{FileId, dump, parse};
use nyash_tools::format::format;

libfuzzer_sys::fuzz_target!(|text: &str| on_large_stack(|| check(text)).unwrap());

fn check(text: &str) {
    let Some(before) = contents(text) else { return };
    let once = format(text).unwrap_or_else(|errors| panic!("{}", errors[0].message));
    assert_eq!(contents(&once), Some(before));
    assert_eq!(format(&once).unwrap(), once);
}

/// The tree and the comments of text that parses.
fn contents(text: &str) -> Option<(String, Vec<&str>)> {
    let parsed = parse(FileId(0), text);
    let comments = parsed.comments.iter().map(|comment| text[comment.range()].trim_end());
    parsed.diagnostics.is_empty().then(|| (dump(&parsed.file), comments.collect()))
}
