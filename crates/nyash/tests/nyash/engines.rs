//! The engines that every test runs on. The command's tests use this table too.
#![allow(dead_code, reason = "each test binary uses only some of this")]

use nyash::{Backend, JitSettings, Nyash};

#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub name: &'static str,
    pub backend: Backend,
    /// With a threshold, a function that fails to compile is also an error.
    pub threshold: Option<u32>,
    /// Compiled code checks the proofs that it relies on, in this world.
    pub checks: Option<World>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    Closed,
    Open,
}

pub const ENGINES: &[Engine] = &[
    Engine::of("interpreter", Backend::Interpreter),
    Engine::of("vm", Backend::Vm),
    Engine::of("jit", Backend::Jit),
    Engine { threshold: Some(0), ..Engine::of("jit-eager", Backend::Jit) },
];

/// These never reuse a cell, so they are for whole programs, and not for tests of limits.
pub const CHECKED: &[Engine] = &[
    Engine { threshold: Some(0), checks: Some(World::Closed), ..Engine::of("jit-checked", Backend::Jit) },
    Engine { threshold: Some(0), checks: Some(World::Open), ..Engine::of("jit-open", Backend::Jit) },
];

impl Engine {
    pub const fn of(name: &'static str, backend: Backend) -> Self {
        Self { name, backend, threshold: None, checks: None }
    }

    pub fn configure(self, nyash: Nyash) -> Nyash {
        let default = JitSettings::default();
        nyash.backend(self.backend).jit_settings(JitSettings {
            threshold: self.threshold.unwrap_or(default.threshold),
            only: self.threshold.is_some(),
            check_proofs: self.checks.is_some(),
            open_world: self.checks == Some(World::Open),
            ..default
        })
    }

    pub fn flags(self) -> Vec<String> {
        let mut flags = vec![format!("--backend={}", self.backend)];
        flags.extend(
            self.threshold.into_iter().flat_map(|n| [format!("--jit-threshold={n}"), "--jit-only".into()]),
        );
        flags.extend(self.checks.map(|_| "--jit-check".into()));
        flags.extend((self.checks == Some(World::Open)).then(|| "--jit-open-world".into()));
        flags
    }
}
