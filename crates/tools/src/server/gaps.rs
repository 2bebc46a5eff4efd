//! What may hide the uses of a name from a search: a program that does not load, or does not compile.
//!
//! A rename must be refused where a gap could hide one use, but a broken file that has nothing to do with the name
//! should not stand in its way.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use nyash_syntax::decode;

use crate::workspace::{Loaded, Workspace};

pub struct Gap {
    /// The place and the cause.
    pub error: String,
    /// The files of its program, as far as they are known.
    files: Vec<PathBuf>,
    /// The name may stand in the text that is at fault.
    may_hold_name: bool,
    /// The program may have more files than are known.
    may_use_more: bool,
}

impl Gap {
    /// For a file that cannot be read, or whose project file cannot be used.
    pub fn of_unloaded(workspace: &Workspace, path: &Path, error: String, name: &str) -> Self {
        let may_hold_name = may_mention(workspace, path, name);
        Self { error, files: vec![path.to_owned()], may_hold_name, may_use_more: may_import(workspace, path) }
    }

    /// One for each file that has a compile error. Where `name` is of a local, no other file can hold it.
    pub fn of_program(workspace: &Workspace, loaded: &Loaded, name: &str, is_local: bool) -> Vec<Self> {
        let (analysis, mut seen, mut gaps) = (&loaded.analysis, HashSet::default(), Vec::new());
        for error in analysis.compile_errors.iter().filter(|error| seen.insert(error.span().file)) {
            let span = error.span();
            let (path, line) = (loaded.path(span.file), analysis.program().sources.location(span).line);
            let is_unparsed = analysis.survey.unparsed.contains(&span.file);
            let may_use_more =
                !is_local && (loaded.lacks_import || is_unparsed && may_import(workspace, path));
            let error = format!("{}:{line}: {}", path.display(), error.message);
            if loaded.lacks_import && !is_local {
                // The file that was not to be had may hold anything.
                let files = loaded.paths.clone();
                gaps.push(Self { error: error.clone(), files, may_hold_name: true, may_use_more: false });
            }
            let may_hold_name = may_mention(workspace, path, name);
            gaps.push(Self { error, files: loaded.paths.clone(), may_hold_name, may_use_more });
        }
        gaps
    }

    /// `touched` are the files with the uses that were found. A *stray* is a use with no declaration in its program,
    /// which a `using` that was missed might have given it.
    pub fn matters(&self, touched: &HashSet<&PathBuf>, has_strays: bool) -> bool {
        let is_linked = self.files.iter().any(|file| touched.contains(file));
        self.may_hold_name && (is_linked || self.may_use_more) || self.may_use_more && has_strays
    }
}

fn may_import(workspace: &Workspace, path: &Path) -> bool {
    ["using", "include"].iter().any(|word| may_mention(workspace, path, word))
}

/// In an older encoding, only the words in ASCII can be made out.
fn may_mention(workspace: &Workspace, path: &Path, word: &str) -> bool {
    let Ok(bytes) = workspace.read(path) else { return true };
    match decode(&bytes) {
        Ok(text) => mentions(&text, word),
        Err(_) => !word.is_ascii() || mentions(&String::from_utf8_lossy(&bytes).replace('\0', ""), word),
    }
}

/// Whether the word stands in the text, other than inside a longer one.
pub fn mentions(text: &str, word: &str) -> bool {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part))
}
