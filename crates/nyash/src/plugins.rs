//! What a project's plugins provide, and whether they work.

use nyash_plugin::Plugins;
pub use nyash_plugin::{Check, Selection, Verdict};
use nyash_project::{Project, Warning};

use crate::{Error, Nyash, Result, Source};

/// The bad entries among a project's plugin tables.
pub fn warnings(project: &Project) -> Vec<Warning> {
    let read = project.source().and_then(|file| Plugins::read(file).ok());
    read.map(|(_, warnings)| warnings).unwrap_or_default()
}

impl Nyash {
    /// Each type with the provider that the source's project gives it.
    pub fn providers(&self, source: &Source) -> Result<Vec<Selection>> {
        let plugins = self.plugins_of(&self.project(source)?);
        plugins.and_then(|plugins| plugins.list(self.providers.factories())).map_err(Error::Setup)
    }

    /// Loads and tries the shared libraries of the source's project, or the one with that name or path.
    pub fn verify_plugins(&self, source: &Source, only: Option<&str>) -> Result<Vec<Check>> {
        if !self.may_load_libraries() {
            return Err(Error::Setup("plugins are turned off, so none can be verified".into()));
        }
        let plugins = self.plugins_of(&self.project(source)?);
        plugins.and_then(|plugins| plugins.verify(self.providers.factories(), only)).map_err(Error::Setup)
    }

    pub(crate) fn plugins_of(&self, project: &Project) -> Result<Plugins, String> {
        let (plugins, _) = project.source().map(Plugins::read).transpose()?.unwrap_or_default();
        Ok(if self.may_load_libraries() { plugins } else { plugins.static_only() })
    }

    fn may_load_libraries(&self) -> bool {
        self.plugins && !self.sandbox
    }
}
