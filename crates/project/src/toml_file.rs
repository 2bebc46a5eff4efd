//! A TOML file, read one entry at a time.
//!
//! Real project files hold stray keys and values of other types, so a bad entry does not fail the file. Its reader keeps
//! the [`Fault`] in the entry's place, to be raised if a program uses it, and the file lists them all for `check`.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use nyash_syntax::{DecodeError, Diagnostic, FileId, SourceMap, Span};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::ProjectError;

/// What is wrong with an entry, after its file and place.
pub type Fault = String;

/// A fault with the text that it is in, as `check` shows it.
#[derive(Clone, Debug)]
pub struct Warning {
    pub diagnostic: Diagnostic,
    pub sources: SourceMap,
}

const ONLY_FILE: FileId = FileId(0);

#[derive(Clone, Debug)]
pub struct TomlFile {
    /// Absolute.
    path: PathBuf,
    sources: SourceMap,
}

/// A value of the file, under its key.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    file: &'a TomlFile,
    warnings: &'a RefCell<Vec<Warning>>,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        Self::decode(path, &std::fs::read(path).map_err(|error| unreadable(path, &error))?)
    }

    /// It takes the bytes of the file at `path`.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, ProjectError> {
        let text = nyash_syntax::decode(bytes).map_err(|error| match error {
            DecodeError::NotText(place) => ProjectError {
                place: Some((place.line, place.column)),
                ..ProjectError::new(path, "these bytes are not text; save the file as UTF-8")
            },
            DecodeError::OutOfMemory => ProjectError::new(path, error),
        })?;
        Ok(Self::new(std::path::absolute(path).map_err(|error| unreadable(path, &error))?, text))
    }

    /// The file need not exist.
    pub fn new(path: PathBuf, text: String) -> Self {
        let mut sources = SourceMap::default();
        sources.add(crate::shown(&path), text);
        Self { path, sources }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn text(&self) -> &str {
        self.sources.text(ONLY_FILE)
    }

    /// What `read` makes of the top table, with the faults that it met. Only text that is not TOML is an error.
    pub fn parse<T>(&self, read: impl FnOnce(Item) -> T) -> Result<(T, Vec<Warning>), ProjectError> {
        let root = DeTable::parse(self.text()).map_err(|error| self.syntax_error(&error))?;
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        let warnings = RefCell::default();
        let made = read(Item { key: "", value: &root, file: self, warnings: &warnings });
        Ok((made, warnings.into_inner()))
    }

    /// Text pasted from a web page has characters that pass for spaces and quotes, so those are named.
    fn syntax_error(&self, error: &toml::de::Error) -> ProjectError {
        let (text, at) = (self.text(), error.span().unwrap_or_default());
        let (start, end) = (text.floor_char_boundary(at.start), text.ceil_char_boundary(at.end + 1));
        let is_stranger = |&(_, found): &(usize, char)| !found.is_ascii() && !found.is_alphanumeric();
        let Some((offset, found)) = text[start..end].char_indices().find(is_stranger) else {
            return self.error(span(at), error.message());
        };
        let advice = match found {
            '\u{A0}' | '\u{202F}' => "a no-break space; write a plain one",
            '“' | '”' | '‘' | '’' => "a curly quote; write \" or '",
            _ if found.is_whitespace() => "which is no plain space",
            _ => "which belongs only in a string or a comment",
        };
        let message = format!("{}; here is U+{:04X}, {advice}", error.message(), u32::from(found));
        self.error(span(start + offset..end), message)
    }

    fn error(&self, at: Span, message: impl ToString) -> ProjectError {
        let place = self.sources.location(at);
        ProjectError { place: Some((place.line, place.column)), ..ProjectError::new(&self.path, message) }
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> ProjectError {
    ProjectError::new(path, format!("cannot be read: {error}"))
}

fn span(bytes: Range<usize>) -> Span {
    Span::new(ONLY_FILE, bytes.start as u32, bytes.end as u32)
}

impl<'a> Item<'a> {
    /// Notes a warning, so each entry should be read once.
    pub fn fault(self, message: impl Into<String>) -> Fault {
        let diagnostic = Diagnostic::warning(span(self.value.span()), message);
        let fault = self.file.error(diagnostic.span(), &diagnostic.message).to_string();
        self.warnings.borrow_mut().push(Warning { diagnostic, sources: self.file.sources.clone() });
        fault
    }

    pub fn must_be(self, what: &str) -> Fault {
        self.fault(format!("`{}` must be {what}", self.key))
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    /// What is no table has no keys.
    pub fn get(self, key: &str) -> Option<Self> {
        let (key, value) = self.value.get_ref().as_table()?.get_key_value(key)?;
        Some(Self { key: key.get_ref(), value, ..self })
    }

    /// A key that may be absent, as `read` takes it.
    pub fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(Self) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.get(key).map(read).transpose()
    }

    /// The entries of a table.
    pub fn entries(self) -> Result<Vec<Self>, Fault> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.must_be("a table"))?;
        Ok(table.iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self }).collect())
    }

    /// The entries of the table under a key. There are none if it is absent, or if it adds to `faults`.
    pub fn entries_of(self, key: &str, faults: &mut Vec<Fault>) -> Vec<Self> {
        self.optional(key, Self::entries)
            .map_err(|fault| faults.push(fault))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    /// The items of an array, each under the array's key.
    pub fn items(self, what: &str) -> Result<Vec<Self>, Fault> {
        let array = self.value.get_ref().as_array().ok_or_else(|| self.must_be(what))?;
        Ok(array.iter().map(|value| Self { value, ..self }).collect())
    }

    /// The strings of the array under a key. All else that is there adds to `faults`.
    pub fn strings_of(self, key: &str, faults: &mut Vec<Fault>) -> Vec<&'a str> {
        const WANTED: &str = "an array of strings";
        let items = self.optional(key, |array| array.items(WANTED)).map_err(|fault| faults.push(fault));
        let mut strings = Vec::new();
        for item in items.ok().flatten().unwrap_or_default() {
            match item.as_str() {
                Some(string) => strings.push(string),
                None => faults.push(item.must_be(WANTED)),
            }
        }
        strings
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn string(self) -> Result<String, Fault> {
        self.as_str().map(String::from).ok_or_else(|| self.must_be("a string"))
    }

    /// A string, as a path from the file's folder.
    pub fn path(self) -> Result<PathBuf, Fault> {
        Ok(self.file.folder().join(self.string()?))
    }

    pub fn boolean(self) -> Result<bool, Fault> {
        self.value.get_ref().as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    pub fn id(self) -> Result<u32, Fault> {
        let id = self.integer().and_then(|integer| u32::try_from(integer).ok());
        id.ok_or_else(|| self.must_be(&format!("an integer from 0 to {}", u32::MAX)))
    }

    fn integer(self) -> Option<i128> {
        let integer = self.value.get_ref().as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    /// Any single value, as an environment variable would hold it.
    pub fn as_variable(self) -> Result<String, Fault> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Boolean(value) => Some(u8::from(*value).to_string()),
            DeValue::Integer(_) => self.integer().map(|integer| integer.to_string()),
            DeValue::Float(_) | DeValue::Datetime(_) => Some(self.file.text()[self.value.span()].to_owned()),
            DeValue::Array(_) | DeValue::Table(_) => None,
        };
        text.ok_or_else(|| self.must_be("a string, number or boolean"))
    }
}
