//! What a back end tells the optimiser.

use nyash_kernel::Crossing;

use crate::Pass;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Without this there is no inference across the program, no inlining and no pass.
    pub optimize: bool,
    /// Other code may call functions and hand in values unannounced, so the program is not all there is.
    pub open_world: bool,
    /// Every loop needs a safepoint.
    pub interruptible: bool,
    /// The time that compiling takes counts as the program's. So a call with many classes goes through a
    /// [`crate::low::MethodTable`], and a large function that has been compiled is not inlined as well.
    pub is_thrifty: bool,
    /// Verifies the IR after each pass.
    pub verify: bool,
    /// The code tests each claim of inference where it relies on it.
    pub check_proofs: bool,
    /// Each function comes with its [`crate::low::Function::places`].
    pub notes_places: bool,
    /// Leaves a pass out, so that a test can show that it depends on the pass.
    pub without: Option<Pass>,
    /// Keeps the text of each function at that stage, for [`crate::Optimizer::listing`].
    pub list: Option<Stage>,
    pub budget: Budget,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            optimize: true,
            open_world: false,
            interruptible: false,
            is_thrifty: true,
            verify: cfg!(debug_assertions),
            check_proofs: false,
            notes_places: false,
            without: None,
            list: None,
            budget: Budget::WHILE_RUNNING,
        }
    }
}

/// What a host that announces its crossings has done so far.
#[derive(Clone, Copy)]
pub struct HostWorld<'a> {
    /// The session's number for the world, by which code knows that it still lasts.
    pub number: u64,
    pub crossings: &'a [Crossing],
}

/// An IR, once its passes have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Typed,
    Low,
}

/// Limits on work, in the units of [`nyash_infer::Meter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// For solving the whole program, besides what its size earns. Past it, the world is open.
    pub inference: usize,
    /// The most that one request may take, the back end's share included. What is spent comes back slowly, with each
    /// request, so all of them together take time in proportion to the code that gets hot.
    pub compiling: usize,
    /// The instructions of MIR in the callees that one request takes in.
    pub callees: usize,
    /// The instructions of one function, in any IR.
    pub function_size: usize,
}

impl Budget {
    /// Inference gets about a fifth of a second, and a request about two. Register allocation is quadratic in a function
    /// that holds many values, and takes about a second at this size.
    pub const WHILE_RUNNING: Self =
        Self { inference: 2_000_000, compiling: 20_000_000, callees: 3_000, function_size: 30_000 };

    /// Compiles whatever it is asked to.
    pub const fn only_on_inference(self) -> Self {
        Self { compiling: usize::MAX, callees: usize::MAX, function_size: usize::MAX, ..self }
    }
}
