//! Which provider each type gets, and the verification that comes before a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nyash_kernel::{BoxClass, BoxDeclaration, BoxFactory, ClassId, Method, NativeMethod, arities};

use crate::Plugins;
use crate::config::{Policy, TypeTable};
use crate::source::{LibraryEntry, Role, Sources};

/// The types that have literals, each with the methods that a provider needs to build them.
const LITERALS: [(&str, &[&str]); 6] = [
    ("StringBox", &[]),
    ("IntegerBox", &[]),
    ("FloatBox", &[]),
    ("BoolBox", &[]),
    ("ArrayBox", &["push"]),
    ("MapBox", &["set"]),
];

pub(crate) fn literal_methods(name: &str) -> Option<&'static [&'static str]> {
    LITERALS.iter().find(|literal| literal.0 == name).map(|literal| literal.1)
}

/// The language itself makes the values of the other types that the kernel stores.
fn is_replaceable(name: &str) -> bool {
    literal_methods(name).is_some() || !ClassId::BUILTIN_NAMES.contains(&name)
}

/// The types that every program leans on. A project file that merely lists one does not replace it.
fn is_bootstrap(name: &str) -> bool {
    literal_methods(name).is_some() || name == "ConsoleBox"
}

/// Whether a library gets a type by listing it.
fn may_take(name: &str, table: &TypeTable, policy: Policy) -> bool {
    let is_reserved = match policy {
        Policy::PluginFirst => is_bootstrap(name),
        Policy::Compatible => literal_methods(name).is_some(),
        Policy::StaticOnly => return false,
    };
    table.allow_override || is_replaceable(name) && !is_reserved
}

pub(crate) struct Selector<'a> {
    plugins: &'a Plugins,
    factories: &'a [Arc<dyn BoxFactory>],
    /// The factories that offer each name. The last is its provider unless the configuration says otherwise.
    pub linked: BTreeMap<String, Vec<&'a dyn BoxFactory>>,
    pub sources: Arc<Sources>,
}

#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    Linked(&'a dyn BoxFactory),
    /// A place in [`Sources`].
    Dynamic(usize),
}

impl<'a> Selector<'a> {
    pub fn new(plugins: &'a Plugins, factories: &'a [Arc<dyn BoxFactory>]) -> Self {
        let mut linked = BTreeMap::<_, Vec<_>>::new();
        for factory in factories {
            for declaration in factory.declarations() {
                linked.entry(declaration.name).or_default().push(&**factory);
            }
        }
        Self { plugins, factories, linked, sources: Arc::new(Sources::new(plugins)) }
    }

    pub fn configured_names(&self) -> BTreeSet<&str> {
        let tables = &self.plugins.tables;
        let listed = self.sources.0.iter().flat_map(|source| source.names());
        let has_entry = |factory: &&dyn BoxFactory| tables.providers.contains_key(factory.id());
        let provided = self.linked.iter().filter(|(_, factories)| factories.iter().any(has_entry));
        let named =
            tables.types.keys().chain(tables.required_methods.keys()).chain(provided.map(|(name, _)| name));
        listed.chain(named.map(String::as_str)).collect()
    }

    /// Whether it is linked in, or in a `[libraries]` entry.
    pub fn has_provider(&self, name: &str) -> bool {
        self.linked.contains_key(name) || self.sources.libraries_of(name).next().is_some()
    }

    /// A box that nothing offers may be the one that a bad entry was meant to.
    pub fn check_unprovided(&self, named: &BTreeSet<&str>) -> Result<(), String> {
        let tables = &self.plugins.tables;
        let listing_faults = self.sources.0.iter().flat_map(|source| &source.listing_faults);
        let faults: Vec<_> =
            tables.nameless_faults.iter().chain(listing_faults).map(String::as_str).collect();
        match named.iter().find(|name| !self.has_provider(name) && !tables.types.contains_key(**name)) {
            Some(name) if !faults.is_empty() && tables.policy != Ok(Policy::StaticOnly) => {
                Err(format!("nothing provides {name}; passed over {}", faults.join("; ")))
            }
            _ => Ok(()),
        }
    }

    pub fn default_factory(&self, name: &str) -> Option<&'a dyn BoxFactory> {
        self.linked.get(name)?.last().copied()
    }

    /// The first of: a provider that overrides; the one that `[types]` names; a library that lists the box, if it may
    /// have it; the linked-in one. Finding the first loads libraries, so those are passed over unless `may_load`.
    pub fn choose(&self, name: &str, may_load: bool) -> Result<Option<Choice<'a>>, String> {
        let tables = &self.plugins.tables;
        let linked = self.default_factory(name).map(Choice::Linked);
        if self.plugins.keeps_builtin_types && (linked.is_some() || literal_methods(name).is_some()) {
            return Ok(linked);
        }
        let table = tables.types.get(name).cloned().transpose()?.unwrap_or_default();
        let policy = self.policy_for(name)?;
        let may_load = may_load && policy != Policy::StaticOnly;
        let overrider = if table.allow_override { self.overrider(name, may_load)? } else { None };
        let choice = match (overrider, &table.provider) {
            (Some(choice), _) => Some(choice),
            (None, Some(id)) => self.named_provider(name, id, &table, policy)?,
            (None, None) => self.library_for(name, &table, policy).map(Choice::Dynamic),
        };
        match choice.or(linked) {
            Some(Choice::Dynamic(source)) if !is_replaceable(name) => {
                Err(self.sources.0[source]
                    .cannot_load(name, "the language itself makes the values of this type"))
            }
            choice @ Some(Choice::Linked(factory)) => self.check_crate(name, factory.id()).map(|()| choice),
            choice => Ok(choice),
        }
    }

    /// A bad policy is no concern of a type that no library lists.
    fn policy_for(&self, name: &str) -> Result<Policy, String> {
        let is_listed = self.sources.0.iter().any(|source| source.lists(name));
        if is_listed { self.plugins.tables.policy.clone() } else { Ok(Policy::StaticOnly) }
    }

    fn overrider(&self, name: &str, may_load: bool) -> Result<Option<Choice<'a>>, String> {
        let mut found = Vec::new();
        for (id, _) in self.plugins.tables.providers.iter().filter(|(_, provider)| provider.overrides) {
            let is_its_library = |source: &LibraryEntry| source.id == *id && source.role != Role::Library;
            match self.sources.0.iter().position(is_its_library) {
                Some(source) if may_load && self.sources.0[source].exports(name)? => {
                    found.push((id, Choice::Dynamic(source)));
                }
                Some(_) => {}
                None => {
                    self.check_crate(name, id)?;
                    found.extend(self.linked_by_id(name, id).map(|factory| (id, Choice::Linked(factory))));
                }
            }
        }
        match found[..] {
            [(first, _), (second, _), ..] => Err(format!("{first} and {second} both override {name}")),
            _ => Ok(found.pop().map(|(_, choice)| choice)),
        }
    }

    fn named_provider(
        &self,
        name: &str,
        id: &str,
        table: &TypeTable,
        policy: Policy,
    ) -> Result<Option<Choice<'a>>, String> {
        match self.sources.0.iter().position(|source| source.id == id && source.lists(name)) {
            None => {
                self.check_crate(name, id)?;
                Ok(Some(Choice::Linked(self.linked_by_id(name, id)?)))
            }
            Some(_) if policy == Policy::StaticOnly => Ok(None),
            Some(_) if self.linked.contains_key(name) && is_bootstrap(name) && !table.allow_override => {
                Err(format!("{id} may replace {name} only with `allow_override = true` in [types.{name}]"))
            }
            Some(source) => Ok(Some(Choice::Dynamic(source))),
        }
    }

    /// The first library that lists the box and is present. An absent one is chosen, and so reported, only where
    /// nothing else could serve or the project has asked for a replacement.
    fn library_for(&self, name: &str, table: &TypeTable, policy: Policy) -> Option<usize> {
        let first = self.sources.libraries_of(name).next().filter(|_| may_take(name, table, policy));
        let is_required = table.allow_override || !self.linked.contains_key(name);
        let present =
            first.and_then(|_| self.sources.libraries_of(name).find(|(_, library)| !library.is_absent()));
        present.or(first.filter(|_| is_required)).map(|(index, _)| index)
    }

    /// The library that would have had a linked-in type, but for its file.
    pub fn absent_library(&self, name: &str) -> Option<&LibraryEntry> {
        let table = self.plugins.tables.types.get(name).cloned().transpose().ok()?.unwrap_or_default();
        let (_, library) = self.sources.libraries_of(name).next()?;
        let is_wanted = table.provider.is_none() && may_take(name, &table, self.policy_for(name).ok()?);
        (is_wanted && library.is_absent()).then_some(library)
    }

    /// Nothing can link a crate after the build, so one that `[providers]` names must be there already.
    fn check_crate(&self, name: &str, id: &str) -> Result<(), String> {
        let provider = self.plugins.tables.providers.get(id);
        let Some(crate_name) = provider.and_then(|provider| provider.crate_name.clone()).transpose()? else {
            return Ok(());
        };
        if self.factories.iter().any(|factory| factory.id() == id) && is_crate_of(id, &crate_name) {
            return Ok(());
        }
        Err(format!(
            "cannot take {name} from {id}: its crate `{crate_name}` is not linked in; \
             build that as a shared library, and give its `path` in place of `crate`"
        ))
    }

    fn linked_by_id(&self, name: &str, id: &str) -> Result<&'a dyn BoxFactory, String> {
        let offering = self.linked.get(name).into_iter().flatten().copied();
        offering.clone().find(|factory| factory.id() == id).ok_or_else(|| {
            let dynamic = self.sources.0.iter().filter(|source| source.lists(name)).map(|source| &*source.id);
            let known: Vec<_> = offering.map(|factory| factory.id()).chain(dynamic).collect();
            let hint =
                if known.is_empty() { String::new() } else { format!("; there is {}", known.join(", ")) };
            format!("[types.{name}] names the provider {id}, but no such provider has {name}{hint}")
        })
    }

    /// Loads the provider, and checks that it has the required methods itself.
    pub fn verify(&self, name: &str, choice: Choice) -> Result<(), String> {
        let tables = &self.plugins.tables;
        let of_type = tables.types.get(name).into_iter().flatten().flat_map(|table| &table.required_methods);
        let to_verify = tables.required_methods.get(name).map(Result::as_ref).transpose()?;
        let mut required = of_type.chain(to_verify.into_iter().flatten()).map(String::as_str);
        let (provider, missing) = match choice {
            Choice::Linked(factory) => {
                let class = factory.build_class(&BoxDeclaration::provided(name))?;
                (factory.id(), required.find(|&method| native_methods(&*class, method).next().is_none()))
            }
            Choice::Dynamic(source) => {
                let port = self.sources.0[source].port(name)?;
                let mut required = required.chain(literal_methods(name).unwrap_or_default().iter().copied());
                let is_missing =
                    |&method: &&str| !matches!(method, "birth" | "fini") && port.method(method).is_none();
                (&*port.library, required.find(is_missing))
            }
        };
        missing.map_or(Ok(()), |method| {
            Err(format!("{name} of {provider} lacks the required method `{method}`"))
        })
    }

    /// A loaded library may return any of its boxes, so each descriptor that it has must be right.
    pub fn verify_siblings(&self) -> Result<(), String> {
        for source in
            self.sources.0.iter().filter(|source| source.role == Role::Library && source.is_loaded())
        {
            for name in source.names().filter(|name| source.is_well_configured(name)) {
                if source.exports(name)? {
                    source.port(name)?;
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn native_methods<'a>(
    class: &'a dyn BoxClass,
    name: &'a str,
) -> impl Iterator<Item = &'a NativeMethod> {
    arities().filter_map(move |arity| match class.lookup_method(name, arity)? {
        Method::Native(method) => Some(method),
        Method::Declared(_) => None,
    })
}

/// Whether that crate can be where a linked-in provider comes from. Only the library's own can be told.
fn is_crate_of(provider: &str, crate_name: &str) -> bool {
    let Some((name, _)) = provider.strip_prefix("kernel:").and_then(|id| id.split_once('@')) else {
        return true;
    };
    // Hakorune's project files name a crate for each type.
    crate_name == "nyash-boxes" || crate_name.strip_prefix("nyash-plugin-base-") == Some(name)
}
