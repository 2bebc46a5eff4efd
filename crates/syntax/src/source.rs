//! The text of a program's files, and the way from byte offsets to lines and columns.

use std::collections::TryReserveError;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::{FileId, Span};

/// A place as people count it: from 1, with columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u32,
}

/// The files of a program. Clones share the text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<Arc<DecodedFile>>,
}

#[derive(Debug)]
pub(crate) struct DecodedFile {
    pub name: String,
    pub text: String,
    /// Built on first use, as a run without errors never asks for a line.
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceMap {
    pub fn add(&mut self, name: String, text: String) -> FileId {
        self.files.push(Arc::new(DecodedFile { name, text, line_starts: OnceLock::new() }));
        FileId(self.files.len() as u32 - 1)
    }

    /// The file's name, or `<unknown>` if it is not in this map.
    pub fn name(&self, file: FileId) -> &str {
        self.get(file).map_or("<unknown>", |file| &file.name)
    }

    /// The file's text, which is empty if it is not in this map.
    pub fn text(&self, file: FileId) -> &str {
        self.get(file).map_or("", |file| &file.text)
    }

    /// Where the span starts.
    pub fn location(&self, span: Span) -> Location {
        let Some(file) = self.get(span.file) else { return Location { line: 1, column: 1 } };
        let offset = file.text.floor_char_boundary(span.start as usize);
        let line = file.line_index(offset);
        let column = file.text[file.line_starts()[line]..offset].chars().count();
        Location { line: line as u32 + 1, column: column as u32 + 1 }
    }

    /// The files, in the order they were added.
    pub fn files(&self) -> impl ExactSizeIterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub(crate) fn get(&self, file: FileId) -> Option<&DecodedFile> {
        self.files.get(file.0 as usize).map(Arc::as_ref)
    }
}

impl DecodedFile {
    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| codespan_reporting::files::line_starts(&self.text).collect())
    }

    pub fn line_count(&self) -> usize {
        self.line_starts().len()
    }

    /// The line that holds the offset, counted from 0.
    pub fn line_index(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    /// The bytes of a line, without its line end.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let starts = self.line_starts();
        let end = starts.get(line + 1).copied().unwrap_or(self.text.len());
        starts[line]..starts[line] + self.text[starts[line]..end].trim_end_matches(['\r', '\n']).len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The place of the first bytes that are not text.
    NotText(Location),
    OutOfMemory,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotText(Location { line, column }) => {
                write!(f, "line {line}, column {column} is not valid text; save the file as UTF-8")
            }
            Self::OutOfMemory => f.write_str("there is not enough memory for the text"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// Decodes a source file: UTF-8, or what its byte order mark says. The mark is dropped and line ends are kept.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    // The standard library is enough here, and `encoding_rs` would bring its East Asian tables into the browser's module.
    let mut text = String::new();
    let is_whole = match bytes {
        [0xFF, 0xFE, rest @ ..] => append_utf16(&mut text, rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => append_utf16(&mut text, rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => append_utf8(&mut text, rest),
    };
    if is_whole.map_err(|_| DecodeError::OutOfMemory)? {
        return Ok(text);
    }
    Err(DecodeError::NotText(Location {
        line: text.matches('\n').count() as u32 + 1,
        column: text.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1,
    }))
}

/// Appends the text before the first fault, and gives whether that is all.
fn append_utf8(text: &mut String, bytes: &[u8]) -> Result<bool, TryReserveError> {
    let valid = str::from_utf8(bytes).or_else(|fault| str::from_utf8(&bytes[..fault.valid_up_to()]));
    let valid = valid.unwrap_or_default();
    text.try_reserve_exact(valid.len())?;
    text.push_str(valid);
    Ok(valid.len() == bytes.len())
}

/// As [`append_utf8`].
fn append_utf16(text: &mut String, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<bool, TryReserveError> {
    let (units, odd) = bytes.as_chunks();
    for character in char::decode_utf16(units.iter().copied().map(unit)) {
        let Ok(character) = character else { return Ok(false) };
        text.try_reserve(character.len_utf8())?;
        text.push(character);
    }
    Ok(odd.is_empty())
}
