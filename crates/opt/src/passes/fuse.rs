//! Two rewrites within a block, which together turn construction into one instruction.
//!
//! # A box is made with its first fields
//!
//! **Invariant.** No instruction sees a box between where it was to be made and where it now is.
//!
//! **Why it is sound.** Nothing in between uses the box, and nothing raises, so no error edge has to release it.
//!
//! # A value that is copied and then released is moved
//!
//! **Invariant.** The value is alive at every place where it was before, up to its release.
//!
//! **Why it is sound.** Other values may have been borrowed from it, so "it is not used again" is not enough. The copy's
//! owner keeps it alive instead. Once the copy has been handed on, that holds as long as nothing that could free a box follows. The one
//! exception is the store that takes the copy: what that frees is not the copy, and if it runs no finaliser, nothing can take the copy out again.
//!
//! ```text
//! p = Make Point(null, null)
//! c = Retain name
//! Set 0 (p, c)                    →    p = Make Point(name, null)
//! Release name
//! ```

use foldhash::HashMap;
use nyash_infer::{Solver, Type};
use nyash_mir::Op;
use nyash_mir::effects::Calls;
use nyash_mir::graph::{Inst, ValueId};
use nyash_mir::verify::Ownership;

use super::cleanup::Renaming;
use crate::typed::{Kind, Typed, TypedGraph, is};

/// So many copies are followed at once, which keeps the work linear.
const MAX_PENDING: usize = 32;

pub fn fuse(graph: &mut TypedGraph, solver: &Solver) {
    let mut renaming = Renaming::new(graph.values.len());
    for block in graph.block_ids() {
        let insts = std::mem::take(&mut graph[block].insts);
        graph[block].insts = move_instead(graph, make_whole(graph, insts), &mut renaming, solver);
    }
    renaming.apply(graph);
}

fn make_whole(graph: &TypedGraph, insts: Vec<Inst<Typed>>) -> Vec<Inst<Typed>> {
    let mut out: Vec<Option<Inst<Typed>>> = Vec::with_capacity(insts.len());
    // Where each box was made that nothing has seen yet.
    let mut unseen = HashMap::<ValueId, usize>::default();
    for mut inst in insts {
        if let (Kind::Set { slot, .. }, &[holder, value]) = (inst.op.kind, &inst.args[..])
            && holder != value
            && let Some(&at) = unseen.get(&holder)
            && let Some(mut make) = out[at].take_if(|make| graph[make.args[slot as usize]].ty == Type::NULL)
        {
            make.args[slot as usize] = value;
            make.op.operands[slot as usize] = inst.op.operands[1];
            unseen.remove(&value);
            inst = make;
        } else if inst.error.is_some() {
            unseen.clear();
        } else {
            for arg in &inst.args {
                unseen.remove(arg);
            }
        }
        if let (Kind::Make { .. }, Some(made)) = (inst.op.kind, inst.result) {
            unseen.insert(made, out.len());
        }
        out.push(Some(inst));
    }
    out.into_iter().flatten().collect()
}

/// A `Retain` whose operand has not been used since, and which could still become a move.
#[derive(Clone, Copy)]
struct Retained {
    position: usize,
    copy: ValueId,
    is_handed_on: bool,
}

fn move_instead(
    graph: &TypedGraph,
    insts: Vec<Inst<Typed>>,
    renaming: &mut Renaming,
    solver: &Solver,
) -> Vec<Inst<Typed>> {
    let mut out: Vec<Option<Inst<Typed>>> = Vec::with_capacity(insts.len());
    let mut retained = HashMap::<ValueId, Retained>::default();
    for inst in insts {
        if is(&inst, Op::Release)
            && let Some(Retained { position, copy, .. }) = retained.remove(&inst.args[0])
        {
            out[position] = None;
            renaming.replace(copy, inst.args[0]);
            continue;
        }
        for arg in &inst.args {
            retained.remove(arg);
        }
        for retained in retained.values_mut() {
            retained.is_handed_on |= inst.args.contains(&retained.copy);
        }
        let effects = inst.op.effects();
        if inst.error.is_some() {
            retained.clear();
        } else if effects.calls != Calls::Nothing {
            retained.retain(|_, retained| !retained.is_handed_on);
        } else if effects.frees {
            let stored = match inst.op.kind {
                Kind::Set { held, .. } | Kind::SetEntry { held } if !solver.release_may_call(held) => {
                    inst.args.last()
                }
                _ => None,
            };
            retained.retain(|_, retained| !retained.is_handed_on || Some(&retained.copy) == stored);
        }
        let is_owned = |value: ValueId| graph[value].ownership == Ownership::Owned;
        if is(&inst, Op::Retain)
            && let Some(copy) = inst.result.filter(|&copy| is_owned(copy) && is_owned(inst.args[0]))
        {
            if retained.len() == MAX_PENDING {
                retained.clear();
            }
            retained.insert(inst.args[0], Retained { position: out.len(), copy, is_handed_on: false });
        }
        out.push(Some(inst));
    }
    out.into_iter().flatten().collect()
}
