//! Carries a box across a join as its fields, so that `scalar` can replace it: a tuple that a function returns in two places, or a
//! vector that each pass of a loop makes anew.
//!
//! **Invariant.** A jump that passed a box now passes what its slots held, and its target makes a box of those.
//!
//! **Why it is sound.** It is done only for a *web*: boxes of one class without a finaliser, and the parameters that they and nothing else
//! come to, all of which are only read, written, released or passed on within the web. So the jump had the only count, and
//! nothing can tell the new box from the old.
//!
//! ```text
//!     Jump next(p)                 x = Get 0 (p); y = Get 1 (p); Release p; Jump next(x, y)
//! next(q):                 →   next(a, b):
//!                                  q = Make Point(a, b)
//! ```

use foldhash::HashMap;
use nyash_infer::{Solver, Type, TypeList};
use nyash_mir::Op;
use nyash_mir::graph::{Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;

use super::cleanup::Renaming;
use crate::typed::{Kind, Typed, TypedGraph, TypedValue};

/// Larger boxes would make too many parameters.
pub const MAX_SLOTS: usize = 6;

struct Web {
    make: Kind,
    /// What each slot holds, in any of its boxes.
    slots: TypeList,
}

pub fn carry_fields(graph: &mut TypedGraph, solver: &mut Solver) {
    // Each value leads to one that stands for its web.
    let (mut roots, mut joined) = (Renaming::new(graph.values.len()), Vec::new());
    for block in &graph.blocks {
        let Terminator::Jump(target, args) = &block.end else { continue };
        for (&arg, &param) in
            args.iter().zip(&graph[*target].params).filter(|(_, param)| graph[**param].ty.has_boxes())
        {
            roots.unite(arg, param);
            joined.push(param);
        }
    }
    let mut webs: HashMap<_, _> = joined.into_iter().map(|param| (roots.get(param), None)).collect();
    if !webs.is_empty() {
        survey(graph, solver, &roots, &mut webs);
    }
    let webs: HashMap<_, _> = webs.into_iter().filter_map(|(root, web)| Some((root, web?))).collect();
    if !webs.is_empty() {
        rewrite(graph, solver, |value| webs.get(&roots.get(value)));
    }
}

/// Fills in the webs that can be taken apart, and removes the others.
fn survey(
    graph: &TypedGraph,
    solver: &mut Solver,
    roots: &Renaming,
    webs: &mut HashMap<ValueId, Option<Web>>,
) {
    graph.blocks[0].params.iter().for_each(|&input| _ = webs.remove(&roots.get(input)));
    for block in &graph.blocks {
        for value in block.definitions().filter(|&value| graph[value].ownership != Ownership::Owned) {
            webs.remove(&roots.get(value));
        }
        for inst in &block.insts {
            let is_harmless = matches!(inst.op.kind, Kind::Get { .. } | Kind::Mir(Op::Release | Op::Abandon))
                || matches!(inst.op.kind, Kind::Set { .. }) && inst.args.len() == 2;
            inst.args.iter().skip(usize::from(is_harmless)).for_each(|&arg| _ = webs.remove(&roots.get(arg)));
            if let (Kind::Set { slot, .. }, &[holder, _]) = (inst.op.kind, &inst.args[..])
                && let Some(Some(web)) = webs.get_mut(&roots.get(holder))
                && let Some(held) = web.slots.get_mut(slot as usize)
            {
                *held = solver.types.union(*held, inst.op.operands[1]);
            }
            let Some(root) =
                inst.result.map(|result| roots.get(result)).filter(|root| webs.contains_key(root))
            else {
                continue;
            };
            let is_small_box =
                matches!(inst.op.kind, Kind::Make { flags: 0, .. }) && inst.args.len() <= MAX_SLOTS;
            let fresh = || Web { make: inst.op.kind, slots: inst.op.operands.clone() };
            match webs.get_mut(&root).filter(|_| is_small_box).map(|web| web.get_or_insert_with(fresh)) {
                Some(web) if web.make == inst.op.kind && web.slots.len() == inst.args.len() => web
                    .slots
                    .iter_mut()
                    .zip(&inst.op.operands)
                    .for_each(|(held, &ty)| *held = solver.types.union(*held, ty)),
                _ => _ = webs.remove(&root),
            }
        }
        if !matches!(block.end, Terminator::Jump(..)) {
            block.end.args().iter().for_each(|&arg| _ = webs.remove(&roots.get(arg)));
        }
    }
}

fn rewrite<'w>(graph: &mut TypedGraph, solver: &mut Solver, web_of: impl Fn(ValueId) -> Option<&'w Web>) {
    for id in graph.block_ids() {
        if let Terminator::Jump(target, args) = graph[id].end.clone() {
            let mut passed = Values::new();
            for arg in args {
                let Some(web) = web_of(arg) else {
                    passed.push(arg);
                    continue;
                };
                let holder = [(arg, graph[arg].ty)];
                for (slot, &ty) in (0..).zip(&web.slots) {
                    let part = graph.add_value(TypedValue::owned(ty));
                    graph[id].insts.push(Typed::inst(
                        solver,
                        Kind::Get { slot, safe: false, only: None },
                        &holder,
                        Some(part),
                    ));
                    passed.push(part);
                }
                graph[id].insts.push(Typed::inst(solver, Kind::Mir(Op::Release), &holder, None));
            }
            graph[id].end = Terminator::Jump(target, passed);
        }
        let mut made = Vec::new();
        for param in std::mem::take(&mut graph[id].params) {
            let Some(web) = web_of(param) else {
                graph[id].params.push(param);
                continue;
            };
            let slots: Vec<(ValueId, Type)> =
                web.slots.iter().map(|&ty| (graph.add_param(id, TypedValue::owned(ty)), ty)).collect();
            made.push(Typed::inst(solver, web.make, &slots, Some(param)));
        }
        graph[id].insts.splice(0..0, made);
    }
}
