//! What the editor has open, and which of that is due to be checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nyash_model::Span;
use serde_json::{Value, json};

use super::positions::{Lines, path_of, uri_of};
use crate::workspace::{Loaded, Workspace, identity};

/// Lists the source files under some folders.
pub type FindSources = dyn Fn(&[PathBuf]) -> Result<Vec<PathBuf>, String>;

pub struct Documents<'a> {
    /// It holds the documents' text.
    pub workspace: Workspace,
    pub folders: Vec<PathBuf>,
    find_sources: &'a FindSources,
    /// By URI.
    pub open: BTreeMap<String, Document>,
    /// The URIs whose diagnostics are out of date, the most urgent last.
    unchecked: Vec<String>,
}

pub struct Document {
    pub path: PathBuf,
    pub version: Option<i64>,
    /// The files of its program, when it was last checked.
    pub uses: Vec<PathBuf>,
    /// No message has been lost since its text came.
    is_current: bool,
}

impl<'a> Documents<'a> {
    pub fn new(workspace: Workspace, find_sources: &'a FindSources) -> Self {
        Self { workspace, folders: Vec::new(), find_sources, open: BTreeMap::new(), unchecked: Vec::new() }
    }

    /// A document that is no file, such as a new one, stands in the first folder.
    pub fn set(&mut self, uri: String, version: Option<i64>, text: String) {
        let unsaved = || self.folders.first().cloned().unwrap_or_default().join(uri.replace('/', "-"));
        let path = identity(&path_of(&uri).unwrap_or_else(unsaved));
        self.recheck_users_of(&path);
        self.unchecked.retain(|other| *other != uri);
        self.unchecked.push(uri.clone());
        self.workspace.unsaved.insert(path.clone(), text);
        self.open.insert(uri, Document { path, version, uses: Vec::new(), is_current: true });
    }

    pub fn close(&mut self, uri: &str) {
        let Some(Document { path, .. }) = self.open.remove(uri) else { return };
        self.unchecked.retain(|other| other != uri);
        if self.open.values().all(|other| other.path != path) {
            self.workspace.unsaved.remove(&path);
        }
        self.recheck_users_of(&path);
    }

    fn recheck_users_of(&mut self, path: &PathBuf) {
        for (uri, document) in &self.open {
            if document.uses.contains(path) && !self.unchecked.contains(uri) {
                self.unchecked.push(uri.clone());
            }
        }
    }

    pub fn recheck_all(&mut self) {
        self.unchecked = self.open.keys().cloned().collect();
    }

    pub fn take_unchecked(&mut self) -> Option<String> {
        self.unchecked.pop()
    }

    /// A message was lost, which may have changed any document.
    pub fn distrust(&mut self) {
        self.open.values_mut().for_each(|document| document.is_current = false);
    }

    /// An edit that is made for older text would damage the newer.
    pub fn require_current(&self, path: &Path) -> Result<(), String> {
        match self.open.values().any(|document| document.path == path && !document.is_current) {
            true => Err(format!("a change to {} may have been lost; edit or reopen it", path.display())),
            false => Ok(()),
        }
    }

    /// The document that a request is about.
    pub fn get(&self, params: &Value) -> Result<&Document, String> {
        let uri = &params["textDocument"]["uri"];
        uri.as_str()
            .and_then(|uri| self.open.get(uri))
            .ok_or_else(|| format!("the document {uri} is not open"))
    }

    pub fn text(&self, document: &Document) -> &str {
        &self.workspace.unsaved[&document.path]
    }

    /// The document and the offset that a request is about.
    pub fn cursor(&self, params: &Value) -> Result<(&Document, u32), String> {
        let document = self.get(params)?;
        let offset = Lines::new(self.text(document)).offset(&params["position"]);
        Ok((document, offset.ok_or("the request has no position")? as u32))
    }

    /// The same, with the document's program.
    pub fn load_at(&self, params: &Value) -> Result<(Loaded, u32), String> {
        let (document, offset) = self.cursor(params)?;
        Ok((self.workspace.load(&document.path)?, offset))
    }

    /// The open documents and the sources under the folders, each once.
    pub fn all_files(&self) -> Result<Vec<PathBuf>, String> {
        let saved = if self.folders.is_empty() { Vec::new() } else { (self.find_sources)(&self.folders)? };
        let mut files: Vec<_> =
            saved.iter().chain(self.workspace.unsaved.keys()).map(|file| identity(file)).collect();
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// As the editor spells it, if the file is open.
    pub fn uri(&self, path: &Path) -> String {
        self.open.iter().find(|open| open.1.path == path).map_or_else(|| uri_of(path), |open| open.0.clone())
    }

    pub fn location(&self, loaded: &Loaded, span: Span) -> Value {
        let lines = Lines::new(loaded.analysis.program().sources.text(span.file));
        json!({ "uri": self.uri(loaded.path(span.file)), "range": lines.range(span.range()) })
    }
}
