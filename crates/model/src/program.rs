//! The declarations of a whole program, with inheritance already worked out.

use serde::{Deserialize, Serialize};

use crate::hir::Function;
use crate::namespace::Namespace;
use crate::{Arities, Diagnostic, Inherited, Mark, Names, Observation, Referent, SourceMap, Span, Symbol};

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident in $table:ident: $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for Program {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0 as usize]
            }
        }
    )*};
}

ids! {
    /// A function, method, property getter or lambda.
    FunctionId in functions: Function;
    BoxId in boxes: BoxDeclaration;
    /// A box, an interface or an enum. Two of one name are two types.
    TypeId in types: DeclaredType;
    /// One variant of one enum.
    VariantId in variants: Variant;
    GlobalId in globals: Global;
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub sources: SourceMap,
    pub names: Names,
    pub functions: Vec<Function>,
    pub boxes: Vec<BoxDeclaration>,
    pub types: Vec<DeclaredType>,
    pub variants: Vec<Variant>,
    pub globals: Vec<Global>,
    /// The top-level functions of all files. One name may come several times.
    pub named_functions: Vec<(Symbol, FunctionId)>,
    /// Steps 1 to 3 of a run as one function: initialisers, the top-level statements, then a `return` of the entry
    /// point's result. Its one parameter is the array of arguments.
    pub start: FunctionId,
    /// What lives until step 4, in the order of initialisation. It is released in reverse.
    pub statics: Vec<Static>,
    /// Each name that the program uses as a type but does not declare: in `new`, as a parent, or before a dot.
    pub library_types: Vec<Symbol>,
    /// If there is any `cleanup { }` or `fini { }`: a hidden global that is true while one runs, so that a signal waits.
    pub in_handler: Option<GlobalId>,
    /// It names something that starts tasks, or its host has some. In any other program, no code runs during a wait.
    pub has_tasks: bool,
    /// It names something that starts workers. In one of those, its start function returns after the initialisers.
    pub has_workers: bool,
    /// At the prompt: the start functions of the earlier entries that had initialisers, which are all that is left of them.
    pub earlier_starts: Vec<FunctionId>,
    /// If any parameter has a default: what a call passes for one that it leaves out. No program sees it.
    pub absent: Option<VariantId>,
    /// The tuple of two parts, which the library makes too. Every compiled program has it.
    pub pair: Option<VariantId>,
    /// Unless the program can have no iterator and no range.
    pub iterators: Option<Iterators>,
    /// The operators, and `compareTo`, that some box declares, with their arities.
    pub(crate) operators: Vec<(Symbol, u32)>,
    /// For the checker: names that lead nowhere although the program compiles, such as a deferred `using`.
    pub warnings: Vec<Diagnostic>,
    /// What each name in the code has been resolved to, by its place. A name that may mean several things comes once for
    /// each, and a member after a dot not at all. Only [`crate::Compiler::for_tools`] fills it.
    pub uses: Vec<(Span, Referent)>,
    /// If it is observed: every statement of its source, whether anything leads there or not.
    pub marks: Vec<Mark>,
    pub(crate) observation: Option<Observation>,
    pub(crate) namespace: Namespace,
}

/// What a `for` needs to walk an iterator.
#[derive(Clone, Copy, Debug)]
pub struct Iterators {
    pub pull: Symbol,
    /// What that method gives when nothing is left. No program sees it.
    pub end: VariantId,
    pub iterator: Symbol,
    /// Takes a box that has that method, and gives the iterator or the collection that it leads to.
    pub walked: FunctionId,
    /// The box of an iterator over a provider's stream, if the program may be given one. Its fields are `false` and the stream.
    pub streamed: Option<BoxId>,
}

#[derive(Clone, Debug)]
pub struct DeclaredType {
    pub name: Symbol,
    pub what: crate::Declared,
}

/// What a pattern, a `catch` or a rule of the language asks of a value. Its class alone decides, and being finalised changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeTest {
    /// It is of the library's type of that name, or derives from it. In a `catch`, the name may also be an error's kind.
    Library(Symbol),
    /// It is of that type, or derives from it.
    Declared(TypeId),
    /// A bare name: the declared type, or the library's of that name, which literals and the library's errors still have.
    Either(TypeId),
    /// It has a public method of that name and arity that is written in Nyash. A tuple counts as having `compareTo`.
    Method(Symbol, u32),
    /// It has a public field, property or named part.
    Field(Symbol),
    /// Its entries read as fields, as those of a map do.
    Entries,
    /// It has no method `iterator`, and `for` walks it all the same.
    Collection,
}

impl Program {
    pub fn name_of_test(&self, test: TypeTest) -> &str {
        match test {
            TypeTest::Library(name) | TypeTest::Method(name, _) | TypeTest::Field(name) => &self[name],
            TypeTest::Declared(id) | TypeTest::Either(id) => &self[self[id].name],
            TypeTest::Entries => "<entries>",
            TypeTest::Collection => "<collection>",
        }
    }

    /// The name of the method for an operator, or for [`crate::hir::COMPARE_TO`], if any box declares it.
    #[inline]
    pub fn operator(&self, name: &str, arity: u32) -> Option<Symbol> {
        self.operators.iter().find(|known| known.1 == arity && self[known.0] == *name).map(|known| known.0)
    }

    /// The one that `new` runs for that many arguments.
    pub fn constructor(&self, id: BoxId, arity: usize) -> Option<FunctionId> {
        self[id].constructors.iter().copied().find(|&birth| self[birth].takes.accepts(arity))
    }
}

impl std::ops::Index<Symbol> for Program {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.names[symbol]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Static {
    Global(GlobalId),
    /// The fields of a static box.
    Fields(BoxId),
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Symbol,
    pub span: Span,
}

/// A box as pure data. Its tables include what is inherited, and share it with the parents.
///
/// A provider's box has a declaration too, which holds only its name.
#[derive(Clone, Debug, Default)]
pub struct BoxDeclaration {
    pub name: String,
    pub span: Span,
    pub is_static: bool,
    /// It is an iterator or a range, which the compiler has declared. Only [`crate::hir::Primitive::Make`] makes one, and its
    /// `fini` is an ordinary method.
    pub is_builtin: bool,
    /// Its own type first, then those of its declared ancestors and of all their interfaces.
    pub conforms_to: Vec<TypeId>,
    /// In slot order: inherited, declared, then assigned.
    pub fields: Inherited<Field>,
    /// Computed members. A `once` or `birth_once` member is a getter over hidden fields.
    pub properties: Members,
    /// Instance methods, without `fini/0` and `birth`, except in a static box, where those are ordinary.
    /// A constructor by an older name, such as `init`, is a method too.
    pub methods: Members,
    /// The first that accepts the arguments is used. When there are none, `new` takes no arguments.
    pub constructors: Vec<FunctionId>,
    /// Methods without arguments that set the fields' initial values before the constructor, parents' first.
    /// A static box's are called by [`Program::start`].
    pub initialisers: Vec<FunctionId>,
    pub finaliser: Option<FunctionId>,
    /// Ancestors that the program does not declare, in the order in which they are asked for a missing method.
    pub library_parents: Vec<LibraryParent>,
}

impl BoxDeclaration {
    /// The declaration of a box that a provider implements.
    pub fn provided(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Only for a box that the program declares.
    pub fn own_type(&self) -> TypeId {
        self.conforms_to[0]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: Symbol,
    pub span: Span,
    pub weak: bool,
    /// Storage that the compiler made, under a name with `#` in it, which no program can write.
    pub hidden: bool,
    pub private_to: Option<BoxId>,
}

/// A method or a property. Its function takes `me` first.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: Symbol,
    pub function: FunctionId,
    pub takes: Arities,
    pub private_to: Option<BoxId>,
    pub(crate) role: Role,
    /// The place of its name.
    pub(crate) span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// It takes no `me`.
    Static,
    Birth,
    /// `pack`, `init` or the box's own name, in a box without `birth`.
    OlderConstructor,
    Finaliser,
    /// An inherited property whose name a field has taken.
    Hidden,
}

impl Role {
    pub fn is_constructor(self) -> bool {
        matches!(self, Self::Birth | Self::OlderConstructor)
    }
}

/// A method has an entry for each arity up to that of its parameters before the rest, and one under [`Arities::ENDLESS`] for all others.
impl Inherited<Member> {
    pub(crate) fn accepting(&self, name: &str, arity: usize) -> Option<&Member> {
        let entry = self.get(name, arity as u32).or_else(|| self.get(name, Arities::ENDLESS))?;
        Some(&entry.value).filter(|member| member.takes.accepts(arity))
    }

    /// Each function once.
    pub(crate) fn members_named(&self, name: &str) -> impl Iterator<Item = &Member> + use<'_> {
        let mut members: Vec<_> = self.named(name).into_iter().map(|entry| &entry.value).collect();
        members.sort_by_key(|member| (member.takes, member.function));
        members.dedup_by_key(|member| member.function);
        members.into_iter()
    }
}

/// The methods, or the properties, that a dot reaches on the instances of a box.
#[derive(Clone, Debug, Default)]
pub struct Members {
    /// With those that no dot reaches, which children and the compiler need.
    pub(crate) table: Inherited<Member>,
    pub(crate) of_static_box: bool,
}

impl Members {
    fn reaches(&self, member: &Member) -> bool {
        match member.role {
            Role::Ordinary | Role::OlderConstructor => true,
            Role::Birth | Role::Finaliser => self.of_static_box,
            Role::Static | Role::Hidden => false,
        }
    }

    /// A property has the arity 0.
    pub fn get(&self, name: &str, arity: usize) -> Option<&Member> {
        self.table.accepting(name, arity).filter(|member| self.reaches(member))
    }

    /// In the order of their arities.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Member> + use<'_> {
        self.table.members_named(name).filter(|member| self.reaches(member))
    }

    /// One with several arities comes several times.
    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.into_iter()
    }

    /// A name may come several times.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.table.history().map(|entry| (&*entry.name, entry.arity as usize));
        names.filter(|&(name, arity)| self.get(name, arity).is_some()).map(|(name, _)| name)
    }

    /// All that any of these reaches, and perhaps more, without visiting an inherited member again for each child.
    pub fn union<'a>(all: impl Iterator<Item = &'a Self>) -> impl Iterator<Item = &'a Member> {
        let entries = Inherited::union(all.map(|members| &members.table));
        let members = entries.into_iter().map(|entry| &entry.value);
        members.filter(|member| !matches!(member.role, Role::Static | Role::Hidden))
    }
}

impl<'a> IntoIterator for &'a Members {
    type Item = &'a Member;
    type IntoIter = std::vec::IntoIter<&'a Member>;

    fn into_iter(self) -> Self::IntoIter {
        self.table.iter().filter(|member| self.reaches(member)).collect::<Vec<_>>().into_iter()
    }
}

#[derive(Clone, Debug)]
pub struct LibraryParent {
    pub name: Symbol,
    /// The hidden field that holds the parent's instance, or null until it is made.
    pub slot: u32,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub enum_type: TypeId,
    pub enum_name: Symbol,
    pub name: Symbol,
    pub span: Span,
    pub parts: u32,
    /// The parts' names, or nothing if they go by position.
    pub part_names: Vec<Symbol>,
    /// The tuples of one length are a variant that no source declares.
    pub is_tuple: bool,
}

/// The most fields of one box, parts of one variant, or captures of one lambda: a cell counts its slots in 16 bits.
pub const MAX_SLOTS: usize = 65_500;
