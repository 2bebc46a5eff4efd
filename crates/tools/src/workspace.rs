//! Programs on disk: finds a file's project and imports, and gives the checker the library that it would run with.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_kernel::NyashRuntimeBuilder;
use nyash_model::{FileId, LoadError, Loader, Package, SourceFile, Span};
use nyash_os::Canonical;
use nyash_plugin::Plugins;
use nyash_project::{FileLoader, Project};

use crate::check::{Analysis, Checker, ROOT};

#[derive(Clone, Default)]
pub struct Workspace {
    /// The project file, in place of the nearest one.
    pub project_file: Option<PathBuf>,
    /// The folder whose project file is used when there is no nearest one.
    pub fallback_root: Option<PathBuf>,
    /// Text that takes the place of what is saved, by [`identity`].
    pub unsaved: BTreeMap<PathBuf, Arc<str>>,
}

pub struct Loaded {
    pub analysis: Analysis,
    /// The [`identity`] of each file.
    pub paths: Vec<PathBuf>,
    /// The target of each `using` of the root, with the file that it names.
    pub imports: Vec<(Span, FileId)>,
    /// Some `using` names a file that cannot be found or read.
    pub lacks_import: bool,
}

impl Loaded {
    pub fn path(&self, file: FileId) -> &Path {
        &self.paths[file.0 as usize]
    }
}

/// The one path that all ways to a file have in common, even before it is first saved.
pub fn identity(path: &Path) -> PathBuf {
    let unsaved = || Some(path.parent()?.canonical().ok()?.join(path.file_name()?));
    path.canonical().ok().or_else(unsaved).unwrap_or_else(|| path.to_owned())
}

impl Workspace {
    /// Compiles the program that starts at `path`. It fails if that file or its project file cannot be used.
    pub fn load(&self, path: &Path) -> Result<Loaded, String> {
        let bytes = self.read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        self.load_as(path, bytes)
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.unsaved.get(&identity(path)).map_or_else(|| std::fs::read(path), |text| Ok(marked(text)))
    }

    pub fn load_text(&self, path: &Path, text: &str) -> Result<Loaded, String> {
        self.load_as(path, marked(text))
    }

    /// Visits the programs that together hold all of `files`. A file of declarations may rely on those of the program
    /// around it, so it is a program by itself only if no other file uses it.
    pub fn each_program(&self, files: &[PathBuf], mut visit: impl FnMut(&Path, Result<Loaded, String>)) {
        let (mut covered, mut libraries) = (HashSet::default(), Vec::new());
        let mut take = |path: &Path, loaded: Result<Loaded, String>, covered: &mut HashSet<PathBuf>| {
            if let Ok(loaded) = &loaded {
                let inside = loaded
                    .analysis
                    .program()
                    .sources
                    .files()
                    .filter(|&file| loaded.analysis.is_library(file));
                covered.extend(inside.map(|file| loaded.path(file).to_owned()));
            }
            visit(path, loaded);
        };
        for path in files {
            match (!covered.contains(&identity(path))).then(|| self.load(path)) {
                Some(Ok(loaded)) if loaded.analysis.is_library(ROOT) => {
                    libraries.push((loaded.paths.len(), path))
                }
                Some(loaded) => take(path, loaded, &mut covered),
                None => {}
            }
        }
        // A file has at least as many files in its program as one that it uses.
        libraries.sort_by_key(|library| std::cmp::Reverse(library.0));
        for (_, path) in libraries {
            if !covered.contains(&identity(path)) {
                take(path, self.load(path), &mut covered);
            }
        }
    }

    /// The project of the program that starts at `path`.
    pub fn project(&self, path: &Path) -> Result<Project, String> {
        let project = match &self.project_file {
            Some(file) => Project::open(file),
            None => Project::find(Some(path), self.fallback_root.as_deref()),
        };
        project.map_err(|error| error.to_string())
    }

    fn load_as(&self, path: &Path, bytes: Vec<u8>) -> Result<Loaded, String> {
        let project = self.project(path)?;
        let (plugins, _) = project.source().map(Plugins::read).transpose()?.unwrap_or_default();
        let library = nyash_boxes::providers();
        let plugin_types = plugins.dynamic_types(&library);
        let providers =
            library.into_iter().fold(NyashRuntimeBuilder::new(), NyashRuntimeBuilder::with_factory);

        let root = path.display().to_string();
        let mut loader = Overlay {
            files: project.loader(Some(path)),
            unsaved: &self.unsaved,
            root: &root,
            found: HashMap::default(),
            has_failed: false,
        };
        let analysis =
            Checker::new(providers, &plugin_types)?.analyse(SourceFile::new(&root, bytes), &mut loader);

        let sources = &analysis.program().sources;
        let imported =
            sources.files().skip(1).map(|file| loader.files.path_of(sources.name(file)).unwrap_or(path));
        let paths = [identity(path)].into_iter().chain(imported.map(Path::to_owned)).collect();
        let ids: HashMap<_, _> = sources.files().map(|file| (sources.name(file), file)).collect();
        let imports = analysis.survey.tree(ROOT).usings.iter().filter_map(|using| {
            Some((using.target_span, *ids.get(loader.found.get(&*using.target)?.as_str())?))
        });
        Ok(Loaded { imports: imports.collect(), analysis, paths, lacks_import: loader.has_failed })
    }
}

/// Decoding drops a byte order mark. Given one of ours, it leaves the editor's text, and so its positions, as they are.
fn marked(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").into_bytes()
}

struct Overlay<'a> {
    files: FileLoader,
    unsaved: &'a BTreeMap<PathBuf, Arc<str>>,
    root: &'a str,
    /// The file that each target in the root names.
    found: HashMap<String, String>,
    has_failed: bool,
}

impl Loader for Overlay<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        let name = self.files.find(target, importer).inspect_err(|_| self.has_failed = true)?;
        self.found.extend((importer == self.root).then(|| (target.to_owned(), name.clone())));
        Ok(name)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        match self.files.path_of(name).and_then(|path| self.unsaved.get(path)) {
            Some(text) => Ok(marked(text)),
            None => self.files.read(name).inspect_err(|_| self.has_failed = true),
        }
    }

    fn package(&self, name: &str) -> Package {
        self.files.package(name)
    }
}
