//! The parser against the conformance suite and the benchmarks.

use std::path::{Path, PathBuf};

use nyash_syntax::{SourceMap, decode, render};

use crate::{on_a_large_stack, parsed};

/// The cases whose compile error is the parser's to find. It must accept every other file.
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
    let files = ["tests/conformance", "bench"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name())
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "nyash" || extension == "hako"));
    files.collect()
}

#[test]
fn only_the_marked_lines_have_syntax_errors() {
    on_a_large_stack(|| {
        let mut refused = 0;
        for path in sources() {
            let bytes = std::fs::read(&path).unwrap();
            let mut expected = Vec::new();
            if SYNTAX_ERRORS.iter().any(|name| path.file_stem().unwrap() == *name) {
                let line = String::from_utf8_lossy(&bytes)
                    .lines()
                    .position(|line| line.contains("// compile error"));
                expected.push(line.unwrap() as u32 + 1);
                refused += 1;
            }
            let text = match decode(&bytes) {
                Ok(text) => text,
                Err(error) => {
                    assert_eq!(vec![error.line], expected, "{}", path.display());
                    continue;
                }
            };
            let diagnostics = parsed(&text).diagnostics;
            let mut sources = SourceMap::default();
            sources.add(path.display().to_string(), text);
            let lines: Vec<u32> =
                diagnostics.iter().map(|error| sources.location(error.span()).line).collect();
            let report: String = diagnostics.iter().map(|error| render(error, &sources, false)).collect();
            assert_eq!(lines, expected, "{}\n{report}", path.display());
        }
        assert_eq!(refused, SYNTAX_ERRORS.len());
    });
}
