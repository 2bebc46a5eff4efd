//! What the editor has open, and which of that is due to be checked.
//!
//! Text is held by URI. Through symbolic links one file may be open several times, each with edits of its own, so what
//! is asked about a document is answered from that document's text. A `using` of the file sees the copy changed last.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::positions::{Lines, path_of};
use crate::workspace::identity;

#[derive(Default)]
pub struct Documents {
    /// As the editor spells them.
    pub folders: Vec<PathBuf>,
    /// By URI.
    open: BTreeMap<String, Document>,
    /// The URIs whose text in the editor is not known, since a message was lost.
    lost: BTreeSet<String>,
    /// The URIs whose diagnostics are out of date, the most urgent last.
    unchecked: Vec<String>,
    changes: u64,
}

pub struct Document {
    pub uri: String,
    /// Its [`identity`].
    pub path: PathBuf,
    pub text: Arc<str>,
    pub version: Option<i64>,
    /// The files of its program, when it was last checked.
    uses: Vec<PathBuf>,
    /// The number of the change that brought its text.
    changed_at: u64,
}

impl Documents {
    /// A document that is no file, such as a new one, stands in the first folder.
    fn path_for(&self, uri: &str) -> PathBuf {
        let unsaved = || self.folders.first().cloned().unwrap_or_default().join(uri.replace('/', "%2F"));
        identity(&path_of(uri).unwrap_or_else(unsaved))
    }

    /// Takes the protocol's changes: each has a `text`, for its `range` or else for the whole document.
    pub fn change(&mut self, uri: &str, version: Option<i64>, changes: &[Value]) {
        let known = self.open.get(uri).filter(|_| !self.lost.contains(uri));
        let before = known.map(|document| document.text.clone());
        let Some(text) = changes.iter().fold(before, changed) else { return self.distrust(Some(uri)) };

        let path = self.path_for(uri);
        self.recheck_users_of(&path);
        self.unchecked.retain(|other| other != uri);
        self.unchecked.push(uri.to_owned());
        self.lost.remove(uri);
        self.changes += 1;
        let document =
            Document { uri: uri.to_owned(), path, text, version, uses: Vec::new(), changed_at: self.changes };
        self.open.insert(uri.to_owned(), document);
    }

    pub fn close(&mut self, uri: &str) {
        self.lost.remove(uri);
        let Some(Document { path, .. }) = self.open.remove(uri) else { return };
        self.unchecked.retain(|other| other != uri);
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

    pub fn note_uses(&mut self, uri: &str, uses: Vec<PathBuf>) {
        if let Some(document) = self.open.get_mut(uri) {
            document.uses = uses;
        }
    }

    /// A message was lost, which may have changed that document or, without a URI, any.
    pub fn distrust(&mut self, uri: Option<&str>) {
        match uri {
            Some(uri) => _ = self.lost.insert(uri.to_owned()),
            None => self.lost.extend(self.open.keys().cloned()),
        }
    }

    /// Fails if the text of a file that `matters` is not known. An edit made for older text would damage the newer.
    pub fn require_current(&self, matters: impl Fn(&Path) -> bool) -> Result<(), String> {
        match self.lost.iter().map(|uri| self.path_for(uri)).find(|path| matters(path)) {
            Some(path) => {
                Err(format!("a change to {} may have been lost; edit or reopen it", path.display()))
            }
            None => Ok(()),
        }
    }

    pub fn get(&self, uri: &str) -> Option<&Document> {
        self.open.get(uri)
    }

    /// The one that was changed last comes last.
    pub fn all(&self) -> Vec<&Document> {
        let mut all: Vec<_> = self.open.values().collect();
        all.sort_by_key(|document| document.changed_at);
        all
    }
}

/// The text after one change, if that can be known.
fn changed(before: Option<Arc<str>>, change: &Value) -> Option<Arc<str>> {
    let (new, range) = (change["text"].as_str()?, &change["range"]);
    if range.is_null() {
        return Some(new.into());
    }
    let before = before?;
    let lines = Lines::new(&before);
    let (start, end) = (lines.offset(&range["start"])?, lines.offset(&range["end"])?);
    (start <= end).then(|| [&before[..start], new, &before[end..]].concat().into())
}
