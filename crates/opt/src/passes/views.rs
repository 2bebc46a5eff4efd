//! Walks a table in place. A `for` over a map or a set, like `keys()` and `values()`, takes a list of what the table has at the start.
//! If nothing changes the table while that list is in use, the table itself stands for it.
//!
//! **Invariant.** Each instruction that makes or reads such a value is marked with its [`View`], and finds out by the tag whether it has a
//! table or a list. A table with holes is still copied, so a position in the list is always that of the entry.
//!
//! **Why it is sound.** The value is only measured, read by position and released, and from its making to its release nothing writes
//! the table's keys or values. So every read gives what the list would have had, and the table keeps that alive for as long. The
//! table lives no longer for it, since something else holds it until then: a loop holds its subject, and any other has a [`Lender`].
//!
//! ```text
//! keys! = keys(map)                     keys! = Retain map
//! k = Element (keys, i)        →        k = the key of entry i of keys
//! Release keys                          Release keys
//! ```

use foldhash::HashMap;
use nyash_infer::{Solver, Type};
use nyash_kernel::{Intrinsic, Tag, TagSet};
use nyash_mir::Op;
use nyash_mir::effects::Slots;
use nyash_mir::graph::{BlockId, Inst, ValueId};
use nyash_mir::verify::Ownership;

use super::lifetimes::{Lender, Position, Search};
use crate::typed::{Kind, Typed, TypedGraph, View, is};

pub fn walk_in_place(graph: &mut TypedGraph, solver: &mut Solver) {
    let mut search = None;
    for block in graph.block_ids() {
        for index in 0..graph[block].insts.len() {
            let inst = &graph[block].insts[index];
            let Some((list, (view, tables))) = inst.result.zip(copied_part(inst, solver)) else { continue };
            let slots = solver.locate(Slots::Keys, &[tables]) | solver.locate(Slots::Items, &[tables]);
            let (search, definitions) =
                search.get_or_insert_with(|| (Search::new(graph), definitions(graph)));
            let keeper = match inst.op.kind {
                Kind::Native { op: Op::BoxCall(_), .. } => keeper_of(graph, definitions, inst.args[0]),
                _ => Some(Lender::default()),
            };
            let Some(keeper) = keeper else { continue };
            let made = Position { block, index };
            if !search.uses(list).iter().all(|at| at.inst(graph).is_some_and(|inst| only_reads(inst, list)))
                || !search.lasts(graph, list, made.next(), Lender { slots: slots | keeper.slots, ..keeper })
            {
                continue;
            }
            graph[list].ty = solver.types.union(graph[list].ty, tables);
            graph[block].insts[index].op.view = Some(view);
            for at in search.uses(list) {
                let user = &mut graph[at.block].insts[at.index];
                user.op.operands[0] = solver.types.union(user.op.operands[0], tables);
                if !is(user, Op::Release) {
                    user.op.view = Some(view);
                    user.op.reads |= slots;
                }
            }
        }
    }
}

/// If the instruction copies a part of a table that could stand for the copy: which part, and the table's type.
fn copied_part(inst: &Inst<Typed>, solver: &mut Solver) -> Option<(View, Type)> {
    let (intrinsic, tables) = match inst.op.kind {
        Kind::Native { intrinsic, .. } => (intrinsic?, *inst.op.operands.first()?),
        Kind::Mir(op @ (Op::LoopKeys | Op::LoopItems { .. })) if !inst.op.operands[0].is_foreign() => {
            let tables = solver.types.with_tags(inst.op.operands[0], TagSet::of(Tag::Native));
            let [only] = solver.types.cases(tables)[..] else { return None };
            (op.snapshot_method(solver.runtime(), only.class)?.intrinsic?, tables)
        }
        _ => return None,
    };
    match intrinsic {
        Intrinsic::TableKeys => Some((View::Keys, tables)),
        Intrinsic::TableValues => Some((View::Values, tables)),
        _ => None,
    }
}

fn definitions(graph: &TypedGraph) -> HashMap<ValueId, Position> {
    let positions = graph
        .block_ids()
        .flat_map(|block| (0..graph[block].insts.len()).map(move |index| Position { block, index }));
    positions.filter_map(|at| Some((at.inst(graph)?.result?, at))).collect()
}

/// What keeps a value alive, if it is owned, an input, or loaded from such a one or from a global.
fn keeper_of(
    graph: &TypedGraph,
    definitions: &HashMap<ValueId, Position>,
    mut value: ValueId,
) -> Option<Lender> {
    let mut keeper = Lender::default();
    while graph[value].ownership != Ownership::Owned {
        let Some(at) = definitions.get(&value) else {
            return graph[BlockId::ENTRY].params.contains(&value).then_some(keeper);
        };
        let load = at.inst(graph).filter(|inst| inst.op.is_load())?;
        keeper.slots |= load.op.reads;
        let Some(&holder) = load.args.first() else { return Some(keeper) };
        value = holder;
    }
    Some(Lender { root: Some(value), ..keeper })
}

fn only_reads(inst: &Inst<Typed>, list: ValueId) -> bool {
    let reads = matches!(
        inst.op.kind,
        Kind::Length | Kind::Element | Kind::Mir(Op::SequenceLength | Op::SequenceItem | Op::Release)
    );
    reads && inst.args[0] == list
}
