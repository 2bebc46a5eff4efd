//! What a project file means to a run once the imports are found. It is also all of that file that an executable holds.

use std::sync::Arc;

use nyash_kernel::{ErrorKind, NativeMethod, NyashRuntimeBuilder, Provider};
use nyash_model::{Library, Supplier};
use nyash_project::{Fault, Project};

use crate::Nyash;

#[derive(Clone, Default)]
#[cfg_attr(feature = "llvm", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Setup {
    #[cfg(feature = "plugins")]
    pub plugins: nyash_plugin::Plugins,
    /// What its shared libraries may provide. An executable keeps this list, so that its names mean what they did in the build.
    pub plugin_types: Vec<String>,
    /// Defaults for the environment.
    pub variables: Vec<(String, String)>,
    pub unusable_variables: Vec<(String, Fault)>,
}

impl Nyash {
    pub(crate) fn setup(&self, project: &Project) -> Result<Setup, String> {
        #[cfg(feature = "plugins")]
        let plugins = match self.plugins_of(project)? {
            plugins if project.is_incidental() => plugins.keeping_builtin_types(),
            plugins => plugins,
        };
        Ok(Setup {
            #[cfg(feature = "plugins")]
            plugin_types: plugins.dynamic_types(self.providers.factories()),
            #[cfg(not(feature = "plugins"))]
            plugin_types: Vec::new(),
            #[cfg(feature = "plugins")]
            plugins,
            variables: project.env().to_vec(),
            unusable_variables: project.unusable_env().to_vec(),
        })
    }
}

impl Setup {
    pub fn library(&self, linked: &NyashRuntimeBuilder) -> Library {
        let mut library = linked.library();
        self.plugin_types.iter().for_each(|name| library.add_type(name, Supplier::Foreign));
        library
    }

    /// The linked-in providers, then those that the project selects for this program, or for one still to come.
    #[cfg_attr(not(feature = "plugins"), allow(unused_variables))]
    pub fn providers(
        &self,
        linked: &NyashRuntimeBuilder,
        program: Option<&nyash_model::Program>,
    ) -> Result<NyashRuntimeBuilder, String> {
        let mut providers = linked.clone();
        if let Some(get) = self.guarded_variables(linked) {
            providers = providers.with_factory(Arc::new(Provider::new("project:env").function(get)));
        }
        #[cfg(feature = "plugins")]
        let providers = match program {
            Some(program) => self.plugins.install(providers, program)?,
            None => self.plugins.install_ahead(providers)?,
        };
        Ok(providers)
    }

    /// An `env.get` that raises where it would have given a bad default, if there are any.
    fn guarded_variables(&self, linked: &NyashRuntimeBuilder) -> Option<NativeMethod> {
        let unusable = Some(self.unusable_variables.clone()).filter(|unusable| !unusable.is_empty())?;
        let mut functions = linked.factories().iter().flat_map(|factory| factory.externs());
        let get = functions.rfind(|function| function.name == "env.get" && function.arity.accepts(1))?;
        Some(NativeMethod::new("env.get", 1, move |session, this, args| {
            let value = get.call(session, this, args)?;
            match unusable.iter().find(|(name, _)| args[0].as_str() == Some(name)) {
                Some((_, fault)) if value.is_null() => Err(session.raise(ErrorKind::Value, fault)),
                _ => Ok(value),
            }
        }))
    }
}
