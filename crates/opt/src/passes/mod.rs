//! The passes, and their order.

mod borrow;
mod checks;
mod cleanup;
mod editor;
mod fuse;
mod hoist;
mod layout;
mod loads;
mod loops;
mod ranges;
mod scalar;
mod split;
mod thread;
mod walks;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use nyash_kernel::Intrinsic;
use nyash_mir::Op;
use nyash_mir::graph::{Graph, Inst, Terminator};
use nyash_mir::verify::{self, Ownership};

use crate::Settings;
use crate::infer::Solver;
use crate::low::LowGraph;
use crate::typed::{Kind, Typed, TypedGraph, is};

/// Replacing one box with its fields may free another, so the passes on counts and boxes repeat.
const MAX_ROUNDS: usize = 4;

type Verifier<G> = fn(&G) -> Result<(), String>;

/// How many times each pass has changed a graph.
pub type PassChanges = BTreeMap<&'static str, usize>;

/// Runs passes. If the settings ask for it, each is followed by the verifier, and its changes are counted.
struct Runner<'a, O, V> {
    graph: &'a mut Graph<O, V>,
    verify: Option<Verifier<Graph<O, V>>>,
    changes: &'a mut PassChanges,
}

impl<O, V> Runner<'_, O, V> {
    fn run<R>(&mut self, name: &'static str, pass: impl FnOnce(&mut Graph<O, V>) -> R) -> Result<R, String> {
        let Some(verify) = self.verify else { return Ok(pass(self.graph)) };
        let before = fingerprint(self.graph);
        let result = pass(self.graph);
        *self.changes.entry(name).or_default() += usize::from(fingerprint(self.graph) != before);
        verify(self.graph).map_err(|fault| format!("after the pass `{name}`, {fault}"))?;
        Ok(result)
    }
}

/// A hash of a graph's operands and edges.
fn fingerprint<O, V>(graph: &Graph<O, V>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for block in &graph.blocks {
        block.insts.iter().for_each(|inst| (&inst.args, inst.error).hash(&mut hasher));
        block.end.targets().for_each(|target| target.hash(&mut hasher));
    }
    hasher.finish()
}

pub fn optimise_typed(
    graph: &mut TypedGraph,
    solver: &Solver,
    settings: Settings,
    changes: &mut PassChanges,
) -> Result<(), String> {
    let verify: Verifier<TypedGraph> = |graph| verify::verify(graph, |value| value.ownership);
    let mut runner = Runner { graph, verify: settings.verify.then_some(verify), changes };
    runner.run("build", cleanup::cleanup)?;
    if settings.optimize {
        for _ in 0..MAX_ROUNDS {
            if !solver.finalisers_may_exit() {
                runner.run("safepoints", |graph| drop_idle_safepoints(graph, settings.interruptible))?;
            }
            runner.run("fuse", |graph| fuse::fuse(graph, solver))?;
            runner.run("borrow", borrow::borrow)?;
            if !runner.run("scalar", |graph| scalar::replace_boxes(graph, solver.finalisers_write()))? {
                break;
            }
            runner.run("cleanup", cleanup::cleanup)?;
        }
        runner.run("loads", loads::reuse_loads)?;
        runner.run("walks", walks::borrow_walks)?;
        runner.run("cleanup", cleanup::cleanup)?;
    }
    Ok(())
}

pub fn optimise_low(
    graph: &mut LowGraph,
    settings: Settings,
    changes: &mut PassChanges,
) -> Result<(), String> {
    let verify: Verifier<LowGraph> =
        |graph| verify::verify_structure(graph, |value| value.constant.is_some());
    let mut runner = Runner { graph, verify: settings.verify.then_some(verify), changes };
    runner.run("lower", cleanup::cleanup)?;
    if settings.optimize {
        for is_first in [true, false] {
            runner.run("thread", thread::thread_jumps)?;
            runner.run("cleanup", cleanup::cleanup)?;
            if is_first {
                runner.run("split", split::split_rare_cases)?;
                runner.run("cleanup", cleanup::cleanup)?;
            }
            runner.run("checks", checks::prove_checks)?;
            runner.run("cleanup", cleanup::cleanup)?;
        }
        runner.run("ranges", ranges::prove_ranges)?;
        runner.run("cleanup", cleanup::cleanup)?;
        runner.run("hoist", hoist::hoist_arithmetic)?;
    }
    runner.graph.spread_cold();
    runner.run("layout", layout::lay_out)
}

/// A function's entry needs a safepoint only if it calls compiled code, and a loop only if the heap can grow in it.
fn drop_idle_safepoints(graph: &mut TypedGraph, interruptible: bool) {
    let allocates = |inst: &Inst<Typed>| match inst.op.kind {
        Kind::Native { intrinsic: Some(intrinsic), .. } => {
            matches!(intrinsic, Intrinsic::ListPush | Intrinsic::TextSubstring)
        }
        Kind::Make { .. } | Kind::MakeList | Kind::Call(_) | Kind::Native { .. } => true,
        Kind::Mir(Op::BinOp(_)) => {
            inst.result.is_some_and(|result| graph[result].ownership == Ownership::Owned)
        }
        Kind::Mir(
            Op::Const(_) | Op::Retain | Op::Release | Op::Compare(_) | Op::Truth | Op::Is(_) | Op::Safepoint,
        ) => false,
        Kind::Mir(Op::SequenceLength | Op::SequenceItem | Op::Unary(_)) => false,
        Kind::Mir(_) => true,
        _ => false,
    };
    let mut is_needed = vec![false; graph.blocks.len()];
    is_needed[0] = graph.insts().any(|inst| matches!(inst.op.kind, Kind::Call(_)));
    for looped in loops::find(graph) {
        let mut insts = looped.blocks.iter().flat_map(|&block| &graph[block].insts);
        is_needed[looped.header.index()] =
            interruptible || insts.any(allocates) || is_endless(graph, &looped);
    }
    for (block, _) in graph.blocks.iter_mut().zip(is_needed).filter(|(_, is_needed)| !is_needed) {
        block.insts.retain(|inst| !is(inst, Op::Safepoint));
    }
    cleanup::renumber(graph);
}

/// A loop with no way out but an error can only be ended from outside.
fn is_endless(graph: &TypedGraph, looped: &loops::Loop) -> bool {
    let stays = |end: &Terminator| end.targets().all(|target| looped.contains(target));
    looped.blocks.iter().all(|&block| stays(&graph[block].end))
}
