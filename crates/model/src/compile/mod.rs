//! From source text to a [`Program`], in passes that each take time linear in what they make:
//!
//! 1. `imports` parses the root and every file that it uses, and puts them in order. [`compile`] has it skip the bodies
//!    of functions, so that the syntax tree of only one of them exists at a time.
//! 2. `declare` gives each declaration its id and its place in the namespace. `resolve` reports what a search there fails to find.
//! 3. `methods` works out each box's ancestors and methods.
//! 4. `body` lowers all code to HIR, which also shows the fields that methods assign.
//! 5. `fields` lays out each box.
//! 6. `early_reads` guards the globals that may be read before they are initialised.
//!
//! No pass stops at an error. It reports, puts something harmless in the place, and goes on.
//! `entries` has what is different at the prompt, and `late` what is different in a large program. `builtin` declares tuples,
//! iterators and ranges for a program that needs them. `unused` finds what a later compilation of the same files can leave out.

mod body;
mod builtin;
mod declare;
mod early_reads;
mod entries;
mod fields;
mod hints;
mod imports;
mod late;
mod methods;
mod resolve;
mod unused;

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast::Ident;

use self::builtin::Builtins;
use self::declare::Interface;
pub use self::declare::is_exported;
use self::early_reads::Initialisers;
use self::entries::Entries;
pub use self::entries::Meaning;
use self::imports::ParsedFile;
pub(crate) use self::late::{LateCompiler, Recipe};
use self::methods::BoxScope;
pub use self::unused::excerpt;
use crate::{
    BoxId, Diagnostic, FileId, Library, Loader, Observation, Program, SourceFile, SourceMap, Span, Symbol,
    TypeId, VariantId,
};

/// More errors than this are only counted.
const MAX_ERRORS: usize = 100;

/// Compiles a whole program. It recurses as deep as the source is nested, which at the limit takes several
/// megabytes of stack.
pub fn compile(
    root: SourceFile,
    loader: &mut dyn Loader,
    library: Library,
) -> Result<Program, CompileErrors> {
    compile_observed(root, loader, library, None)
}

/// The same, with what an observer needs, if there is to be one.
pub fn compile_observed(
    root: SourceFile,
    loader: &mut dyn Loader,
    library: Library,
    observation: Option<Observation>,
) -> Result<Program, CompileErrors> {
    compile_and(root, loader, library, observation, |_, _| ()).map(|(program, ())| program)
}

/// As [`compile`]. For a program of at least so many bytes, it also gives the declarations that a run from start to end does not
/// need, which [`excerpt`] takes out.
pub fn compile_and_find_unused(
    root: SourceFile,
    loader: &mut dyn Loader,
    library: Library,
    least_size: usize,
) -> Result<(Program, Option<Vec<Span>>), CompileErrors> {
    compile_and(root, loader, library, None, |compiler, files| {
        (compiler.size_of(files) >= least_size).then(|| compiler.unused(files))
    })
}

fn compile_and<T>(
    root: SourceFile,
    loader: &mut dyn Loader,
    library: Library,
    observation: Option<Observation>,
    inspect: impl FnOnce(&Compiler, &[ParsedFile]) -> T,
) -> Result<(Program, T), CompileErrors> {
    let mut compiler = Compiler { parses_bodies_late: true, ..Compiler::new(library) };
    compiler.program.observation = observation;
    let files = compiler.load(root, None, loader);
    // A body that is lowered twice would get its marks twice.
    compiler.late =
        (compiler.size_of(&files) >= late::MIN_PROGRAM && observation.is_none()).then(Arc::default);

    let diagnostics = compiler.compile_files(&files);
    if !diagnostics.is_empty() {
        return Err(CompileErrors { sources: compiler.program.sources, diagnostics });
    }
    let found = inspect(&compiler, &files);
    if let Some(late) = compiler.late.take() {
        late.keep(&mut compiler, files);
    }
    compiler.guard_early_reads();
    Ok((compiler.program, found))
}

#[derive(Clone, Debug)]
pub struct CompileErrors {
    pub sources: SourceMap,
    /// By file, and then by place.
    pub diagnostics: Vec<Diagnostic>,
}

impl CompileErrors {
    pub fn render(&self, colour: bool) -> String {
        let each = self.diagnostics.iter().map(|error| nyash_syntax::render(error, &self.sources, colour));
        each.collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for CompileErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

impl std::error::Error for CompileErrors {}

/// A program that is being made. It only ever appends, so ids stay valid as more source is added.
#[derive(Clone, Default)]
pub struct Compiler {
    program: Program,
    /// The files that have been merged, by the loader's names.
    files: HashMap<String, FileId>,
    /// One for each of the program's boxes.
    boxes: Vec<BoxScope>,
    interfaces: HashMap<TypeId, Interface>,
    enums: HashMap<TypeId, Vec<VariantId>>,
    /// Variants by their enum and their name.
    variants: HashMap<(TypeId, Symbol), VariantId>,
    /// Variants by their own name, which is all that a pattern needs to give.
    unqualified_variants: HashMap<Symbol, Vec<VariantId>>,
    static_boxes: HashMap<FileId, Vec<BoxId>>,
    private_types: HashSet<TypeId>,
    library_types: HashSet<Symbol>,
    builtins: Builtins,
    initialisers: Initialisers,
    entries: Entries,
    is_for_tools: bool,
    /// A body with a syntax error is then lost whole, so this is not for tools.
    parses_bodies_late: bool,
    /// Where the bodies that are dropped will be made again, if any are to be.
    late: Option<Arc<LateCompiler>>,
    diagnostics: Vec<Diagnostic>,
    /// The messages of the mistakes that raise when they are reached.
    mistakes: Vec<Symbol>,
    /// How many names "did you mean" has looked at.
    names_compared: Cell<usize>,
}

impl Compiler {
    pub fn new(library: Library) -> Self {
        let mut compiler = Self::default();
        compiler.program.namespace.library = Arc::new(library);
        compiler
    }

    /// Its program is to be inspected, and not run. It has [`Program::uses`], and no tests that the source does not spell out
    /// for globals that may be read too early. A generator's body is as it is written, and could not be resumed.
    pub fn for_tools(library: Library) -> Self {
        Self { is_for_tools: true, ..Self::new(library) }
    }

    /// Adds a root file and the files that it is the first to use, and makes [`Program::start`] run them.
    /// Gives the compile errors. If there are any, the program may be inspected but must not be run.
    pub fn add(&mut self, root: SourceFile, loader: &mut dyn Loader) -> Vec<Diagnostic> {
        let files = self.load(root, None, loader);
        let errors = self.compile_files(&files);
        self.guard_early_reads();
        errors
    }

    fn compile_files(&mut self, files: &[ParsedFile]) -> Vec<Diagnostic> {
        // Engines call these for `a[i]` and for map literals.
        self.intern("get");
        self.intern("set");

        let mut unreadable = std::mem::take(&mut self.diagnostics);
        let work = self.declare(files);
        let parents_first = self.inherit_methods(&work);
        let own_fields = body::lower(self, &work, &parents_first, true);
        self.lay_out(&parents_first, own_fields);
        self.admit_provided_iterators();
        self.program.pair = Some(self.tuple(2));

        if self.parses_bodies_late && !(self.diagnostics.is_empty() && unreadable.is_empty()) {
            unreadable.extend(files.iter().flat_map(|file| self.errors_in_bodies(file)));
        }
        // Where text is missing, most other errors would only be its echoes.
        let others = std::mem::take(&mut self.diagnostics);
        let mut errors = if unreadable.is_empty() { others } else { unreadable };
        errors.sort_by_key(|error| (error.span().file, error.span().start));
        if errors.len() > MAX_ERRORS {
            let note = format!("{} more errors are not shown", errors.len() - MAX_ERRORS);
            errors.truncate(MAX_ERRORS);
            errors[MAX_ERRORS - 1].notes.push(note);
        }
        errors
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    fn size_of(&self, files: &[ParsedFile]) -> usize {
        files.iter().map(|file| self.program.sources.text(file.id).len()).sum()
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    fn report_twice(&mut self, name: &Ident, first: Span) {
        let error = Diagnostic::error(name.span, format!("`{}` is declared twice", name.name));
        self.report(error.with_secondary(first, "first declared here"));
    }

    fn intern(&mut self, text: &str) -> Symbol {
        match text.strip_prefix('_').filter(|rest| self.builtins.is_compiling && !rest.is_empty()) {
            Some(rest) => self.program.names.intern(&format!("{}{rest}", crate::hir::HIDDEN)),
            None => self.program.names.intern(text),
        }
    }

    fn use_library_type(&mut self, name: Symbol) {
        if self.library_types.insert(name) {
            self.program.library_types.push(name);
        }
    }
}
