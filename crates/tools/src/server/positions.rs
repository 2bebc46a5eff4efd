//! The protocol's places: URIs, and positions in lines and UTF-16 code units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use nyash_os::paths;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// On a long line, a column is counted from a mark that is about this many bytes away at most.
const MARK_DISTANCE: usize = 1024;

pub fn path_of(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let path = rest.strip_prefix("//localhost").or_else(|| rest.strip_prefix("//")).unwrap_or(rest);
    paths::from_uri(percent_decode_str(path).collect()).filter(|path| path.is_absolute())
}

pub fn uri_of(path: &Path) -> String {
    format!("file://{}", percent_encode(&paths::for_uri(path), ESCAPED))
}

pub struct Lines<'a> {
    text: &'a str,
    /// The start of each line, and more places on long ones.
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    offset: usize,
    line: usize,
    column: usize,
}

impl<'a> Lines<'a> {
    /// To the protocol, a CR alone also ends a line.
    pub fn new(text: &'a str) -> Self {
        let (mut marks, mut last, mut column) = (vec![Mark::default()], Mark::default(), 0);
        for (start, character) in text.char_indices() {
            let offset = start + character.len_utf8();
            column += character.len_utf16();
            let ends_line = character == '\n' || character == '\r' && !text[offset..].starts_with('\n');
            if ends_line || offset - last.offset > MARK_DISTANCE {
                column = if ends_line { 0 } else { column };
                last = Mark { offset, line: last.line + usize::from(ends_line), column };
                marks.push(last);
            }
        }
        Self { text, marks }
    }

    pub fn range(&self, bytes: Range<usize>) -> Value {
        json!({ "start": self.position(bytes.start), "end": self.position(bytes.end.max(bytes.start)) })
    }

    pub fn position(&self, offset: usize) -> Value {
        let offset = self.text.floor_char_boundary(offset);
        let mark = self.marks[self.marks.partition_point(|mark| mark.offset <= offset) - 1];
        json!({ "line": mark.line, "character": mark.column + self.text[mark.offset..offset].encode_utf16().count() })
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn offset(&self, position: &Value) -> Option<usize> {
        let (line, mut column) =
            (position["line"].as_u64()? as usize, position["character"].as_u64()? as usize);
        let first = self.marks.get(self.marks.partition_point(|mark| mark.line < line));
        let start = first.map_or(self.text.len(), |mark| mark.offset);
        let stop = self.text[start..].char_indices().find(|&(_, character)| {
            let is_reached = column < character.len_utf16() || matches!(character, '\r' | '\n');
            column = column.saturating_sub(character.len_utf16());
            is_reached
        });
        Some(stop.map_or(self.text.len(), |stop| start + stop.0))
    }
}
