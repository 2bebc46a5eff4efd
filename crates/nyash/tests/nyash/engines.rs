//! The engines that every test runs on. The command's tests use this table too.

use nyash::{Backend, JitSettings, Nyash};

#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub name: &'static str,
    pub backend: Backend,
    /// With a threshold, a function that fails to compile is also an error.
    pub threshold: Option<u32>,
}

pub const ENGINES: &[Engine] = &[
    Engine { name: "interpreter", backend: Backend::Interpreter, threshold: None },
    Engine { name: "vm", backend: Backend::Vm, threshold: None },
    Engine { name: "jit", backend: Backend::Jit, threshold: None },
    Engine { name: "jit-eager", backend: Backend::Jit, threshold: Some(0) },
];

#[allow(dead_code, reason = "each test binary uses one of these")]
impl Engine {
    pub fn configure(self, nyash: Nyash) -> Nyash {
        let jit = match self.threshold {
            Some(threshold) => JitSettings { threshold, only: true, ..JitSettings::default() },
            None => JitSettings::default(),
        };
        nyash.backend(self.backend).jit_settings(jit)
    }

    pub fn flags(self) -> Vec<String> {
        let jit =
            self.threshold.into_iter().flat_map(|n| [format!("--jit-threshold={n}"), "--jit-only".into()]);
        [format!("--backend={}", self.backend)].into_iter().chain(jit).collect()
    }
}
