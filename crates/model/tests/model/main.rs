mod diagnostics;
mod late;
mod limits;
mod namespace;
mod structure;
mod unused;

use nyash_model::{CompileErrors, Library, LoadError, Loader, Program, SourceFile, Supplier};

/// Files by name, which is also their target.
struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Files<'_> {
    fn find(&mut self, target: &str, _: &str) -> Result<String, LoadError> {
        Ok(target.to_owned())
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        let file = self.0.iter().find(|file| file.0 == name);
        file.map(|file| file.1.into()).ok_or_else(|| LoadError::new(format!("cannot find `{name}`")))
    }
}

fn library() -> Library {
    let mut library = Library::default();
    library.add_function("print", 0..=usize::MAX, Supplier::Standard);
    library
}

fn compile_with(text: &str, files: &[(&str, &str)]) -> Result<Program, CompileErrors> {
    nyash_model::compile(SourceFile::new("main.nyash", text), &mut Files(files), library())
}

#[track_caller]
fn program(text: &str) -> Program {
    compile_with(text, &[]).unwrap_or_else(|errors| panic!("{errors}"))
}

#[track_caller]
fn errors(text: &str) -> CompileErrors {
    compile_with(text, &[]).err().unwrap_or_else(|| panic!("this compiled: {text}"))
}
