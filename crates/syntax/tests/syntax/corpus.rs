//! The parser against the conformance suite, the benchmarks and the examples.

use std::path::{Path, PathBuf};

use nyash_syntax::{DecodeError, SourceMap, decode, render};

use crate::{on_a_large_stack, parsed};

/// Cases whose compile error is the parser's to find; others may be left to name resolution.
const SYNTAX_ERRORS: &[&str] = &[
    "assignment_is_not_an_expression",
    "conditional_in_format_string",
    "escape_is_no_character",
    "global_inside_function",
    "integer_literal_too_large",
    "reserved_word_as_variable",
    "return_as_an_arm",
    "undecodable_bytes",
    "unterminated_string",
];

pub fn sources() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = ["tests/conformance", "bench", "examples"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name())
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "nyash" || extension == "hako"));
    files.collect()
}

#[test]
fn only_the_marked_lines_have_syntax_errors() {
    on_a_large_stack(|| {
        let mut refused = Vec::new();
        for path in sources() {
            let bytes = std::fs::read(&path).unwrap();
            let (lines, report) = errors(&bytes);
            if lines.is_empty() {
                continue;
            }
            let marked =
                String::from_utf8_lossy(&bytes).lines().position(|line| line.contains("// compile error"));
            assert_eq!(lines, Vec::from_iter(marked.map(|index| index as u32 + 1)), "{path:?}\n{report}");
            refused.push(path.file_stem().unwrap().to_owned());
        }
        for name in SYNTAX_ERRORS {
            assert!(refused.contains(&name.into()), "{name} was accepted");
        }
    });
}

/// The lines that have errors, and the messages.
fn errors(bytes: &[u8]) -> (Vec<u32>, String) {
    let text = match decode(bytes) {
        Ok(text) => text,
        Err(error @ DecodeError::NotText(place)) => return (vec![place.line], error.to_string()),
        Err(error) => panic!("{error}"),
    };
    let diagnostics = parsed(&text).diagnostics;
    let mut sources = SourceMap::default();
    sources.add("case".into(), text);
    diagnostics
        .iter()
        .map(|error| (sources.location(error.span()).line, render(error, &sources, false)))
        .collect()
}
