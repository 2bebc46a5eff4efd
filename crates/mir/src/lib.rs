//! The form that the VM, the JIT and the LLVM compiler all start from.
//!
//! ```text
//! model ─ join::build ─ JoinIR ─ lower ─ MIR
//! ```
//! JoinIR is a function's control skeleton: nested scopes and loops, with instructions on variables as leaves, where
//! every join states its parameters. Lowering turns joins into blocks and parameters into phis, which is the only SSA
//! construction in the project, and writes the releases for every way out.
//!
//! In MIR, arguments are borrowed and results are owned. Every owned value is released or moved exactly once on every
//! path, and an instruction that can raise names the block that its error goes to.

mod count;
pub mod dot;
pub mod effects;
mod function;
pub mod graph;
pub mod join;
mod liveness;
mod lower;
mod op;
mod perform;
pub mod print;
mod resume;
mod sources;
pub mod verify;

use std::sync::{Arc, OnceLock};

pub use count::{Count, End};
pub use function::{Home, MirFunction, MirLoop, ValueInfo};
pub use liveness::Liveness;
use nyash_kernel::NyashRuntime;
use nyash_model::FunctionId;
pub use op::{Callable, Event, Expectation, Op, Place, Side, Test};
pub use perform::perform;
pub use resume::{Position, finish_block};
pub use sources::Sources;

/// Lowers the functions of a program.
pub struct MirCompiler<'a> {
    runtime: &'a NyashRuntime,
}

impl<'a> MirCompiler<'a> {
    pub fn new(runtime: &'a NyashRuntime) -> Self {
        Self { runtime }
    }

    pub fn join_ir(&self, id: FunctionId) -> join::JoinFunction {
        join::build(self.runtime, id)
    }

    pub fn compile(&self, id: FunctionId) -> MirFunction {
        let function = lower::lower(&self.join_ir(id));
        if cfg!(debug_assertions)
            && let Err(fault) = function.verify()
        {
            panic!("{fault} in\n{}", print::function(self.runtime.program(), &function));
        }
        function
    }
}

/// A program's MIR, which sessions share. A function is lowered when it is first asked for.
pub struct MirModule {
    runtime: Arc<NyashRuntime>,
    functions: Vec<OnceLock<Box<MirFunction>>>,
}

impl MirModule {
    pub fn new(runtime: Arc<NyashRuntime>) -> Self {
        Self { functions: runtime.fn_space().iter().map(|_| OnceLock::new()).collect(), runtime }
    }

    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        &self.runtime
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn function(&self, id: FunctionId) -> &MirFunction {
        self.functions[id.0 as usize].get_or_init(|| Box::new(MirCompiler::new(&self.runtime).compile(id)))
    }

    /// Whether asking for a function would first have to make it.
    pub fn is_pending(&self, id: FunctionId) -> bool {
        self.functions[id.0 as usize].get().is_none()
    }
}
