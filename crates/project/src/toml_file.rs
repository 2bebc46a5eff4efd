//! A TOML file, with look-ups that report a value of the wrong type at its place.

use std::ops::Range;
use std::path::{Path, PathBuf};

use nyash_syntax::{DecodeError, SourceMap, Span};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::ProjectError;

pub type Item<'a> = Spanned<DeValue<'a>>;

#[derive(Clone, Debug)]
pub struct TomlFile {
    /// Absolute.
    pub path: PathBuf,
    pub text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        let unreadable = |error| ProjectError::new(path, format!("cannot be read: {error}"));
        let decoded = nyash_syntax::decode(&std::fs::read(path).map_err(unreadable)?);
        let text = decoded.map_err(|error| match error {
            DecodeError::NotText(place) => ProjectError {
                place: Some((place.line, place.column)),
                ..ProjectError::new(path, "these bytes are not text; save the file as UTF-8")
            },
            DecodeError::OutOfMemory => ProjectError::new(path, error),
        })?;
        Ok(Self { path: std::path::absolute(path).map_err(unreadable)?, text })
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn parse(&self) -> Result<DeTable<'_>, ProjectError> {
        let root = DeTable::parse(&self.text);
        root.map(Spanned::into_inner)
            .map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))
    }

    pub fn error(&self, at: Range<usize>, message: impl ToString) -> ProjectError {
        let mut sources = SourceMap::default();
        let file = sources.add(String::new(), self.text.clone());
        let place = sources.location(Span::new(file, at.start as u32, at.end as u32));
        ProjectError { place: Some((place.line, place.column)), ..ProjectError::new(&self.path, message) }
    }

    pub fn table<'t>(
        &self,
        parent: &'t DeTable<'t>,
        key: &str,
    ) -> Result<Option<&'t DeTable<'t>>, ProjectError> {
        let wrong = |item: &Item| self.error(item.span(), format!("`{key}` must be a table"));
        parent.get(key).map(|item| item.get_ref().as_table().ok_or_else(|| wrong(item))).transpose()
    }

    /// The entries of a table that may be absent.
    pub fn entries<'t>(
        &self,
        parent: &'t DeTable<'t>,
        key: &str,
    ) -> Result<Vec<(&'t str, &'t Item<'t>)>, ProjectError> {
        Ok(self
            .table(parent, key)?
            .into_iter()
            .flatten()
            .map(|(name, item)| (&**name.get_ref(), item))
            .collect())
    }

    /// The value of `key`, which must be a string.
    pub fn string<'t>(&self, key: &str, item: &'t Item) -> Result<&'t str, ProjectError> {
        item.get_ref().as_str().ok_or_else(|| self.error(item.span(), format!("`{key}` must be a string")))
    }

    pub fn path(&self, key: &str, item: &Item) -> Result<PathBuf, ProjectError> {
        Ok(self.folder().join(self.string(key, item)?))
    }

    /// An array of paths that may be absent.
    pub fn paths(&self, parent: &DeTable, key: &str) -> Result<Vec<PathBuf>, ProjectError> {
        let Some(item) = parent.get(key) else { return Ok(Vec::new()) };
        let wrong = |item: &Item| self.error(item.span(), format!("`{key}` must be an array of strings"));
        let items = item.get_ref().as_array().ok_or_else(|| wrong(item))?.iter();
        items
            .map(|item| Ok(self.folder().join(item.get_ref().as_str().ok_or_else(|| wrong(item))?)))
            .collect()
    }

    /// The strings of a table under their dotted names. Nested tables of existing files also hold settings of other
    /// types, which are passed over.
    pub fn flattened<'t>(
        &self,
        parent: &'t DeTable<'t>,
        key: &str,
    ) -> Result<Vec<(String, &'t str)>, ProjectError> {
        let (mut found, mut tables) = (Vec::new(), Vec::new());
        for (name, item) in self.entries(parent, key)? {
            match item.get_ref().as_table() {
                Some(table) => tables.push((name.to_owned(), table)),
                None => found.push((name.to_owned(), self.string(name, item)?)),
            }
        }
        while let Some((prefix, table)) = tables.pop() {
            for (name, item) in table {
                let name = format!("{prefix}.{}", name.get_ref());
                match item.get_ref() {
                    DeValue::Table(table) => tables.push((name, table)),
                    other => found.extend(other.as_str().map(|text| (name, text))),
                }
            }
        }
        Ok(found)
    }
}
