//! Keeps a number that a loop both reads and writes in one slot in a variable too, such as the position of an iterator or a lexer.
//! The stores stay and the loads go, so the passes on integers can see that it only rises.
//!
//! **Invariant.** Throughout the loop, the variable holds what the slot does.
//!
//! **Why it is sound.** Whatever may write the slot in the loop is a store to it through the very same holder, and sets the variable.
//! The first load goes before the loop, under the rule of `loads`.
//!
//! ```text
//! loop:                                  Jump loop(Get 0 (me))
//!     at = Get 0 (me)          →     loop(at):
//!     Set 0 (me, at + 1)                 Set 0 (me, at + 1); Jump loop(at + 1)
//! ```

use foldhash::HashMap;
use nyash_infer::Type;
use nyash_mir::graph::{BlockId, Inst, Terminator};

use super::cleanup::Renaming;
use super::loads::needs_no_test;
use super::loops::{self, Loop};
use crate::typed::{Kind, Typed, TypedGraph};

/// Each wants a register.
const MAX_KEPT: usize = 2;
/// Each store that is tried costs a look at the whole loop.
const MAX_TRIED: usize = 8;

pub fn keep_counters(graph: &mut TypedGraph) {
    let mut renaming = Renaming::new(graph.values.len());
    let predecessors = graph.predecessors();
    for looped in loops::find(graph) {
        let ways_in = |block: &BlockId| &predecessors[block.index()];
        let mut joins = looped.blocks.iter().filter(|block| ways_in(block).len() > 1);
        let can_carry = joins.all(|join| {
            ways_in(join)
                .iter()
                .all(|&from| matches!(graph[from].end, Terminator::Jump(to, _) if to == *join))
                && !ways_in(join)
                    .iter()
                    .flat_map(|&from| &graph[from].insts)
                    .any(|inst| inst.error == Some(*join))
        });
        for _ in (0..MAX_KEPT).filter(|_| can_carry) {
            let Some(load) = next_counter(graph, &looped) else { break };
            keep(graph, &looped, load, &mut renaming, |block| ways_in(block).len() > 1);
        }
    }
    renaming.apply(graph);
}

/// Whether an instruction reads or writes the very slot that this one loads.
fn is_at(load: &Inst<Typed>, inst: &Inst<Typed>) -> bool {
    match (load.op.kind, inst.op.kind) {
        (Kind::Get { slot, .. }, Kind::Get { slot: other, .. }) => slot == other && load.args == inst.args,
        (Kind::Get { slot, .. }, Kind::Set { slot: other, .. }) => {
            slot == other && load.args[..] == inst.args[..inst.args.len() - 1]
        }
        _ => false,
    }
}

fn next_counter(graph: &TypedGraph, looped: &Loop) -> Option<Inst<Typed>> {
    looped.before(graph)?;
    let insts = || looped.blocks.iter().flat_map(|&block| &graph[block].insts);
    let is_integer = |inst: &Inst<Typed>| {
        inst.result.or(inst.args.last().copied()).is_some_and(|value| graph[value].ty == Type::INTEGER)
    };
    let inside = looped.definitions(graph);
    let stores = insts().filter(|inst| matches!(inst.op.kind, Kind::Set { .. }) && is_integer(inst));
    let mut loads = stores.take(MAX_TRIED).filter_map(|store| {
        insts().find(|load| matches!(load.op.kind, Kind::Get { only: None, .. }) && is_at(load, store))
    });
    let is_kept = |load: &&Inst<Typed>| {
        let is_understood = |inst: &Inst<Typed>| match is_at(load, inst) {
            true => is_integer(inst),
            false => !inst.op.writes.meets(load.op.reads),
        };
        needs_no_test(graph, load)
            && !load.args.iter().any(|arg| inside.contains(arg))
            && insts().all(is_understood)
    };
    loads.find(is_kept).cloned()
}

fn keep(
    graph: &mut TypedGraph,
    looped: &Loop,
    mut load: Inst<Typed>,
    renaming: &mut Renaming,
    is_join: impl Fn(&BlockId) -> bool,
) {
    let (Some(before), Some(result)) = (looped.before(graph), load.result) else { return };
    let info = graph[result];
    let first = graph.add_value(info);
    load.result = Some(first);
    graph[before].insts.push(load.clone());
    if let Terminator::Jump(_, args) = &mut graph[before].end {
        args.push(first);
    }
    let mut on_entry = HashMap::default();
    for &id in &looped.blocks {
        let mut held = if is_join(&id) { graph.add_param(id, info) } else { on_entry[&id] };
        graph[id].insts.retain(|inst| {
            on_entry.extend(inst.error.map(|error| (error, held)));
            match (is_at(&load, inst), inst.result) {
                (true, Some(result)) => renaming.replace(result, held),
                (true, None) => held = inst.args[inst.args.len() - 1],
                (false, _) => {}
            }
            !(is_at(&load, inst) && inst.result.is_some())
        });
        on_entry.extend(graph[id].end.targets().map(|target| (target, held)));
        if let Terminator::Jump(target, args) = &mut graph[id].end
            && looped.contains(*target)
            && is_join(target)
        {
            args.push(held);
        }
    }
}
