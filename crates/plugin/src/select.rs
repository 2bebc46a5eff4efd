//! Which provider each type gets, and the verification that comes before a run.
//!
//! A type is *needed* when the program names it or it has literals. What is wrong with a needed type stops the run.
//! Any other type costs nothing: its class is registered, but its library stays closed until someone makes one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use nyash_kernel::{
    BoxClass, BoxDeclaration, BoxFactory, ClassId, Method, NativeMethod, NyashRuntimeBuilder, arities,
};
use nyash_model::Program;

use crate::Plugins;
use crate::class::PluginClass;
use crate::config::Policy;
use crate::source::{Role, Sources};
use crate::value_class::{self, ValueClass};

/// The types that have literals, each with the methods that a provider needs to build them.
const LITERALS: [(&str, &[&str]); 6] = [
    ("StringBox", &[]),
    ("IntegerBox", &[]),
    ("FloatBox", &[]),
    ("BoolBox", &[]),
    ("ArrayBox", &["push"]),
    ("MapBox", &["set"]),
];

fn literal_methods(name: &str) -> Option<&'static [&'static str]> {
    LITERALS.iter().find(|literal| literal.0 == name).map(|literal| literal.1)
}

/// A line of `nyash plugin list`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub type_name: String,
    pub provider: String,
    /// For a shared library: its file, or why there is none.
    pub library: Option<Result<PathBuf, String>>,
}

impl Plugins {
    /// Adds the providers that the configuration selects to those that the builder has, and loads and verifies the
    /// libraries that the program needs.
    pub fn install(
        &self,
        builder: NyashRuntimeBuilder,
        program: &Program,
    ) -> Result<NyashRuntimeBuilder, String> {
        let named = program.library_types.iter().map(|&name| &program[name]).collect();
        self.install_for(builder, named)
    }

    /// As `install`, for a program that is still to come, as at the prompt: it is taken to name the types of
    /// `[types]`, stray keys aside. Where built-in types are kept, it is taken to name none.
    pub fn install_ahead(&self, builder: NyashRuntimeBuilder) -> Result<NyashRuntimeBuilder, String> {
        let linked = Selector::new(self, builder.factories()).linked.into_keys().collect::<BTreeSet<_>>();
        let named = self
            .tables
            .types
            .iter()
            .filter(|(name, table)| linked.contains(*name) || table.is_ok() && !self.keeps_builtin_types);
        self.install_for(builder, named.map(|(name, _)| &**name).collect())
    }

    fn install_for(
        &self,
        builder: NyashRuntimeBuilder,
        named: BTreeSet<&str>,
    ) -> Result<NyashRuntimeBuilder, String> {
        let tables = &self.tables;
        if tables.types.is_empty() && tables.libraries.is_empty() && tables.nameless_faults.is_empty() {
            return Ok(builder);
        }
        let selector = Selector::new(self, builder.factories());
        selector.check_unprovided(&named)?;
        let mut factories = Vec::new();
        for name in selector.configured_names() {
            let is_needed = named.contains(name) || literal_methods(name).is_some();
            match selector.choose(name, is_needed) {
                Ok(Some(choice)) => {
                    let is_kept = self.keeps_builtin_types && matches!(choice, Choice::Linked(_));
                    if is_needed && !is_kept {
                        selector.verify(name, choice)?;
                    }
                    factories.extend(selector.factory(name, choice)?);
                }
                Err(message) if is_needed => return Err(message),
                Ok(None) | Err(_) => {}
            }
        }
        selector.verify_siblings()?;
        Ok(factories.into_iter().fold(builder, NyashRuntimeBuilder::with_factory))
    }

    /// The types that a shared library may provide. It loads nothing.
    pub fn dynamic_types(&self, linked: &[Arc<dyn BoxFactory>]) -> Vec<String> {
        let selector = Selector::new(self, linked);
        let has_overrider =
            selector.sources.0.iter().any(|source| source.role == Role::Provider { overrides: true });
        let is_dynamic = |name: &&str| {
            matches!(selector.choose(name, false), Ok(Some(Choice::Dynamic(_))))
                || has_overrider && self.tables.allows_override(name)
        };
        selector.configured_names().into_iter().filter(is_dynamic).map(String::from).collect()
    }

    /// Each type with its provider, in order. It loads only providers with `override`, to see what they export.
    pub fn list(&self, linked: &[Arc<dyn BoxFactory>]) -> Result<Vec<Selection>, String> {
        let selector = Selector::new(self, linked);
        let mut names = selector.configured_names();
        names.extend(selector.linked.keys().map(String::as_str));
        let mut selections = Vec::new();
        for name in names {
            if !selector.has_provider(name) && matches!(self.tables.types.get(name), Some(Err(_))) {
                continue;
            }
            let (provider, library) = match selector.choose(name, true)? {
                None => continue,
                Some(Choice::Linked(factory)) => (factory.id(), None),
                Some(Choice::Dynamic(source)) => {
                    let source = &selector.sources.0[source];
                    (&*source.id, Some(source.find().map(PathBuf::from)))
                }
            };
            selections.push(Selection { type_name: name.into(), provider: provider.into(), library });
        }
        Ok(selections)
    }
}

pub(crate) struct Selector<'a> {
    plugins: &'a Plugins,
    /// The factories that offer each name. The last is its provider unless the configuration says otherwise.
    linked: BTreeMap<String, Vec<&'a dyn BoxFactory>>,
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
        Self { plugins, linked, sources: Arc::new(Sources::new(plugins)) }
    }

    pub fn configured_names(&self) -> BTreeSet<&str> {
        let listed = self.sources.0.iter().flat_map(|source| source.names());
        listed.chain(self.plugins.tables.types.keys().map(String::as_str)).collect()
    }

    /// Whether it is linked in, or in a `[libraries]` entry.
    fn has_provider(&self, name: &str) -> bool {
        let mut libraries = self.sources.0.iter().filter(|source| source.role == Role::Library);
        self.linked.contains_key(name) || libraries.any(|library| library.lists(name))
    }

    /// A box that nothing offers may be the one that a bad entry was meant to.
    fn check_unprovided(&self, named: &BTreeSet<&str>) -> Result<(), String> {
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

    fn default_factory(&self, name: &str) -> Option<&'a dyn BoxFactory> {
        self.linked.get(name)?.last().copied()
    }

    /// The first of: a provider that overrides; the one that `[types]` names; a library that lists the box, if it may
    /// have it; the linked-in one. Finding the first loads libraries, so it is skipped unless `may_load`.
    pub fn choose(&self, name: &str, may_load: bool) -> Result<Option<Choice<'a>>, String> {
        let tables = &self.plugins.tables;
        let linked = self.default_factory(name);
        if self.plugins.keeps_builtin_types && (linked.is_some() || literal_methods(name).is_some()) {
            return Ok(linked.map(Choice::Linked));
        }
        let table = tables.types.get(name).cloned().transpose()?.unwrap_or_default();
        let is_listed = self.sources.0.iter().any(|source| source.lists(name));
        let policy = if is_listed { tables.policy.clone()? } else { Policy::StaticOnly };
        let is_dynamic = policy != Policy::StaticOnly;
        let is_replaceable = literal_methods(name).is_some() || !ClassId::BUILTIN_NAMES.contains(&name);
        let sources = &self.sources.0;
        let overrider =
            if is_dynamic && may_load && table.allow_override { self.overrider(name)? } else { None };

        let source = match (overrider, &table.provider) {
            (Some(source), _) => Some(source),
            (None, Some(id)) => {
                match sources.iter().position(|source| source.id == *id && source.lists(name)) {
                    None => return self.linked_by_id(name, id).map(|factory| Some(Choice::Linked(factory))),
                    Some(_) if !is_dynamic => None,
                    Some(_) if linked.is_some() && !table.allow_override => {
                        return Err(format!(
                            "{id} may replace {name} only with `allow_override = true` in [types.{name}]"
                        ));
                    }
                    source => source,
                }
            }
            (None, None) => {
                let is_compatible = policy == Policy::Compatible && literal_methods(name).is_none();
                let is_free = linked.is_none() && literal_methods(name).is_none();
                let may_take =
                    is_dynamic && (table.allow_override || is_replaceable && (is_free || is_compatible));
                sources
                    .iter()
                    .position(|source| may_take && source.role == Role::Library && source.lists(name))
            }
        };
        match source {
            Some(source) if !is_replaceable => {
                Err(sources[source].cannot_load(name, "the language itself makes the values of this type"))
            }
            Some(source) => Ok(Some(Choice::Dynamic(source))),
            None => Ok(linked.map(Choice::Linked)),
        }
    }

    fn overrider(&self, name: &str) -> Result<Option<usize>, String> {
        let mut found: Option<usize> = None;
        for (index, source) in self.sources.0.iter().enumerate() {
            if source.role == (Role::Provider { overrides: true })
                && source.exports(name)?
                && let Some(first) = found.replace(index)
            {
                return Err(format!("{} and {} both override {name}", self.sources.0[first].id, source.id));
            }
        }
        Ok(found)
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
        let table = self.plugins.tables.types.get(name).and_then(|table| table.as_ref().ok());
        let mut required = table.iter().flat_map(|table| &table.required_methods).map(String::as_str);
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
    fn verify_siblings(&self) -> Result<(), String> {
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

    /// What must be added to the runtime for a choice to hold.
    fn factory(&self, name: &str, choice: Choice) -> Result<Option<Arc<dyn BoxFactory>>, String> {
        let declaration = BoxDeclaration::provided(name);
        let linked = self.default_factory(name);
        let source = match choice {
            Choice::Linked(factory) if linked.is_some_and(|linked| linked.id() == factory.id()) => {
                return Ok(None);
            }
            Choice::Linked(factory) => {
                let class = factory.build_class(&declaration)?;
                return Ok(Some(Arc::new(Selected { id: factory.id().into(), class, externs: Vec::new() })));
            }
            Choice::Dynamic(source) => source,
        };
        let linked = linked.map(|factory| factory.build_class(&declaration)).transpose()?;
        let externs = linked.as_deref().map(static_methods).unwrap_or_default();
        let class: Arc<dyn BoxClass> = if value_class::readers(name).is_some() {
            Arc::new(ValueClass::new(
                linked,
                self.sources.0[source].port(name)?.clone(),
                self.sources.clone(),
            ))
        } else {
            Arc::new(PluginClass::new(name, self.sources.clone(), source))
        };
        Ok(Some(Arc::new(Selected { id: self.sources.0[source].id.clone(), class, externs })))
    }
}

fn native_methods<'a>(class: &'a dyn BoxClass, name: &'a str) -> impl Iterator<Item = &'a NativeMethod> {
    arities().filter_map(move |arity| match class.lookup_method(name, arity)? {
        Method::Native(method) => Some(method),
        Method::Declared(_) => None,
    })
}

/// What worked on the name of a replaced type, as `MathBox.sqrt(2)` does, goes on working through a new instance.
fn static_methods(replaced: &dyn BoxClass) -> Vec<Arc<NativeMethod>> {
    let is_static = |name: &&str| native_methods(replaced, name).any(|method| method.ignores_receiver);
    let through_instance = |name: &str| {
        let (owner, name) = (replaced.name().to_owned(), name.to_owned());
        let method = NativeMethod::new(format!("{owner}.{name}"), 0.., move |session, _, args| {
            session.call_method(&session.ny_new_box(session.provided_class(&owner)?, &[])?, &name, args)
        });
        Arc::new(method.ignoring_receiver())
    };
    replaced.method_names().into_iter().filter(is_static).map(through_instance).collect()
}

/// A provider, as far as it was chosen for one type.
struct Selected {
    id: String,
    class: Arc<dyn BoxClass>,
    externs: Vec<Arc<NativeMethod>>,
}

impl BoxFactory for Selected {
    fn id(&self) -> &str {
        &self.id
    }

    fn declarations(&self) -> Vec<BoxDeclaration> {
        vec![BoxDeclaration::provided(self.class.name())]
    }

    fn build_class(&self, _: &BoxDeclaration) -> Result<Arc<dyn BoxClass>, String> {
        Ok(self.class.clone())
    }

    fn externs(&self) -> Vec<Arc<NativeMethod>> {
        self.externs.clone()
    }
}
