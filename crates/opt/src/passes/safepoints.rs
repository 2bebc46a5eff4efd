//! Drops the safepoints at which nothing can have happened.
//!
//! **Invariant.** Every cycle of calls in compiled code, and every loop in which the heap can grow, passes a safepoint. If the
//! session can be interrupted, every loop does.
//!
//! **Why it is sound.** A safepoint notices a full stack, a heap that wants collecting, and an interrupt. A function that
//! calls no compiled code adds one frame at most, for which the stack has slack, and the general route has safepoints of its
//! own. A loop that neither allocates nor calls makes no garbage. The pass does not run where a finaliser may `exit`, since
//! that takes effect at the next safepoint and so shows where they all are.
//!
//! ```text
//! loop: Safepoint; sum = sum + i; ..    →    loop: sum = sum + i; ..
//! ```

use nyash_kernel::Intrinsic;
use nyash_mir::Op;
use nyash_mir::effects::Calls;
use nyash_mir::graph::Inst;

use super::cleanup;
use super::loops::{self, Loop};
use crate::typed::{Kind, Typed, TypedGraph, is};

pub fn drop_idle(graph: &mut TypedGraph, interruptible: bool) {
    let mut is_needed = vec![false; graph.blocks.len()];
    is_needed[0] = graph.insts().any(|inst| matches!(inst.op.kind, Kind::Call(_) | Kind::CallAt(_)));
    for looped in loops::find(graph) {
        let mut insts = looped.blocks.iter().flat_map(|&block| &graph[block].insts);
        let lets_go = insts.clone().any(|inst| inst.op.effects().frees && !is(inst, Op::Safepoint));
        is_needed[looped.header.index()] =
            interruptible || insts.any(|inst| makes_garbage(inst, lets_go)) || is_endless(graph, &looped);
    }
    for (block, is_needed) in graph.blocks.iter_mut().zip(is_needed) {
        block.insts.retain(|inst| is_needed || !is(inst, Op::Safepoint));
    }
    cleanup::renumber(graph);
}

/// `lets_go` says whether its loop releases anything.
fn makes_garbage(inst: &Inst<Typed>, lets_go: bool) -> bool {
    let is_harmless = match inst.op.kind {
        Kind::Native { intrinsic: Some(Intrinsic::ListSet | Intrinsic::BytesSet), .. } => true,
        // A list that grows is no garbage while it is held, and the kernel itself refuses to grow it past the memory limit.
        Kind::Reserve | Kind::Native { intrinsic: Some(Intrinsic::ListPush), .. } => !lets_go,
        _ => false,
    };
    let effects = inst.op.effects();
    effects.allocates && !is_harmless || effects.calls != Calls::Nothing
}

/// A loop with no way out but an error can only be ended from outside.
fn is_endless(graph: &TypedGraph, looped: &Loop) -> bool {
    looped.blocks.iter().flat_map(|&block| graph[block].end.targets()).all(|target| looped.contains(target))
}
