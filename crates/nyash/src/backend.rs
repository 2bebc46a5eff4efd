//! The choice of an engine. This is the only module that knows them.

use std::fmt;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use nyash_kernel::{Callers, Engine, NyashRuntime, Pace, Session};
use nyash_mir::MirModule;
use nyash_vm::{BytecodeModule, Vm};

use crate::{Error, Result};

/// What runs a session. All give the same output, errors, finaliser order and exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Walks the tree.
    Interpreter,
    /// Runs bytecode, and makes no native code. The default where there is no JIT.
    Vm,
    /// The VM, with hot code compiled by Cranelift. The default.
    Jit,
    /// Compiles the whole program through clang before it starts. It needs the feature `llvm`.
    Llvm,
}

impl Default for Backend {
    fn default() -> Self {
        if has_jit() { Self::Jit } else { Self::Vm }
    }
}

fn has_jit() -> bool {
    cfg_select! {
        feature = "jit" => nyash_jit::is_supported(),
        _ => false,
    }
}

impl Backend {
    pub const ALL: [Self; 4] = [Self::Jit, Self::Vm, Self::Interpreter, Self::Llvm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Vm => "vm",
            Self::Jit => "jit",
            Self::Llvm => "llvm",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|backend| backend.name() == name);
        found.ok_or_else(|| Error::Setup(format!("no backend named `{name}`")))
    }
}

/// The compiled code that the sessions of one program share, on any thread. Each function is compiled at its first use.
pub(crate) struct SharedCode {
    pub bytecode: Arc<BytecodeModule>,
    #[cfg(feature = "jit")]
    native: Arc<nyash_jit::SharedJit>,
}

impl SharedCode {
    pub fn new(runtime: Arc<NyashRuntime>) -> Self {
        let mir = Arc::new(MirModule::new(runtime));
        Self {
            #[cfg(feature = "jit")]
            native: Arc::new(nyash_jit::SharedJit::new(mir.clone(), None)),
            bytecode: Arc::new(BytecodeModule::new(mir)),
        }
    }

    pub fn mir(&self) -> &Arc<MirModule> {
        self.bytecode.mir()
    }
}

#[cfg(feature = "jit")]
impl crate::Program {
    /// For the command's profiler: makes the VM and the JIT's code keep the chain of [`nyash_kernel::Activity`]. It must come before
    /// the first session.
    #[doc(hidden)]
    pub fn trace(&self, witness: Arc<dyn nyash_jit::Witness>) -> Arc<BytecodeModule> {
        let code = &self.0.code;
        code.native.set_witness(witness);
        code.bytecode.trace();
        code.bytecode.clone()
    }
}

/// An engine for one session, whose JIT settings and limits are in place.
#[cfg_attr(not(feature = "jit"), allow(unused_variables))]
pub(crate) fn engine(
    backend: Backend,
    code: &SharedCode,
    session: &Session,
    callers: Callers,
    pace: Pace,
) -> Result<Rc<dyn Engine>> {
    match backend {
        Backend::Interpreter => Ok(Rc::new(nyash_interpreter::Interpreter)),
        Backend::Vm => Ok(Rc::new(Vm::new(session, code.bytecode.clone(), None))),
        #[cfg(feature = "jit")]
        Backend::Jit if has_jit() => {
            let jit = nyash_jit::Jit::new(code.native.clone(), callers, pace);
            Ok(Rc::new(Vm::new(session, code.bytecode.clone(), Some(Box::new(jit)))))
        }
        Backend::Jit => Err(Error::Setup("this build has no JIT; choose the `vm` backend".into())),
        Backend::Llvm if cfg!(feature = "llvm") => Err(Error::Setup(
            "the `llvm` backend compiles only whole programs, so a prompt needs another".into(),
        )),
        Backend::Llvm => Err(Error::Setup("the `llvm` backend needs the feature `llvm`".into())),
    }
}
