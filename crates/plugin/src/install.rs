//! What a choice of providers adds to a runtime, and how it is shown.
//!
//! A type is *needed* when the program names it or it has literals. What is wrong with a needed type stops the run.
//! Any other type costs nothing: its class is registered, but its library stays closed until someone makes one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use nyash_kernel::{BoxClass, BoxDeclaration, BoxFactory, NativeMethod, NyashRuntimeBuilder};
use nyash_model::Program;
use nyash_model::hir::HIDDEN;

use crate::Plugins;
use crate::call::readers;
use crate::class::PluginClass;
use crate::select::{Choice, Selector, literal_methods, native_methods};
use crate::source::{Role, Sources};
use crate::value_class::ValueClass;

/// A line of `nyash plugin list`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub type_name: String,
    pub provider: String,
    /// For a shared library: its file, or why there is none. For a linked-in provider that stands in for one: why.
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
        if self.tables.is_empty() {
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

    /// Notes which libraries are absent now, so that each type keeps its provider wherever these tables go.
    pub fn settle(&mut self) {
        let absent = Sources::new(self).0.into_iter().filter(|source| source.is_absent());
        self.absent_libraries = Some(absent.map(|source| source.id).collect());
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
        names.extend(selector.linked.keys().map(String::as_str).filter(|name| !name.starts_with(HIDDEN)));
        let mut selections = Vec::new();
        for name in names {
            if !selector.has_provider(name) && matches!(self.tables.types.get(name), Some(Err(_))) {
                continue;
            }
            let (provider, library) = match selector.choose(name, true)? {
                None => continue,
                Some(Choice::Linked(factory)) => {
                    let absent = selector.absent_library(name);
                    let why = absent.and_then(|source| {
                        Some(format!("in place of {}: {}", source.id, source.find().err()?))
                    });
                    (factory.id(), why.map(Err))
                }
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

impl Selector<'_> {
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
        let class: Arc<dyn BoxClass> = if readers(name).is_some() {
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
