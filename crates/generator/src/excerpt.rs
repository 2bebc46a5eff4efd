//! Compiles a program as the command does a large one that it has seen before: without its unused declarations.

use nyash::{Nyash, Program};
use nyash_model::{self as model, LoadError, Loader, Package, SourceFile, SourceMap, Span};

pub fn compile(source: &nyash::Source) -> nyash::Result<Program> {
    Nyash::new().compile_by(source.clone(), |_, root, loader, library| {
        let name = root.name.clone();
        let (whole, unused) = model::compile_and_find_unused(root, loader, library.clone(), 0)?;
        let mut excerpts = Excerpts { loader, sources: whole.sources, unused: unused.unwrap_or_default() };
        model::compile(SourceFile::new(&*name, excerpts.of(&name)), &mut excerpts, library)
    })
}

struct Excerpts<'a> {
    loader: &'a mut dyn Loader,
    sources: SourceMap,
    unused: Vec<Span>,
}

impl Excerpts<'_> {
    fn of(&self, name: &str) -> Vec<u8> {
        let file = self.sources.files().find(|&file| self.sources.name(file) == name);
        let file = file.expect("an excerpt imports what the whole does");
        let unused = self.unused.iter().filter(|span| span.file == file).map(|span| span.range());
        model::excerpt(self.sources.text(file), unused).expect("the spans are of this text").into()
    }
}

impl Loader for Excerpts<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        self.loader.find(target, importer)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        Ok(self.of(name))
    }

    fn package(&self, name: &str) -> Package {
        self.loader.package(name)
    }
}
