//! Starts a large program quickly, by leaving out what an earlier run found it not to use.
//!
//! Every compile error is reported before a program starts, which takes time for all of its code. Once that has been done, a *note* in
//! the user's cache says which declarations no run can reach. It holds only for the very same files, imports, project file and
//! command, and it has no text of the program: only places, and digests that also cover the note itself. So one that is stale,
//! damaged or another program's counts as none.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use foldhash::quality::FixedState;
use nyash::{Nyash, Program};
use nyash_model::{self as model, Library, LoadError, Loader, Package, SourceFile, Span};
use nyash_project::Project;

/// The bytes of source from which a program gets a note. A smaller one is checked in a few milliseconds.
const LARGE: usize = 128 << 10;
/// Programs share so many files, which bounds the cache.
const NOTES: u64 = 256;

/// For each file in the order of loading: the digest of all that the loader had said by then, and what is unused.
type Files = Vec<(u64, Vec<Range<usize>>)>;
/// With the digest that seals it.
type Note = (Files, u64);

/// Compiles a program for one run from start to end.
pub fn compile(compiler: &Nyash, source: nyash::Source) -> nyash::Result<Program> {
    let Some(place) = source.path().and_then(place_of_note) else { return compiler.compile(source) };
    let mut new_note = None;
    let program = compiler.compile_by(source, |project, root, loader, library| {
        // A plugin may ask for any declaration, and is loaded if any code names its type.
        if library.has_foreign_code() {
            return model::compile(root, loader, library);
        }
        let note = fs::read(&place).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(program) = note.and_then(|note| by_note(&note, project, &root, loader, &library)) {
            return Ok(program);
        }
        let mut witness = Witness::new(loader, None);
        witness.see(&root.name, &root.bytes);
        let (program, unused) = model::compile_and_find_unused(root, &mut witness, library, LARGE)?;
        new_note = unused.and_then(|unused| witness.note(project, &program, &unused));
        Ok(program)
    })?;
    if let Some(note) = new_note {
        // Without it, the next run only starts as slowly as this one.
        _ = save(&place, &note);
    }
    Ok(program)
}

fn place_of_note(program: &Path) -> Option<PathBuf> {
    let number = FixedState::default().hash_one(std::path::absolute(program).ok()?) % NOTES;
    Some(nyash_project::cache_folder()?.join("unused").join(format!("{number}.json")))
}

fn save(place: &Path, note: &Note) -> std::io::Result<()> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, serde_json::to_vec(note)?)?;
    Ok(draft.into_temp_path().persist(place)?)
}

/// The program without what the note says is unused, if the note holds.
fn by_note(
    (files, seal): &Note,
    project: &Project,
    root: &SourceFile,
    loader: &mut dyn Loader,
    library: &Library,
) -> Option<model::Program> {
    let mut witness = Witness::new(loader, Some(files));
    witness.see(&root.name, &root.bytes);
    let root = SourceFile::new(root.name.clone(), witness.excerpt(files, &root.bytes)?);
    let program = model::compile(root, &mut witness, library.clone()).ok()?;
    (witness.seal(project, files)? == *seal).then_some(program)
}

/// Stands between the compiler and its loader, and takes a digest of all that passes.
struct Witness<'a> {
    loader: &'a mut dyn Loader,
    digest: <FixedState as BuildHasher>::Hasher,
    /// Each file so far, with the digest after it.
    seen: Vec<(String, u64)>,
    /// With a note, it gives excerpts, and refuses all from the first file that differs.
    noted: Option<&'a Files>,
}

impl<'a> Witness<'a> {
    fn new(loader: &'a mut dyn Loader, noted: Option<&'a Files>) -> Self {
        Self { loader, digest: FixedState::default().build_hasher(), seen: Vec::new(), noted }
    }

    fn see(&mut self, name: &str, bytes: &[u8]) {
        let package = self.loader.package(name);
        (name, bytes, package.id, package.name).hash(&mut self.digest);
        self.seen.push((name.to_owned(), self.digest.finish()));
    }

    /// Of the file that it has just seen.
    fn excerpt(&self, noted: &Files, bytes: &[u8]) -> Option<String> {
        let (_, unused) = noted.get(self.seen.len() - 1).filter(|file| file.0 == self.digest.finish())?;
        model::excerpt(&nyash_syntax::decode(bytes).ok()?, unused.iter().cloned())
    }

    fn note(&self, project: &Project, program: &model::Program, unused: &[Span]) -> Option<Note> {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for span in unused {
            by_file.entry(program.sources.name(span.file)).or_default().push(span.range());
        }
        let file = |(name, digest): &(String, u64)| (*digest, by_file.remove(&**name).unwrap_or_default());
        let files = self.seen.iter().map(file).collect();
        self.seal(project, &files).map(|seal| (files, seal))
    }

    fn seal(&self, project: &Project, files: &Files) -> Option<u64> {
        let command = fs::metadata(env::current_exe().ok()?).ok()?;
        let settings = project.file().map(fs::read).transpose().ok()?;
        let all = (self.digest.finish(), files, settings, command.len(), command.modified().ok()?);
        Some(FixedState::default().hash_one(all))
    }
}

impl Loader for Witness<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let found = self.loader.find(target, importer);
        let answer = found.as_ref().map_err(|error| (&error.message, &error.note, error.is_deferred));
        answer.hash(&mut self.digest);
        found
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        let bytes = self.loader.read(name)?;
        self.see(name, &bytes);
        let Some(noted) = self.noted else { return Ok(bytes) };
        self.excerpt(noted, &bytes).map(Vec::from).ok_or_else(|| LoadError::new("the note is stale"))
    }

    fn package(&self, name: &str) -> Package {
        self.loader.package(name)
    }
}
