//! What the compiler knows of the library, of plugins and of the host: their names.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

/// The names under which the host's functions are gathered.
pub(crate) const HOSTS: [&str; 2] = ["env", "hostbridge"];

/// The types of the library that the compiler itself declares.
pub(crate) const TUPLE: &str = "TupleBox";
pub(crate) const ITERATOR: &str = "IteratorBox";
pub const RANGE: &str = "RangeBox";
pub const COMPILED_TYPES: [&str; 3] = [TUPLE, ITERATOR, RANGE];

#[derive(Clone, Debug, Default)]
pub struct Library {
    functions: HashMap<String, Vec<RangeInclusive<usize>>>,
    types: HashSet<String>,
    /// The functions and types whose code may call anything in the program.
    foreign: HashSet<String>,
    /// The methods that the language or the library may call on a declared box, without the program naming them.
    pub implicit_methods: &'static [&'static str],
    /// The types and functions that start tasks.
    pub starting_tasks: Vec<String>,
    /// The types of the provider that has [`crate::hir::IN_WORKER`].
    pub starting_workers: Vec<String>,
    /// The host has tasks that run its own code, and may hand their futures to any program, whatever that names.
    pub has_host_tasks: bool,
    pub methods: Option<Arc<dyn Methods>>,
}

/// Knows the methods of the linked-in types. They are asked for one by one, since few programs need any.
pub trait Methods: Send + Sync {
    /// For the standard types only.
    fn has(&self, owner: &str, name: &str, arity: usize) -> bool;

    /// Whether a function, or a method of those types, has a name that passes the test and gives an iterator.
    fn give_iterator(&self, types: &[&str], is_named: &dyn Fn(&str) -> bool) -> bool;
}

impl fmt::Debug for dyn Methods {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Methods")
    }
}

/// Whose code a name of the [`Library`] leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Standard,
    /// A host's or a plugin's.
    Foreign,
}

impl Library {
    /// `name` is dotted, as programs write it.
    pub fn add_function(&mut self, name: &str, arities: RangeInclusive<usize>, supplier: Supplier) {
        self.functions.entry(name.to_owned()).or_default().push(arities);
        self.foreign.extend((supplier == Supplier::Foreign).then(|| name.to_owned()));
    }

    pub fn add_type(&mut self, name: &str, supplier: Supplier) {
        self.types.insert(name.to_owned());
        self.foreign.extend((supplier == Supplier::Foreign).then(|| name.to_owned()));
    }

    /// Whether any of it is a host's or a plugin's.
    pub fn has_foreign_code(&self) -> bool {
        !self.foreign.is_empty()
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub(crate) fn takes(&self, name: &str, arity: usize) -> bool {
        self.functions.get(name).is_some_and(|all| all.iter().any(|arities| arities.contains(&arity)))
    }

    pub(crate) fn has_type(&self, name: &str) -> bool {
        self.types.contains(name)
    }

    /// It knows none of a host's or a plugin's type.
    pub(crate) fn has_method(&self, owner: &str, name: &str, arity: usize) -> bool {
        !self.foreign.contains(owner)
            && self.methods.as_ref().is_some_and(|methods| methods.has(owner, name, arity))
    }

    /// Whether a pattern of that name fits one of its types, which may leave out the `Box`.
    pub(crate) fn fits_pattern(&self, name: &str) -> bool {
        [name, &format!("{name}Box")].iter().any(|name| self.has_type(name) || COMPILED_TYPES.contains(name))
    }

    /// Whether the name may stand before a dot.
    pub(crate) fn has_members(&self, name: &str) -> bool {
        HOSTS.contains(&name) || self.has_type(name)
    }

    /// For a type, a function, or a method on a type's name.
    pub(crate) fn is_foreign(&self, name: &str) -> bool {
        self.foreign.contains(name)
            || name.split_once('.').is_some_and(|(owner, _)| self.foreign.contains(owner))
    }
}
