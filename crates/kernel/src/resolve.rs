//! What a member's name means on a class. These answers never change, so engines cache and inline them.

use std::ops::RangeInclusive;

use nyash_model::hir::{COMPARE_TO, ITERATOR, is_hidden};
use nyash_model::{BoxId, FunctionId, Inherited, LibraryParent, Members, Sought, Symbol, TypeId, TypeTest};
use nyash_syntax::suggest;
use serde::{Deserialize, Serialize};

use crate::protocol::method;
use crate::{
    ClassId, ClassKind, ErrorKind, Intrinsic, Iteration, Method, NativeMethod, NyashRuntime, Raised, Session,
};

/// A member's name as the program wrote it, with the box inside which it did so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector {
    pub name: Symbol,
    pub from: Option<BoxId>,
}

/// What `o.m(..)` runs.
#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Declared(FunctionId),
    Native(&'a NativeMethod),
    /// The function that a field holds.
    Field(Access),
    /// A method of the instance of a library parent.
    Parent(&'a LibraryParent, &'a NativeMethod),
    Missing,
}

/// What `o.m` reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Slot(u32),
    WeakSlot(u32),
    /// A part of a variant, which is read-only, like the next two.
    Part(u32),
    Property(FunctionId),
    BoundMethod(FunctionId),
    /// The entry with that name as its key.
    Entry,
    Missing,
}

/// A provider answers for one number of arguments at a time, so whoever has only a name asks for each of these.
pub fn arities() -> RangeInclusive<usize> {
    0..=16
}

impl NyashRuntime {
    /// Whether an [`Access::Entry`] that is present may be read and replaced in the box's table, without a call.
    pub fn has_table_entries(&self, class: ClassId) -> bool {
        let methods = [
            (method::GET, 1, Intrinsic::TableGet),
            (method::HAS, 1, Intrinsic::TableHas),
            (method::SET, 2, Intrinsic::TableSet),
        ];
        self.has_intrinsics(class, &methods)
    }

    /// Whether a `for` may read the boxes of a class as [`crate::Bytes`].
    pub fn has_bytes(&self, class: ClassId) -> bool {
        self.has_intrinsics(
            class,
            &[(method::LENGTH, 0, Intrinsic::BytesLength), (method::GET, 1, Intrinsic::BytesGet)],
        )
    }

    fn has_intrinsics(&self, class: ClassId, methods: &[(&str, usize, Intrinsic)]) -> bool {
        methods.iter().all(|&(name, arity, intrinsic)| {
            matches!(self.resolve_method(class, name, arity, None), Callee::Native(method) if method.intrinsic == Some(intrinsic))
        })
    }

    pub fn resolve_method(
        &self,
        class: ClassId,
        name: &str,
        arity: usize,
        from: Option<BoxId>,
    ) -> Callee<'_> {
        let universal = || {
            let found =
                self.universal.iter().find(|method| method.name == name && method.arity.accepts(arity));
            found.filter(|_| name != "fini" || class > ClassId::TEXT).map(Callee::Native)
        };
        let field = || match self.resolve_field(class, name, from) {
            Access::Missing | Access::BoundMethod(_) => None,
            access => Some(Callee::Field(access)),
        };
        let behaviour = &self.class(class).behaviour;
        let found = match &self.class(class).kind {
            ClassKind::Dead(_) => universal().filter(|_| matches!(name, "fini" | "is" | "typeName")),
            ClassKind::Declared(declared) => {
                let own = declared.method(name, arity, from);
                let inherited = || {
                    self.program()[declared.id].library_parents.iter().find_map(|parent| {
                        let class = self.registry().get_class(&self.program()[parent.name])?;
                        match self.class(class).behaviour.lookup_method(name, arity)? {
                            Method::Native(method) => Some(Callee::Parent(parent, method)),
                            Method::Declared(_) => None,
                        }
                    })
                };
                own.map(Callee::Declared).or_else(universal).or_else(inherited).or_else(field)
            }
            // A plugin's class may answer to any name.
            ClassKind::Provided(_) if is_hidden(name) && !behaviour.method_names().contains(&name) => {
                universal()
            }
            ClassKind::Provided(_) | ClassKind::Variant(_) => match behaviour.lookup_method(name, arity) {
                Some(Method::Native(method)) => Some(Callee::Native(method)),
                // Only a declared box has the layout that a declared method reads.
                None | Some(Method::Declared(_)) => {
                    universal().or_else(|| field().filter(|_| !behaviour.method_names().contains(&name)))
                }
            },
        };
        found.unwrap_or(Callee::Missing)
    }

    pub fn resolve_field(&self, class: ClassId, name: &str, from: Option<BoxId>) -> Access {
        let found = match &self.class(class).kind {
            ClassKind::Declared(declared) => declared
                .field(name, from)
                .or_else(|| declared.only_method(name, from).map(Access::BoundMethod)),
            ClassKind::Variant(variant) => {
                let mut names = self.program()[*variant].part_names.iter();
                names.position(|&part| self.program()[part] == *name).map(|slot| Access::Part(slot as u32))
            }
            ClassKind::Provided(_) => {
                self.class(class).behaviour.traits().has_entries.then_some(Access::Entry)
            }
            ClassKind::Dead(_) => None,
        };
        found.unwrap_or(Access::Missing)
    }

    /// Whether the values of a class answer `is(name)`, which goes by the bare name.
    pub fn conforms(&self, class: ClassId, name: &str) -> bool {
        self.is_of_library(class, name) || self.has_type_named(class, name)
    }

    /// Whether they fit a pattern.
    pub fn passes(&self, class: ClassId, test: TypeTest) -> bool {
        let is_of_library = || self.is_of_library(class, self.program().name_of_test(test));
        match test {
            TypeTest::Library(_) => is_of_library(),
            TypeTest::Declared(id) => self.declared_types(class).contains(&id),
            TypeTest::Either(id) => self.declared_types(class).contains(&id) || is_of_library(),
            TypeTest::Method(name, arity) => self.has_method(class, &self.program()[name], arity as usize),
            TypeTest::Field(name) => {
                let alive = self.declaration_of(class).map_or(class, |id| self.box_class(id));
                let access = self.resolve_field(alive, &self.program()[name], None);
                !matches!(access, Access::Missing | Access::Entry | Access::BoundMethod(_))
            }
            TypeTest::Entries => self.class(class).behaviour.traits().has_entries,
            TypeTest::Collection => {
                self.iteration(class) != Iteration::None && !self.has_method(class, ITERATOR, 0)
            }
        }
    }

    /// See [`TypeTest::Method`].
    pub(crate) fn has_method(&self, class: ClassId, name: &str, arity: usize) -> bool {
        match self.declaration_of(class) {
            Some(id) => {
                self.program()[id].methods.get(name, arity).is_some_and(|method| method.private_to.is_none())
            }
            None => name == COMPARE_TO && self.is_tuple(class),
        }
    }

    /// That of a box that is alive or dead.
    pub fn declaration_of(&self, class: ClassId) -> Option<BoxId> {
        match &self.class(class).kind {
            ClassKind::Declared(declared) => Some(declared.id),
            ClassKind::Dead(id) => Some(*id),
            ClassKind::Provided(_) | ClassKind::Variant(_) => None,
        }
    }

    /// Whether it is a class of iterators or ranges.
    pub fn is_builtin_box(&self, class: ClassId) -> bool {
        self.declaration_of(class).is_some_and(|id| self.program()[id].is_builtin)
    }

    pub(crate) fn has_type_named(&self, class: ClassId, name: &str) -> bool {
        let program = self.program();
        self.declared_types(class).iter().any(|&id| program[program[id].name] == *name)
    }

    fn declared_types(&self, class: ClassId) -> &[TypeId] {
        let program = self.program();
        match &self.class(class).kind {
            ClassKind::Provided(_) => &[],
            ClassKind::Variant(id) => std::slice::from_ref(&program[*id].enum_type),
            ClassKind::Declared(declared) => &program[declared.id].conforms_to,
            ClassKind::Dead(id) => &program[*id].conforms_to,
        }
    }

    fn is_of_library(&self, class: ClassId, name: &str) -> bool {
        let is_named = |full: &str| full == name || full.strip_suffix("Box") == Some(name);
        let (program, own) = (self.program(), &self.class(class).name);
        match (self.declaration_of(class), &self.class(class).kind) {
            (Some(id), _) if !program[id].is_builtin => {
                program[id].library_parents.iter().any(|parent| is_named(&program[parent.name]))
            }
            (_, ClassKind::Variant(_)) => self.is_tuple(class) && is_named(own),
            _ => is_named(own),
        }
    }

    /// The names that may follow a dot, in order.
    pub fn member_names(&self, class: ClassId) -> Vec<&str> {
        let program = self.program();
        let mut names = self.class(class).behaviour.method_names();
        names.extend(self.universal.iter().map(|method| &*method.name));
        match &self.class(class).kind {
            ClassKind::Declared(declared) => {
                names.extend(declared.field_names());
                let parents = program[declared.id].library_parents.iter();
                let parents = parents.filter_map(|parent| self.registry().get_class(&program[parent.name]));
                names.extend(parents.flat_map(|parent| self.class(parent).behaviour.method_names()));
            }
            ClassKind::Variant(id) => {
                names.extend(program[*id].part_names.iter().map(|&name| &program[name]))
            }
            _ => {}
        }
        names.retain(|name| !is_hidden(name) && !matches!(*name, "+" | "-" | "*" | "/" | "%"));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The names that may follow a dot on some value, many of them several times.
    pub fn all_member_names(&self) -> Vec<&str> {
        let program = self.program();
        let undeclared = self.classes().filter(|&class| self.declared_box(class).is_none());
        let mut names: Vec<_> = undeclared.flat_map(|class| self.member_names(class)).collect();
        let members = program.boxes.iter().flat_map(|declared| [&declared.methods, &declared.properties]);
        names.extend(Members::union(members).map(|member| &program[member.name]));
        let fields = Inherited::union(program.boxes.iter().map(|declared| &declared.fields));
        names.extend(fields.into_iter().map(|field| &*field.name));
        names.extend(
            program.boxes.iter().any(|declared| !declared.constructors.is_empty()).then_some("birth"),
        );
        names
    }

    /// Why a class has no such method (given an arity) or field.
    pub fn explain_missing(
        &self,
        class: ClassId,
        name: &str,
        arity: Option<usize>,
        from: Option<BoxId>,
    ) -> (ErrorKind, String) {
        let owner = &self.class(class).name;
        let is_method = |arity| {
            !matches!(self.resolve_method(class, name, arity, from), Callee::Missing | Callee::Field(_))
        };
        let what = if arity.is_some() { "method" } else { "field" };
        match (&self.class(class).kind, arity) {
            (ClassKind::Dead(_), _) => (ErrorKind::UseAfterFini, format!("this {owner} is finalised")),
            (_, Some(given)) if arities().any(is_method) => {
                (ErrorKind::Argument, arity_message(&format!("{owner}.{name}"), given, is_method))
            }
            _ if class == ClassId::NULL => (ErrorKind::Type, format!("null has no {what} `{name}`")),
            _ if arities().any(is_method) => {
                let rule = "only a declared method with one arity is a value";
                (
                    ErrorKind::Name,
                    format!("`{name}` is a method of {owner}, and {rule}; call it as `{name}()`"),
                )
            }
            (ClassKind::Declared(declared), _) if declared.has_member(name) => {
                (ErrorKind::Name, format!("`{name}` is private in {owner}"))
            }
            _ => {
                let hint = self.method_habit(class, name);
                let hint = hint.unwrap_or_else(|| did_you_mean(name, self.member_names(class)));
                (ErrorKind::Name, format!("no {what} `{name}` on {owner}{hint}"))
            }
        }
    }

    /// Why there is no such library function.
    pub fn explain_missing_extern(&self, name: &str, given: usize) -> (ErrorKind, String) {
        let registry = self.registry();
        let accepts = |arity| registry.get_extern(name, arity).is_some();
        if arities().any(accepts) {
            return (ErrorKind::Argument, arity_message(name, given, accepts));
        }
        let message = match name.split_once('.') {
            _ if let Some(hint) = self.program().hint_for_host(name, Sought::Call(given)) => {
                format!("no function `{name}`; {hint}")
            }
            Some((owner, method)) if !owner.starts_with(char::is_lowercase) => {
                match registry.get_class(owner) {
                    None => self.explain_missing_owner(owner, Some(method)),
                    Some(class) if self.member_names(class).contains(&method) => {
                        format!("`{method}` needs an instance: `new {owner}().{method}(..)`")
                    }
                    Some(class) => {
                        format!(
                            "no method `{method}` on {owner}{}",
                            self.method_habit(class, method)
                                .unwrap_or_else(|| did_you_mean(method, self.member_names(class)))
                        )
                    }
                }
            }
            _ => format!(
                "no function `{name}`{}",
                did_you_mean(name, registry.externs().map(|f| &*f.name).collect())
            ),
        };
        (ErrorKind::Name, message)
    }

    pub fn explain_missing_box(&self, name: &str) -> String {
        self.explain_missing_owner(name, None)
    }

    /// With the method that was called on its name, if one was.
    fn explain_missing_owner(&self, name: &str, method: Option<&str>) -> String {
        if let Some(hint) = self.program().hint_for_host(name, Sought::Type) {
            return format!("no box named `{name}`; {hint}");
        }
        let provided = self.registry().provided().map(|(name, _)| name);
        let declared = self.type_space().iter().filter(|declared| !declared.is_builtin);
        let mut known: Vec<_> = provided.chain(declared.map(|declared| &*declared.name)).collect();
        known.sort_unstable();
        let hint = self.type_habit(name, method).unwrap_or_else(|| did_you_mean(name, known));
        format!("no box named `{name}`{hint}")
    }
}

impl Session {
    /// Raises the ArgumentError of a call to `what`, which would take the numbers of arguments that it `accepts`.
    #[cold]
    pub fn wrong_arity(&self, what: &str, given: usize, accepts: impl Fn(usize) -> bool) -> Raised {
        self.raise(ErrorKind::Argument, arity_message(what, given, accepts))
    }
}

fn did_you_mean(name: &str, candidates: Vec<&str>) -> String {
    suggest(name, candidates).map(|found| format!("; did you mean `{found}`?")).unwrap_or_default()
}

/// The message of the ArgumentError of a call to `what`.
pub fn arity_message(what: &str, given: usize, accepts: impl Fn(usize) -> bool) -> String {
    let right: Vec<_> = arities().filter(|&arity| accepts(arity)).collect();
    let takes = match right[..] {
        [] => return format!("`{what}` cannot be called with {given} arguments"),
        [1] => return format!("`{what}` takes 1 argument, not {given}"),
        [.., most] if most == *arities().end() => {
            let least = (0..=most).rev().take_while(|&arity| accepts(arity)).last().unwrap_or(most);
            let fewer = right.iter().take_while(|&&arity| arity < least).map(|arity| format!("{arity}, or "));
            format!("{}{least} or more", fewer.collect::<String>())
        }
        [least, _, .., most] if most - least + 1 == right.len() => format!("{least} to {most}"),
        _ => right.iter().map(usize::to_string).collect::<Vec<_>>().join(" or "),
    };
    format!("`{what}` takes {takes} arguments, not {given}")
}
