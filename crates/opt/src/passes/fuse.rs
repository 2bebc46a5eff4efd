//! Two rewrites within a block, which together turn construction into one instruction.
//!
//! - A box that is made and then has a field set is made with that field instead.
//! - A value that is retained, to be stored, and then released, is simply moved.

use foldhash::HashMap;
use nyash_mir::Op;
use nyash_mir::graph::{Inst, ValueId};
use nyash_mir::verify::Ownership;

use super::cleanup::Renaming;
use crate::infer::Solver;
use crate::typed::{Kind, Typed, TypedGraph, is};
use crate::types::Type;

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
            && let Some(&at) = unseen.get(&holder)
            && let Some(mut make) = out[at].take_if(|make| graph[make.args[slot as usize]].ty == Type::NULL)
        {
            (make.args[slot as usize], make.op.operands[slot as usize]) = (value, inst.op.operands[1]);
            unseen.remove(&value);
            inst = make;
        } else if inst.error.is_some() {
            unseen.clear();
        } else {
            inst.args.iter().for_each(|arg| _ = unseen.remove(arg));
        }
        if let (Kind::Make { .. }, Some(made)) = (inst.op.kind, inst.result) {
            unseen.insert(made, out.len());
        }
        out.push(Some(inst));
    }
    out.into_iter().flatten().collect()
}

fn move_instead(
    graph: &TypedGraph,
    insts: Vec<Inst<Typed>>,
    renaming: &mut Renaming,
    solver: &Solver,
) -> Vec<Inst<Typed>> {
    let mut out: Vec<Option<Inst<Typed>>> = Vec::with_capacity(insts.len());
    // Where each value was retained, if it has not been used since and nothing since could tell when it goes.
    let mut retained = HashMap::<ValueId, usize>::default();
    for inst in insts {
        if is(&inst, Op::Release)
            && let Some(copy) = retained.remove(&inst.args[0]).and_then(|at| out[at].take()?.result)
        {
            renaming.replace(copy, inst.args[0]);
            continue;
        }
        let is_quiet = match inst.op.kind {
            Kind::Make { .. } | Kind::MakeList | Kind::Get { .. } | Kind::Mir(Op::Const(_) | Op::Retain) => {
                true
            }
            Kind::Mir(Op::BinOp(_) | Op::Compare(_)) | Kind::Length => inst.error.is_none(),
            Kind::Set { held, .. } => !solver.release_may_call(held),
            _ => false,
        };
        if is_quiet {
            inst.args.iter().for_each(|arg| _ = retained.remove(arg));
        } else {
            retained.clear();
        }
        let is_owned = |value: ValueId| graph[value].ownership == Ownership::Owned;
        if is(&inst, Op::Retain) && is_owned(inst.args[0]) && inst.result.is_some_and(is_owned) {
            retained.insert(inst.args[0], out.len());
        }
        out.push(Some(inst));
    }
    out.into_iter().flatten().collect()
}
