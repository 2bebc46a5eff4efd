//! The passes, and their order.
//!
//! Each opens with what it keeps true, why that is sound, and an example. What an instruction may do is never decided here:
//! the passes ask [`crate::typed::Typed::effects`]. Each has a file test in `tests/optimiser` that fails without it.

mod borrow;
mod carriers;
mod checks;
mod cleanup;
mod counters;
mod editor;
mod flatten;
mod fuse;
mod hoist;
mod intervals;
mod joins;
mod layout;
mod lifetimes;
mod lift;
mod loads;
pub mod loops;
mod ranges;
mod safepoints;
mod scalar;
mod selects;
mod split;
mod streamline;
mod thread;
mod views;
mod walks;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use nyash_infer::Solver;
use nyash_mir::graph::Graph;
use nyash_mir::verify;

use crate::Settings;
use crate::low::LowGraph;
use crate::typed::TypedGraph;

/// Replacing one box with its fields may free another, so the passes on counts and boxes repeat.
const MAX_ROUNDS: usize = 4;

macro_rules! passes {
    ($($pass:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Pass {
            $($pass),*
        }

        impl Pass {
            pub const ALL: &[Self] = &[$(Self::$pass),*];

            /// That of its module.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$pass => $name),*
                }
            }
        }
    };
}

passes! {
    Cleanup "cleanup"
    Safepoints "safepoints"
    Fuse "fuse"
    Borrow "borrow"
    Joins "joins"
    Carriers "carriers"
    Scalar "scalar"
    Views "views"
    Loads "loads"
    Counters "counters"
    Walks "walks"
    Thread "thread"
    Flatten "flatten"
    Streamline "streamline"
    Lift "lift"
    Split "split"
    Checks "checks"
    Ranges "ranges"
    Selects "selects"
    Hoist "hoist"
    Layout "layout"
}

/// How many times each pass has changed a graph.
pub type PassChanges = BTreeMap<Pass, usize>;

pub fn optimise_typed(
    graph: &mut TypedGraph,
    solver: &mut Solver,
    settings: Settings,
    changes: &mut PassChanges,
) -> Result<(), String> {
    let verify = |graph: &TypedGraph| verify::verify(graph, |value| value.ownership);
    let mut runner = Runner { graph, verify, settings, changes };
    runner.tidy()?;
    if !settings.optimize {
        return Ok(());
    }
    let keeps_safepoints = solver.finalisers_may_exit();
    let drop_safepoints = |runner: &mut Runner<_, _>| match keeps_safepoints {
        true => Ok(()),
        false => runner.run(Pass::Safepoints, |graph| safepoints::drop_idle(graph, settings.interruptible)),
    };
    for _ in 0..MAX_ROUNDS {
        drop_safepoints(&mut runner)?;
        runner.run(Pass::Fuse, |graph| fuse::fuse(graph, solver))?;
        runner.run(Pass::Borrow, |graph| borrow::borrow(graph, solver))?;
        runner.run(Pass::Joins, |graph| joins::carry_fields(graph, solver))?;
        runner.run(Pass::Carriers, |graph| carriers::keep_in_variables(graph, solver))?;
        if !runner.run(Pass::Scalar, |graph| scalar::replace_boxes(graph, solver))? {
            break;
        }
        runner.tidy()?;
    }
    // What has been borrowed no longer stands between a copy and its original.
    runner.run(Pass::Fuse, |graph| fuse::fuse(graph, solver))?;
    drop_safepoints(&mut runner)?;
    runner.run(Pass::Views, |graph| views::walk_in_place(graph, solver))?;
    runner.run(Pass::Loads, loads::reuse_loads)?;
    runner.run(Pass::Counters, counters::keep_counters)?;
    runner.run(Pass::Walks, |graph| walks::borrow_walks(graph, solver))?;
    runner.tidy()
}

pub fn optimise_low(
    graph: &mut LowGraph,
    settings: Settings,
    changes: &mut PassChanges,
) -> Result<(), String> {
    let verify = |graph: &LowGraph| verify::verify_structure(graph, |value| value.constant.is_some());
    let mut runner = Runner { graph, verify, settings, changes };
    runner.tidy()?;
    if settings.optimize {
        runner.run_and_tidy(Pass::Thread, thread::thread_jumps)?;
        runner.run_and_tidy(Pass::Flatten, flatten::flatten_loops)?;
        if runner.run_and_tidy(Pass::Streamline, streamline::streamline)? {
            runner.run_and_tidy(Pass::Thread, thread::thread_jumps)?;
            runner.run_and_tidy(Pass::Lift, lift::lift_invariants)?;
        }
        runner.run_and_tidy(Pass::Split, split::split_rare_cases)?;
        // A test that has been proved away may leave a jump that decides the next.
        if runner.run_and_tidy(Pass::Checks, checks::prove_checks)?
            && runner.run_and_tidy(Pass::Thread, thread::thread_jumps)?
        {
            runner.run_and_tidy(Pass::Checks, checks::prove_checks)?;
        }
        runner.run(Pass::Ranges, ranges::prove_ranges)?;
        streamline::open_gates(runner.graph);
        runner.tidy()?;
        checks::forget_proofs(runner.graph);
        runner.run_and_tidy(Pass::Selects, selects::use_selects)?;
        runner.run(Pass::Hoist, hoist::hoist_arithmetic)?;
    }
    runner.graph.spread_cold();
    runner.run(Pass::Layout, layout::lay_out)
}

/// Runs passes. If the settings ask for it, each is followed by the verifier, and its changes are counted.
struct Runner<'a, O, V> {
    graph: &'a mut Graph<O, V>,
    verify: fn(&Graph<O, V>) -> Result<(), String>,
    settings: Settings,
    changes: &'a mut PassChanges,
}

impl<O: cleanup::Tidy<V> + Hash, V> Runner<'_, O, V> {
    fn run<R: Default>(&mut self, pass: Pass, work: impl FnOnce(&mut Graph<O, V>) -> R) -> Result<R, String> {
        if self.settings.without == Some(pass) {
            cleanup::renumber(self.graph);
            return Ok(R::default());
        }
        if !self.settings.verify {
            return Ok(work(self.graph));
        }
        let before = fingerprint(self.graph);
        let result = work(self.graph);
        *self.changes.entry(pass).or_default() += usize::from(fingerprint(self.graph) != before);
        (self.verify)(self.graph).map_err(|fault| format!("after the pass `{}`, {fault}", pass.name()))?;
        Ok(result)
    }

    fn tidy(&mut self) -> Result<(), String> {
        self.run(Pass::Cleanup, cleanup::cleanup)
    }

    /// Both the pass and this give whether anything has changed.
    fn run_and_tidy(&mut self, pass: Pass, work: fn(&mut Graph<O, V>) -> bool) -> Result<bool, String> {
        let has_changed = self.run(pass, work)?;
        if has_changed {
            self.tidy()?;
        }
        Ok(has_changed)
    }
}

/// A hash of a graph's instructions and edges.
fn fingerprint<O: Hash, V>(graph: &Graph<O, V>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for block in &graph.blocks {
        block.insts.iter().for_each(|inst| (&inst.op, &inst.args, inst.error).hash(&mut hasher));
        block.end.targets().for_each(|target| target.hash(&mut hasher));
    }
    hasher.finish()
}
