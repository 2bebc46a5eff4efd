//! A program's native code, made by clang before a session starts.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use nyash_aot::{Clang, Image, Plan, Precompiled, Settings};
use nyash_kernel::{Engine, JitSettings, Session};
use nyash_vm::Vm;

use crate::dump::internal;
use crate::stack::on_large_stack;
use crate::{Error, Program, Result};

/// The images that a program's sessions have asked for.
#[derive(Default)]
pub(crate) struct Images {
    /// Without one, it is sought on the path.
    clang: Option<PathBuf>,
    built: Mutex<Vec<(Settings, Image<'static>)>>,
}

impl Images {
    pub fn new(clang: Option<PathBuf>) -> Self {
        Self { clang, ..Self::default() }
    }
}

impl Program {
    /// For a session that runs as the command does.
    pub(crate) fn whole_run_settings(&self, has_time_limit: bool) -> Settings {
        let interruptible =
            has_time_limit || self.runtime().has_clean_up() || self.runtime().program().has_workers;
        Settings { optimize: self.0.jit.optimize, host_calls: self.0.has_host_code(), interruptible }
    }

    pub(crate) fn plan(&self, settings: Settings) -> Result<Plan> {
        on_large_stack(|| Plan::new(self.0.code.mir(), settings).map_err(internal))
    }

    pub(crate) fn build_image(&self, settings: Settings) -> Result<Image<'static>> {
        let clang = self.0.images.clang.as_deref().map_or_else(Clang::find, Clang::named);
        let clang = clang.map_err(Error::Setup)?;
        self.plan(settings)?.build(&clang).map_err(Error::Setup)
    }

    pub(crate) fn llvm_engine(&self, session: &Session, host_calls: bool) -> Result<Rc<dyn Engine>> {
        let (optimize, interruptible) = (session.jit_settings().optimize, session.limits().interruptible);
        let settings = Settings { optimize, host_calls, interruptible };
        let mut built = self.0.images.built.lock().unwrap_or_else(PoisonError::into_inner);
        let image = match built.iter().find(|known| known.0 == settings) {
            Some(known) => &known.1,
            None => &built.push_mut((settings, self.build_image(settings)?)).1,
        };
        // SAFETY: it was built from this program, for these settings.
        unsafe { self.engine_with(image, session) }
    }

    /// # Safety
    /// As for [`Precompiled::link`].
    pub(crate) unsafe fn engine_with(&self, image: &Image, session: &Session) -> Result<Rc<dyn Engine>> {
        // The code exists already, so nothing need get hot first.
        session.set_jit_settings(JitSettings { threshold: 0, ..session.jit_settings() });
        // SAFETY: by the contract, and a VM serves one session.
        let tier = unsafe { Precompiled::link(image, session) }.map_err(Error::Setup)?;
        Ok(Rc::new(Vm::new(session, self.0.code.bytecode.clone(), Some(Box::new(tier)))))
    }
}
