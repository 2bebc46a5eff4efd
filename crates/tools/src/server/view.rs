//! The files as one document sees them, for the time of one answer.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use nyash_model::Span;
use serde_json::{Value, json};

use super::documents::{Document, Documents};
use super::positions::{Lines, path_of, uri_of};
use crate::workspace::{Loaded, Workspace, identity};

/// Lists the source files in a folder and, if the flag is set, in the folders under it.
pub type FindSources = dyn Fn(&Path, bool) -> Listing;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// A message for each folder or link that cannot be read.
    pub unreadable: Vec<String>,
}

/// What stays the same while the server runs.
pub struct Setup<'a> {
    /// It holds no text.
    pub workspace: Workspace,
    pub find_sources: &'a FindSources,
    /// The editor takes edits that name the version for which they were made.
    pub has_versioned_edits: bool,
}

pub struct View<'a> {
    pub setup: &'a Setup<'a>,
    pub documents: &'a Documents,
    pub document: &'a Document,
    /// It holds the text of each open file.
    pub workspace: Workspace,
    /// What a search has had to pass over, for the user to be told.
    pub unsearched: RefCell<Vec<String>>,
}

impl<'a> View<'a> {
    pub fn new(setup: &'a Setup<'a>, documents: &'a Documents, uri: &str) -> Result<Self, String> {
        let document = documents.get(uri).ok_or_else(|| format!("the document {uri:?} is not open"))?;
        let mut workspace = setup.workspace.clone();
        for open in documents.all().into_iter().chain([document]) {
            workspace.unsaved.insert(open.path.clone(), open.text.clone());
        }
        Ok(Self { setup, documents, document, workspace, unsearched: RefCell::default() })
    }

    /// The offset that a request is about.
    pub fn cursor(&self, params: &Value) -> Result<u32, String> {
        let offset = Lines::new(&self.document.text).offset(&params["position"]);
        Ok(offset.ok_or("the request has no position")? as u32)
    }

    /// The same, with the document's program.
    pub fn load_at(&self, params: &Value) -> Result<(Loaded, u32), String> {
        let offset = self.cursor(params)?;
        Ok((self.workspace.load(&self.document.path)?, offset))
    }

    /// The open documents and the sources under the folders, each once. For a document outside those, there are also
    /// the sources of its project or, if it has none, those beside it.
    pub fn all_files(&self) -> Vec<PathBuf> {
        let mut places: Vec<_> =
            self.documents.folders.iter().map(|folder| (identity(folder), true)).collect();
        let path = &self.document.path;
        if path_of(&self.document.uri).is_some() && !places.iter().any(|(folder, _)| path.starts_with(folder))
        {
            let project = self.workspace.project(path).unwrap_or_default();
            let (inside, is_deep) = project.file().map_or((&**path, false), |file| (file, true));
            places.extend(inside.parent().map(|folder| (folder.to_owned(), is_deep)));
        }

        let mut files: Vec<_> = self.workspace.unsaved.keys().cloned().collect();
        for (folder, is_deep) in places {
            let listing = (self.setup.find_sources)(&folder, is_deep);
            files.extend(listing.files.iter().map(|file| identity(file)));
            self.unsearched.borrow_mut().extend(listing.unreadable);
        }
        files.sort();
        files.dedup();
        files
    }

    /// The open documents of a file. The last is the one whose text is in view.
    pub fn copies(&self, path: &Path) -> Vec<&'a Document> {
        let others = self.documents.all().into_iter().filter(|other| other.uri != self.document.uri);
        others.chain([self.document]).filter(|copy| copy.path == path).collect()
    }

    /// As the editor spells it, or spells its folder. By another name, it would open the file a second time.
    pub fn uri(&self, path: &Path) -> String {
        if let Some(document) = self.copies(path).pop() {
            return document.uri.clone();
        }
        let respelt = |folder: &PathBuf| Some(folder.join(path.strip_prefix(identity(folder)).ok()?));
        uri_of(self.documents.folders.iter().find_map(respelt).as_deref().unwrap_or(path))
    }

    pub fn location(&self, loaded: &Loaded, span: Span) -> Value {
        let lines = Lines::new(loaded.analysis.program().sources.text(span.file));
        json!({ "uri": self.uri(loaded.path(span.file)), "range": lines.range(span.range()) })
    }
}
