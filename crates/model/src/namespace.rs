//! What a name means in a file. The compiler, hosts and tools all ask here.
//!
//! A bare name that is no variable is sought in steps, and the first step that has any candidate decides:
//!
//! 1. the file's own declarations;
//! 2. those of the files of its package that it imports;
//! 3. the library;
//! 4. those of the rest of its package.
//!
//! A private declaration counts only in the first. After an alias, a name is sought by the first two steps from the
//! imported file. What is sought depends on the place: `f(x)` passes over a box `f`, and over a function `f(x, y)`.
//!
//! The declarations of one name are kept together, in the order of their files. Most names have one or none, so a search is
//! one look in a table. All the entries at the prompt count as one file, which is their *home*.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::sorted_map::SortedMap;
use crate::{Arities, BoxId, FileId, FunctionId, GlobalId, Library, Package, Program, Span, Symbol, TypeId};

/// A search stops after this many, which are already too many.
const MAX_CANDIDATES: usize = 64;
/// A message looks through this many aliases for one that leads to a declaration.
const MAX_ALIASES_TRIED: usize = 1000;

/// A top-level declaration. Each of the functions of one name is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: Symbol,
    /// The place of its name.
    pub span: Span,
    pub what: Declared,
    pub is_private: bool,
    pub(crate) home: FileId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Global(GlobalId),
    Function(FunctionId, Arities),
    Box(BoxId),
    Interface(TypeId),
    Enum(TypeId),
}

impl Declared {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Global(_) => "a global variable",
            Self::Function(..) => "a function",
            Self::Box(_) => "a box",
            Self::Interface(_) => "an interface",
            Self::Enum(_) => "an enum",
        }
    }

    pub fn is_type(self) -> bool {
        matches!(self, Self::Box(_) | Self::Interface(_) | Self::Enum(_))
    }

    /// Whether one file may declare both under one name.
    pub(crate) fn overloads(self, other: Self) -> bool {
        matches!((self, other), (Self::Function(_, takes), Self::Function(_, others)) if !takes.overlaps(others))
    }
}

/// What can stand in a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sought {
    Anything,
    /// A function that takes so many arguments, or a global.
    Call(usize),
    /// Of any arity.
    Function,
    Type,
}

impl Sought {
    fn accepts(self, what: Declared) -> bool {
        match (self, what) {
            (Self::Call(given), Declared::Function(_, takes)) => takes.accepts(given),
            (Self::Anything, _) | (Self::Call(_), Declared::Global(_)) => true,
            (Self::Function, Declared::Function(..)) => true,
            (Self::Type, _) => what.is_type(),
            _ => false,
        }
    }
}

/// What one step of a search has found. With none, the name is the library's or nobody's.
pub type Candidates = SmallVec<[Declaration; 1]>;

/// A name that `using` gives in one file.
#[derive(Clone, Debug, Default)]
pub struct Alias {
    /// Where it is first given.
    pub span: Span,
    /// `using a.util` and `using b.util` give one alias two.
    pub files: Vec<FileId>,
    /// What it denotes by itself.
    pub static_box: Option<BoxId>,
    /// Why a `using` that gives it has no file.
    pub(crate) fault: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FileScope {
    pub home: FileId,
    pub package: Package,
    /// Each with the target that names it. Only a home has any.
    pub imports: SortedMap<FileId, String>,
    /// Only a home keeps any.
    pub aliases: SortedMap<Symbol, Arc<Alias>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Namespace {
    pub library: Arc<Library>,
    /// The file whose names a host sees.
    pub root: FileId,
    files: Vec<FileScope>,
    /// For each name, in the order in which they were first declared.
    namesakes: Vec<Candidates>,
    /// By symbol, its place in `namesakes`, or else one beyond all those.
    positions: Vec<u32>,
}

/// What a name in the source has been resolved to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// By the place of its declaration.
    Local(Span),
    Declared(Declaration),
    /// The alias of that name in that file.
    Alias,
    Variant(crate::VariantId),
    /// A method of the box around the call.
    Method,
    LibraryFunction,
}

impl Namespace {
    pub fn add_file(&mut self, home: FileId, package: Package) {
        self.files.push(FileScope { home, package, ..FileScope::default() });
    }

    pub fn file(&self, id: FileId) -> &FileScope {
        &self.files[id.0 as usize]
    }

    pub fn file_mut(&mut self, id: FileId) -> &mut FileScope {
        &mut self.files[id.0 as usize]
    }

    pub fn home(&self, file: FileId) -> FileId {
        self.file(file).home
    }

    pub fn share_package(&self, a: FileId, b: FileId) -> bool {
        self.file(a).package.id == self.file(b).package.id
    }

    /// In every file.
    #[inline]
    pub fn named(&self, name: Symbol) -> &[Declaration] {
        let position = self.positions.get(name.0 as usize);
        position.and_then(|&position| self.namesakes.get(position as usize)).map_or(&[], |all| all)
    }

    pub fn all(&self) -> impl Iterator<Item = &Declaration> {
        self.namesakes.iter().flatten()
    }

    pub fn own(&self, file: FileId, name: Symbol) -> &[Declaration] {
        let all = self.named(name);
        &all[at_home(all, self.home(file))]
    }

    /// Sets all that a file declares under one name.
    pub fn set_own(&mut self, file: FileId, name: Symbol, declarations: Candidates) {
        let (home, index) = (self.home(file), name.0 as usize);
        self.positions.resize(self.positions.len().max(index + 1), u32::MAX);
        let Some(all) = self.namesakes.get_mut(self.positions[index] as usize) else {
            self.positions[index] = self.namesakes.len() as u32;
            return self.namesakes.push(declarations);
        };
        let old = at_home(all, home);
        all.drain(old.clone());
        all.insert_many(old.start, declarations);
    }

    /// Whether some step of a search from `file` comes to it.
    pub fn is_in_sight(&self, file: FileId, declaration: &Declaration) -> bool {
        declaration.home == self.home(file)
            || !declaration.is_private && self.share_package(file, declaration.home)
    }

    /// For a declaration that is in sight: whether it comes before the library.
    pub fn is_near(&self, file: FileId, declaration: &Declaration) -> bool {
        self.is_or_imports(file, declaration.home)
    }

    pub fn is_or_imports(&self, file: FileId, other: FileId) -> bool {
        let (home, other) = (self.home(file), self.home(other));
        other == home || self.file(home).imports.get(other).is_some()
    }

    /// Whether the author of `file` can know of it. What else the program has must not decide whether a package compiles.
    fn is_known_to(&self, file: FileId, declaration: &Declaration) -> bool {
        let mut imports = self.file(self.home(file)).imports.iter();
        self.share_package(file, self.root)
            || self.share_package(file, declaration.home)
            || imports.any(|(import, _)| self.share_package(import, declaration.home))
    }

    /// The first two steps.
    fn seek_near(&self, file: FileId, all: &[Declaration], sought: Sought) -> Candidates {
        let home = self.home(file);
        let own = self.choose(file, all[at_home(all, home)].iter(), sought);
        if !own.is_empty() {
            return own;
        }
        let imports = &self.file(home).imports;
        if all.len() <= imports.len() {
            self.choose(file, all.iter().filter(|each| imports.get(each.home).is_some()), sought)
        } else {
            self.choose(file, imports.iter().flat_map(|(import, _)| &all[at_home(all, import)]), sought)
        }
    }

    fn choose<'a>(
        &self,
        file: FileId,
        among: impl Iterator<Item = &'a Declaration>,
        sought: Sought,
    ) -> Candidates {
        let fitting = among.filter(|each| sought.accepts(each.what) && self.is_in_sight(file, each));
        fitting.take(MAX_CANDIDATES).copied().collect()
    }
}

fn at_home(all: &[Declaration], home: FileId) -> std::ops::Range<usize> {
    all.partition_point(|each| each.home < home)..all.partition_point(|each| each.home <= home)
}

impl Program {
    /// What a bare name means in a file. Two candidates that are not arities of one function make it ambiguous.
    pub fn seek(&self, file: FileId, name: Symbol, sought: Sought) -> Candidates {
        let (namespace, all) = (&self.namespace, self.namespace.named(name));
        match all {
            [] => return Candidates::new(),
            [only] if only.home == file && sought.accepts(only.what) => return Candidates::from_buf([*only]),
            _ => {}
        }
        let near = namespace.seek_near(file, all, sought);
        let is_library = || match sought {
            Sought::Call(arity) => namespace.library.takes(&self[name], arity),
            Sought::Function => false,
            Sought::Type => namespace.library.has_type(&self[name]),
            // A library function is no value, so only a call could mean it.
            Sought::Anything => namespace.library.has_members(&self[name]),
        };
        if !near.is_empty() || is_library() { near } else { namespace.choose(file, all.iter(), sought) }
    }

    /// What `alias.name` means, leaving aside the members of a static box. It gives private declarations only if there
    /// are no others.
    pub fn seek_through(&self, alias: &Alias, name: Symbol, sought: Sought) -> Candidates {
        let (all, mut found) = (self.namespace.named(name), Candidates::new());
        for &file in alias.files.iter().take_while(|_| !all.is_empty()) {
            for declaration in self.namespace.seek_near(file, all, sought) {
                if found.len() < MAX_CANDIDATES && !found.contains(&declaration) {
                    found.push(declaration);
                }
            }
        }
        if found.iter().any(|each| !each.is_private) {
            found.retain(|each| !each.is_private);
        }
        found
    }

    pub fn alias(&self, file: FileId, name: Symbol) -> Option<&Arc<Alias>> {
        self.namespace.file(self.namespace.home(file)).aliases.get(name)
    }

    pub fn aliases(&self, file: FileId) -> impl Iterator<Item = (Symbol, &Alias)> {
        self.namespace.file(self.namespace.home(file)).aliases.iter().map(|(name, alias)| (name, &**alias))
    }

    pub fn package(&self, file: FileId) -> &Package {
        &self.namespace.file(file).package
    }

    /// Every declaration of every file.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.namespace.all()
    }

    pub fn declarations_named(&self, name: Symbol) -> &[Declaration] {
        self.namespace.named(name)
    }

    /// Whether its bare name may mean it in that file.
    pub fn is_in_sight(&self, file: FileId, declaration: &Declaration) -> bool {
        self.namespace.is_in_sight(file, declaration)
    }

    /// Whether its name means it after that alias.
    pub fn is_passed_on(&self, alias: &Alias, declaration: &Declaration) -> bool {
        let found = self.seek_through(alias, declaration.name, declaration.sought());
        !declaration.is_private && found[..] == [*declaration]
    }

    /// The type that a declaration makes.
    pub fn type_of(&self, what: Declared) -> Option<TypeId> {
        match what {
            Declared::Box(id) => Some(self[id].own_type()),
            Declared::Interface(id) | Declared::Enum(id) => Some(id),
            Declared::Global(_) | Declared::Function(..) => None,
        }
    }

    /// `Md.Parser`, if an alias of that file leads to the declaration.
    pub(crate) fn qualified_name(&self, file: FileId, declaration: &Declaration) -> Option<String> {
        let leading = self.aliases(file).take(MAX_ALIASES_TRIED);
        let leading = leading.filter(|(_, alias)| self.is_passed_on(alias, declaration));
        let (alias, _) = leading.min_by_key(|(_, alias)| !alias.files.contains(&declaration.home))?;
        Some(format!("{}.{}", &self[alias], &self[declaration.name]))
    }

    /// How a file can come to name a declaration that is not private.
    pub(crate) fn how_to_write(&self, file: FileId, declaration: &Declaration) -> String {
        if let Some(qualified) = self.qualified_name(file, declaration) {
            return format!("write `{qualified}`");
        }
        let (name, imports) =
            (&self[declaration.name], &self.namespace.file(self.namespace.home(file)).imports);
        match imports.get(declaration.home) {
            Some(target) => {
                format!("give its file an alias, as in `using \"{target}\" as Lib`, and write `Lib.{name}`")
            }
            None if !self.namespace.share_package(file, declaration.home) => {
                let package = &self.package(declaration.home).name;
                format!("import it from the package `{package}` with `as Lib`, and write `Lib.{name}`")
            }
            None => format!("import {} with `as Lib`, and write `Lib.{name}`", self.file_of(declaration)),
        }
    }

    pub(crate) fn file_of(&self, declaration: &Declaration) -> &str {
        self.sources.name(declaration.span.file)
    }

    /// For a name that means nothing in `file`: where there is one that it might have meant, and how to reach that.
    pub(crate) fn out_of_reach(&self, file: FileId, name: Symbol, sought: Sought) -> Option<String> {
        let fitting = self.namespace.named(name).iter().take(MAX_CANDIDATES);
        let fitting =
            fitting.filter(|each| sought.accepts(each.what) && each.home != self.namespace.home(file));
        let known = fitting.filter(|each| self.namespace.is_known_to(file, each));
        let nearest = known.min_by_key(|each| each.is_private)?;
        let (name, place) = (&self[name], self.file_of(nearest));
        Some(match nearest.is_private {
            true => format!("`{name}` is private to {place}"),
            false => format!("{place} has one: {}", self.how_to_write(file, nearest)),
        })
    }
}

impl Declaration {
    /// What a use of just this declaration seeks.
    fn sought(&self) -> Sought {
        match self.what {
            Declared::Function(_, takes) => Sought::Call(takes.least as usize),
            Declared::Global(_) => Sought::Anything,
            _ => Sought::Type,
        }
    }
}

/// A host names things as the first file does, with `Md.Parser` too. It means the program's before the library's.
impl Program {
    fn seek_for_host(&self, name: &str, sought: Sought) -> Candidates {
        let (namespace, root) = (&self.namespace, self.namespace.root);
        let (alias, name) = name.split_once('.').map_or((None, name), |(alias, name)| (Some(alias), name));
        let Some(name) = self.names.find(name) else { return Candidates::new() };
        let Some(alias) = alias else {
            let all = namespace.named(name);
            let near = namespace.seek_near(root, all, sought);
            return if near.is_empty() { namespace.choose(root, all.iter(), sought) } else { near };
        };
        let alias = self.names.find(alias).and_then(|alias| self.alias(root, alias));
        let mut found = alias.map(|alias| self.seek_through(alias, name, sought)).unwrap_or_default();
        found.retain(|each| !each.is_private);
        found
    }

    pub fn box_id(&self, name: &str) -> Option<BoxId> {
        match self.seek_for_host(name, Sought::Type)[..] {
            [Declaration { what: Declared::Box(id), .. }] => Some(id),
            _ => None,
        }
    }

    pub fn global_id(&self, name: &str) -> Option<GlobalId> {
        match self.seek_for_host(name, Sought::Anything)[..] {
            [Declaration { what: Declared::Global(id), .. }] => Some(id),
            _ => None,
        }
    }

    pub fn function_id(&self, name: &str, arity: usize) -> Option<FunctionId> {
        match self.seek_for_host(name, Sought::Call(arity))[..] {
            [Declaration { what: Declared::Function(id, _), .. }] => Some(id),
            _ => None,
        }
    }

    /// Why a name gives a host nothing, if the program does have something of that name.
    pub fn hint_for_host(&self, name: &str, sought: Sought) -> Option<String> {
        let (root, found) = (self.namespace.root, self.seek_for_host(name, sought));
        let is_alias =
            |prefix| self.names.find(prefix).is_some_and(|prefix| self.alias(root, prefix).is_some());
        let name = name.split_once('.').filter(|(prefix, _)| is_alias(prefix)).map_or(name, |(_, name)| name);
        match &found[..] {
            [] => self.out_of_reach(root, self.names.find(name)?, sought),
            [_] => None,
            [first, second, ..] => {
                let (one, other) = (self.file_of(first), self.file_of(second));
                Some(format!("both {one} and {other} declare it: {}", self.how_to_write(root, first)))
            }
        }
    }
}
